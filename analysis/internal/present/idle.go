package present

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/internal/idle"
	"github.com/rankbook/rankbook/analysis/internal/stage/account"
	"github.com/rankbook/rankbook/analysis/internal/timeline"
	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/internal/measured"
	"github.com/rankbook/rankbook/internal/parallel"
)

// places returns where the given ranks, or all, are among those present.
func (j View) places(ids []int) []int {
	if len(ids) == 0 {
		ids = j.Steps.IDs()
	}
	var places []int
	for _, id := range slices.Compact(slices.Sorted(slices.Values(ids))) {
		if n, ok := j.Steps.Index(id); ok {
			places = append(places, n)
		}
	}
	return places
}

// Idle divides each rank's free time over the whole capture.
func (j View) Idle() *table.Table {
	t := table.New("Why devices are idle",
		table.Column{Name: "rank", Unit: table.Index},
		table.Column{Name: "free", Unit: table.Duration, Help: "Time in which nothing runs on the device: the sum of input, host, other stream, between kernels, unexplained, other rank and not recorded."},
		table.Column{Name: "input", Unit: table.Duration, Help: "The host is inside the data loader."},
		table.Column{Name: "host", Unit: table.Duration, Help: "The host has not yet launched the next event."},
		table.Column{Name: "other_stream", Unit: table.Duration, Help: "The next event was launched in time, and waits for one on another stream."},
		table.Column{Name: "between_kernels", Unit: table.Duration, Help: "The next event was launched in time, and follows one on its own stream."},
		table.Column{Name: "unexplained", Unit: table.Duration, Help: "Long gaps before events that were launched in time, or whose launch was not recorded."},
		table.Column{Name: "launch_delay", Unit: table.Duration, NoSum: true, Help: "Median time from a launch to the start of its event. Microseconds mean that the device waits for the host."},
		table.Column{Name: "longest_launch_delay", Unit: table.Duration, NoSum: true},
		table.Column{Name: "queue_depth", Unit: table.Number, Help: "Mean number of events launched and not yet started, as each launch finds them."},
		table.Column{Name: "deepest_queue", Unit: table.Count, NoSum: true},
		table.Column{Name: "other_rank", Unit: table.Duration, Help: "The gap ends when another rank arrives, outside any recorded operation."},
		table.Column{Name: "not_recorded", Unit: table.Duration, Help: "Work ran that the capture does not show."},
	)
	for i, e := range j.explainIdle() {
		r, c := j.Steps.Ranks[i], j.idleCauses(i, e)
		launched := func(v any) table.Maybe[any] {
			return table.Maybe[any]{Value: v, Known: c.Host.Known, Reason: c.Host.Reason}
		}
		t.Add(r.ID, r.Split.Free, c.Input, c.Host, c.OtherStream, c.BetweenKernels, c.Unexplained,
			launched(e.MedianDelay), launched(e.LongestDelay), launched(e.MeanDepth), launched(e.Deepest), c.OtherRank, c.NotRecorded)
	}
	return t
}

// IdleByRank returns the causes that Idle shows.
func (j View) IdleByRank() map[int]measured.Idle {
	byRank := map[int]measured.Idle{}
	for i, e := range j.explainIdle() {
		byRank[j.Steps.Ranks[i].ID] = j.idleCauses(i, e)
	}
	return byRank
}

func (j View) explainIdle() []idle.Report {
	return parallel.Map(len(j.Steps.Ranks), func(i int) idle.Report { return idle.Explain(j.Waits.Judges[i]) })
}

// idleCauses makes unknown what the capture of the rank at place i cannot tell.
func (j View) idleCauses(i int, e idle.Report) measured.Idle {
	type cause = table.Maybe[time.Duration]
	r := j.Steps.Ranks[i]
	launched := func(d time.Duration) cause {
		return cause{Value: d, Known: j.Waits.Judges[i].Launches, Reason: "launches were not recorded"}
	}
	kernels := func(d time.Duration) cause {
		return cause{Value: d, Known: !r.SummaryOnly(), Reason: "kernels were not recorded"}
	}
	return measured.Idle{
		Input: cause{Value: e.Input, Known: len(r.Loading) > 0, Reason: "the capture does not mark data loading"},
		Host:  launched(e.Host), NotRecorded: launched(e.Missing), Unexplained: table.Known(e.Unexplained),
		OtherStream: kernels(e.OtherStream), BetweenKernels: kernels(e.BetweenKernels), OtherRank: kernels(e.OtherRank),
	}
}

// whyNoSpans says what to record if the host's side is not in the capture, and is empty if it is.
func (j View) whyNoSpans() string {
	if slices.ContainsFunc(j.Steps.Ranks, func(r *timeline.Rank) bool { return len(r.HostSide.Spans) > 0 }) {
		return ""
	}
	if how := j.Steps.Ranks[0].Format.HowTo.HostSpans; how != "" {
		return "The capture does not show what the host was doing; " + how + "."
	}
	return "The capture does not show what the host was doing."
}

func path(frames []string) string { return strings.Join(frames, " > ") }

// IdleBySpan lays the host's part of a usual step's idle time over its spans.
func (j View) IdleBySpan(ids []int) *table.Table {
	t := table.New("Idle time by host span",
		table.Column{Name: "span", Unit: table.Name, Help: "What the launching thread was inside. A span comes before those within it."},
		table.Column{Name: "kind"},
		table.Column{Name: "depth", Unit: table.Index},
		table.Column{Name: "idle", Unit: table.Duration, NoSum: true, Help: "The device's idle time in a usual step while the host was in it."},
		table.Column{Name: "own", Unit: table.Duration, Help: "The part of that in no span within it."},
		table.Column{Name: "within", Unit: table.Name, Help: "The spans around it, outermost first."},
	)
	places := slices.DeleteFunc(j.places(ids), func(i int) bool { return j.Steps.Ranks[i].SummaryOnly() || j.Steps.Ranks[i].UsualSteps() == 0 })
	if t.Note = j.whyNoSpans(); t.Note != "" || len(places) == 0 {
		return t
	}
	tree := idle.NewTree(len(places))
	for n, i := range places {
		tree.AddUsual(n, j.Waits.Judges[i], j.Steps.Ranks[i], idle.HostCauses()...)
	}
	for _, b := range tree.Branches() {
		t.Add(b.Name, b.Kind.String(), len(b.Within), b.Time, b.Own, path(b.Within))
	}
	if t.Len() == 0 {
		t.Note = "The device never waits for its host in a usual step."
	}
	return t
}

// Gaps lists the longest gaps of the whole capture.
func (j View) Gaps(ids []int) *table.Table {
	const most = 100
	t := table.New("Longest idle gaps",
		table.Column{Name: "rank", Unit: table.Index},
		table.Column{Name: "step", Unit: table.Index},
		table.Column{Name: "duration", Unit: table.Duration},
		table.Column{Name: "cause", Help: "The line of the account that holds most of it."},
		table.Column{Name: "span", Unit: table.Name, Help: "The most specific span in which the host spent most of it."},
		table.Column{Name: "within", Unit: table.Name, Help: "The spans around that one, outermost first."},
		table.Column{Name: "source", Unit: table.Name, Help: "The innermost line of the user's Python among them, or else the one that launched the next kernel."},
		table.Column{Name: "next", Unit: table.Name, Help: "The event that ends the gap."},
		table.Column{Name: "offset", Unit: table.Duration, NoSum: true, Help: "When it begins, from the start of its step."},
		table.Column{Name: "usual", Help: "Whether its step is a usual one."},
	)
	type gap struct {
		rank int
		timeline.Gap
	}
	longest := func(gaps []gap) []gap {
		slices.SortStableFunc(gaps, func(a, b gap) int { return cmp.Compare(b.End-b.Start, a.End-a.Start) })
		return gaps[:min(most, len(gaps))]
	}
	var gaps []gap
	var least time.Duration
	for _, i := range j.places(ids) {
		for g := range j.Waits.Judges[i].GapsOver(least) {
			if g.End-g.Start <= least {
				continue
			}
			if gaps = append(gaps, gap{i, g}); len(gaps) == 2*most {
				gaps = longest(gaps)
				least = gaps[most-1].End - gaps[most-1].Start
			}
		}
	}
	for _, g := range longest(gaps) {
		r := j.Steps.Ranks[g.rank]
		cause, stack := idle.Describe(j.Waits.Judges[g.rank], g.Gap)
		var names []string
		var span, source, next string
		if g.After != capture.None {
			next, source = r.Name(g.After), r.Event(g.After).Source
		}
		for _, f := range stack {
			if names, span = append(names, f.Name), f.Name; f.Kind == capture.PythonSpan && capture.UsersFrame(f.Name) {
				source = f.Name
			}
		}
		w := r.Windows[g.Window]
		t.Add(r.ID, w.Number, g.End-g.Start, account.Idle(cause).String(), span, path(names[:max(len(names)-1, 0)]), source, next, g.Start-w.Start, w.Usual)
	}
	if t.Note = j.whyNoSpans(); t.Len() == 0 {
		t.Note = "The capture shows no gap between kernels."
	}
	return t
}

// Synchronizations lists the host's blocking calls by caller.
func (j View) Synchronizations(ids []int) *table.Table {
	t := table.New("Blocking synchronisations",
		table.Column{Name: "call", Unit: table.Name},
		table.Column{Name: "caller", Unit: table.Name, Help: "The spans around the call, outermost first."},
		table.Column{Name: "calls", Unit: table.Number, Help: "In a usual step of one rank."},
		table.Column{Name: "blocked", Unit: table.Duration, Help: "The host's time in them. It costs nothing while the device has work."},
		table.Column{Name: "idle", Unit: table.Duration, Help: "Their cost: the device's idle time while the host refills the queue."},
	)
	var judges []*idle.Judge
	var ranks []*timeline.Rank
	for _, i := range j.places(ids) {
		judges, ranks = append(judges, j.Waits.Judges[i]), append(ranks, j.Steps.Ranks[i])
	}
	for _, s := range idle.Synchronizations(judges, ranks) {
		t.Add(s.Call, s.Caller, s.Calls, s.Blocked, s.Idle)
	}
	if t.Note = j.whyNoSpans(); t.Len() == 0 && t.Note == "" {
		t.Note = "The host makes no blocking call in a usual step."
	}
	return t
}
