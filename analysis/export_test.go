package analysis_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/rankbook/rankbook/analysis"
	"github.com/rankbook/rankbook/analysis/diagnose"
	"github.com/rankbook/rankbook/analysis/trace"
)

// Rank 1 is 3 ms late, and its clock 7 s ahead. Two of rank 0's kernels overlap.
const skewedPair = `rank,step,name,kind,start_us,duration_us,collective,group
0,1,a,compute,1000,2000,,
0,1,"b""</script>",compute,1500,2500,,
0,1,grads,comm,4000,4000,all_reduce,0 1
1,1,a,compute,7001000,6000,,
1,1,grads,comm,7007000,1000,all_reduce,0 1
`

func TestTimeline(t *testing.T) {
	const ms = time.Millisecond
	job := openEventTable(t, skewedPair, analysis.Options{})
	line, err := job.Timeline(1)
	if err != nil {
		t.Fatal(err)
	}
	comm := diagnose.Slice{Name: "grads", Operator: "dp all_reduce", Kind: trace.Communication, Bound: "communication"}
	waits, late := comm, comm
	waits.Start, waits.Duration, waits.Wait = 3*ms, 4*ms, 3*ms
	late.Rank, late.Start, late.Duration, late.Critical = 1, 6*ms, ms, true
	got := slices.DeleteFunc(slices.Clone(line.Slices), func(s diagnose.Slice) bool { return s.Kind != trace.Communication })
	for i := range got {
		got[i].Stream = 0
	}
	if diff := cmp.Diff([]diagnose.Slice{waits, late}, got); diff != "" || line.Length != 7*ms || line.Origin != ms {
		t.Errorf("length %v, origin %v\n%s", line.Length, line.Origin, diff)
	}
	if _, err := job.Timeline(2); err == nil || !strings.Contains(err.Error(), "choose from its step 1") {
		t.Errorf("a step that is not there: %v", err)
	}
	if _, err := job.Timeline(1, 5); err == nil || !strings.Contains(err.Error(), "rank 5") {
		t.Errorf("a rank that is not there: %v", err)
	}
}

func TestExport(t *testing.T) {
	type bar struct {
		Ph, Name, Cat string
		Pid, Tid      int
		Ts, Dur       float64
	}
	job := openEventTable(t, skewedPair, analysis.Options{})
	var out bytes.Buffer
	if err := job.Export(t.Context(), &out, analysis.ExportOptions{Ranks: []int{0}}); err != nil {
		t.Fatal(err)
	}
	var file struct{ TraceEvents []bar }
	if err := json.Unmarshal(out.Bytes(), &file); err != nil {
		t.Fatal(err)
	}
	// The path runs through rank 1, though only rank 0 is written.
	want := []bar{
		{"X", "a", "unknown", 1, 1, 0, 6000},
		{"X", "dp all_reduce", "communication", 1, 1, 6000, 1000},
		{"X", "step 1", "step", 2, 1, 0, 7000},
		{"X", "a", "unknown", 2, 2, 0, 2000},
		{"X", `b"</script>`, "unknown", 2, 3, 500, 2500},
	}
	got := slices.DeleteFunc(file.TraceEvents, func(b bar) bool { return b.Ph != "X" || b.Name == "grads" })
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}

	reader, closed := io.Pipe()
	if err := reader.Close(); err != nil {
		t.Fatal(err)
	}
	if err := job.Export(t.Context(), closed, analysis.ExportOptions{}); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("a failed write gives %v", err)
	}
}
