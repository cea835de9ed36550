package profiletime

import (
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
