package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/analysis/trace"
)

// Path is the critical path of one step: the chain of events and idle gaps,
// across ranks, that decided when the step ended. Waiting for another rank is
// never on it; the work of the rank waited for is.
type Path struct {
	Step int
	// Length is the sum of the segments' durations.
	Length   time.Duration
	Segments []Segment // in order of time
}

// Segment is a stretch of a critical path.
type Segment struct {
	Rank int
	// Start counts from the start of the path.
	Start, Duration time.Duration
	// Name is the kernel's and Operator that of the operator that launched it,
	// or else the kernel's again. Both are "(idle)" for a gap.
	Name, Operator string
	// Bound is memory, mma, gp, unknown, communication, copy or free.
	Bound string
}

// Table returns the segments in order.
func (p *Path) Table() *table.Table {
	t := table.New(fmt.Sprintf("Critical path of step %d", p.Step),
		table.Column{Name: "start", Unit: table.Duration, NoSum: true, Help: "From the start of the path."},
		table.Column{Name: "time", Unit: table.Duration},
		table.Column{Name: "rank", Unit: table.Index},
		table.Column{Name: "bound"},
		table.Column{Name: "operator", Unit: table.Name},
		table.Column{Name: "kernel", Unit: table.Name},
	)
	for _, s := range p.Segments {
		t.Add(s.Start, s.Duration, s.Rank, s.Bound, s.Operator, s.Name)
	}
	return t
}

// ByRank returns the path's time on each rank, largest first.
func (p *Path) ByRank() *table.Table {
	return sumPath(p, table.Column{Name: "rank", Unit: table.Index}, func(s Segment) int { return s.Rank })
}

// ByBound returns the path's time by what limits it, largest first.
func (p *Path) ByBound() *table.Table {
	return sumPath(p, table.Column{Name: "bound"}, func(s Segment) string { return s.Bound })
}

// ByOperator returns the path's time in each operator, largest first.
func (p *Path) ByOperator() *table.Table {
	return sumPath(p, table.Column{Name: "operator", Unit: table.Name}, func(s Segment) string { return s.Operator })
}

func sumPath[K cmp.Ordered](p *Path, by table.Column, key func(Segment) K) *table.Table {
	sums := map[K]time.Duration{}
	var keys []K
	for _, s := range p.Segments {
		k := key(s)
		if _, seen := sums[k]; !seen {
			keys = append(keys, k)
		}
		sums[k] += s.Duration
	}
	slices.SortFunc(keys, func(a, b K) int { return cmp.Or(cmp.Compare(sums[b], sums[a]), cmp.Compare(a, b)) })
	t := table.New(fmt.Sprintf("Critical path of step %d by %s", p.Step, by.Name), by,
		table.Column{Name: "time", Unit: table.Duration, Help: "Time on the critical path."},
		table.Column{Name: "share", Unit: table.Share, Help: "Share of the path's length."},
	)
	for _, k := range keys {
		t.Add(k, sums[k], float64(sums[k])/float64(p.Length))
	}
	return t
}

// Timeline is one step on a few ranks, on one clock.
type Timeline struct {
	Step int
	// Origin is the time, on the common clock, from which the slices' starts count.
	Origin time.Duration
	// Length runs from the first slice's start to the last one's end.
	Length time.Duration
	Ranks  []int
	Slices []Slice // rank by rank, in order of start
	// Host is what the hosts were inside while their devices idled, rank by rank, in order of start.
	Host []HostSlice
	// Note says what a reader must know, such as that clocks could not be aligned.
	Note string
}

// Slice is one device event on a timeline.
type Slice struct {
	Rank, Stream    int
	Start, Duration time.Duration
	// Name is the kernel's and Operator that of the operator that launched it, or else the kernel's again.
	Name, Operator string
	Kind           trace.Kind
	// Bound is memory, mma, gp, unknown, communication or copy.
	Bound string
	// Wait is the opening part of a communication that was spent waiting for its last member.
	Wait time.Duration
	// WaitUnknown marks a communication none of whose other members is in the capture.
	WaitUnknown bool
	// Critical says that the event is on the step's critical path.
	Critical bool
}

// HostSlice is a stretch of an idle gap that the launching thread spent in one span.
type HostSlice struct {
	Rank            int
	Start, Duration time.Duration
	// Spans names that span and those around it, outermost first. The first Labelled of them
	// lead down to the innermost annotation, module or line of Python. Slices share it: do not change it.
	Spans    []string
	Labelled int
}

// Table returns the slices.
func (l *Timeline) Table() *table.Table {
	t := table.New(fmt.Sprintf("Timeline of step %d", l.Step),
		table.Column{Name: "rank", Unit: table.Index},
		table.Column{Name: "stream", Unit: table.Index},
		table.Column{Name: "start", Unit: table.Duration, NoSum: true, Help: "From the first event shown, on a clock common to the ranks."},
		table.Column{Name: "time", Unit: table.Duration},
		table.Column{Name: "wait", Unit: table.Duration, Help: "The part of a communication spent waiting for its last member."},
		table.Column{Name: "bound"},
		table.Column{Name: "critical", Help: "Whether the event is on the critical path."},
		table.Column{Name: "operator", Unit: table.Name},
		table.Column{Name: "kernel", Unit: table.Name},
	)
	t.Note = l.Note
	for _, s := range l.Slices {
		t.Add(s.Rank, s.Stream, s.Start, s.Duration, s.Wait, s.Bound, s.Critical, s.Operator, s.Name)
	}
	return t
}
