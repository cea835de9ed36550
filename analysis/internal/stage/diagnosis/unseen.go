package diagnosis

import (
	"math"
	"slices"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/internal/match"
	"github.com/rankbook/rankbook/analysis/internal/replay"
	"github.com/rankbook/rankbook/analysis/ranktree"
)

// An operation whose members are not all seen has a transfer that may be mostly
// waiting for the unseen ones. This file holds what the findings do about that.

// whole reports whether an operation's members are known to be all in the capture.
func (j *job) whole(op int) bool {
	// A profiler that records neither groups nor a world size leaves open how many ranks there were.
	unsure := j.Matched.Groups[j.graph.Ops[op].Group].Assumed && j.Layout.Source == ranktree.Assumed &&
		j.ranks[0].World == 0 && !j.ranks[0].Format.Has(capture.Stated)
	return j.graph.Ops[op].Whole && !unsure
}

// doubtful reports whether an operation lacks members, or had them guessed.
func (j *job) doubtful(op int) bool {
	return !j.whole(op) || j.Matched.Groups[j.graph.Ops[op].Group].Assumed
}

// holdsSkew reports whether an operation's transfer may be the wait for an unseen rank that began to record late.
func (j *job) holdsSkew(op int) bool {
	return j.Matched.Ops[op].Is(match.First) && !j.whole(op)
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
