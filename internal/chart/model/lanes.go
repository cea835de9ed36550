package model

import (
	"github.com/rankbook/rankbook/internal/chart/palette"
	"slices"
	"time"
)

// Legend implements Plot.
func (l *Lanes) Legend() []palette.Category {
	legend := legendOf(l.Kinds)
	for _, lane := range l.Lanes {
		if slices.ContainsFunc(lane.Spans, func(s Span) bool { return s.Critical }) {
			return append(legend, palette.Critical)
		}
	}
	return legend
}

// Scale returns the time axis, which ends with the last span.
func (l *Lanes) Scale() Scale {
	end := time.Duration(1)
	for _, lane := range l.Lanes {
		for _, s := range lane.Spans {
			end = max(end, s.Start+s.Length)
		}
	}
	scale := l.Time.fit(0, float64(end))
	scale.Max = float64(end) / scale.Divisor
	return scale
}
