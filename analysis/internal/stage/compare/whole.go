package compare

import (
	"fmt"
	"maps"
	"slices"

	"github.com/rankbook/rankbook/analysis/diagnose"
	"github.com/rankbook/rankbook/analysis/internal/results"
	"github.com/rankbook/rankbook/internal/text"
)

// doubtWholeRecordings qualifies a comparison in which a run has no steps. Its
// "step" then lasts as long as someone recorded, so two are comparable only if they hold the same work.
func doubtWholeRecordings(c *diagnose.Comparison, before, after *results.Job) {
	which := "Neither run has steps"
	switch b, a := !before.Steps.HasSteps(), !after.Steps.HasSteps(); {
	case !b && !a:
		return
	case !a:
		which = "The run before has no steps"
	case !b:
		which = "The run after has no steps"
	}
	const sameWork = 0.02 // of the calls: a cut may fall inside one
	name, b, a := yardstick(before, after)
	if name != "" && max(b, a)-min(b, a) <= sameWork*max(b, a) {
		c.Notes = slices.Insert(c.Notes, 0, which+", so a whole recording counts as one; the change holds only if both cover the same work.")
		return
	}
	c.Headline = "Which run is faster is not known. " + which + ", and no operator in common shows whether they hold the same work."
	if name != "" {
		c.Headline = fmt.Sprintf("Which run is faster is not known. %s, and the work compared differs: a rank runs %s %.4g times in %s before, and %.4g times in %s after.",
			which, text.Short(name, 60), b, text.Duration(c.Before.StepTime), a, text.Duration(c.After.StepTime))
	}
	c.UnequalWork, c.Savings = true, []diagnose.Outcome{}
	c.Notes = slices.Insert(c.Notes, 0, "The tables may set unequal amounts of work against each other, so no saving is followed up; mark the steps, or give a range of your own with --step-name.")
}

// yardstick returns how often a rank calls, in a step of each run, the costliest operator that both have.
// One that multiplies matrices is preferred, as fusing and compiling leave its calls as they are.
func yardstick(before, after *results.Job) (name string, callsBefore, callsAfter float64) {
	type use struct {
		calls, time float64
		matrix      bool
	}
	uses := func(j *results.Job) map[string]use {
		all := map[string]use{}
		for _, o := range j.Bounds.Operators {
			u := all[o.Name]
			all[o.Name] = use{u.calls + float64(o.InSteps.Calls)/float64(j.Steps.Time.Samples), u.time + float64(o.PerStep), u.matrix || o.Work.Family.Matrix()}
		}
		return all
	}
	b, a := uses(before), uses(after)
	var best use
	for _, candidate := range slices.Sorted(maps.Keys(b)) {
		if u := b[candidate]; u.calls > 0 && a[candidate].calls > 0 && (u.matrix && !best.matrix || u.matrix == best.matrix && u.time > best.time) {
			name, best = candidate, u
		}
	}
	return name, best.calls, a[name].calls
}
