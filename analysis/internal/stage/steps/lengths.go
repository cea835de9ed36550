package steps

import (
	"slices"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/batch"
	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/internal/replay"
	"github.com/rankbook/rankbook/analysis/internal/timeline"
)

// A class is some usual windows of one rank that should take equally long.
type class struct {
	rank     int
	windows  []int
	lengths  []time.Duration // beside windows
	lacksGap []int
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
	}
	places := map[batch.Batch]int{}
	for w := range r.Windows {
		window := &r.Windows[w]
		if !window.Usual {
			continue
		}
		n, seen := places[r.Class(w)]
		if !seen {
			n, places[r.Class(w)], classes = len(classes), len(classes), append(classes, class{rank: rank})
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
			mark := hostMark(r, w)
			if mark.End == 0 {
				return 0, false
			}
			d += mark.End - mark.Start - window.Split.Total
		}
	}
	return d, true
}

// hostMark returns the host's range for a window's step, which is zero if it has none.
func hostMark(r *timeline.Rank, w int) capture.Span {
	if n := slices.IndexFunc(r.Steps, func(s capture.Step) bool { return s.Number == r.Windows[w].Number }); n >= 0 {
		return r.Steps[n].Host
	}
	return capture.Span{}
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

// recurrence returns how many steps apart some of so many steps come, or 0 if they
// do not recur: they must be frequent, or evenly spaced from one end of the capture to the other.
func recurrence(places []int, steps int) float64 {
	if len(places) < 2 {
		return 0
	}
	period, last := places[1]-places[0], places[len(places)-1]
	even := places[0] < period && last+period >= steps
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
