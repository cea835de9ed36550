package comm

import (
	"cmp"
	"maps"
	"slices"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/internal/match"
	"github.com/rankbook/rankbook/analysis/internal/timeline"
	"github.com/rankbook/rankbook/analysis/profiletime"
	"github.com/rankbook/rankbook/analysis/ranktree"
	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/analysis/trace"
)

// hops counts one stage's transfers in one step.
type hops struct {
	all, sends, batches, peerless int
	toNext, fromPrevious          int
	// returning counts those that carry a chunk's output from the last stage back to the first.
	returning int
	// afterBackward counts the sends of gradients among toNext, which there are only with two stages.
	afterBackward int
}

// schedule is what one step of one stage shows. passes is microbatches x chunks, and chunks is 0 when it cannot tell.
type schedule struct{ passes, chunks int }

// findPipeline counts the microbatches from each stage's transfers, and goes by what most steps show.
func findPipeline(matched *match.Result, layout *ranktree.Layout) profiletime.Pipeline {
	p := profiletime.Pipeline{Stages: layout.PP}
	unknown := func(reason string) profiletime.Pipeline {
		p.Microbatches, p.Chunks, p.BubbleShare = table.Unknown[int](reason), table.Unknown[int](reason), table.Unknown[float64](reason)
		return p
	}
	if layout.PP == 1 {
		return unknown("there is no pipeline")
	}
	hasFirstStage := slices.ContainsFunc(matched.Ranks, func(r *timeline.Rank) bool { return r.Marked && layout.Coord(r.ID).PP == 0 })
	passes, chunks, steps := map[int]int{}, map[int]int{}, 0
	for n, r := range matched.Ranks {
		// Of two stages, only the first can tell an interleaved schedule's gradients from its activations.
		if !r.Marked || layout.PP == 2 && hasFirstStage && layout.Coord(r.ID).PP == 1 {
			continue
		}
		for w, h := range countHops(matched, n, layout) {
			if !r.Windows[w].Complete || h.all == 0 {
				continue
			}
			steps++
			if s := h.schedule(layout.Coord(r.ID).PP, layout.PP); s.passes > 0 {
				passes[s.passes]++
				chunks[s.chunks]++
			}
		}
	}
	usual := commonest(passes)
	switch {
	case steps == 0:
		return unknown("no marked step holds a pipeline's sends or receives")
	case 4*passes[usual] < 3*steps:
		return unknown("the stages' sends and receives fit no known schedule")
	}
	delete(chunks, 0)
	if v := commonest(chunks); v > 0 && usual%v == 0 {
		p.Microbatches, p.Chunks = table.Known(usual/v), table.Known(v)
	} else {
		unknown("the stages recorded do not show whether the pipeline is interleaved")
	}
	p.BubbleShare = table.Known(float64(p.Stages-1) / float64(usual+p.Stages-1))
	return p
}

func commonest(votes map[int]int) int {
	if len(votes) == 0 {
		return 0
	}
	return slices.MaxFunc(slices.Sorted(maps.Keys(votes)), func(a, b int) int { return cmp.Compare(votes[a], votes[b]) })
}

func countHops(matched *match.Result, n int, layout *ranktree.Layout) []hops {
	r := matched.Ranks[n]
	stage, last := layout.Coord(r.ID).PP, layout.PP-1
	windows := make([]hops, len(r.Windows))
	for _, l := range matched.Links(n) {
		op, i := &matched.Ops[l.Op], int(l.Event)
		if op.Dimension != trace.PP || !op.Collective.PointToPoint() || r.Comm(i) == nil {
			continue
		}
		h, c := &windows[r.WindowOf(i)], r.Comm(i)
		h.all++
		if c.Collective == trace.Send {
			h.sends++
		}
		switch {
		case c.Collective == trace.SendRecv:
			h.batches++
		case c.Peer == capture.None || int(c.Peer) >= layout.World:
			h.peerless++
		default:
			from, to := stage, layout.Coord(int(c.Peer)).PP
			if c.Collective == trace.Recv {
				from, to = to, from
			}
			switch {
			case to == from+1 && from == stage:
				h.toNext++
				if last == 1 && followsBackward(r, i) {
					h.afterBackward++
				}
			case to == from+1:
				h.fromPrevious++
			case from == last && to == 0 && last > 1:
				h.returning++
			}
		}
	}
	return windows
}

// followsBackward reports whether the last kernel to end before event i began belongs to a backward pass.
func followsBackward(r *timeline.Rank, i int) bool {
	const lookBack = 32
	for k := i - 1; k >= max(0, i-lookBack); k-- {
		if r.Events.Kind[k] == trace.Compute && r.Events.End(k) <= r.Events.Start[i] {
			return r.Events.Phase[k] == trace.Backward
		}
	}
	return false
}

func (h hops) schedule(stage, stages int) schedule {
	atEnd := stage == 0 || stage == stages-1
	switch {
	case h.batches > 0:
		// One forward, one backward: two stages exchange a batch for each
		// microbatch, and one more for each that the earlier runs as warm-up.
		between := func(earlier, m int) int {
			if earlier < 0 || earlier == stages-1 {
				return 0
			}
			return m + min(stages-1-earlier, m)
		}
		for m := 1; m <= h.all; m++ {
			if between(stage-1, m)+between(stage, m) == h.all {
				return schedule{m, 1}
			}
		}
		return schedule{}
	case h.peerless > 0 && atEnd:
		return schedule{h.sends, 1}
	case h.peerless > 0:
		return schedule{h.sends / 2, 1}
	case !atEnd:
		return schedule{passes: h.toNext}
	}
	passes, returning := max(h.toNext-h.afterBackward, h.fromPrevious), max(h.returning, h.afterBackward)
	if stages == 2 && stage == 1 {
		return schedule{passes: passes}
	}
	// Every pass but the last chunk's comes back round to the first stage.
	if microbatches := passes - returning; microbatches > 0 && passes%microbatches == 0 {
		return schedule{passes, passes / microbatches}
	}
	return schedule{}
}
