package project_test

import (
	"flag"
	"math"
	"strings"
	"testing"

	"github.com/rankbook/rankbook/analysis"
	"github.com/rankbook/rankbook/analysis/load"
	"github.com/rankbook/rankbook/analysis/plan"
	"github.com/rankbook/rankbook/analysis/synth"
	"github.com/rankbook/rankbook/internal/testenv"
	"github.com/rankbook/rankbook/internal/testjob"
)

var sweep = flag.Bool("sweep", false, "project between every pair of synthetic layouts, and not a chosen few")

func run(t *testing.T, job *analysis.Job, target plan.Target, calibration ...*analysis.Job) *plan.Projection {
	t.Helper()
	p, err := job.Project(target, calibration...)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func generate(t *testing.T, config synth.Config) *synth.Job {
	t.Helper()
	config.Layers, config.Steps, config.Noise = 8, 1, 0.01
	return testjob.Plan(t, config)
}

func analyse(t *testing.T, config synth.Config) *analysis.Job {
	t.Helper()
	return testjob.Open(t, generate(t, config))
}

func TestChangingNothingGivesTheMeasuredTime(t *testing.T) {
	for _, set := range []string{"kineto/dlrm-8rank", "kineto/h100-bert", "kineto/sampled-2of128", "ascend/pp2dp2-4rank", "table/stage-imbalance"} {
		job, err := load.Open(t.Context(), testenv.Shared(t, "traces/"+set))
		if err != nil {
			t.Fatal(err)
		}
		same := plan.Target{TP: job.Layout().TP, DP: job.Layout().DP, PP: job.Layout().PP}
		if set == "kineto/h100-bert" {
			same.Device = "h100"
		}
		step, computing := job.StepTime().Mean, job.StepSplit().Computing
		want := plan.Times[plan.Range]{
			Step:      plan.Range{Low: step, Expected: step, High: step},
			Computing: plan.Range{Low: computing, Expected: computing, High: computing},
		}
		if p := run(t, job, same); p.Projected != want || p.MayNotFit {
			t.Errorf("%s: projected %+v, measured %+v", set, p.Projected, want)
		}
	}
}

func TestSyntheticLayouts(t *testing.T) {
	type layout struct{ tp, cp, dp, pp, microbatches int }
	sources := []layout{{2, 1, 2, 2, 4}, {1, 1, 2, 1, 2}}
	targets := []layout{
		{2, 1, 4, 2, 4}, {2, 1, 2, 2, 16}, {4, 1, 2, 2, 4}, {2, 1, 2, 4, 8}, {4, 1, 16, 2, 8}, {1, 1, 8, 1, 4}, {2, 2, 2, 2, 4},
	}
	if *sweep {
		sources = append(sources, layout{4, 1, 4, 2, 8}, layout{2, 2, 2, 4, 8}, layout{8, 1, 2, 1, 4})
		targets = append(targets, layout{8, 1, 4, 4, 16}, layout{1, 1, 64, 1, 8}, layout{2, 4, 2, 1, 4}, layout{2, 1, 1, 8, 32}, layout{4, 1, 1, 1, 2})
	}
	config := func(l layout) synth.Config {
		return synth.Config{TP: l.tp, CP: l.cp, DP: l.dp, PP: l.pp, Microbatches: l.microbatches}
	}
	for _, from := range sources {
		job := analyse(t, config(from))
		for _, to := range targets {
			truth := generate(t, config(to)).Truth.Step.Median
			p := run(t, job, plan.Target{TP: to.tp, CP: to.cp, DP: to.dp, PP: to.pp, Microbatches: to.microbatches})
			step := p.Projected.Step
			miss := float64(step.Expected)/float64(truth) - 1
			t.Logf("%v to %v: %+.1f%%, inside the range: %v", from, to, 100*miss, step.Low <= truth && truth <= step.High)
			if math.Abs(miss) > 0.1 {
				t.Errorf("%v to %v: projected %v, generated %v", from, to, step, truth)
			}
		}
	}
}

func TestBatchMemoryAndReach(t *testing.T) {
	job := analyse(t, synth.Config{TP: 2, DP: 2, PP: 2, Microbatches: 4})
	for _, c := range []struct {
		target                  plan.Target
		microbatches            int
		batch                   float64
		mayNotFit, extrapolated bool
	}{
		{plan.Target{DP: 4}, 2, 1, false, false},
		{plan.Target{DP: 3}, 3, 1, false, false},
		{plan.Target{DP: 8, GrowBatch: true}, 4, 4, false, false},
		{plan.Target{DP: 9, Microbatches: 8}, 8, 9, false, true},
		{plan.Target{TP: 1, DP: 4}, 2, 1, false, false},
		{plan.Target{DP: 1}, 8, 1, false, false},
		{plan.Target{Device: "L40S"}, 4, 1, false, false},
		{plan.Target{Device: "H200"}, 4, 1, false, false},
	} {
		p := run(t, job, c.target)
		if p.To.Microbatches.Value != c.microbatches || p.Batch != c.batch || p.MayNotFit != c.mayNotFit || p.Extrapolated != c.extrapolated {
			t.Errorf("%+v: %v microbatches, batch %v, may not fit %v, extrapolated %v", c.target, p.To.Microbatches, p.Batch, p.MayNotFit, p.Extrapolated)
		}
	}

	for _, c := range []struct {
		target plan.Target
		says   string
	}{
		{plan.Target{Device: "H1000"}, "H100"},
		{plan.Target{Device: "T4"}, "no bf16"},
		{plan.Target{PP: 16}, "8 layers"},
		{plan.Target{EP: 3}, "does not divide"},
		{plan.Target{EP: 2}, "no expert parallelism"},
		{plan.Target{DP: -1}, "not possible"},
		{plan.Target{Network: math.NaN()}, "not possible"},
		{plan.Target{DP: 1 << 20, TP: 1 << 20}, "smaller sizes"},
	} {
		if _, err := job.Project(c.target); err == nil || !strings.Contains(err.Error(), c.says) {
			t.Errorf("%+v: got %v, want an error with %q", c.target, err, c.says)
		}
	}
}

func TestAProfileWithoutANetworkGainsNothingFromThat(t *testing.T) {
	job := analyse(t, synth.Config{DP: 2, Microbatches: 2})
	with, without := run(t, job, plan.Target{Device: "H200", DP: 64, GrowBatch: true}), run(t, job, plan.Target{Device: "GH200 96GB", DP: 64, GrowBatch: true})
	if without.Projected.Step.Expected < with.Projected.Step.Expected || !strings.Contains(strings.Join(without.Cautions, " "), "is assumed") {
		t.Errorf("a step takes %v with a known network and %v without: %q", with.Projected.Step, without.Projected.Step, without.Cautions)
	}
}

func TestOtherHardwareAndWhatIfsAgainstTheGenerator(t *testing.T) {
	healthy := synth.Config{TP: 2, DP: 2, PP: 2, Microbatches: 4}
	with := func(change func(*synth.Config)) synth.Config {
		config := healthy
		change(&config)
		return config
	}
	slowRank := with(func(c *synth.Config) { c.Faults = []synth.Fault{{Kind: synth.SlowRank, Rank: 5, Factor: 1.4}} })
	slowLinks := with(func(c *synth.Config) { c.Faults = []synth.Fault{{Kind: synth.SlowLink, Rank: -1, Factor: 2}} })
	for name, c := range map[string]struct {
		from, to synth.Config
		target   plan.Target
	}{
		"H200":              {healthy, with(func(c *synth.Config) { c.Device = "H200" }), plan.Target{Device: "H200"}},
		"A100":              {healthy, with(func(c *synth.Config) { c.Device = "A100" }), plan.Target{Device: "A100 SXM 80GB"}},
		"smaller nodes":     {healthy, with(func(c *synth.Config) { c.DevicesPerNode = 4 }), plan.Target{DevicesPerNode: 4}},
		"no stragglers":     {slowRank, healthy, plan.Target{NoStragglers: true}},
		"twice the network": {slowLinks, healthy, plan.Target{Network: 2}},
	} {
		got, want := run(t, analyse(t, c.from), c.target).Projected.Step, generate(t, c.to).Truth.Step.Median
		miss := float64(got.Expected)/float64(want) - 1
		if t.Logf("%s: %+.1f%%", name, 100*miss); math.Abs(miss) > 0.1 {
			t.Errorf("%s: projected %v, generated %v", name, got, want)
		}
	}
}
