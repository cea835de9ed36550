// Package screen is the one policy, for every format, on device events that
// cannot be true: those whose times are far off, and exact repeats. One event
// an hour late would stretch a step over that hour.
//
// A real pause must survive: a checkpoint, a stall, a rank that began to record
// early. So an event is set aside only if it stands nearly alone, far off by the
// measure of the capture's own steps, and nothing else in the capture bears it out.
package screen

import (
	"fmt"
	"slices"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/internal/text"
)

// limits holds the thresholds.
var limits = struct {
	// steps: no queue holds work back for this many steps.
	steps time.Duration
	// pause: where the order of steps does not give an event away, it must be this far off as well, since a stall can be many steps long.
	pause time.Duration
	// hang: a last event can be a wait that ended in a timeout, but those are shorter.
	hang time.Duration
	// few events are this many, or this share of all. More that lie together are a pause, unless they lie a day off.
	few, fewIn int
	// day and year: within one step nothing lies a day apart, and within one capture nothing a year.
	day, year time.Duration
	// shortestRepeat: rounded to microseconds, two shorter events can look the same.
	shortestRepeat time.Duration
}{steps: 20, pause: 10 * time.Second, hang: 30 * time.Minute, few: 2, fewIn: 100, day: 24 * time.Hour, year: 365 * 24 * time.Hour, shortestRepeat: 2 * time.Microsecond}

// Tally counts what was set aside.
type Tally struct{ Mistimed, Repeated int }

// Warnings words the tally, for the file of that name.
func (t Tally) Warnings(name string) []string {
	var all []string
	if t.Mistimed > 0 {
		all = append(all, fmt.Sprintf("%s: left out %s with impossible times (zero, negative, not a number or far from all others); check the file, or record it again",
			name, text.Plural(t.Mistimed, "device event")))
	}
	if t.Repeated > 0 {
		all = append(all, fmt.Sprintf("%s: left out the exact repeats of %s; the file may have been joined with itself, or rows pasted twice",
			name, text.Plural(t.Repeated, "device event")))
	}
	return all
}

// Rank removes from r the events that cannot be true, and adds them to the tally.
func (t *Tally) Rank(r *capture.Rank) {
	e := &r.Events
	sameComm := func(i, j int) bool {
		a, b := r.Comm(i), r.Comm(j)
		return a == b || a != nil && b != nil && *a == *b
	}
	if kept, changed := t.Events(r, sameComm); changed {
		e.Keep(kept)
	}
}

// Events returns the events to keep, which must be in order of start, unless that is all of them.
// Of two with the same name, stream, launch and times, same says whether they are one.
func (t *Tally) Events(r *capture.Rank, same func(i, j int) bool) (kept []int32, changed bool) {
	e := &r.Events
	out := make([]bool, e.Len())
	mistimed := markMistimed(r, out)
	repeated := markRepeats(e, same, out)
	if mistimed+repeated == 0 {
		return nil, false
	}
	t.Mistimed, t.Repeated = t.Mistimed+mistimed, t.Repeated+repeated
	for i := range out {
		if !out[i] {
			kept = append(kept, int32(i))
		}
	}
	return kept, true
}

func markRepeats(e *capture.Events, same func(i, j int) bool, out []bool) (n int) {
	const mostTies = 64 // so that the cost stays linear
	var ties []int
	for i := range e.Len() {
		if i > 0 && e.Start[i] != e.Start[i-1] {
			ties = ties[:0]
		}
		repeats := func(j int) bool {
			return e.Dur[i] == e.Dur[j] && e.Name[i] == e.Name[j] && e.Stream[i] == e.Stream[j] && e.Kind[i] == e.Kind[j] &&
				e.Step[i] == e.Step[j] && e.Launch[i] == e.Launch[j] && same(j, i)
		}
		// Times that are not whole microseconds were not rounded.
		exact := e.Dur[i] >= limits.shortestRepeat || e.Dur[i]%time.Microsecond != 0
		switch {
		case out[i]:
		case exact && slices.ContainsFunc(ties[max(0, len(ties)-mostTies):], repeats):
			out[i] = true
			n++
		default:
			ties = append(ties, i)
		}
	}
	return n
}

// A step is where most of one step's events lie. The events in no step count as one too.
type step struct {
	events, seen int
	quartiles    [3]int // events
}

// measure returns the steps, by index + 1, and about how long one takes. It goes by quartiles, which strays do not move.
func measure(e *capture.Events, count int) (steps []step, length time.Duration) {
	steps = make([]step, count+1)
	for _, s := range e.Step {
		steps[s+1].events++
	}
	for i, index := range e.Step {
		s := &steps[index+1]
		for q, at := range [...]int{s.events / 4, (s.events - 1) / 2, s.events - 1 - s.events/4} {
			if s.seen == at {
				s.quartiles[q] = i
			}
		}
		s.seen++
	}
	var lengths, middles, periods []time.Duration
	for i, s := range steps {
		if q := s.quartiles; s.events > 0 && (i > 0 || 2*s.events > e.Len()) {
			lengths = append(lengths, 2*min(e.Start[q[2]]-e.Start[q[0]], limits.year)+min(e.Dur[q[1]], limits.year))
			middles = append(middles, e.Start[q[1]])
		}
	}
	slices.Sort(middles)
	for i := 1; i < len(middles) && len(middles) > 2; i++ {
		periods = append(periods, middles[i]-middles[i-1])
	}
	return steps, min(max(lowerMedian(lengths), lowerMedian(periods), time.Microsecond), limits.year)
}

func lowerMedian(all []time.Duration) time.Duration {
	if len(all) == 0 {
		return 0
	}
	slices.Sort(all)
	return all[(len(all)-1)/2]
}

func markMistimed(r *capture.Rank, out []bool) (n int) {
	e := &r.Events
	if e.Len() < 3 { // nothing shows which are the true ones
		return 0
	}
	j := judge{Events: e, numbered: r.Steps, host: r.HostSide.Spans, out: out}
	var length time.Duration
	j.steps, length = measure(e, len(r.Steps))
	j.far = limits.steps * length
	j.markOverlong()
	for from := 0; from < e.Len(); {
		to, end := from, e.Start[from]
		for ; to < e.Len() && e.Start[to]-end <= j.far; to++ {
			if !out[to] {
				end = max(end, e.End(to))
			}
		}
		if j.stray(from, to, end) {
			for i := from; i < to; i++ {
				out[i] = true
			}
		}
		from = to
	}
	for _, gone := range out {
		if gone {
			n++
		}
	}
	if n == e.Len() {
		clear(out)
		return 0
	}
	return n
}

type judge struct {
	*capture.Events
	numbered []capture.Step
	host     []capture.HostSpan
	steps    []step
	far      time.Duration
	out      []bool
}

// markOverlong finds the events that end far beyond everything that began while they ran.
func (j *judge) markOverlong() {
	far := max(j.far, limits.pause)
	lastOnStream := map[int32]int{}
	for i, dur := range j.Dur {
		if dur <= far {
			continue
		}
		if len(lastOnStream) == 0 {
			for k, stream := range j.Stream {
				lastOnStream[stream] = k
			}
		}
		next, _ := slices.BinarySearch(j.Start, j.End(i))
		last := next - 1
		alone := j.End(i)-j.Start[last] > far && (last == i || j.Dur[last] > far || j.End(i)-j.End(last) > far) &&
			(next == j.Len() || j.Start[next]-j.End(i) > j.far)
		// A stream runs one thing at a time, and a step's work does not outlast the next step's.
		overtaken := lastOnStream[j.Stream[i]] > i && last > i || j.Step[i] != capture.None && j.Step[last] > j.Step[i]+1
		waitedFor := func(s capture.HostSpan) bool { return s.End >= j.End(i)-far }
		j.out[i] = alone && (overtaken || dur > limits.hang) && !slices.ContainsFunc(j.host, waitedFor)
	}
}

// stray judges events that lie together, and far from all others.
func (j *judge) stray(from, to int, end time.Duration) bool {
	n, middle := j.Len(), (j.Len()-1)/2
	if from <= middle && middle < to {
		return false
	}
	if (j.Start[from] - j.Start[middle]).Abs() > limits.year {
		return true
	}
	distance := limits.year
	if from > 0 {
		distance = j.Start[from] - j.Start[from-1]
	}
	if to < n {
		distance = min(distance, j.Start[to]-end)
	}
	few := to-from <= max(limits.few, n/limits.fewIn)
	if !few && (j.Start[from]-j.Start[middle]).Abs() < limits.day {
		return false
	}
	for i := from; i < to; i++ {
		if j.Flags[i]&capture.Launched != 0 && (j.Start[i]-j.Launch[i]).Abs() <= max(j.far, distance/2) {
			return false // the host was there too
		}
		centre := j.steps[j.Step[i]+1].quartiles[1]
		apart := j.Step[i] == capture.None || centre < from || centre >= to
		if !j.outOfOrder(i, from, to) && (!apart || distance < limits.pause) {
			return false
		}
	}
	return true
}

// outOfOrder reports whether event i comes after a later step's work, or before an earlier one's.
func (j *judge) outOfOrder(i, from, to int) bool {
	if j.Step[i] == capture.None {
		return false
	}
	number := func(k int) int { return j.numbered[j.Step[k]].Number }
	const looks = 8 // for a neighbour that has a step
	for k := from - 1; k >= max(0, from-looks); k-- {
		if j.Step[k] != capture.None && !j.out[k] {
			if number(k) > number(i) && k >= (j.Len()-1)/2 {
				return true
			}
			break
		}
	}
	for k := to; k < min(j.Len(), to+looks); k++ {
		if j.Step[k] != capture.None && !j.out[k] {
			return number(k) < number(i) && k <= (j.Len()-1)/2
		}
	}
	return false
}
