package kineto

import (
	"bytes"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/load/internal/alloc"
	"github.com/rankbook/rankbook/analysis/load/internal/link"
	"github.com/rankbook/rankbook/analysis/trace"
)

const none = capture.None

// A collector is the first pass: it keeps a few numbers for each event.
type collector struct {
	foreign string // an accelerator whose events are not read

	head header

	symbols   link.Symbols
	processes table[*process] // by label
	threads   table[thread]

	names       table[link.Name] // by their text in the file
	signatures  table[link.Signature]
	stacks      table[link.Name] // to the user's frame, or none
	details     capture.Interner[capture.Detail]
	grids       table[int32] // to indexes into details
	kinds       table[kernelName]
	threadNames map[string]string // by the key of threads
	groups      groups

	earliest, lastWork time.Duration // the first time after zero, and the last start of a device event
	impossible         int           // device events set aside
	impossibleHost     int
	paired             int // device events written as a begin and an end
	warnings           []string

	key        []byte // scratch
	flaws      flaws  // of the event in hand
	lastThread int32
}

func newCollector() *collector {
	return &collector{head: header{rank: none}, earliest: math.MaxInt64, threadNames: map[string]string{}}
}

// A process is all of a trace or, where SGLang has merged its ranks' traces, one of them.
type process struct {
	*link.Process
	label     string
	id        int64
	unstarted []link.Work // device events that start at zero or before
	owner     owner
}

// process finds the event's. A merged trace begins each process id with a label, as in "[TP01-DP00] 4711".
func (c *collector) process(e *event) *process {
	id := e.get(fProcess).bare()
	label := id[:0]
	if bytes.HasPrefix(id, []byte("[TP")) {
		label = id[:bytes.IndexByte(id, ']')+1]
	}
	if all := c.processes.values; len(all) == 1 && all[0].label == string(label) {
		return all[0]
	}
	i, ok := c.processes.find(label)
	if !ok {
		i = c.processes.add(string(label), &process{Process: c.symbols.NewProcess(), label: string(label)})
	}
	return c.processes.values[i]
}

// idNumber reads a process's or a thread's id, which may have a label before it. It is zero if there is none.
func idNumber(id []byte) int64 {
	n, _ := strconv.ParseInt(string(id[bytes.LastIndexByte(id, ' ')+1:]), 10, 64)
	return n
}

// owner notices kernels of one device under two processes. The profiler files
// a device's kernels under one, so these are traces that a tool has merged without labels.
type owner struct {
	device        int32
	process, next string
}

func (o *owner) see(device int32, process []byte) {
	switch {
	case o.process == "":
		o.device, o.process = device, string(process)
	case device == o.device && o.next == "" && o.process != string(process):
		o.next = string(process)
	}
}

type kernelName struct {
	name link.Name
	kind trace.Kind
}

type thread struct {
	*link.Thread
	process, id string
}

func (c *collector) event(e *event) flaws {
	c.flaws = 0
	switch string(e.get(fPhase).bare()) {
	case "X":
		switch cat := categoryOf(e.get(fCategory).bare()); cat {
		case ignored:
			if c.foreign == "" {
				c.foreign = foreignAccelerator(e.get(fCategory).bare())
			}
		case catKernel, catCopy, catMemset:
			c.deviceEvent(e, cat)
		default:
			c.hostEvent(e, cat)
		}
	case "B":
		if cat := categoryOf(e.get(fCategory).bare()); cat == catKernel || cat == catCopy || cat == catMemset {
			c.paired++
		}
	case "i", "I":
		if e.has(fAllocated) && e.get(fDeviceType).or(0) != 0 {
			c.memoryEvent(e)
		}
	case "M":
		if string(e.get(fName).bare()) == "thread_name" {
			c.threadNames[string(c.threadKey(e))] = e.get(fArgName).text()
		}
	}
	return c.flaws
}

func (c *collector) decode(v raw) string {
	s, found := v.decode()
	c.flaws |= found
	return s
}

// times returns an event's start and length, unless they are no numbers or beyond any clock.
func (c *collector) times(e *event) (start, dur time.Duration, ok bool) {
	start, hasStart := e.get(fStart).microseconds()
	dur, hasDur := e.get(fDuration).microseconds()
	if !hasStart || !hasDur || start.Abs() > link.Latest || dur < 0 || dur > link.Longest {
		return 0, 0, false
	}
	if start > 0 {
		c.earliest = min(c.earliest, start)
	}
	return start, dur, true
}

func (c *collector) deviceEvent(e *event, cat category) {
	start, dur, ok := c.times(e)
	if !ok {
		c.impossible++
		return
	}
	w := link.Work{
		Start: start, Dur: dur, Correlation: e.get(fCorrelation).or(0), External: int32(e.get(fExternal).or(0)),
		Detail: c.detail(e), Record: c.record(e), FromGraph: e.get(fGraph).or(0) != 0,
	}
	if w.Device = int32(e.get(fDevice).small(math.MaxInt32, none)); w.Device == none {
		w.Device = int32(e.get(fProcess).small(math.MaxInt32, none))
	}
	stream, ok := e.get(fStream).integer()
	if !ok {
		stream = raw(bytes.TrimPrefix(e.get(fThread).bare(), []byte("stream "))).or(0)
	}
	w.Stream = int32(stream)
	name := e.get(fName)
	i, ok := c.kinds.find(name)
	if !ok {
		text := c.decode(name)
		i = c.kinds.add(string(name), kernelName{c.symbols.Name(text), link.KernelKind(text)})
	}
	p := c.process(e)
	switch w.Name = c.kinds.values[i].name; cat {
	case catCopy:
		w.Kind = trace.Copy
	case catMemset:
		w.Kind = trace.Memset
	default:
		if w.Kind = c.kinds.values[i].kind; w.Kind == trace.Compute {
			p.owner.see(w.Device, e.get(fProcess).bare())
		}
	}
	if start <= 0 {
		p.unstarted = append(p.unstarted, w)
		return
	}
	c.lastWork = max(c.lastWork, start)
	p.Add(w)
}

func (c *collector) detail(e *event) int32 {
	if !e.has(fGrid) && !e.has(fBytes) {
		return none
	}
	c.key = append(appendCounted(c.key[:0], e.get(fGrid)), e.get(fBytes)...)
	if i, ok := c.grids.find(c.key); ok {
		return c.grids.values[i]
	}
	d := capture.Detail{Bytes: max(0, e.get(fBytes).or(0))}
	axis := 0
	for item := range e.get(fGrid).elements() {
		if axis < len(d.Grid) {
			d.Grid[axis] = int32(item.small(math.MaxInt32, 0))
		}
		axis++
	}
	index := int32(none)
	if d != (capture.Detail{}) {
		index = c.details.Index(d)
	}
	c.grids.add(string(c.key), index)
	return index
}

func (c *collector) memoryEvent(e *event) {
	at, ok := e.get(fStart).microseconds()
	if !ok || at.Abs() > link.Latest {
		return
	}
	c.process(e).Memory(e.get(fDeviceID).small(math.MaxInt32, none), alloc.Event{
		MemorySample: capture.MemorySample{Time: at, Allocated: max(0, e.get(fAllocated).or(0)), Reserved: max(0, e.get(fReserved).or(0))},
		Bytes:        e.get(fBlockBytes).or(0), Address: e.get(fAddress).or(0), Thread: c.thread(e).Index(),
	})
}

func (c *collector) hostEvent(e *event, cat category) {
	c.head.withStack = c.head.withStack || cat == catFrame
	start, dur, ok := c.times(e)
	if !ok && cat != catFrame && cat != catRecording { // frames still open when recording stops often have no end
		c.impossibleHost++
	}
	if !ok || cat == catRecording {
		return
	}
	t, end := c.thread(e), start+dur
	switch cat {
	case catFrame:
		t.Frame(start, end, c.frame(e.get(fName)))
	case catLaunch:
		t.Call(start, end, c.name(e.get(fName)), e.get(fCorrelation).or(0))
	case catAnnotation:
		t.Annotation(start, end, c.signature(e))
	default:
		op := link.Operator{Signature: c.signature(e), External: int32(e.get(fExternal).or(0)), Record: c.record(e)}
		if n := e.get(fSequence).or(none); n >= 0 {
			op.Sequence, op.HasSequence, op.Backward = int32(n&math.MaxInt32), true, e.get(fForwardThread).or(0) > 0
		}
		t.Operator(start, end, op)
		if e.has(fCallStack) {
			c.head.withStack = true
			if frame := c.usersFrame(e.get(fCallStack)); frame != none {
				t.Frame(start, end, frame)
			}
		}
	}
}

// frame names a Python frame. A built-in method's name ends in its object's address, so there would be no end of them.
func (c *collector) frame(name raw) link.Name {
	if !bytes.HasPrefix(name, []byte(`"<built-in `)) {
		return c.name(name)
	}
	method, _, _ := bytes.Cut(name, []byte(" at 0x"))
	i, ok := c.names.find(method)
	if !ok {
		i = c.names.add(string(method), c.symbols.Name(link.FrameText(name.text())))
	}
	return c.names.values[i]
}

// usersFrame returns the innermost frame of the user's code, or none. Old versions
// give each operator its whole stack, innermost first, in place of events for frames.
func (c *collector) usersFrame(stack raw) link.Name {
	i, ok := c.stacks.find(stack)
	if !ok {
		users := link.Name(none)
		for frame := range strings.SplitSeq(c.decode(stack), ";") {
			if capture.UsersFrame(frame) {
				users = c.symbols.Name(strings.Clone(frame))
				break
			}
		}
		i = c.stacks.add(string(stack), users)
	}
	return c.stacks.values[i]
}

// threadKey is the same whether or not the ids are quoted, as old versions do in only some events.
func (c *collector) threadKey(e *event) []byte {
	c.key = append(appendCounted(c.key[:0], e.get(fProcess).bare()), e.get(fThread).bare()...)
	return c.key
}

func (c *collector) thread(e *event) *link.Thread {
	process, id := e.get(fProcess).bare(), e.get(fThread).bare()
	if t := c.threads.values; len(t) > 0 && t[c.lastThread].id == string(id) && t[c.lastThread].process == string(process) {
		return t[c.lastThread].Thread
	}
	var ok bool
	if c.lastThread, ok = c.threads.find(c.threadKey(e)); !ok {
		p := c.process(e)
		if p.id == 0 {
			p.id = idNumber(process)
		}
		c.lastThread = c.threads.add(string(c.key), thread{p.NewThread(idNumber(id)), string(process), string(id)})
	}
	return c.threads.values[c.lastThread].Thread
}
