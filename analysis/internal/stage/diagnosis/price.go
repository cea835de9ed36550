package diagnosis

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/rankbook/rankbook/analysis/diagnose"
	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/internal/replay"
	"github.com/rankbook/rankbook/analysis/internal/stats"
	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/internal/text"
)

const (
	// leastStraggler and leastShared are the shares of a step that a finding must
	// save: one that blames some ranks, and one about a loss that all share.
	leastStraggler = 0.02
	leastShared    = 0.03
	// jitter is how much the times of healthy devices vary, as a standard deviation.
	jitter = 0.02
	// mostPlaces is how many ranks a finding locates.
	mostPlaces = 16

	notReplayed = "Without kernels to replay, the saving is simply the excess computing; other waits may take its place."
	singleStep  = "It rests on a single step; record several to see whether it lasts."
)

// luckiest is about how many standard deviations the largest of n draws may reach by chance.
func luckiest(n int) float64 { return math.Sqrt(2 * math.Log(float64(max(n, 1)))) }

// saving returns the time that a scenario saves in the mean step.
func (j *job) saving(s replay.Scenario) time.Duration {
	return j.savingOver(j.graph.Baseline, s)
}

// savingOver is saving against another run than the baseline.
func (j *job) savingOver(base replay.Result, s replay.Scenario) time.Duration {
	mended := j.graph.Run(s)
	if s.Stall == nil {
		return base.Mean - mended.Mean
	}
	saved := make([]time.Duration, len(base.Steps))
	for i := range saved {
		saved[i] = base.Steps[i] - mended.Steps[i]
	}
	return fullSteps(saved)
}

// fullSteps returns the mean of a time that depends on gaps, given for each step.
// The gaps before the first step and after the last are not in the capture, so
// only the steps between show it in full. Of two steps, one has the gap between them.
func fullSteps(byStep []time.Duration) time.Duration {
	if len(byStep) <= 2 {
		return slices.Max(byStep)
	}
	return stats.Mean(byStep[1 : len(byStep)-1])
}

// stepTime returns what savings are shares of. Savings are means over steps, so
// where a few long steps pull the mean well above the median, it is the mean.
func (j *job) stepTime() time.Duration {
	step := j.Step.Total
	if mean := j.graph.Measured.Mean; float64(mean) > 1.05*float64(step) {
		step = mean
	}
	return max(step-j.Overhead, 1)
}

func (j *job) shareOf(d time.Duration) float64 { return float64(d) / float64(j.stepTime()) }

// fewest returns the shortest of a few heads of suspects, which come worst first,
// whose mending saves nearly all that mending them all does. Stragglers mask each
// other, so they cannot be priced one by one.
func (j *job) fewest(suspects []int, mend func([]int) replay.Scenario) ([]int, time.Duration) {
	whole := j.stragglerSaving(mend(suspects))
	if j.shareOf(whole) < leastStraggler {
		return suspects, whole
	}
	for n := 1; n < len(suspects); n *= 2 {
		if part := j.stragglerSaving(mend(suspects[:n])); float64(part) >= 0.9*float64(whole) {
			return suspects[:n], part
		}
	}
	return suspects, whole
}

// newCandidate starts a finding about some ranks. It returns false if the saving is too small to tell of.
func (j *job) newCandidate(kind diagnose.Kind, straggler bool, ranks []int, saving time.Duration) (candidate, bool) {
	saving = min(saving, j.stepTime())
	c := candidate{Finding: diagnose.Finding{
		Kind: kind, Straggler: straggler, Saving: saving, Share: j.shareOf(saving),
		Ranks: j.ids(ranks), Steps: slices.Clone(j.graph.Steps), Caveats: append([]string{}, j.caveats...),
	}}
	if step := j.stepTime(); j.shareOf((step - j.Step.Total).Abs()) > 0.01 {
		c.whole = step
	}
	least := leastShared
	if straggler {
		least = leastStraggler
	}
	if c.Share < least || len(ranks) == 0 {
		return c, false
	}
	for _, rank := range slices.Sorted(slices.Values(ranks))[:min(len(ranks), mostPlaces)] {
		r := j.ranks[rank]
		device := table.Maybe[int]{Value: r.Device.Index, Known: r.Device.Index != capture.None, Reason: "the capture names no device"}
		c.Places = append(c.Places, diagnose.Place{Rank: r.ID, Host: r.Host, Device: device, Files: append([]string{}, r.Files...)})
	}
	if straggler && len(c.Steps) == 1 {
		c.doubt(singleStep)
	}
	if straggler && j.keepingUp() != nil {
		c.doubt("Some of the waiting is for ranks that are missing or could not be matched, so the saving is rough.")
	}
	return c, true
}

// doubt marks a finding as tentative, and says why.
func (c *candidate) doubt(why string) {
	c.Tentative = true
	c.Caveats = append([]string{why}, c.Caveats...)
}

// limit marks a saving as an upper bound, and says why.
func (c *candidate) limit(why string) {
	c.UpperBound = true
	c.Caveats = append([]string{why}, c.Caveats...)
}

func (c *candidate) evidencef(format string, args ...any) {
	c.Evidence = append(c.Evidence, fmt.Sprintf(format, args...))
}

// say writes the finding's sentence: what is wrong, and what the named mending
// is worth. It comes after any call of doubt or limit.
func (c *candidate) say(wrong, mending string) {
	wrong = strings.ToUpper(wrong[:1]) + wrong[1:]
	share := text.Percent(c.Share)
	if c.whole > 0 {
		share += " of " + text.Duration(c.whole)
	}
	if c.stacks {
		c.Text = fmt.Sprintf("%s, losing %s a step (%s), but recording with_stack may be the whole cause; give --step-time to price it.",
			wrong, text.Duration(c.Saving), share)
		return
	}
	verb := "would save"
	switch {
	case c.UpperBound:
		verb = "could save up to"
	case c.Tentative:
		verb = "might save"
	}
	c.Text = fmt.Sprintf("%s; %s %s %s a step (%s).", wrong, mending, verb, text.Duration(c.Saving), share)
}

// where names ranks, with their host if they share one: "rank 3 (host a7, device 3)".
func (c *candidate) where() string {
	name := text.Ranks(c.Ranks)
	host := c.Places[0].Host
	if host == "" || len(c.Places) < len(c.Ranks) || slices.ContainsFunc(c.Places, func(p diagnose.Place) bool { return p.Host != host }) {
		return name
	}
	name += " (host " + text.Truncate(text.Clean(host), 40)
	if d := c.Places[0].Device; len(c.Places) == 1 && d.Known {
		name += fmt.Sprint(", device ", d.Value)
	}
	return name + ")"
}

// either returns the first wording for a finding about one rank, and the second for several.
func (c *candidate) either(one, several string) string {
	if len(c.Ranks) == 1 {
		return one
	}
	return several
}

// times spells a ratio, as in "1.6 times".
func times(ratio float64) string {
	switch {
	case ratio < 1.5:
		return fmt.Sprintf("%.2f times", ratio)
	case ratio < 10:
		return fmt.Sprintf("%.1f times", ratio)
	}
	return text.Number(math.Round(ratio)) + " times"
}
