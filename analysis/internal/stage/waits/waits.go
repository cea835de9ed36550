// Package waits finds who waits for whom. It matches communication across
// ranks, judges each rank's idle gaps, and builds the graph that replays both.
package waits

import (
	"context"
	"slices"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/idle"
	"github.com/rankbook/rankbook/analysis/internal/match"
	"github.com/rankbook/rankbook/analysis/internal/replay"
	"github.com/rankbook/rankbook/analysis/internal/stage"
	"github.com/rankbook/rankbook/analysis/internal/stage/layout"
	"github.com/rankbook/rankbook/analysis/internal/timeline"
	"github.com/rankbook/rankbook/internal/parallel"
	"github.com/rankbook/rankbook/internal/text"
)

// Result holds the ties between a job's ranks.
type Result struct {
	stage.Notes
	Matched *match.Result
	Graph   *replay.Graph
	Judges  []*idle.Judge // by rank
	// OneHost says that one process drives all the ranks. They then idle together for it, and not for each other.
	OneHost bool
}

// Run ties the ranks together.
func Run(ctx context.Context, ranks []*timeline.Rank, placed *layout.Placement) (*Result, error) {
	matched, err := match.Match(ctx, match.Input{Ranks: ranks, Groups: placed.Groups, Layout: placed.Layout, WorldKnown: placed.WorldKnown})
	if err != nil {
		return nil, err
	}
	r := &Result{Matched: matched, Notes: stage.Notes{Warnings: matched.Warnings, Assumptions: matched.Assumptions}}
	r.Judges = parallel.Map(len(ranks), func(i int) *idle.Judge { return idle.NewJudge(ranks[i]) })
	r.OneHost = r.Judges[0].Launches && !slices.ContainsFunc(ranks, func(other *timeline.Rank) bool {
		return other.Process != ranks[0].Process || other.Host != ranks[0].Host || !slices.Equal(other.Files, ranks[0].Files) || len(other.Files) == 0
	})
	if len(ranks) == 1 { // the stages share their work out by rank, so the other cores are idle
		r.Judges[0].Prepare()
	}
	r.Graph, err = replay.Build(ctx, ranks, operations(matched), replay.Hints{
		Layout: placed.Layout, Operations: len(matched.Ops), Events: matched.Events(),
		Readiness: func(rank int, g timeline.Gap) (surely, perhaps time.Duration) {
			if r.OneHost {
				return g.End, g.End
			}
			return r.Judges[rank].Readiness(g)
		},
	})
	if err != nil {
		return nil, err
	}
	for i, judge := range r.Judges {
		r.Judges[i] = judge.WithWaits(r.Graph.UnrecordedWaits(i))
		r.Judges[i].Downstream = r.Graph.HandsOver && placed.Layout.Coord(ranks[i].ID).PP > 0
	}
	if n := r.Graph.Cycles; n > 0 {
		r.Warnf("ranks wait for each other in a cycle, so the replay leaves %s unmatched and savings may be too low; check that the files come from one run",
			text.Plural(n, "operation"))
	}
	r.noteClocks(ranks)
	r.noteLostKernels(ranks)
	return r, nil
}

// Over returns the same ties over copies of the ranks that differ only in which steps are usual.
func Over(r *Result, ranks []*timeline.Rank) *Result {
	c, matched := *r, *r.Matched
	matched.Ranks = ranks
	c.Matched, c.Graph = &matched, replay.Over(r.Graph, ranks)
	return &c
}

// operations yields the matched operations in order, so that the graph numbers them as the matching does.
func operations(m *match.Result) func(func(replay.Operation) bool) {
	return func(yield func(replay.Operation) bool) {
		var members []replay.Member
		for i := range m.Ops {
			op := &m.Ops[i]
			members = members[:0]
			for _, member := range m.Members(op) {
				members = append(members, replay.Member(member))
			}
			if !yield(replay.Operation{
				Members: members, Collective: op.Collective, Dimension: op.Dimension, Group: op.Group, Whole: op.Is(match.Complete),
			}) {
				return
			}
		}
	}
}

func (r *Result) noteClocks(ranks []*timeline.Rank) {
	const worthSaying = 100 * time.Microsecond // less is a slow launch as likely as a clock
	var ids []int
	var most time.Duration
	for i, judge := range r.Judges {
		if judge.Offset.Abs() >= worthSaying {
			ids, most = append(ids, ranks[i].ID), max(most, judge.Offset.Abs())
		}
	}
	if len(ids) > 0 {
		r.Assumef("The host's clock and the device's differ by up to %s on %s. That is taken out before launches are judged.", text.Duration(most), text.Ranks(ids))
	}
}

func (r *Result) noteLostKernels(ranks []*timeline.Rank) {
	var ids []int
	lost, launches := 0, 0
	for i, judge := range r.Judges {
		if len(judge.Lost) > 0 {
			ids, lost, launches = append(ids, ranks[i].ID), lost+len(judge.Lost), launches+ranks[i].HostSide.Launches
		}
	}
	if lost > 0 {
		r.Warnf("%s of %s launches on %s have no kernel in the capture, so work is missing and its time shows as free; "+
			"the profiler may have dropped records, so record fewer steps, or update it",
			text.Integer(int64(lost)), text.Integer(int64(launches)), text.Ranks(ids))
	}
}
