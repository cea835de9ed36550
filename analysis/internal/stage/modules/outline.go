package modules

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/internal/stage/bounds"
	"github.com/rankbook/rankbook/analysis/trace"
	"github.com/rankbook/rankbook/internal/parallel"
)

const none = capture.None

// An Outline is one rank's model as a tree, with repeated layers as one node.
// It is made of modules or, where the rank recorded none, of annotations.
type Outline struct {
	rank    *capture.Rank
	kind    capture.SpanKind
	nodes   []node  // each after its parent
	ofScope []int32 // the node that a scope is or lies in, or none
	ofCall  []int32 // the node of the forward operator that a backward call differentiates, or none
}

type node struct {
	key    string // the same on all ranks
	name   string // the key or, where it stands for one annotation, that one's name
	path   string
	parent int32
	copies int
}

// An instance is one module, or one annotation at one place.
type instance struct {
	name   string
	parent int32
}

// NewOutline reads a rank's scopes.
func NewOutline(r *capture.Rank) *Outline {
	o := &Outline{rank: r, kind: capture.AnnotationSpan}
	if slices.ContainsFunc(r.Scopes, func(s capture.Scope) bool { return s.Kind == capture.ModuleSpan }) {
		o.kind = capture.ModuleSpan
	}
	instances, ofScope := o.instances()
	ofInstance := o.group(instances)
	o.ofScope = ofScope
	for s, i := range ofScope {
		if i != none {
			o.ofScope[s] = ofInstance[i]
		}
	}
	if len(o.nodes) == 0 || len(r.Forwards) == 0 {
		return o
	}
	o.ofCall = slices.Repeat([]int32{none}, len(r.Calls))
	for _, f := range r.Forwards {
		o.ofCall[f.Call] = o.nodeOfScope(f.Scope)
	}
	for c, call := range r.Calls {
		if o.ofCall[c] == none && call.Parent != none {
			o.ofCall[c] = o.ofCall[call.Parent]
		}
	}
	return o
}

// NewOutlines is NewOutline for many ranks. Replicas share their calls, and so one reading serves them all.
func NewOutlines(ranks []*bounds.Rank) []*Outline {
	var distinct []*capture.Rank
	of := make([]int, len(ranks))
	for n, judged := range ranks {
		r := judged.Timeline.Rank
		of[n] = slices.IndexFunc(distinct, func(other *capture.Rank) bool {
			return sameList(r.Calls, other.Calls) && sameList(r.Forwards, other.Forwards) && slices.Equal(r.Scopes, other.Scopes)
		})
		if of[n] < 0 {
			of[n], distinct = len(distinct), append(distinct, r)
		}
	}
	read := parallel.Map(len(distinct), func(i int) *Outline { return NewOutline(distinct[i]) })
	outlines := make([]*Outline, len(ranks))
	for n, judged := range ranks {
		o := *read[of[n]]
		o.rank, outlines[n] = judged.Timeline.Rank, &o
	}
	return outlines
}

func sameList[T any](a, b []T) bool { return len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0]) }

// instances returns the distinct nestings of the outline's kind, and each scope's innermost.
//
// A checkpointed layer runs again in the backward pass with nothing around it. The
// profiler gives each module a name of its own, so it is put back where it first ran.
func (o *Outline) instances() (all []instance, ofScope []int32) {
	r := o.rank
	inner := map[string]int32{} // a module's scope with the most modules around it
	depths := make([]int, len(r.Scopes))
	for s, scope := range r.Scopes {
		if scope.Parent != none {
			depths[s] = depths[scope.Parent]
		}
		if scope.Kind != capture.ModuleSpan {
			continue
		}
		if best, seen := inner[scope.Name]; depths[s] > 0 && (!seen || depths[s] >= depths[best]) {
			inner[scope.Name] = int32(s)
		}
		depths[s]++
	}
	const unknown, resolving = -2, -3
	var found capture.Interner[instance]
	ofScope = slices.Repeat([]int32{unknown}, len(r.Scopes))
	var resolve func(s int32) int32
	resolve = func(s int32) int32 {
		if s == none || ofScope[s] == resolving { // modules that call each other have no outermost
			return none
		}
		if ofScope[s] != unknown {
			return ofScope[s]
		}
		ofScope[s] = resolving
		scope := r.Scopes[s]
		i := resolve(scope.Parent)
		if scope.Kind == o.kind && !bounds.NamesCollective(scope.Name) {
			if elsewhere, ok := inner[scope.Name]; ok && i == none {
				i = resolve(r.Scopes[elsewhere].Parent)
			}
			i = found.Index(instance{scope.Name, i})
		}
		ofScope[s] = i
		return i
	}
	for s := range r.Scopes {
		resolve(int32(s))
	}
	return found.Values, ofScope
}

// layerNumber matches a number that is not part of a word, as in "layers.12" and not in "conv2d" or "fc1".
var layerNumber = regexp.MustCompile(`(^|[^\pL\d])\d+`)

// class returns what a name shares with its repeats and, for a module, the number that the profiler gave it.
func (o *Outline) class(name string) (class string, number int) {
	if o.kind == capture.AnnotationSpan {
		return layerNumber.ReplaceAllString(name, "$1*"), 0
	}
	if at := strings.LastIndexByte(name, '_'); at > 0 {
		if n, err := strconv.Atoi(name[at+1:]); err == nil {
			return name[:at], n
		}
	}
	return name, 0
}

// mostRoles is the most modules of one class, side by side, that are taken to do different
// things, as the four projections of attention do. More are a list of like layers.
const mostRoles = 8

// group makes the nodes, and returns each instance's. Siblings of one class are
// repeats if they have modules inside them. Those that have none are told apart by their order.
func (o *Outline) group(instances []instance) []int32 {
	classes, numbers, composite := make([]string, len(instances)), make([]int, len(instances)), map[string]bool{}
	siblings := map[instance][]int{} // by class and parent
	for i, in := range instances {
		classes[i], numbers[i] = o.class(in.name)
		key := instance{classes[i], in.parent}
		if siblings[key] = append(siblings[key], numbers[i]); in.parent != none {
			composite[classes[in.parent]] = true
		}
	}
	var keys capture.Interner[instance]
	ofInstance := make([]int32, len(instances))
	for i, in := range instances {
		key, like := instance{classes[i], none}, siblings[instance{classes[i], in.parent}]
		if in.parent != none {
			key.parent = ofInstance[in.parent]
		}
		if o.kind == capture.ModuleSpan && !composite[key.name] && len(like) > 1 && len(like) <= mostRoles {
			key.name = fmt.Sprintf("%s #%d", key.name, 1+slices.Index(slices.Sorted(slices.Values(like)), numbers[i]))
		}
		if ofInstance[i] = keys.Index(key); int(ofInstance[i]) == len(o.nodes) {
			o.nodes = append(o.nodes, node{key: key.name, name: in.name, parent: key.parent})
		}
		n := &o.nodes[ofInstance[i]]
		if n.copies++; o.kind == capture.ModuleSpan || n.name != in.name {
			n.name = n.key
		}
	}
	for i := range o.nodes {
		n := &o.nodes[i]
		if n.path = n.name; n.parent != none {
			n.path = o.nodes[n.parent].path + separator + n.name
		}
	}
	return ofInstance
}

const separator = " / "

func (o *Outline) nodeOfScope(s int32) int32 {
	if s == none {
		return none
	}
	return o.ofScope[s]
}

// nodeOf credits the backward pass to the module of the forward operator.
func (o *Outline) nodeOf(event int) int32 {
	e := &o.rank.Events
	own, forward := o.nodeOfScope(e.Scope[event]), int32(none)
	if c := e.Call[event]; c != none && o.ofCall != nil {
		forward = o.ofCall[c]
	}
	// A module that runs again says more than the backward node that asked for it, and so does a hook's label on its collective.
	if o.OfModules() && e.Phase[event] == trace.Recompute || !o.OfModules() && e.Kind[event] == trace.Communication {
		own, forward = forward, own
	}
	return cmp.Or(forward+1, own+1) - 1
}

func (o *Outline) path(n int32) string {
	if n == none {
		return ""
	}
	return o.nodes[n].path
}

// PathOfEvent names the node that an event counts towards, from the outermost inwards. It is "" for none.
func (o *Outline) PathOfEvent(event int) string { return o.path(o.nodeOf(event)) }

// PathOfScope is PathOfEvent for a scope, which may be capture.None.
func (o *Outline) PathOfScope(scope int32) string { return o.path(o.nodeOfScope(scope)) }

// OfModules reports whether the outline is made of modules, and not of annotations.
func (o *Outline) OfModules() bool { return o.kind == capture.ModuleSpan }
