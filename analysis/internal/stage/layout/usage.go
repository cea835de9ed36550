package layout

import (
	"slices"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/internal/commgroup"
	"github.com/rankbook/rankbook/analysis/internal/timeline"
	"github.com/rankbook/rankbook/analysis/ranktree"
	"github.com/rankbook/rankbook/analysis/trace"
)

// usage is what a group's collectives are.
type usage struct {
	allToAll, others bool
	// hooks says that DDP or FSDP launch some.
	hooks bool
	// inForward is the most reductions of activations that one step runs before
	// its backward pass. Only tensor parallelism needs those in every layer.
	inForward int
	// fused says that some are fused with a matmul.
	fused bool
	// stated lists the dimensions that the operations state outright.
	stated []trace.Dimension
	// around marks the dimensions that the operators around them show.
	around [trace.MC2 + 1]bool
	// unexplained says that they show none for some large ones after the forward pass, as for gradients.
	unexplained bool
	// tensor says that some operations, point-to-point or not, are shown to be tensor parallel, and notTensor that some large ones are not.
	tensor, notTensor bool
}

// leastActivation is the size below which a reduction is taken for a loss, a norm or a statistic.
const leastActivation = 64 << 10

// noteUsage adds a rank's collectives. groups maps its groups to the job's.
func (t *traffic) noteUsage(r *timeline.Rank, groups []int32) {
	e := &r.Events
	phased := slices.Contains(e.Phase, trace.Backward)
	t.phased = t.phased || phased
	// A capture with operators but no backward pass is all forward.
	allForward := !phased && r.Format.Has(capture.Operators) && len(r.Calls) > 0
	seen, operators := make([]bool, len(r.Comms)), commgroup.NewOperators(r.Rank)
	step, forward, counts := int32(capture.None), allForward, map[*usage]int{}
	for i, kind := range e.Kind {
		if e.Step[i] > step {
			step, forward = e.Step[i], true
			clear(counts)
		}
		if kind == trace.Compute && e.Step[i] == step && e.Phase[i] == trace.Backward {
			forward = false
		}
		c := r.Comm(i)
		if c == nil || kind != trace.Communication && !c.Fused {
			continue
		}
		u := &t.ungrouped
		if c.Group != capture.None {
			u = &t.groups[groups[c.Group]]
		}
		d := operators.Dimension(i, c)
		if c.HasDimension && c.Dimension == trace.TP || !c.HasDimension && d == trace.TP {
			u.tensor = true
		} else if c.In == capture.None || c.In >= leastActivation {
			u.notTensor = true
		}
		if c.Collective.PointToPoint() {
			// With no phases, what comes before a first stage's first send is still forward.
			if !phased && !allForward {
				for u, n := range counts {
					if forward && c.Collective == trace.Send {
						u.inForward = max(u.inForward, n)
					}
				}
				forward = false
			}
			continue
		}
		if !seen[e.Comm[i]] {
			seen[e.Comm[i]] = true
			u.note(operators, i, c)
		}
		switch {
		case d != trace.Other:
			// Experts gather their counts of tokens through the tensor-parallel operators, on a wider group.
			u.around[d] = u.around[d] || d != trace.TP || c.Collective != trace.AllGather
		case e.Phase[i] > trace.Forward && (c.In == capture.None || c.In >= leastActivation):
			u.unexplained = true
		case c.HasDimension && c.Dimension == trace.EP && !r.Format.Has(capture.Stated):
			u.around[trace.EP] = true
		}
		reduces := c.Collective == trace.AllReduce || c.Collective == trace.ReduceScatter
		if forward && reduces && e.Step[i] == step && (c.In == capture.None || c.In >= leastActivation) {
			if counts[u]++; phased || allForward {
				u.inForward = max(u.inForward, counts[u])
			}
		}
	}
}

func (u *usage) note(operators *commgroup.Operators, i int, c *capture.Comm) {
	if c.Collective == trace.AllToAll {
		u.allToAll = true
	} else {
		u.hooks = u.hooks || operators.Context(i) == commgroup.InHook
		u.others, u.fused = true, u.fused || c.Fused
	}
	if c.HasDimension && !c.Fused && c.Dimension != trace.Other && !slices.Contains(u.stated, c.Dimension) {
		u.stated = append(u.stated, c.Dimension)
	}
}

// purposes returns what a group's description says, or else what its operations state.
func (u *usage) purposes(g *commgroup.Group) []commgroup.Purpose {
	if g.Purpose.Axis != "" {
		return []commgroup.Purpose{g.Purpose}
	}
	var purposes []commgroup.Purpose
	for _, d := range u.stated {
		// Collectives of dp and pp often run on a part of the axis, as for tied embeddings.
		axis := commgroup.AxisOf(d)
		purposes = append(purposes, commgroup.Purpose{Axis: axis, Part: axis == ranktree.DPCP || axis == ranktree.PP, Expert: axis == ranktree.EP})
	}
	return purposes
}

// likeTensor reports whether the collectives are those of tensor parallelism.
func (u *usage) likeTensor() bool { return u.fused || u.inForward >= 2 && !u.hooks }
