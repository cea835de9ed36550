package xplane

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/trace"
)

// A filler gives a linked rank's events what their operations say. In other
// formats that comes from the host's ranges, but a compiled program is launched whole.
type filler struct {
	rank    *capture.Rank
	names   capture.Interner[string]
	scopes  capture.Interner[capture.Scope]
	groups  capture.Interner[string]
	details capture.Interner[capture.Detail]
	ops     map[string]int32
	paths   map[scopeKey]int32
}

type scopeKey struct {
	outer int32
	path  string
}

// filled is what a variant comes to in one rank.
type filled struct {
	*operation
	op, source, detail int32
	comm               capture.Comm
	outer, scope       int32 // the host's scope when last asked, and the operation's within it
}

// fill completes r, and returns the number of devices that its collectives speak of.
func (d *device) fill(r *capture.Rank) (world int) {
	d.markSteps(r)
	f := &filler{rank: r, ops: map[string]int32{}, paths: map[scopeKey]int32{}}
	for _, name := range r.Names {
		f.names.Index(name)
	}
	for _, scope := range r.Scopes {
		f.scopes.Index(scope)
	}
	r.Ops, r.Calls, r.Forwards, r.Comms = nil, make([]capture.Call, 0, r.Events.Len()), nil, nil
	e, variants := &r.Events, make([]*filled, len(d.profile.variants.Values))
	type call struct {
		first *filled
		index int32
	}
	open := map[int32]call{} // by stream
	for i, index := range e.Detail {
		if variants[index] == nil {
			v := d.profile.variants.Values[index]
			variants[index] = f.describe(d.profile.operations[v.operation], v)
			world = max(world, variants[index].world)
		}
		v := variants[index]
		if v.outer != e.Scope[i] {
			v.outer, v.scope = e.Scope[i], f.scope(e.Scope[i], v.operation.scope)
		}
		e.Detail[i], e.Scope[i], e.Phase[i], e.Call[i], e.Comm[i] = v.detail, v.scope, v.phase, capture.None, capture.None
		if v.source != capture.None {
			e.Source[i] = v.source
		}
		if v.communicates {
			e.Comm[i], r.Comms = int32(len(r.Comms)), append(r.Comms, v.comm)
		}
		if v.op == capture.None {
			continue
		}
		// A library may run several kernels for one instruction. Its first kernel again begins the next call.
		c := open[e.Stream[i]]
		if c.first == nil || c.first.instruction != v.instruction || c.first.op != v.op || c.first == v {
			c = call{v, int32(len(r.Calls))}
			open[e.Stream[i]], r.Calls = c, append(r.Calls, capture.Call{Op: v.op, Parent: capture.None})
		}
		e.Call[i] = c.index
		e.Flags[i] &^= capture.FromGraph // which would say that its operator is not known
	}
	r.Calls, r.Names, r.Scopes, r.Details = slices.Clone(r.Calls), f.names.Values, f.scopes.Values, capture.PackDetails(f.details.Values)
	for _, groups := range f.groups.Values {
		r.Groups = append(r.Groups, capture.Group{Name: groups})
	}
	return world
}

func (f *filler) describe(o *operation, v variant) *filled {
	out := &filled{operation: o, op: capture.None, source: capture.None, detail: capture.None, outer: capture.None, scope: f.scope(capture.None, o.scope)}
	if v.bytes > 0 || v.grid != [3]int32{} {
		out.detail = f.details.Index(capture.Detail{Bytes: v.bytes, Grid: v.grid})
	}
	if o.source != "" {
		out.source = f.names.Index(o.source)
	}
	if o.op != nil {
		key := fmt.Sprint(*o.op)
		var ok bool
		if out.op, ok = f.ops[key]; !ok {
			out.op = int32(len(f.rank.Ops))
			f.ops[key], f.rank.Ops = out.op, append(f.rank.Ops, *o.op)
		}
	}
	if o.communicates {
		size := func(bytes float64) int64 {
			if !(bytes > 0 && bytes < 1<<60) {
				return capture.None
			}
			return int64(bytes)
		}
		c := capture.NoComm()
		if c.Collective, c.In, c.Out, c.Type = o.collective, size(o.in), size(o.out), o.element; o.groups != "" {
			c.Group = f.groups.Index(o.groups)
		}
		if o.sumsProducts() {
			c.Dimension, c.HasDimension = trace.TP, true
		}
		if out.comm = c; o.collective != trace.UnknownCollective {
			out.comm.Label = f.names.Index(stem(o.instruction))
		}
	}
	return out
}

// scope nests a path such as "jit(step)/encoder/layer_3/dot_general" in the host's scope. Its last part is the primitive.
func (f *filler) scope(outer int32, path string) int32 {
	key := scopeKey{outer, path}
	scope, ok := f.paths[key]
	if !ok {
		scope = outer
		for part := range strings.SplitSeq(path[:max(0, strings.LastIndexByte(path, '/'))], "/") {
			if part != "" && part != "jit(main)" {
				scope = f.scopes.Index(capture.Scope{Name: part, Parent: scope, Kind: capture.ModuleSpan})
			}
		}
		f.paths[key] = scope
	}
	return scope
}
