package ascend

import (
	"strings"
	"testing"

	"github.com/rankbook/rankbook/analysis/load/internal/reader"
)

func TestTimelineThatIsNotJSONIsRepaired(t *testing.T) {
	const timeline = `[{"ph": "X", "name": "mm", "ts": "100", "dur": 10, "args": {"Task Type": "AI_CORE"}},
		{"ph": "X", "name": "hcom_allReduce__612_0_1", "ts": "110", "dur": 10},
		{"ph": "X", "name": "<module "a">", "ts": "90", "dur": 1, "args": {"x": NaN}},
		{"ph": "X", "name": "hcom_allReduce__612_1_1", "ts": "130", "dur": 10}]`
	for _, contents := range []map[string]string{
		{"trace_view.json": timeline},
		{"trace_view.json": timeline, "kernel_details.csv": "Name,Start Time(us),Duration(us)\nmm,100,10\n"},
	} {
		r := read(t, contents)
		same(t, "events", events(r), []string{"mm compute -", "hcom_allReduce__612_0_1 communication -", "hcom_allReduce__612_1_1 communication -"})
		same(t, "warnings", r.Warnings, []string{"r/trace_view.json: not valid JSON; it was repaired in reading, and the events concerned still count"})
	}
}

func TestRowsRepeatedOrLost(t *testing.T) {
	const (
		header  = "Name,Start Time(us),Duration(us)\n"
		rows    = "mm,100,10\nadd,100,10\nhcom_allReduce__612_0_1,110,10\n"
		summary = "Computing,Communication(Not Overlapped),Overlapped,Free\n"
	)
	for warning, contents := range map[string]map[string]string{
		"the exact repeats of 3 device events":                    {"kernel_details.csv": header + rows + rows},
		"communicate for 10µs but its step summary says 30µs, so": {"kernel_details.csv": header + rows, "step_trace_time.csv": summary + "10,30,0,0\n"},
	} {
		if r := read(t, contents); r.Events.Len() != 3 || len(r.Warnings) != 1 || !strings.Contains(r.Warnings[0], warning) {
			t.Errorf("events %q with warnings %q, want %q", events(r), r.Warnings, warning)
		}
	}
	if _, err := Read(t.Context(), filesOf(map[string]string{"step_trace_time.csv": summary + "10,3"}), reader.Options{}); err == nil || !strings.Contains(err.Error(), "cut short") {
		t.Errorf("a summary cut in its only row gives %v", err)
	}
}

func TestKernelsThatNameNoStep(t *testing.T) {
	const (
		kernels = "Name,Start Time(us),Duration(us)\nmm,100,10\n"
		summary = "Step,Computing,Communication(Not Overlapped),Overlapped,Free\n13,5,0,0,0\n"
	)
	r := read(t, map[string]string{"kernel_details.csv": kernels, "step_trace_time.csv": summary})
	same(t, "with one step", []any{events(r), r.Warnings}, []any{[]string{"mm compute 13"}, []string(nil)})
	r = read(t, map[string]string{
		"kernel_details.csv": kernels,
		"trace_view.json":    `[{"ph": "X", "cat": "cpu_op", "name": "ProfilerStep#13", "ts": "90", "dur": 50}]`,
		"communication.json": `{"step13": {"p2p": {"hcom_send__612_0_1@612": {"Communication Time Info": {"Start Timestamp(us)": 120, "Elapse Time(ms)": 1}}}}}`,
	})
	same(t, "where only the operations name it", events(r), []string{"mm compute 13", "hcom_send__612_0_1 communication 13"})
	r = read(t, map[string]string{"kernel_details.csv": kernels, "step_trace_time.csv": summary + "14,5,0,0,0\n"})
	if len(r.Warnings) != 1 || !strings.Contains(r.Warnings[0], "the 2 steps of its summary count as one") {
		t.Errorf("with two steps the warnings are %q", r.Warnings)
	}
}
