// Package link ties device events to what the host was doing, for any format
// that records launches.
//
// A reader gives a [Process] its threads' ranges and its device work, in any
// order. [Process.Link] then fills a rank for one device: each event finds its
// launch by correlation, and the launch finds the operators, annotations,
// modules and Python frames around it by time. From those come its step, its
// phase and its collective. Only what device work leads to is kept, with the
// host spans that explain the device's idle time (spans.go).
//
// A format that links events in its own way can still use [Process.Describe] for the spans.
package link

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/load/internal/alloc"
	"github.com/rankbook/rankbook/analysis/trace"
	"github.com/rankbook/rankbook/internal/parallel"
)

const (
	// Longest is more than any event lasts, or lies from its launch.
	Longest = 24 * time.Hour
	// Latest is in the year 2116. It bounds the size of every time that a Process is
	// given, so that the sum of a time and its base cannot overflow.
	Latest = 1<<62 - 2*Longest
)

// Symbols numbers the names, operators and collectives of one recording, which its processes share. The zero value is ready to use.
type Symbols struct {
	// Records holds the collectives. A reader may complete them until it links.
	Records []Record

	texts      capture.Interner[string]
	names      []name
	signatures []signature
	ops        map[string]Signature
}

// Name stands for a text.
type Name int32

// Signature stands for the name of an operator or an annotation, with its arguments.
type Signature int32

// Arguments decodes an operator's arguments. It is called only once device work turns out to need them, which most never do.
type Arguments interface {
	Inputs() []trace.Arg
}

type signature struct {
	name Name
	role role
	args Arguments // or nil
}

// Name returns the number of a text.
func (s *Symbols) Name(text string) Name {
	i := s.texts.Index(text)
	if int(i) == len(s.names) {
		s.names = append(s.names, name{})
	}
	return Name(i)
}

// NewSignature adds a signature, for a reader that tells them apart itself. args may be nil.
func (s *Symbols) NewSignature(n Name, args Arguments) Signature {
	s.signatures = append(s.signatures, signature{n, s.hostName(n).role, args})
	return Signature(len(s.signatures) - 1)
}

type decoded []trace.Arg

func (d decoded) Inputs() []trace.Arg { return d }

// Signature returns the number of a name with its inputs, which are nil if not recorded.
func (s *Symbols) Signature(name string, inputs []trace.Arg) Signature {
	key := name
	if inputs != nil {
		key = fmt.Sprintf("%s\x00%#v", name, inputs)
	}
	sig, ok := s.ops[key]
	if !ok {
		if s.ops == nil {
			s.ops = map[string]Signature{}
		}
		sig = s.NewSignature(s.Name(name), decoded(inputs))
		s.ops[key] = sig
	}
	return sig
}

// Record adds the arguments of a collective, and returns their number for Work or Operator.
func (s *Symbols) Record(r Record) RecordID {
	s.Records = append(s.Records, r)
	return RecordID(len(s.Records))
}

func (s *Symbols) text(n Name) string          { return s.texts.Values[n] }
func (s *Symbols) nameOf(sig Signature) string { return s.text(s.signatures[sig].name) }
func (s *Symbols) roleOf(sig Signature) role   { return s.signatures[sig].role }

// A Process gathers what one host process recorded.
type Process struct {
	*Symbols
	// Base is added to every time that goes into a rank.
	Base time.Duration

	threads []*Thread
	work    list[Work]
	pending list[call]
	memory  map[int]*list[alloc.Event] // by device

	uses []Use // once Devices has counted them

	// What follows is set by prepare.
	prepared              bool
	events                []Work
	calls                 []call  // in order of correlation
	main                  *Thread // the one that runs the training loop, or nil
	steps                 []capture.Step
	loading               []capture.Span
	backwards, optimizers []capture.Span // in order of start
	forwards              []forward      // in order of sequence and start
	externals             map[int32]place
}

// NewProcess begins a process.
func (s *Symbols) NewProcess() *Process { return &Process{Symbols: s} }

// Work is a device event.
type Work struct {
	Start, Dur time.Duration
	// Correlation is shared with the runtime call that launched it. Zero is none.
	Correlation int64
	// External is shared with the operator that launched it, and serves where the call cannot. Zero is none.
	External int32
	Name     Name
	Detail   int32 // index into the rank's Details, which the reader fills, or capture.None
	Record   RecordID
	// Device is capture.None where not recorded, which counts as the busiest.
	Device, Stream int32
	launch         int32 // index into the process's calls, or none; set by prepare
	Kind           trace.Kind
	FromGraph      bool
}

// Add adds a device event.
func (p *Process) Add(w Work) { p.work.add(w) }

// Memory adds an allocation or a release on a device. e.Thread is a Thread's Index.
func (p *Process) Memory(device int, e alloc.Event) {
	if p.memory == nil {
		p.memory = map[int]*list[alloc.Event]{}
	}
	if p.memory[device] == nil {
		p.memory[device] = new(list[alloc.Event])
	}
	p.memory[device].add(e)
}

// A Thread gathers one host thread's ranges.
type Thread struct {
	ID   int64
	Name string

	process     *Process
	index       int32
	operators   tree[operator]
	annotations tree[mark]
	modules     tree[mark]
	frames      tree[Name] // the user's
	library     tree[Name] // all other frames
	autograd    bool       // it runs backward nodes and no steps
	// alias is the same thread as the framework's tracer numbers it, where the runtime's numbers it otherwise.
	alias *Thread
}

// NewThread adds a thread.
func (p *Process) NewThread(id int64) *Thread {
	t := &Thread{ID: id, process: p, index: int32(len(p.threads))}
	p.threads = append(p.threads, t)
	return t
}

// Index returns the thread's place in a rank's HostSide.Threads, or capture.None if there are too many threads.
func (t *Thread) Index() int16 {
	if t.index > math.MaxInt16 {
		return none
	}
	return int16(t.index)
}

// Operator is one call of a framework's operator. All but Signature may be left out.
type Operator struct {
	Signature Signature
	External  int32
	Record    RecordID
	// Sequence is autograd's number, shared by a forward operator and its backward node.
	Sequence    int32
	HasSequence bool
	Backward    bool // a backward node
}

type operator struct {
	signature Signature
	external  int32
	sequence  int32 // or none
	record    RecordID
	call      int32 // index into the rank's Calls once it is kept, or none
	phase     trace.Phase
	backward  bool
	recorded  bool // autograd saw it, or one around it
}

// A mark is an annotation or a module.
type mark struct {
	signature Signature
	// scope is its index in the rank's Scopes when last asked, which was with the
	// scope outer around its thread and with the mark other innermost in the other tree.
	scope, outer, other int32
}

// Operator adds an operator's call. One that is named like a framework's annotation, as old versions file those, is taken for one.
func (t *Thread) Operator(start, end time.Duration, op Operator) {
	if t.process.roleOf(op.Signature).annotation() {
		t.Annotation(start, end, op.Signature)
		return
	}
	o := operator{signature: op.Signature, external: op.External, sequence: none, record: op.Record, call: none}
	if op.HasSequence {
		o.sequence, o.backward = op.Sequence, op.Backward
	}
	t.operators.add(start, end, o)
}

// Annotation adds a named range. "ProfilerStep#N" marks a step.
func (t *Thread) Annotation(start, end time.Duration, s Signature) {
	t.annotations.add(start, end, mark{signature: s, scope: none})
}

// Frame adds a Python frame, such as "train.py(12): main", or a module's, such as "nn.Module: Linear_3".
func (t *Thread) Frame(start, end time.Duration, n Name) {
	switch frame := t.process.frameName(n); {
	case frame.module != none:
		t.modules.add(start, end, mark{signature: frame.module, scope: none})
	case frame.users:
		t.frames.add(start, end, n)
	default:
		t.library.add(start, end, n)
	}
}

// A call is one of the runtime or the driver.
type call struct {
	correlation int64
	start, end  time.Duration
	thread      int32
	name        Name
}

// Call adds a call of the device's runtime or driver. correlation is zero if it has none.
func (t *Thread) Call(start, end time.Duration, n Name, correlation int64) {
	t.process.pending.add(call{correlation, start, end, t.index, n})
}

// prepare puts all in order, once everything has been added.
func (p *Process) prepare() {
	if p.prepared {
		return
	}
	p.prepared = true
	parallel.Do(func() {
		p.events = p.work.sorted(func(w *Work) int64 { return int64(w.Start) }, nil)
		p.calls = p.pending.sorted(func(c *call) int64 { return c.correlation }, func(a, b call) int { return cmp.Compare(a.start, b.start) })
		p.findLaunches()
	}, func() {
		for _, t := range p.threads {
			t.operators.build()
			t.annotations.build()
			t.modules.build()
			t.frames.build()
		}
		p.readMarks()
		p.readAutograd()
	})
}

// Use is how much a process used one device.
type Use struct {
	Device          int // capture.None if no event names its device
	Events, Kernels int
	Busy            float64 // the sum of its events' durations, in nanoseconds
}

// Devices lists, in order, the devices that have events. Nothing may be added afterwards.
func (p *Process) Devices() []Use {
	if p.uses == nil {
		p.prepare()
		p.uses = p.countUses()
	}
	return p.uses
}

func (p *Process) countUses() []Use {
	var uses []Use
	places := map[int32]int{}
	at := 0
	for i := range p.events {
		w := &p.events[i]
		if i == 0 || uses[at].Device != int(w.Device) {
			var ok bool
			if at, ok = places[w.Device]; !ok {
				at, places[w.Device], uses = len(uses), len(uses), append(uses, Use{Device: int(w.Device)})
			}
		}
		u := &uses[at]
		if u.Events, u.Busy = u.Events+1, u.Busy+float64(w.Dur); w.Kind == trace.Compute || w.Kind == trace.Communication {
			u.Kernels++
		}
	}
	slices.SortFunc(uses, func(a, b Use) int { return cmp.Compare(a.Device, b.Device) })
	if len(uses) < 2 || uses[0].Device != none {
		return uses
	}
	busiest := slices.MaxFunc(uses[1:], func(a, b Use) int { return cmp.Compare(a.Busy, b.Busy) }).Device
	for i := range p.events {
		if p.events[i].Device == none {
			p.events[i].Device = int32(busiest)
		}
	}
	return p.countUses()
}
