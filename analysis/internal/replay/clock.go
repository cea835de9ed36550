package replay

import (
	"cmp"
	"slices"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/stats"
	"github.com/rankbook/rankbook/analysis/trace"
)

// Clock is how one rank's clock stands to the common one, which is that of the
// first rank that it is tied to by communication.
type Clock struct {
	// Offset is the rank's clock less the common one.
	Offset time.Duration
	// Spread is how far the estimate may be out.
	Spread time.Duration
	// Samples counts the operations behind it. With none, the clock is taken as recorded.
	Samples int
	// Reference is the place of the rank whose clock is the common one.
	Reference int
}

// An edge compares the clocks of two ranks.
type edge struct {
	a, b    int32
	weak    bool            // from operations whose members need not end together
	samples []time.Duration // b's end less a's

	offset, spread time.Duration
	sameHost       bool
}

// alignClocks estimates offsets from the ends of matched operations, which
// members reach together however far apart they began. Each pair of ranks gives
// a median, and the most certain pairs that connect the ranks are used.
func (g *Graph) alignClocks() {
	edges := g.compareClocks()
	for i := range edges {
		g.estimate(&edges[i])
	}
	worse := func(is bool) int {
		if is {
			return 1
		}
		return 0
	}
	slices.SortStableFunc(edges, func(x, y edge) int {
		return cmp.Or(worse(!x.sameHost)-worse(!y.sameHost), worse(x.weak)-worse(y.weak), cmp.Compare(x.spread, y.spread))
	})

	// A minimum spanning forest, by Kruskal's method.
	parent := make([]int32, len(g.lanes))
	for i := range parent {
		parent[i] = int32(i)
	}
	root := func(i int32) int32 {
		for ; parent[i] != i; i = parent[i] {
			parent[i] = parent[parent[i]]
		}
		return i
	}
	tree := make([][]*edge, len(g.lanes))
	for i := range edges {
		e := &edges[i]
		if a, b := root(e.a), root(e.b); a != b {
			parent[a] = b
			tree[e.a], tree[e.b] = append(tree[e.a], e), append(tree[e.b], e)
		}
	}

	g.Clocks = make([]Clock, len(g.lanes))
	reached := make([]bool, len(g.lanes))
	for reference := range g.lanes {
		if reached[reference] {
			continue
		}
		reached[reference], g.Clocks[reference].Reference = true, reference
		for todo := []int32{int32(reference)}; len(todo) > 0; todo = todo[1:] {
			from := &g.Clocks[todo[0]]
			for _, e := range tree[todo[0]] {
				to, offset := e.b, e.offset
				if to == todo[0] {
					to, offset = e.a, -offset
				}
				if reached[to] {
					continue
				}
				reached[to], todo = true, append(todo, to)
				g.Clocks[to] = Clock{from.Offset + offset, from.Spread + e.spread, len(e.samples), reference}
				g.lanes[to].offset = from.Offset + offset
				from.Samples = cmp.Or(from.Samples, len(e.samples))
			}
		}
	}
}

// compareClocks collects differences between each member's end and the first member's.
func (g *Graph) compareClocks() []edge {
	const enough = 256
	type pair struct {
		a, b int32
		weak bool
	}
	index := map[pair]int{}
	var edges []edge
	seen := map[int32]int{}
	for op, o := range g.Ops {
		members := g.Members(op)
		if len(members) < 2 {
			continue
		}
		// Thin out a busy group, but keep sampling to the end of the capture.
		n := seen[o.Group]
		seen[o.Group]++
		if n%(1+n/enough) != 0 {
			continue
		}
		first := slices.MinFunc(members, func(a, b Member) int { return cmp.Compare(a.Rank, b.Rank) })
		for _, m := range members {
			if m.Rank == first.Rank {
				continue
			}
			key := pair{first.Rank, m.Rank, mayLeaveEarly(o.Collective, false) || o.Collective == trace.UnknownCollective}
			e, ok := index[key]
			if !ok {
				e, index[key] = len(edges), len(edges)
				edges = append(edges, edge{a: key.a, b: key.b, weak: key.weak})
			}
			edges[e].samples = append(edges[e].samples,
				g.lanes[m.Rank].Events.End(int(m.Event))-g.lanes[first.Rank].Events.End(int(first.Event)))
		}
	}
	return edges
}

func (g *Graph) estimate(e *edge) {
	e.offset, e.spread = stats.Median(e.samples), stats.Deviation(e.samples)
	// Members never end quite together, so an offset within the scatter is none.
	// Ranks of one host share its clock, unless they plainly do not: containers
	// on different machines can bear one name.
	host := g.lanes[e.a].Host
	e.sameHost = host != "" && host == g.lanes[e.b].Host && e.offset.Abs() < time.Millisecond
	if e.sameHost {
		e.offset, e.spread = 0, 0
	} else if e.offset.Abs() <= max(2*e.spread, clockSlack) {
		e.offset = 0
	}
}
