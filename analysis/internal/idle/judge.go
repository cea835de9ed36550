package idle

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"sort"
	"strings"
	"sync"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/internal/interval"
	"github.com/rankbook/rankbook/analysis/internal/timeline"
	"github.com/rankbook/rankbook/analysis/trace"
)

// Judge divides one rank's gaps among their causes. All its times are on the device's clock.
type Judge struct {
	// Launches says whether the capture recorded when the host launched work.
	Launches bool
	// Offset is the device's clock less the host's.
	Offset time.Duration
	// Lost lists the launches whose kernels are not in the capture, though earlier and later ones are.
	Lost []time.Duration
	// Downstream is set where a step begins with an unrecorded wait for an earlier stage, so that a gap there is no pause.
	Downstream bool

	rank *timeline.Rank
	// inside holds the host's time in the spans that are causes in themselves. Earlier ones outrank later ones.
	inside []marked
	// blocked is the time in which the host waits for the device, and syncs lists those spans by their ends.
	blocked interval.Set
	syncs   []int32
	// background is the time in which a collective runs on one of the host's other threads.
	background      interval.Set
	returnsResult   []bool // beside the rank's Scopes: whether a collective on the host launches from there
	waits, forStage *interval.Set
	stacks          func() *stacks
	gaps            func() *gaps
}

type marked struct {
	cause Cause
	set   *interval.Set
}

// startUp matches the spans of work that a program does once: loading, compiling and tuning.
var startUp = regexp.MustCompile(`^(cu|hip)(Module|Library)Load|^cuInit|Lazy Function Loading|Module Loading|^cudnnFind|` +
	`\(dynamo_timed\)|^_compile\.|frame_compile|^CachingAutotuner\.(benchmark|precompile)|benchmark_gpu`)

// NewJudge returns the judge of a rank.
func NewJudge(r *timeline.Rank) *Judge {
	j := &Judge{rank: r, waits: new(interval.Set), stacks: sync.OnceValue(func() *stacks { return newStacks(r) })}
	if j.Launches = slices.ContainsFunc(r.Events.Flags, func(f capture.Flags) bool { return f&capture.Launched != 0 }); j.Launches {
		j.Offset = clockOffset(r)
		j.findLostLaunches()
	}
	j.markSpans()
	j.gaps = sync.OnceValue(j.sortGaps)
	if HasHostCollectives(r) {
		j.returnsResult = make([]bool, len(r.Scopes))
		for i, s := range r.Scopes {
			j.returnsResult[i] = isHostCollective(s) || s.Parent != capture.None && j.returnsResult[s.Parent]
		}
	}
	return j
}

// Prepare sorts the gaps and lays out the host's spans in the background, ahead of their first use.
func (j *Judge) Prepare() {
	go func() {
		defer func() { _ = recover() }() // the first use panics again, where it becomes an error
		j.gaps()
		j.stacks()
	}()
}

// WithWaits returns a judge that puts the given time down to waiting for another rank,
// and a part of it to waiting for another stage.
func (j *Judge) WithWaits(waits, forStage *interval.Set) *Judge {
	c := *j
	c.waits, c.forStage = waits, forStage
	return &c
}

func isHostCollective(s capture.Scope) bool { return strings.HasPrefix(s.Name, "gloo:") }

// HasHostCollectives reports whether the rank's tensors pass through collectives that run on its host.
func HasHostCollectives(r *timeline.Rank) bool {
	return slices.ContainsFunc(r.Scopes, isHostCollective)
}

func (j *Judge) launch(event int) time.Duration { return j.rank.Events.Launch[event] + j.Offset }

func (j *Judge) launched(event int) bool {
	return event != capture.None && j.rank.Events.Flags[event]&capture.Launched != 0
}

// findLostLaunches leaves out those at the two ends: recording stops before the device has caught up.
func (j *Judge) findLostLaunches() {
	if len(j.rank.HostSide.Unmatched) == 0 {
		return
	}
	for _, span := range j.rank.Recordings() {
		first, last := time.Duration(math.MaxInt64), time.Duration(math.MinInt64)
		for i, start := range j.rank.Events.Start {
			if j.launched(i) && start >= span.Start && start <= span.End {
				first, last = min(first, j.launch(i)), max(last, j.launch(i))
			}
		}
		for _, l := range j.rank.HostSide.Unmatched {
			if at := l.Time + j.Offset; at > first && at < last {
				j.Lost = append(j.Lost, at)
			}
		}
	}
}

func (j *Judge) markSpans() {
	h := &j.rank.HostSide
	var collecting, loading, starting, exchanging, allocating interval.Set
	for _, span := range j.rank.Loading {
		// One that holds a whole step was never closed, and says nothing of what the host did.
		if !slices.ContainsFunc(j.rank.Steps, func(s capture.Step) bool {
			return s.Host.End != 0 && s.Host.Start > span.Start && s.Host.End <= span.End
		}) {
			loading.Add(span.Start+j.Offset, span.End+j.Offset)
		}
	}
	drives, starts := drivingThreads(j.rank), make([]bool, len(h.Names))
	for n, name := range h.Names {
		starts[n] = mayStartUp(name) && startUp.MatchString(name)
	}
	for i, s := range h.Spans {
		var set *interval.Set
		switch {
		case s.Flags&capture.Collects != 0: // it holds the interpreter's lock, whichever thread it is on
			set = &collecting
		case !drives[s.Thread] && s.Flags&capture.HostCollective != 0:
			set = &j.background
		case !drives[s.Thread]:
			continue
		case starts[s.Name]:
			set = &starting
		case s.Flags&capture.HostCollective != 0:
			set = &exchanging
		case s.Flags&capture.Allocates != 0:
			set = &allocating
		case s.Flags&capture.Synchronizes != 0:
			set, j.syncs = &j.blocked, append(j.syncs, int32(i))
		default:
			continue
		}
		set.Add(s.Start+j.Offset, s.End+j.Offset)
	}
	slices.SortFunc(j.syncs, func(a, b int32) int { return cmp.Compare(h.Spans[a].End, h.Spans[b].End) })
	for _, m := range []marked{{Collection, &collecting}, {Input, &loading}, {StartUp, &starting}, {HostCollective, &exchanging}, {Allocator, &allocating}} {
		if m.set.Length() > 0 {
			j.inside = append(j.inside, m)
		}
	}
}

// mayStartUp spares the pattern the many names that are operators'.
func mayStartUp(name string) bool { return !strings.Contains(name, "::") }

// drivingThreads says which of the host's threads give the device its work.
func drivingThreads(r *timeline.Rank) []bool {
	drives := make([]bool, len(r.HostSide.Threads))
	for n, t := range r.HostSide.Threads {
		drives[n] = t.Role != capture.OtherThread
	}
	for i, thread := range r.Events.Thread {
		if thread != capture.None && r.Events.Kind[i] == trace.Compute {
			drives[thread] = true
		}
	}
	return drives
}

// A Receiver is given a stretch of a gap with its cause.
type Receiver func(cause Cause, start, end time.Duration)

// Divide gives all of a gap to its causes, each moment once.
func (j *Judge) Divide(g timeline.Gap, give Receiver) {
	if j.isBrief(g) {
		give(BetweenKernels, g.Start, g.End)
		return
	}
	if j.waits.Length() == 0 {
		j.divide(g, g.Start, g.End, give)
		return
	}
	j.waits.Cut(g.Start, g.End, func(start, end time.Duration, waiting bool) {
		switch {
		case !waiting:
			j.divide(g, start, end, give)
		case 2*j.forStage.Within(start, end) > end-start:
			give(OtherStage, start, end)
		default:
			give(OtherRank, start, end)
		}
	})
}

// divide gives one stretch of a gap to its causes.
func (j *Judge) divide(g timeline.Gap, start, end time.Duration, give Receiver) {
	if lost := j.firstLost(g); lost < end {
		if give(Missing, max(start, lost), end); lost <= start {
			return
		}
		end = lost
	}
	if late := min(j.lateUntil(g), end); late > start {
		j.layOver(g, j.inside, start, late, give)
		start = late
	}
	if start >= end {
		return
	}
	switch rest := g.End - j.lateUntil(g); {
	case j.blockedOnNothing(g):
		give(Missing, start, end)
	case j.launched(g.After) && rest < thresholds.longGap-thresholds.launchLatency, rest < thresholds.kernelGap:
		give(BetweenKernels, start, end)
	case !j.Launches && j.betweenSteps(g) && j.Downstream:
		give(OtherStage, start, end)
	case !j.Launches && j.betweenSteps(g):
		give(BetweenSteps, start, end)
	default:
		give(Unexplained, start, end)
	}
}

// firstLost returns when a kernel that the capture lacks could first have run in the gap, or its end.
func (j *Judge) firstLost(g timeline.Gap) time.Duration {
	if len(j.Lost) == 0 || g.After == capture.None || g.End-g.Start < thresholds.kernelGap {
		return g.End
	}
	since := g.Start
	if j.launched(g.Before) {
		since = min(since, j.launch(g.Before))
	}
	until := g.End
	if j.launched(g.After) {
		until = j.launch(g.After)
	}
	// Kernels on other streams, such as collectives, are launched out of turn.
	if n, _ := slices.BinarySearch(j.Lost, since); n < len(j.Lost) && j.Lost[n] < until {
		return max(g.Start, j.Lost[n])
	}
	return g.End
}

// lateUntil returns the end of the part of a gap in which the host had not yet launched the next event.
func (j *Judge) lateUntil(g timeline.Gap) time.Duration {
	if !j.Launches && len(j.inside) > 0 && j.inside[0].cause == Input && j.inside[0].set.Within(g.Start, g.End) > 0 {
		return g.End
	}
	if !j.launched(g.After) || j.launch(g.After)+thresholds.launchLatency <= g.Start {
		return g.Start
	}
	// A launch call can itself be slow, as when it loads code; but not if the host went on to the next.
	at, next := j.launch(g.After), g.After+1
	if g.End-at > thresholds.longGap && next < j.rank.Events.Len() && j.launched(next) &&
		j.launch(next) > at && j.launch(next) < g.End-thresholds.longGap/2 {
		return at + thresholds.launchLatency
	}
	return g.End
}

// layOver gives a stretch in which the launch was late to what the host was inside.
func (j *Judge) layOver(g timeline.Gap, inside []marked, start, end time.Duration, give Receiver) {
	if len(inside) > 0 {
		m := inside[0]
		m.set.Cut(start, end, func(start, end time.Duration, covered bool) {
			switch {
			case !covered:
				j.layOver(g, inside[1:], start, end, give)
			case m.cause == Allocator && j.firstUse(g):
				give(StartUp, start, end)
			default:
				give(m.cause, start, end)
			}
		})
		return
	}
	if !j.blockedOnNothing(g) {
		give(j.otherwise(g), start, end)
		return
	}
	j.blocked.Cut(start, end, func(start, end time.Duration, covered bool) {
		if covered {
			give(Missing, start, end)
		} else {
			give(j.otherwise(g), start, end)
		}
	})
}

// otherwise returns why a launch was late, where no span says so by itself.
func (j *Judge) otherwise(g timeline.Gap) Cause {
	long := g.End-g.Start >= thresholds.longGap
	switch scope := j.rank.Events.Scope; {
	case j.returnsResult != nil && g.After != capture.None && scope[g.After] != capture.None && j.returnsResult[scope[g.After]],
		long && 2*j.background.Within(g.Start, g.End) > g.End-g.Start && j.unnamed(g):
		return HostCollective
	case j.SyncBefore(g) != capture.None:
		return Sync
	case !long:
		return Launching
	case j.firstUse(g):
		return StartUp
	case j.betweenSteps(g) && j.unnamed(g):
		return BetweenSteps
	}
	return HostCode
}

// SyncBefore returns the span of the synchronisation after which the host had
// to refill the queue during the gap, or None. A long gap is the doing of
// whatever the host went on to, even though a synchronisation came first.
func (j *Judge) SyncBefore(g timeline.Gap) int {
	if len(j.syncs) == 0 || g.End-g.Start-j.blocked.Within(g.Start, g.End) > thresholds.pause {
		return capture.None
	}
	spans := j.rank.HostSide.Spans
	n := sort.Search(len(j.syncs), func(n int) bool { return spans[j.syncs[n]].End+j.Offset >= g.Start })
	if n == len(j.syncs) || spans[j.syncs[n]].Start+j.Offset >= g.End {
		return capture.None
	}
	return int(j.syncs[n])
}

// blockedOnNothing reports whether the host spends long in the gap waiting for a device that shows nothing.
func (j *Judge) blockedOnNothing(g timeline.Gap) bool {
	if g.End-g.Start < thresholds.pause || len(j.syncs) == 0 {
		return false
	}
	blocked, e := j.blocked.Within(g.Start, g.End), &j.rank.Events
	for _, i := range []int{g.Before, g.After} {
		if i != capture.None && e.Kind[i] == trace.Copy && blocked <= thresholds.staging*e.Dur[i] {
			return false
		}
	}
	return blocked >= thresholds.pause
}

func (j *Judge) betweenSteps(g timeline.Gap) bool {
	return g.End-g.Start >= thresholds.pause && len(j.rank.Loading) == 0 && g.End == j.rank.Windows[g.Window].End
}

// firstUse reports whether a long gap lies in a library's call, in a program's
// first step, before a kernel that has not run yet: libraries load on first use.
func (j *Judge) firstUse(g timeline.Gap) bool {
	r := j.rank
	if g.End-g.Start < thresholds.pause || g.After == capture.None || !r.OpensRecording(g.Window) ||
		r.Marked && r.Windows[g.Window].Number > 1 || slices.Index(r.Events.Name, r.Events.Name[g.After]) != g.After {
		return false
	}
	var inLibrary time.Duration
	j.Spans(g, g.Start, g.End, func(span int32, d time.Duration) {
		if span == capture.None {
			return
		}
		if s := &r.HostSide.Spans[span]; s.Kind == capture.RuntimeSpan && s.Flags&capture.Blocking == 0 ||
			(s.Kind == capture.OperatorSpan || s.Kind == capture.RuntimeSpan) && g.End-g.Start >= thresholds.firstUse {
			inLibrary += d
		}
	})
	return 2*inLibrary > g.End-g.Start
}

// unnamed reports whether the host spends most of a gap in no span.
func (j *Judge) unnamed(g timeline.Gap) bool {
	var bare time.Duration
	j.Spans(g, g.Start, g.End, func(span int32, d time.Duration) {
		if span == capture.None {
			bare += d
		}
	})
	return 2*bare > g.End-g.Start
}

// Readiness says until when a rank held itself up in a gap: through causes that
// the capture marks as such, and through any of its host's.
func (j *Judge) Readiness(g timeline.Gap) (surely, perhaps time.Duration) {
	if j.firstLost(g) < g.End {
		return g.End, g.End // it was at work
	}
	surely, perhaps = g.Start, g.Start
	// What the host does after a wait, to launch the next kernel, did not hold the others up.
	waited := false
	j.divide(g, g.Start, g.End, func(cause Cause, start, end time.Duration) {
		switch {
		case !cause.OwnHost():
			waited = waited || 2*(end-start) > g.End-g.Start
		case waited || !j.Launches && cause == BetweenSteps:
		case cause <= Collection:
			surely, perhaps = max(surely, end), max(perhaps, end)
		default:
			perhaps = max(perhaps, end)
		}
	})
	return surely, perhaps
}
