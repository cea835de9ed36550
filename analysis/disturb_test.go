package analysis_test

import (
	"cmp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rankbook/rankbook/analysis"
	"github.com/rankbook/rankbook/analysis/diagnose"
	"github.com/rankbook/rankbook/analysis/internal/analyse"
	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/internal/results"
	"github.com/rankbook/rankbook/analysis/internal/timeline"
	"github.com/rankbook/rankbook/analysis/trace"
	"github.com/rankbook/rankbook/internal/testenv"
)

// A disturbed capture is a copy of a real one that a test may change. It uses the
// analysis's matching of operations, and none of its replay.
type disturbed struct {
	from  *results.Job
	ranks []*capture.Rank
}

// disturb copies a job's events. The host's spans go, since they would no longer fit.
func disturb(job *analysis.Job) *disturbed {
	d := &disturbed{from: analyse.Results(job)}
	for _, r := range d.from.Steps.Ranks {
		c := *r.Rank
		all := make([]int32, c.Events.Len())
		for i := range all {
			all[i] = int32(i)
		}
		c.Events.Keep(all)
		c.Steps, c.Loading = slices.Clone(c.Steps), nil
		c.HostSide = capture.HostSide{Threads: c.HostSide.Threads}
		d.ranks = append(d.ranks, &c)
	}
	return d
}

// open analyses the capture, with the layout that the whole one had.
func (d *disturbed) open(t *testing.T) *analysis.Job {
	t.Helper()
	set := new(capture.Set)
	for _, r := range d.ranks {
		if r != nil {
			r.Events.Sort()
			set.Ranks = append(set.Ranks, r)
		}
	}
	l := d.from.Layout.Layout
	job, err := analyse.Run(t.Context(), set, analysis.Options{TP: l.TP, CP: l.CP, DP: l.DP, PP: l.PP})
	if err != nil {
		t.Fatal(err)
	}
	return job
}

// shift moves a rank's events from a moment on, and what its host did with them.
func (d *disturbed) shift(rank int, from, by time.Duration) {
	r := d.ranks[rank]
	for i, start := range r.Events.Start {
		if start >= from {
			r.Events.Start[i], r.Events.Launch[i] = start+by, r.Events.Launch[i]+by
		}
	}
	for s := range r.Steps {
		for _, t := range []*time.Duration{&r.Steps[s].Host.Start, &r.Steps[s].Host.End} {
			if *t != 0 && *t >= from {
				*t += by
			}
		}
	}
}

// drop removes the events that pass the test.
func (d *disturbed) drop(rank int, test func(event int) bool) {
	var kept []int32
	for i := range d.ranks[rank].Events.Len() {
		if !test(i) {
			kept = append(kept, int32(i))
		}
	}
	d.ranks[rank].Events.Keep(kept)
}

// A slowing says how much longer an event takes, and how much later its host launches it.
type slowing func(rank, event int) (factor float64, late time.Duration)

// rerun slows events down, and makes all that depends on them wait: later events of the
// same rank, and the other members of each operation. It returns how much longer the job takes.
// With hideWaits, an operation's event holds only its transfer, and the wait is a gap.
func (d *disturbed) rerun(slow slowing, hideWaits bool) (longer time.Duration) {
	matched, clocks := d.from.Waits.Matched, d.from.Waits.Graph.Clocks
	type progress struct {
		next, landed   int
		byEnd          []int
		oldEnd, newEnd time.Duration // the latest among the events that have landed
	}
	states := make([]progress, len(d.ranks))
	for rank, r := range d.from.Steps.Ranks {
		s := &states[rank]
		for i := range r.Events.Len() {
			s.byEnd = append(s.byEnd, i)
		}
		slices.SortStableFunc(s.byEnd, func(a, b int) int { return cmp.Compare(r.Events.End(a), r.Events.End(b)) })
	}
	// finish sets the duration of an event whose start is known, unless a member of its operation has yet to start.
	finish := func(rank, i int, force bool) bool {
		op, ok := matched.OpAt(rank, i)
		if !ok {
			return true
		}
		var oldLast, newLast time.Duration
		for _, m := range matched.Members(&matched.Ops[op]) {
			if states[m.Rank].next <= int(m.Event) {
				return force
			}
			oldLast = max(oldLast, matched.Ranks[m.Rank].Events.Start[m.Event]-clocks[m.Rank].Offset)
			newLast = max(newLast, d.ranks[m.Rank].Events.Start[m.Event]-clocks[m.Rank].Offset)
		}
		if transfer := matched.Ranks[rank].Events.End(i) - clocks[rank].Offset - oldLast; transfer > 0 {
			d.ranks[rank].Events.Dur[i] = newLast + clocks[rank].Offset + transfer - d.ranks[rank].Events.Start[i]
		}
		return true
	}
	advance := func(rank int, force bool) (moved bool) {
		s, old, e := &states[rank], &matched.Ranks[rank].Events, &d.ranks[rank].Events
		for ; s.landed < old.Len(); moved = true {
			if i := s.byEnd[s.landed]; i < s.next && (s.next == old.Len() || old.End(i) <= old.Start[s.next]) {
				if !finish(rank, i, force) {
					return moved
				}
				s.oldEnd, s.newEnd, s.landed, force = old.End(i), max(s.newEnd, e.End(i)), s.landed+1, false
				continue
			}
			i := s.next
			factor, late := slow(rank, i)
			by := s.newEnd - s.oldEnd + late
			if i > 0 && old.Start[i-1] >= s.oldEnd { // both follow the same event, so they keep their order
				by = max(by, e.Start[i-1]-old.Start[i-1])
			}
			e.Start[i], e.Launch[i], e.Dur[i] = old.Start[i]+by, old.Launch[i]+by, time.Duration(factor*float64(old.Dur[i]))
			if late > 0 {
				e.Launch[i] = e.Start[i] - 5*time.Microsecond
			}
			s.next++
		}
		return moved
	}
	for stuck := false; ; {
		moved, done := false, true
		for rank := range states {
			if advance(rank, stuck) {
				moved, stuck = true, false
			}
			done = done && states[rank].landed == len(states[rank].byEnd)
		}
		if stuck = !moved; done {
			break
		}
	}
	for rank, r := range d.ranks {
		longer += (states[rank].newEnd - states[rank].oldEnd) / time.Duration(len(d.ranks))
		for s := range r.Steps {
			r.Steps[s].Host = capture.Span{}
		}
	}
	for op := range matched.Ops {
		if members := matched.Members(&matched.Ops[op]); hideWaits {
			var last time.Duration
			for _, m := range members {
				last = max(last, d.ranks[m.Rank].Events.Start[m.Event]-clocks[m.Rank].Offset)
			}
			for _, m := range members {
				e := &d.ranks[m.Rank].Events
				if wait := last + clocks[m.Rank].Offset - e.Start[m.Event]; wait < e.Dur[m.Event] {
					e.Start[m.Event], e.Dur[m.Event] = e.Start[m.Event]+wait, e.Dur[m.Event]-wait
				}
			}
		}
	}
	return longer
}

// windowStart returns when a rank's nth complete step opens.
func (d *disturbed) windowStart(rank, n int) time.Duration {
	complete := slices.DeleteFunc(slices.Clone(d.from.Steps.Ranks[rank].Windows), func(w timeline.Window) bool { return !w.Complete })
	return complete[(n+len(complete))%len(complete)].Start
}

// The seventh law: disturbing a real capture changes only what it should.
func TestDisturbancesLeaveTheUsualStep(t *testing.T) {
	const long = 3 * time.Second
	all := func(change func(d *disturbed, rank int)) func(*disturbed) {
		return func(d *disturbed) {
			for rank := range d.ranks {
				change(d, rank)
			}
		}
	}
	disturbances := []struct {
		name         string
		steps, ranks int // the least that it needs
		oneOff       bool
		change       func(*disturbed)
	}{
		{"a pause between two steps", 3, 1, true, all(func(d *disturbed, rank int) { d.shift(rank, d.windowStart(rank, 1), long) })},
		{"one rank's pause", 3, 2, true, func(d *disturbed) {
			at, done := d.windowStart(1, 1), false
			d.rerun(func(rank, event int) (float64, time.Duration) {
				if rank == 1 && !done && d.from.Steps.Ranks[1].Events.Start[event] >= at {
					done = true
					return 1, long
				}
				return 1, 0
			}, false)
		}},
		{"a rank that starts early", 1, 2, false, func(d *disturbed) {
			d.rerun(func(rank, event int) (float64, time.Duration) {
				if rank > 0 && event == 0 {
					return 1, long
				}
				return 1, 0
			}, false)
		}},
		{"a rank's shifted clock", 1, 1, false, func(d *disturbed) { d.shift(0, 0, -time.Hour) }},
		{"a host's shifted clock", 1, 1, false, all(func(d *disturbed, rank int) {
			for i := range d.ranks[rank].Events.Launch {
				d.ranks[rank].Events.Launch[i] += time.Duration(2*(rank%2)-1) * 7 * time.Millisecond
			}
		})},
		{"a cut-off last step", 3, 1, false, all(func(d *disturbed, rank int) {
			e := d.ranks[rank].Events
			from, _ := slices.BinarySearch(e.Start, d.windowStart(rank, -1))
			d.drop(rank, func(i int) bool { return i > from+(e.Len()-from)*7/10 })
		})},
		{"the loss of the all-reduces", 1, 1, false, all(func(d *disturbed, rank int) {
			r := d.from.Steps.Ranks[rank]
			d.drop(rank, func(i int) bool {
				return r.Events.Kind[i] == trace.Communication && r.Comm(i) != nil && r.Comm(i).Collective == trace.AllReduce
			})
		})},
	}
	for _, set := range []string{"own/llama", "own/resnet-input-stall", "kineto/nanogpt-8rank", "kineto/dlrm-8rank", "kineto/ddp-rank0of2", "kineto/resnet-checkpoint", "table/stage-imbalance"} {
		t.Run(set, func(t *testing.T) {
			if strings.HasSuffix(set, "8rank") {
				testenv.Slow(t)
			}
			job := openReal(t, set)
			// The copy has no host spans, so it is the standard for itself.
			want := disturb(job).open(t)
			for _, c := range disturbances {
				if job.Steps().Where("rank", job.Ranks()[0]).Where("complete", true).Len() < c.steps || len(job.Ranks()) < c.ranks {
					continue
				}
				d := disturb(job)
				c.change(d)
				got := d.open(t)
				checkFindings(t, got)
				if g, w := got.StepSplit(), want.StepSplit(); !closeTo(g.Computing, w.Computing, 0.02) || !closeTo(g.Total, w.Total, 0.1) {
					t.Errorf("after %s a step is %+v, want %+v", c.name, g, w)
				}
				if c.oneOff && !slices.ContainsFunc(got.OneOffList(), func(o diagnose.OneOff) bool { return closeTo(o.Time, long, 0.1) }) {
					t.Errorf("after %s the one-offs are %v", c.name, got.OneOffList())
				}
				if g, w := hostTime(got), hostTime(want); strings.Contains(c.name, "clock") && (g-w).Abs() > want.StepSplit().Total/50 {
					t.Errorf("after %s the host takes %v a step, want %v", c.name, g, w)
				}
			}
		})
	}
}

// hostTime returns the time in the account's lines for the host.
func hostTime(job *analysis.Job) (sum time.Duration) {
	for _, line := range job.Account() {
		if strings.HasPrefix(line.Name, "host: ") {
			sum += line.Time
		}
	}
	return sum
}

// openReal opens a reference capture, or one of our own as "own/NAME".
func openReal(t *testing.T, set string) *analysis.Job {
	t.Helper()
	if name, ok := strings.CutPrefix(set, "own/"); ok {
		return openOwn(t, name, analysis.Options{})
	}
	return openCapture(t, set, analysis.Options{})
}
