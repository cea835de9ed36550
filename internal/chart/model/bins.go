package model

import (
	"math"

	"github.com/rankbook/rankbook/analysis/table"
)

// Bins divides an axis for a histogram.
type Bins struct {
	Title string
	// Edges holds where each bin begins, in base units, and Labels the same as
	// text. A bin ends just short of the next; the last one holds the largest value.
	Edges  []float64
	Labels []string
}

// Bins returns about as many bins of round width as suit n values from lo to hi.
// On a log axis, where lo must be over zero, they are of one ratio.
func (a Axis) Bins(lo, hi float64, n int) Bins {
	const fewest, most = 10, 40
	wanted := max(fewest, min(most, 2*math.Sqrt(float64(n))))
	if a.Log {
		return a.logBins(lo, hi, wanted)
	}
	divisor, unit := multiple(a.Unit, max(math.Abs(lo), math.Abs(hi)))
	b := Bins{Title: titleWith(a.Title, unit)}
	// A bin is never so narrow that its label cannot tell it from the next.
	step := roundStep(max(hi/wanted-lo/wanted, math.Abs(hi)*1e-9, 1e-300) / divisor)
	if a.Unit == table.Index || a.Unit == table.Count || hi == 0 && lo == 0 {
		step = max(1, step)
	}
	for i := math.Floor(lo/divisor/step + 1e-6); i <= hi/divisor/step+1e-6; i++ {
		// A value on an edge must not fall short of it by the rounding of the product.
		b.Edges, b.Labels = append(b.Edges, (i-1e-6)*step*divisor), append(b.Labels, tickLabel(i*step))
	}
	return b
}

func (a Axis) logBins(lo, hi, wanted float64) Bins {
	base := 10.0
	if a.Unit == table.Bytes {
		base = 2 // sizes cluster on powers of two
	}
	from, to := math.Log(lo)/math.Log(base), math.Log(hi)/math.Log(base)
	step := 1.0 / 8
	for (to-from)/step > wanted {
		step *= 2
	}
	b := Bins{Title: a.Title + " (log scale)"}
	for i := math.Floor(from/step + 1e-9); i <= to/step+1e-9; i++ {
		b.Edges, b.Labels = append(b.Edges, math.Pow(base, (i-1e-9)*step)), append(b.Labels, a.Format(math.Pow(base, i*step)))
	}
	return b
}
