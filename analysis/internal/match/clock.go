package match

import (
	"slices"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/capture"
)

// findOffset returns the difference between two lanes' clocks under which most of their ends meet.
func (m *matcher) findOffset(a, b *lane) (time.Duration, bool) {
	const probes, samples, reach = 6, 48, 24
	theirs, steps := sortByEnd(b, func(int32) bool { return false }), b.bySteps()
	// score returns the share of a sample of a's ends that meet one of b's, counting close meetings most.
	score := func(offset time.Duration) float64 {
		sum, n := 0.0, 0
		for k := 0; k < len(a.items); k += len(a.items)/samples + 1 {
			x := &a.items[k]
			if at, gap := theirs.nearest(x, offset); at != capture.None {
				sum += 1 / (1 + 4*float64(gap)/float64(tolerance(x, &b.items[at])))
			}
			n++
		}
		return sum / float64(max(1, n))
	}
	// What other groups have shown of the clocks stands unless another offset does far better.
	best, known := m.clocks.between(a.index, b.index)
	bestScore := 0.0
	if known {
		if bestScore = 2 * score(best); bestScore >= 1 {
			return best, true
		}
	}

	var candidates []time.Duration
	try := func(x *item, among []int32, at int) {
		// Outwards from the likeliest, so that it wins a tie.
		for d := range 2*reach + 1 {
			i := at + (d+1)/2*(1-2*(d%2))
			if i >= 0 && i < len(among) && alike(x, &b.items[among[i]]) {
				candidates = append(candidates, b.items[among[i]].end-x.end)
			}
		}
	}
	ours := a.bySteps()
	for k := 0; k < len(a.items); k += len(a.items)/probes + 1 {
		x := &a.items[k]
		if among := steps[x.step]; len(among) > 0 {
			at, _ := slices.BinarySearch(ours[x.step], int32(k))
			try(x, among, at)
			if extra := len(among) - len(ours[x.step]); max(extra, -extra) > reach {
				try(x, among, at+extra)
			}
		}
		try(x, theirs.order, theirs.search(x.end))
	}
	for _, offset := range candidates {
		if s := score(offset); s > bestScore {
			best, bestScore = offset, s
		}
	}
	return best, bestScore > 0
}

// leads holds how ranks' clocks or step numbers stand to each other, as a forest
// in which each rank knows its lead on its parent.
type leads[T time.Duration | int] struct {
	parent []int32
	lead   []T
}

func newLeads[T time.Duration | int](ranks int) leads[T] {
	return leads[T]{identity(ranks), make([]T, ranks)}
}

func (c leads[T]) root(rank int32) int32 {
	if p := c.parent[rank]; p != rank {
		c.parent[rank] = c.root(p)
		c.lead[rank] += c.lead[p]
	}
	return c.parent[rank]
}

// note records that b leads a by offset, unless that is known already.
func (c leads[T]) note(a, b int32, offset T) {
	if ra, rb := c.root(a), c.root(b); ra != rb {
		c.parent[rb], c.lead[rb] = ra, c.lead[a]+offset-c.lead[b]
	}
}

func (c leads[T]) between(a, b int32) (T, bool) {
	if c.root(a) != c.root(b) {
		return 0, false
	}
	return c.lead[b] - c.lead[a], true
}
