// Package trace is the vendor-neutral vocabulary for what a device did: events,
// the operators that launched them, and the split of a rank's time.
//
// Times are whole nanoseconds. A point in time is the time.Duration since the
// zero of that rank's clock, usually the Unix epoch. Ranks on different hosts
// need not share a clock.
package trace

import "time"

// Event is one piece of work on a device.
type Event struct {
	Rank     int
	Name     string
	Kind     Kind
	Start    time.Duration
	Duration time.Duration
	Stream   int
	Step     int // the step's number, or LeadIn
	Phase    Phase
	// Op is the innermost operator that launched the event, or nil. The events
	// of one loop over a job share it.
	Op *Op
	// Launched says whether the host's launch was recorded, at the time Launch.
	Launched bool
	Launch   time.Duration
	// Annotation is the innermost named host range around the launch, if any.
	Annotation string
	// Source is the line of Python that launched it, where the trace has stacks.
	Source     string
	Collective Collective // for communication
}

// End returns when the event finished.
func (e Event) End() time.Duration { return e.Start + e.Duration }

// LeadIn is the step number of work that ran before the first recorded step began,
// and of the long waits between a server's steps.
const LeadIn = -1

// Kind is what an event does with the device.
type Kind uint8

// The kinds of event.
const (
	Compute Kind = iota
	Memset
	Copy
	Communication
)

// Computing reports whether events of this kind count as computing time.
func (k Kind) Computing() bool { return k == Compute || k == Memset }

func (k Kind) String() string { return name(k, "compute", "memset", "copy", "communication") }

// Phase is the part of a training step in which an event was launched.
type Phase uint8

// The phases of a step.
const (
	UnknownPhase Phase = iota
	Forward
	Backward
	Recompute
	Optimizer
)

func (p Phase) String() string {
	return name(p, "unknown", "forward", "backward", "recompute", "optimizer")
}

// Collective is a kind of communication.
type Collective uint8

// The kinds of communication.
const (
	UnknownCollective Collective = iota
	AllReduce
	AllGather
	ReduceScatter
	AllToAll
	Broadcast
	Reduce
	Gather
	Scatter
	Barrier
	Send
	Recv
	// SendRecv is a batch of sends and receives, or a transfer of unknown direction.
	SendRecv
)

// PointToPoint reports whether c is a send, a receive or a batch of them.
func (c Collective) PointToPoint() bool { return c == Send || c == Recv || c == SendRecv }

func (c Collective) String() string {
	return name(c, "unknown", "all_reduce", "all_gather", "reduce_scatter", "all_to_all",
		"broadcast", "reduce", "gather", "scatter", "barrier", "send", "recv", "send_recv")
}

// Dimension is a kind of parallelism.
type Dimension uint8

// The kinds of parallelism.
const (
	Other Dimension = iota // none of those below, or several at once
	TP                     // tensor
	CP                     // context
	DP                     // data
	EP                     // expert
	PP                     // pipeline
	MC2                    // a matrix multiplication fused with its tensor-parallel collective
)

// Dimensions lists every dimension in the order in which results show them.
func Dimensions() []Dimension { return []Dimension{TP, CP, DP, EP, PP, MC2, Other} }

func (d Dimension) String() string { return name(d, "other", "tp", "cp", "dp", "ep", "pp", "mc2") }

// MarshalText gives the dimension's name, so that it can be a key in JSON.
func (d Dimension) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

func name[T ~uint8](v T, names ...string) string {
	if int(v) < len(names) {
		return names[v]
	}
	return "invalid"
}
