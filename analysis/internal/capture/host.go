package capture

import "time"

// Process is the host process that drove a rank's device. One process may drive
// several devices, and one file may hold several processes: each device with
// events is a rank. Ranks of one process share Host and Process.
type Process struct {
	ID   int64 // the operating system's; 0 when not recorded
	Name string
}

// HostSide is what the threads of a rank's process did. Its times are on the
// host's clock, which may be offset from the device's.
type HostSide struct {
	Threads []Thread
	// Spans is in order of start, and a parent comes before its children. Unless
	// all were asked for, it holds those that overlap the device's idle time, those
	// that are long or block, and the ancestors of each.
	Spans []HostSpan
	Names []string // of spans
	// Omitted counts the spans that were recorded and not kept.
	Omitted int
	// Launches counts the host's kernel launches, whether or not the kernel was recorded.
	Launches int
	// Unmatched lists, in order of time, the kernel launches that have no device event.
	Unmatched []Launch
}

// Name returns the name of span i.
func (h *HostSide) Name(i int) string { return h.Names[h.Spans[i].Name] }

// Thread is one of the host's threads.
type Thread struct {
	ID   int64 // as the capture numbers it
	Name string
	Role Role
}

// Role is what a thread is for.
type Role uint8

// The roles. Digests store the numbers.
const (
	OtherThread    Role = iota
	MainThread          // runs the training loop: it marks the steps or, with no steps, launches most
	AutogradThread      // runs backward passes while the main thread waits
)

// HostSpan is a stretch of time that one thread spent inside something.
type HostSpan struct {
	Start, End time.Duration
	Name       int32 // index into HostSide.Names
	Parent     int32 // the span around it on its thread, which has a lower index, or None
	Thread     int16 // index into HostSide.Threads
	Kind       SpanKind
	Flags      SpanFlags
}

// SpanKind says what recorded a host span or a scope.
type SpanKind uint8

// The kinds. Digests store the numbers.
const (
	AnnotationSpan SpanKind = iota // a user's or a framework's label, steps included
	ModuleSpan                     // an nn.Module's forward, named like "Linear_3"
	OperatorSpan
	RuntimeSpan // a call of the device's runtime or driver
	PythonSpan  // a Python frame, named like "train.py(12): main", or a built-in function
)

// String returns the kind as tables show it.
func (k SpanKind) String() string {
	if names := [...]string{"annotation", "module", "operator", "runtime call", "Python frame"}; int(k) < len(names) {
		return names[k]
	}
	return "span"
}

// SpanFlags are facts about a host span.
type SpanFlags uint8

// The flags. Digests store the numbers.
const (
	Synchronizes   SpanFlags = 1 << iota // waits for the device: a synchronisation or a blocking copy
	Allocates                            // asks the driver for memory or gives it back, as cudaMalloc and cudaFree do
	HostCollective                       // communicates on the host, as Gloo does
	Collects                             // Python's garbage collection
	Loads                                // fetches input data
	// Clipped says that End is not as recorded: the span never ended, or outlasted the span around it.
	Clipped

	// Blocking is any of the flags of a call that holds its thread up.
	Blocking = Synchronizes | Allocates | HostCollective | Collects
)

// Launch is a host's call to start a kernel.
type Launch struct {
	Time   time.Duration
	Thread int16 // index into HostSide.Threads, or None
}
