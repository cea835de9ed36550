package diagnosis

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/rankbook/rankbook/analysis/diagnose"
	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/internal/idle"
	"github.com/rankbook/rankbook/analysis/internal/match"
	"github.com/rankbook/rankbook/analysis/internal/replay"
	"github.com/rankbook/rankbook/analysis/internal/stats"
	"github.com/rankbook/rankbook/analysis/ranktree"
)

// An operation whose members are not all seen has a transfer that may be mostly
// waiting for the unseen ones. This file holds what the findings do about that.

// whole reports whether an operation's members are known to be all in the capture.
func (j *job) whole(op int) bool {
	// A profiler that records neither groups nor a world size leaves open how many ranks there were.
	unsure := j.Layout.Source == ranktree.Assumed && j.ranks[0].World == 0 && !j.ranks[0].Format.Has(capture.Stated) &&
		j.Matched.Groups[j.graph.Ops[op].Group].Assumed
	return j.graph.Ops[op].Whole && !unsure
}

// doubtful reports whether an operation lacks members, or had them guessed.
func (j *job) doubtful(op int) bool {
	return !j.whole(op) || j.Matched.Groups[j.graph.Ops[op].Group].Assumed
}

// holdsSkew reports whether an operation's transfer may be the wait for an unseen rank that began to record late.
func (j *job) holdsSkew(op int) bool {
	return !j.whole(op) && j.Matched.Ops[op].Is(match.First)
}

// keepingUp is the job as it would run if unseen members were never late.
type keepingUp struct {
	scenario replay.Scenario
	base     replay.Result
}

// withoutUnseenWaits cuts each operation of doubtful membership to the shortest
// transfer of its kind. It returns nil if that changes little.
func (j *job) withoutUnseenWaits() *keepingUp {
	if !j.together {
		return nil
	}
	comms := j.comms()
	shortest := slices.Repeat([]time.Duration{math.MaxInt64}, len(comms.kinds))
	for op, o := range j.graph.Ops {
		shortest[comms.kindOf[op]] = min(shortest[comms.kindOf[op]], o.Transfer)
	}
	cut := make([]time.Duration, len(j.ranks))
	for op, o := range j.graph.Ops {
		if j.doubtful(op) && !j.Matched.Ops[op].Is(match.Early) {
			for _, m := range j.graph.Members(op) {
				cut[m.Rank] += o.Transfer - shortest[comms.kindOf[op]]
			}
		}
	}
	if j.shareOf(slices.Max(cut)/time.Duration(len(j.graph.Steps))) < thresholds.shared {
		return nil
	}
	s := replay.Scenario{Transfer: func(op int, d time.Duration) time.Duration {
		if j.doubtful(op) {
			return min(d, shortest[comms.kindOf[op]])
		}
		return d
	}}
	return &keepingUp{s, j.graph.Run(s)}
}

// stragglerSaving is saving for a scenario that fixes a straggler. A straggler
// delays unseen ranks too, and the seen ones then wait for those; replayed as
// recorded, those waits would stay and hide the saving.
func (j *job) stragglerSaving(s replay.Scenario) time.Duration {
	saving := j.saving(s)
	if k := j.keepingUp(); k != nil {
		saving = max(saving, j.savingOver(k.base, k.scenario.And(s)))
	}
	return saving
}

// mayAwaitUnseen reports whether some ranks' stalls may be the wait for a rank that is not in the capture:
// they are few and long, and the host is in a barrier or in nothing that it marked.
func (j *job) mayAwaitUnseen(f family, ranks []int) bool {
	if len(j.ranks) >= j.Layout.World || f.kind == diagnose.InputStall || !slices.Contains(f.causes, idle.HostCode) && !slices.Contains(f.causes, idle.HostCollective) ||
		j.shareOf(j.lines.Sum(f.lines()...)) < thresholds.large || j.manyShortGaps(ranks[0]) {
		return false
	}
	tree := idle.NewTree(1)
	tree.AddUsual(0, j.Waits.Judges[ranks[0]], j.ranks[ranks[0]], f.causes...)
	top := first(tree.Causes(1))
	barrier := slices.ContainsFunc(append(slices.Clone(top.Within), top.Name), func(name string) bool { return strings.Contains(strings.ToLower(name), "barrier") })
	return top.Name == "" || 2*top.Time > j.Account.Ranks[ranks[0]].Sum(f.lines()...) && (barrier || top.Name == idle.NoSpan)
}

// awaitsUnseen words such stalls. They get no saving, since the rank at fault cannot be replayed.
func (j *job) awaitsUnseen(c candidate, f family, ranks []int, stalls []time.Duration) candidate {
	j.describeIdle(&c, f, ranks)
	c.Kind, c.Title, c.Action = diagnose.Unexplained, "Accelerators may be waiting for one that was not recorded", "Record the job again on all machines, to find out which one is late."
	c.Remedy = "Record all ranks. If none of them is late, put a labelled range around what the host does here."
	c.tell(fmt.Sprintf("%s %s a step while the host launches nothing%s, and may be waiting for a rank that was not recorded",
		c.either("the device idles", "the devices idle"), rangeOf(stalls), mostOf(c.Causes, stats.Mean(stalls))))
	return c
}
