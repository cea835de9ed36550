package screen

import (
	"slices"
	"testing"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/capture"
)

const ms = time.Millisecond

// steady returns steps of 40 ms, each of four events.
func steady(steps int) (rows []capture.Row) {
	for i := range 4 * steps {
		row := capture.NoRow()
		row.Start, row.Dur, row.Step = 1000*time.Hour+time.Duration(i)*10*ms, 9*ms, int32(i/4)
		rows = append(rows, row)
	}
	return rows
}

type change func([]capture.Row) []capture.Row

// shifted moves the events from one up to another.
func shifted(from, to int, by time.Duration) change {
	return func(rows []capture.Row) []capture.Row {
		for i := from; i < to; i++ {
			rows[i].Start += by
		}
		return rows
	}
}

func edited(i int, edit func(*capture.Row)) change {
	return func(rows []capture.Row) []capture.Row {
		edit(&rows[i])
		return rows
	}
}

func TestPolicy(t *testing.T) {
	for name, c := range map[string]struct {
		steps  int
		change change
		want   Tally
	}{
		"an hour late":                   {6, shifted(9, 10, time.Hour), Tally{Mistimed: 1}},
		"an hour early":                  {6, shifted(9, 10, -time.Hour), Tally{Mistimed: 1}},
		"an hour late in the last step":  {6, shifted(22, 23, time.Hour), Tally{Mistimed: 1}},
		"a minute late in the only step": {1, shifted(2, 3, time.Minute), Tally{Mistimed: 1}},
		"two seconds late, out of order": {6, shifted(9, 10, 2*time.Second), Tally{Mistimed: 1}},
		"many, years off":                {6, shifted(0, 8, -400*limits.day), Tally{Mistimed: 8}},
		"an hour long":                   {6, edited(9, func(r *capture.Row) { r.Dur = time.Hour }), Tally{Mistimed: 1}},
		"a minute long, and overtaken":   {6, edited(9, func(r *capture.Row) { r.Dur = time.Minute }), Tally{Mistimed: 1}},
		"late, but not its launch": {6, edited(23, func(r *capture.Row) {
			r.Launch, r.Flags, r.Start = r.Start, capture.Launched, r.Start+time.Hour
		}), Tally{Mistimed: 1}},
		"twice": {6, func(rows []capture.Row) []capture.Row { return slices.Repeat(rows, 2) }, Tally{Repeated: 24}},

		"a pause between steps":           {6, shifted(12, 24, time.Hour), Tally{}},
		"a pause before the last step":    {6, shifted(20, 24, time.Hour), Tally{}},
		"a pause within a step":           {6, shifted(14, 24, time.Hour), Tally{}},
		"steps sampled days apart":        {6, shifted(20, 24, 3*limits.day), Tally{}},
		"a stall before the last event":   {6, shifted(23, 24, 5*time.Second), Tally{}},
		"a long checkpoint at the end":    {6, edited(23, func(r *capture.Row) { r.Dur = time.Minute }), Tally{}},
		"a long wait for the other ranks": {6, edited(0, func(r *capture.Row) { r.Start, r.Dur = r.Start-time.Minute, r.Dur+time.Minute }), Tally{}},
		"late with its launch": {6, edited(23, func(r *capture.Row) {
			r.Launch, r.Flags, r.Start = r.Start+time.Hour, capture.Launched, r.Start+time.Hour
		}), Tally{}},
		"the same on another stream": {6, func(rows []capture.Row) []capture.Row {
			return edited(0, func(r *capture.Row) { r.Stream = 1 })(append(rows, rows[0]))
		}, Tally{}},
	} {
		r, rows := new(capture.Rank), c.change(steady(c.steps))
		for n := range c.steps {
			r.Steps = append(r.Steps, capture.Step{Number: n})
		}
		for _, row := range rows {
			r.Events.Append(row)
		}
		r.Events.Sort()
		var got Tally
		if got.Rank(r); got != c.want || r.Events.Len() != len(rows)-got.Mistimed-got.Repeated {
			t.Errorf("%s: %+v leaves %d events, want %+v", name, got, r.Events.Len(), c.want)
		}
	}
}
