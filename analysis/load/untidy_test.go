package load

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rankbook/rankbook/analysis"
	"github.com/rankbook/rankbook/analysis/trace"
)

func TestMistimedEventsAreSetAside(t *testing.T) {
	want := trace.Split{Total: 35 * time.Microsecond, Computing: 20 * time.Microsecond, Free: 15 * time.Microsecond}
	rows := "a,1700000000000001,5\nb,1700000000000011,5\nc,1700000000000021,5\nd,1700000000000031,5\n"
	for _, bad := range []string{"z,1.5,5\n", "z,2700000000000001,5\n", "z,1700000000000002,1700000000000002\n", "z,1700200000000001,5\n"} {
		for name, content := range map[string]string{
			"kernel_details.csv": "Name,Start Time(us),Duration(us)\n" + rows + bad,
			"events.csv":         "name,start_us,duration_us,rank,kind\n" + strings.ReplaceAll(rows+bad, "\n", ",0,compute\n"),
		} {
			job := open(t, files{name: content}.write(t))
			if got := splitOf(t, job, 0); got != want || !strings.Contains(strings.Join(job.Warnings(), ""), "1 device event with impossible times") {
				t.Errorf("%s with %q: split %+v, warnings %q", name, bad, got, job.Warnings())
			}
		}
	}
}

// One rank's timeline gives a message's exact size, and the other has only the bytes on its links.
func TestAscendRanksWithDifferentFilesStillMatch(t *testing.T) {
	const name = "hcom_allReduce__586_0_1"
	kernels := "Name,Accelerator Core,Start Time(us),Duration(us)\nmm,AI_CORE,100,10\n" + name + ",HCCL,"
	rank := func(f files, id, times string) {
		f["rank"+id+"/kernel_details.csv"] = kernels + times + "\n"
		f["rank"+id+"/communication_matrix.json"] = `{"step": {"collective": {"allreduce-total@586586": {"0-1": {}}}}}`
		f["rank"+id+"/communication.json"] = `{"step": {"collective": {"` + name + `@586586": {"Communication Bandwidth Info": {"SDMA": {"Transit Size(MB)": 1.000512}}}}}}`
	}
	f := files{"rank0/trace_view.json": `[{"ph": "X", "name": "` + name + `", "ts": "110", "dur": 90, "args": {"count": 250000, "data_type": "FP32"}}]`}
	rank(f, "0", "110,90")
	rank(f, "1", "150,50")
	if warnings := strings.Join(open(t, f.write(t)).Warnings(), "\n"); strings.Contains(warnings, "do not match") {
		t.Error(warnings)
	}
}

func TestLostBeginningIsTold(t *testing.T) {
	job := open(t, files{"rank0.json": "Completed\n" + rankOf(0, 1)}.write(t))
	if got := splitOf(t, job, 0).Computing; got != 150*time.Microsecond || !containsAll(strings.Join(job.Warnings(), ""), "rank0.json|first 11 B") {
		t.Errorf("computing %v, warnings %q", got, job.Warnings())
	}
}

func TestOurOwnExportIsPassedOver(t *testing.T) {
	dir := files{"rank0.json": rankOf(0, 1)}.write(t)
	var timeline bytes.Buffer
	must(t, open(t, dir).Export(t.Context(), &timeline, analysis.ExportOptions{}))
	must(t, os.WriteFile(filepath.Join(dir, "trace.json"), timeline.Bytes(), 0o644))
	set, err := read(t, Options{}, dir)
	must(t, err)
	if len(set.Ranks) != 1 || len(set.Warnings) > 0 {
		t.Errorf("%d ranks, with warnings %q", len(set.Ranks), set.Warnings)
	}
}

func TestStandardInput(t *testing.T) {
	in, err := os.Open(filepath.Join(files{"a": gzipped(rankOf(0, 1))}.write(t), "a"))
	must(t, err)
	defer in.Close()
	defer func(old *os.File) { os.Stdin = old }(os.Stdin)
	os.Stdin = in
	if got := splitOf(t, open(t, "-"), 0).Computing; got != 150*time.Microsecond {
		t.Errorf("computing is %v", got)
	}
}

func TestAscendRankWithNoOperationsDoesNotHalveTheirCost(t *testing.T) {
	job := open(t, files{
		"rank0/kernel_details.csv":  "Name,Start Time(us),Duration(us)\nmm,100,10\nhcom_allReduce__586_0_1,110,90\n",
		"rank1/step_trace_time.csv": "Computing,Communication(Not Overlapped),Overlapped,Free\n10,90,0,0\n",
	}.write(t))
	var total, blocking time.Duration
	for _, c := range job.ProfileTime().PerStep.Costs {
		total, blocking = total+c.Total, blocking+c.Blocking
	}
	if want := 90 * time.Microsecond; total != want || blocking != want || !strings.Contains(strings.Join(job.Assumptions(), ""), "operations were recorded on rank 1") {
		t.Errorf("total %v and blocking %v, assuming %q", total, blocking, job.Assumptions())
	}
}
