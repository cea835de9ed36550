package diagnosis

import (
	"fmt"
	"slices"
	"time"

	"github.com/rankbook/rankbook/analysis/diagnose"
	"github.com/rankbook/rankbook/analysis/internal/idle"
	"github.com/rankbook/rankbook/analysis/internal/replay"
	"github.com/rankbook/rankbook/analysis/internal/stage/account"
	"github.com/rankbook/rankbook/analysis/internal/stage/fusion"
	"github.com/rankbook/rankbook/analysis/internal/timeline"
	"github.com/rankbook/rankbook/analysis/roofline"
	"github.com/rankbook/rankbook/internal/text"
)

// explained returns how much of a line the findings so far account for. A finding's loss fills its lines in turn.
func (j *job) explained(found []candidate, line account.Line) (d time.Duration) {
	for _, c := range found {
		if n := slices.Index(c.lines, line); n >= 0 {
			d += min(j.lines[line], max(1, c.Loss-j.lines.Sum(c.lines[:n]...)))
		}
	}
	return d
}

// leftOver gives a finding to each large line that has none, and to a straggler slowdown that nothing explains.
func (j *job) leftOver(found []candidate, oneOffs []diagnose.OneOff) (more []candidate) {
	for l := account.Flops + 1; l < account.LineCount; l++ {
		switch explained := j.explained(found, l); {
		case l.Part() == account.Computing:
			if j.shareOf(j.lines[l]) >= thresholds.largeComputing && !slices.ContainsFunc(found, func(c candidate) bool { return !c.Straggler && slices.Contains(c.lines, l) }) {
				more = append(more, j.largeComputing(l)...)
			}
		// A finding may hold under half of its line, if what is left is not large in itself.
		case float64(j.lines[l]) >= thresholds.large*float64(j.stepTime()) &&
			(explained == 0 || 2*explained < j.lines[l] && j.shareOf(j.lines[l]-explained) >= thresholds.large):
			more = append(more, j.largeLine(l, explained))
		}
	}
	isStraggler := func(c candidate) bool { return c.Straggler }
	if j.graph.Baseline.Mean > 0 && j.slowdown().Value >= thresholds.slowdown && len(oneOffs) == 0 && !slices.ContainsFunc(found, isStraggler) {
		more = append(more, j.unexplainedSlowdown())
	}
	return more
}

// largeLine says what is known of a line outside computing that no fix was found for.
func (j *job) largeLine(l account.Line, explained time.Duration) candidate {
	ranks := j.all(func(rank int) bool {
		return j.ranks[rank].UsualSteps() > 0 && (slices.Contains(waitingLines, l) || 10*j.Account.Ranks[rank][l] > j.lines[l])
	})
	c := j.newCandidate(diagnose.Unexplained, ranks, l)
	c.Loss -= explained
	each := rangeOf(j.ofRanks(ranks, l))
	c.evidencef("The line “%s” takes %s of the mean rank's step.", l, text.Percent(float64(j.lines[l])/float64(j.Step.Total)))
	cause, isIdle := l.Cause()
	var sentence string
	switch {
	case slices.Contains(waitingLines, l):
		c.Title, c.Action = "Accelerators wait for each other", "Record more steps on all machines, to find out which accelerator is late and why."
		c.Remedy = "Record five steps or more on every rank. If the late rank keeps changing, look for garbage collection, logging and batches of uneven size."
		sentence = fmt.Sprintf("ranks wait %s a step for each other, and no one rank or cause accounts for it", each)
	case l == account.Profiler:
		c.Kind, c.Title, c.Action = diagnose.LargeLine, "Recording slowed the job", "Nothing needs doing, since the job does not lose this time when it is not recorded."
		c.Remedy = "For a truer picture of the idle time, record without Python stacks, shapes and memory."
		c.Loss, sentence = 0, fmt.Sprintf("the profiler itself adds %s a step, which the job does not lose without it", each)
	case isIdle:
		j.describeIdle(&c, family{causes: []idle.Cause{cause}}, ranks)
		sentence = fmt.Sprintf("%s %s a step %s%s", c.either("the device idles", "the devices idle"), each, idleWording[cause].waits, mostOf(c.Causes, j.lines[l]))
		switch cause {
		case idle.Missing:
			c.Kind, sentence = diagnose.MissingWork, sentence+", so this is a gap in the recording or another process, and no known loss"
		case idle.Unexplained:
			sentence = fmt.Sprintf("%s %s a step, and that is unexplained: %s", c.either("the device idles", "the devices idle"), each, j.whyUnexplained())
			if top := first(c.Causes); top.Name != idle.NoSpan && 5*top.Time > j.lines[l] {
				sentence += fmt.Sprintf("; meanwhile the host is often in %s (%s)", locate(top), between(top.Least, top.Most))
			}
		default:
			c.Kind = diagnose.LargeLine
		}
	default:
		c.Kind, c.Title = diagnose.LargeLine, "Exchanging or copying data holds up the work"
		c.Action, c.Remedy = "Record the job again in more detail, to find out what can be saved.", "Record the kernels of every rank, so that the steps can be replayed."
		sentence = fmt.Sprintf("the line “%s” takes %s a step, and the capture holds too little to say why", l, each)
	}
	if explained > 0 {
		sentence += " (other findings explain " + text.Duration(explained) + " of the mean rank's)"
	}
	c.tell(sentence)
	return c
}

func (j *job) whyUnexplained() string {
	switch {
	case slices.ContainsFunc(j.ranks, (*timeline.Rank).SummaryOnly):
		return "kernels were not recorded on every rank"
	case !j.Waits.Judges[0].Launches:
		return "the capture does not show when work was launched"
	case 2*len(j.Waits.Judges[0].Lost) > j.ranks[0].HostSide.Launches:
		return "most of the capture's launches are not those of its kernels"
	}
	return "the next kernels were launched in time, and no recorded rank arrives as the gaps end"
}

// largeComputing names the operators behind a large line of computing. It is work, so it has no loss.
func (j *job) largeComputing(l account.Line) []candidate {
	c := j.newCandidate(diagnose.LargeLine, j.all(func(rank int) bool { return j.ranks[rank].UsualSteps() > 0 }), l)
	c.Loss = 0
	j.nameOperators(&c, func(op int) time.Duration {
		o := &j.Operators[op]
		if account.LineOf(&o.Verdict, o.Doubt != "") != l && (l != account.Uncounted || o.Work.MatrixFlops == 0 || j.lines[account.Flops] > 0) {
			return 0
		}
		return j.beyondPeak(o)
	})
	c.evidencef("The line “%s” takes the mean rank %s.", l, j.ofStep(j.lines[l]))
	top := mostOf(c.Causes, j.lines[l])
	switch l {
	case account.Uncounted:
		c.Title = "The recording cannot show how well the computing runs"
		c.Action = "Record the job again in more detail, to find out whether the computing itself can be made faster."
		c.Remedy = j.Bounds.HowToCount(c.Operator)
		if n := slices.IndexFunc(j.Operators, func(o roofline.Operator) bool { return o.Name == c.Operator && o.Doubt != "" }); n >= 0 {
			c.Remedy = "Check the device (--device), and give the operator's true flops with roofline.RegisterEstimator."
			c.doubt("The count for " + text.Short(c.Operator, 60) + " is doubted, since " + j.Operators[n].Doubt + ".")
		}
		c.tell(fmt.Sprintf("computing that cannot be counted takes %s%s, so nothing is known of its efficiency", j.onEach(l), top))
	case account.MemoryAndVector:
		c.Title, c.Action = "Much of the computing is limited by the speed of memory", "Have the largest of these operations looked at, to see whether they can move less data."
		c.Remedy = j.uses.trafficRemedy(fusion.Compiled(c.Operator))
		c.tell(fmt.Sprintf("memory-bound and vector work takes %s%s", j.onEach(l), top))
	case account.BeyondPeak:
		c.Title, c.Action = "The main arithmetic runs below the hardware's rating", "Have the largest calculations looked at, though no program reaches the full rating."
		c.Remedy = "Compare the largest of these operators with a tuned library's time for the same shapes. About 70% of the peak is what good kernels reach."
		c.tell(fmt.Sprintf("matrix kernels take %s more than they would at the data sheet's peak%s", j.onEach(l), top))
	default:
		return nil
	}
	return []candidate{c}
}

// unexplainedSlowdown tells of durations that differ between ranks or steps in no way that a detector knows.
func (j *job) unexplainedSlowdown() candidate {
	c := j.newCandidate(diagnose.Unexplained, j.all(j.graph.Replayed), account.Waiting()...)
	c.Straggler, c.Loss = true, 0
	c.doubt("No rank, stage or link is slow in most steps, so no saving is estimated.")
	slowdown := j.slowdown().Value
	both := j.graph.RunAll(replay.Scenario{Tight: true, Transfer: j.usualTransfer}, replay.Scenario{Tight: true, Work: j.kernels().typical, Transfer: j.usualTransfer})
	fromKernels := float64(both[0].Mean) / float64(max(both[1].Mean, 1))
	what := "the same transfers take much longer at some times than at others"
	c.Remedy = "Check the network for other traffic, and that no two ranks share a device."
	if fromKernels-1 > (slowdown-1)/2 {
		what = "kernels of one name take much longer on some ranks or in some steps than in others"
		c.Remedy = "Record five steps or more with shapes, to tell larger batches from slower devices."
	}
	c.evidencef("Kernels alone give a slowdown of %.2f.", fromKernels)
	c.Title, c.Action = "The same work takes longer at some times than at others", "Record more steps on all machines, to find out what varies."
	c.tell(fmt.Sprintf("the straggler slowdown is %.2f because %s, but no one rank or link is at fault", slowdown, what))
	return c
}
