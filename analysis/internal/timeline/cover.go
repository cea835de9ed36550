package timeline

import (
	"iter"
	"math"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/internal/interval"
	"github.com/rankbook/rankbook/analysis/trace"
)

// longAgo is before every event, and leaves room to subtract a time from it.
const longAgo = time.Duration(math.MinInt64 / 4)

// A cover measures a union of intervals that come in order of start, without keeping them.
type cover struct{ length, until time.Duration }

func (c *cover) add(start, end time.Duration) {
	c.length += max(0, end-max(start, c.until))
	c.until = max(c.until, end)
}

// upTo returns the length before t, by which all that were added must have begun.
func (c *cover) upTo(t time.Duration) time.Duration { return c.length - max(0, c.until-t) }

func (r *Rank) splitWindows() {
	e, next := &r.Events, 0
	computing := cover{until: longAgo}
	communicating, either, busy := computing, computing, computing
	upTo := func(t time.Duration) (s trace.Split) {
		for ; next < len(e.Start) && e.Start[next] < t; next++ {
			start, end, kind := e.Start[next], e.End(next), e.Kind[next]
			if busy.add(start, end); kind != trace.Copy {
				either.add(start, end)
			}
			if kind.Computing() {
				computing.add(start, end)
			} else if kind == trace.Communication {
				communicating.add(start, end)
			}
		}
		s.Computing, s.Communication, s.Copy = computing.upTo(t), either.upTo(t)-computing.upTo(t), busy.upTo(t)-either.upTo(t)
		s.Overlapped = communicating.upTo(t) - s.Communication
		return s
	}
	for i := range r.Windows {
		w := &r.Windows[i]
		from, to := upTo(w.Start), upTo(w.End)
		s := trace.Split{
			Total: w.End - w.Start, Computing: to.Computing - from.Computing, Communication: to.Communication - from.Communication,
			Copy: to.Copy - from.Copy, Overlapped: to.Overlapped - from.Overlapped,
		}
		s.Free = s.Total - s.Computing - s.Communication - s.Copy
		w.Split = s
	}
}

// Union returns the time covered by the events whose kind passes the test, as
// in r.Union(trace.Kind.Computing). It is worked out anew on each call.
func (r *Rank) Union(test func(trace.Kind) bool) *interval.Set {
	set := new(interval.Set)
	for i, kind := range r.Events.Kind {
		if test(kind) {
			set.Add(r.Events.Start[i], r.Events.End(i))
		}
	}
	return set
}

// Hiding returns the stretches of computing during some of which the rank communicates.
// Asked about a communication's time, it answers as the union of all computing
// would, and is far smaller. It is worked out anew on each call, and the caller releases it.
func (r *Rank) Hiding() *interval.Set {
	set, e := interval.Borrow(), &r.Events
	from, until, communicates, hides := longAgo, longAgo, longAgo, false
	for i, kind := range e.Kind {
		switch start, end := e.Start[i], e.End(i); {
		case kind == trace.Communication:
			communicates, hides = max(communicates, end), hides || start < until
		case kind.Computing():
			if start > until {
				if hides {
					set.Add(from, until)
				}
				from, hides = start, false
			}
			until, hides = max(until, end), hides || start < communicates
		}
	}
	if hides {
		set.Add(from, until)
	}
	return set
}

// Gap is a stretch of one window in which nothing runs on the device.
type Gap struct {
	Start, End time.Duration
	// Before is the event that ended last, and After the one that ends the gap. Either is None at an end of the recording.
	Before, After int
	Window        int
}

// Gaps yields all the rank's free time, in order.
func (r *Rank) Gaps(yield func(Gap) bool) { r.gapsOver(0, yield) }

// GapsOver is Gaps for those longer than least, and several times faster where they are few.
func (r *Rank) GapsOver(least time.Duration) iter.Seq[Gap] {
	return func(yield func(Gap) bool) { r.gapsOver(max(least, 0), yield) }
}

func (r *Rank) gapsOver(least time.Duration, yield func(Gap) bool) {
	if r.SummaryOnly() {
		return
	}
	starts, durs := r.Events.Start, r.Events.Dur
	next, last, busy := 0, capture.None, longAgo
	for w := range r.Windows {
		now, closes := r.Windows[w].Start, r.Windows[w].End
		for ; ; next++ {
			end, after := closes, capture.None
			if next < len(starts) && starts[next] <= closes {
				end, after = starts[next], next
			}
			if now = max(now, busy); end-now > least && !yield(Gap{now, end, last, after, w}) {
				return
			}
			if end == closes {
				break
			}
			if end += durs[next]; end >= busy {
				last, busy = next, end
			}
		}
	}
}
