// Package profiletime says what each kind of parallelism costs: how long its
// communication takes, how much of that is waiting for other ranks, and how
// much is hidden under computing.
//
// A Model holds a Profile for the job, for each rank and for each step of each
// rank. A Profile has a Cost for every dimension that communicates, and the
// figures that only one dimension has, such as a pipeline's bubbles.
//
// Some figures need a word on how they are measured:
//
//   - cp's attention is, for each of the ring's transfers, the call that is running as it
//     starts, or else the next. An all-to-all that runs beside attention counts as a ring's
//     transfer, as in PyTorch's own. Without a ring it is unknown.
//   - The group between a distributed optimizer's instances carries the experts' gradients and
//     the others, and counts as dp's ordinary one.
//   - ep's minimum leaves out notify kernels.
//   - mc2's multiplication is the median of unfused ones of the same shape, else an estimate
//     from the pipe counters, else the roofline. The assumptions name the last two.
//   - Microbatches and chunks are counted from each stage's transfers in a step, and are
//     unknown unless three quarters of those counts agree. Where transfers are batched or name
//     no peer, the schedule is taken to be one forward, one backward, with one chunk.
//   - An Ascend rank with only a step summary has a known overlap only if the summary shows
//     that none or all of its communication is hidden.
//   - Past 32 sizes, collectives within a factor of two share a row. Sends get a row for each
//     pair of ranks, and what only some members recorded, from before the first step, has one
//     of its own.
package profiletime

import (
	"time"

	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/analysis/trace"
)

// Time is a duration that a capture may be unable to support.
type Time = table.Maybe[time.Duration]

// Cost is the communication of one dimension.
// Overlap + ExposedTransfer + ExposedWait = Total, counting what is unknown as 0.
type Cost struct {
	Dimension trace.Dimension `json:"-"`
	// Total is the sum of the operations' durations.
	Total time.Duration `json:"total"`
	// Wait is the part of Total spent waiting for the last member to arrive.
	Wait Time `json:"wait"`
	// Overlap is the part of Total that runs under computing.
	Overlap Time `json:"overlap"`
	// ExposedWait is the waiting that no computing hides.
	ExposedWait Time `json:"exposed_wait"`
	// ExposedTransfer is the rest of Total. It includes any waiting or overlap that is unknown.
	ExposedTransfer time.Duration `json:"exposed_transfer"`
	// Blocking is this dimension's part of the exposed communication in the
	// rank's time split. Operations that run at once share that time equally,
	// where Total counts each in full.
	Blocking time.Duration `json:"blocking"`
	// Operations is their number, which in a mean need not be whole.
	Operations float64 `json:"operations"`
	// WaitIsLowerBound says that some members or operations were not matched.
	WaitIsLowerBound bool `json:"wait_is_lower_bound"`
}

// Profile is the communication of some ranks over some time. The figures of a
// dimension that has no Cost are unknown.
type Profile struct {
	// Costs is in the order of trace.Dimensions.
	Costs []Cost `json:"-"`

	TP  TP  `json:"tp,omitzero"`
	MC2 MC2 `json:"mc2,omitzero"`
	CP  CP  `json:"cp,omitzero"`
	DP  DP  `json:"dp,omitzero"`
	EP  EP  `json:"ep,omitzero"`
	PP  PP  `json:"pp,omitzero"`
}

// Cost returns the cost of a dimension, and whether it communicates at all.
func (p *Profile) Cost(d trace.Dimension) (Cost, bool) {
	for _, c := range p.Costs {
		if c.Dimension == d {
			return c, true
		}
	}
	return Cost{Dimension: d}, false
}

// TP holds the figures of tensor parallelism.
type TP struct {
	FixedTotal Time `json:"fixed_total_ns"` // duration of the operations that no computing overlaps
	FixedWait  Time `json:"fixed_wait_ns"`  // the wait within those
}

// MC2 holds the figures of kernels that fuse a matrix multiplication with its collective.
type MC2 struct {
	MatmulCompute Time `json:"matmul_compute_ns"` // what the multiplications alone would take
	Communication Time `json:"communication_ns"`  // the rest of the kernels' time
}

// CP holds the figures of context parallelism.
type CP struct {
	// AttentionForward and AttentionBackward are the times of the attention
	// kernels that the ring's transfers can hide behind.
	AttentionForward  Time `json:"attention_forward_ns"`
	AttentionBackward Time `json:"attention_backward_ns"`
	// Vector is the time of the forward kernels that merge partial results between ring steps.
	Vector Time `json:"vector_ns"`
}

// DP holds the figures of data parallelism.
type DP struct {
	OverlapGradReduce  Time                 `json:"overlap_grad_reduce_ns"`  // overlap of reduce-scatters and all-reduces
	OverlapParamGather Time                 `json:"overlap_param_gather_ns"` // overlap of all-gathers
	HiddenShare        table.Maybe[float64] `json:"hidden_share"`            // overlap over total

	ExpertTotal  Time `json:"expert_total_ns"` // on the experts' data-parallel group
	ExpertGather Time `json:"expert_gather_ns"`
	ExpertReduce Time `json:"expert_reduce_ns"`
	OtherTotal   Time `json:"other_total_ns"` // on the ordinary one
	OtherGather  Time `json:"other_gather_ns"`
	OtherReduce  Time `json:"other_reduce_ns"`
}

// EP holds the figures of expert parallelism.
type EP struct {
	// Minimum is the number of all-to-alls times the shortest: the cost with balanced experts.
	Minimum Time `json:"minimum_ns"`
}

// PP holds the figures of pipeline parallelism.
type PP struct {
	// EachTransfer is the shortest send or receive: the cost of one hop.
	EachTransfer Time `json:"each_transfer_ns"`
	// StartBubble is the exposed time of a step's first transfer, and 0 on the first stage.
	StartBubble Time `json:"start_bubble_ns"`
	// EndBubble is the wait in all communication after a step's last transfer.
	EndBubble Time `json:"end_bubble_ns"`
	// OtherWait is the pipeline's wait that is in neither bubble.
	OtherWait Time `json:"other_wait_ns"`
}
