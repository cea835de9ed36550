package bounds

import (
	"time"

	"github.com/rankbook/rankbook/analysis/internal/interval"
	"github.com/rankbook/rankbook/analysis/internal/timeline"
	"github.com/rankbook/rankbook/analysis/trace"
)

// A receiver is given an event's part of the time in one window.
type receiver func(event, window int, d time.Duration)

// shareComputing divides each window's computing time among the kernels.
func (r *Rank) shareComputing(give receiver) {
	share(r.Timeline, trace.Kind.Computing, nil, give)
}

// ShareComputing calls give with each kernel's part of a window's computing time. Kernels that run at once share it equally.
func ShareComputing(r *Rank, give func(event, window int, d time.Duration)) { r.shareComputing(give) }

// ShareExposed is ShareComputing for exposed communication.
func ShareExposed(r *Rank, give func(event, window int, d time.Duration)) { r.shareExposed(give) }

// shareExposed divides each window's exposed communication, less any start skew, among the communication events.
func (r *Rank) shareExposed(give receiver) {
	if r.Timeline.Split.Communication > 0 {
		hidden := []*interval.Set{r.Timeline.Union(trace.Kind.Computing), r.Timeline.Skew}
		share(r.Timeline, func(k trace.Kind) bool { return k == trace.Communication }, hidden, give)
	}
}

// share divides the time that the chosen events cover, less any that is hidden,
// equally among those running at each moment. The parts are whole nanoseconds
// and add up exactly.
func share(t *timeline.Rank, chosen func(trace.Kind) bool, hidden []*interval.Set, give receiver) {
	if t.SummaryOnly() {
		return
	}
	s := sweep{hidden: hidden, give: give}
	events, next := &t.Events, 0
	for w, window := range t.Windows {
		s.window, s.now = w, window.Start
		for ; next < events.Len() && events.Start[next] < window.End; next++ {
			if chosen(events.Kind[next]) {
				s.advance(events.Start[next])
				s.push(running{end: events.End(next), since: s.earned, event: next})
			}
		}
		s.advance(window.End)
		for i := range s.running {
			s.settle(&s.running[i])
		}
	}
}

// sweep keeps one total of what an event running all along would have earned,
// so that a step in time costs the same however many events are running.
type sweep struct {
	hidden      []*interval.Set
	give        receiver
	window      int
	now, earned time.Duration
	running     []running // a heap, by end
}

type running struct {
	end, since time.Duration
	event      int
}

func (s *sweep) advance(to time.Duration) {
	for len(s.running) > 0 && s.running[0].end <= to {
		s.earn(s.running[0].end)
		s.settle(&s.running[0])
		s.pop()
	}
	s.earn(to)
}

func (s *sweep) earn(to time.Duration) {
	if to <= s.now {
		return
	}
	if n := time.Duration(len(s.running)); n > 0 {
		d := to - s.now
		for _, set := range s.hidden {
			d -= set.Within(s.now, to)
		}
		s.earned += d / n
		s.running[0].since -= d % n // the odd nanoseconds go to the first to end
	}
	s.now = to
}

func (s *sweep) settle(r *running) {
	if d := s.earned - r.since; d > 0 {
		s.give(r.event, s.window, d)
	}
	r.since = s.earned
}

// push and pop are written out because container/heap would allocate for every event.
func (s *sweep) push(r running) {
	s.running = append(s.running, r)
	h := s.running
	for i := len(h) - 1; i > 0 && h[i].end < h[(i-1)/2].end; i = (i - 1) / 2 {
		h[i], h[(i-1)/2] = h[(i-1)/2], h[i]
	}
}

func (s *sweep) pop() {
	n := len(s.running) - 1
	s.running[0] = s.running[n]
	s.running = s.running[:n]
	for h, i := s.running, 0; 2*i+1 < n; {
		child := 2*i + 1
		if child+1 < n && h[child+1].end < h[child].end {
			child++
		}
		if h[i].end <= h[child].end {
			break
		}
		h[i], h[child], i = h[child], h[i], child
	}
}
