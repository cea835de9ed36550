package xplane

import (
	"slices"
	"strconv"
	"strings"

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

// runtimeThreads and runtimeEvents are how the names of XLA's own threads and events begin.
var (
	runtimeThreads = []string{"Host Threads", "py_xla_", "tfrt-", "pjrt-", "tf_", "switchto-", "futex-", "EventFD"}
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

func (p *profile) hostLine(name string, id int64) func(*event) {
	t, internal := p.process.NewThread(id), beginsWithAny(name, runtimeThreads)
	t.Name, _, _ = strings.Cut(name, "/")
	return func(e *event) {
		switch h := p.hostName(e.name); {
		case e.stats.has(allocated):
			p.addMemory(e, t)
		case e.stats.has(correlation):
			t.Call(e.start, e.end, h.name, e.stats.number(correlation))
		case e.stats.has(run) && e.stats.has(ordinal):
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
