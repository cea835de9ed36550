package diagnosis

import (
	"fmt"
	"slices"
	"time"

	"github.com/rankbook/rankbook/analysis/diagnose"
	"github.com/rankbook/rankbook/analysis/internal/idle"
	"github.com/rankbook/rankbook/analysis/internal/stage/account"
	"github.com/rankbook/rankbook/analysis/internal/stats"
	"github.com/rankbook/rankbook/internal/text"
)

// waitingLines are those in which a rank waits for one of its peers.
var waitingLines = []account.Line{account.SlowerRank, account.Idle(idle.OtherRank)}

// awaited returns, for each rank that hardly waits while its peers wait long, how much longer they do. It is 0 for the rest.
func (j *job) awaited() []time.Duration {
	const hardly = 3 // times less than the peers
	longer := make([]time.Duration, len(j.ranks))
	for _, stage := range j.stages {
		own := j.ofRanks(stage, account.Waiting()...)
		for n, peers := range stats.OthersMedians(own) {
			if hardly*own[n] <= peers && j.shareOf(peers-own[n]) >= thresholds.large {
				longer[stage[n]] = peers - own[n]
			}
		}
	}
	return longer
}

// lateRanks names the ranks that the others wait for, where no comparison of one
// kind of work has. They are the ones that wait least, and their accounts show what they do instead.
func (j *job) lateRanks(found []candidate) []candidate {
	ranks := j.all(func(rank int) bool { return j.ranks[rank].UsualSteps() > 0 })
	waiting := j.lines.Sum(waitingLines...)
	if j.shareOf(waiting) < thresholds.large/2 || 2*(j.explained(found, waitingLines[0])+j.explained(found, waitingLines[1])) >= waiting {
		return nil
	}
	awaited := j.awaited()
	culprits := slices.DeleteFunc(slices.Clone(ranks), func(rank int) bool { return awaited[rank] == 0 })
	rest := slices.DeleteFunc(slices.Clone(ranks), func(rank int) bool { return awaited[rank] > 0 })
	named := func(rank int) bool {
		return slices.ContainsFunc(found, func(c candidate) bool { return c.Straggler && slices.Contains(c.Ranks, j.ranks[rank].ID) })
	}
	if culprits = slices.DeleteFunc(culprits, named); len(culprits) == 0 || len(rest) == 0 || len(ranks) < 2 {
		return nil
	}
	c := j.newCandidate(diagnose.SlowRank, culprits, waitingLines...)
	c.Straggler, c.Stage = true, j.commonStage(culprits)
	c.doubt("No one cause makes it late step after step, so no saving is estimated.")
	instead, more := account.Uncounted, time.Duration(0)
	for l := range account.LineCount {
		if d := stats.Mean(j.ofRanks(culprits, l)) - stats.Mean(j.ofRanks(rest, l)); d > more {
			instead, more = l, d
		}
	}
	c.evidencef("%s %s %s a step for others.", upperFirst(text.Ranks(c.Ranks)), c.either("waits", "wait"), rangeOf(j.ofRanks(culprits, waitingLines...)))
	why := fmt.Sprintf("which %s more time in “%s”", c.either("spends", "spend"), instead)
	if 4*more < awaited[culprits[0]] {
		why = "which " + c.either("begins its", "begin their") + " step later"
	}
	c.Title = c.either("One accelerator holds", "Some accelerators hold") + " up the rest"
	c.Action = "Have the affected machine checked, since the other accelerators wait for it."
	c.Remedy = "Compare this rank's account with its peers', and check its device and host for other processes. Record more steps, to see whether it stays the late one."
	if instead == account.Profiler {
		c.Kind, c.Straggler, why = diagnose.LargeLine, false, "whose host the profiler slows; the job does not lose this time without it"
		c.Title, c.Action = "Recording slowed the job", "Nothing needs doing, since the job does not lose this time when it is not recorded."
		c.Remedy = "The step time given leaves no room for this wait. To see what the host is late in, leave out --step-time."
	}
	c.tell(fmt.Sprintf("the other ranks wait %s a step, mostly for %s, %s", rangeOf(j.ofRanks(rest, waitingLines...)), c.where(), why))
	return []candidate{c}
}

// mayWait lists the lines that hold waiting for peers, or may.
var mayWait = append([]account.Line{account.Idle(idle.Unexplained), account.Idle(idle.Missing), account.Idle(idle.HostCollective), account.Idle(idle.OtherStage)}, waitingLines...)

// hidesSaving reports whether the replay saves little of a suspect's excess only because it cannot see how
// the others wait for it: they do idle for about that long, and it does not. Such a suspect is still named.
// Without a rank, it goes by the mean rank's idling.
func (j *job) hidesSaving(rank int, saving, excess time.Duration) bool {
	if 4*saving >= excess {
		return false
	}
	if rank < 0 {
		return 2*j.lines.Sum(mayWait...) >= excess || j.slowdown().Value >= thresholds.slowdown
	}
	all := j.ofRanks(j.all(func(int) bool { return true }), mayWait...)
	peers := j.peersOf(all)[rank]
	return 2*(peers-all[rank]) >= excess && 2*all[rank] <= peers
}
