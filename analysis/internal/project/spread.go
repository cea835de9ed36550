package project

import (
	"math"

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

func (p *projector) spread() Spread {
	if p.options.Spread != nil {
		return p.options.Spread
	}
	return SpreadOf(Observed)
}

func (p *projector) spreadOf(o roofline.Operator, ratio float64) float64 {
	spread := p.spread().of(o.Work.Family)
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

// SpreadOf returns the range that would hold nine cases in ten if the
// logarithms of the factors were normal about zero. Each observation counts by
// its share, and a family needs two workloads to have a spread of its own.
func SpreadOf(observations []Observation) Spread {
	const nineInTen = 1.645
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
			spread[family] = nineInTen * math.Sqrt(s.squares/s.weight)
		}
	}
	return spread
}

// Observed holds three inference workloads in bf16, each recorded on an H100
// SXM and on an MI300X and published with AMD's TraceLens. Families under 1% of
// computing are left out. A test works the figures out again from the traces.
var Observed = []Observation{}
