package diagnosis

import (
	"slices"
	"strings"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/replay"
	"github.com/rankbook/rankbook/internal/text"
)

// saving returns the time that a scenario saves in the usual step.
func (j *job) saving(s replay.Scenario) time.Duration {
	if !s.Changes() {
		return 0
	}
	return j.savingOver(j.graph.Baseline, s)
}

// savingOver is saving against another run than the baseline.
func (j *job) savingOver(base replay.Result, s replay.Scenario) time.Duration {
	fixed := j.graph.Run(s)
	if s.Stall != nil {
		return base.Settled - fixed.Settled
	}
	return base.Mean - fixed.Mean
}

// stepTime returns what savings are shares of: the usual step, less the profiler's cost where that is known.
func (j *job) stepTime() time.Duration { return max(j.Step.Total-j.Steps.Overhead.PerStep.Value, 1) }

func (j *job) shareOf(d time.Duration) float64 { return float64(d) / float64(j.stepTime()) }

// fewest returns the shortest of a few heads of suspects, which come worst first,
// whose fixing saves nearly all that fixing them all does. Stragglers mask each
// other, so they cannot be estimated one by one.
func (j *job) fewest(suspects []int, fix func([]int) replay.Scenario) ([]int, time.Duration) {
	whole := j.stragglerSaving(fix(suspects))
	if j.shareOf(whole) < thresholds.straggler {
		return suspects, whole
	}
	for n := 1; n < len(suspects); n *= 2 {
		if part := j.stragglerSaving(fix(suspects[:n])); float64(part) >= 0.9*float64(whole) {
			return suspects[:n], part
		}
	}
	return suspects, whole
}

// tellOfMasking adds, to a straggler's sentence, that its saving needs another straggler fixed too.
func (j *job) tellOfMasking(found []candidate) {
	for n := range found {
		c := &found[n]
		if !c.Straggler || c.Saving == 0 || !j.together || !slices.Contains(c.Caveats, notReplayed) {
			continue
		}
		all, others := c.fix, 0
		for m, other := range found {
			if m != n && other.Straggler {
				all, others = all.And(other.fix), others+1
			}
		}
		if others == 0 || 4*j.stragglerSaving(all) < 3*c.Saving {
			continue
		}
		alone := "nothing"
		if d := j.stragglerSaving(c.fix); j.shareOf(d) >= thresholds.straggler/4 {
			alone = text.Duration(d)
		}
		c.Text = strings.TrimSuffix(c.Text, ".") + " once the other straggler is fixed too, and " + alone + " before that."
		c.Caveats[slices.Index(c.Caveats, notReplayed)] = "Stragglers hide each other, so the saving needs all of them fixed."
	}
}
