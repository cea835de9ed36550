package roofline

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/rankbook/rankbook/analysis/device"
	"github.com/rankbook/rankbook/analysis/trace"
)

// round is a device on which a million flops or bytes take a microsecond at the peak, and two as modelled.
func round() *device.Profile {
	p := device.Unrecognised("round")
	p.Matrix[trace.BF16], p.Vector[trace.FP32], p.Bandwidth = 1e12, 1e12, 1e12
	p.Efficiency = device.Efficiency{Compute: 0.5, Memory: 0.5}
	p.Links = []device.Link{{Bandwidth: 1e12, Efficiency: 0.5}}
	return p
}

func TestDominantBoundAndModelledClassifier(t *testing.T) {
	for _, row := range rows(t, "bounds.csv") {
		n := func(key string) float64 { return parseNumber(row[key]) }
		times := Times{Memory: n("memory_us"), Communication: n("communication_us"), MMA: n("mma_us"), GP: n("gp_us")}
		adds := Times{Memory: n("adds_memory_us"), Communication: n("adds_communication_us"), MMA: n("adds_mma_us"), GP: n("adds_gp_us")}
		if times.Bound().String() != row["dominant"] || times.dominant() != adds {
			t.Errorf("case %s: %s adding %+v, want %s adding %+v", row["case"], times.Bound(), times.dominant(), row["dominant"], adds)
		}

		// The same through the classifier, from work that takes those times.
		o := Operator{Usage: Usage{Calls: 1}, Verdict: Verdict{Device: round(), Work: Work{
			Type: trace.BF16, Bytes: times.Memory * 5e5, MatrixFlops: times.MMA * 5e5, VectorOps: times.GP * 5e5,
			Transfer: &Transfer{Collective: trace.Send, Members: []int{0, 1}, Bytes: times.Communication * 5e5},
		}}}
		micros := func(v float64) time.Duration { return time.Duration(v) * time.Microsecond }
		want := []Part{{"memory", micros(adds.Memory)}, {"communication", micros(adds.Communication)}, {"mma", micros(adds.MMA)}, {"gp", micros(adds.GP)}}
		if got := Modelled([]Operator{o}); !slices.Equal(got, want) {
			t.Errorf("case %s: classified as %v, want %v", row["case"], got, want)
		}
	}
}

func TestOperatorFigures(t *testing.T) {
	const us = time.Microsecond
	o := Operator{
		Verdict: Verdict{Device: round(), Work: Work{Type: trace.BF16, MatrixFlops: 10e6, Bytes: 2e6}},
		Usage:   Usage{Calls: 4, Time: 200 * us, Computing: 100 * us}, PerStep: 50 * us,
	}
	if got := o.ModelledOn(o.Device).Value; got != 4*(20+5)*us {
		t.Errorf("modelled %v, want 100 µs", got)
	}
	if got := o.Efficiency().Value; math.Abs(got-0.2) > 1e-12 {
		t.Errorf("efficiency %v, want 0.2", got)
	}
	if o.Gain().Value != 50*us || o.GainPerStep().Value != 25*us || o.Intensity().Value != 5 || o.LatencyLimited() {
		t.Errorf("gain %v, a step %v, intensity %v, latency-limited %v", o.Gain(), o.GainPerStep(), o.Intensity(), o.LatencyLimited())
	}
	if o.Time = 20 * us; math.Abs(o.Efficiency().Value-2) > 1e-12 || o.Gain().Value != 0 {
		t.Errorf("above the peak: efficiency %v, want 2; gain %v, want 0", o.Efficiency(), o.Gain())
	}
	if o.Work.MatrixFlops, o.Work.Bytes = 1e6, 1; !o.LatencyLimited() {
		t.Error("2 µs of work under a fixed cost of 5 is not latency-limited")
	}
	if o.Work.Type = trace.FP8; o.Efficiency().Known || o.ModelledOn(o.Device).Reason != "round has no peak for fp8" {
		t.Errorf("in a type that the device lacks: %v, %v", o.Efficiency(), o.ModelledOn(o.Device))
	}
}
