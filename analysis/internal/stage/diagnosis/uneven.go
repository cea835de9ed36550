package diagnosis

import (
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"time"

	"github.com/rankbook/rankbook/analysis/diagnose"
	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/internal/replay"
	"github.com/rankbook/rankbook/analysis/internal/stats"
	"github.com/rankbook/rankbook/analysis/roofline"
	"github.com/rankbook/rankbook/internal/text"
)

// unevenWork finds computing that varies from batch to batch, so that each step waits for a different rank.
func (j *job) unevenWork(loads []load) []candidate {
	steps := len(j.graph.Steps)
	if steps < 2 || !j.together {
		return nil
	}
	// For each step, the rank that is furthest above its own mean, and by how much.
	busiest, peaks := make([]int, steps), make([]float64, steps)
	var work []time.Duration
	for _, rank := range j.all(j.graph.Replayed) {
		work = append(work, loads[rank].mean)
		for s, d := range j.computing(rank) {
			if ratio := float64(d) / float64(max(loads[rank].mean, 1)); d > 0 && ratio > peaks[s] {
				busiest[s], peaks[s] = rank, ratio
			}
		}
	}
	if stats.Mean(peaks) < 1+thresholds.jitter {
		return nil
	}
	fix := j.evenOut(loads)
	saving := j.stragglerSaving(fix)
	// Some rank is always last, so jitter alone costs more the more ranks there are.
	byChance := replay.Scale(stats.Mean(work), thresholds.jitter*(largestByChance(j.replayed)+1/math.Sqrt(float64(steps))))
	var culprits []int
	for s, rank := range busiest {
		if peaks[s] > 1+thresholds.jitter {
			culprits = append(culprits, rank)
		}
	}
	slices.Sort(culprits)
	excess := replay.Scale(stats.Mean(work), stats.Mean(peaks)-1)
	hidden := excess > 2*byChance && j.hidesSaving(-1, saving, excess)
	if hidden {
		saving = excess
	}
	c, ok := j.straggler(diagnose.UnevenWork, slices.Compact(culprits), saving)
	if !ok || saving <= byChance {
		return nil
	}
	if hidden {
		c.limit(notReplayed)
	}
	c.fix = fix
	worst := slices.Index(peaks, slices.Max(peaks))
	c.evidencef("At worst, in step %d, rank %d computes %s as long as it does on average.",
		j.graph.Steps[worst], j.ranks[busiest[worst]].ID, times(peaks[worst]))
	c.evidencef("Over %s, the rank furthest above its own mean was one of %s.", text.Plural(steps, "step"), text.Ranks(c.Ranks))
	c.evidencef("Ordinary jitter among %s would cost at most %s a step.", text.Plural(j.replayed, "rank"), text.Duration(byChance))
	c.Title = "The work is shared out unevenly"
	c.Action = "Make every accelerator's share of each batch equally large, so that none waits for the one with most to do."
	c.Remedy = "Balance batches by cost and not by count: pack or bucket sequences by length, and even out the routing to experts."
	name, same := j.slowerAtSameWork(busiest[worst], worst)
	if same {
		c.Remedy = "The recorded shapes are the same in every step, so check these devices for throttling and for other processes. If lengths vary within those shapes, pack or bucket sequences by length."
	}
	switch {
	case name != "":
		c.Operator = name
		c.Title, c.Action = "The same work is slow now on one accelerator, now on another", "Have these machines checked for other programs on the accelerators, and for throttling."
		c.Remedy = "The shapes are the same in every step, so the batches are not at fault: check for other processes on these devices, and for throttling that comes and goes."
		c.say(fmt.Sprintf("the same operators take longer in some steps on %s, at worst %s on rank %d, and the rest wait",
			text.Ranks(c.Ranks), quoted(name), j.ranks[busiest[worst]].ID), "steadying that")
	case len(c.Ranks) == 1:
		if !same {
			c.Remedy += " As it is always the same rank, also check its device for throttling that comes and goes."
		}
		own := slices.DeleteFunc(j.computing(busiest[worst]), func(d time.Duration) bool { return d < 0 })
		c.say(fmt.Sprintf("%s computes up to %s as long in some steps as in others, and the rest wait for it", c.where(),
			times(float64(slices.Max(own))/float64(max(slices.Min(own), 1)))), "spreading that work over all ranks")
	default:
		c.say(fmt.Sprintf("the heaviest work moves from rank to rank, and the rest wait for one that computes on average %s its usual time", times(stats.Mean(peaks))), "evening it out")
	}
	return []candidate{c}
}

// byIndex matches operators whose time follows the values of their indices, as that of attention and experts follows lengths that shapes do not show.
var byIndex = regexp.MustCompile(`(?i)index|scatter|gather|embedding|sort|unique`)

// slowerAtSameWork reports whether most of a rank's excess in a step lies in operators that have the
// same shapes and calls as in its other steps, and whose work those fix. If one of them holds half the excess, it is named.
func (j *job) slowerAtSameWork(rank, step int) (name string, same bool) {
	r := j.ranks[rank]
	type extra struct{ excess, calls time.Duration } // in that step against the mean, times the number of steps
	uses, steps := map[int]extra{}, time.Duration(r.UsualSteps())
	for i, d := range r.Events.Dur {
		op := j.OperatorOf(rank, i)
		if s, usual := j.inStep(rank, i); usual && op >= 0 {
			weight := time.Duration(-1)
			if s == step {
				weight += steps
			}
			u := uses[op]
			uses[op] = extra{u.excess + weight*d, u.calls + weight}
		}
	}
	var all, fixed, most time.Duration
	for _, op := range slices.Sorted(maps.Keys(uses)) {
		o, u := &j.Operators[op], uses[op]
		all += u.excess
		if u.calls != 0 || o.Shapes == "" || o.Work.Family == roofline.Attention || o.Work.Note != "" || byIndex.MatchString(o.Name) ||
			!o.Work.Known() && o.Work.Family != roofline.Copy {
			continue
		}
		if fixed += u.excess; u.excess > most {
			name, most = o.Name, u.excess
		}
	}
	if same = all > 0 && 5*fixed > 4*all; !same || 2*most < all {
		name = ""
	}
	return name, same
}

// evenOut gives every rank the same work in each step, and the mean work of its
// stage. Ranks that were found to be slow stay so.
func (j *job) evenOut(loads []load) replay.Scenario {
	factors := make([][]float32, len(j.ranks))
	for _, stage := range j.stages {
		var sound []time.Duration
		for _, rank := range stage {
			sound = append(sound, replay.Scale(loads[rank].mean, 1/max(loads[rank].slow, 1)))
		}
		fair := float64(stats.Mean(slices.DeleteFunc(slices.Clone(sound), func(d time.Duration) bool { return d == 0 })))
		for n, rank := range stage {
			if j.graph.Replayed(rank) && sound[n] > 0 {
				factors[rank] = j.evenFactors(rank, fair/float64(sound[n]))
			}
		}
	}
	return replay.Scenario{Work: func(rank, event int, d time.Duration) time.Duration {
		if factors[rank] == nil {
			return d
		}
		return replay.Scale(d, float64(factors[rank][event]))
	}}
}

// evenFactors returns what each of a rank's events must be multiplied by to take
// its usual time, times level. Classes that run equally often in every step are
// evened out one by one. The rest, whose shapes follow the batch, are scaled together.
func (j *job) evenFactors(rank int, level float64) []float32 {
	r, classes := j.ranks[rank], j.kernels().ranks[rank]
	factors := slices.Repeat([]float32{1}, r.Events.Len())
	events := make([][]int32, len(classes.usage))
	for i, class := range classes.of {
		if _, ok := j.inStep(rank, i); ok && class != capture.None && r.Events.Dur[i] > 0 {
			events[class] = append(events[class], int32(i))
		}
	}
	steps := r.UsualSteps()
	var irregular []int32
	for _, class := range events {
		usual := j.usualTimes(rank, class, steps)
		if usual == nil {
			irregular = append(irregular, class...)
			continue
		}
		for n, i := range class {
			factors[i] = float32(level * usual[n%len(usual)] / float64(r.Events.Dur[i]))
		}
	}
	byWindow := make([]float64, len(r.Windows))
	var total float64
	for _, i := range irregular {
		byWindow[r.WindowOf(int(i))] += float64(r.Events.Dur[i])
		total += float64(r.Events.Dur[i])
	}
	for _, i := range irregular {
		factors[i] = float32(level * total / float64(steps) / byWindow[r.WindowOf(int(i))])
	}
	return factors
}

// usualTimes returns the usual duration of the events of one class: one for all,
// or one for each place in the step where the places plainly differ, as when one
// kernel name covers layers of several sizes. It is nil if steps differ in their number.
func (j *job) usualTimes(rank int, events []int32, steps int) []float64 {
	r, places := j.ranks[rank], len(events)/max(steps, 1)
	if steps < 2 || places == 0 || places*steps != len(events) {
		return nil
	}
	byPlace, byStep := make([]float64, places), make([]float64, steps)
	for n, i := range events {
		first := int(events[n-n%places])
		if r.WindowOf(int(i)) != r.WindowOf(first) || (n%places == 0 && n > 0 && r.WindowOf(int(events[n-1])) == r.WindowOf(first)) {
			return nil
		}
		byPlace[n%places] += float64(r.Events.Dur[i]) / float64(steps)
		byStep[n/places] += float64(r.Events.Dur[i]) / float64(places)
	}
	// A two-way analysis of variance, by place and by step.
	mean := stats.Mean(byPlace)
	var between, within float64
	for n, i := range events {
		effect := byPlace[n%places] - mean
		residual := float64(r.Events.Dur[i]) - byStep[n/places] - effect
		between, within = between+effect*effect, within+residual*residual
	}
	const plainly = 5
	if between*float64(steps-1) > plainly*within {
		return byPlace
	}
	return []float64{mean}
}
