package model

import (
	"math"

	"github.com/rankbook/rankbook/internal/chart/palette"
	"github.com/rankbook/rankbook/internal/text"
)

// Legend implements Plot. A lone series that is no category of time is named by the axis.
func (b *Bars) Legend() []palette.Category {
	if len(b.Series) == 1 && b.Series[0].Key == "" {
		return nil
	}
	categories := make([]palette.Category, len(b.Series))
	for i, s := range b.Series {
		categories[i] = s.Category
	}
	return legendOf(categories)
}

// Each calls f with the ends of every bar, or part of a bar, that has a value.
func (b *Bars) Each(f func(label, series int, from, to float64)) {
	for i := range b.Labels {
		above, below := b.offset(i), 0.0
		for n, s := range b.Series {
			switch v := s.Values[i]; {
			case !Finite(v) || v == 0 || v < 0 && b.Value.Log:
			case !b.Stacked:
				f(i, n, min(0, v), max(0, v))
			case v > 0:
				f(i, n, above, above+v)
				above += v
			default:
				f(i, n, below+v, below)
				below += v
			}
		}
	}
}

func (b *Bars) offset(label int) float64 {
	if b.Offsets == nil {
		return 0
	}
	return b.Offsets[label]
}

// Scale returns the value axis, which includes zero unless it is logarithmic.
func (b *Bars) Scale() Scale {
	if b.Value.Log {
		lo, hi := math.Inf(1), 0.0
		b.Each(func(_, _ int, _, to float64) { lo, hi = min(lo, to), max(hi, to) })
		return b.Value.fit(lo*0.6, hi) // the least bar needs some length too
	}
	var lo, hi float64
	b.Each(func(_, _ int, from, to float64) { lo, hi = min(lo, from), max(hi, to) })
	scale := b.Value.fit(lo, hi)
	if hi > 0 { // the longest bar fills the width
		scale.Max = hi / scale.Divisor
	}
	return scale
}

// Thickness returns the share of its label's room that a bar, or a group of bars, takes.
func (b *Bars) Thickness() float64 {
	if b.Touching {
		return 0.94
	}
	return 0.76
}

// Total returns the sum of the known values at a label.
func (b *Bars) Total(label int) float64 {
	sum := 0.0
	for _, s := range b.Series {
		if Finite(s.Values[label]) {
			sum += s.Values[label]
		}
	}
	return sum
}

// Caption returns what is written in one part of a bar where there is room.
func (b *Bars) Caption(label, series int) string {
	v := b.Series[series].Values[label]
	if b.Shares {
		return text.Percent(v / b.Total(label))
	}
	if b.ShowsTotals() && v == b.Total(label) || b.Touching && len(b.Series) > 1 {
		return ""
	}
	return b.Value.Format(v)
}

// ShowsTotals reports whether each bar has its total written after it.
func (b *Bars) ShowsTotals() bool { return !b.Upright && (b.Stacked || len(b.Series) == 1) }

// End returns the value at which a label's bar ends on the right, and its total as text.
func (b *Bars) End(label int) (at float64, total string) {
	at, total = b.offset(label), text.Unknown
	for _, s := range b.Series {
		if v := s.Values[label]; Finite(v) {
			at, total = at+max(0, v), b.Value.Format(b.Total(label))
		}
	}
	return at, total
}
