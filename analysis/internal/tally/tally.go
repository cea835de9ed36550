// Package tally adds up times of which some may be unknown.
package tally

import (
	"time"

	"github.com/rankbook/rankbook/analysis/table"
)

// AloneInGroup is the one reason for an unknown wait that does not make a sum a lower bound: there was nobody to wait for.
const AloneInGroup = "the group has one member"

// Time is a running sum. Reason is that of the first unknown term.
type Time struct {
	Sum, Least     time.Duration
	Known, Unknown int
	Reason         string
}

// Add counts one more term.
func (t *Time) Add(v table.Maybe[time.Duration]) {
	if !v.Known {
		if t.Unknown++; t.Reason == "" {
			t.Reason = v.Reason
		}
		return
	}
	if t.Known == 0 || v.Value < t.Least {
		t.Least = v.Value
	}
	t.Known++
	t.Sum += v.Value
}

// Whole is the sum, unless a term is unknown.
func (t *Time) Whole() table.Maybe[time.Duration] {
	if t.Unknown > 0 {
		return table.Unknown[time.Duration](t.Reason)
	}
	return table.Known(t.Sum)
}

// AtLeast is the sum of the known terms, unless all are unknown.
func (t *Time) AtLeast() table.Maybe[time.Duration] {
	if t.Known == 0 {
		return t.Whole()
	}
	return table.Known(t.Sum)
}
