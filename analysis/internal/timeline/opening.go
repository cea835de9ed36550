package timeline

import (
	"slices"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/internal/stats"
)

// openingEvents returns, for each step, the event with which it opens on the
// device, or None.
//
// Steps must open at like points. A stream that prefetches begins a step's
// copies and exchanges while the main stream is still deep in the step before,
// and how much earlier depends on how far the host has run ahead. So a step
// opens with its first event on a stream that never runs ahead in that way.
func (r *Rank) openingEvents() []int32 {
	e := &r.Events
	ahead := r.streamsThatRunAhead()
	first, fallback := slices.Repeat([]int32{capture.None}, len(r.Steps)), slices.Repeat([]int32{capture.None}, len(r.Steps))
	for i := e.Len() - 1; i >= 0; i-- {
		if step := e.Step[i]; step != capture.None {
			if fallback[step] = int32(i); len(ahead) == 0 || !slices.Contains(ahead, e.Stream[i]) {
				first[step] = int32(i)
			}
		}
	}
	for step, event := range first {
		if event == capture.None {
			first[step] = fallback[step]
		}
	}
	return first
}

// unusualPause returns how much of the idle gap before the last opening goes beyond those between the
// other steps, if it is longer than them all. What opens there is no whole step, so that is no step's time.
func (r *Rank) unusualPause(openings []time.Duration) time.Duration {
	e := &r.Events
	var gaps []time.Duration
	busy, next := openings[0], 0
	for _, opening := range openings[1:] {
		for ; next < e.Len() && e.Start[next] < opening; next++ {
			busy = max(busy, e.End(next))
		}
		gaps = append(gaps, max(0, opening-busy))
	}
	last, others := gaps[len(gaps)-1], gaps[:len(gaps)-1]
	if len(others) > 0 && last <= slices.Max(others) || len(r.Spans) > 0 && r.Spans[len(r.Spans)-1].Start > busy {
		return 0
	}
	return last - stats.Median(others)
}

// streamsThatRunAhead lists the streams that begin some step before the main
// stream has begun its last kernel of earlier steps.
func (r *Rank) streamsThatRunAhead() []int32 {
	e, main := &r.Events, r.mainStream()
	// Until the main stream enters a step, whatever it runs is earlier work.
	entered, earlier := make([]bool, len(r.Steps)), slices.Repeat([]int{-1}, len(r.Steps))
	last := -1
	for i, step := range e.Step {
		if e.Stream[i] == main {
			if step != capture.None && !entered[step] {
				entered[step], earlier[step] = true, last
			}
			last = i
		}
	}
	var ahead []int32
	for i, step := range e.Step {
		if step != capture.None && i < earlier[step] && e.Start[i] < e.Start[earlier[step]] && !slices.Contains(ahead, e.Stream[i]) {
			ahead = append(ahead, e.Stream[i])
		}
	}
	return ahead
}

// mainStream returns the stream that computes longest.
func (r *Rank) mainStream() int32 {
	e := &r.Events
	busy, main := map[int32]time.Duration{}, int32(capture.None)
	var longest time.Duration
	for i := 0; i < e.Len(); {
		// Events come in long runs on one stream, which spares most lookups.
		stream, run := e.Stream[i], time.Duration(0)
		for ; i < e.Len() && e.Stream[i] == stream; i++ {
			if e.Kind[i].Computing() {
				run += e.Dur[i]
			}
		}
		if run == 0 {
			continue
		}
		if run += busy[stream]; run > longest {
			main, longest = stream, run
		}
		busy[stream] = run
	}
	return main
}
