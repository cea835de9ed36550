package match

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/internal/timeline"
	"github.com/rankbook/rankbook/analysis/trace"
)

// noStep is the step of an event that no recorded step launched.
const noStep = trace.LeadIn

// lane is one rank's operations on one channel, in the order in which it issued them.
type lane struct {
	*timeline.Rank
	index int32 // of the rank
	items []item
}

// item is what matching looks at in an event.
type item struct {
	start, end time.Duration
	bytes, seq int64
	step       int
	event      int32
	collective trace.Collective
	dimension  trace.Dimension
	rough      bool // bytes may be worked out from the traffic on the links
	done       bool // it is in an operation
}

func newLane(r *timeline.Rank, filed filedLane) *lane {
	l := &lane{Rank: r, index: filed.rank, items: make([]item, len(filed.events))}
	e := &r.Events
	for k, i := range filed.events {
		it := item{start: e.Start[i], end: e.End(int(i)), bytes: capture.None, seq: capture.None, step: noStep, event: i, dimension: filed.dimensions[k]}
		if s := e.Step[i]; s != capture.None {
			it.step = r.Steps[s].Number
		}
		if c := r.Comm(int(i)); c != nil {
			it.bytes, it.seq, it.collective = c.In, c.Seq, c.Collective
			it.rough = r.Format.Has(capture.LinkTraffic)
			if it.bytes <= 0 && c.Collective == trace.Recv {
				it.bytes = c.Out
			}
		}
		l.items[k] = it
	}
	// Ranks launch in the same order, but streams may start the kernels in another.
	launch := func(it item) time.Duration {
		if e.Flags[it.event]&capture.Launched == 0 {
			return 0
		}
		return e.Launch[it.event]
	}
	byLaunch := func(a, b item) int { return cmp.Compare(launch(a), launch(b)) }
	launchless := func(it item) bool { return it.step != noStep && launch(it) == 0 }
	if !slices.IsSortedFunc(l.items, byLaunch) && !slices.ContainsFunc(l.items, launchless) {
		slices.SortStableFunc(l.items, byLaunch)
	}
	return l
}

// only returns a lane with copies of the items that pass the test.
func (l *lane) only(keep func(k int, it *item) bool) *lane {
	out := &lane{Rank: l.Rank, index: l.index}
	for k := range l.items {
		if keep(k, &l.items[k]) {
			out.items = append(out.items, l.items[k])
		}
	}
	return out
}

// byStream parts an event table's lanes by stream, if every rank runs as many
// operations and bytes on each. A table knows a group only by its members, so two groups of
// the same ranks share a channel, and their streams may take turns differently on each rank.
func byStream(lanes []*lane) (parts [][]*lane) {
	count := func(l *lane) map[int32][2]int64 {
		counts := map[int32][2]int64{}
		for _, it := range l.items {
			stream := l.Events.Stream[it.event]
			counts[stream] = [2]int64{counts[stream][0] + 1, counts[stream][1] + it.bytes}
		}
		return counts
	}
	if len(lanes) < 2 || !lanes[0].Format.Has(capture.Stated) {
		return [][]*lane{lanes}
	}
	first := count(lanes[0])
	if len(first) < 2 || slices.ContainsFunc(lanes[1:], func(l *lane) bool { return !maps.Equal(count(l), first) }) {
		return [][]*lane{lanes}
	}
	for _, stream := range slices.Sorted(maps.Keys(first)) {
		part := make([]*lane, len(lanes))
		for i, l := range lanes {
			part[i] = l.only(func(_ int, it *item) bool { return l.Events.Stream[it.event] == stream })
		}
		parts = append(parts, part)
	}
	return parts
}

// bySteps returns the indexes of the items of each step.
func (l *lane) bySteps() map[int][]int32 {
	steps := map[int][]int32{}
	for from := 0; from < len(l.items); {
		step := l.items[from].step
		run := steps[step]
		for ; from < len(l.items) && l.items[from].step == step; from++ {
			run = append(run, int32(from))
		}
		steps[step] = run
	}
	return steps
}

// alike reports whether two items could be parts of one operation.
func alike(a, b *item) bool {
	switch {
	case a.collective.PointToPoint() && b.collective.PointToPoint():
		return true
	case a.collective != b.collective:
		return a.collective == trace.UnknownCollective || b.collective == trace.UnknownCollective
	case a.collective == trace.AllReduce || a.collective == trace.Broadcast:
		// Only in these must every member give the same size.
		if a.rough && (a.seq != capture.None && a.seq == b.seq || max(a.bytes, b.bytes)-min(a.bytes, b.bytes) <= a.bytes/8) {
			return true
		}
		return a.bytes == b.bytes || a.bytes <= 0 || b.bytes <= 0
	}
	return true
}

// tolerance is how far apart two members of one operation may end.
func tolerance(a, b *item) time.Duration {
	return 50*time.Microsecond + min(a.end-a.start, b.end-b.start)/20
}
