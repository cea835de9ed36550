package capacity

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rankbook/rankbook/analysis/internal/stage/plan/budget"
	"github.com/rankbook/rankbook/analysis/plan"
	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/internal/text"
)

// priced reports whether any device has a price. Devices of different types compare by price alone.
func (p planner) priced() bool {
	return slices.ContainsFunc(p.Devices, func(o plan.Offer) bool { return o.Price.Known })
}

// suits reports whether a scenario could be chosen, whatever it costs.
func (p planner) suits(s plan.Scenario) bool {
	aimed := s.MeetsGoal.Value || !s.MeetsGoal.Known && s.Kind != plan.OtherSize
	return aimed && p.Unpriced == "" && s.Kind != plan.WhatIf && !s.Projection.MayNotFit && (s.Projection.Batch == 1 || p.grows())
}

// outlay returns what a scenario spends on the same work, in money or else in device time, if that can be compared.
func (p planner) outlay(s plan.Scenario) (plan.Span, bool) {
	if p.priced() {
		return budget.Over(s.CostPerDay.Value, s.Speed), s.CostPerDay.Known
	}
	return budget.Over(float64(s.Paid), s.Speed), s.Projection.To.Device == p.measured.From.Device
}

// cheapest returns the place of the scenario that spends least, of those that can be chosen and are wanted, or -1.
func (p planner) cheapest(wanted func(plan.Scenario) bool) int {
	best, least := -1, 0.0
	for i, s := range p.Scenarios {
		spent, ok := p.outlay(s)
		if i == 0 {
			spent.Expected *= 1 - thresholds.saving
		}
		if ok && p.suits(s) && wanted(s) && (best < 0 || spent.Expected < least*budget.Hair) {
			best, least = i, spent.Expected
		}
	}
	return best
}

func onDevice(name string, is bool) func(plan.Scenario) bool {
	return func(s plan.Scenario) bool { return (s.Projection.To.Device == name) == is }
}

// recommend marks the scenario that does the work for least. Where others are too
// close to call, it takes the one that changes least, and picks no new device over another.
func (p planner) recommend() {
	best := p.cheapest(func(plan.Scenario) bool { return true })
	chosen, rival := best, -1
	if best >= 0 {
		least, _ := p.outlay(p.Scenarios[best])
		isClose := func(s plan.Scenario) bool {
			spent, ok := p.outlay(s)
			return ok && p.suits(s) && budget.TooClose(least, spent)
		}
		closeAnd := func(wanted func(plan.Scenario) bool) int {
			return p.cheapest(func(s plan.Scenario) bool { return isClose(s) && wanted(s) })
		}
		rival = closeAnd(onDevice(p.Scenarios[best].Projection.To.Device, false))
		switch own := closeAnd(onDevice(p.measured.From.Device, true)); {
		case isClose(p.Scenarios[0]):
			chosen = 0
		case own >= 0:
			chosen = own
		case rival >= 0:
			chosen = -1
		}
		if chosen >= 0 && chosen != best {
			rival = best
		}
		for i := range p.Scenarios {
			s := &p.Scenarios[i]
			s.Recommended = i == chosen
			s.TooClose = isClose(*s) && (i == rival || chosen < 0 || onDevice(p.Scenarios[chosen].Projection.To.Device, false)(*s))
		}
	}
	for i := range p.Scenarios {
		p.Scenarios[i].BreakEven = p.breakEven(p.Scenarios[i])
	}
	p.markBest(chosen)
	p.Advice = p.advice(best, chosen, rival)
}

// breakEven returns the hourly price at which a scenario costs the same as the cheapest on any other device.
func (p planner) breakEven(s plan.Scenario) table.Maybe[float64] {
	if !p.suits(s) {
		return table.Unknown[float64]("it cannot be chosen")
	}
	other := p.cheapest(onDevice(s.Projection.To.Device, false))
	if other < 0 || !p.priced() {
		return table.Unknown[float64]("give another device's price")
	}
	spent, _ := p.outlay(p.Scenarios[other])
	return table.Known(spent.Expected * s.Speed.Expected / (24 * float64(s.Paid)))
}

// markBest marks the scenario that stands for each device: the recommended one, or its cheapest, or the one sized for the goal.
func (p planner) markBest(chosen int) {
	for sized, s := range p.Scenarios {
		if !s.Sized {
			continue
		}
		same := onDevice(s.Projection.To.Device, true)
		at := p.cheapest(same)
		if chosen >= 0 && same(p.Scenarios[chosen]) {
			at = chosen
		} else if at < 0 {
			at = sized
		}
		p.Scenarios[at].BestOnDevice = true
	}
}

func (p planner) advice(best, chosen, rival int) string {
	if p.Unpriced != "" {
		return "No scenario is recommended, as the profiler may have caused the idle time: " + p.Unpriced + "."
	}
	among, measure := "the measured device's scenarios", "device time"
	if p.priced() {
		among, measure = "the priced scenarios", "cost"
	}
	if !p.needed().Known {
		among += " of this size"
	} else if !p.grows() {
		among += " with this batch"
	}
	if p.measured.Memory.Known {
		among += " that fit in memory"
	} else {
		among += " that need no more memory than the job has now"
	}
	switch {
	case best < 0 && p.needed().Known:
		return "No scenario is recommended: what-ifs aside, none of " + among + " reaches the goal."
	case best < 0:
		return "No scenario is recommended: every priced one may not fit or is a what-if. Give the measured device's price too."
	case p.needed().Known:
		among += " and reach the goal"
	}
	name := func(i int) string {
		s := p.Scenarios[i]
		return fmt.Sprintf("%s%s, with %s", strings.ToLower(s.Name[:1]), s.Name[1:], text.Plural(s.Devices, "device"))
	}
	// against compares one scenario's outlay with another's.
	against := func(i, other int) string {
		spent, _ := p.outlay(p.Scenarios[i])
		base, _ := p.outlay(p.Scenarios[other])
		return fmt.Sprintf("%.2f times (%.2f to %.2f)", spent.Expected/base.Expected, spent.Low/base.Expected, spent.High/base.Expected)
	}
	var advice string
	switch _, comparable := p.outlay(p.Scenarios[0]); {
	case chosen < 0:
		advice, chosen = fmt.Sprintf("No scenario is recommended. What-ifs aside, of %s, the lowest expected cost is %s.", among, name(best)), best
	case chosen == 0 && best == 0:
		advice = fmt.Sprintf("Recommended: keep this hardware and layout. What-ifs aside, of %s, none saves over %.0f%% of its %s for the same work.", among, 100*thresholds.saving, measure)
	case chosen == 0:
		advice = fmt.Sprintf("Recommended: keep this hardware and layout. What-ifs aside, of %s, no other clearly has a lower %s for the same work.", among, measure)
	default:
		advice = fmt.Sprintf("Recommended: %s. What-ifs aside, of %s, no other clearly has a lower %s for the same work", name(chosen), among, measure)
		if comparable {
			advice += ". It has " + against(chosen, 0) + " that as measured"
		}
		advice += ". Confirm it with a short run." + p.newLayout(p.Scenarios[chosen].Projection) + caution(p.Scenarios[chosen].Projection)
	}
	if rival >= 0 {
		advice += fmt.Sprintf(" Too close to call: %s, at %s its %s", name(rival), against(rival, chosen), measure)
		if s := p.Scenarios[rival]; s.BreakEven.Known && s.Projection.To.Device != p.Scenarios[chosen].Projection.To.Device {
			advice += fmt.Sprintf("; it breaks even at %.2f an hour", s.BreakEven.Value)
		}
		advice += "."
	}
	if !p.priced() && len(p.Devices) > 1 {
		advice += " Give prices to compare devices."
	}
	return advice
}

// newLayout says what a projection's replica is, if it is not the measured one.
func (p planner) newLayout(projection *plan.Projection) string {
	if projection.Replica() == p.measured.Replica() {
		return ""
	}
	return " Each replica changes from (" + p.measured.Replica() + ") to (" + projection.Replica() + ")."
}

func caution(p *plan.Projection) string {
	if flags := p.Flags(); len(flags) > 0 {
		return " Caution: " + strings.Join(flags, "; ") + "."
	}
	return ""
}
