package analysis_test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rankbook/rankbook/analysis"
	"github.com/rankbook/rankbook/analysis/diagnose"
	"github.com/rankbook/rankbook/analysis/load"
	"github.com/rankbook/rankbook/internal/testenv"
)

func openCase(t *testing.T, name string, options analysis.Options) *analysis.Job {
	t.Helper()
	job, err := load.Options{Options: options}.Open(t.Context(), filepath.Join(testenv.Root(t), "testdata", "cases", name+".tar.zst"))
	if err != nil {
		t.Fatal(err)
	}
	checkFindings(t, job)
	return job
}

func millis(ms float64) time.Duration { return time.Duration(ms * 1e6) }

func TestTheUsualStepAndItsOneOffs(t *testing.T) {
	for _, c := range []struct {
		name                    string
		step, computing, oneOff float64 // ms
		words                   string  // of the one-off
	}{
		{"checkpoint-pause", 40, 38.5, 5000, "between steps"},
		{"stall-in-middle-step", 100, 98, 240, "`cudaMalloc`"},
		{"late-profiler-start", 10, 8, 3000, "rank 0 began to record early"},
		{"last-step-holds-the-backlog", 100, 100, 0, ""},
		{"middle-kernels-dropped", 10, 10, 0, ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			job := openCase(t, c.name, analysis.Options{})
			if step := job.StepSplit(); step.Total != millis(c.step) || step.Computing != millis(c.computing) {
				t.Errorf("one step is %+v", step)
			}
			switch list := job.OneOffList(); {
			case c.oneOff == 0 && len(list) > 0, c.oneOff > 0 && (len(list) != 1 || !closeTo(list[0].Time, millis(c.oneOff), 0.001) || !strings.Contains(list[0].Text, c.words)):
				t.Errorf("one-offs: %v", list)
			}
			for _, f := range job.Diagnosis() {
				if f.Saving > job.StepSplit().Communication {
					t.Errorf("a saving comes of it: %s", f.Text)
				}
			}
		})
	}
}

func TestAOneOffGetsASavingOnlyWithItsPeriod(t *testing.T) {
	f, _ := findingOf(openCase(t, "checkpoint-pause", analysis.Options{OneOffEvery: 1000}), diagnose.UnusualStep)
	if !closeTo(f.Saving, 5*time.Millisecond, 0.001) {
		t.Errorf("5 s in every 1,000 steps: %v", f)
	}
}

func TestLossesOfUntidyJobs(t *testing.T) {
	for _, c := range []struct {
		name   string
		kind   diagnose.Kind
		ranks  []int
		saving float64 // ms
		words  string
	}{
		{"unrecorded-wait-slow-rank", diagnose.SlowRank, []int{2}, 120, "Rank 2"},
		{"host-pause-counted-twice", diagnose.SlowHost, []int{1}, 100, "Rank 1 idles 100 ms"},
		{"slow-hosts-one-figure", diagnose.SlowHost, []int{0}, 5, "Rank 0 idles 8.00 ms"},
		{"slow-hosts-one-figure", diagnose.SlowHost, []int{1, 2}, 3, "Ranks 1, 2 idle 3.00 ms"},
		{"idle-without-cause", diagnose.Unexplained, []int{0}, 0, "idles 60.0 ms a step, and that is unexplained"},
	} {
		job := openCase(t, c.name, analysis.Options{})
		if !slices.ContainsFunc(job.Diagnosis(), func(f diagnose.Finding) bool {
			return f.Kind == c.kind && slices.Equal(f.Ranks, c.ranks) && closeTo(f.Saving, millis(c.saving), 0.005) && strings.Contains(f.Text, c.words)
		}) {
			t.Errorf("%s lacks %s on %v:\n%v", c.name, c.kind, c.ranks, job.Diagnosis())
		}
	}
}

func TestLostKernelsAreNotTheHostsFault(t *testing.T) {
	job := openCase(t, "middle-kernels-dropped", analysis.Options{})
	if _, blamed := findingOf(job, diagnose.HostBound); blamed || !mentions(job.Warnings(), "10 of 40 launches") {
		t.Errorf("warnings %q, findings %v", job.Warnings(), job.Diagnosis())
	}
}

func checkNoAdviceToCompile(t *testing.T, job *analysis.Job) {
	t.Helper()
	for _, f := range job.Diagnosis() {
		if strings.Contains(f.Remedy, "torch.compile") {
			t.Errorf("a compiled model is told: %s", f.Remedy)
		}
	}
}

func TestCompiledModelsAreNotToldToCompile(t *testing.T) {
	checkNoAdviceToCompile(t, openCase(t, "already-compiled", analysis.Options{}))
}

// causeOf returns the most that a span costs one rank, by some causes.
func causeOf(causes []diagnose.Cause, name string) (d time.Duration) {
	for _, c := range causes {
		if c.Name == name {
			d += c.Most
		}
	}
	return d
}

// The figures are from a separate count of the raw events.
func TestCausesInPublishedCaptures(t *testing.T) {
	for _, c := range []struct {
		set         string
		kind        diagnose.Kind
		ranks       []int
		span        string
		least, most float64 // ms
	}{
		{"torchrec-pause", diagnose.SlowHost, []int{2}, "# running sparse arch", 980, 1030},
		{"nanogpt-8rank", diagnose.SlowHost, []int{1}, "Optimizer.step#NorMuon.step", 4, 5},
		{"sampled-2of128", diagnose.HostBound, []int{0, 1}, "Optimizer.step#Shampoo.step", 25, 60},
		{"alexnet-cold", diagnose.StartUp, []int{0}, "cudaFree", 6400, 6600},
		{"sglang-decode", diagnose.MissingWork, []int{0}, "hipMemcpyWithStream", 460, 466},
	} {
		t.Run(c.set, func(t *testing.T) {
			job := openCapture(t, "kineto/"+c.set, analysis.Options{})
			f, _ := findingOf(job, c.kind)
			if d := causeOf(f.Causes, c.span); !slices.Equal(f.Ranks, c.ranks) || d < millis(c.least) || d > millis(c.most) || !strings.Contains(f.Text, c.span) {
				t.Errorf("%s costs %v in: %v", c.span, d, f)
			}
			if !strings.Contains(strings.Join(strings.Fields(job.Summary(100, 40)), " "), c.span) {
				t.Errorf("the summary does not name %s", c.span)
			}
			switch c.set {
			case "nanogpt-8rank":
				checkNoAdviceToCompile(t, job)
			case "sampled-2of128":
				if !strings.HasPrefix(f.Text, "On 2 of 128 ranks") {
					t.Errorf("too sure: %s", f.Text)
				}
			case "alexnet-cold", "sglang-decode":
				if f.Saving != 0 {
					t.Errorf("it has a saving: %s", f.Text)
				}
			}
		})
	}
}

func TestAnAllocatorStallIsAOneOff(t *testing.T) {
	job := openCapture(t, "kineto/torchrec-allocator", analysis.Options{})
	step, list := job.StepTime().Mean, job.OneOffList()
	if step < millis(152) || step > millis(160) || len(list) != 1 || !closeTo(list[0].Time, millis(232), 0.03) || !strings.Contains(list[0].Remedy, "allocator") {
		t.Errorf("a step of %v, with %v", step, list)
	}
}

func TestACrawlingTransferIsNoReasonToBuyANetwork(t *testing.T) {
	f, _ := findingOf(openCapture(t, "kineto/resnet-checkpoint", analysis.Options{}), diagnose.ExposedCommunication)
	if !strings.Contains(f.Text, "0.8% of its link's peak") || !strings.Contains(f.Text, "a late rank or the transport") || strings.Contains(f.Action+f.Remedy, "faster network") {
		t.Error(f)
	}
}

func TestThePipelineLeadsOnAscend(t *testing.T) {
	job := openCapture(t, "ascend/pp2dp2-4rank", analysis.Options{})
	largest := slices.MaxFunc(job.Account(), func(a, b diagnose.Line) int { return int(a.Time - b.Time) })
	if f, _ := findingOf(job, diagnose.SlowStage); !strings.Contains(largest.Name, "pipeline") || !strings.Contains(f.Text, "151,936") {
		t.Errorf("the largest line is %q, and: %s", largest.Name, f.Text)
	}
}

func TestARanksOperatorsAreItsOwnTimes(t *testing.T) {
	job := openCapture(t, "kineto/dlrm-8rank", analysis.Options{})
	for _, rank := range []int{1, 7} {
		var sum time.Duration
		for _, o := range job.OperatorList(rank) {
			if o.Name == "aten::cat" {
				sum += o.PerStep
			}
		}
		if !closeTo(sum, 47*time.Microsecond, 0.03) {
			t.Errorf("aten::cat takes %v on rank %d, want 47 µs", sum, rank)
		}
	}
}

func TestCompareNamesRecomputation(t *testing.T) {
	checkpointed := openOwn(t, "llama-checkpoint", analysis.Options{})
	c := compareJobs(t, openOwn(t, "llama", analysis.Options{}), checkpointed)
	if c.ByLine[0].Name != "recomputation" || !strings.Contains(c.Headline, "recomputation") {
		t.Errorf("%s\n%v", c.Headline, c.ByLine)
	}
	f, _ := findingOf(checkpointed, diagnose.Recomputation)
	if f.Share < 0.14 || f.Share > 0.18 {
		t.Errorf("needless recomputation: %v", f)
	}
}

func TestAnEarlyStartInASingleStepIsAOneOff(t *testing.T) {
	job := openEventTable(t, `rank,step,name,kind,start_us,duration_us,collective,group
0,1,work,compute,0,8000,,
0,1,grads,comm,8000,3002000,all_reduce,0 1
1,1,work,compute,3000000,8000,,
1,1,grads,comm,3008000,2000,all_reduce,0 1
`, analysis.Options{})
	checkFindings(t, job)
	if step, list := job.StepSplit(), job.OneOffList(); step.Total != millis(10) || step.Computing != millis(8) || len(list) != 1 || !list[0].StartSkew {
		t.Errorf("one step is %+v, with %v", step, list)
	}
}

func TestUnrecordedWaitsInAPipelineShrink(t *testing.T) {
	job := openCapture(t, "table/stage-imbalance", analysis.Options{})
	want, _ := findingOf(job, diagnose.SlowStage)
	d := disturb(job)
	d.rerun(func(int, int) (float64, time.Duration) { return 1, 0 }, true)
	if got, _ := findingOf(d.open(t), diagnose.SlowStage); !closeTo(got.Saving, want.Saving, 0.02) {
		t.Errorf("with its waits as gaps: %s\nas recorded: %s", got.Text, want.Text)
	}
}

// These jobs take 100 ms a step when nothing is wrong, with 1% of noise.
func TestVariantsOfUntidyJobs(t *testing.T) {
	for _, c := range []struct {
		name         string
		step, saving float64       // ms
		kind         diagnose.Kind // of the finding with that saving; no other may save as much, or blame a rank
		words        string        // in that finding or in a one-off
		oneOffs, pp  int
	}{
		{"loader-stall-moves", 183, 80, diagnose.InputStall, "Now one rank and now another", 0, 0},
		{"loader-stalls-every-fourth-step", 133, 33, diagnose.InputStall, "DataLoader", 0, 0},
		{"loader-stalls-once", 100, 5, diagnose.ExposedCommunication, "Step 4 takes 400 ms longer than usual, with rank 2", 1, 0},
		{"loader-stall-before-the-only-step", 100, 5, diagnose.ExposedCommunication, "400 ms before its first kernel", 1, 0},
		{"loader-span-never-ends", 125, 30, diagnose.HostBound, "log_metrics", 0, 0},
		{"kernels-lost-in-every-step", 100, 0, diagnose.MissingWork, "no known loss", 0, 0},
		{"first-kernels-lost", 100, 0, diagnose.MissingWork, "no known loss", 0, 0},
		{"kernels-lost-in-two-steps", 100, 5, diagnose.ExposedCommunication, "", 0, 0},
		{"barrier-for-a-missing-rank", 172, 0, diagnose.Unexplained, "a rank that was not recorded", 0, 0},
		{"two-stragglers", 160, 60, diagnose.InputStall, "once the other straggler is fixed too, and 14.6 ms before that", 0, 0},
		{"compiles-in-every-step", 595, 500, diagnose.HostBound, "compiling only once", 0, 0},
		{"two-unlike-pauses", 100, 5, diagnose.ExposedCommunication, "5.00 s", 2, 0},
		{"pause-between-two-steps", 100, 5, diagnose.ExposedCommunication, "3.00 s", 1, 0},
		{"most-ranks-slow", 191, 90, diagnose.SlowRank, "Ranks 3-7", 0, 0},
		{"slow-rank-and-pause", 145, 45, diagnose.SlowRank, "Rank 2", 1, 0},
		{"heavy-stage-without-sends", 477, 91, diagnose.SlowStage, "Stage 2", 0, 4},
	} {
		t.Run(c.name, func(t *testing.T) {
			job := openCase(t, c.name, analysis.Options{PP: c.pp})
			f, found := findingOf(job, c.kind)
			said := f.Text
			for _, o := range job.OneOffList() {
				said += o.Text
			}
			if !found || !closeTo(job.StepTime().Mean, millis(c.step), 0.02) || !closeTo(f.Saving, millis(c.saving), 0.03) ||
				!strings.Contains(said, c.words) || len(job.OneOffList()) != c.oneOffs {
				t.Error(job.Summary(200, 40))
			}
			for _, other := range job.Diagnosis() {
				if other.Kind != c.kind && (other.Saving > max(f.Saving, millis(5.1)) || other.Straggler && c.name != "two-stragglers") {
					t.Errorf("also: %s", other.Text)
				}
			}
		})
	}
}

func TestDevicesOfOneProcessIdleForItAndNotForEachOther(t *testing.T) {
	job := openCapture(t, "xplane/mi300-8gpu-jax08", analysis.Options{})
	if f, blamed := firstStraggler(job); blamed || slices.ContainsFunc(job.Account(), func(l diagnose.Line) bool { return strings.Contains(l.Name, "another rank") }) {
		t.Errorf("%s\n%v", f.Text, job.Account())
	}
}
