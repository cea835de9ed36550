package link

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/load/internal/alloc"
	"github.com/rankbook/rankbook/analysis/load/internal/reader"
	"github.com/rankbook/rankbook/analysis/trace"
)

const us = time.Microsecond

// script writes one thread, in microseconds.
type script struct {
	*Thread
	launches int64
}

func newScript() *script { return &script{Thread: new(Symbols).NewProcess().NewThread(1)} }

func (s *script) op(name string, start, end time.Duration) {
	s.Operator(start*us, end*us, Operator{Signature: s.process.Signature(name, nil)})
}

func (s *script) mark(name string, start, end time.Duration) {
	s.Annotation(start*us, end*us, s.process.Signature(name, nil))
}

func (s *script) frame(name string, start, end time.Duration) {
	s.Frame(start*us, end*us, s.process.Name(name))
}

func (s *script) call(name string, start, end time.Duration) {
	s.launches++
	s.Call(start*us, end*us, s.process.Name(name), s.launches)
}

func (s *script) launch(at, start, end time.Duration) {
	s.call("cudaLaunchKernel", at, at+1)
	s.process.Add(Work{Start: start * us, Dur: (end - start) * us, Correlation: s.launches, Name: s.process.Name("k"), Detail: none})
}

func (s *script) link(t *testing.T, o reader.Options) *capture.Rank {
	t.Helper()
	r := new(capture.Rank)
	if err := s.process.Link(t.Context(), r, 0, o); err != nil {
		t.Fatal(err)
	}
	if err := r.Check(); err != nil {
		t.Fatal(err)
	}
	return r
}

func outline(h *capture.HostSide) (lines []string) {
	for i, s := range h.Spans {
		depth := 0
		for p := s.Parent; p != none; p = h.Spans[p].Parent {
			depth++
		}
		lines = append(lines, fmt.Sprintf("%s%s %d-%d", strings.Repeat(". ", depth), h.Name(i), s.Start/us, s.End/us))
	}
	return lines
}

func same[T any](t *testing.T, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got)\n%s", diff)
	}
}

func TestSpansAreKeptWhereTheyExplain(t *testing.T) {
	for _, offset := range []time.Duration{0, -400, 400} { // of the device's clock
		s := newScript()
		s.launch(1000, 1005+offset, 5000+offset)
		s.op("passes while the device is busy", 2000, 2100)
		s.frame("train.py(3): step", 2200, 2400)
		s.op("aten::item", 2250, 2350)
		s.call("cudaStreamSynchronize", 2260, 2340)
		s.op("long", 2500, 3600)
		s.op("holds the launch up", 5010, 5090)
		s.launch(5200, 5205+offset, 9000+offset)
		r := s.link(t, reader.Options{})
		same(t, []string{
			"train.py(3): step 2200-2400", ". aten::item 2250-2350", ". . cudaStreamSynchronize 2260-2340",
			"long 2500-3600", "holds the launch up 5010-5090", "cudaLaunchKernel 5200-5201",
		}, outline(&r.HostSide))
		same(t, 2, r.HostSide.Omitted)
		same(t, capture.Synchronizes, r.HostSide.Spans[2].Flags)
	}
}

func TestSpansThatDoNotNestAreClipped(t *testing.T) {
	s := newScript()
	s.frame("profiler.py(1): __enter__", 0, 20)
	s.mark("forward", 10, 110)
	s.frame("train.py(9): never_ends", 100, 900)
	s.launch(50, 60, 70)
	h := s.link(t, reader.Options{AllHostSpans: true}).HostSide
	same(t, []string{"profiler.py(1): __enter__ 0-10", "forward 10-110", ". cudaLaunchKernel 50-51", ". train.py(9): never_ends 100-110"}, outline(&h))
	same(t, []capture.SpanFlags{capture.Clipped, 0, capture.Clipped}, []capture.SpanFlags{h.Spans[0].Flags, h.Spans[1].Flags, h.Spans[3].Flags})
}

func TestLaunchesWithoutKernels(t *testing.T) {
	s := newScript()
	s.call("cudaLaunchKernel", 9, 12) // holds the next, which has the kernel
	s.launch(10, 20, 30)
	s.call("cudaLaunchKernel", 40, 41)
	s.call("cudaStreamBeginCapture", 50, 51)
	s.call("cudaLaunchKernel", 60, 61)
	s.call("cudaStreamEndCapture", 70, 71)
	s.call("cudaLaunchHostFunc", 80, 81)
	h := s.link(t, reader.Options{}).HostSide
	same(t, 2, h.Launches)
	same(t, []capture.Launch{{Time: 40 * us}}, h.Unmatched)
}

func TestModulesAndAllocations(t *testing.T) {
	s := newScript()
	s.frame("nn.Module: Net_0", 0, 100)
	s.mark("attention", 10, 90)
	s.frame("nn.Module: Linear_0", 20, 80)
	s.Operator(30*us, 70*us, Operator{Signature: s.process.Signature("aten::linear", nil), Sequence: 7, HasSequence: true})
	s.op("aten::empty", 35, 45)
	s.launch(50, 60, 70)
	s.Operator(200*us, 300*us, Operator{Signature: s.process.Signature("MmBackward0", nil), Sequence: 7, HasSequence: true, Backward: true})
	s.launch(250, 260, 270)
	allocated := int64(1000) // before recording began
	for _, e := range []struct{ at, address, bytes int64 }{{40, 1, 30}, {41, 2, 20}, {150, 2, -20}, {160, 9, -5}, {240, 2, 70}, {280, 1, -30}} {
		allocated += e.bytes
		s.process.Memory(0, alloc.Event{MemorySample: capture.MemorySample{Time: time.Duration(e.at) * us, Allocated: allocated, Reserved: 2000}, Address: e.address, Bytes: e.bytes})
	}
	r := s.link(t, reader.Options{})
	same(t, []capture.Scope{{Name: "Net_0", Parent: none, Kind: capture.ModuleSpan}, {Name: "attention"}, {Name: "Linear_0", Parent: 1, Kind: capture.ModuleSpan}}, r.Scopes)
	same(t, []int32{2, none, 2}, []int32{r.Events.Scope[0], r.Events.Scope[1], r.Forwards[0].Scope})
	same(t, []int64{1095, 2000}, []int64{r.Memory.Allocated, r.Memory.Reserved})
	same(t, []capture.Allocation{
		{Bytes: 70, Count: 1, Op: 2, Scope: 2, Phase: trace.Backward}, {Bytes: 30, Count: 1, Op: 1, Scope: 2, Phase: trace.Forward},
	}, r.Memory.AtPeak)
	same(t, []string{"k", "aten::linear", "MmBackward0"}, r.Names)
}
