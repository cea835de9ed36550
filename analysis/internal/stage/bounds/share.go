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
	share(r.Timeline, 1<<trace.Compute|1<<trace.Memset, nil, give)
}

// ShareComputing calls give with each kernel's part of a window's computing time. Kernels that run at once share it equally.
func ShareComputing(r *Rank, give func(event, window int, d time.Duration)) { r.shareComputing(give) }

// ShareExposed is ShareComputing for exposed communication.
func ShareExposed(r *Rank, give func(event, window int, d time.Duration)) { r.shareExposed(give) }

// shareExposed divides each window's exposed communication, less any start skew, among the communication events.
func (r *Rank) shareExposed(give receiver) {
	if r.Timeline.Split.Communication > 0 {
		hiding := r.Timeline.Hiding()
		defer hiding.Release()
		share(r.Timeline, 1<<trace.Communication, []*interval.Walk{hiding.Walk(), r.Timeline.Skew.Walk()}, give)
	}
}

// share divides the time that events of some kinds cover, less any that is hidden,
// equally among those running at each moment. The parts are whole nanoseconds
// and add up exactly. kinds has a bit for each.
func share(t *timeline.Rank, kinds uint, hidden []*interval.Walk, give receiver) {
	if t.SummaryOnly() {
		return
	}
	s := sweep{hidden: hidden, give: give}
	starts, durs, next := t.Events.Start, t.Events.Dur, 0
	for w := range t.Windows {
		window := &t.Windows[w]
		s.window, s.now = w, window.Start
		for ; next < len(starts) && starts[next] < window.End; next++ {
			if kinds>>t.Events.Kind[next]&1 == 0 {
				continue
			}
			start, end := starts[next], starts[next]+durs[next]
			if len(s.running) > 0 {
				s.advance(start)
			}
			// Most events run alone, and need no sweep.
			if len(s.running) == 0 && start >= s.now && end <= window.End && next+1 < len(starts) && starts[next+1] >= end {
				if d := s.exposed(start, end); d > 0 {
					give(next, w, d)
				}
				continue
			}
			s.advance(start)
			s.push(running{end: end, since: s.earned, event: next})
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
	hidden      []*interval.Walk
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
		d := s.exposed(s.now, to)
		s.earned += d / n
		s.running[0].since -= d % n // the odd nanoseconds go to the first to end
	}
	s.now = to
}

func (s *sweep) exposed(from, to time.Duration) time.Duration {
	d := to - from
	for _, set := range s.hidden {
		d -= set.Within(from, to)
	}
	return d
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
