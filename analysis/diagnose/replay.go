package diagnose

import (
	"time"

	"github.com/rankbook/rankbook/analysis/table"
)

// Replay says how well the replay fits the capture, and what stragglers cost.
type Replay struct {
	// Measured and Replayed are the mean step time of the ranks and steps in
	// the replay: as recorded, and as rebuilt with nothing changed.
	Measured table.Maybe[time.Duration] `json:"measured_ns"`
	Replayed table.Maybe[time.Duration] `json:"replayed_ns"`
	// Error is Replayed / Measured - 1.
	Error table.Maybe[float64] `json:"error"`
	// Slowdown is the replayed time with recorded durations over that with
	// typical ones, idle gaps removed in both. It needs two ranks that communicate.
	Slowdown table.Maybe[float64] `json:"straggler_slowdown"`
	// Ranks and Steps count those replayed.
	Ranks int `json:"ranks"`
	Steps int `json:"steps"`
	// Caveats says what a poor fit or missing ranks do to the savings, a sentence each.
	Caveats []string `json:"caveats"`
}

// Table returns the figures as one row.
func (r Replay) Table() *table.Table {
	t := table.New("Replay",
		table.Column{Name: "ranks", Unit: table.Count, NoSum: true, Help: "Ranks in the replay."},
		table.Column{Name: "steps", Unit: table.Count, NoSum: true, Help: "Usual steps in the replay."},
		table.Column{Name: "measured", Unit: table.Duration, NoSum: true, Help: "Mean step time as recorded."},
		table.Column{Name: "replayed", Unit: table.Duration, NoSum: true, Help: "Mean step time as rebuilt from dependencies."},
		table.Column{Name: "error", Unit: table.Share, Help: "Replayed over measured, less one."},
		table.Column{Name: "straggler_slowdown", Unit: table.Number, Help: "Step time with recorded durations over that with typical ones, without idle gaps."},
	)
	t.Add(r.Ranks, r.Steps, r.Measured, r.Replayed, r.Error, r.Slowdown)
	for i, c := range r.Caveats {
		if i > 0 {
			t.Note += " "
		}
		t.Note += c
	}
	return t
}

// Change describes a what-if. The zero value changes nothing.
type Change struct {
	// NoStragglers fixes every straggler finding at once.
	NoStragglers bool
	// PerfectOverlap hides transfers under computing, as far as there is
	// computing to hide them under. Waiting for other ranks remains.
	PerfectOverlap bool
	// Communication multiplies the time of every transfer: 0.5 is a network
	// twice as fast. Zero leaves it as it is.
	Communication float64
}
