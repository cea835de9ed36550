// Package match finds the events on different ranks that are one communication
// operation, and gives each operation its dimension.
//
// Every event of kind Communication belongs to exactly one Op, if need be as
// its only member. Ranks are named by their index in Result.Ranks, except in
// Group, which also speaks of ranks that are not in the capture.
//
// # Matching
//
//   - Groups with sequence numbers are matched by number, and those without by position within
//     each step.
//   - An event table knows a group only by its members, so it is matched by position on each
//     stream, where all members run the same on each.
//   - Sends and receives with peers are matched by sender, receiver and position. A pipeline's
//     batches without peers follow the turns of the one-forward-one-backward schedule, checked
//     against their times; under another schedule they are matched by time.
//   - Without groups, position counts among all ranks of the operation's dimension, checked
//     against their times.
//   - Where ranks disagree in count or kind, or mark no steps, time decides where positions
//     fail.
//
// Matching by time needs no common clock. The members of an operation end together, so their
// ends differ by one amount throughout the capture, which is found from the operations
// themselves. Two ends match when they lie within 50 µs plus 5% of the shorter duration. A rank
// whose step numbers are out by one or two is found from its ends too, given six operations of
// one group in the steps that overlap.
//
// Communication launched before recording began is recorded by name alone. It takes the group,
// peer and size of the operation a whole number of steps later on its stream, provided that the
// kernels' names agree and the steps repeat, and is matched backwards from the first recorded
// step. Otherwise, in a job of several groups, it is not matched. It gets no warning, nor do
// steps that only some ranks recorded.
//
// # Dimensions
//
// The first of these decides:
//
//  1. The operation is fused with a matrix multiplication (mc2), or an event table or a rule
//     states its dimension. Expert dispatch and combine kernels are ep whatever the layout.
//  2. Its group's description. The dp-with-cp group is dp, the embedding group is pp, and the
//     experts' tensor-and-model group, on which the default dispatcher gathers tokens, is ep.
//     The default group and the model group are other when several sizes exceed 1, except for a
//     send's peer and for what DDP or FSDP launched: a mesh dimension that spans all ranks runs
//     on the default group.
//  3. Its members, or its peer, differ along one axis only.
//  4. The operators around it. Megatron-LM's *ParallelRegion functions, Transformer Engine's
//     layers and a server's all-reduce are tp; context-parallel attention is cp; token
//     dispatch, and an all-to-all on a rank with expert layers, are ep. Where the layout is
//     only assumed, this comes before 3.
//  5. DDP or FSDP launched it.
//  6. The layout has one dimension above 1.
package match

import (
	"slices"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/timeline"
	"github.com/rankbook/rankbook/analysis/trace"
)

// Result holds a job's matched operations.
type Result struct {
	Ranks  []*timeline.Rank
	Groups []Group
	// Ops is in no order of time.
	Ops []Op
	// Fused matches, in the same way, the compute kernels that have a
	// collective fused into them. It has no Fused of its own.
	Fused *Result
	// Warnings tells of ranks that disagree, and Assumptions of members that were guessed.
	Warnings, Assumptions []string

	members []Member
	links   [][]Link
}

// Group is a set of ranks that communicate: a process group, the two ends of a
// transfer, or those assumed to take part where the capture names no group.
type Group struct {
	// Label is for people: the description where it says something, else the name.
	Label string
	// Members holds global rank ids in order. It may lack some, and is nil when none is known.
	Members   []int
	Size      int // 0 when unknown
	Dimension trace.Dimension
	Role      Role
	// Assumed says that the capture did not record the members.
	Assumed bool
	// Unrecognised says that its description is unknown, so its dimension is a guess.
	Unrecognised bool
}

// Role tells apart groups of one dimension.
type Role uint8

// The roles.
const (
	Plain     Role = iota
	Expert         // the data-parallel group of experts, or their tensor-parallel group
	Embedding      // the stages that share an embedding
)

// Op is one operation: a collective, or a send with its receive.
type Op struct {
	// Transfer is the shortest duration among the members.
	Transfer time.Duration
	// Bytes is the size going in on one member, the largest if they differ, or capture.None.
	Bytes int64
	Group int32 // index into Groups

	first, count int32

	// Collective is Send for a send with its receive.
	Collective trace.Collective
	Dimension  trace.Dimension
	Flags      Flags
}

// Flags are facts about an operation.
type Flags uint8

// The flags.
const (
	// Complete: every rank that took part is among the members. Without it
	// waits are lower bounds.
	Complete Flags = 1 << iota
	// First: it is the first that some member shares with another rank, so its
	// wait includes how far apart they began to record.
	First
	// Disputed: a rank that is in the capture and should be a member is not.
	Disputed
	// Early: it was launched before the first step, and lacks members that were not recording yet.
	Early
)

// Is reports whether the operation has the flag.
func (o *Op) Is(f Flags) bool { return o.Flags&f != 0 }

// Present returns the number of members.
func (o *Op) Present() int { return int(o.count) }

// WaitKnown reports whether the members' waits are known, at least as lower bounds.
func (o *Op) WaitKnown() bool { return o.count > 1 }

// Member is one rank's part in an operation.
type Member struct {
	Rank  int32 // index into Result.Ranks
	Event int32 // index into that rank's Events
}

// Link ties one of a rank's events to its operation.
type Link struct {
	Event int32
	Op    int32 // index into Result.Ops
}

// Members returns an operation's members in order of rank. Do not change them.
func (r *Result) Members(o *Op) []Member { return r.members[o.first : o.first+o.count] }

// Events returns the number of members of all operations together.
func (r *Result) Events() int { return len(r.members) }

// Links returns a rank's communication events in order. Do not change them.
func (r *Result) Links(rank int) []Link { return r.links[rank] }

// OpAt returns the index of the operation that an event belongs to.
func (r *Result) OpAt(rank, event int) (op int, ok bool) {
	i, ok := slices.BinarySearchFunc(r.links[rank], event, func(l Link, event int) int { return int(l.Event) - event })
	if !ok {
		return 0, false
	}
	return int(r.links[rank][i].Op), true
}

// Wait returns how long a member waited for the last to arrive: its own
// duration less the shortest. It means nothing unless o.WaitKnown().
func (r *Result) Wait(o *Op, m Member) time.Duration {
	return r.Ranks[m.Rank].Events.Dur[m.Event] - o.Transfer
}
