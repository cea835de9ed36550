package analysis_test

import (
	"fmt"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/rankbook/rankbook/analysis"
	"github.com/rankbook/rankbook/analysis/diagnose"
	"github.com/rankbook/rankbook/analysis/internal/analyse"
	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/internal/sketch"
	"github.com/rankbook/rankbook/analysis/internal/stage/diagnosis"
	"github.com/rankbook/rankbook/analysis/trace"
)

// lockstepCapture makes ranks of 20,000 events in four steps. Every tenth event is
// an all-reduce among eight ranks, every hundredth one among all, and rank 3 is 20% slow.
func lockstepCapture(ranks int) *capture.Set {
	const events, steps, kernel, slowKernel, transfer = 20_000, 4, 100 * time.Microsecond, 120 * time.Microsecond, 200 * time.Microsecond
	everyone := make([]int, ranks)
	for i := range everyone {
		everyone[i] = i
	}
	set := &capture.Set{}
	for id := range ranks {
		r := &capture.Rank{
			ID: id, World: ranks, Format: sketch.FrameworkTrace, Names: []string{"sm90_gemm", "vectorized_elementwise_kernel", "ncclDevKernel_AllReduce"},
			Groups: []capture.Group{
				{Name: fmt.Sprint("tp", id/8), Description: "TENSOR_MODEL_PARALLEL_GROUP", Size: 8, Members: everyone[id/8*8 : id/8*8+8]},
				{Name: "all", Description: "default_pg", Size: ranks, Members: everyone},
			},
		}
		for group := range r.Groups {
			comm := capture.NoComm()
			comm.Group, comm.Collective, comm.In = int32(group), trace.AllReduce, 1<<20
			r.Comms = append(r.Comms, comm)
		}
		for step := range steps {
			r.Steps = append(r.Steps, capture.Step{Number: step})
		}
		own, inGroup := kernel, kernel
		if id < 8 {
			inGroup = slowKernel
		}
		if id == 3 {
			own = slowKernel
		}
		var now time.Duration
		for i := range events {
			row := capture.NoRow()
			row.Start, row.Step = now, int32(i*steps/events)
			switch {
			case i%100 == 99:
				row.Kind, row.Name, row.Comm, row.Dur = trace.Communication, 2, 1, time.Duration(i/100+1)*10*(9*slowKernel+transfer)-now
			case i%10 == 9:
				row.Kind, row.Name, row.Comm, row.Dur = trace.Communication, 2, 0, 9*(inGroup-own)+transfer
			default:
				row.Name, row.Dur = int32(min(i%3, 1)), own
			}
			now += row.Dur
			r.Events.Append(row)
		}
		r.Events.Sort()
		set.Ranks = append(set.Ranks, r)
	}
	return set
}

// BenchmarkDiagnosis shows that the cost for each event does not grow with the job.
func BenchmarkDiagnosis(b *testing.B) {
	for _, ranks := range []int{16, 128, 1024} {
		b.Run(fmt.Sprint(ranks, " ranks"), func(b *testing.B) {
			j, err := analyse.Run(b.Context(), lockstepCapture(ranks), analysis.Options{})
			if err != nil {
				b.Fatal(err)
			}
			heap := func() float64 {
				var m runtime.MemStats
				runtime.GC()
				runtime.ReadMemStats(&m)
				return float64(m.HeapAlloc)
			}
			r := analyse.Results(j)
			r.Diagnosis = nil
			before := heap()
			b.ReportAllocs()
			for b.Loop() {
				if r.Diagnosis, err = diagnosis.Run(b.Context(), r.ForDiagnosis(), diagnosis.Options{}); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*ranks*20_000), "ns/event")
			b.ReportMetric((heap()-before)/(1<<20), "MiB-kept")
			if !slices.ContainsFunc(r.Diagnosis.Findings, func(f diagnose.Finding) bool { return f.Kind == diagnose.SlowRank }) {
				b.Errorf("found %v", r.Diagnosis.Findings)
			}
		})
	}
}
