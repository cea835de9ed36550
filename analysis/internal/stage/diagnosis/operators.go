package diagnosis

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/rankbook/rankbook/analysis/diagnose"
	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/internal/replay"
	"github.com/rankbook/rankbook/analysis/internal/stage/account"
	"github.com/rankbook/rankbook/analysis/internal/stage/bounds"
	"github.com/rankbook/rankbook/analysis/internal/stats"
	"github.com/rankbook/rankbook/analysis/roofline"
	"github.com/rankbook/rankbook/analysis/trace"
	"github.com/rankbook/rankbook/internal/text"
)

// scaleOperators multiplies the events of each operator by its factor.
func (j *job) scaleOperators(factors []float64) replay.Scenario {
	return replay.Scenario{Work: func(rank, event int, d time.Duration) time.Duration {
		if op := j.OperatorOf(rank, event); op >= 0 && factors[op] != 1 {
			return replay.Scale(d, factors[op])
		}
		return d
	}}
}

// mindIdle warns that faster kernels may only lengthen the wait for the host.
func (j *job) mindIdle(c *candidate) {
	if free := j.shareOf(j.Step.Free - j.lines[account.Profiler]); free > thresholds.muchIdle {
		c.doubt(fmt.Sprintf("The device is idle for %s of the step, so faster kernels may only make it wait longer for the host.", text.Percent(free)))
	}
}

// perStep spells operators' time, which is a mean over ranks.
func (j *job) perStep(d time.Duration) string {
	if j.replayed > 1 {
		return text.Duration(d) + " a step on the mean rank"
	}
	return text.Duration(d) + " a step"
}

// nameThose is nameOperators for the whole time of some operators.
func (j *job) nameThose(c *candidate, chosen func(op int) bool) {
	j.nameOperators(c, func(op int) time.Duration {
		if chosen(op) {
			return j.Operators[op].PerStep
		}
		return 0
	})
}

// nameOperators gives a finding the operators with most of its time, whatever their
// shapes. part says how much of an operator's time in a step belongs to the finding.
func (j *job) nameOperators(c *candidate, part func(op int) time.Duration) {
	shares, byName, kinds := make([]float64, len(j.Operators)), map[string]time.Duration{}, map[string]string{}
	for i := range j.Operators {
		o := &j.Operators[i]
		if d := part(i); d > 0 {
			shares[i], byName[o.Name], kinds[o.Name] = float64(d)/float64(o.PerStep), byName[o.Name]+d, capture.OperatorSpan.String()
			if o.Name == o.Kernel {
				kinds[o.Name] = "kernel"
			}
		}
	}
	names := slices.SortedFunc(maps.Keys(byName), func(a, b string) int { return cmp.Or(cmp.Compare(byName[b], byName[a]), cmp.Compare(a, b)) })
	names = names[:min(len(names), mostCauses)]
	byRank := make([][]time.Duration, len(names))
	for _, rank := range j.all(func(rank int) bool { return j.graph.Replayed(rank) && j.ranks[rank].UsualSteps() > 0 }) {
		r, own := j.ranks[rank], make([]time.Duration, len(names))
		bounds.ShareComputing(j.Bounds.Ranks[rank], func(event, w int, d time.Duration) {
			// Recomputation has a line of its own.
			if op := j.OperatorOf(rank, event); shares[op] > 0 && r.Windows[w].Usual && r.Events.Phase[event] != trace.Recompute {
				if n := slices.Index(names, j.Operators[op].Name); n >= 0 {
					own[n] += replay.Scale(d, shares[op])
				}
			}
		})
		for n, d := range own {
			byRank[n] = append(byRank[n], d/time.Duration(r.UsualSteps()))
		}
	}
	for n, name := range names {
		if mean := stats.Mean(byRank[n]); mean > 0 {
			c.Causes = append(c.Causes, diagnose.Cause{
				Name: name, Kind: kinds[name], Within: []string{}, Time: mean, Least: slices.Min(byRank[n]), Most: slices.Max(byRank[n]),
			})
		}
	}
	slices.SortStableFunc(c.Causes, func(a, b diagnose.Cause) int { return cmp.Compare(b.Time, a.Time) })
	c.Operator = first(c.Causes).Name
}

// beyondPeak returns an operator's time in a step, less what the account's first line holds of it.
func (j *job) beyondPeak(o *roofline.Operator) time.Duration {
	peak := j.Bounds.Utilization.Peak
	if !peak.Known || j.lines[account.Flops] == 0 || o.InSteps.Computing <= 0 {
		return o.PerStep
	}
	return replay.Scale(o.PerStep, max(0, 1-o.Work.MatrixFlops*float64(o.InSteps.Calls)/peak.Value/o.InSteps.Computing.Seconds()))
}
