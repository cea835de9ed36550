package diagnosis

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rankbook/rankbook/analysis/diagnose"
	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/internal/idle"
	"github.com/rankbook/rankbook/analysis/internal/replay"
	"github.com/rankbook/rankbook/analysis/internal/stage/account"
	"github.com/rankbook/rankbook/analysis/internal/stats"
	"github.com/rankbook/rankbook/analysis/internal/timeline"
	"github.com/rankbook/rankbook/internal/text"
)

// describeIdle fills in what a finding about some ranks' idling says beside its
// sentence, and returns the family's cause that takes most of the time there.
func (j *job) describeIdle(c *candidate, f family, ranks []int) idle.Cause {
	byCause := make([]time.Duration, len(f.causes))
	var parts []string
	for n, line := range f.lines() {
		each := j.ofRanks(ranks, line)
		if byCause[n] = stats.Mean(each); j.shareOf(byCause[n]) >= 0.001 {
			parts = append(parts, fmt.Sprintf("%s, %s", line, rangeOf(each)))
		}
	}
	cause := f.causes[slices.Index(byCause, slices.Max(byCause))]
	c.evidencef("By line of the account, a step has: %s.", strings.Join(parts, "; "))

	// A few ranks, spread over those concerned, stand for the rest: spans are slow to lay out.
	sample := ranks
	if len(ranks) > mostPlaces {
		sample = make([]int, mostPlaces)
		for n := range sample {
			sample[n] = ranks[n*len(ranks)/mostPlaces]
		}
		c.Caveats = append(c.Caveats, fmt.Sprintf("The host's spans were looked at on %d of these ranks.", mostPlaces))
	}
	tree := idle.NewTree(len(sample))
	for n, rank := range sample {
		tree.AddUsual(n, j.Waits.Judges[rank], j.ranks[rank], f.causes...)
	}
	c.Causes = append(c.Causes, j.lessProfiler(tree.Causes(mostCauses), sample, f)...)
	var spans []string
	for _, span := range c.Causes {
		spans = append(spans, fmt.Sprintf("%s, %s", locate(span), between(span.Least, span.Most)))
	}
	if len(spans) > 0 {
		c.evidencef("By the host's span: %s.", strings.Join(spans, "; "))
	}

	guessed := j.asGuessed(cause, f)
	c.Title, c.Action, c.Remedy = idleWording[guessed].title, idleWording[guessed].action, j.idleRemedy(guessed, first(c.Causes))
	if n := slices.Index(f.causes, idle.Sync); n >= 0 && 10*byCause[n] >= slices.Max(byCause) {
		j.listSynchronizations(c, sample)
	}
	switch {
	case guessed != cause:
		c.doubt("Launches were not recorded, so the gaps may hold work that the capture does not show.")
		c.Remedy += " " + j.idleRemedy(idle.Unexplained, diagnose.Cause{})
	case cause == idle.BetweenSteps:
		c.doubt("The capture does not mark data loading, so the pause may be logging, checkpointing or other work between steps.")
	case len(c.Causes) == 0 && cause.OwnHost() && cause != idle.Input && j.ranks[0].Format.HowTo.HostSpans != "":
		c.Remedy += " To have the place named, " + j.ranks[0].Format.HowTo.HostSpans + "."
	}
	if guessed.OwnHost() && cause != idle.StartUp {
		j.mindProfiler(c, guessed)
	}
	return cause
}

func first(causes []diagnose.Cause) diagnose.Cause {
	if len(causes) == 0 {
		return diagnose.Cause{}
	}
	return causes[0]
}

// lessProfiler shrinks spans as the account shrank their lines, where it took the profiler's cost out of those.
func (j *job) lessProfiler(causes []diagnose.Cause, ranks []int, f family) []diagnose.Cause {
	if j.lines[account.Profiler] == 0 {
		return causes
	}
	kept := float64(stats.Mean(j.ofRanks(ranks, f.lines()...))) / float64(max(j.asRecorded(ranks, f), 1))
	for i := range causes {
		c := &causes[i]
		c.Time, c.Least, c.Most = replay.Scale(c.Time, kept), replay.Scale(c.Least, kept), replay.Scale(c.Most, kept)
	}
	return causes
}

// asRecorded returns some ranks' mean stalls of a family in a usual step, with the profiler's cost still in them.
func (j *job) asRecorded(ranks []int, f family) time.Duration {
	means := make([]time.Duration, len(ranks))
	for n, rank := range ranks {
		usual := j.usualLines(rank, -1)
		means[n] = usual.Sum(f.lines()...)
	}
	return stats.Mean(means)
}

// usualLines returns the mean of a rank's usual windows, in the terms of
// Account.Windows. Given a window, it takes only the others of that one's class.
func (j *job) usualLines(rank, like int) (mean account.Times) {
	r, count := j.ranks[rank], 0
	for w := range r.Windows {
		if r.Windows[w].Usual && w != like && (like < 0 || r.Class(w) == r.Class(like)) {
			count++
			for l, d := range j.Account.Windows[rank][w] {
				mean[l] += d
			}
		}
	}
	for l := range mean {
		mean[l] /= time.Duration(max(count, 1))
	}
	return mean
}

// locate names a span, and the nearest around it that the user wrote or named.
func locate(span diagnose.Cause) string {
	if span.Name == idle.NoSpan || span.Name == idle.BackwardPass {
		return span.Name
	}
	name := quoted(span.Name)
	if span.Kind == capture.AnnotationSpan.String() || len(span.Within) == 0 {
		return name
	}
	for _, outer := range slices.Backward(span.Within) {
		if !strings.Contains(outer, "::") {
			return name + " under " + locate(diagnose.Cause{Name: outer})
		}
	}
	return name + " under " + quoted(span.Within[0])
}

// mostOf returns the clause that names the span with most of a loss, if one holds enough of it to act on.
func mostOf(causes []diagnose.Cause, loss time.Duration) string {
	const nearlyAll, enough = 0.9, 0.1
	n := slices.IndexFunc(causes, func(c diagnose.Cause) bool { return c.Name != idle.NoSpan })
	if n < 0 {
		return ""
	}
	top, words := causes[n], ", most of all in "
	if n > 0 {
		words = ", mostly outside any span but also in "
	}
	switch share := float64(top.Time) / float64(max(loss, 1)); {
	case share >= nearlyAll:
		return ", in " + locate(top)
	case share < enough:
		return ""
	}
	words += locate(top) + " (" + between(top.Least, top.Most) + ")"
	// A second span that holds a fair part of what the first leaves is as worth knowing.
	if next := first(causes[n+1:]); next.Name != idle.NoSpan && float64(next.Time) >= 2*enough*float64(loss) {
		words += " and " + locate(next) + " (" + between(next.Least, next.Most) + ")"
	}
	return words
}

func (j *job) listSynchronizations(c *candidate, ranks []int) {
	const most = 3
	var judges []*idle.Judge
	var usual []*timeline.Rank
	for _, rank := range ranks {
		judges, usual = append(judges, j.Waits.Judges[rank]), append(usual, j.ranks[rank])
	}
	for n, s := range idle.Synchronizations(judges, usual) {
		if n == most || s.Idle == 0 || s.Idle > c.Loss {
			break
		}
		caller := ""
		if frames := strings.Split(s.Caller, " > "); s.Caller != "" {
			// The outermost operator is the one that the program called.
			at := slices.IndexFunc(frames, func(name string) bool { return strings.HasPrefix(name, "aten::") })
			if at < 0 {
				at = len(frames) - 1
			}
			caller = " from " + locate(diagnose.Cause{Name: frames[at], Within: frames[:at]})
		}
		c.evidencef("The host blocks in %s%s, about %s a step, which costs the device %s.", quoted(s.Call), caller, text.Plural(max(1, int(s.Calls+0.5)), "time"), text.Duration(s.Idle))
	}
}

// profilerCost returns what the profiler added to a step, as far as that is known.
// It can exceed the mean rank's free time, since all ranks wait for the slowest host.
func (j *job) profilerCost() time.Duration {
	if j.Steps.Unprofiled <= 0 {
		return 0
	}
	return max(0, j.Step.Total-j.Steps.Unprofiled)
}

// lessProfilersPart keeps a late host's saving within the step without the profiler. The
// account takes the profiler's cost out of free time only, but ranks also wait for each other's profiled hosts.
func (j *job) lessProfilersPart(saving time.Duration) time.Duration {
	if j.Steps.Unprofiled <= 0 {
		return saving
	}
	return min(saving, j.Steps.Unprofiled-j.Step.Computing)
}

// mindProfiler marks a loss to the host as one that the profiler may have caused.
func (j *job) mindProfiler(c *candidate, cause idle.Cause) {
	switch {
	case j.Steps.Unprofiled > 0:
		c.Caveats = append(c.Caveats, fmt.Sprintf("The profiler's own cost, %s a step, has been taken out.", text.Duration(j.profilerCost())))
	// Recording stacks slows every Python call, but no call of the driver.
	case j.Steps.Overhead.WithStack && cause != idle.Allocator:
		c.Unpriced, c.stacks = true, "Python stacks"
		if strings.Contains(j.ranks[0].Format.HowTo.Stacks, "with_stack") {
			c.stacks = "with_stack"
		}
		c.limit("The capture recorded Python stacks, which slows the host so much that this may be all the profiler's doing; give --step-time, or record without " + c.stacks + ".")
		if !c.Straggler {
			c.Title = "Accelerators were idle, perhaps only because of the recording"
			c.Action = "Measure the job again with lighter recording before acting, since this recording itself slows it down."
		}
	default:
		c.limit("Profiling slows the host; give --step-time to take the profiler's own cost out.")
	}
}
