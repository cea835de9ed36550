package timeline

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/trace"
)

type event struct {
	kind       trace.Kind
	start, end time.Duration
	step       int32
}

// rank has steps numbered 10, 11, 12 and 13.
func rank(events ...event) *capture.Rank {
	c := &capture.Rank{Names: []string{"k"}, Steps: []capture.Step{{Number: 10}, {Number: 11}, {Number: 12}, {Number: 13}}}
	for _, e := range events {
		row := capture.NoRow()
		row.Kind, row.Start, row.Dur, row.Step = e.kind, e.start, e.end-e.start, e.step
		c.Events.Append(row)
	}
	c.Events.Sort()
	return c
}

func TestSplitAgreesWithCountingEveryTick(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	for range 500 {
		events := make([]event, 1+rng.IntN(25))
		first, last := time.Duration(1000), time.Duration(0)
		for i := range events {
			start := time.Duration(rng.IntN(200))
			events[i] = event{trace.Kind(rng.IntN(4)), start, start + time.Duration(rng.IntN(30)), int32(rng.IntN(5) - 1)}
			first, last = min(first, start), max(last, events[i].end)
		}
		want := trace.Split{Total: last - first}
		for tick := first; tick < last; tick++ {
			var on [4]bool
			for _, e := range events {
				on[e.kind] = on[e.kind] || e.start <= tick && tick < e.end
			}
			switch {
			case on[trace.Compute] || on[trace.Memset]:
				want.Computing++
				if on[trace.Communication] {
					want.Overlapped++
				}
			case on[trace.Communication]:
				want.Communication++
			case on[trace.Copy]:
				want.Copy++
			default:
				want.Free++
			}
		}
		if got := New(rank(events...)).Split; got != want {
			t.Fatalf("events %v\n got %+v\nwant %+v", events, got, want)
		}
	}
}

// Leftover work, two whole steps and a stub.
var typical = []event{
	{trace.Compute, 0, 30, capture.None},
	{trace.Compute, 40, 60, 0}, {trace.Compute, 70, 90, 0}, {trace.Communication, 80, 120, 0},
	{trace.Compute, 140, 160, 1}, {trace.Compute, 170, 190, 1}, {trace.Communication, 180, 220, 1},
	{trace.Copy, 260, 262, 2},
}

func TestWindows(t *testing.T) {
	r := New(rank(typical...))
	want := []Window{
		{Number: trace.LeadIn, Start: 0, End: 40, Split: trace.Split{Total: 40, Computing: 30, Free: 10}, Events: 1},
		{Number: 10, Start: 40, End: 140, Split: trace.Split{Total: 100, Computing: 40, Communication: 30, Free: 30, Overlapped: 10}, Events: 3, Complete: true, Usual: true},
		{Number: 11, Start: 140, End: 260, Split: trace.Split{Total: 120, Computing: 40, Communication: 30, Free: 50, Overlapped: 10}, Events: 3, Complete: true, Usual: true},
		{Number: 12, Start: 260, End: 262, Split: trace.Split{Total: 2, Copy: 2}, Events: 1},
	}
	if diff := cmp.Diff(want, r.Windows); diff != "" {
		t.Error(diff)
	}
	if got, want := StepTime([]*Rank{r}), (trace.StepTime{Mean: 110, Median: 110, Min: 100, Max: 120, Count: 2, Samples: 2}); got != want {
		t.Errorf("StepTime = %+v, want %+v", got, want)
	}
}

func TestACaptureWithoutMarksIsOneStep(t *testing.T) {
	r := New(rank(event{trace.Compute, 5, 30, capture.None}, event{trace.Compute, 50, 55, capture.None}))
	if got := StepTime([]*Rank{r}); r.Marked || got.Median != 50 || got.Count != 1 {
		t.Errorf("Marked = %v, StepTime = %+v; want one unmarked step of 50", r.Marked, got)
	}
}

func TestTimeBetweenProfilingWindowsDoesNotCount(t *testing.T) {
	c := rank(event{trace.Compute, 0, 30, 0}, event{trace.Compute, 9000, 9040, 3})
	c.Spans = []capture.Span{{Start: 0, End: 30}, {Start: 9000, End: 9040}}
	if got, want := New(c).Split, (trace.Split{Total: 70, Computing: 70}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestSelectKeepsAStepsFigures(t *testing.T) {
	whole := New(rank(typical...))
	if diff := cmp.Diff(whole.Windows[2:3], New(whole.Select([]int{11})).Windows); diff != "" {
		t.Error(diff)
	}
	if whole.Events.Len() != len(typical) {
		t.Error("Select changed the rank")
	}
	if whole.Select([]int{99}) != nil {
		t.Error("Select found a step that is not there")
	}
}

func TestShortCutsAgreeWithTheWholeUnionAndAllGaps(t *testing.T) {
	rng := rand.New(rand.NewPCG(7, 8))
	for range 500 {
		events := make([]event, 1+rng.IntN(25))
		for i := range events {
			start := time.Duration(rng.IntN(200))
			events[i] = event{trace.Kind(rng.IntN(4)), start, start + time.Duration(rng.IntN(20)), int32(rng.IntN(5) - 1)}
		}
		r := New(rank(events...))
		hiding, computing := r.Hiding(), r.Union(trace.Kind.Computing)
		for _, e := range events {
			if got, want := hiding.Within(e.start, e.end), computing.Within(e.start, e.end); e.kind == trace.Communication && got != want {
				t.Fatalf("%v of %v is hidden, want %v, among %v", got, e, want, events)
			}
		}
		hiding.Release()
		var want []Gap
		for g := range r.Gaps {
			if g.End-g.Start > 5 {
				want = append(want, g)
			}
		}
		if got := slices.Collect(r.GapsOver(5)); !slices.Equal(got, want) {
			t.Fatalf("the long gaps are %v, want %v", got, want)
		}
	}
}
