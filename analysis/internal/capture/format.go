package capture

// Format is a reader's description of the kind of file that a rank was first
// recorded in. Analyses ask what it can record and quote how to record more.
// They never go by its name, so a new format needs no change outside its reader.
type Format struct {
	Name string // a short word for tables, such as "kineto"; digests store it, so it may not change
	Noun string // as a sentence names it, such as "a PyTorch trace"
	// Family is the family of device that the format implies when the files name none, such as "Ascend".
	Family   string
	Features Feature
	HowTo    HowTo
}

// Has reports whether the format has all the given features.
func (f Format) Has(features Feature) bool { return f.Features&features == features }

// Feature is something that a format can record. A given capture may still lack it.
type Feature uint32

// The features.
const (
	// Kernels: events are the device's own kernels and copies, and not ranges that someone timed.
	Kernels Feature = 1 << iota
	// Launches: where the host was recorded, every event has its launch, so one
	// without was launched before recording began.
	Launches
	// Operators: the framework's host operators are recorded. They launch any
	// number of kernels, and show the backward pass and recomputation.
	Operators
	// KernelOperators: each kernel is one operator of the vendor's library, which does what its type says.
	KernelOperators
	// Shapes: operators have their arguments' shapes and types.
	Shapes
	// Cores: kernels name the kind of core that ran them, and may count its pipes' busy time.
	Cores
	// HostSpans: what the host's threads were doing is recorded with its times.
	HostSpans
	// MemoryCounters: allocated device memory is recorded over time.
	MemoryCounters
	// MarkedCommunication: the files say which events communicate, and how. Otherwise kernel names must tell.
	MarkedCommunication
	// LinkTraffic: where the sizes of groups and messages are not recorded, they
	// are worked out from the traffic on the links. Group names are unique in the job.
	LinkTraffic
	// Stated: an author stated each event's kind and perhaps its flops, bytes and
	// dimension, and listed all the job's ranks. What is stated outranks what names suggest.
	Stated
	// Unranked: the format has no place for a rank, so the files of one job are numbered by host and device.
	Unranked
)

// HowTo says how to record more. Each is an instruction in lower case with no
// full stop, to follow a semicolon, or is empty where the format has no way.
type HowTo struct {
	Operators string // to link kernels to the operators that launched them
	Shapes    string
	Graphs    string // to see inside replayed graphs
	Groups    string // to name the members of each collective
	Steps     string // to mark steps
	HostSpans string
	Stacks    string // to record Python lines and modules
	Memory    string
}
