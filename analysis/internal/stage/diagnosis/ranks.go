package diagnosis

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/rankbook/rankbook/analysis/diagnose"
	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/internal/match"
	"github.com/rankbook/rankbook/analysis/internal/replay"
	"github.com/rankbook/rankbook/analysis/internal/stats"
	"github.com/rankbook/rankbook/analysis/internal/timeline"
	"github.com/rankbook/rankbook/analysis/ranktree"
	"github.com/rankbook/rankbook/analysis/trace"
	"github.com/rankbook/rankbook/internal/text"
)

// A load is how much one rank computes, beside the other ranks of its stage.
type load struct {
	mean, peers time.Duration // in a step: its own, and the median of its peers'
	// ratios has, for each step that a peer also completed, its time over their median.
	ratios []float64
	// slow is the multiple by which it was found to be slow, or 0.
	slow float64
	// fastPace is the fastest peers' pace against all ranks, where it is judged by those.
	fastPace float64
}

// unevenComputing finds the three ways in which computing is unevenly spread:
// over ranks, over stages, and from batch to batch.
func (j *job) unevenComputing() []candidate {
	if !j.together && !slices.ContainsFunc(j.ranks, (*timeline.Rank).SummaryOnly) && !j.keepPace() {
		return nil
	}
	loads := j.loads(stats.OthersMedians)
	slow := j.slowRanks(loads)
	if against := j.loads(fastEighth); len(slow) == 0 && j.mostAreSlow(against) {
		loads, slow = against, j.slowRanks(against)
	}
	return slices.Concat(slow, j.slowStage(loads), j.unevenWork(loads))
}

// fastEighth takes the place of the peers' median where most ranks are slow.
func fastEighth(values []time.Duration) []time.Duration {
	if len(values) == 0 {
		return nil
	}
	return slices.Repeat([]time.Duration{slices.Sorted(slices.Values(values))[(len(values)-1)/8]}, len(values))
}

// mostAreSlow reports whether most ranks run the same kernels far slower than the fastest
// do. If they only have more work, the median stands: a few light ranks hold nobody up.
func (j *job) mostAreSlow(loads []load) bool {
	slow := j.all(func(rank int) bool {
		l := &loads[rank]
		return len(l.ratios) > 0 && slices.Min(l.ratios) > thresholds.slowdown
	})
	fast := slices.IndexFunc(loads, func(l load) bool { return len(l.ratios) > 0 && l.mean == l.peers })
	if fast < 0 || 2*len(slow) <= len(j.stages[j.stageOf(fast)]) || !j.graph.Replayed(fast) || !j.graph.Replayed(slow[0]) {
		return false
	}
	quick, _ := j.kernels().pace(fast)
	for _, rank := range slow {
		loads[rank].fastPace = quick
	}
	pace, comparable := j.paceOf(loads, slow[0])
	return !comparable || 2*(pace-1) > stats.Mean(loads[slow[0]].ratios)-1
}

// paceOf returns how many times as long a rank takes over the same kernels as the peers that it is judged by.
func (j *job) paceOf(loads []load, rank int) (float64, bool) {
	pace, comparable := j.kernels().pace(rank)
	if quick := loads[rank].fastPace; quick > 0 {
		pace /= quick
	}
	return pace, comparable
}

// keepPace reports whether ranks that nothing recorded ties together take equally long over a step, as if something did.
func (j *job) keepPace() bool {
	var lengths []time.Duration
	for _, rank := range slices.Concat(j.stages...) {
		lengths = append(lengths, j.ranks[rank].UsualStep().Total)
	}
	return len(lengths) > 1 && j.shareOf(slices.Max(lengths)-slices.Min(lengths)) < thresholds.large
}

// computing returns a rank's computing time in each of the graph's steps, and -1 in those that it lacks, or lacks kernels of.
func (j *job) computing(rank int) []time.Duration {
	byStep := slices.Repeat([]time.Duration{-1}, len(j.graph.Steps))
	for w, window := range j.ranks[rank].Windows {
		if s := j.graph.StepOf(rank, w); s >= 0 && !window.Lacking {
			byStep[s] = window.Split.Computing
		}
	}
	return byStep
}

// peers lists the ranks that should compute equally long: those of a stage. A
// server's replicas that never communicate each have requests of their own.
func (j *job) peers() [][]int {
	trains := func(r *timeline.Rank) bool {
		return !r.Format.Has(capture.Operators) || slices.Contains(r.Events.Phase, trace.Backward)
	}
	crosses := func(op match.Op) bool { return op.Dimension != trace.TP && op.Dimension != trace.PP }
	if j.Layout.DP == 1 || len(j.Matched.Ops) == 0 || slices.ContainsFunc(j.ranks, trains) || slices.ContainsFunc(j.Matched.Ops, crosses) {
		return j.stages
	}
	peers := make([][]int, j.Layout.DP*j.Layout.PP)
	for rank, r := range j.ranks {
		at := j.Layout.Coord(r.ID)
		peers[at.DP*j.Layout.PP+at.PP] = append(peers[at.DP*j.Layout.PP+at.PP], rank)
	}
	return peers
}

// loads sets each rank's computing beside what reference makes of its peers'.
func (j *job) loads(reference func([]time.Duration) []time.Duration) []load {
	loads := make([]load, len(j.ranks))
	for _, stage := range j.peers() {
		stage = slices.DeleteFunc(slices.Clone(stage), func(rank int) bool {
			return !slices.ContainsFunc(j.computing(rank), func(d time.Duration) bool { return d >= 0 })
		})
		byStep := make([][]time.Duration, len(stage))
		means := make([]time.Duration, len(stage))
		for n, rank := range stage {
			byStep[n] = j.computing(rank)
			means[n] = stats.Mean(slices.DeleteFunc(slices.Clone(byStep[n]), func(d time.Duration) bool { return d < 0 }))
		}
		for n, peers := range reference(means) {
			loads[stage[n]].mean, loads[stage[n]].peers = means[n], peers
		}
		for s := range j.graph.Steps {
			var ranks []int
			var own []time.Duration
			for n, rank := range stage {
				if byStep[n][s] > 0 {
					ranks, own = append(ranks, rank), append(own, byStep[n][s])
				}
			}
			for n, peers := range reference(own) {
				if l := &loads[ranks[n]]; len(own) > 1 {
					l.ratios = append(l.ratios, float64(own[n])/float64(peers))
				}
			}
		}
	}
	return loads
}

// excessByChance returns how far above its peers a rank's computing may be with
// nothing wrong: through the scatter between healthy devices, and through that from step to step.
func (j *job) excessByChance(loads []load) float64 {
	var means []float64
	var squares float64
	freedom := 0
	for _, l := range loads {
		if len(l.ratios) == 0 {
			continue
		}
		mean := stats.Mean(l.ratios)
		means, freedom = append(means, mean), freedom+len(l.ratios)-1
		for _, ratio := range l.ratios {
			squares += (ratio/mean - 1) * (ratio/mean - 1)
		}
	}
	z := largestByChance(len(j.ranks)) + 1.5
	devices, scatter := thresholds.jitter, 0.0
	if len(means) >= 8 {
		// Slow ranks must not widen the scatter that they are judged by, so it comes
		// from the faster half. That of a normal distribution deviates by 0.4 of its sigma.
		slices.Sort(means)
		scatter = stats.Deviation(means[:len(means)/2]) / 0.4
		devices = min(thresholds.jitter, max(thresholds.jitter/3, 1.5*scatter))
	}
	if len(means) < 32 && freedom == 0 {
		// Too few figures to know that they scatter less than devices usually do.
		devices = thresholds.jitter
	}
	if freedom > 0 {
		return z * max(devices, math.Sqrt(squares/float64(freedom)/float64(len(j.graph.Steps))))
	}
	// One step cannot tell a slow rank from a heavy batch, unless the rank stands well clear of the rest.
	return z * max(devices, scatter)
}

// slowRanks finds the ranks that take longer than their peers in every step, and marks their loads.
func (j *job) slowRanks(loads []load) []candidate {
	chance := j.excessByChance(loads)
	var suspects []int
	for rank := range loads {
		l := &loads[rank]
		ratio := float64(l.mean) / float64(max(l.peers, 1))
		if len(l.ratios) == 0 && l.mean > 0 && j.graph.Replayed(rank) {
			// Alone on its stage, it can be compared only kernel by kernel.
			ratio, _ = j.kernels().pace(rank)
		}
		lapses := 0
		for _, r := range l.ratios {
			if r < 1+chance/2 {
				lapses++
			}
		}
		if ratio > 1+chance && 4*lapses <= len(l.ratios) {
			l.slow, suspects = ratio, append(suspects, rank)
		}
	}
	if len(suspects) == 0 {
		return nil
	}
	excess := func(rank int) float64 { return float64(loads[rank].mean) * (1 - 1/loads[rank].slow) }
	slices.SortStableFunc(suspects, func(a, b int) int { return cmp.Compare(excess(b), excess(a)) })
	fix := func(ranks []int) replay.Scenario {
		factors := slices.Repeat([]float64{1}, len(j.ranks))
		for _, rank := range ranks {
			factors[rank] = 1 / loads[rank].slow
		}
		return j.scaleComputing(factors)
	}
	culprits, saving := suspects, time.Duration(excess(suspects[0]))
	replayable := j.together && j.graph.Replayed(suspects[0])
	if replayable {
		if few, replayed := j.fewest(suspects, fix); j.hidesSaving(suspects[0], replayed, saving) || 4*replayed < saving && j.slowdown().Value >= thresholds.slowdown {
			replayable = false
		} else {
			culprits, saving = few, replayed
		}
	}
	if !replayable {
		culprits = slices.DeleteFunc(slices.Clone(suspects), func(rank int) bool { return 2*excess(rank) < excess(suspects[0]) })
	}
	c, ok := j.straggler(diagnose.SlowRank, culprits, saving)
	if !ok {
		return nil
	}
	c.fix, c.Stage = fix(culprits), j.commonStage(culprits)
	if !replayable {
		c.limit(notReplayed)
	}
	if l := loads[culprits[0]]; len(l.ratios) == 2 && l.slow < 1+2*chance {
		c.doubt("Two steps hardly tell so small a difference from chance; record five or more.")
	}
	j.describeSlowRanks(&c, loads, culprits)
	if rest := suspects[len(culprits):]; len(rest) > 0 {
		c.evidencef("Also slow, but costing little: %s.", text.Ranks(j.ids(rest)))
	}
	return []candidate{c}
}

func (j *job) describeSlowRanks(c *candidate, loads []load, culprits []int) {
	var ratios []float64
	for _, rank := range culprits {
		ratios = append(ratios, loads[rank].slow)
	}
	for _, rank := range culprits[:min(len(culprits), 3)] {
		if l := loads[rank]; len(l.ratios) > 0 {
			c.evidencef("Rank %d computes for %s a step, and its peers for %s.",
				j.ranks[rank].ID, text.Duration(l.mean), text.Duration(l.peers))
		}
	}
	ratio := times(stats.Mean(ratios))
	if least, most := slices.Min(ratios), slices.Max(ratios); most > 1.05*least {
		ratio = strings.TrimSuffix(times(least), " times") + " to " + times(most)
	}
	pace, comparable := j.paceOf(loads, culprits[0])
	if comparable {
		c.evidencef("The same kernels take %s as long on rank %d as on the other ranks.", times(pace), j.ranks[culprits[0]].ID)
	}
	devices := c.either("One accelerator", fmt.Sprint(text.Integer(int64(len(culprits))), " accelerators"))
	it := c.either("it", "them")
	if comparable && pace-1 < (loads[culprits[0]].slow-1)/2 {
		c.Title = devices + c.either(" has", " have") + " more work than the rest"
		c.Action = "Share the work out evenly, so that the other accelerators stop waiting for " + it + "."
		c.Remedy = "The device is sound but runs more or larger kernels. Even out what is sharded onto it: tables, experts or batches."
		if j.Layout.Source == ranktree.Assumed {
			c.Caveats = append(c.Caveats, "All ranks were assumed to be data parallel; if some are stages of a pipeline, give the layout.")
		}
		c.say(fmt.Sprintf("%s %s %s the work of %s peers, which wait for %s", c.where(), c.either("does", "do"), ratio, c.either("its", "their"), it),
			"evening that out")
		return
	}
	c.Title = devices + c.either(" holds", " hold") + " up the rest"
	c.Action = "Have the slow " + c.either("accelerator", "accelerators") + " checked or replaced, since all the others wait for " + it + "."
	c.Remedy = "Check the device's clocks, temperature, power cap and memory errors, and for other processes on it. " +
		"Move the rank to another device: if the slowness moves too, the rank has more work than its peers."
	c.say(fmt.Sprintf("%s %s %s as long to compute as %s peers, which wait for %s", c.where(), c.either("takes", "take"), ratio, c.either("its", "their"), it),
		"bringing "+it+" up to speed")
}

// scaleComputing multiplies each rank's computing by its factor.
func (j *job) scaleComputing(factors []float64) replay.Scenario {
	return replay.Scenario{Work: func(rank, event int, d time.Duration) time.Duration {
		if f := factors[rank]; f != 1 && j.ranks[rank].Events.Kind[event].Computing() {
			return replay.Scale(d, f)
		}
		return d
	}}
}
