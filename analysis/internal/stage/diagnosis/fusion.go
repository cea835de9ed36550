package diagnosis

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rankbook/rankbook/analysis/diagnose"
	"github.com/rankbook/rankbook/analysis/internal/replay"
	"github.com/rankbook/rankbook/analysis/internal/stage/account"
	"github.com/rankbook/rankbook/analysis/internal/stage/fusion"
	"github.com/rankbook/rankbook/analysis/roofline"
	"github.com/rankbook/rankbook/internal/text"
)

// A chain is the first few operators of a run of fusible ones, as places in Operators plus one.
type chain [4]int

// fusion finds runs of memory-bound kernels, back to back on one stream. Fused,
// a run would still take at least as long as its longest kernel.
func (j *job) fusion() verdict {
	can := make([]bool, len(j.Operators))
	var spent, byName time.Duration
	for i := range j.Operators {
		o := &j.Operators[i]
		if can[i] = fusion.Fusible(o) && !j.spelledOut().holds(i); can[i] {
			spent += o.PerStep
			if o.Evidence <= roofline.ByName {
				byName += o.PerStep
			}
		}
	}
	if j.shareOf(spent) < thresholds.shared {
		return nil
	}
	absorbed := make([][]bool, len(j.ranks))
	gains := map[chain]time.Duration{}
	samples := 0
	for _, rank := range j.all(j.graph.Replayed) {
		absorbed[rank] = j.fuse(rank, can, gains)
		samples += j.ranks[rank].UsualSteps()
	}
	fused := j.replays.Add(replay.Scenario{Work: func(rank, event int, d time.Duration) time.Duration {
		if absorbed[rank][event] {
			return 0
		}
		return d
	}})
	return func() []candidate {
		return j.describeFusion(j.graph.Baseline.Mean-fused().Mean, spent, byName, gains, samples, can)
	}
}

// describeFusion words the finding. byName is the part of the time spent that was judged by name, and gains add up over so many steps of ranks.
func (j *job) describeFusion(saving, spent, byName time.Duration, gains map[chain]time.Duration, samples int, can []bool) []candidate {
	c, ok := j.shared(diagnose.Fusion, saving, account.MemoryAndVector, account.Recomputation)
	if !ok || len(gains) == 0 {
		return nil
	}
	// Runs that differ only in shapes read the same, and are told of together.
	byText, first := map[string]time.Duration{}, map[string]string{}
	for run, gain := range gains {
		var names []string
		for _, op := range run {
			if op > 0 {
				names = append(names, text.Short(j.Operators[op-1].Name, nameWidth))
			}
		}
		key, name := strings.Join(names, ", "), j.Operators[run[0]-1].Name
		byText[key], first[key] = byText[key]+gain, max(first[key], name)
	}
	runs := slices.SortedFunc(maps.Keys(byText), func(a, b string) int { return cmp.Or(cmp.Compare(byText[b], byText[a]), cmp.Compare(a, b)) })
	for _, run := range runs[:min(len(runs), 3)] {
		c.evidencef("Up to %s a step is in runs that begin: %s.", text.Duration(byText[run]/time.Duration(max(samples, 1))), run)
	}
	j.nameThose(&c, func(op int) bool { return can[op] })
	c.Operator = first[runs[0]]
	c.limit("The saving takes each run to shrink to its longest kernel; neighbours that work on different tensors gain less.")
	if byName > spent/2 {
		c.doubt("Most of these kernels were judged by name alone; record shapes to be sure that memory limits them.")
	}
	j.mindIdle(&c)
	c.Title = "Many small operations each pass over the same data"
	c.Action = "Have consecutive small operations combined, so that the data is read from memory once and not many times."
	c.Remedy = j.uses.fusionRemedy(c.Operator)
	c.say(fmt.Sprintf("memory-bound elementwise, norm and copy kernels take %s, many of them back to back", j.perStep(spent)), "fusing them")
	return []candidate{c}
}

// fuse marks the events of a rank that fusing would absorb, and adds their time to gains.
func (j *job) fuse(rank int, can []bool, gains map[chain]time.Duration) []bool {
	e := &j.ranks[rank].Events
	absorbed := make([]bool, e.Len())
	fusion.EachRun(e, func(i int) bool { op := j.OperatorOf(rank, i); return op >= 0 && can[op] }, func(run []int, longest int) {
		var key chain
		var gain time.Duration
		for n, i := range run {
			if n < len(key) {
				key[n] = j.OperatorOf(rank, i) + 1
			}
			if i != longest {
				absorbed[i], gain = true, gain+e.Dur[i]
			}
		}
		if _, ok := j.inStep(rank, longest); ok {
			gains[key] += gain
		}
	})
	return absorbed
}
