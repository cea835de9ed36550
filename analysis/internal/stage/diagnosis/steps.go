package diagnosis

import (
	"fmt"
	"slices"
	"time"

	"github.com/rankbook/rankbook/analysis/diagnose"
	"github.com/rankbook/rankbook/analysis/internal/stats"
	"github.com/rankbook/rankbook/internal/text"
)

// unusualSteps finds steps that are much longer than the rest, and what grew in the longest.
func (j *job) unusualSteps() []candidate {
	const (
		leastSteps      = 4
		leastRatio      = 1.2
		leastDeviations = 5 * 1.4826
	)
	lengths := j.graph.Measured.Steps
	if len(lengths) < leastSteps {
		return nil
	}
	usual := stats.Median(lengths)
	limit := max(leastRatio*float64(usual), float64(usual)+leastDeviations*float64(stats.Deviation(lengths)))
	var numbers []int
	var excess time.Duration
	var worst int
	for s, length := range lengths {
		// Waiting that grows in the first step is start skew.
		if float64(length) <= limit || (s == 0 && j.growth(0, length-usual).waiting) {
			continue
		}
		if len(numbers) == 0 || length > lengths[worst] {
			worst = s
		}
		numbers, excess = append(numbers, j.graph.Steps[s]), excess+length-usual
	}
	if len(numbers) == 0 {
		return nil
	}
	grown := j.growth(worst, lengths[worst]-usual)
	saving := excess / time.Duration(len(lengths))
	if grown.onHost {
		saving -= j.profilerCost()
	}
	c, ok := j.newCandidate(diagnose.UnusualStep, false, grown.ranks, saving)
	if !ok {
		return nil
	}
	c.Steps = numbers
	c.evidencef("Step %d takes %s, and the median of the %d steps %s.", j.graph.Steps[worst], text.Duration(lengths[worst]), len(lengths), text.Duration(usual))
	c.evidencef("In that step %s by up to %s, on %s.", grown.what, text.Duration(grown.by), text.Ranks(c.Ranks))
	if grown.onHost {
		j.mindProfiler(&c)
	}
	c.limit("The saving spreads the excess over the recorded steps, so it holds only if such steps keep coming as often.")
	if len(numbers) == 1 {
		c.doubt("It happened once, so the capture cannot tell how often it does.")
		if worst == 0 {
			c.Unpriced = true
			c.doubt("It is the first step recorded, which often pays for warming up or for starting the profiler.")
		}
	}
	c.Title = "Some steps take much longer than the rest"
	c.Action = "Find out what interrupts the job now and then, such as saving its progress, and make that rarer or quicker."
	c.Remedy = "See what the job does only in such steps: checkpoints, evaluation, logging, garbage collection, recompiling for a new shape."
	takes := "takes"
	if len(numbers) > 1 {
		takes = "take up to"
	} else {
		c.Title = "One step took much longer than the rest"
	}
	c.say(fmt.Sprintf("%s %s %s as long as the usual step, as %s", text.Numbered("step", numbers), takes,
		times(float64(lengths[worst])/float64(max(usual, 1))), grown.what), "avoiding that")
	return []candidate{c}
}

// A growth is the part of one step that was longer than usual.
type growth struct {
	what            string
	by              time.Duration
	ranks           []int
	onHost, waiting bool
}

// growth finds what made a step longer by excess. Communication comes last,
// since it also grows on every rank that waits for the one at fault.
func (j *job) growth(step int, excess time.Duration) growth {
	parts := []growth{{what: "computing grows"}, {what: "idle time grows", onHost: true}, {what: "copying grows"}, {what: "communication grows", waiting: true}}
	grown := make([][]time.Duration, len(parts))
	for p := range parts {
		grown[p] = make([]time.Duration, len(j.ranks))
		for rank, r := range j.ranks {
			var all []time.Duration
			var own time.Duration
			for w, window := range r.Windows {
				s, split := j.graph.StepOf(rank, w), window.Split
				d := [...]time.Duration{split.Computing, split.Free, split.Copy, split.Communication}[p]
				if s >= 0 {
					all = append(all, d)
				}
				// A pause between two steps counts in the earlier on the rank that pauses, and in the later on those that wait for it.
				if s == step || (parts[p].onHost && s >= 0 && s == step-1) {
					own = max(own, d)
				}
			}
			grown[p][rank] = own - stats.Median(all)
		}
		parts[p].by = slices.Max(grown[p])
	}
	best := 0
	for p := range parts {
		if parts[p].by > parts[best].by && (!parts[p].waiting || parts[best].by < excess/2) {
			best = p
		}
	}
	parts[best].ranks = j.all(func(rank int) bool { return grown[best][rank] >= parts[best].by/2 })
	return parts[best]
}
