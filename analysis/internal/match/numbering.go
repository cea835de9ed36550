package match

import (
	"maps"
	"slices"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/stats"
)

// compareNumbering notes whether two ranks give one step the same number. They
// do not if one's profiler began to count an iteration later, and positions
// within "the same" step would then pair operations that never met. The members
// of an operation end together, so the right pairing is the one whose ends keep
// their distance.
func (m *matcher) compareNumbering(a, b *lane, asNumbered pairing) {
	const (
		fewestPairs = 6
		together    = 50 * time.Microsecond
		clearly     = 8 // times less scatter
	)
	if _, known := m.numbering.between(a.index, b.index); known || asNumbered.count() < fewestPairs {
		return
	}
	scatter := func(p pairing) time.Duration {
		_, offsets := sample(a, b, p)
		return stats.Deviation(offsets)
	}
	lead := 0
	if loose := scatter(asNumbered); loose > together {
		for _, by := range []int{1, -1, 2, -2} {
			renumbered := b.only(func(int, *item) bool { return true })
			renumbered.renumber(by)
			if p := byPosition(a, renumbered, false); p.count() >= fewestPairs && scatter(p) <= min(together, loose/clearly) {
				lead = by
				break
			}
		}
	}
	m.numbering.note(a.index, b.index, lead)
}

// renumber takes a lead out of the lane's step numbers.
func (l *lane) renumber(lead int) {
	for k := range l.items {
		l.items[k].step = renumbered(l.items[k].step, lead)
	}
}

func renumbered(step, lead int) int {
	if step == noStep {
		return noStep
	}
	if step -= lead; step <= noStep {
		return step - 1
	}
	return step
}

// stepLeads returns by how much each rank's step numbers exceed those of most
// ranks that it communicates with, or nil if all agree.
func (m *matcher) stepLeads() []int {
	leads := make([]int, len(m.Ranks))
	votes := map[int32]map[int]int{}
	for n := range leads {
		root := m.numbering.root(int32(n))
		if votes[root] == nil {
			votes[root] = map[int]int{}
		}
		leads[n] = m.numbering.lead[n]
		votes[root][leads[n]]++
	}
	usual := map[int32]int{}
	for root, count := range votes {
		usual[root] = slices.MaxFunc(slices.Sorted(maps.Keys(count)), func(a, b int) int { return count[a] - count[b] })
	}
	for n := range leads {
		leads[n] -= usual[m.numbering.root(int32(n))]
	}
	if !slices.ContainsFunc(leads, func(lead int) bool { return lead != 0 }) {
		return nil
	}
	return leads
}
