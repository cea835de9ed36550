package analysis_test

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/rankbook/rankbook/analysis"
	"github.com/rankbook/rankbook/analysis/diagnose"
	"github.com/rankbook/rankbook/analysis/internal/stats"
	"github.com/rankbook/rankbook/analysis/synth"
	"github.com/rankbook/rankbook/internal/testjob"
)

var (
	sweepFaulty  = flag.Int("faulty", 12, "synthetic jobs with one planted fault")
	sweepHealthy = flag.Int("healthy", 6, "healthy synthetic jobs")
	sweepSeed    = flag.Uint64("first-seed", 1, "seed of the first synthetic job")
	sweepUntidy  = flag.Bool("untidy", false, "also draw unrecorded waits, one-offs, host clock offsets and dropped kernels")
)

var faultKinds = []synth.FaultKind{synth.SlowRank, synth.HeavyStage, synth.UnevenBatches, synth.SlowLink, synth.SlowHost, synth.InputStall}

func oneOf[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// drawJob returns a healthy job of 4 to 16 ranks with 2% noise, start skew and clocks that differ.
func drawJob(r *rand.Rand) synth.Config {
	for {
		c := synth.Config{
			Seed: r.Uint64(), TP: oneOf(r, 1, 1, 2, 4), CP: oneOf(r, 1, 1, 1, 2), DP: oneOf(r, 1, 2, 4, 8), PP: oneOf(r, 1, 1, 2, 4),
			Steps: oneOf(r, 3, 4, 5), Format: oneOf(r, synth.Kineto, synth.Ascend, synth.Table),
			Recompute: r.IntN(5) == 0, Unsharded: r.IntN(4) == 0, NoOverlap: r.IntN(4) == 0,
			Noise: 0.02, StartSkew: 8 * time.Millisecond, ClockSpread: 50 * time.Millisecond, DevicesPerNode: oneOf(r, 4, 8),
		}
		c.FSDP = !c.Unsharded && c.Format != synth.Ascend && r.IntN(3) == 0
		c.Coalesce = c.Format == synth.Kineto && r.IntN(2) == 0
		c.Omit.Shapes = c.Format != synth.Ascend && r.IntN(5) == 0
		if c.DP > 1 && !c.FSDP && r.IntN(6) == 0 {
			c.EP = 2
		}
		if world := c.TP * c.CP * c.DP * c.PP; world >= 4 && world <= 16 {
			if *sweepUntidy {
				makeUntidy(&c, world)
			}
			return c
		}
	}
}

// makeUntidy adds each kind of untidiness to one job in four. It draws from a stream
// of its own, so that a seed gives the same job with and without -untidy.
func makeUntidy(c *synth.Config, world int) {
	r, u := rand.New(rand.NewPCG(c.Seed, 4)), &c.Untidy
	between := func(low, high time.Duration) time.Duration { return low + time.Duration(r.Int64N(int64(high-low))) }
	sometimes := func() bool { return r.IntN(4) == 0 }
	u.UnrecordedWaits = sometimes()
	if sometimes() {
		// The others wait for a paused rank in the step after, so a pause can spoil two.
		c.Steps += 2
		u.Pauses = []synth.Pause{{Rank: oneOf(r, synth.AllRanks, r.IntN(world)), Step: 10 + r.IntN(c.Steps-1), Time: between(time.Second, 6*time.Second)}}
	}
	if sometimes() {
		u.EarlyStarts = map[int]time.Duration{r.IntN(world): between(time.Second, 5*time.Second)}
	}
	if sometimes() && c.Format == synth.Kineto {
		u.HostClockOffsets = map[int]time.Duration{oneOf(r, synth.AllRanks, r.IntN(world)): between(-20*time.Millisecond, 20*time.Millisecond)}
	}
	if sometimes() {
		u.Drops = []synth.Drop{{Rank: r.IntN(world), Step: 10 + r.IntN(c.Steps), Share: 0.05 + 0.25*r.Float64()}}
	}
}

// drawFaulty returns a job with one fault of the given kind that costs at least 10% of its step.
func drawFaulty(t *testing.T, r *rand.Rand, kind synth.FaultKind) *synth.Job {
	for {
		c := drawJob(r)
		f := synth.Fault{Kind: kind, Rank: r.IntN(c.TP * c.CP * c.DP * c.PP), Stage: r.IntN(c.PP), Factor: 1.1 + 0.8*r.Float64()}
		if kind == synth.SlowLink {
			f.Factor = 2 + 6*r.Float64()
		}
		if (kind == synth.HeavyStage && c.PP == 1) || (kind == synth.UnevenBatches && c.DP == 1) {
			continue
		}
		// A slow link shows only beside a sound one, and a job with one dimension has one group.
		dimensions := 0
		for _, size := range []int{c.TP, c.CP * c.DP, c.PP} {
			dimensions += min(size-1, 1)
		}
		if kind == synth.SlowLink && dimensions < 2 {
			continue
		}
		c.Faults = []synth.Fault{f}
		job := testjob.Plan(t, c)
		if job.Truth.Faults[0].Saving*10 >= job.Truth.UsualStep {
			return job
		}
	}
}

func firstStraggler(job *analysis.Job) (diagnose.Finding, bool) {
	all := job.Diagnosis()
	if i := slices.IndexFunc(all, func(f diagnose.Finding) bool { return f.Straggler }); i >= 0 {
		return all[i], true
	}
	return diagnose.Finding{Text: "no straggler finding"}, false
}

// rightPlace reports whether a finding is of the planted kind and names its place.
func rightPlace(f diagnose.Finding, truth synth.FaultTruth) bool {
	switch {
	case string(f.Kind) != string(truth.Cause):
		return false
	case truth.Cause == synth.UnevenBatches:
		return true // it has no one place
	}
	return slices.Equal(f.Ranks, truth.Ranks)
}

func describeJob(c synth.Config) string {
	return fmt.Sprintf("%s tp%d cp%d dp%d pp%d ep%d node%d steps%d fsdp=%t unsharded=%t nooverlap=%t noshapes=%t %v %+v",
		c.Format, c.TP, c.CP, c.DP, c.PP, c.EP, c.DevicesPerNode, c.Steps, c.FSDP, c.Unsharded, c.NoOverlap, c.Omit.Shapes, c.Faults, c.Untidy)
}

// TestAccuracyOnPlantedFaults is a small part of the sweep that `make accuracy` runs.
func TestAccuracyOnPlantedFaults(t *testing.T) {
	type score struct {
		jobs, placed, right int
		errors              []float64
	}
	scores := make([]score, len(faultKinds))
	right := 0
	for n := range *sweepFaulty {
		seed, s := *sweepSeed+uint64(n), &scores[n%len(faultKinds)]
		planned := drawFaulty(t, rand.New(rand.NewPCG(seed, 1)), faultKinds[n%len(faultKinds)])
		truth := planned.Truth.Faults[0]
		job := testjob.Open(t, planned)
		checkFindings(t, job)
		f, _ := firstStraggler(job)
		miss := math.Abs(float64(f.Saving)/float64(truth.Saving) - 1)
		s.jobs++
		if rightPlace(f, truth) {
			s.placed, s.errors = s.placed+1, append(s.errors, miss)
			if miss <= 0.2 {
				s.right, right = s.right+1, right+1
				continue
			}
		}
		t.Logf("seed %d, %s: true saving %v, but: %s", seed, describeJob(planned.Truth.Config), truth.Saving, f.Text)
	}
	for i, s := range scores {
		t.Logf("%-12s %3d jobs, %3d with cause and place, %3d also with the saving within 20%%; error in the saving: median %.1f%%, worst %.1f%%",
			faultKinds[i], s.jobs, s.placed, s.right, 100*stats.Median(s.errors), 100*slices.Max(append(s.errors, 0)))
	}
	t.Logf("%d of %d right", right, *sweepFaulty)
	if allowed := (*sweepFaulty*5 + 99) / 100; *sweepFaulty-right > allowed {
		t.Errorf("%d of %d right, want 95%%", right, *sweepFaulty)
	}
}

func TestAccuracyOnHealthyJobs(t *testing.T) {
	blamed := 0
	for n := range *sweepHealthy {
		seed := *sweepSeed + uint64(n)
		planned := testjob.Plan(t, drawJob(rand.New(rand.NewPCG(seed, 2))))
		job := testjob.Open(t, planned)
		if f, found := firstStraggler(job); found {
			blamed++
			t.Logf("seed %d, %s: %s", seed, describeJob(planned.Truth.Config), f.Text)
		}
		if fit := job.Replay().Error; !fit.Known || math.Abs(fit.Value) > 0.01 {
			t.Errorf("seed %d, %s: the replay is off by %v", seed, describeJob(planned.Truth.Config), fit)
		}
	}
	t.Logf("%d of %d healthy jobs got a straggler finding", blamed, *sweepHealthy)
	if blamed*100 > *sweepHealthy*2 {
		t.Errorf("%d of %d healthy jobs got a straggler finding, want at most 2%%", blamed, *sweepHealthy)
	}
}
