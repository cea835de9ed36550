package capture

import (
	"errors"
	"fmt"
	"slices"
)

// Check reports whether r keeps the promises on which the analyses rely without
// looking: columns of one length, events in order, and every index in range.
func (r *Rank) Check() error {
	var err error
	fail := func(what string, i int32, count int) {
		if err == nil {
			err = fmt.Errorf("%s %d is not among the %d recorded", what, i, count)
		}
	}
	index := func(what string, i int32, least int32, count int) {
		if i < least || int(i) >= count {
			fail(what, i, count)
		}
	}
	e, n := &r.Events, r.Events.Len()
	lengths := []int{len(e.Dur), len(e.Launch), len(e.Stream), len(e.Thread), len(e.Kind), len(e.Phase), len(e.Flags)}
	for _, c := range []struct {
		what   string
		column []int32
		least  int32
		count  int
	}{
		{"name", e.Name, 0, len(r.Names)}, {"step", e.Step, None, len(r.Steps)}, {"call", e.Call, None, len(r.Calls)},
		{"scope", e.Scope, None, len(r.Scopes)}, {"source", e.Source, None, len(r.Names)},
		{"communication", e.Comm, None, len(r.Comms)}, {"detail", e.Detail, None, r.Details.Len()},
	} {
		lengths = append(lengths, len(c.column))
		for _, i := range c.column {
			index(c.what, i, c.least, c.count)
		}
	}
	if slices.Min(lengths) != n || slices.Max(lengths) != n {
		return errors.New("the columns of events differ in length")
	}
	for i := range n {
		if e.End(i) < e.Start[i] || e.Dur[i] < 0 || i > 0 && e.Start[i] < e.Start[i-1] {
			return fmt.Errorf("event %d is out of order or ends before it starts", i)
		}
		index("thread", int32(e.Thread[i]), None, len(r.HostSide.Threads))
	}
	h := &r.HostSide
	for i, s := range h.Spans {
		if s.End < s.Start || i > 0 && s.Start < h.Spans[i-1].Start {
			return fmt.Errorf("host span %d is out of order or ends before it starts", i)
		}
		index("name", s.Name, 0, len(h.Names))
		index("outer span", s.Parent, None, i)
		index("thread", int32(s.Thread), 0, len(h.Threads))
	}
	for _, l := range h.Unmatched {
		index("thread", int32(l.Thread), None, len(h.Threads))
	}
	for _, a := range r.Memory.AtPeak {
		index("name", a.Op, None, len(r.Names))
		index("scope", a.Scope, None, len(r.Scopes))
	}
	for i, c := range r.Calls {
		index("operator", c.Op, 0, len(r.Ops))
		index("outer call", c.Parent, None, i)
	}
	for i, s := range r.Scopes {
		index("outer scope", s.Parent, None, i)
	}
	for _, f := range r.Forwards {
		index("call", f.Call, 0, len(r.Calls))
		index("operator", f.Op, 0, len(r.Ops))
		index("scope", f.Scope, None, len(r.Scopes))
	}
	for _, c := range r.Comms {
		index("group", c.Group, None, len(r.Groups))
		index("label", c.Label, None, len(r.Names))
	}
	for _, s := range r.Summary {
		index("step", s.Step, None, len(r.Steps))
	}
	return err
}
