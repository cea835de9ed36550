package match

import (
	"slices"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/internal/commgroup"
	"github.com/rankbook/rankbook/analysis/ranktree"
	"github.com/rankbook/rankbook/analysis/trace"
)

// assigner gives operations their dimensions.
type assigner struct {
	layout *ranktree.Layout
	// only is the one axis of the grid above 1, unless there are none or several.
	only    trace.Dimension
	several bool

	verdicts []verdict // beside the job's groups
	roles    []Role
	// sameReplicas says that some group could be the experts' data-parallel one or the ordinary one.
	sameReplicas bool
}

// verdict is what a group alone says of its operations' dimension.
type verdict struct {
	dimension trace.Dimension
	decided   bool
	// experts says that the members also form an expert group, whose all-to-alls are ep.
	experts bool
	// mixed marks the default group and its like, on which anything may run.
	mixed bool
	// described says that the dimension comes from its description, and not from its members.
	described bool
}

func newAssigner(layout *ranktree.Layout, groups *commgroup.Set) *assigner {
	a := &assigner{layout: layout}
	for _, axis := range []ranktree.Axis{ranktree.TP, ranktree.CP, ranktree.DP, ranktree.PP} {
		if layout.Of(axis) > 1 {
			a.only, a.several = commgroup.Purpose{Axis: axis}.Dimension(), a.only != trace.Other
		}
	}
	if a.several {
		a.only = trace.Other
	}
	for _, g := range groups.Groups {
		v, role := a.judge(g)
		a.verdicts, a.roles = append(a.verdicts, v), append(a.roles, role)
	}
	return a
}

func (a *assigner) judge(g *commgroup.Group) (verdict, Role) {
	switch p := g.Purpose; {
	case p.Embedding:
		return verdict{dimension: trace.PP, decided: true, described: true}, Embedding
	case p.Expert && p.Axis != ranktree.EP:
		return verdict{dimension: p.Dimension(), decided: true, described: true}, Expert
	case p.Axis != "":
		return verdict{dimension: p.Dimension(), decided: true, described: true}, Plain
	case p.Mixed && a.several:
		return verdict{mixed: true, experts: a.layout.ETP > 0 && a.layout.EP > 1 && g.Size == a.layout.EP}, Plain
	case p.Mixed && a.layout.EP > 1 && a.only != trace.TP:
		return verdict{mixed: true, experts: g.Size == a.layout.EP}, Plain
	case !g.Listed && !g.Whole():
		return verdict{}, Plain
	}
	return a.byMembers(g.Members, g.Size)
}

func (a *assigner) byMembers(members []int, size int) (verdict, Role) {
	l := a.layout
	along := func(axis ranktree.Axis) bool {
		return len(members) > 1 && size <= l.Of(axis) &&
			!slices.ContainsFunc(members, func(rank int) bool { return !l.Together(axis, members[0], rank) })
	}
	experts := l.EP > 1 && size == l.EP && along(ranktree.EP)
	replicas := l.EP > 1 && size == l.Of(ranktree.ExpertDP) && along(ranktree.ExpertDP)
	if replicas && size == l.Of(ranktree.DPCP) && along(ranktree.DPCP) {
		replicas, a.sameReplicas = false, true
	}
	for _, axis := range []ranktree.Axis{ranktree.TP, ranktree.PP, ranktree.CP} {
		if along(axis) {
			role := Plain
			if replicas { // for those of its operations that state dp
				role = Expert
			}
			return verdict{dimension: commgroup.Purpose{Axis: axis}.Dimension(), decided: true, experts: experts}, role
		}
	}
	switch {
	case experts && (size < l.Of(ranktree.DPCP) || !along(ranktree.DPCP)):
		return verdict{dimension: trace.EP, decided: true, experts: true}, Plain
	case replicas:
		return verdict{dimension: trace.DP, decided: true}, Expert
	case along(ranktree.DPCP):
		return verdict{dimension: trace.DP, decided: true, experts: experts}, Plain
	case l.ETP > 1 && along(ranktree.ETP):
		return verdict{dimension: trace.TP, decided: true}, Expert
	}
	return verdict{}, Plain
}

// dimension returns that of event i, whose group is an index into the job's or capture.None.
func (a *assigner) dimension(r *capture.Rank, operators *commgroup.Operators, i int, c *capture.Comm, group int32) trace.Dimension {
	var v verdict
	if group != capture.None {
		v = a.verdicts[group]
	}
	switch {
	case c.Fused:
		return trace.MC2
	case c.HasDimension:
		return c.Dimension
	case !v.decided && c.Peer != capture.None:
		if pair, _ := a.byMembers([]int{r.ID, int(c.Peer)}, 0); pair.decided {
			v = pair
		}
	}
	exchange := c.Collective == trace.AllToAll
	// Members decide before operators do, unless the layout that they are read against is only assumed.
	if guessed := a.layout.Source == ranktree.Assumed; !v.described && (!v.decided || guessed) {
		if d := operators.Dimension(i, c); d != trace.Other && (guessed || a.layout.Of(commgroup.AxisOf(d)) > 1) {
			return d
		}
	}
	switch {
	case exchange && (v.experts || group == capture.None && !a.several && a.layout.EP > 1):
		return trace.EP
	case v.decided:
		return v.dimension
	case v.mixed && operators.Context(i) == commgroup.InHook:
		// A mesh dimension that spans all ranks has the default group for its own.
		return trace.DP
	case v.mixed:
		return trace.Other
	case a.only == trace.DP: // the context could say nothing else
		return trace.DP
	}
	switch operators.Context(i) {
	case commgroup.InHook:
		return trace.DP
	case commgroup.InWrapper:
		// The wrapper broadcasts buffers, but the model inside it may communicate too.
		if c.Collective == trace.Broadcast || a.layout.TP*a.layout.CP == 1 && !exchange && !c.Collective.PointToPoint() {
			return trace.DP
		}
	}
	return a.only
}
