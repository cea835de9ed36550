// Package idle says why a device had nothing to run.
package idle

import (
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/internal/interval"
	"github.com/rankbook/rankbook/analysis/internal/stats"
	"github.com/rankbook/rankbook/analysis/internal/timeline"
)

const (
	// launchLatency is how long a launch takes to reach an idle device.
	launchLatency = 10 * time.Microsecond
	// longGap is more than a device needs to go from one queued kernel to the next.
	longGap = 30 * time.Microsecond
	// slowLaunch is far more than a launch takes. A device that stands idle
	// for longer with work in hand waits for something that the capture does not show.
	slowLaunch = 500 * time.Microsecond
	// pause is the shortest gap between two steps that is taken for fetching input, where that is not marked.
	pause = time.Millisecond
)

// Judge puts one rank's gaps down to their causes.
type Judge struct {
	// Launches says whether the capture recorded when the host launched work.
	Launches bool

	rank    *timeline.Rank
	loading interval.Set
	onHost  []bool // beside the rank's Scopes, or nil if none is
}

// NewJudge returns the judge of a rank.
func NewJudge(r *timeline.Rank) *Judge {
	j := &Judge{rank: r, Launches: slices.ContainsFunc(r.Events.Flags, func(f capture.Flags) bool { return f&capture.Launched != 0 })}
	for _, span := range r.Loading {
		j.loading.Add(span.Start, span.End)
	}
	if HasHostCollectives(r) {
		j.onHost = make([]bool, len(r.Scopes))
		for i, s := range r.Scopes {
			j.onHost[i] = isHostCollective(s) || s.Parent != capture.None && j.onHost[s.Parent]
		}
	}
	return j
}

func isHostCollective(s capture.Scope) bool { return strings.HasPrefix(s.Name, "gloo:") }

// HasHostCollectives reports whether the rank's tensors pass through collectives that run on its host.
func HasHostCollectives(r *timeline.Rank) bool {
	return slices.ContainsFunc(r.Scopes, isHostCollective)
}

// returnsResult reports whether a collective on the host launched the event.
func (j *Judge) returnsResult(event int) bool {
	scope := j.rank.Events.Scope[event]
	return j.onHost != nil && scope != capture.None && j.onHost[scope]
}

// Exchange returns the part of the gap before an event that a collective on the host took. Blame leaves it out.
func (j *Judge) Exchange(event int, gap time.Duration) time.Duration {
	if !j.returnsResult(event) {
		return 0
	}
	_, launch := j.measured(event, gap)
	return launch
}

// measured splits off the parts of the gap before an event that the capture
// shows to be the host's: fetching input, and otherwise not having launched the event yet.
func (j *Judge) measured(event int, gap time.Duration) (input, launch time.Duration) {
	e := &j.rank.Events
	began := e.Start[event] - gap
	if j.Launches && (e.Flags[event]&capture.Launched == 0 || e.Launch[event]+launchLatency <= began) {
		return 0, 0
	}
	ended := e.Start[event]
	// A launch call can itself be slow, as when it loads code; but not if the host went on to the next.
	if next := event + 1; j.Launches && ended-e.Launch[event] > slowLaunch && next < e.Len() &&
		e.Launch[next] > e.Launch[event] && e.Launch[next] < ended-slowLaunch/2 {
		ended = e.Launch[event] + launchLatency
	}
	if len(j.rank.Loading) > 0 {
		input = j.loading.Within(began, ended)
	}
	if j.Launches {
		launch = ended - began - input
	}
	return input, launch
}

// Blame returns the parts of the gap before an event that are the host's fault.
// Where the capture is silent, it takes a pause between steps for fetching input,
// and any other gap longer than a launch takes for a late one.
func (j *Judge) Blame(event int, gap time.Duration) (input, launch time.Duration) {
	input, launch = j.measured(event, gap)
	if j.returnsResult(event) {
		return input, 0
	}
	if !j.Launches && gap >= launchLatency {
		launch = gap - input
	}
	if r := j.rank; launch >= pause && len(r.Loading) == 0 && event > 0 && r.Windows[r.WindowOf(event)].Start == r.Events.Start[event] {
		return launch, 0
	}
	return input, launch
}

// Report divides a rank's free time by cause. The five parts add up to it.
type Report struct {
	Input, Host, OtherStream, BetweenKernels, Unexplained time.Duration

	// Launches counts the events whose launch was recorded. Without any, the rest means nothing.
	Launches int
	// MedianDelay and LongestDelay are times from a launch to the start of its event.
	MedianDelay, LongestDelay time.Duration
	// MeanQueue and DeepestQueue count the events launched and not yet started, as each launch finds them.
	MeanQueue    float64
	DeepestQueue int
}

// Explain reports on a rank's whole capture.
func Explain(r *timeline.Rank) Report {
	var report Report
	j, e := NewJudge(r), &r.Events
	last := 0 // the event that ends last so far
	for i := 1; i < e.Len() && !r.SummaryOnly(); i++ {
		if gap := e.Start[i] - e.End(last); gap > 0 && recording(r, e.End(last), e.Start[i]) {
			input, host := j.measured(i, gap)
			report.Input, report.Host = report.Input+input, report.Host+host
			switch rest := gap - input - host; {
			case rest >= slowLaunch-launchLatency || (e.Flags[i]&capture.Launched == 0 && gap >= longGap):
			case e.Stream[i] != e.Stream[last]:
				report.OtherStream += rest
			default:
				report.BetweenKernels += rest
			}
		}
		if e.End(i) >= e.End(last) {
			last = i
		}
	}
	report.Unexplained = r.Split.Free - report.Input - report.Host - report.OtherStream - report.BetweenKernels
	if j.Launches {
		report.measureQueue(e)
	}
	return report
}

// recording reports whether the profiler ran all the way from one time to another.
func recording(r *timeline.Rank, from, to time.Duration) bool {
	if len(r.Spans) < 2 {
		return true
	}
	n := sort.Search(len(r.Spans), func(n int) bool { return r.Spans[n].End >= to })
	return n < len(r.Spans) && r.Spans[n].Start <= from
}

func (r *Report) measureQueue(e *capture.Events) {
	launches, delays := make([]time.Duration, 0, e.Len()), make([]time.Duration, 0, e.Len())
	for i, flags := range e.Flags {
		if flags&capture.Launched != 0 {
			launches = append(launches, e.Launch[i])
			delays = append(delays, max(0, e.Start[i]-e.Launch[i]))
		}
	}
	r.Launches = len(launches)
	slices.Sort(launches)
	slices.Sort(delays)
	r.MedianDelay, r.LongestDelay = stats.MedianOfSorted(delays), delays[len(delays)-1]
	next, started, sum := 0, 0, 0
	for launched, at := range launches {
		for ; started < launched && e.Start[next] <= at; next++ {
			if e.Flags[next]&capture.Launched != 0 {
				started++
			}
		}
		sum, r.DeepestQueue = sum+launched-started, max(r.DeepestQueue, launched-started)
	}
	r.MeanQueue = float64(sum) / float64(r.Launches)
}
