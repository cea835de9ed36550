package xplane

import (
	"bytes"
	"slices"
	"sort"
	"strconv"
	"strings"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/load/internal/alloc"
	"github.com/rankbook/rankbook/analysis/load/internal/link"
)

// hostName is what the name of a host event says. XLA records the user's
// annotations and its own workings in the same way, so only names tell them apart.
type hostName struct {
	kind      capture.SpanKind
	name      link.Name
	signature link.Signature
	function  link.Signature // for the call of a compiled function: its bare name
}

// tracerThreads begins the names of the lines on which ROCm's tracer puts the launches.
const tracerThreads = "Host Threads"

// runtimeThreads and runtimeEvents are how the names of XLA's own threads and events begin.
var (
	runtimeThreads = []string{tracerThreads, "py_xla_", "tfrt-", "pjrt-", "tf_", "switchto-", "futex-", "EventFD"}
	runtimeEvents  = []string{
		"Wait for ", "ParseArguments", "PJRT_", "PjRt", "shard_args", "DevicePut", "batched_device_put", "Handle ", "Allocate", "Acquire ", "Release ",
		"LoadProgram", "Memory", "ArrayImpl.", "np.asarray", "RecordUsage", "Resolve ", "Build ", "MakeOutput", "ThenExecute", "ComputeSemaphore", "XlaLinearize",
	}
)

func beginsWithAny(s string, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(p string) bool { return strings.HasPrefix(s, p) })
}

func (p *profile) hostName(raw []byte) *hostName {
	if h := p.hostNames[string(raw)]; h != nil {
		return h
	}
	name, h := string(raw), &hostName{}
	p.hostNames[name] = h
	switch {
	case strings.HasPrefix(name, "$"):
		name, h.kind = frameName(name[1:]), capture.PythonSpan
	case strings.HasPrefix(name, "PjitFunction(") && strings.HasSuffix(name, ")"):
		h.kind, h.function = capture.OperatorSpan, p.process.Signature(name[len("PjitFunction("):len(name)-1], nil)
	case strings.Contains(name, "::") || beginsWithAny(name, runtimeEvents):
		h.kind = capture.RuntimeSpan
	}
	h.name = p.process.Name(name)
	h.signature = p.process.NewSignature(h.name, nil)
	return h
}

// frameName turns "train.py:12 main" into "train.py(12): main", as other formats have it.
func frameName(name string) string {
	place, function, _ := strings.Cut(name, " ")
	if i := strings.LastIndexByte(place, ':'); i >= 0 {
		return place[:i] + "(" + place[i+1:] + "): " + function
	}
	return "<built-in function " + function + ">"
}

// A hostThread is one of the host's lines.
type hostThread struct {
	*link.Thread
	programs []capture.Span // the times at which it launched a program's kernels, in order
	launches []launch       // on a line of the tracer's, until placeLaunches
}

type launch struct {
	start, end  time.Duration
	correlation int64
	name        link.Name
}

// placeLaunches gives the tracer's launches to the thread that made them, which
// XLA numbers otherwise. Only its spans can say why a launch came late.
func (p *profile) placeLaunches() {
	const samples = 64
	for _, line := range p.threads {
		if len(line.launches) == 0 {
			continue
		}
		maker, most := line, 0
		for _, t := range p.threads {
			held, tried := 0, 0
			for i := 0; len(t.programs) > 0 && i < len(line.launches); i += 1 + len(line.launches)/samples {
				at := line.launches[i].start
				n := sort.Search(len(t.programs), func(n int) bool { return t.programs[n].Start > at }) - 1
				if tried++; n >= 0 && at <= t.programs[n].End {
					held++
				}
			}
			if held == most { // two threads fit alike
				maker = line
			} else if held > most && 2*held > tried {
				maker, most = t, held
			}
		}
		for _, l := range line.launches {
			maker.Call(l.start, l.end, l.name, l.correlation)
		}
		line.launches = nil
	}
}

func (p *profile) hostLine(name string, id int64) func(*event) {
	own, internal := &hostThread{Thread: p.process.NewThread(id)}, beginsWithAny(name, runtimeThreads)
	t, apart := own.Thread, strings.HasPrefix(name, tracerThreads)
	t.Name, _, _ = strings.Cut(name, "/")
	p.threads = append(p.threads, own)
	return func(e *event) {
		if bytes.HasSuffix(e.name, []byte("::ExecuteThunks")) {
			own.programs = append(own.programs, capture.Span{Start: e.start, End: e.end})
		}
		switch h := p.hostName(e.name); {
		case e.stats.has(allocated):
			p.addMemory(e, t)
		case e.stats.has(correlation) && apart:
			own.launches = append(own.launches, launch{e.start, e.end, e.stats.number(correlation), h.name})
		case e.stats.has(correlation):
			t.Call(e.start, e.end, h.name, e.stats.number(correlation))
		case e.stats.has(run) && e.stats.has(ordinal) && bytes.Contains(e.name, []byte("Enqueue")): // its completion has them too
			t.Call(e.start, e.end, h.name, runOn(int(e.stats.number(ordinal)), e.stats.number(run)))
		case e.stats.has(stepNumber):
			t.Annotation(e.start, e.end, p.process.Signature("ProfilerStep#"+strconv.FormatInt(e.stats.number(stepNumber), 10), nil))
			t.Annotation(e.start, e.end, p.process.Signature(strings.TrimSuffix(string(e.name), " "+strconv.FormatInt(e.stats.number(stepNumber), 10)), nil))
		case h.kind == capture.PythonSpan:
			t.Frame(e.start, e.end, h.name)
			p.python = true
		case h.kind == capture.OperatorSpan: // as an annotation too, so that a step can be named after it
			t.Annotation(e.start, e.end, h.function)
			t.Operator(e.start, e.end, link.Operator{Signature: h.signature})
		case h.kind == capture.RuntimeSpan || internal:
			t.Call(e.start, e.end, h.name, 0)
		default:
			t.Annotation(e.start, e.end, h.signature)
		}
	}
}

// runOn returns the correlation of one run of a program on a TPU, which all its operations share.
func runOn(device int, run int64) int64 { return int64(device+1)<<40 ^ run }

func (p *profile) addMemory(e *event, t *link.Thread) {
	device := int(e.stats.number(allocatorDevice))
	if e.stats.has(allocator) { // "GPU_0_bfc"; the others are the host's
		number, isGPU := strings.CutPrefix(string(e.stats.text(allocator)), "GPU_")
		n, err := strconv.Atoi(strings.TrimSuffix(number, "_bfc"))
		if device = n; err != nil || !isGPU {
			return
		}
	}
	// On a TPU, the running program's own temporaries are counted as reserved.
	held := int64(min(e.stats.amount(allocated)+e.stats.amount(reserved), 1<<60))
	p.process.Memory(device, alloc.Event{MemorySample: capture.MemorySample{Time: e.start, Allocated: held}, Thread: t.Index()})
}
