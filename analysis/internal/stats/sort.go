package stats

import (
	"cmp"
	"slices"
	"time"
)

// SortNearly is a stable sort by time for a list that is nearly in order, as the ends
// of a rank's events are when their starts are. On those it is several times faster than the standard one.
func SortNearly[T any](list []T, at func(T) time.Duration) {
	moves := 16 * len(list) // past which the list is not nearly in order
	var latest time.Duration
	for i, item := range list {
		t := at(item)
		if i == 0 || t >= latest {
			latest = t
			continue
		}
		to := i - 1
		for to > 0 && at(list[to-1]) > t {
			to--
		}
		if moves -= i - to; moves < 0 {
			slices.SortStableFunc(list, func(a, b T) int { return cmp.Compare(at(a), at(b)) })
			return
		}
		copy(list[to+1:i+1], list[to:i])
		list[to] = item
	}
}
