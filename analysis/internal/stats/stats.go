// Package stats holds the few robust statistics that the diagnosis uses on
// times and ratios alike.
package stats

import (
	"math"
	"slices"
)

// Number is a time or a ratio.
type Number interface{ ~int64 | ~float64 }

// Median returns the middle value, or 0 of none. It leaves values as they were.
func Median[T Number](values []T) T { return MedianOfSorted(sorted(values)) }

// MedianOfSorted is Median for values in rising order.
func MedianOfSorted[T Number](s []T) T {
	if len(s) == 0 {
		return 0
	}
	return between(s[(len(s)-1)/2], s[len(s)/2])
}

// Mean returns the mean, or 0 of none.
func Mean[T Number](values []T) T {
	if len(values) == 0 {
		return 0
	}
	var sum T
	for _, v := range values {
		sum += v
	}
	return sum / T(len(values))
}

// Deviation returns the median distance from the median. Of normally
// distributed values it is the standard deviation over 1.4826.
func Deviation[T Number](values []T) T {
	middle := Median(values)
	distances := make([]T, len(values))
	for i, v := range values {
		distances[i] = max(v-middle, middle-v)
	}
	slices.Sort(distances)
	return MedianOfSorted(distances)
}

// ErrorOfMedian returns the standard error of the median, or 0 of fewer than two
// values, given that median. It goes by the mean distance from the median, since the median distance
// is blind to values that fall into two clusters.
func ErrorOfMedian[T Number](values []T, middle T) float64 {
	if len(values) < 2 {
		return 0
	}
	sum := 0.0
	for _, v := range values {
		sum += math.Abs(float64(v - middle))
	}
	n := float64(len(values))
	return math.Pi / 2 * sum / (n - 1) / math.Sqrt(n)
}

// OthersMedians returns, for each value, the median of all the others. A value
// must not set its own standard: of two, each is half of their joint median.
// A lone value gets itself.
func OthersMedians[T Number](values []T) []T {
	out := slices.Clone(values)
	n := len(values) - 1
	if n < 1 {
		return out
	}
	s := sorted(values)
	for i, v := range values {
		own, _ := slices.BinarySearch(s, v)
		at := func(k int) T {
			if k >= own {
				k++
			}
			return s[k]
		}
		out[i] = between(at((n-1)/2), at(n/2))
	}
	return out
}

func sorted[T Number](values []T) []T {
	s := slices.Clone(values)
	slices.Sort(s)
	return s
}

// between does not overflow on times since the epoch.
func between[T Number](low, high T) T { return low + (high-low)/2 }
