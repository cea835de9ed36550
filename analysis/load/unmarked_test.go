package load

import (
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rankbook/rankbook/analysis"
	"github.com/rankbook/rankbook/analysis/internal/analyse"
	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/internal/testenv"
)

// withoutMarks returns the job as it is, and as it is with no steps and no host spans.
func withoutMarks(t *testing.T, path string) (marked, bare *analysis.Job) {
	t.Helper()
	set, err := read(t, Options{}, path)
	must(t, err)
	marked, err = analyse.Run(t.Context(), set, analysis.Options{})
	must(t, err)
	stripped := *set
	stripped.Ranks = nil
	for _, r := range set.Ranks {
		c := *r
		c.Steps, c.HostSide.Spans, c.Events.Step = nil, nil, slices.Repeat([]int32{capture.None}, r.Events.Len())
		stripped.Ranks = append(stripped.Ranks, &c)
	}
	bare, err = analyse.Run(t.Context(), &stripped, analysis.Options{})
	must(t, err)
	return marked, bare
}

func TestInferredStepsAgreeWithMarkedOnes(t *testing.T) {
	check := func(path string) {
		marked, bare := withoutMarks(t, path)
		want, got := marked.StepTime(), bare.StepTime()
		if math.Abs(float64(got.Median)/float64(want.Median)-1) > 0.02 || got.Count != want.Count || !strings.Contains(strings.Join(bare.Assumptions(), " "), "they are inferred") {
			t.Errorf("%s: inferred %+v, marked %+v", filepath.Base(path), got, want)
		}
	}
	for _, name := range []string{"decode", "decode-graph", "tp2dp2", "pp4"} {
		check(filepath.Join(testenv.Root(t), "testdata", "captures", name+".tar.zst"))
	}
	testenv.Slow(t)
	for _, name := range []string{"ddp-rank0of2", "resnet-checkpoint", "torchrec-pause"} {
		check(testenv.Shared(t, "traces/kineto/"+name))
	}
}

func TestTheLayersOfOneStepAreNoSteps(t *testing.T) {
	for _, name := range []string{"kineto/h100-timesformer", "kineto/b200-eager", "kineto/vllm-graph", "nsight/h100-2gpu-after", "xplane/tpu-vllm-json-a"} {
		if _, bare := withoutMarks(t, testenv.Shared(t, "traces/"+name)); bare.StepTime().Count != 1 {
			t.Errorf("%s has the steps %+v", name, bare.StepTime())
		}
	}
}

func TestStepsFromRanges(t *testing.T) {
	dir := twoWorkers(t)
	for name, want := range map[string]string{"": `named like "iteration 12"`, "iteration": `named "iteration"`, "iter*": `named "iter*"`, "train": `no range named "train"; its longest are "iteration"`} {
		job, err := Options{Options: analysis.Options{StepName: name, Steps: []int{12}}}.Open(t.Context(), dir)
		var got string
		if err != nil {
			got = err.Error()
		} else {
			got = strings.Join(job.Assumptions(), " ")
		}
		if !strings.Contains(got, want) {
			t.Errorf("the name %q gives %q, want %q", name, got, want)
		}
	}
}
