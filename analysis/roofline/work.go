package roofline

import (
	"math"
	"time"

	"github.com/rankbook/rankbook/analysis/device"
	"github.com/rankbook/rankbook/analysis/trace"
)

// Work is what one call of an operator has to do, on any device.
type Work struct {
	Family Family
	// MatrixFlops counts matrix products, a multiply-add as 2. VectorOps counts all other arithmetic.
	MatrixFlops, VectorOps float64
	// Bytes is each input read once and each output written once.
	Bytes float64
	// Type is the data type of the arithmetic.
	Type trace.DType
	// Transfer is the operator's communication, if it has any. A job sets it on
	// collectives, and ignores it in the work of an operator that computes.
	Transfer *Transfer
	// Note names anything that the count assumes, such as "taken to be causal".
	Note string
}

// Transfer is one member's part in a collective.
type Transfer struct {
	Collective trace.Collective
	Members    []int   // global ranks
	Bytes      float64 // going in
}

// Flops returns all the arithmetic.
func (w Work) Flops() float64 { return w.MatrixFlops + w.VectorOps }

// Known reports whether anything was counted.
func (w Work) Known() bool { return w.Flops() > 0 || w.Bytes > 0 || w.Transfer != nil }

// Times is how long each resource needs for some work. They are in seconds,
// since a small operator needs less than a nanosecond.
type Times struct {
	Memory, Communication, MMA, GP float64
	Fixed                          float64
}

// On models the work on a device, at the share of each peak that the profile
// calls attainable. It returns false if nothing was counted, or if the profile
// lacks a peak that the work needs, as for a data type that the device does not have.
func (w Work) On(p *device.Profile) (Times, bool) {
	if !p.Known() || !w.Known() {
		return Times{}, false
	}
	t := Times{Memory: w.Bytes / (p.Bandwidth * p.Efficiency.Memory), Fixed: p.Fixed.Vector.Seconds()}
	if w.MatrixFlops > 0 {
		peak, ok := p.MatrixPeak(w.Type)
		if !ok {
			return Times{}, false
		}
		t.MMA, t.Fixed = w.MatrixFlops/(peak*p.Efficiency.Compute), p.Fixed.Matrix.Seconds()
	}
	if w.VectorOps > 0 {
		peak, ok := p.VectorPeak(w.Type)
		if !ok {
			return Times{}, false
		}
		t.GP = w.VectorOps / (peak * p.Efficiency.Compute)
	}
	if c := w.Transfer; c != nil {
		link, _ := p.LinkFor(c.Members)
		d, ok := link.Time(c.Collective, len(c.Members), c.Bytes)
		if !ok {
			return Times{}, false
		}
		t.Communication, t.Fixed = d.Seconds(), p.Fixed.Communication.Seconds()
	}
	return t, true
}

// Busy returns the seconds that the busiest resource needs.
func (t Times) Busy() float64 { return max(t.Memory, t.Communication, t.MMA+t.GP) }

// Total returns the modelled time of one call, in seconds: Busy and the fixed cost.
func (t Times) Total() float64 { return t.Busy() + t.Fixed }

// Bound returns the dominant bound: the largest of memory, communication and
// compute, with ties going in that order.
func (t Times) Bound() Bound {
	switch busy := t.Busy(); {
	case !(busy > 0):
		return Unknown
	case t.Memory == busy:
		return Memory
	case t.Communication == busy:
		return Communication
	case t.MMA >= t.GP:
		return MMA
	}
	return GP
}

// fromSeconds rounds to nanoseconds, stopping short of overflow.
func fromSeconds(s float64) time.Duration { return time.Duration(math.Round(min(s*1e9, 1<<61))) }
