// Package device describes accelerators: how fast they compute, how fast their
// memory and links move data, and how much of that real work attains.
//
// Every figure is for one device as a rank sees it, which is one die of a
// package of two. Rates are dense, without sparsity, and links count one
// direction. Get a built-in profile or read a user's file with Lookup, or let
// Detect recognise the part that a trace names.
//
// # The time of a collective
//
// For n members that each put in M bytes, take the slowest level of link that the group spans,
// with ranks filling nodes in order. Its latency is a, and B is its bandwidth times its
// efficiency. On a mesh of m devices, B is scaled by (n − 1)/(m − 1). With h = min(n − 1, log₂
// n):
//
//	all-reduce               min(2(n − 1)a + 2(n − 1)M/(nB), 2a log₂ n + 2M/B)
//	all-gather, gather       ha + (n − 1)M/B
//	reduce-scatter, scatter  ha + (n − 1)M/(nB)
//	all-to-all               ha + max(bytes sent to others, bytes received from others)/B
//	broadcast, reduce        ha + M/B
//	barrier                  2ha
//	send, receive            a + M/B
//
// The time is unknown for a group that reaches past the levels that the profile has.
package device

import (
	"maps"
	"slices"
	"time"

	"github.com/rankbook/rankbook/analysis/trace"
)

// Profile holds one accelerator's figures. That of an unrecognised device has
// a name and no peaks: see Known.
type Profile struct {
	Name    string
	Aliases []string // other names that Lookup accepts
	Vendor  string

	// Matrix and Vector hold the peak operations a second of each kind of unit,
	// by data type. MatrixPeak and VectorPeak know what stands in for a missing one.
	Matrix, Vector map[trace.DType]float64
	// MemoryBytes is the nominal size of the memory, or 0 when unknown.
	MemoryBytes float64
	// Bandwidth is the memory's peak, in bytes a second.
	Bandwidth float64
	// Links lists the levels of the interconnect, nearest first. A level whose
	// figures are not known is absent.
	Links []Link

	Efficiency Efficiency
	Fixed      FixedCost

	// Unverified names the figures that no source confirms, and Derived those
	// worked out from another figure or taken from a twin part. Both use the
	// keys of a device file, such as "matrix_tflops.fp8" or "links.network".
	Unverified, Derived []string
	Sources             []string
	Note                string

	signature signature
}

// Efficiency is the share of a peak that well-tuned work attains. Each Link has its own.
type Efficiency struct{ Compute, Memory float64 }

// FixedCost is what one operation takes however little it does.
type FixedCost struct{ Matrix, Vector, Communication time.Duration }

// Known reports whether the profile has peaks.
func (p *Profile) Known() bool { return p != nil && p.Bandwidth > 0 }

// Clone returns a copy that can be changed, as for a what-if.
func (p *Profile) Clone() *Profile {
	c := *p
	c.Matrix, c.Vector = maps.Clone(p.Matrix), maps.Clone(p.Vector)
	c.Links = slices.Clone(p.Links)
	for _, list := range []*[]string{&c.Aliases, &c.Unverified, &c.Derived, &c.Sources} {
		*list = slices.Clone(*list)
	}
	return &c
}

// MatrixPeak returns the peak rate of matrix products in a data type, and
// false if the device cannot do them in that type or its rate is not known.
// Without a tf32 mode they run as fp32, and without a matrix mode for fp32 or
// fp64 they run on the vector unit.
func (p *Profile) MatrixPeak(t trace.DType) (float64, bool) {
	if p == nil {
		return 0, false
	}
	t = realType(t)
	if rate := p.Matrix[t]; rate > 0 {
		return rate, true
	}
	switch t {
	case trace.TF32:
		return p.MatrixPeak(trace.FP32)
	case trace.FP32, trace.FP64:
		return p.Vector[t], p.Vector[t] > 0
	}
	return 0, false
}

// VectorPeak returns the peak rate of other arithmetic in a data type. Types
// without a rate of their own, integers among them, get that of fp32.
func (p *Profile) VectorPeak(t trace.DType) (float64, bool) {
	if p == nil {
		return 0, false
	}
	if rate := p.Vector[realType(t)]; rate > 0 {
		return rate, true
	}
	return p.Vector[trace.FP32], p.Vector[trace.FP32] > 0
}

func realType(t trace.DType) trace.DType {
	switch t {
	case trace.Complex64:
		return trace.FP32
	case trace.Complex128:
		return trace.FP64
	}
	return t
}

// DevicesPerNode returns the usual number of devices in one machine, or 0 when unknown.
func (p *Profile) DevicesPerNode() int {
	if p == nil || len(p.Links) == 0 {
		return 0
	}
	node := slices.IndexFunc(p.Links, func(l Link) bool { return l.Name == "node" })
	return p.Links[max(node, 0)].Devices
}

func (p *Profile) String() string { return p.Name }

// Unrecognised returns the profile of a device of which only a name, or nothing, is known.
func Unrecognised(name string) *Profile {
	p := blank()
	if p.Name = name; name == "" {
		p.Name = "unknown"
	}
	return p
}

const defaultLinkEfficiency = 0.7

func blank() *Profile {
	return &Profile{
		Matrix: map[trace.DType]float64{}, Vector: map[trace.DType]float64{},
		Efficiency: Efficiency{Compute: 0.7, Memory: 0.6},
		Fixed:      FixedCost{Matrix: 5 * time.Microsecond, Vector: 2 * time.Microsecond, Communication: 10 * time.Microsecond},
	}
}

// rateTypes are the types that a device may have a rate for, in the order shown.
var rateTypes = []trace.DType{trace.FP64, trace.FP32, trace.TF32, trace.BF16, trace.FP16, trace.FP8, trace.Int8, trace.FP4}
