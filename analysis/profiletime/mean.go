package profiletime

import (
	"slices"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/tally"
	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/analysis/trace"
)

// mean averages profiles. One that lacks a dimension spent no time in it.
func mean(profiles []*Profile) Profile {
	var out Profile
	n := time.Duration(len(profiles))
	for _, d := range trace.Dimensions() {
		having := slices.DeleteFunc(slices.Clone(profiles), func(p *Profile) bool { _, ok := p.Cost(d); return !ok })
		if len(having) == 0 {
			continue
		}
		out.Costs = append(out.Costs, meanCost(having, d, n))
		having = slices.DeleteFunc(having, func(p *Profile) bool { c, _ := p.Cost(d); return c.Operations == 0 })
		for _, f := range figures {
			if f.dimension != d || f.of == nil {
				continue
			}
			var t tally.Time
			for _, p := range having {
				t.Add(*f.of(p))
			}
			v := t.AtLeast()
			switch {
			case t.Known == 0:
			case f.traits&isShortest != 0:
				v.Value /= time.Duration(t.Known)
			case f.traits&isWait != 0:
				v.Value /= n
			default: // over those for which it is known
				v.Value /= n - time.Duration(t.Unknown)
			}
			*f.of(&out) = v
		}
	}
	out.setHiddenShare()
	return out
}

func meanCost(profiles []*Profile, d trace.Dimension, n time.Duration) Cost {
	out := Cost{Dimension: d}
	var wait, overlap, exposedWait tally.Time
	var withOverlap time.Duration // the total of those whose overlap is known
	for _, p := range profiles {
		c, _ := p.Cost(d)
		out.Total += c.Total
		out.Blocking += c.Blocking
		if out.Operations += c.Operations; c.Operations == 0 {
			continue // only held up by another step's operation: its zeros say nothing of waiting
		}
		out.WaitIsLowerBound = out.WaitIsLowerBound || c.WaitIsLowerBound
		wait.Add(c.Wait)
		overlap.Add(c.Overlap)
		exposedWait.Add(c.ExposedWait)
		if c.Overlap.Known {
			withOverlap += c.Total
		}
	}
	out.Wait, out.Overlap, out.ExposedWait = wait.AtLeast(), overlap.Whole(), exposedWait.AtLeast()
	if overlap.Unknown > 0 && withOverlap > 0 {
		// The ranks whose kernels were recorded stand for the others.
		scale := float64(out.Total) / float64(withOverlap)
		out.Overlap = table.Known(min(out.Total, time.Duration(float64(overlap.Sum)*scale)))
		out.ExposedWait.Value = min(time.Duration(float64(exposedWait.Sum)*scale), out.Total-out.Overlap.Value, out.Wait.Value)
	}
	out.WaitIsLowerBound = out.Wait.Known && (out.WaitIsLowerBound || wait.Unknown > 0 && wait.Reason != tally.AloneInGroup)
	for _, t := range []*time.Duration{&out.Total, &out.Blocking, &out.Wait.Value, &out.Overlap.Value, &out.ExposedWait.Value} {
		*t /= n
	}
	out.Operations /= float64(n)
	out.ExposedTransfer = out.Total - out.Overlap.Value - out.ExposedWait.Value
	return out
}

func (p *Profile) setHiddenShare() {
	switch c, ok := p.Cost(trace.DP); {
	case !ok:
	case !c.Overlap.Known:
		p.DP.HiddenShare = table.Unknown[float64](c.Overlap.Reason)
	case c.Total == 0:
		p.DP.HiddenShare = table.Unknown[float64]("dp's operations took no time")
	default:
		p.DP.HiddenShare = table.Known(float64(c.Overlap.Value) / float64(c.Total))
	}
}

// Mean returns one step of one of the given ranks, such as a tree node's: the
// mean over those present of their means over usual steps. Ranks whose
// operations were not recorded are left out, since they did not spend zero on them.
func (m *Model) Mean(ranks []int) Profile {
	var profiles []*Profile
	for _, id := range ranks {
		if r := m.Rank(id); r != nil && !r.unlisted {
			profiles = append(profiles, &r.PerStep)
		}
	}
	return mean(profiles)
}

// Rank returns the rank with that id, or nil if it is not in the capture.
func (m *Model) Rank(id int) *Rank {
	i, ok := slices.BinarySearchFunc(m.Ranks, id, func(r Rank, id int) int { return r.ID - id })
	if !ok {
		return nil
	}
	return &m.Ranks[i]
}
