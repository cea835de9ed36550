package model

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/internal/chart/palette"
)

func TestAxisFit(t *testing.T) {
	for _, c := range []struct {
		axis         Axis
		lo, hi       float64
		title, ticks string
	}{
		{Axis{Title: "Time", Unit: table.Duration}, 0, 37e6, "Time (ms)", "0 5 10 15 20 25 30 35 40"},
		{Axis{Title: "Time", Unit: table.Duration}, -3e9, 9e9, "Time (s)", "-4 -2 0 2 4 6 8 10"},
		{Axis{Title: "Use", Unit: table.Share}, 0, 0.007, "Use (%)", "0 0.1 0.2 0.3 0.4 0.5 0.6 0.7"},
		{Axis{Title: "Size", Unit: table.Bytes}, 0, 3 << 30, "Size (GiB)", "0 0.5 1 1.5 2 2.5 3"},
		{Axis{Title: "Step", Unit: table.Index}, 10, 12, "Step", "10 11 12"},
		{Axis{Title: "Step", Unit: table.Index}, 10, 10, "Step", "9 10 11"},
		{Axis{Title: "Calls", Unit: table.Count}, 0, 0, "Calls", "0 1"},
		{Axis{Title: "Rate", Unit: table.FlopRate, Log: true}, 3e10, 9.89e14, "Rate (TFLOP/s)", "0.01 0.1 1 10 100 1,000"},
	} {
		s := c.axis.fit(c.lo, c.hi)
		var labels []string
		for _, tick := range s.Ticks() {
			labels = append(labels, tick.Label)
		}
		if got := strings.Join(labels, " "); s.Title != c.title || got != c.ticks {
			t.Errorf("%v to %v: %q with ticks %s, want %q with %s", c.lo, c.hi, s.Title, got, c.title, c.ticks)
		}
	}
}

func TestBarsStackBothWaysAndSkipUnknowns(t *testing.T) {
	b := &Bars{Labels: []string{"a", "b"}, Stacked: true, Value: Axis{Unit: table.Number}, Series: []Series{
		{Values: []float64{2, math.NaN()}}, {Values: []float64{-1, math.NaN()}}, {Values: []float64{3, math.Inf(1)}},
	}}
	var got [][2]float64
	b.Each(func(_, _ int, from, to float64) { got = append(got, [2]float64{from, to}) })
	if want := [][2]float64{{0, 2}, {-1, 0}, {2, 5}}; !slices.Equal(got, want) {
		t.Errorf("parts = %v, want %v", got, want)
	}
	if at, total := b.End(0); at != 5 || total != "4.00" {
		t.Errorf("End(0) = %v, %q", at, total)
	}
	if _, total := b.End(1); total != "–" {
		t.Errorf("a bar of unknowns has the total %q", total)
	}
}

func TestHeatRangeDoesNotMagnifyNoise(t *testing.T) {
	for _, c := range []struct{ a, b, lo, hi float64 }{{99, 100, 99, 109}, {50, 100, 50, 100}, {0, 0, 0, 1}, {7, math.NaN(), 7, 7.7}} {
		h := &Heat{Cells: []Cell{{Value: c.a}, {Value: c.b}}}
		if lo, hi := h.Range(); lo != c.lo || hi != c.hi {
			t.Errorf("%v and %v: range %v to %v, want %v to %v", c.a, c.b, lo, hi, c.lo, c.hi)
		}
	}
}

func TestLegendGivesGuessesOneEntry(t *testing.T) {
	got := legendOf([]palette.Category{palette.MMA, palette.MMA.Guessed(), palette.Memory.Guessed(), palette.Free})
	if want := []palette.Category{palette.MMA, palette.Memory, palette.Free, palette.ByName}; !slices.Equal(got, want) {
		t.Errorf("legend = %v, want %v", got, want)
	}
}
