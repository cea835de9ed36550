package kineto

import (
	"bytes"
	"math"
	"strings"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/trace"
)

// A collector is the first pass: it keeps a few numbers for each event.
type collector struct {
	head header

	work     list[work]
	launches list[launch]
	threads  table[*thread]
	peaks    map[int]capture.Memory // by device

	kernelNames table[kernelName]
	details     capture.Interner[capture.Detail]
	grids       table[int32] // to indexes into details
	hostNames   table[hostName]
	signatures  table[signature]
	frames      table[string] // empty for one that is not the user's
	records     []record
	groups      groups
	owner       owner

	host           capture.Span  // from the first host event to the last; backwards if there is none
	earliest       time.Duration // the first time after zero
	impossible     int           // device events set aside
	impossibleHost int
	paired         int // device events written as a begin and an end
	warnings       []string

	key        []byte // scratch
	flaws      flaws  // of the event in hand
	lastThread int32
}

func newCollector() *collector {
	return &collector{
		head: header{rank: none}, peaks: map[int]capture.Memory{}, earliest: math.MaxInt64,
		host: capture.Span{Start: latest, End: -latest},
	}
}

// work is a device event.
type work struct {
	start, dur           time.Duration
	correlation          int64
	external             int32
	name, detail, record int32
	device, stream       int32
	kind                 trace.Kind
	fromGraph            bool
}

// owner notices kernels of one device under two processes. The profiler files
// a device's kernels under one, so these are traces that a tool has merged.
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
	text string
	kind trace.Kind
}

// launch is a call into the runtime or the driver.
type launch struct {
	correlation int64
	start, end  time.Duration
	thread      int32
	graph       bool
}

type thread struct {
	process, id string
	operators   tree[operator]
	annotations tree[annotation]
	frames      tree[int32] // the user's only, as indexes into the collector's frames
	autograd    bool        // it runs backward nodes and no steps
}

type operator struct {
	signature int32
	external  int32
	sequence  int32 // autograd's, or none
	record    int32 // index into records, or none
	call      int32 // index into the rank's Calls once it is kept, or none
	phase     trace.Phase
	backward  bool // a backward node, whose sequence is that of its forward operator
	recorded  bool // autograd saw it, or one around it
}

type annotation struct {
	signature int32
	// scope is its index in the rank's Scopes when last asked, which was with outer around it.
	scope, outer int32
}

func (c *collector) event(e *event) flaws {
	c.flaws = 0
	switch string(e.get(fPhase).bare()) {
	case "X":
		switch cat := categoryOf(e.get(fCategory).bare()); cat {
		case ignored:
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
			device := e.get(fDeviceID).small(math.MaxInt32, none)
			peak := c.peaks[device]
			c.peaks[device] = capture.Memory{
				Allocated: max(peak.Allocated, e.get(fAllocated).or(0)),
				Reserved:  max(peak.Reserved, e.get(fReserved).or(0)),
			}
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
	if !hasStart || !hasDur || start.Abs() > latest || dur < 0 || dur > longest {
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
	w := work{
		start: start, dur: dur, correlation: e.get(fCorrelation).or(0), external: int32(e.get(fExternal).or(0)),
		detail: c.detail(e), record: c.record(e), fromGraph: e.get(fGraph).or(0) != 0,
	}
	if w.device = int32(e.get(fDevice).small(math.MaxInt32, none)); w.device == none {
		w.device = int32(e.get(fProcess).small(math.MaxInt32, none))
	}
	stream, ok := e.get(fStream).integer()
	if !ok {
		stream = raw(bytes.TrimPrefix(e.get(fThread).bare(), []byte("stream "))).or(0)
	}
	w.stream = int32(stream)
	name := e.get(fName)
	if w.name, ok = c.kernelNames.find(name); !ok {
		text := c.decode(name)
		w.name = c.kernelNames.add(string(name), kernelName{text, kernelKind(text)})
	}
	switch cat {
	case catCopy:
		w.kind = trace.Copy
	case catMemset:
		w.kind = trace.Memset
	default:
		if w.kind = c.kernelNames.values[w.name].kind; w.kind == trace.Compute {
			c.owner.see(w.device, e.get(fProcess).bare())
		}
	}
	c.work.add(w)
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

func (c *collector) hostEvent(e *event, cat category) {
	frame := int32(none)
	if cat == catFrame {
		c.head.withStack = true
		// These are named by their object's address, so that there is no end of them.
		if bytes.HasPrefix(e.get(fName), []byte(`"<built-in `)) {
			return
		}
		if frame = c.frame(e.get(fName), false); frame == none {
			return
		}
	}
	start, dur, ok := c.times(e)
	if !ok {
		if cat != catFrame && cat != catRecording { // frames still open when recording stops often have no end
			c.impossibleHost++
		}
		return
	}
	end := start + dur
	if c.host = (capture.Span{Start: min(c.host.Start, start), End: max(c.host.End, end)}); cat == catRecording {
		return
	}
	id := c.thread(e)
	t := c.threads.values[id]
	switch cat {
	case catFrame:
		t.frames.add(start, end, frame)
	case catLaunch:
		if correlation := e.get(fCorrelation).or(0); correlation != 0 {
			c.launches.add(launch{correlation, start, end, id, bytes.Contains(e.get(fName), []byte("GraphLaunch"))})
		}
	default:
		signature := c.signature(e)
		if cat == catAnnotation || c.roleOf(signature).annotation() {
			t.annotations.add(start, end, annotation{signature: signature, scope: none})
			return
		}
		op := operator{signature: signature, external: int32(e.get(fExternal).or(0)), sequence: none, record: c.record(e), call: none}
		if n := e.get(fSequence).or(none); n >= 0 {
			op.sequence, op.backward = int32(n&math.MaxInt32), e.get(fForwardThread).or(0) > 0
		}
		t.operators.add(start, end, op)
		if e.has(fCallStack) {
			c.head.withStack = true
			if frame := c.frame(e.get(fCallStack), true); frame != none {
				t.frames.add(start, end, frame)
			}
		}
	}
}

// frame returns the index of a frame of the user's code, or none. Old versions
// give each operator its whole stack, innermost first, in place of events for frames.
func (c *collector) frame(name raw, stack bool) int32 {
	i, ok := c.frames.find(name)
	if !ok {
		frames, users := []string{c.decode(name)}, ""
		if stack {
			frames = strings.Split(frames[0], ";")
		}
		for _, frame := range frames {
			if usersFrame(frame) {
				users = strings.Clone(frame)
				break
			}
		}
		i = c.frames.add(string(name), users)
	}
	if c.frames.values[i] == "" {
		return none
	}
	return i
}

// thread numbers the event's thread. Old versions quote an id in some events and not in others.
func (c *collector) thread(e *event) int32 {
	process, id := e.get(fProcess).bare(), e.get(fThread).bare()
	if t := c.threads.values; len(t) > 0 && t[c.lastThread].id == string(id) && t[c.lastThread].process == string(process) {
		return c.lastThread
	}
	c.key = append(appendCounted(c.key[:0], process), id...)
	var ok bool
	if c.lastThread, ok = c.threads.find(c.key); !ok {
		c.lastThread = c.threads.add(string(c.key), &thread{process: string(process), id: string(id)})
	}
	return c.lastThread
}
