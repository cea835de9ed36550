package match

import (
	"context"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/internal/timeline"
	"github.com/rankbook/rankbook/analysis/ranktree"
	"github.com/rankbook/rankbook/analysis/trace"
)

// Match matches the communication of ranks, which are in order of id and lie within the layout.
func Match(_ context.Context, ranks []*timeline.Rank, _ *ranktree.Layout) (*Result, error) {
	res := &Result{Ranks: ranks, Groups: []Group{{Label: "no group"}}, links: make([][]Link, len(ranks))}
	for n, r := range ranks {
		for i, kind := range r.Events.Kind {
			if kind == trace.Communication {
				res.links[n] = append(res.links[n], Link{int32(i), int32(len(res.Ops))})
				res.Ops = append(res.Ops, Op{Transfer: r.Events.Dur[i], Bytes: capture.None, first: int32(len(res.members)), count: 1})
				res.members = append(res.members, Member{int32(n), int32(i)})
			}
		}
	}
	return res, nil
}
