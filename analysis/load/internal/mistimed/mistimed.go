// Package mistimed finds the events whose times cannot be true. One of them,
// such as a start that was never filled in, would stretch a step over years.
package mistimed

import (
	"slices"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/capture"
)

const (
	day  = 24 * time.Hour
	year = 365 * day
)

// Bounds returns the time within which the true ones lie among a rank's n
// events. It leaves out a few that are over a day from the rest, and further
// than the rest last; and any number that are over a year from the middle one.
// Times must lie within 2^62 ns of zero.
func Bounds(n int, event func(i int) capture.Span) capture.Span {
	if n == 0 {
		return capture.Span{}
	}
	starts, ends := make([]time.Duration, n), make([]time.Duration, n)
	for i := range n {
		e := event(i)
		starts[i], ends[i] = e.Start, e.End
	}
	slices.Sort(starts)
	slices.Sort(ends)
	middle, few := starts[n/2], min(max(2, n/100), n/4)
	first, last := max(starts[few], middle-year), min(ends[n-1-few], middle+year)
	margin := max(day, last-first)
	return capture.Span{Start: max(first-margin, middle-year), End: min(last+margin, middle+year)}
}
