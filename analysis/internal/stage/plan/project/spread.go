package project

import (
	"math"
	"sync"

	"github.com/rankbook/rankbook/analysis/roofline"
)

// Spread says, for each family of operators, by how much its time on another
// vendor's device may differ from what the data sheets predict: the natural
// logarithm of the factor, either way. The key "" stands for any other family.
type Spread map[roofline.Family]float64

// sameOperator is the spread of an operator that was measured on the target with the same shapes.
const sameOperator = 0.05

func (s Spread) of(f roofline.Family) float64 {
	if v, ok := s[f]; ok {
		return v
	}
	return s[""]
}

var crossVendor = sync.OnceValue(func() Spread { return SpreadOf(Observed) })

func (p *projector) spreadOf(o roofline.Operator, ratio float64) float64 {
	spread := crossVendor().of(o.Work.Family)
	if o.Device.Vendor == p.to.device.Vendor {
		return min(spread, math.Abs(math.Log(ratio))/2)
	}
	return spread
}

// Observation is how one family of operators fared in one workload, on a
// second device: its real time over that projected from the first by the data sheets.
type Observation struct {
	Workload string
	Family   roofline.Family
	Factor   float64
	Share    float64 // of the workload's computing on the first device
}

// SpreadOf returns the range that would hold eight cases in ten if the
// logarithms of the factors were normal about zero. Each observation counts by
// its share, and a family needs two workloads to have a spread of its own.
func SpreadOf(observations []Observation) Spread {
	const eightInTen = 1.282
	type sums struct{ squares, weight, workloads float64 }
	byFamily := map[roofline.Family]sums{}
	for _, o := range observations {
		for _, family := range []roofline.Family{o.Family, ""} {
			s := byFamily[family]
			byFamily[family] = sums{s.squares + o.Share*math.Pow(math.Log(o.Factor), 2), s.weight + o.Share, s.workloads + 1}
		}
	}
	spread := Spread{}
	for family, s := range byFamily {
		if s.workloads >= 2 {
			spread[family] = eightInTen * math.Sqrt(s.squares/s.weight)
		}
	}
	return spread
}

// Observed holds three inference workloads in bf16, each recorded on an H100
// SXM and on an MI300X and published with AMD's TraceLens. Families under 1% of
// computing are left out. A test works the figures out again from the traces.
var Observed = []Observation{
	{"bert", "attention", 3.1, 0.122},
	{"bert", "elementwise", 1.8, 0.091},
	{"bert", "indexing", 0.95, 0.032},
	{"bert", "matmul", 0.98, 0.643},
	{"bert", "norm", 1.31, 0.101},
	{"bert", "reduction", 1.19, 0.012},
	{"qwen", "attention", 2.12, 0.085},
	{"qwen", "copy", 0.98, 0.223},
	{"qwen", "elementwise", 1.09, 0.384},
	{"qwen", "matmul", 1.66, 0.282},
	{"qwen", "reduction", 1.24, 0.023},
	{"timesformer", "copy", 0.96, 0.068},
	{"timesformer", "elementwise", 1.14, 0.12},
	{"timesformer", "matmul", 1.54, 0.346},
	{"timesformer", "norm", 1.61, 0.014},
	{"timesformer", "softmax", 0.96, 0.444},
}
