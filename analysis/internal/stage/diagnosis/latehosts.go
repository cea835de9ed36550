package diagnosis

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/rankbook/rankbook/analysis/diagnose"
	"github.com/rankbook/rankbook/analysis/internal/idle"
	"github.com/rankbook/rankbook/analysis/internal/replay"
	"github.com/rankbook/rankbook/analysis/internal/stats"
	"github.com/rankbook/rankbook/internal/text"
)

// lateness is what was found of the ranks that stall more than their peers.
type lateness struct {
	found    []candidate
	culprits []int
	fix      replay.Scenario
	// left is what each rank's stalls would be with the culprits fixed. It is nil if there are none.
	left []time.Duration
}

// peersOf returns, for each replayed rank, the median of its peers' values. Stages
// differ in how much they launch, so a stage's own ranks are the better peers.
func (j *job) peersOf(values []time.Duration) []time.Duration {
	peers := make([]time.Duration, len(values))
	for _, group := range slices.Concat([][]int{j.all(j.graph.Replayed)}, j.stages) {
		group = slices.DeleteFunc(slices.Clone(group), func(rank int) bool { return !j.graph.Replayed(rank) })
		if len(group) < 2 {
			continue
		}
		own := make([]time.Duration, len(group))
		for n, rank := range group {
			own[n] = values[rank]
		}
		for n, others := range stats.OthersMedians(own) {
			peers[group[n]] = others
		}
	}
	return peers
}

// lateIn finds the ranks whose stalls of one family hold up the others, step after step.
// Ranks that stall about alike share a finding, so that its figure holds for each.
func (j *job) lateIn(f family, own []time.Duration) (late lateness) {
	if !j.together || f.lateKind == "" || j.Waits.OneHost && f.lateKind != diagnose.SlowRank {
		return late
	}
	peers, awaited, ratio := j.peersOf(own), j.awaited(), thresholds.lateHost
	if len(j.graph.Steps) == 1 {
		ratio = thresholds.lateHostOnce
	}
	excess := func(rank int) time.Duration { return own[rank] - peers[rank] }
	suspects := j.all(func(rank int) bool {
		// Where all hosts are slow, a slower one shows less in the ratio than in the others' waiting for it.
		standsOut := float64(own[rank]) >= ratio*float64(peers[rank]) || awaited[rank] > 0 && 2*excess(rank) >= awaited[rank]
		return standsOut && j.shareOf(excess(rank)) >= thresholds.straggler && j.recurs(rank, f, peers[rank])
	})
	slices.SortStableFunc(suspects, func(a, b int) int { return cmp.Compare(excess(b), excess(a)) })
	fix := func(ranks []int) replay.Scenario {
		factors := slices.Repeat([]float64{1}, len(own))
		for _, rank := range ranks {
			factors[rank] = float64(peers[rank]) / float64(own[rank])
		}
		return j.shorten(f, factors)
	}
	const mostFindings = 2
	var saved time.Duration // by fixing the culprits so far
	for done := 0; done < len(suspects) && len(late.found) < mostFindings; done = len(late.culprits) {
		// Those with half the worst's excess stand with it. The rest join them only if they hide most of the saving.
		end := done + 1
		for end < len(suspects) && 2*excess(suspects[end]) >= excess(suspects[done]) {
			end++
		}
		total := j.stragglerSaving(fix(suspects[:end]))
		if end < len(suspects) {
			if all := j.stragglerSaving(fix(suspects)); all-saved > 2*(total-saved) {
				end, total = len(suspects), all
			}
		}
		culprits, saving, most := suspects[done:end], total-saved, time.Duration(0)
		for _, rank := range culprits {
			most += excess(rank)
		}
		hidden := done == 0 && j.hidesSaving(culprits[0], saving, excess(culprits[0]))
		if hidden {
			saving = excess(culprits[0])
		}
		c, ok := j.straggler(f.lateKind, culprits, j.lessProfilersPart(min(saving, most)), f.lines()...)
		if !ok || done > 0 && c.Share < thresholds.roughStraggler {
			break
		}
		if c.fix = fix(culprits); hidden {
			c.limit(notReplayed)
		}
		j.describeLate(&c, f, culprits, peers, done > 0)
		if late.left == nil {
			late.left = slices.Clone(own)
		}
		for _, rank := range culprits {
			late.left[rank] = peers[rank]
		}
		late.found, late.culprits, late.fix, saved = append(late.found, c), suspects[:end], fix(suspects[:end]), total
	}
	if rest := suspects[len(late.culprits):]; len(late.found) > 0 && len(rest) > 0 {
		late.found[0].evidencef("Also late, but costing little: %s, by %s a step.", text.Ranks(j.ids(rest)), rangeOf(j.ofRanks(rest, f.lines()...)))
	}
	return late
}

// describeLate words a finding about late ranks. second says that its saving comes after that of later ones.
func (j *job) describeLate(c *candidate, f family, culprits []int, peers []time.Duration, second bool) {
	c.Stage = j.commonStage(culprits)
	mine, theirs := j.ofRanks(culprits, f.lines()...), make([]time.Duration, len(culprits))
	for n, rank := range culprits {
		theirs[n] = peers[rank]
	}
	cause := j.describeIdle(c, f, culprits)
	fixing := idleWording[cause].fixing
	c.evidencef("For the median of %s peers, the same lines come to %s.", c.either("its", "their"), rangeOf(theirs))
	wrong := fmt.Sprintf("%s %s %s a step %s%s, and other ranks wait for %s", c.where(), c.either("idles", "idle"), rangeOf(mine),
		j.waitsFor(cause, f), mostOf(c.Causes, stats.Mean(mine)), c.either("it", "them"))
	switch f.lateKind {
	case diagnose.SlowHost:
		c.Title = c.either("One accelerator is", "Some accelerators are") + " given work too slowly"
		c.Action = "Have the affected machine checked for other load, and for anything that only its part of the program does, since the whole job waits for it."
		const unlikePeers = "other load on that host, wrong CPU or NUMA pinning, and work that only this rank does, such as logging."
		if cause == idle.Launching {
			c.Remedy = "The peers launch the same work in time, so look for " + unlikePeers + " " + c.Remedy
		} else {
			c.Remedy += " Also look for " + unlikePeers
		}
		fixing = "matching " + c.either("its", "their") + " peers"
	case diagnose.SlowRank:
		c.Title = c.either("One accelerator stands", "Some accelerators stand") + " idle with work in hand"
		c.Action = "Have the affected machine checked for other programs on the same accelerator, since the whole job waits for it."
		c.doubt("Its launches were in time, so the cause is outside the capture.")
		wrong += "; another process may share the device"
	default:
	}
	if second {
		fixing = "once the later ranks are fixed, " + fixing
	}
	if cause == idle.Missing {
		c.save(0)
		c.tell(wrong)
	} else {
		c.say(wrong, fixing)
	}
}

// recurs reports whether a rank stalls more than its peers in more than one step, if it has several, and in a fair share of them.
func (j *job) recurs(rank int, f family, peers time.Duration) bool {
	r, late := j.ranks[rank], 0
	for w := range r.Windows {
		if j.shareOf(j.Account.Windows[rank][w].Sum(f.lines()...)-peers) >= thresholds.straggler {
			late++
		}
	}
	return late >= min(2, r.UsualSteps()) && 5*late >= r.UsualSteps()
}
