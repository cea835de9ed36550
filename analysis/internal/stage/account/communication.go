package account

import (
	"math"
	"slices"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/match"
	"github.com/rankbook/rankbook/analysis/internal/stats"
	"github.com/rankbook/rankbook/analysis/internal/timeline"
	"github.com/rankbook/rankbook/analysis/ranktree"
	"github.com/rankbook/rankbook/analysis/trace"
	"github.com/rankbook/rankbook/internal/scratch"
)

// An edge is a moment at which one of a rank's operations enters a line or leaves it.
type edge struct {
	at     time.Duration
	line   Line
	change int8
}

var spareEdges scratch.Pool[edge]

// addCommunication divides a rank's exposed communication. An operation first
// waits for its last member, and then transfers. Operations that run at once
// share the time, but a rank that transfers anything is not waiting.
func addCommunication(windows []Times, matched *match.Result, rank int, layout *ranktree.Layout) {
	r, links := matched.Ranks[rank], matched.Links(rank)
	if r.Split.Communication == 0 {
		return
	}
	edges := spareEdges.Get(4 * len(links))
	defer spareEdges.Put(edges)
	add := func(line Line, start, end time.Duration) {
		if end > start {
			edges = append(edges, edge{start, line, 1}, edge{end, line, -1})
		}
	}
	for _, l := range links {
		op, start, end := &matched.Ops[l.Op], r.Events.Start[l.Event], r.Events.End(int(l.Event))
		arrived := start
		if op.WaitKnown() {
			arrived = end - op.Transfer
		}
		add(waitLine(matched, op, layout), start, arrived)
		if op.WaitKnown() && op.Is(match.Complete) || matched.Groups[op.Group].Size == 1 {
			add(Transfer(op.Dimension), arrived, end)
		} else {
			add(UnknownWait(op.Dimension), arrived, end)
		}
	}
	stats.SortNearly(edges, func(e edge) time.Duration { return e.at })
	if r.SummaryOnly() {
		addSummarised(windows, r, edges)
		return
	}
	hiding := r.Hiding()
	defer hiding.Release()
	computing, w := hiding.Walk(), 0
	sweep(edges, func(from, to time.Duration, lines []Line) {
		for ; w < len(windows); w++ {
			start, end := max(from, r.Windows[w].Start), min(to, r.Windows[w].End)
			windows[w].share(max(0, end-start)-computing.Within(start, end)-r.Skew.Within(start, end), lines)
			if to <= r.Windows[w].End {
				return
			}
		}
	})
}

// waitLine tells the waits between a pipeline's stages from those between peers.
func waitLine(matched *match.Result, op *match.Op, layout *ranktree.Layout) Line {
	if op.Dimension == trace.PP {
		return Bubble
	}
	if members := matched.Members(op); op.Dimension == trace.Other && layout.PP > 1 &&
		layout.Coord(matched.Ranks[members[0].Rank].ID).PP != layout.Coord(matched.Ranks[members[len(members)-1].Rank].ID).PP {
		return Bubble
	}
	return SlowerRank
}

// sweep calls give with each stretch in which operations run, and the lines that share it.
func sweep(edges []edge, give func(from, to time.Duration, lines []Line)) {
	var moving, waiting []Line
	for i, e := range edges {
		list := &moving
		if e.line == Bubble || e.line == SlowerRank {
			list = &waiting
		}
		if e.change > 0 {
			*list = append(*list, e.line)
		} else {
			n := slices.Index(*list, e.line)
			*list = slices.Delete(*list, n, n+1)
		}
		switch {
		case len(moving) > 0:
			give(e.at, edges[i+1].at, moving)
		case len(waiting) > 0:
			give(e.at, edges[i+1].at, waiting)
		}
	}
}

func (t *Times) share(d time.Duration, lines []Line) {
	for n, line := range lines {
		part := d / time.Duration(len(lines)-n)
		t[line], d = t[line]+part, d-part
	}
}

// addSummarised divides the exposed time that a vendor's summary states. With
// no kernels to look at, every operation is taken to be as exposed as the others.
func addSummarised(windows []Times, r *timeline.Rank, edges []edge) {
	var all Times
	var sum time.Duration
	sweep(edges, func(from, to time.Duration, lines []Line) {
		all.share(to-from, lines)
		sum += to - from
	})
	for w := range windows {
		left, weight := r.Windows[w].Split.Communication, sum
		for line, d := range all {
			if d > 0 {
				windows[w][line] = time.Duration(math.Round(float64(left) * (float64(d) / float64(weight))))
				left, weight = left-windows[w][line], weight-d
			}
		}
		windows[w][UnknownWait(trace.Other)] += left
	}
}
