package kineto

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/internal/text"
)

const (
	// longest is more than any event lasts, or lies from the middle of its trace.
	longest = 24 * time.Hour
	// latest, in the year 2116, keeps the sum of a time and its base from overflowing.
	latest = 1<<62 - 2*longest
)

// finish is the second pass.
func (c *collector) finish(ctx context.Context) (*capture.Rank, error) {
	h := &c.head
	if h.base.Abs() > latest {
		c.warnf("baseTimeNanoseconds is impossible and was ignored, so this rank's clock may not agree with the others'")
		h.base = 0
	}
	r := &capture.Rank{
		ID: h.rank, World: h.world, Host: h.host, Format: Format,
		Synthetic: h.synthetic, WithStack: h.withStack, Details: capture.PackDetails(c.details.Values),
	}
	events := c.work.sorted(func(w *work) int64 { return int64(w.start) }, nil)
	events, device := c.oneDevice(c.once(c.possible(events)))
	r.Device = h.device(device)
	r.Memory = c.peak(device)
	r.Groups = c.groups.finish(h.world)
	if o := c.owner; o.next != "" && o.device != none {
		c.warnf("device %d has kernels of two processes, %q and %q; if several ranks' traces were merged into it, they lie over one another and every figure is wrong: give the original files",
			o.device, text.Truncate(o.process, 40), text.Truncate(o.next, 40))
	}
	if c.impossible > 0 {
		c.warnf("left out %s with impossible times (zero, negative, not a number or far from all others)", text.Plural(c.impossible, "device event"))
	}
	if c.paired > 0 {
		c.warnf("left out %s written as begin and end pairs, which the profiler does not do; give the trace as the profiler wrote it", text.Plural(c.paired, "device event"))
	}
	if c.impossibleHost > 0 {
		c.warnf("left out %s with impossible times; the device work concerned still counts, but may lack its operator or step", text.Plural(c.impossibleHost, "host event"))
	}
	return r, newLinker(c, r).link(ctx, events)
}

func (c *collector) warnf(format string, args ...any) {
	c.warnings = append(c.warnings, fmt.Sprintf(format, args...))
}

// possible sets aside the events, which are in order, whose start cannot be
// true. A device that fails to time an event reports zero; but a trace may also
// have been shifted to begin at zero, and then the rest of it follows closely.
func (c *collector) possible(events []work) []work {
	if len(events) == 0 {
		return nil
	}
	var middle, gap, rest time.Duration
	if i := slices.IndexFunc(events, func(w work) bool { return w.start > 0 }); i >= 0 {
		middle = events[(i+len(events)-1)/2].start
		gap, rest = c.earliest, min(events[len(events)-1].start-c.earliest, longest)
	}
	before := len(events)
	events = slices.DeleteFunc(events, func(w work) bool {
		if w.start <= 0 && (w.dur == 0 || gap >= time.Second || gap > 10*(w.dur+rest)+time.Millisecond) {
			return true
		}
		return (w.start - middle).Abs() > longest
	})
	// The device may lag the host, but a few events far beyond all that the
	// host recorded were mistimed. If they are many, the host's record is short.
	if c.host.End >= c.host.Start {
		margin := max(time.Minute, 100*min(c.host.End-c.host.Start, longest))
		stray := func(w work) bool { return w.start < c.host.Start-margin || w.start+w.dur > c.host.End+margin }
		strays := 0
		for _, w := range events {
			if stray(w) {
				strays++
			}
		}
		if strays > 0 && strays <= max(2, len(events)/100) && 2*strays < len(events) {
			events = slices.DeleteFunc(events, stray)
		}
	}
	c.impossible += before - len(events)
	return events
}

// once drops the repeats of events, which are in order of start. The shortest
// are left alone: rounded to microseconds, two of them can look the same.
func (c *collector) once(events []work) []work {
	const shortest, mostTies = 2 * time.Microsecond, 64
	kept, ties := events[:0], 0
	for _, w := range events {
		if len(kept) == 0 || kept[len(kept)-1].start != w.start {
			ties = 0
		}
		repeats := func(o work) bool {
			o.record = w.record // each copy has a record of its own
			return o == w
		}
		if ties == 0 || w.dur < shortest || w.correlation == 0 || !slices.ContainsFunc(kept[len(kept)-min(ties, mostTies):], repeats) {
			kept, ties = append(kept, w), ties+1
		}
	}
	if left := len(events) - len(kept); left > 0 {
		c.warnf("left out the exact repeats of %s; a tool may have joined the trace with itself", text.Plural(left, "device event"))
	}
	return kept
}

// oneDevice keeps the events of the busiest device. A rank is one device: laid
// over one another, several would look busier than any of them is.
func (c *collector) oneDevice(events []work) ([]work, int) {
	if len(events) == 0 {
		return nil, none
	}
	if !slices.ContainsFunc(events, func(w work) bool { return w.device != events[0].device }) {
		return events, int(events[0].device)
	}
	busy := map[int]float64{}
	for _, w := range events {
		if w.device != none {
			busy[int(w.device)] += float64(w.dur)
		}
	}
	devices := slices.Sorted(maps.Keys(busy))
	chosen := slices.MaxFunc(devices, func(a, b int) int { return cmp.Compare(busy[a], busy[b]) })
	if len(devices) == 1 {
		return events, chosen
	}
	before, all := len(events), 0.0
	for _, d := range devices {
		all += busy[d]
	}
	events = slices.DeleteFunc(events, func(w work) bool { return w.device != none && int(w.device) != chosen })
	c.warnf("this process used %s; only the busiest, device %d, is analysed, which leaves out %s and %s of the busy time; run one process for each device to see them all",
		text.Numbered("device", devices), chosen, text.Plural(before-len(events), "event"), text.Percent(1-busy[chosen]/all))
	return events, chosen
}

// peak returns the device's memory peaks. On ROCm the allocator and the tracer
// number devices differently, so the only one recorded is taken to be it.
func (c *collector) peak(device int) capture.Memory {
	if len(c.peaks) == 1 {
		for _, only := range c.peaks {
			return only
		}
	}
	return c.peaks[device]
}
