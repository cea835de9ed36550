package steps

import (
	"slices"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/batch"
	"github.com/rankbook/rankbook/analysis/internal/replay"
	"github.com/rankbook/rankbook/analysis/internal/stats"
	"github.com/rankbook/rankbook/analysis/internal/timeline"
)

// A class is some usual windows of one rank that should take equally long.
type class struct {
	rank     int
	windows  []int
	lengths  []time.Duration // beside windows
	lacksGap []int
	tails    []time.Duration // by window: the idle gap with which it ends
}

// likeLengths sorts a rank's usual windows into classes, with their lengths between like
// points. The last of a recording ends with its last event, and so lacks the gap
// that leads to the next step. It is given the others' for this comparison, and
// listed as lacking if that matters.
func likeLengths(rank int, r *timeline.Rank) (classes []class) {
	tails := make([]time.Duration, len(r.Windows))
	for g := range r.Gaps {
		if g.End == r.Windows[g.Window].End {
			tails[g.Window] = g.End - g.Start
		}
	}
	var seen []time.Duration
	for w, window := range r.Windows {
		if window.Complete && !r.EndsRecording(w) {
			seen = append(seen, tails[w])
		}
	}
	var tail time.Duration
	if slices.Sort(seen); len(seen) > 0 {
		tail = seen[(len(seen)-1)/2]
	}
	if outside, ok := hostTimeOutside(r); ok && len(seen) == 1 && 4*outside < tail {
		tail = max(0, outside) // the host had no such pause at the other end of the two steps
	} else if !ok && len(seen) == 1 && 2*tail > r.Split.Total-tail {
		tail = 0 // one pause that is longer than a step is no ground to expect it in every step
	}
	places := map[batch.Batch]int{}
	for w := range r.Windows {
		window := &r.Windows[w]
		if !window.Usual {
			continue
		}
		n, seen := places[r.Class(w)]
		if !seen {
			n, places[r.Class(w)], classes = len(classes), len(classes), append(classes, class{rank: rank, tails: tails})
		}
		c, length := &classes[n], window.Measured().Total
		if lack := tail - tails[w]; r.EndsRecording(w) && !r.SummaryOnly() && lack > replay.Scale(length, thresholds.material) {
			length, c.lacksGap = length+lack, append(c.lacksGap, w)
		}
		c.windows, c.lengths = append(c.windows, w), append(c.lengths, length)
	}
	return classes
}

// hostTimeOutside returns how much longer the complete steps took the host than the device, if the host marked them.
func hostTimeOutside(r *timeline.Rank) (d time.Duration, ok bool) {
	for w, window := range r.Windows {
		if window.Complete {
			mark := r.HostMark(w)
			if mark.End == 0 {
				return 0, false
			}
			d += mark.End - mark.Start - window.Split.Total
		}
	}
	return d, true
}

// unlike returns the places of the lengths that are far above the rest, and of those far below.
func unlike(lengths []time.Duration) (long, short []int) {
	if len(lengths) < 2 {
		return nil, nil
	}
	sorted := slices.Sorted(slices.Values(lengths))
	// The lower median: what interrupts a job lengthens steps.
	usual, factor := sorted[(len(sorted)-1)/2], thresholds.unlike
	distances := make([]time.Duration, len(sorted))
	for n, length := range sorted {
		distances[n] = (length - usual).Abs()
	}
	slices.Sort(distances)
	const sigmaOfMedianDistance = 1.4826
	scatter := replay.Scale(distances[(len(sorted)-1)/2], thresholds.deviations*sigmaOfMedianDistance)
	if len(lengths) == 2 {
		factor = thresholds.unlikeOfTwo
	}
	for n, length := range lengths {
		switch {
		case length > max(replay.Scale(usual, factor), usual+scatter):
			long = append(long, n)
		case length < min(replay.Scale(usual, 1/thresholds.unlikeOfTwo), usual-scatter):
			short = append(short, n)
		}
	}
	return long, short
}

// periods returns the recurrence of each long step. Frequent ones recur whatever their size, unless they dwarf the
// rest. Others need a pattern among those of like excess: a checkpoint neither makes one with a hiccup, nor breaks one.
func periods(lengths []time.Duration, long []int, usual time.Duration) []float64 {
	const dwarfs = 10 // times
	found, excesses := make([]float64, len(long)), make([]time.Duration, len(long))
	for k, n := range long {
		excesses[k] = lengths[n] - usual
	}
	among := func(keep func(excess time.Duration) bool) []int {
		return slices.DeleteFunc(slices.Clone(long), func(n int) bool { return !keep(lengths[n] - usual) })
	}
	typical := stats.Median(slices.Clone(excesses))
	ordinary := among(func(d time.Duration) bool { return d <= dwarfs*typical })
	for k, excess := range excesses {
		like := among(func(d time.Duration) bool { return likeExcess(d, excess) })
		switch {
		case len(ordinary) > 2 && slices.Contains(ordinary, long[k]) && recurrence(ordinary, len(lengths)) > 0:
			found[k] = recurrence(ordinary, len(lengths))
		// Any two steps are evenly spaced, so two must be alike more closely.
		case len(like) == 2 && float64(max(lengths[like[0]], lengths[like[1]])-usual) > thresholds.unlike*float64(min(lengths[like[0]], lengths[like[1]])-usual):
		default:
			found[k] = recurrence(like, len(lengths))
		}
	}
	return found
}

func likeExcess(a, b time.Duration) bool {
	const within = 3 // times: a rank's own stall and its wait for another's can fall into one step
	return a <= within*b && b <= within*a
}

// recurrence returns how many steps apart some of so many steps come, or 0 if they
// do not recur: they must be frequent, or evenly spaced from one end of the capture to the other.
func recurrence(places []int, steps int) float64 {
	if len(places) < 2 {
		return 0
	}
	period, last := places[1]-places[0], places[len(places)-1]
	// A pause before the first step or after the last is not in the capture.
	even := places[0] < period && last+period >= steps-1
	for n := 1; n < len(places); n++ {
		even = even && places[n]-places[n-1] == period
	}
	switch warmUp := last == len(places)-1; {
	case even:
		return float64(period)
	case !warmUp && float64(len(places)) > thresholds.frequent*float64(steps):
		return float64(steps) / float64(len(places))
	}
	return 0
}

func without(lengths []time.Duration, long, short []int) (rest []time.Duration) {
	for n, length := range lengths {
		if !slices.Contains(long, n) && !slices.Contains(short, n) {
			rest = append(rest, length)
		}
	}
	return rest
}
