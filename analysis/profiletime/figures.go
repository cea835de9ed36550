package profiletime

import (
	"slices"
	"time"

	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/analysis/trace"
)

// figure describes one of the figures that only one dimension has.
type figure struct {
	dimension trace.Dimension
	name      string
	upstream  string // its name in MindSpeed's profile-time model, if it has one
	help      string
	of        func(*Profile) *Time // nil for the hidden share, which is no time
	traits    traits
}

type traits uint8

const (
	isWait     traits = 1 << iota // a sum over only some operations is still a lower bound
	isShortest                    // a minimum, not a sum
)

var figures = []figure{
	{trace.TP, "fixed_total", "fixedtotal_tp_time", "Duration of the tp operations that no computing overlaps: the cost with no hiding.",
		func(p *Profile) *Time { return &p.TP.FixedTotal }, 0},
	{trace.TP, "fixed_wait", "fixedwait_tp_time", "The wait within the tp operations that no computing overlaps.",
		func(p *Profile) *Time { return &p.TP.FixedWait }, isWait},
	{trace.CP, "attention_forward", "attn_cp_time", "Time of the forward attention kernels that the ring's transfers can hide behind.",
		func(p *Profile) *Time { return &p.CP.AttentionForward }, 0},
	{trace.CP, "attention_backward", "attn_cpbw_time", "Time of the backward attention kernels that the ring's transfers can hide behind.",
		func(p *Profile) *Time { return &p.CP.AttentionBackward }, 0},
	{trace.CP, "vector", "vector_cp_time", "Time of the forward vector kernels that merge partial results between ring steps.",
		func(p *Profile) *Time { return &p.CP.Vector }, 0},
	{trace.DP, "overlap_grad_reduce", "overlap_grad_reduce", "The part of dp's reduce-scatters and all-reduces that runs under computing.",
		func(p *Profile) *Time { return &p.DP.OverlapGradReduce }, 0},
	{trace.DP, "overlap_param_gather", "overlap_param_gather", "The part of dp's all-gathers that runs under computing.",
		func(p *Profile) *Time { return &p.DP.OverlapParamGather }, 0},
	{trace.DP, "hidden_share", "overlap", "The share of dp's total that runs under computing.", nil, 0},
	{trace.DP, "expert_total", "total_mlpzero_time", "Time on the experts' data-parallel group.",
		func(p *Profile) *Time { return &p.DP.ExpertTotal }, 0},
	{trace.DP, "expert_gather", "mlp_ag_time", "Time in all-gathers on the experts' data-parallel group.",
		func(p *Profile) *Time { return &p.DP.ExpertGather }, 0},
	{trace.DP, "expert_reduce", "mlp_rs_time", "Time in reductions on the experts' data-parallel group.",
		func(p *Profile) *Time { return &p.DP.ExpertReduce }, 0},
	{trace.DP, "other_total", "total_otherzero_time", "Time on the ordinary data-parallel group.",
		func(p *Profile) *Time { return &p.DP.OtherTotal }, 0},
	{trace.DP, "other_gather", "attn_ag_time", "Time in all-gathers on the ordinary data-parallel group.",
		func(p *Profile) *Time { return &p.DP.OtherGather }, 0},
	{trace.DP, "other_reduce", "attn_rs_time", "Time in reductions on the ordinary data-parallel group.",
		func(p *Profile) *Time { return &p.DP.OtherReduce }, 0},
	{trace.EP, "minimum", "min_time", "The number of all-to-alls times the shortest: the cost with perfectly balanced experts.",
		func(p *Profile) *Time { return &p.EP.Minimum }, 0},
	{trace.PP, "each_transfer", "each_pp_time", "The shortest send or receive: the cost of one hop.",
		func(p *Profile) *Time { return &p.PP.EachTransfer }, isShortest},
	{trace.PP, "start_bubble", "bubble_start_time", "Exposed time of the step's first pipeline transfer; 0 on the first stage.",
		func(p *Profile) *Time { return &p.PP.StartBubble }, 0},
	{trace.PP, "end_bubble", "bubble_end_time", "Wait in all communication after the step's last pipeline transfer.",
		func(p *Profile) *Time { return &p.PP.EndBubble }, isWait},
	{trace.PP, "other_wait", "", "The pipeline's wait that is in neither bubble.",
		func(p *Profile) *Time { return &p.PP.OtherWait }, isWait},
	{trace.MC2, "matmul_compute", "matmul_compute_time", "What the multiplications in the fused kernels would take alone.",
		func(p *Profile) *Time { return &p.MC2.MatmulCompute }, 0},
	{trace.MC2, "communication", "", "The rest of the fused kernels' time: what their communication costs.",
		func(p *Profile) *Time { return &p.MC2.Communication }, 0},
}

// tally adds up times of which some may be unknown.
type tally struct {
	sum, least     time.Duration
	known, unknown int
	reason         string
}

func (t *tally) add(v Time) {
	if !v.Known {
		if t.unknown++; t.reason == "" {
			t.reason = v.Reason
		}
		return
	}
	if t.known == 0 || v.Value < t.least {
		t.least = v.Value
	}
	t.known++
	t.sum += v.Value
}

// whole is the sum, unless a term is unknown.
func (t *tally) whole() Time {
	if t.unknown > 0 {
		return table.Unknown[time.Duration](t.reason)
	}
	return table.Known(t.sum)
}

// atLeast is the sum of the known terms, unless all are unknown.
func (t *tally) atLeast() Time {
	if t.known == 0 {
		return t.whole()
	}
	return table.Known(t.sum)
}

// merge combines profiles into their sum or their mean. A profile that lacks a
// dimension spent no time in it.
func merge(profiles []*Profile, mean bool) Profile {
	var out Profile
	n := time.Duration(1)
	if mean {
		n = time.Duration(len(profiles))
	}
	for _, d := range trace.Dimensions() {
		having := slices.DeleteFunc(slices.Clone(profiles), func(p *Profile) bool { _, ok := p.Cost(d); return !ok })
		if len(having) == 0 {
			continue
		}
		out.Costs = append(out.Costs, mergeCosts(having, d, n))
		for _, f := range figures {
			if f.dimension != d || f.of == nil {
				continue
			}
			var t tally
			for _, p := range having {
				t.add(*f.of(p))
			}
			v := t.atLeast()
			switch {
			case t.known == 0:
			case f.traits&isShortest != 0 && !mean:
				v.Value = t.least
			case f.traits&isShortest != 0:
				v.Value /= time.Duration(t.known)
			case f.traits&isWait != 0:
				v.Value /= n
			case mean: // over those for which it is known
				v.Value /= n - time.Duration(t.unknown)
			default:
				v = t.whole()
			}
			*f.of(&out) = v
		}
	}
	out.setHiddenShare()
	return out
}

func mergeCosts(profiles []*Profile, d trace.Dimension, n time.Duration) Cost {
	out := Cost{Dimension: d}
	var wait, overlap, exposedWait tally
	var withOverlap time.Duration // the total of those whose overlap is known
	for _, p := range profiles {
		c, _ := p.Cost(d)
		out.Total += c.Total
		out.Blocking += c.Blocking
		out.Operations += c.Operations
		out.WaitIsLowerBound = out.WaitIsLowerBound || c.WaitIsLowerBound
		wait.add(c.Wait)
		overlap.add(c.Overlap)
		exposedWait.add(c.ExposedWait)
		if c.Overlap.Known {
			withOverlap += c.Total
		}
	}
	out.Wait, out.Overlap, out.ExposedWait = wait.atLeast(), overlap.whole(), exposedWait.atLeast()
	if n > 1 && overlap.unknown > 0 && withOverlap > 0 {
		// In a mean, the ranks whose kernels were recorded stand for the others.
		scale := float64(out.Total) / float64(withOverlap)
		out.Overlap = table.Known(min(out.Total, time.Duration(float64(overlap.sum)*scale)))
		out.ExposedWait.Value = min(time.Duration(float64(exposedWait.sum)*scale), out.Total-out.Overlap.Value, out.Wait.Value)
	}
	out.WaitIsLowerBound = out.Wait.Known && (out.WaitIsLowerBound || wait.unknown > 0)
	for _, t := range []*time.Duration{&out.Total, &out.Blocking, &out.Wait.Value, &out.Overlap.Value, &out.ExposedWait.Value} {
		*t /= n
	}
	out.Operations /= float64(n)
	out.ExposedTransfer = out.Total - out.Overlap.Value - out.ExposedWait.Value
	return out
}

func (p *Profile) setHiddenShare() {
	switch c, ok := p.Cost(trace.DP); {
	case !ok:
	case !c.Overlap.Known:
		p.DP.HiddenShare = table.Unknown[float64](c.Overlap.Reason)
	case c.Total == 0:
		p.DP.HiddenShare = table.Unknown[float64]("dp's operations took no time")
	default:
		p.DP.HiddenShare = table.Known(float64(c.Overlap.Value) / float64(c.Total))
	}
}

// Mean returns one step of one of the given ranks, such as a tree node's: the
// mean over those present of their means over complete steps.
func (m *Model) Mean(ranks []int) Profile {
	var profiles []*Profile
	for _, id := range ranks {
		if r := m.Rank(id); r != nil && slices.ContainsFunc(r.Steps, func(s Step) bool { return s.Complete }) {
			profiles = append(profiles, &r.PerStep)
		}
	}
	return merge(profiles, true)
}

// Rank returns the rank with that id, or nil if it is not in the capture.
func (m *Model) Rank(id int) *Rank {
	i, ok := slices.BinarySearchFunc(m.Ranks, id, func(r Rank, id int) int { return r.ID - id })
	if !ok {
		return nil
	}
	return &m.Ranks[i]
}
