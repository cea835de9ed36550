// Package bounds gives every computing event of a rank its operator and bound.
//
// It works in three passes. judge.go finds the operator that each kernel counts
// towards and what limits it, from shapes, else pipe counters, else names.
// borrow.go gives kernels without an operator those of the same sequence
// elsewhere. share.go divides the computing time among the kernels, which
// makes the bounds add up exactly.
//
// A kernel counts towards the innermost operator around its launch that has an estimator, and
// all kernels of one call take its bound, a convolution's changes of layout included. An
// operator with no estimator gets the default, which reads the inputs and writes the output,
// but only for a call of a single kernel whose name shows that it streams through memory, and
// only if the device could have moved that much in the time. The kernels of any other are
// judged one by one.
//
// Of Ascend's pipes the busiest decides, except that the matrix pipe wins from 85% of the
// busiest one's time: loads are issued ahead, and look busy while they wait. Without a device's
// peaks, a bound counts as judged from shapes only if it would be the same on every built-in
// part.
//
// A borrowed verdict needs a match of at least 4 kernels (less for a run of under 7), on which
// all matching kernels agree, and a duration between two thirds and twice theirs, give or take
// 2 µs.
package bounds

import (
	"sync"
	"time"

	"github.com/rankbook/rankbook/analysis/device"
	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/internal/timeline"
	"github.com/rankbook/rankbook/analysis/ranktree"
	"github.com/rankbook/rankbook/analysis/roofline"
	"github.com/rankbook/rankbook/analysis/trace"
)

// Rank holds the verdicts on one rank.
type Rank struct {
	Timeline *timeline.Rank
	Device   *device.Profile

	// Bounds and Coverage are for the whole capture, and the sum over Windows.
	Bounds   roofline.Breakdown
	Coverage roofline.Coverage
	// Windows runs parallel to the timeline's.
	Windows []Window
	// Rows has one entry for each distinct verdict.
	Rows []Row
	// Lacking is the computing time that has no shapes behind its bound, by cause.
	Lacking [Causes]time.Duration
	// Failures tells of registered estimators that panicked.
	Failures []string

	marks []mark // one for each event
	lent  bool   // it had another capture to take shapes from

	// Each of these takes a pass over the events, and a report asks for them once for every level of the tree.
	groups  func() groupings
	gathers func() map[string]Gather
}

// Window is one step's share of the figures.
type Window struct {
	Bounds   roofline.Breakdown
	Coverage roofline.Coverage
	// Bytes is what the calls that it launched are known to read and write.
	Bytes float64
}

// Row is a verdict with what one rank measured for it.
type Row struct {
	// Verdict is shared by all ranks that reached the same one.
	Verdict      *roofline.Verdict
	All, InSteps roofline.Usage
	Borrowed     time.Duration
	Longest      time.Duration // of its kernels
	Kernel       int32         // that kernel's index into Names

	callsByPhase [trace.Optimizer + 1]int // InSteps.Calls, divided
}

// Cause is why a kernel's bound does not rest on shapes.
type Cause uint8

// The causes.
const (
	InGraph    Cause = iota // replayed by a graph, which hides the operators
	NoOperator              // launched before recording began, or outside all operators
	NoShapes                // its operator's shapes were not recorded
	Opaque                  // no estimator can count its operator
	NoPeak                  // its work is known, but not the device's peak for it
	Causes
)

// mark is all that is kept for an event: its row counting from 1, or 0 if it
// does not compute, above two flags.
type mark uint32

const (
	carries  mark = 1 << iota // the one kernel of a call that counts the call
	borrowed                  // the verdict comes from another event
	flagBits = iota
)

func markOf(row int32) mark { return mark(row+1) << flagBits }

func (m mark) row() int32 { return int32(m>>flagBits) - 1 }

// Of returns the verdict on event i, or nil if it is not computing. Equal
// verdicts are the same pointer on all ranks of a job.
func (r *Rank) Of(i int) *roofline.Verdict {
	if r.marks[i] == 0 {
		return nil
	}
	return r.Rows[r.marks[i].row()].Verdict
}

// RowOf returns the place in Rows of the verdict on event i, or -1 if it is not computing.
func (r *Rank) RowOf(i int) int { return int(r.marks[i].row()) }

// Counts reports whether event i is the one kernel of its call that counts the call.
func (r *Rank) Counts(i int) bool { return r.marks[i]&carries != 0 }

// Bound returns the bound of event i: Communication for a communication, and Unknown for a copy.
func (r *Rank) Bound(i int) roofline.Bound {
	if v := r.Of(i); v != nil {
		return v.Bound
	}
	if r.Timeline.Events.Kind[i] == trace.Communication {
		return roofline.Communication
	}
	return roofline.Unknown
}

// Analyzer judges the ranks of one job, and holds what they share. The zero value
// has the built-in estimators only. It is safe to use from several goroutines.
type Analyzer struct {
	Estimators roofline.Estimators
	Layout     ranktree.Sizes

	names    sync.Map // a kernel's name to its guess
	mu       sync.Mutex
	verdicts map[roofline.Verdict]*roofline.Verdict
}

// Judge gives verdicts on a rank that ran on the given device.
func (c *Analyzer) Judge(t *timeline.Rank, p *device.Profile) *Rank { return c.judge(t, p, nil) }

// judge is Judge with a rank of another capture to take shapes from, or nil.
func (c *Analyzer) judge(t *timeline.Rank, p *device.Profile, lender *Rank) *Rank {
	r := &Rank{Timeline: t, Device: p, Windows: make([]Window, len(t.Windows)), marks: make([]mark, t.Events.Len())}
	r.groups, r.gathers = sync.OnceValue(r.group), sync.OnceValue(r.findGathers)
	if len(t.Windows) == 0 {
		return r
	}
	if !t.SummaryOnly() {
		newJudge(c, r).judgeAll()
		r.borrow(c.loanOf(r, lender))
		r.count()
	}
	r.addUp()
	return r
}

func (c *Analyzer) intern(v roofline.Verdict) *roofline.Verdict {
	c.mu.Lock()
	defer c.mu.Unlock()
	shared := c.verdicts[v]
	if shared == nil {
		if c.verdicts == nil {
			c.verdicts = map[roofline.Verdict]*roofline.Verdict{}
		}
		shared = new(v)
		c.verdicts[v] = shared
	}
	return shared
}

// count adds up calls, durations and flops. These go by the step that launched an event.
func (r *Rank) count() {
	t := r.Timeline
	for i, m := range r.marks {
		if m == 0 {
			continue
		}
		row, d, calls := &r.Rows[m.row()], t.Events.Dur[i], int(m&carries)
		row.All.Calls += calls
		row.All.Time += d
		if d > row.Longest || row.Kernel == capture.None {
			row.Longest, row.Kernel = d, t.Events.Name[i]
		}
		w := t.WindowOf(i)
		r.Windows[w].Bytes += float64(calls) * row.Verdict.Work.Bytes
		if t.Windows[w].Usual {
			row.InSteps.Calls += calls
			row.InSteps.Time += d
			row.callsByPhase[min(t.Events.Phase[i], trace.Optimizer)] += calls
		}
	}
}

// addUp divides each window's computing time. That goes by when an event ran.
func (r *Rank) addUp() {
	t := r.Timeline
	r.shareComputing(func(i, w int, d time.Duration) {
		m := r.marks[i]
		row, window := &r.Rows[m.row()], &r.Windows[w]
		row.All.Computing += d
		if t.Windows[w].Usual {
			row.InSteps.Computing += d
		}
		*partOf(&window.Bounds, row.Verdict.Bound) += d
		switch row.Verdict.Evidence {
		case roofline.ByShapes:
			window.Coverage.Shapes += d
		case roofline.ByCounters:
			window.Coverage.Counters += d
		case roofline.ByName:
			window.Coverage.Name += d
			r.Lacking[r.cause(i)] += d
		default:
			window.Coverage.None += d
			r.Lacking[r.cause(i)] += d
		}
		if m&borrowed != 0 {
			row.Borrowed += d
			window.Coverage.Borrowed += d
		}
	})
	for w := range r.Windows {
		window, split := &r.Windows[w], t.Windows[w].Split
		if t.SummaryOnly() {
			window.Bounds.Unknown, window.Coverage.None = split.Computing, split.Computing
		}
		window.Bounds.Communication, window.Bounds.Copy, window.Bounds.Free = split.Communication, split.Copy, split.Free
		r.Bounds, r.Coverage = r.Bounds.Add(window.Bounds), r.Coverage.Add(window.Coverage)
	}
}

func partOf(b *roofline.Breakdown, bound roofline.Bound) *time.Duration {
	switch bound {
	case roofline.Memory:
		return &b.Memory
	case roofline.MMA:
		return &b.MMA
	case roofline.GP:
		return &b.GP
	case roofline.Communication:
		return &b.Communication
	}
	return &b.Unknown
}

func (r *Rank) cause(i int) Cause {
	switch t, op := r.Timeline, r.Timeline.Op(i); {
	case r.Of(i).Work.Known():
		return NoPeak
	case t.Events.Flags[i]&capture.FromGraph != 0:
		return InGraph
	case op == nil && t.Format.Has(capture.Operators):
		return NoOperator
	case op == nil || op.Inputs == nil:
		return NoShapes
	}
	return Opaque
}
