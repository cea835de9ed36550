// Package capture holds what is kept of one rank once its files have been
// read: every device event in columns, and the little else that the analyses
// need. Readers fill it, digests store it, and analyses only read it. It holds
// what was recorded and no verdicts, so that another device, layout or set of
// communication rules can be applied later.
package capture

import (
	"context"
	"time"

	"github.com/rankbook/rankbook/analysis/trace"
)

// None stands for an absent index, rank, size or sequence number.
const None = -1

// Set is everything that was read for one job.
type Set struct {
	Sources    []string // the paths as the user gave them
	Ranks      []*Rank  // in order of ID, each ID once
	Unreadable []Unreadable
	// Partial says that the user chose some of the ranks, so that the absence
	// of the others is no fault of the input.
	Partial bool
	// Warnings and Assumptions are about the input as a whole.
	Warnings, Assumptions []string
	// AllSpans reads the files again for every host span, by rank, and keeps
	// what it read. It is nil if none was left out. A digest gives no more than before.
	AllSpans func(context.Context) (map[int]HostSide, error)
}

// Unreadable names a rank whose files could not be used.
type Unreadable struct {
	ID     int // None when not even that is known
	File   string
	Reason string
}

// Rank is the capture of one device, and of the process that drove it.
type Rank struct {
	ID        int // None until it is known
	World     int // 0 when not recorded
	Host      string
	Process   Process
	Files     []string
	Format    Format
	Synthetic bool
	WithStack bool // Python stacks were recorded, which slows the host
	Device    Device
	Declared  *Declared // nil unless the job wrote its own layout down
	Groups    []Group
	Steps     []Step // in order of time

	// Events is sorted by start. Its index columns point into the slices below.
	Events  Events
	Names   []string
	Ops     []trace.Op // each distinct operator and argument list once
	Calls   []Call
	Scopes  []Scope
	Comms   []Comm
	Details Details
	// Forwards ties backward calls to their forward operators, in order of Call.
	Forwards []Forward

	// Spans lists, in order, the stretches of time that count when there are
	// several, as with several profiling windows. Each covers its events. When
	// nil, one span runs from the first event's start to the last one's end.
	Spans []Span
	// Summary is set when only the vendor's step summary tells of computing.
	// Events then holds at most the communication operations.
	Summary []StepSummary

	HostSide HostSide
	Loading  []Span // host ranges spent fetching input data, in order
	Memory   Memory
	Warnings []string // each names its file
}

// SummaryOnly reports whether the rank's kernels were not recorded.
func (r *Rank) SummaryOnly() bool { return len(r.Summary) > 0 }

// Name returns the name of event i.
func (r *Rank) Name(i int) string { return r.Names[r.Events.Name[i]] }

// Op returns the innermost operator that launched event i, or nil.
func (r *Rank) Op(i int) *trace.Op {
	if c := r.Events.Call[i]; c != None {
		return &r.Ops[r.Calls[c].Op]
	}
	return nil
}

// Comm returns what is known of the communication around event i, or nil.
func (r *Rank) Comm(i int) *Comm {
	if c := r.Events.Comm[i]; c != None {
		return &r.Comms[c]
	}
	return nil
}

// Device is what the capture says of the accelerator. Zero values are unknown.
type Device struct {
	Name         string // on Ascend at most the family, such as "Ascend910B"
	Index        int    // on its host; None when not recorded
	MemoryBytes  int64
	Units        int // multiprocessors, compute units or cube cores
	Major, Minor int
	WarpSize     int
	ClockMHz     float64
	// PeakFlops, for 16-bit matrix products, and PeakBandwidth, in bytes, are the rates a second that the capture states.
	PeakFlops, PeakBandwidth float64
}

// Declared is a layout as the training script recorded it. Zero values were not given.
type Declared struct {
	TP, CP, DP, PP, EP int
	Order              string
}

// Group is a communicator that the rank belongs to.
type Group struct {
	// Name is the same on all members. Different groups of one job may share it.
	Name        string
	Description string // such as "TENSOR_MODEL_PARALLEL_GROUP", "mesh_dp" or "dp_cp"
	Size        int    // 0 when unknown
	// Members holds global ranks in the group's own order, and may be shared
	// between ranks. It is nil when unknown, and only those seen when Truncated.
	Members   []int
	Truncated bool
}

// Span is a stretch of time on the rank's clock.
type Span struct{ Start, End time.Duration }

// Step is one training step.
type Step struct {
	Number int
	Host   Span // zero when the format has no host side
	// CutShort says that the step is known to lack its end, however many events it has.
	CutShort bool
}

// StepSummary is the vendor's account of one step.
type StepSummary struct {
	Step  int32 // index into Steps, or None
	Split trace.Split
}

// Call is one invocation of a host operator. Only calls that launched device
// work, themselves or through those nested in them, are kept. On Ascend each
// kernel with a recorded type is a call of its own.
type Call struct {
	Op     int32 // index into Ops
	Parent int32 // the call around this one, which has a lower index, or None
}

// Forward names the forward operator that a backward call differentiates.
type Forward struct {
	Call  int32 // index into Calls
	Op    int32 // index into Ops
	Scope int32 // index into Scopes of what was around the forward operator, or None
}

// Scope is a named host range other than a step: a user's label, one of the
// framework's such as "nccl:all_reduce" or "FSDP::all_gather (layers.0)", or an
// nn.Module. Each distinct nesting is kept once.
type Scope struct {
	Name   string
	Parent int32    // has a lower index, or is None
	Kind   SpanKind // AnnotationSpan or ModuleSpan
}

// Innermost returns the scope of the given kind that is or lies around scope s, or None.
func (r *Rank) Innermost(s int32, kind SpanKind) int32 {
	for s != None && r.Scopes[s].Kind != kind {
		s = r.Scopes[s].Parent
	}
	return s
}

// Comm is what was recorded about one communication operation. Start from NoComm.
type Comm struct {
	// In and Out are this member's bytes going in and coming out, or None.
	In, Out int64
	Seq     int64 // position in the group where the capture numbers them, or None
	Group   int32 // index into Groups, or None
	Peer    int32 // the other end's global rank for a send or a receive, or None
	// Label indexes Names: the operation as the framework called it, such as
	// "_allgather_base" or "nccl:coalesced". It may be None.
	Label      int32
	Collective trace.Collective
	Type       trace.DType
	// Dimension counts only when HasDimension says that it was stated outright.
	Dimension    trace.Dimension
	HasDimension bool
	// Fused marks both halves of an mc2 operator: the compute kernel, and the
	// communication that runs beside it.
	Fused bool
}

// NoComm is a Comm of which nothing is known.
func NoComm() Comm {
	return Comm{In: None, Out: None, Seq: None, Group: None, Peer: None, Label: None}
}
