// Package interval measures unions of stretches of time.
package interval

import (
	"slices"
	"sort"
	"time"
)

// Set is a union of half-open intervals. The zero value is empty.
type Set struct {
	starts, ends []time.Duration
	before       []time.Duration // length of the set before each interval
}

// WithRoom returns an empty set that takes n intervals without growing.
func WithRoom(n int) *Set {
	room := make([]time.Duration, 3*n)
	return &Set{starts: room[:0:n], ends: room[n : n : 2*n], before: room[2*n : 2*n]}
}

// Add joins [start, end) to the set. Calls must come in order of start.
func (s *Set) Add(start, end time.Duration) {
	if end <= start {
		return
	}
	if last := len(s.ends) - 1; last >= 0 && start <= s.ends[last] {
		s.ends[last] = max(s.ends[last], end)
		return
	}
	s.before = append(s.before, s.Length())
	s.starts = append(s.starts, start)
	s.ends = append(s.ends, end)
}

// Length returns the time that the set covers.
func (s *Set) Length() time.Duration {
	last := len(s.ends) - 1
	if last < 0 {
		return 0
	}
	return s.before[last] + s.ends[last] - s.starts[last]
}

// Within returns how much of [start, end) the set covers.
func (s *Set) Within(start, end time.Duration) time.Duration {
	if end <= start {
		return 0
	}
	// Most questions are about a short gap that the set does not touch.
	i, _ := slices.BinarySearch(s.starts, end)
	if i--; i < 0 || s.ends[i] <= start {
		return 0
	}
	if s.starts[i] <= start {
		return min(end, s.ends[i]) - start
	}
	return s.before[i] + min(end, s.ends[i]) - s.starts[i] - s.upTo(start)
}

func (s *Set) upTo(t time.Duration) time.Duration {
	i := sort.Search(len(s.starts), func(i int) bool { return s.starts[i] >= t }) - 1
	if i < 0 {
		return 0
	}
	return s.before[i] + min(t, s.ends[i]) - s.starts[i]
}

// All yields the set's separate intervals in order.
func (s *Set) All(yield func(start, end time.Duration) bool) {
	for i := range s.starts {
		if !yield(s.starts[i], s.ends[i]) {
			return
		}
	}
}

// Cut divides [start, end) into the stretches that the set covers and those
// that it does not, and calls give with each in order.
func (s *Set) Cut(start, end time.Duration, give func(start, end time.Duration, covered bool)) {
	for i := sort.Search(len(s.ends), func(i int) bool { return s.ends[i] > start }); start < end; i++ {
		if i == len(s.starts) || s.starts[i] >= end {
			give(start, end, false)
			return
		}
		if s.starts[i] > start {
			give(start, s.starts[i], false)
		}
		give(max(start, s.starts[i]), min(end, s.ends[i]), true)
		start = s.ends[i]
	}
}
