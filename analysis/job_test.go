package analysis_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/rankbook/rankbook/analysis"
	"github.com/rankbook/rankbook/analysis/diagnose"
	"github.com/rankbook/rankbook/analysis/load"
	"github.com/rankbook/rankbook/analysis/ranktree"
	"github.com/rankbook/rankbook/analysis/trace"
	"github.com/rankbook/rankbook/internal/testenv"
)

const tableHeader = "rank,step,name,kind,start_us,duration_us,collective,group,dimension,flops\n"

func mentions(lines []string, words string) bool {
	return slices.ContainsFunc(lines, func(line string) bool { return strings.Contains(line, words) })
}

// pipelines passes one activation along each list of ranks, from its first to its last.
func pipelines(paths ...[]int) string {
	rows := tableHeader
	for _, path := range paths {
		for stage, rank := range path {
			if stage > 0 {
				rows += fmt.Sprintf("%d,1,in,comm,0,%d,recv,%d %d,,\n", rank, 100*stage, path[stage-1], rank)
			}
			rows += fmt.Sprintf("%d,1,layer,compute,%d,90,,,,\n", rank, 100*stage)
			if stage+1 < len(path) {
				rows += fmt.Sprintf("%d,1,out,comm,%d,10,send,%d %d,,\n", rank, 100*stage+90, rank, path[stage+1])
			}
		}
	}
	return rows
}

func TestStagesFollowTheSends(t *testing.T) {
	for name, c := range map[string]struct {
		paths   [][]int
		options analysis.Options
		noted   bool
	}{
		"regular":                {paths: [][]int{{0, 2, 4}, {1, 3, 5}}},
		"downwards":              {paths: [][]int{{4, 2, 0}, {5, 3, 1}}, noted: true},
		"downwards, sizes given": {paths: [][]int{{4, 2, 0}, {5, 3, 1}}, options: analysis.Options{PP: 3}, noted: true},
		"in no order":            {paths: [][]int{{3, 0, 1, 2}, {6, 5, 7, 4}}, noted: true},
		"interwoven":             {paths: [][]int{{3, 0, 1, 6}, {7, 5, 2, 4}}, noted: true},
	} {
		job := openEventTable(t, pipelines(c.paths...), c.options)
		layout := job.Layout()
		if want := (ranktree.Sizes{TP: 1, CP: 1, DP: 2, PP: len(c.paths[0]), EP: 1}); layout.Sizes != want {
			t.Errorf("%s: the layout is %s", name, layout)
			continue
		}
		for _, path := range c.paths {
			for stage, rank := range path {
				if layout.Coord(rank).PP != stage || !layout.Together(ranktree.PP, rank, path[0]) {
					t.Errorf("%s: rank %d is at %+v, want stage %d of %v", name, rank, layout.Coord(rank), stage, path)
				}
			}
		}
		if mentions(job.Assumptions(), "who sends to whom") != c.noted || len(job.Warnings()) > 1 { // the device is not named
			t.Errorf("%s: assumptions %q, warnings %q", name, job.Assumptions(), job.Warnings())
		}
	}
}

func TestDimensionsStatedWithoutGroups(t *testing.T) {
	const tensor = tableHeader + "0,1,r,comm,100,80,all_reduce,,tp,\n1,1,r,comm,130,50,all_reduce,,tp,\n"
	job := openEventTable(t, tensor, analysis.Options{})
	if wait := job.ProfileTime().Ranks[0].Capture.Costs[0].Wait; job.Layout().TP != 2 || wait.Value != 30*time.Microsecond {
		t.Errorf("with tp alone, the layout is %s and rank 0 waits %v", job.Layout(), wait)
	}

	// Which ranks share a tp group is unknown, so their waits are.
	job = openEventTable(t, tensor+"2,1,r,comm,160,20,all_reduce,,tp,\n3,1,r,comm,160,20,all_reduce,,tp,\n0,1,g,comm,200,9,all_reduce,,dp,\n", analysis.Options{})
	for _, c := range job.ProfileTime().Ranks[0].Capture.Costs {
		if c.Dimension == trace.TP && (c.Wait.Known || !mentions(job.Warnings(), "group column")) {
			t.Errorf("with tp and dp, rank 0 waits %v, and the warnings are %q", c.Wait, job.Warnings())
		}
	}
}

func TestFusedRowsOfAnEventTable(t *testing.T) {
	job := openEventTable(t, tableHeader+"0,1,f,compute,0,300,all_reduce,0 1,mc2,69.258e9\n1,1,f,compute,20,280,all_reduce,0 1,mc2,69.258e9\n",
		analysis.Options{Device: "H100"})
	p := job.ProfileTime().Ranks[0].Capture
	if c := p.Costs[0]; c.Dimension != trace.MC2 || c.Total != 300*time.Microsecond || c.Wait.Value != 20*time.Microsecond || job.Layout().TP != 2 {
		t.Errorf("the cost is %+v in the layout %s", c, job.Layout())
	}
	// 69.258 GFLOP at 70% of 989.4 TFLOP/s take 100 µs, and there is a fixed cost.
	if d := p.MC2.MatmulCompute.Value; d < 100*time.Microsecond || d > 110*time.Microsecond || job.StepSplit().Communication != 0 {
		t.Errorf("the matmul takes %v of the step %+v", d, job.StepSplit())
	}
}

// A trace with step marks and kernels alone, whose groups have descriptions but no names.
func TestBareKinetoTrace(t *testing.T) {
	files := fstest.MapFS{}
	for rank := range 2 {
		var events []string
		add := func(cat, name string, start, dur int, args string) {
			events = append(events, fmt.Sprintf(`{"ph":"X","cat":%q,"name":%q,"pid":0,"tid":7,"ts":%d,"dur":%d,"args":{%s}}`, cat, name, start, dur, args))
		}
		for step := 1; step <= 3; step++ {
			const group = `"Collective name":"allreduce","Process Group Ranks":"[0, 1]","Process Group Description":`
			add("user_annotation", fmt.Sprint("ProfilerStep#", step), 1000*step, 1000, "")
			add("kernel", "gemm", 1000*step+10, 500, "")
			add("kernel", "ncclDevKernel_AllReduce", 1000*step+510, 100, group+`"CONTEXT_PARALLEL_GROUP"`)
			add("kernel", "ncclDevKernel_AllReduce", 1000*step+610, 300, group+`"DATA_PARALLEL_GROUP"`)
		}
		files[fmt.Sprintf("rank%d.json", rank)] = &fstest.MapFile{Data: fmt.Appendf(nil,
			`{"distributedInfo":{"rank":%d,"world_size":2},"traceEvents":[%s]}`, rank, strings.Join(events, ","))}
	}
	job, err := load.Options{}.OpenFS(t.Context(), files)
	if err != nil {
		t.Fatal(err)
	}
	// The last step lacks the gap that follows the others.
	if step := job.StepTime(); step.Median != time.Millisecond || step.Count != 2 || !mentions(job.Assumptions(), "step in which it starts") {
		t.Errorf("the step is %+v, assuming %q", step, job.Assumptions())
	}
	// The group of the gradients spans cp, whatever its name.
	if l := job.Layout(); l.CP != 2 || l.DP != 1 || l.Source != ranktree.FromGroups {
		t.Errorf("the layout is %s", l)
	}
	want := map[trace.Dimension]time.Duration{trace.CP: 100 * time.Microsecond, trace.DP: 300 * time.Microsecond}
	for _, c := range job.ProfileTime().PerStep.Costs {
		if c.Total != want[c.Dimension] {
			t.Errorf("%s takes %v a step", c.Dimension, c.Total)
		}
	}
}

func TestOptionsThatTheCaptureContradicts(t *testing.T) {
	// A step is 50 ms free, 100 computing and 10 communicating.
	job := lockstep{ranks: 2, steps: 5, pause: func(int, int) float64 { return 50 }}
	for given, want := range map[time.Duration]string{200: "longer than the profiled step", 50: "shorter than the", 120: ""} {
		warnings := job.open(t, analysis.Options{StepTime: given * time.Millisecond}).Warnings()
		if mentions(warnings, "--step-time") != (want != "") || want != "" && !mentions(warnings, want) {
			t.Errorf("a step time of %d ms gives %q", given, warnings)
		}
	}
	if notes := job.open(t, analysis.Options{Steps: []int{1, 9}}).Assumptions(); !mentions(notes, "only step 1, as chosen; it does not hold step 9") {
		t.Errorf("choosing steps 1 and 9 gives %q", notes)
	}
}

func TestSummaryOfRealCaptures(t *testing.T) {
	open := func(set string) *analysis.Job {
		job, err := load.Open(t.Context(), testenv.Shared(t, "traces/"+set))
		if err != nil {
			t.Fatal(err)
		}
		return job
	}
	job := open("ascend/pp2dp2-4rank")
	if summary := job.Summary(80, 24); !strings.Contains(summary, "stage 1 (the last") || strings.Count(summary, "\n") >= 24 {
		t.Errorf("a small screen hides the heavy stage, or overflows:\n%s", summary)
	}
	for _, words := range []string{"bytes on the links", "told apart by kernel names", "taken to be causal"} {
		if !mentions(job.Assumptions(), words) {
			t.Errorf("no assumption says %q: %q", words, job.Assumptions())
		}
	}
	if notes := open("ascend/2rank-db-level1").Assumptions(); !mentions(notes, "links in use") || mentions(notes, "kernel names") {
		t.Errorf("the database capture assumes %q", notes)
	}
	if summary := open("kineto/h100-bert").Summary(80, 22); !strings.Contains(summary, "with_stack") {
		t.Errorf("the summary does not blame the recording:\n%s", summary)
	}
}

func TestRanksOfTwoRunsAreToldOf(t *testing.T) {
	for period, want := range map[int]bool{10_000: false, 30_000: true} {
		rows := tableHeader
		for step := range 3 {
			rows += fmt.Sprintf("0,%d,r,comm,%d,100,all_reduce,0 1,,\n1,%[1]d,r,comm,%[3]d,100,all_reduce,0 1,,\n", step, 10_000*step, 5e9+period*step)
		}
		if warnings := openEventTable(t, rows, analysis.Options{}).Warnings(); mentions(warnings, "rank 1 do not keep pace") != want {
			t.Errorf("steps of 10,000 and %d µs give %q", period, warnings)
		}
	}
}

// Two pipelines of two stages run four microbatches forward. A stage takes 10 ms
// for each, the last 14, and rank 1 of the first stage 20, which sets the pace.
func TestASlowRankDoesNotHideAHeavyStage(t *testing.T) {
	rows, now := tableHeader, 0
	for step := range 3 {
		ends := make([]int, 4)
		for first, work := range []int{10_000, 20_000} {
			last, sender, receiver := first+2, now, now
			for range 4 {
				sent := max(sender+work, receiver) + 10
				rows += fmt.Sprintf("%d,%d,a,compute,%d,%d,,,,\n", first, step, sender, work)
				rows += fmt.Sprintf("%d,%d,out,comm,%d,%d,send,%[1]d %[5]d,,\n", first, step, sender+work, sent-sender-work, last)
				rows += fmt.Sprintf("%d,%d,in,comm,%d,%d,recv,%d %[1]d,,\n", last, step, receiver, sent-receiver, first)
				rows += fmt.Sprintf("%d,%d,b,compute,%d,14000,,,,\n", last, step, sent)
				sender, receiver = sent, sent+14_000
			}
			ends[first], ends[last] = sender, receiver
		}
		now = slices.Max(ends) + 10
		for rank, end := range ends {
			rows += fmt.Sprintf("%d,%d,sync,comm,%d,%d,all_reduce,0 1 2 3,,\n", rank, step, end, now-end)
		}
	}
	savings := map[diagnose.Kind]time.Duration{}
	for _, f := range openEventTable(t, rows, analysis.Options{}).Diagnosis() {
		savings[f.Kind] = f.Saving.Round(time.Millisecond)
	}
	// The step is 4 x 20 + 14 = 94 ms, then 10 + 4 x 14 = 66, and balanced 5 x 12 = 60.
	if savings[diagnose.SlowRank] != 28*time.Millisecond || savings[diagnose.SlowStage] != 6*time.Millisecond {
		t.Errorf("the savings are %v", savings)
	}
}

func TestJSONOfAFewRanksOfAHugeJobIsSmall(t *testing.T) {
	job := openEventTable(t, tableHeader+"0,1,a,compute,0,9,,,,\n1,1,a,compute,0,9,,,,\n", analysis.Options{DP: 10_000})
	if data, err := job.MarshalJSON(); err != nil || len(data) > 200_000 {
		t.Errorf("%d bytes, %v", len(data), err)
	}
}
