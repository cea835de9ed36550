package stats

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

func TestSortNearlyIsAStableSort(t *testing.T) {
	type item struct {
		at    time.Duration
		place int
	}
	random := rand.New(rand.NewPCG(1, 2))
	for _, disorder := range []int{1, 3, 20, 5000} {
		list := make([]item, 1000)
		for i := range list {
			list[i] = item{time.Duration(i/2 - random.IntN(disorder)), i}
		}
		want := slices.Clone(list)
		slices.SortStableFunc(want, func(a, b item) int { return cmp.Compare(a.at, b.at) })
		if SortNearly(list, func(i item) time.Duration { return i.at }); !slices.Equal(list, want) {
			t.Errorf("with items up to %d out of place, the order differs from a stable sort's", disorder)
		}
	}
}
