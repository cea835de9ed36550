package model

import (
	"github.com/rankbook/rankbook/internal/chart/palette"
	"math"
	"slices"
)

// Legend implements Plot. A heat map draws its own colour scale.
func (h *Heat) Legend() []palette.Category { return nil }

// Range returns the values at the two ends of the colour scale. It spans at
// least a tenth of the largest value, so that noise does not look like a fault.
func (h *Heat) Range() (lo, hi float64) {
	lo, hi = math.Inf(1), math.Inf(-1)
	for _, cell := range h.Cells {
		if Finite(cell.Value) {
			lo, hi = min(lo, cell.Value), max(hi, cell.Value)
		}
	}
	if lo > hi || lo == 0 && hi == 0 {
		return 0, 1
	}
	return lo, max(hi, lo+math.Abs(hi)/10)
}

// HasMissing reports whether any cell lacks a value.
func (h *Heat) HasMissing() bool {
	return slices.ContainsFunc(h.Cells, func(c Cell) bool { return !Finite(c.Value) })
}
