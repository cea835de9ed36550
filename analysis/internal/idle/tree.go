package idle

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/rankbook/rankbook/analysis/diagnose"
	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/internal/stats"
	"github.com/rankbook/rankbook/analysis/internal/timeline"
)

// Tree adds up idle time by the stack of spans that the host was inside, over some ranks.
type Tree struct {
	ranks int
	root  node
	nodes uint64
	// bare is the time in no span.
	bare []time.Duration
}

type node struct {
	Frame
	total    time.Duration
	byRank   []time.Duration
	pending  time.Duration // its own, while a rank is added
	id       uint64
	children map[Frame]*node
}

// NewTree returns an empty tree for so many ranks.
func NewTree(ranks int) *Tree { return &Tree{ranks: ranks, bare: make([]time.Duration, ranks)} }

// AddUsual adds a rank's time of the given causes in a usual step. place says
// which of the tree's ranks it is, and r which of its steps are usual.
func (t *Tree) AddUsual(place int, j *Judge, r *timeline.Rank, causes ...Cause) {
	t.add(place, j, r.UsualSteps(), func(w int) bool { return r.Windows[w].Usual }, causes)
}

// AddWindow adds a rank's time of the given causes in one window.
func (t *Tree) AddWindow(place int, j *Judge, window int, causes ...Cause) {
	t.add(place, j, 1, func(w int) bool { return w == window }, causes)
}

func (t *Tree) add(place int, j *Judge, steps int, chosen func(window int) bool, causes []Cause) {
	bySpan := make([]time.Duration, 1+len(j.rank.HostSide.Spans)) // from None on
	add := func(span int32, d time.Duration) { bySpan[span+1] += d }
	walk := j.stacks().walk()
	gaps := j.rank.Gaps
	if !slices.Contains(causes, BetweenKernels) {
		gaps = j.NotBrief()
	}
	for g := range gaps {
		if !chosen(g.Window) {
			continue
		}
		j.Divide(g, func(cause Cause, start, end time.Duration) {
			switch {
			case !slices.Contains(causes, cause):
			case cause == Sync:
				add(int32(j.SyncBefore(g)), end-start)
			default:
				j.spansFrom(walk, g, start, end, add)
			}
		})
	}
	t.addSpans(place, j, steps, func(yield func(int32, time.Duration) bool) {
		for i, d := range bySpan {
			if d > 0 && !yield(int32(i-1), d) {
				return
			}
		}
	})
}

// addSpans adds each span's time along its Stack. Many thousand spans share a
// few stacks, so each turn from a node to its child is worked out once.
func (t *Tree) addSpans(place int, j *Judge, steps int, times iter.Seq2[int32, time.Duration]) {
	h, isStep := &j.rank.HostSide, j.stacks().isStep
	turns := map[uint64]*node{}
	var recent [256]struct { // spares most lookups in turns
		key uint64
		to  *node
	}
	var parents [64]struct { // the latest few, by their place in Spans
		span int32
		node *node
	}
	var find func(top *node, span int32, innermost bool) *node
	find = func(top *node, span int32, innermost bool) *node {
		if span == capture.None || isStep[span] {
			return top
		}
		s := &h.Spans[span]
		from := top
		if s.Parent != capture.None {
			known := &parents[int(s.Parent)%len(parents)]
			if known.node == nil || known.span != s.Parent {
				known.node, known.span = find(top, s.Parent, false), s.Parent
			}
			from = known.node
		}
		key := from.id<<36 | uint64(s.Name)<<4 | uint64(s.Kind)<<1
		if innermost {
			key++
		}
		known := &recent[key*0x9e3779b97f4a7c15>>56]
		if known.to != nil && known.key == key {
			return known.to
		}
		to := turns[key]
		if to == nil {
			to = from
			if f, shown := frameOf(h, span, innermost); shown {
				to = t.child(from, f)
			}
			turns[key] = to
		}
		known.key, known.to = key, to
		return to
	}
	var backward *node
	for span, d := range times {
		n := &t.root
		if span != capture.None && h.Threads[h.Spans[span].Thread].Role == capture.AutogradThread {
			if backward == nil {
				backward = t.child(n, backwardPass)
			}
			n = backward
		}
		find(n, span, true).pending += d
	}
	t.bare[place] += t.root.pending / time.Duration(max(steps, 1))
	t.root.settle(place, time.Duration(max(steps, 1)))
}

// settle adds the pending time, over the steps, to each node and all above it, and returns what it added to n.
func (n *node) settle(place int, steps time.Duration) time.Duration {
	d := n.pending / steps
	for _, child := range n.children {
		d += child.settle(place, steps)
	}
	if n.total, n.pending = n.total+d, 0; n.byRank != nil {
		n.byRank[place] += d
	}
	return d
}

func (t *Tree) child(n *node, f Frame) *node {
	if n.children[f] == nil {
		if n.children == nil {
			n.children = map[Frame]*node{}
		}
		t.nodes++
		n.children[f] = &node{Frame: f, id: t.nodes, byRank: make([]time.Duration, t.ranks)}
	}
	return n.children[f]
}

// NoSpan names the time that the host spent in nothing that the capture recorded.
const NoSpan = "host code with no span"

// Causes names at most so many spans that explain the time, largest first. None lies inside another.
//
// Each is as specific as it can be while it holds most of the span around it.
// A span around nearly everything, such as a training loop's function, says
// nothing, so its larger parts are named in its place.
func (t *Tree) Causes(most int) []diagnose.Cause {
	const mostOfParent, nearlyAll, worthNaming = 0.7, 0.7, 0.03
	var found []diagnose.Cause
	add := func(f Frame, within []string, byRank []time.Duration) {
		c := diagnose.Cause{
			Name: f.Name, Kind: f.Kind.String(), Within: append([]string{}, within...),
			Time: stats.Mean(byRank), Least: slices.Min(byRank), Most: slices.Max(byRank),
		}
		if c.Time > 0 && float64(c.Time)*float64(t.ranks) >= worthNaming*float64(t.root.total) {
			found = append(found, c)
		}
	}
	var name func(n *node, within []string)
	name = func(n *node, within []string) {
		children, inner := n.sorted(), append(slices.Clip(within), n.Name)
		switch {
		case len(children) > 0 && float64(children[0].total) >= mostOfParent*float64(n.total):
			name(children[0], inner)
		case len(children) > 1 && float64(n.total) >= nearlyAll*float64(t.root.total) && 2*(children[0].total+children[1].total) >= n.total:
			for _, child := range children {
				name(child, inner)
			}
		default:
			add(n.Frame, within, n.byRank)
		}
	}
	for _, n := range t.root.sorted() {
		name(n, nil)
	}
	if len(t.root.children) > 0 {
		add(Frame{NoSpan, capture.PythonSpan + 1}, nil, t.bare)
	}
	slices.SortStableFunc(found, func(a, b diagnose.Cause) int { return cmp.Compare(b.Time, a.Time) })
	return found[:min(most, len(found))]
}

func (n *node) sorted() []*node {
	return slices.SortedFunc(maps.Values(n.children), func(a, b *node) int {
		return cmp.Or(cmp.Compare(b.total, a.total), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind))
	})
}

// Branch is one span of a tree, with the mean rank's time in it and in none of those within it.
type Branch struct {
	Frame
	Within    []string
	Time, Own time.Duration
}

// Branches lists the tree, each span before those within it and the larger first.
func (t *Tree) Branches() []Branch {
	var list []Branch
	var walk func(n *node, within []string)
	walk = func(n *node, within []string) {
		at := len(list)
		list = append(list, Branch{n.Frame, within, stats.Mean(n.byRank), stats.Mean(n.byRank)})
		for _, child := range n.sorted() {
			list[at].Own -= stats.Mean(child.byRank)
			walk(child, append(slices.Clip(within), n.Name))
		}
	}
	for _, n := range t.root.sorted() {
		walk(n, nil)
	}
	if bare := stats.Mean(t.bare); bare > 0 {
		list = append(list, Branch{Frame{NoSpan, capture.PythonSpan + 1}, nil, bare, bare})
	}
	return list
}
