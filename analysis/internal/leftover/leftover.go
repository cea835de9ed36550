// Package leftover describes communication that the host launched before
// recording began. A host that runs ahead of its device leaves up to a few steps
// of it, and the profiler knows those kernels by name alone: no group, peer or
// size. Every step launches the same operations in the same order on each
// stream, so each is described like the one a whole number of steps later.
package leftover

import (
	"slices"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/trace"
)

// Is reports whether event i is communication whose launch came before the recording.
func Is(r *capture.Rank, i int) bool {
	e := &r.Events
	return r.Format.Has(capture.Launches) && len(r.Steps) > 0 && e.Kind[i] == trace.Communication &&
		e.Flags[i]&capture.Launched == 0 && e.Step[i] == capture.None
}

// Describe returns r with its leftovers described, and how many those are. The
// rank's kinds of event must be final. r is not changed.
func Describe(r *capture.Rank) (*capture.Rank, int) {
	some := false
	for i, kind := range r.Events.Kind {
		some = some || kind == trace.Communication && bare(r, i)
	}
	if !some {
		return r, 0
	}
	streams := map[int32][]int{}
	var order []int32
	for i, kind := range r.Events.Kind {
		if stream := r.Events.Stream[i]; kind == trace.Communication {
			if streams[stream] == nil {
				order = append(order, stream)
			}
			streams[stream] = append(streams[stream], i)
		}
	}
	d := describer{Rank: r}
	for _, stream := range order {
		// Each window of recording begins with leftovers of its own.
		for events := streams[stream]; len(events) > 0; {
			left := leading(events, func(i int) bool { return bare(r, i) })
			end := left + leading(events[left:], func(i int) bool { return !bare(r, i) })
			d.window(events[:left], events[left:end])
			events = events[end:]
		}
	}
	return d.Rank, d.count
}

// bare reports whether event i is a leftover of which only the name is known.
func bare(r *capture.Rank, i int) bool {
	c := r.Comm(i)
	return Is(r, i) && (c == nil || undescribed(c))
}

func undescribed(c *capture.Comm) bool {
	return c.Group == capture.None && c.Peer == capture.None && c.In == capture.None
}

func leading(events []int, test func(int) bool) int {
	if n := slices.IndexFunc(events, func(i int) bool { return !test(i) }); n >= 0 {
		return n
	}
	return len(events)
}

type describer struct {
	*capture.Rank // a copy, once anything is described
	count         int
}

// window describes one stream's leftovers from the events that follow them: all, or none if any does not fit.
func (d *describer) window(left, recorded []int) {
	if len(left) == 0 {
		return
	}
	period := d.period(recorded)
	if period == 0 {
		return
	}
	place := func(k int) int { return period - 1 - (len(left)-1-k)%period }
	for k, i := range left {
		if d.Events.Name[i] != d.Events.Name[recorded[place(k)]] {
			return
		}
	}
	for k, i := range left {
		model := recorded[place(k)]
		c := d.comm(model)
		if undescribed(&c) {
			continue
		}
		c.Seq = capture.None
		if next := place(k) + period; next < len(recorded) && d.comm(recorded[next]).In != c.In {
			c.In, c.Out = capture.None, capture.None // they change from step to step
		}
		d.set(i, model, c)
	}
}

// period returns how many of the events a step launches, or 0 unless the steps repeat.
func (d *describer) period(events []int) int {
	counts, period := map[int32]int{}, 0
	for _, i := range events {
		if step := d.Events.Step[i]; step != capture.None {
			counts[step]++
			period = max(period, counts[step]) // recording may have cut the first or the last short
		}
	}
	for k := 0; k < period && k+period < len(events); k++ {
		a, b := d.comm(events[k]), d.comm(events[k+period])
		if a.Group != b.Group || a.Peer != b.Peer || a.Collective != b.Collective {
			return 0
		}
	}
	return period
}

func (d *describer) comm(i int) capture.Comm {
	if c := d.Comm(i); c != nil {
		return *c
	}
	return capture.NoComm()
}

// set gives event i the description c, and the host's context around model.
func (d *describer) set(i, model int, c capture.Comm) {
	if d.count++; d.count == 1 {
		d.Rank = new(*d.Rank)
		e := &d.Events
		d.Comms, e.Comm, e.Call, e.Scope = slices.Clip(d.Comms), slices.Clone(e.Comm), slices.Clone(e.Call), slices.Clone(e.Scope)
	}
	e := &d.Events
	e.Comm[i], d.Comms = int32(len(d.Comms)), append(d.Comms, c)
	e.Call[i], e.Scope[i] = e.Call[model], e.Scope[model]
}
