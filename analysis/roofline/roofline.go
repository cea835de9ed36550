package roofline

import "time"

// Bound is the resource that limits an operator.
type Bound uint8

// The bounds.
const (
	Unknown Bound = iota
	Memory
	Communication
	MMA // the matrix units
	GP  // the general-purpose vector units
)

func (b Bound) String() string { return name(b, "unknown", "memory", "communication", "mma", "gp") }

// MarshalText gives the bound's name.
func (b Bound) MarshalText() ([]byte, error) { return []byte(b.String()), nil }

// Evidence is what a verdict rests on. A larger value is stronger.
type Evidence uint8

// The kinds of evidence.
const (
	NoEvidence Evidence = iota
	ByName              // only a kernel's or an operator's name: a guess
	ByCounters          // the device's pipe counters
	ByShapes            // recorded or borrowed shapes, or an event table's flops and bytes
)

func (e Evidence) String() string { return name(e, "none", "name", "counters", "shapes") }

// MarshalText gives the evidence's name.
func (e Evidence) MarshalText() ([]byte, error) { return []byte(e.String()), nil }

func name[T ~uint8](v T, names ...string) string {
	if int(v) < len(names) {
		return names[v]
	}
	return "invalid"
}

// Family is a kind of operator. An estimator may name one of its own.
type Family string

// The built-in families.
const (
	MatMul      Family = "matmul"
	Attention   Family = "attention"
	Convolution Family = "convolution"
	Norm        Family = "norm"
	Softmax     Family = "softmax"
	Elementwise Family = "elementwise"
	Reduction   Family = "reduction"
	Pooling     Family = "pooling"
	Embedding   Family = "embedding"
	Indexing    Family = "indexing"
	Sorting     Family = "sorting"
	Copy        Family = "copy" // also casts, concatenation, changes of layout and fills
	Optimizer   Family = "optimizer"
	Random      Family = "random"
	Collective  Family = "collective"
	Other       Family = "other"
)

// Matrix reports whether the family's work is mainly matrix products.
func (f Family) Matrix() bool { return f == MatMul || f == Attention || f == Convolution }

// Breakdown divides measured time by bound. Kernels that run at once share
// that time equally, so Memory + MMA + GP + Unknown is the computing time,
// exactly, and all seven parts add up to the total.
type Breakdown struct {
	Memory        time.Duration `json:"memory"`
	MMA           time.Duration `json:"mma"`
	GP            time.Duration `json:"gp"`
	Unknown       time.Duration `json:"unknown"`
	Communication time.Duration `json:"communication"` // the exposed part
	Copy          time.Duration `json:"copy"`
	Free          time.Duration `json:"free"`
}

// Computing returns the time in which kernels compute.
func (b Breakdown) Computing() time.Duration { return b.Memory + b.MMA + b.GP + b.Unknown }

// Total returns the sum of all parts.
func (b Breakdown) Total() time.Duration { return b.Computing() + b.Communication + b.Copy + b.Free }

// Add returns the sum of two breakdowns.
func (b Breakdown) Add(o Breakdown) Breakdown {
	return Breakdown{
		Memory: b.Memory + o.Memory, MMA: b.MMA + o.MMA, GP: b.GP + o.GP, Unknown: b.Unknown + o.Unknown,
		Communication: b.Communication + o.Communication, Copy: b.Copy + o.Copy, Free: b.Free + o.Free,
	}
}

// Coverage divides computing time by the evidence for its bound.
// Shapes + Counters + Name + None is the computing time, exactly.
type Coverage struct {
	Shapes   time.Duration `json:"shapes"`
	Counters time.Duration `json:"counters"`
	Name     time.Duration `json:"name"`
	None     time.Duration `json:"none"`
	// Borrowed is the part of Shapes whose kernels had no operator, and took
	// that of the same kernel sequence elsewhere in the capture.
	Borrowed time.Duration `json:"-"`
}

// Total returns the computing time.
func (c Coverage) Total() time.Duration { return c.Shapes + c.Counters + c.Name + c.None }

// Add returns the sum of two coverages.
func (c Coverage) Add(o Coverage) Coverage {
	return Coverage{c.Shapes + o.Shapes, c.Counters + o.Counters, c.Name + o.Name, c.None + o.None, c.Borrowed + o.Borrowed}
}
