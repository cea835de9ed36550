package stats

import (
	"math/bits"
	"slices"
)

// MedianInPlace is Median for a long list of whole numbers, which it reorders. It takes linear time.
func MedianInPlace[T ~int64](values []T) T {
	if len(values) == 0 {
		return 0
	}
	k := len(values) / 2
	// Quickselect, with a sort for what is left should the pivots keep falling badly.
	low, high := 0, len(values)-1
	for tries := 2 * bits.Len(uint(len(values))); tries > 0 && high-low > 16; tries-- {
		pivot, i, j := values[k], low, high
		for i <= j {
			for values[i] < pivot {
				i++
			}
			for values[j] > pivot {
				j--
			}
			if i <= j {
				values[i], values[j] = values[j], values[i]
				i, j = i+1, j-1
			}
		}
		if j < k {
			low = i
		}
		if k < i {
			high = j
		}
	}
	if low < high {
		slices.Sort(values[low : high+1])
	}
	if len(values)%2 == 1 {
		return values[k]
	}
	return between(slices.Max(values[:k]), values[k])
}
