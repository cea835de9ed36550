package bounds

import (
	"maps"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/roofline"
	"github.com/rankbook/rankbook/analysis/trace"
)

func TestKernelsThatRunAtOnceShareTheTime(t *testing.T) {
	b := newBuilder()
	b.kernel(none, gemm, 100, at(0))
	b.kernel(none, elementwise, 60, at(70))
	b.kernel(none, "nccl", 50, at(120), b.comm(trace.AllReduce, 0, 0))
	b.kernel(none, "k1", 10, at(200))
	want := roofline.Breakdown{MMA: 70 + 15, Memory: 15 + 30, Unknown: 10, Communication: 40, Free: 30}
	if got := b.judgeOn(t, "H100").Bounds; got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestSharesMatchACountByTheNanosecond(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 300 {
		b := newBuilder()
		b.Steps = make([]capture.Step, 3)
		for range 1 + random.IntN(25) {
			b.kernel(none, []string{gemm, elementwise, "fft", "k1"}[random.IntN(4)], time.Duration(random.IntN(120)), func(r *capture.Row) {
				r.Start, r.Kind, r.Step = time.Duration(random.IntN(500)), trace.Kind(random.IntN(4)), int32(random.IntN(4)-1)
			})
		}
		r := b.judgeOn(t, "H100")
		for w, window := range r.Timeline.Windows {
			got := r.Windows[w]
			if got.Bounds.Computing() != window.Split.Computing || got.Coverage.Total() != window.Split.Computing || got.Bounds.Total() != window.Split.Total {
				t.Fatalf("%+v does not add up to %+v", got, window.Split)
			}
		}
		var exposed time.Duration
		r.shareExposed(func(_, _ int, d time.Duration) { exposed += d })
		if exposed != r.Timeline.Split.Communication {
			t.Fatalf("%v of exposed communication was shared out, want %v", exposed, r.Timeline.Split.Communication)
		}

		counted, events := map[roofline.Bound]float64{}, &b.Events
		for now := range time.Duration(620) {
			var running []int
			for i := range events.Len() {
				if events.Kind[i].Computing() && events.Start[i] <= now && now < events.End(i) {
					running = append(running, i)
				}
			}
			for _, i := range running {
				counted[r.Bound(i)] += 1 / float64(len(running))
			}
		}
		for bound, want := range counted {
			// Each of up to 50 stretches between starts and ends hands out a few odd nanoseconds.
			if got := *partOf(&r.Bounds, bound); math.Abs(float64(got)-want) > 25 {
				t.Fatalf("%s has %d ns, want about %.1f", bound, got, want)
			}
		}
	}
}

func TestASummaryIsAllUnknown(t *testing.T) {
	b := newBuilder()
	b.Summary = []capture.StepSummary{{Step: none, Split: trace.Split{Total: 100, Computing: 60, Communication: 30, Free: 10}}}
	r := b.judgeOn(t, "")
	if r.Bounds != (roofline.Breakdown{Unknown: 60, Communication: 30, Free: 10}) || r.Coverage != (roofline.Coverage{None: 60}) {
		t.Errorf("got %+v and %+v", r.Bounds, r.Coverage)
	}
}

func TestAnnotationsAndGathers(t *testing.T) {
	b := newBuilder()
	model := b.scope(none, "model")
	inner := b.scope(b.scope(model, "block"), "model")
	gather := b.scope(b.scope(model, "FSDP::all_gather (layers.0)"), "nccl:_all_gather_base")
	b.kernel(none, gemm, 100, within(model))
	b.kernel(none, "nccl", 50, at(80), within(gather), b.comm(trace.AllGather, 0, 0))
	b.kernel(none, elementwise, 20, within(inner))
	b.kernel(none, "nccl", 7, within(b.scope(none, "nccl:all_reduce")), b.comm(trace.AllReduce, 0, 0))
	r := b.judgeOn(t, "H100")
	want := Groups{
		"model":                       {roofline.Breakdown{MMA: 100, Memory: 20, Communication: 30}, 120},
		"block":                       {roofline.Breakdown{Memory: 20}, 0},
		"FSDP::all_gather (layers.0)": {roofline.Breakdown{Communication: 30}, 30},
		"":                            {roofline.Breakdown{Communication: 7}, 7},
	}
	if got := r.ByAnnotation(); !maps.Equal(got, want) {
		t.Errorf("got %+v\nwant %+v", got, want)
	}
	if got := r.FSDPGathers(); !maps.Equal(got, map[string]Gather{"layers.0": {Calls: 1, Time: 50, Exposed: 30}}) {
		t.Errorf("gathers: %+v", got)
	}
}
