package load

import (
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/internal/testenv"
)

func readCaptures(t *testing.T, o Options, paths ...string) []*capture.Rank {
	t.Helper()
	set, err := read(t, o, paths...)
	must(t, err)
	return set.Ranks
}

// openAt names the spans that a thread has open at a time, outermost first.
func openAt(h *capture.HostSide, thread int16, at time.Duration) (names []string) {
	for i, s := range h.Spans {
		if s.Thread == thread && s.Start <= at && at < s.End {
			names = append(names, h.Name(i))
		}
	}
	return names
}

// The counts are of the rows of PYTORCH_API and CANN_API, and of the ranges of the processes Python and CANN in trace_view.json.
func TestEveryHostSpanOfAscendIsRead(t *testing.T) {
	for name, want := range map[string]int{"2rank-db-level1": 6339, "2rank-text-level1": 6335, "2rank-text-level0": 4920} {
		got := 0
		for _, r := range readCaptures(t, Options{AllHostSpans: true}, testenv.Shared(t, "traces/ascend/"+name)) {
			got += len(r.HostSide.Spans)
		}
		if got != want {
			t.Errorf("%s has %d spans, want %d", name, got, want)
		}
	}
}

func TestKeptSpansExplainIdleTimeAsAllWould(t *testing.T) {
	for _, name := range []string{
		"kineto/alexnet-cold", "kineto/h100-bert", "kineto/mi250", "kineto/sglang-decode", "kineto/sampled-2of128", "kineto/torchrec-allocator",
		"ascend/2rank-db-level1", "ascend/2rank-text-level1",
	} {
		t.Run(filepath.Base(name), func(t *testing.T) {
			path := testenv.Shared(t, "traces/"+name)
			r, all := readCaptures(t, Options{}, path)[0], readCaptures(t, Options{AllHostSpans: true}, path)[0]
			h, e := &r.HostSide, &r.Events
			if len(h.Spans)+h.Omitted != len(all.HostSide.Spans) || all.HostSide.Omitted > 0 {
				t.Fatalf("%d spans and %d omitted of %d", len(h.Spans), h.Omitted, len(all.HostSide.Spans))
			}
			for i, s := range h.Spans {
				if s.Parent == capture.None {
					continue
				}
				if p := h.Spans[s.Parent]; p.Thread != s.Thread || s.Start < p.Start || s.End > p.End {
					t.Fatalf("%s is not inside its parent %s", h.Name(i), h.Name(int(s.Parent)))
				}
			}
			busyUntil, compared := e.End(0), 0
			for i := 1; i < e.Len() && compared < 300; i++ {
				if late := e.Launch[i] - busyUntil; e.Flags[i]&capture.Launched != 0 && late > 0 && e.Start[i]-busyUntil > 5*time.Microsecond {
					compared++
					at := busyUntil + late/2
					if got, want := openAt(h, e.Thread[i], at), openAt(&all.HostSide, e.Thread[i], at); !slices.Equal(got, want) {
						t.Fatalf("before event %d the host is in %q, want %q", i, got, want)
					}
				}
				busyUntil = max(busyUntil, e.End(i))
			}
			if compared == 0 {
				t.Error("no launch was late")
			}
		})
	}
}
