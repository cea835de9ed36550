package link

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestListSortsStably(t *testing.T) {
	type item struct{ Key, Tie, Place int }
	random := rand.New(rand.NewPCG(1, 2))
	for _, n := range []int{0, 1, 2, 3, 7, 100, chunk, 3*chunk + 1} {
		for _, run := range []int{1, 5, n/3 + 1, n + 1} {
			var l list[item]
			want := []item{}
			for i := range n {
				it := item{i%run/2 + random.IntN(1+9/run), random.IntN(3), i}
				l.add(it)
				want = append(want, it)
			}
			slices.SortStableFunc(want, func(a, b item) int { return cmp.Or(a.Key-b.Key, a.Tie-b.Tie) })
			got := l.sorted(func(it *item) int64 { return int64(it.Key) }, func(a, b item) int { return a.Tie - b.Tie })
			if !slices.Equal(want, got) {
				t.Errorf("%d items in runs of %d are out of order", n, run)
			}
		}
	}
}
