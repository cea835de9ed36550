package diagnosis

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rankbook/rankbook/analysis/diagnose"
	"github.com/rankbook/rankbook/analysis/internal/idle"
	"github.com/rankbook/rankbook/analysis/internal/replay"
	"github.com/rankbook/rankbook/analysis/internal/stage/account"
	"github.com/rankbook/rankbook/analysis/internal/stats"
	"github.com/rankbook/rankbook/analysis/internal/timeline"
	"github.com/rankbook/rankbook/analysis/trace"
	"github.com/rankbook/rankbook/internal/text"
)

// A family is some causes of idling that one finding explains together.
type family struct {
	causes []idle.Cause
	// kind is that of a loss that all ranks share, and lateKind that of a few ranks that hold up the rest.
	kind, lateKind diagnose.Kind
}

func (f family) lines() []account.Line {
	lines := make([]account.Line, len(f.causes))
	for n, c := range f.causes {
		lines[n] = account.Idle(c)
	}
	return lines
}

// idleWording is what findings say of each cause. waits follows a time, as in "idles 3 ms a step for input data".
var idleWording = map[idle.Cause]struct{ waits, fixing, title, action string }{
	idle.Input: {"waiting for input data", "having it ready", "Accelerators wait for data",
		"Speed up the reading and preparing of data, so that the next batch is ready when the accelerators are."},
	idle.BetweenSteps: {"between steps, most likely waiting for input data", "closing that gap", "Accelerators wait between steps, most likely for data",
		"Find out what the program does between steps, and have it done while the accelerators work."},
	idle.Launching: {"waiting for the host to launch work", "launching it in time", "Accelerators wait to be given work",
		"Have the program hand work to the accelerators in larger pieces, so that they do not stand idle between them."},
	idle.HostCode: {"waiting for the host", "taking that out of the step", "Accelerators wait while the program does something else",
		"Have that part of the program made faster, or run beside the accelerators' work."},
	idle.Sync: {"while the host refills the queue after blocking calls", "removing those calls", "The program keeps stopping to wait for results",
		"Have the program stop asking for results in the middle of a step."},
	idle.Allocator: {"waiting for the memory allocator", "avoiding that", "Accelerators wait for memory to be handed out",
		"Have the job's use of memory steadied, so that it stops giving memory back and asking for it again."},
	idle.Collection: {"while Python collects garbage", "avoiding that", "Accelerators wait while the program tidies its memory",
		"Have the program tidy its memory rarely, and on all machines at once."},
	idle.StartUp: {"during start-up, while libraries load or code is compiled and tuned", "", "The recording shows the program starting up",
		"Record the job again after it has run for a few steps, since starting up happens only once."},
	idle.HostCollective: {"waiting for collectives that run on the host", "running them on the devices", "Data is exchanged through the machines' main processors",
		"Have the accelerators exchange this data directly with each other."},
	idle.BetweenKernels: {"in short gaps between queued kernels", "closing them", "Accelerators pause between very small pieces of work",
		"Have small operations combined into larger ones."},
	idle.Missing: {"while work runs that the capture does not show", "", "Some of the work is missing from the recording",
		"Record the job again, and check that nothing else uses these accelerators, before acting on the idle time."},
	idle.Unexplained: {"for a cause that the capture does not show", "finding the cause", "Accelerators stand idle for an unknown reason",
		"Record the job again in more detail, and check that nothing else uses these accelerators."},
}

// idleDevices explains the free time, family by family: first where a few ranks idle more than their peers, and then what all share.
func (j *job) idleDevices() []candidate {
	host := family{[]idle.Cause{idle.Launching, idle.HostCode, idle.Sync}, diagnose.HostBound, diagnose.SlowHost}
	unseen := family{[]idle.Cause{idle.Unexplained, idle.Missing}, "", diagnose.SlowRank}
	families := []family{
		{[]idle.Cause{idle.Input, idle.BetweenSteps}, diagnose.InputStall, diagnose.InputStall},
		{[]idle.Cause{idle.Allocator}, diagnose.HostBound, diagnose.SlowHost},
		{[]idle.Cause{idle.Collection}, diagnose.HostBound, diagnose.SlowHost},
		{[]idle.Cause{idle.StartUp}, diagnose.StartUp, ""},
		{[]idle.Cause{idle.HostCollective}, diagnose.ExposedCommunication, ""},
	}
	if slices.ContainsFunc(j.Waits.Judges, func(judge *idle.Judge) bool { return judge.Launches }) {
		families = append(families, host, unseen)
	} else {
		// Without launches a late host cannot be seen, but it is the likeliest cause of a rank's own gaps.
		families = append(families, family{[]idle.Cause{idle.Unexplained, idle.BetweenKernels}, diagnose.HostBound, diagnose.SlowHost})
	}
	var found []candidate
	for _, f := range families {
		own := j.ofRanks(j.all(func(int) bool { return true }), f.lines()...)
		for rank := range own {
			if !j.graph.Replayed(rank) {
				own[rank] = 0
			}
		}
		if worst, _ := j.worstByStep(j.all(j.graph.Replayed), f); j.shareOf(max(slices.Max(own), stats.Mean(worst))) < thresholds.straggler {
			continue
		}
		late := j.lateIn(f, own)
		found = append(found, late.found...)
		if c, ok := j.sharedIn(f, own, late); ok {
			found = append(found, c)
		}
	}
	return found
}

// ofRanks returns the sum of some lines on each of some ranks.
func (j *job) ofRanks(ranks []int, lines ...account.Line) []time.Duration {
	sums := make([]time.Duration, len(ranks))
	for n, rank := range ranks {
		sums[n] = j.Account.Ranks[rank].Sum(lines...)
	}
	return sums
}

// shorten multiplies each rank's stalls of a family by its factor.
func (j *job) shorten(f family, factors []float64) replay.Scenario {
	var chosen [idle.Causes]bool
	for _, c := range f.causes {
		chosen[c] = true
	}
	return replay.Scenario{Stall: func(rank, event int, d time.Duration) time.Duration {
		if factors[rank] == 1 {
			return d
		}
		r := j.ranks[rank]
		start, stalled := r.Events.Start[event], time.Duration(0)
		gap := timeline.Gap{Start: start - d, End: start, Before: event - 1, After: event, Window: r.WindowAt(start - 1)}
		j.Waits.Judges[rank].Divide(gap, func(cause idle.Cause, start, end time.Duration) {
			if chosen[cause] {
				stalled += end - start
			}
		})
		return d - replay.Scale(stalled, 1-factors[rank])
	}}
}

// sharedIn explains the stalls of one family that are left once late ranks match their peers.
func (j *job) sharedIn(f family, own []time.Duration, late lateness) (candidate, bool) {
	ranks := j.all(func(rank int) bool {
		return j.graph.Replayed(rank) && j.ranks[rank].UsualSteps() > 0 && !slices.Contains(late.culprits, rank)
	})
	if f.kind == "" || len(ranks) == 0 {
		return candidate{}, false
	}
	stalls, base := j.ofRanks(ranks, f.lines()...), j.graph.Baseline
	worst, where := j.worstByStep(ranks, f)
	// A stall that moves from rank to rank is small in each one's mean, and holds them all up in every step.
	moves := j.together && stats.Mean(worst) > 2*slices.Max(stalls) && j.shareOf(stats.Mean(worst)) >= thresholds.large
	if !moves && (j.shareOf(slices.Max(stalls)) < thresholds.shared || late.left != nil && j.shareOf(stats.Mean(late.left)) < thresholds.shared) {
		return candidate{}, false
	}
	c := j.newCandidate(f.kind, ranks, f.lines()...)
	if late.left != nil {
		base, c.Loss = j.graph.Run(late.fix), min(c.Loss, stats.Mean(late.left))
	}
	step, once := j.onlyIn(worst)
	// Start-up in most of several steps is code that is compiled or tuned again and again.
	if f.kind == diagnose.StartUp {
		if once = false; len(worst) > 2 && 2*stats.Median(worst) > stats.Mean(worst) {
			c.Kind = diagnose.HostBound
		}
	}
	if !once && j.mayAwaitUnseen(f, ranks) {
		return j.awaitsUnseen(c, f, ranks, stalls), true
	}
	// Start-up and what may be a one-off do not come in every step, and a guess at the cause is no ground for a saving.
	if c.Kind != diagnose.StartUp && !once && !slices.Contains(f.causes, idle.Unexplained) {
		saving := j.savingOver(base, j.shorten(f, make([]float64, len(own))))
		// Ranks also wait for each other's stalls. That counts beyond the worst rank's own only where it is the larger part.
		if worst := slices.Max(stalls); saving < 2*worst || !j.together || j.lines[account.Profiler] > 0 {
			saving = min(saving, worst)
		}
		if moves {
			saving = min(saving, slices.Max(worst))
		}
		if saving > c.Loss && j.together {
			j.explain(&c, account.Waiting()...)
			c.Loss = min(saving, j.lines.Sum(c.lines...))
		}
		c.save(saving)
	}
	if c.Share < thresholds.shared && j.shareOf(c.Loss) < thresholds.large {
		return candidate{}, false
	}
	cause := j.describeIdle(&c, f, ranks)
	if cause == idle.Unexplained && !j.manyShortGaps(ranks[0]) {
		return candidate{}, false // a few long gaps could be anything
	}
	who := c.either("the device idles", "the devices idle")
	if len(late.culprits) > 0 {
		who = c.either("the other device idles", "the other devices idle")
	}
	wrong := fmt.Sprintf("%s %s a step %s%s", who, rangeOf(stalls), j.waitsFor(cause, f), mostOf(c.Causes, stats.Mean(stalls)))
	if moves {
		c.Ranks = j.ids(slices.Compact(slices.Sorted(slices.Values(where))))
		c.evidencef("Step by step, the longest stall takes %s.", rangeOf(worst))
		wrong = fmt.Sprintf("now one rank and now another idles for up to %s %s%s, and the others wait for it",
			text.Duration(slices.Max(worst)), j.waitsFor(cause, f), mostOf(c.Causes[:min(1, len(c.Causes))], first(c.Causes).Time))
	} else if c.Saving > slices.Max(stalls) {
		wrong += ", and wait for each other's stalls too"
	}
	if once {
		c.doubt("It is nearly all in one step, so it may be a one-off; record more steps to see.")
		c.tell(fmt.Sprintf("%s, but nearly all of that is in step %d, and may not recur", wrong, step))
		return c, true
	}
	switch cause {
	case idle.Unexplained, idle.BetweenKernels:
		c.tell(wrong + "; record launches to be sure")
		return c, true
	case idle.StartUp:
		if c.stacks = ""; c.Kind != diagnose.StartUp {
			c.Title, c.Action = "The program keeps compiling its code again", "Have the program changed so that it compiles its code only once."
			c.Remedy = "Code is compiled or tuned in most steps. If these are the job's first steps, warm up before recording. Otherwise shapes or values keep changing: " +
				"pad batches to a few fixed shapes, and see what changes with TORCH_LOGS=recompiles."
			c.doubt("These may still be the job's first steps.")
			c.say(strings.Replace(wrong, "during start-up, ", "", 1), "compiling only once")
			return c, true
		}
		c.tell(strings.Replace(wrong, " a step ", " ", 1) + "; warm up before recording")
		return c, true
	case idle.HostCollective:
		c.Dimension = trace.Other.String()
		c.limit("The saving is for transfers that cost nothing, which they never quite do.")
		c.doubt("Collectives on the host are not matched across ranks, so some of this may be waiting for a slow one.")
	default:
	}
	c.say(wrong, idleWording[cause].fixing)
	return c, true
}

// worstByStep returns, for each usual step, the longest stall of a family on some ranks, and the ranks that have the longer of those.
func (j *job) worstByStep(ranks []int, f family) (worst []time.Duration, where []int) {
	worst, where = make([]time.Duration, len(j.graph.Steps)), make([]int, len(j.graph.Steps))
	lines := f.lines()
	for _, rank := range ranks {
		for w := range j.ranks[rank].Windows {
			if s, d := j.graph.StepOf(rank, w), j.Account.Windows[rank][w].Sum(lines...); s >= 0 && d >= worst[s] {
				worst[s], where[s] = d, rank
			}
		}
	}
	var stalled []int
	for s, rank := range where {
		if 2*worst[s] > stats.Mean(worst) {
			stalled = append(stalled, rank)
		}
	}
	return worst, stalled
}

// onlyIn returns the step that holds nearly all of the stalls, if one of several does.
func (j *job) onlyIn(worst []time.Duration) (step int, ok bool) {
	const nearlyAll = 0.85
	if len(worst) < 2 {
		return 0, false
	}
	most := slices.Max(worst)
	return j.graph.Steps[slices.Index(worst, most)], float64(most) >= nearlyAll*float64(stats.Mean(worst))*float64(len(worst))
}

// manyShortGaps reports whether most of a rank's free time lies in gaps as short as launches leave.
func (j *job) manyShortGaps(rank int) bool {
	const short = 2 * time.Millisecond
	var brief time.Duration
	for g := range j.ranks[rank].Gaps {
		if g.End-g.Start < short {
			brief += g.End - g.Start
		}
	}
	return 2*brief > j.ranks[rank].Split.Free
}

// asGuessed returns the cause that a finding speaks of: without launches, a rank's own gaps are taken for late ones.
func (j *job) asGuessed(cause idle.Cause, f family) idle.Cause {
	if f.kind == diagnose.HostBound && !cause.OwnHost() {
		return idle.Launching
	}
	return cause
}

func (j *job) waitsFor(cause idle.Cause, f family) string {
	if j.asGuessed(cause, f) != cause {
		return "between kernels, most likely waiting for the host"
	}
	return idleWording[cause].waits
}
