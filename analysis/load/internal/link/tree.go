package link

import (
	"cmp"
	"sort"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/capture"
)

const none = capture.None

// deepest bounds the nesting of host ranges, and so every walk to a root.
// Python's own limit on recursion is lower.
const deepest = 1024

// A node is a range of time on one host thread.
type node[T any] struct {
	start, end time.Duration
	parent     int32
	is         T
}

// holds reports whether the node was open during something that runs from
// start to end. It goes by the middle, because times rounded to microseconds,
// and the two clocks behind a trace, let an inner range stick out a little.
func (n *node[T]) holds(start, end time.Duration) bool {
	middle := start + (end-start)/2
	return n.start <= middle && (middle < n.end || end <= n.end)
}

// A tree nests the ranges of one kind on one thread.
type tree[T any] struct {
	pending list[node[T]]
	nodes   []node[T] // after build: in order of start, each after its parent
}

func (t *tree[T]) add(start, end time.Duration, is T) {
	t.pending.add(node[T]{start: start, end: end, is: is})
}

func (t *tree[T]) build() {
	// Of two with the same times, the first written is the outer.
	t.nodes = t.pending.sorted(func(n *node[T]) int64 { return int64(n.start) }, func(a, b node[T]) int { return cmp.Compare(b.end, a.end) })
	var open []int32
	for i := range t.nodes {
		n := &t.nodes[i]
		for len(open) == deepest || len(open) > 0 && !t.nodes[open[len(open)-1]].holds(n.start, n.end) {
			open = open[:len(open)-1]
		}
		n.parent = none
		if len(open) > 0 {
			n.parent = open[len(open)-1]
		}
		open = append(open, int32(i))
	}
}

// around returns the innermost node that holds the range, or none.
func (t *tree[T]) around(start, end time.Duration) int32 {
	i := t.before(start + (end-start)/2)
	for i != none && !t.nodes[i].holds(start, end) {
		i = t.nodes[i].parent
	}
	return i
}

// before returns the last node to start by that time, or none.
func (t *tree[T]) before(at time.Duration) int32 {
	return int32(sort.Search(len(t.nodes), func(i int) bool { return t.nodes[i].start > at })) - 1
}
