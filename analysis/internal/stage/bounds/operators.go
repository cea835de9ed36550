package bounds

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/roofline"
	"github.com/rankbook/rankbook/analysis/trace"
)

// Weight turns a sum over one rank's usual steps into its part of the mean rank's step.
type Weight float64

// Of returns that part of a time.
func (w Weight) Of(d time.Duration) time.Duration {
	return time.Duration(math.Round(float64(d) * float64(w)))
}

// Weights returns each rank's weight. Ranks count alike, and those without the kernels of a usual step not at all.
func Weights(ranks []*Rank) []Weight {
	weights, counted := make([]Weight, len(ranks)), 0
	for n, r := range ranks {
		if steps := r.Timeline.UsualSteps(); steps > 0 && !r.Timeline.SummaryOnly() {
			weights[n], counted = 1/Weight(steps), counted+1
		}
	}
	for n := range weights {
		weights[n] /= Weight(max(counted, 1))
	}
	return weights
}

func (w Weight) ofBounds(b roofline.Breakdown) roofline.Breakdown {
	for _, part := range []*time.Duration{&b.MMA, &b.GP, &b.Memory, &b.Unknown, &b.Communication} {
		*part = w.Of(*part)
	}
	return b
}

func addUsage(to *roofline.Usage, u roofline.Usage) {
	to.Calls += u.Calls
	to.Time += u.Time
	to.Computing += u.Computing
}

// Operators sums the ranks' rows, and sorts them by their part of a step, largest first.
func Operators(ranks []*Rank) []roofline.Operator {
	var operators []roofline.Operator
	var longest []time.Duration
	index := map[*roofline.Verdict]int{}
	var perStep []float64
	weights := Weights(ranks)
	for place, r := range ranks {
		for _, row := range r.Rows {
			if row.Kernel == capture.None {
				continue // all its kernels borrowed another verdict
			}
			n, ok := index[row.Verdict]
			if !ok {
				n, index[row.Verdict] = len(operators), len(operators)
				operators, longest = append(operators, roofline.Operator{Verdict: *row.Verdict}), append(longest, -1)
				perStep = append(perStep, 0)
			}
			o := &operators[n]
			addUsage(&o.Usage, row.All)
			addUsage(&o.InSteps, row.InSteps)
			o.Borrowed += row.Borrowed
			perStep[n] += float64(weights[place]) * float64(row.InSteps.Computing)
			o.Ranks++
			if row.Longest > longest[n] {
				longest[n], o.Kernel = row.Longest, r.Timeline.Names[row.Kernel]
			}
		}
	}
	doubtCounts(operators)
	order := make([]int, len(operators)) // operators are too large to move about
	for i := range operators {
		operators[i].PerStep, order[i] = time.Duration(math.Round(perStep[i])), i
	}
	slices.SortFunc(order, func(a, b int) int {
		x, y := &operators[a], &operators[b]
		return cmp.Or(cmp.Compare(y.PerStep, x.PerStep), cmp.Compare(y.Computing, x.Computing), a-b)
	})
	sorted := make([]roofline.Operator, len(order))
	for i, n := range order {
		sorted[i] = operators[n]
	}
	return sorted
}

// ForClassifier returns all that a classifier is given of a rank: its
// operators, its collectives of known size and members, and one unknown
// operator for computing that has no kernels behind it.
func (r *Rank) ForClassifier() []roofline.Operator {
	t := r.Timeline
	operators := Operators([]*Rank{r})
	if t.SummaryOnly() {
		operators = append(operators, roofline.Operator{
			Verdict: roofline.Verdict{Name: "(no kernels recorded)", Device: r.Device, Work: roofline.Work{Family: roofline.Other}},
			Usage:   roofline.Usage{Time: t.Split.Computing, Computing: t.Split.Computing}, Ranks: 1,
		})
	}
	type sameCollective struct {
		collective  trace.Collective
		bytes       int64
		group, peer int32
	}
	index := map[sameCollective]int{}
	for i, kind := range t.Events.Kind {
		c := t.Comm(i)
		if kind != trace.Communication || c == nil || c.Collective == trace.UnknownCollective {
			continue
		}
		key := sameCollective{c.Collective, c.In, c.Group, c.Peer}
		if c.Collective.PointToPoint() {
			key.bytes = max(c.In, c.Out)
		}
		n, ok := index[key]
		if !ok {
			members := r.members(c)
			if members == nil || key.bytes < 0 {
				continue
			}
			n, index[key] = len(operators), len(operators)
			operators = append(operators, roofline.Operator{Kernel: t.Name(i), Ranks: 1, Verdict: roofline.Verdict{
				Name: c.Collective.String(), Shapes: fmt.Sprintf("%d bytes, %d members", key.bytes, len(members)),
				Device: r.Device, Bound: roofline.Communication, Evidence: roofline.ByShapes,
				Work: roofline.Work{Family: roofline.Collective, Type: c.Type,
					Transfer: &roofline.Transfer{Collective: c.Collective, Members: members, Bytes: float64(key.bytes)}},
			}})
		}
		one := roofline.Usage{Calls: 1, Time: t.Events.Dur[i]}
		if addUsage(&operators[n].Usage, one); len(t.Windows) > 0 && t.Windows[t.WindowOf(i)].Usual {
			addUsage(&operators[n].InSteps, one)
		}
	}
	return operators
}

func (r *Rank) members(c *capture.Comm) []int {
	switch t := r.Timeline; {
	case c.Collective.PointToPoint() && c.Peer != capture.None:
		return []int{t.ID, int(c.Peer)}
	case c.Group != capture.None && !t.Groups[c.Group].Truncated:
		return t.Groups[c.Group].Members
	}
	return nil
}
