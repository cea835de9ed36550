// Package interval measures unions of stretches of time.
package interval

import (
	"sort"
	"time"

	"github.com/rankbook/rankbook/internal/scratch"
)

// Set is a union of half-open intervals. The zero value is empty.
type Set struct{ parts []part }

type part struct {
	start, end time.Duration
	before     time.Duration // the set's length before it
}

var spare scratch.Pool[part]

// Borrow returns an empty set for a short use, which ends with Release.
func Borrow() *Set { return &Set{spare.Get(0)} }

// Release empties the set, and gives its room to the next that is borrowed.
func (s *Set) Release() {
	spare.Put(s.parts)
	s.parts = nil
}

// Add joins [start, end) to the set. Calls must come in order of start.
func (s *Set) Add(start, end time.Duration) {
	if end <= start {
		return
	}
	if last := len(s.parts) - 1; last >= 0 && start <= s.parts[last].end {
		s.parts[last].end = max(s.parts[last].end, end)
		return
	}
	s.parts = append(s.parts, part{start, end, s.Length()})
}

// Length returns the time that the set covers.
func (s *Set) Length() time.Duration {
	if len(s.parts) == 0 {
		return 0
	}
	last := &s.parts[len(s.parts)-1]
	return last.before + last.end - last.start
}

// Within returns how much of [start, end) the set covers.
func (s *Set) Within(start, end time.Duration) time.Duration {
	if len(s.parts) == 0 {
		return 0
	}
	w := Walk{parts: s.parts, begun: begunBy(s.parts, start)}
	return w.Within(start, end)
}

func begunBy(parts []part, t time.Duration) int {
	return sort.Search(len(parts), func(i int) bool { return parts[i].start >= t })
}

// A Walk answers Within in constant time for stretches that come roughly in order.
type Walk struct {
	parts []part
	begun int // how many begin before the last moment that was asked about
}

// Walk returns a walk over the set as it is now.
func (s *Set) Walk() *Walk { return &Walk{parts: s.parts} }

// Within returns how much of [start, end) the set covers.
func (w *Walk) Within(start, end time.Duration) time.Duration {
	if end <= start || len(w.parts) == 0 {
		return 0
	}
	before := w.upTo(start)
	return w.upTo(end) - before
}

func (w *Walk) upTo(t time.Duration) time.Duration {
	const mostSteps = 16 // before a search is quicker
	parts, n := w.parts, w.begun
	for n < len(parts) && n < w.begun+mostSteps && parts[n].start < t {
		n++
	}
	for n > 0 && n > w.begun-mostSteps && parts[n-1].start >= t {
		n--
	}
	if n == w.begun+mostSteps || n == w.begun-mostSteps {
		n = begunBy(parts, t)
	}
	if w.begun = n; n == 0 {
		return 0
	}
	last := &parts[n-1]
	return last.before + min(t, last.end) - last.start
}

// All yields the set's separate intervals in order.
func (s *Set) All(yield func(start, end time.Duration) bool) {
	for _, p := range s.parts {
		if !yield(p.start, p.end) {
			return
		}
	}
}

// Cut divides [start, end) into the stretches that the set covers and those
// that it does not, and calls give with each in order.
func (s *Set) Cut(start, end time.Duration, give func(start, end time.Duration, covered bool)) {
	for i := sort.Search(len(s.parts), func(i int) bool { return s.parts[i].end > start }); start < end; i++ {
		if i == len(s.parts) || s.parts[i].start >= end {
			give(start, end, false)
			return
		}
		p := s.parts[i]
		if p.start > start {
			give(start, p.start, false)
		}
		give(max(start, p.start), min(end, p.end), true)
		start = p.end
	}
}
