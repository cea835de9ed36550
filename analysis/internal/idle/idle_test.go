package idle

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/internal/timeline"
)

const us = time.Microsecond

func TestExplain(t *testing.T) {
	c := &capture.Rank{Loading: []capture.Span{{Start: 600 * us, End: 900 * us}}}
	for _, e := range []struct{ launch, start, end, stream int }{
		{0, 10, 100, 1},
		{20, 102, 200, 1},     // queued: 2 between kernels
		{30, 205, 300, 2},     // 5 for another stream
		{390, 400, 500, 1},    // 100 for the host
		{990, 1000, 1100, 1},  // 300 for input and 200 for the host
		{-1, 1200, 1300, 1},   // 100 with no launch to explain it
		{1390, 3300, 3400, 1}, // 100 for the host, and 1900 after the launch
		{1400, 3400, 3500, 1},
		{3500, 5500, 5600, 1}, // 2000 inside a slow launch call
	} {
		row := capture.NoRow()
		row.Start, row.Dur, row.Stream = time.Duration(e.start)*us, time.Duration(e.end-e.start)*us, int32(e.stream)
		if e.launch >= 0 {
			row.Launch, row.Flags = time.Duration(e.launch)*us, capture.Launched
		}
		c.Events.Append(row)
	}
	want := Report{
		Input: 300 * us, Host: 2400 * us, OtherStream: 5 * us, BetweenKernels: 2 * us, Unexplained: 2000 * us,
		Queue: Queue{MedianDelay: 128500, LongestDelay: 2000 * us, MeanDepth: 0.25, Deepest: 1},
	}
	if diff := cmp.Diff(want, Explain(NewJudge(timeline.New(c)))); diff != "" {
		t.Error(diff)
	}
}

func TestTimeBetweenRecordingsIsNotIdle(t *testing.T) {
	c := &capture.Rank{Spans: []capture.Span{{Start: 0, End: 10 * us}, {Start: time.Second, End: time.Second + 10*us}}}
	for _, span := range c.Spans {
		row := capture.NoRow()
		row.Start, row.Dur, row.Launch, row.Flags = span.Start, 10*us, span.Start, capture.Launched
		c.Events.Append(row)
	}
	if got := Explain(NewJudge(timeline.New(c))); got != (Report{}) {
		t.Errorf("got %+v", got)
	}
}
