package kineto

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/load/internal/link"
	"github.com/rankbook/rankbook/analysis/load/internal/reader"
	"github.com/rankbook/rankbook/internal/text"
)

// finish is the second pass. It returns a rank for each device of each process.
func (c *collector) finish(ctx context.Context, o reader.Options) ([]*capture.Rank, error) {
	h := &c.head
	if h.base.Abs() > link.Latest {
		c.warnf("baseTimeNanoseconds is impossible and was ignored, so this rank's clock may not agree with the others'")
		h.base = 0
	}
	groups, details := c.groups.finish(h.world), capture.PackDetails(c.details.Values)
	for i := range c.symbols.Records {
		if r := &c.symbols.Records[i]; r.Group != none {
			r.Group = c.groups.index[r.Group]
		}
	}
	for key, i := range c.threads.index {
		c.threads.values[i].Name = c.threadNames[key]
	}
	var ranks []*capture.Rank
	for _, p := range c.processes.values {
		p.Base = h.base
		c.addUnstarted(p)
		devices, strays := link.Working(p.Devices(), h.world > 1)
		if strays != "" {
			c.warnf("this process %s", strays)
		}
		for _, device := range devices {
			r := &capture.Rank{
				ID: h.rank, World: h.world, Host: h.host, Process: capture.Process{ID: p.id, Name: raw(p.label).text()}, Format: Format,
				Synthetic: h.synthetic, WithStack: h.withStack, Device: h.device(device), Groups: slices.Clone(groups), Details: details.Clip(),
			}
			if p.label != "" { // the header is that of the first trace that was merged
				r.ID, r.Host = none, ""
			}
			if err := p.Link(ctx, r, device, o); err != nil {
				return nil, err
			}
			ranks = append(ranks, r)
		}
		if o := p.owner; o.next != "" && o.device != none {
			c.warnf("device %d has kernels of two processes, %q and %q; if several ranks' traces were merged into it, they lie over one another and every figure is wrong: give the original files",
				o.device, text.Truncate(o.process, 40), text.Truncate(o.next, 40))
		}
	}
	if c.paired > 0 {
		c.warnf("left out %s written as begin and end pairs, which the profiler does not do; give the trace as the profiler wrote it", text.Plural(c.paired, "device event"))
	}
	if c.impossibleHost > 0 {
		c.warnf("left out %s with impossible times; the device work concerned still counts, but may lack its operator or step", text.Plural(c.impossibleHost, "host event"))
	}
	return ranks, nil
}

func (c *collector) warnf(format string, args ...any) {
	c.warnings = append(c.warnings, fmt.Sprintf(format, args...))
}

// addUnstarted judges the events that start at zero, which is what a device
// reports when it fails to time one. But a trace may also have been shifted to
// begin at zero, and then the rest of it follows closely.
func (c *collector) addUnstarted(p *process) {
	var gap, rest time.Duration
	if c.lastWork > 0 {
		gap, rest = c.earliest, min(c.lastWork-c.earliest, link.Longest)
	}
	for _, w := range p.unstarted {
		if w.Dur == 0 || gap >= time.Second || gap > 10*(w.Dur+rest)+time.Millisecond {
			c.impossible++
		} else {
			p.Add(w)
		}
	}
}
