package capacity

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rankbook/rankbook/analysis/plan"
	"github.com/rankbook/rankbook/internal/text"
)

func (p planner) addScenarios(own Device) {
	add := func(name string, kind plan.Kind, t plan.Target) {
		t.MeasuredMicrobatches = p.Inputs.Target.MeasuredMicrobatches
		projection, err := own.Project(t)
		if err != nil {
			p.leaveOut(name, err)
			return
		}
		p.Scenarios = append(p.Scenarios, p.cost(name, kind, projection, own.Offer))
	}
	add("As measured", plan.AsMeasured, plan.Target{})
	add("Twice the network", plan.WhatIf, plan.Target{Network: 2})
	add("Twice the memory bandwidth", plan.WhatIf, plan.Target{MemoryBandwidth: 2})
	add("No stragglers", plan.WhatIf, plan.Target{NoStragglers: true})
	add("Perfect overlap", plan.WhatIf, plan.Target{PerfectOverlap: true})

	from := p.measured.From
	if from.DP%2 == 0 && from.DP/2*from.CP%from.EP == 0 {
		add("Half the replicas", plan.OtherSize, plan.Target{DP: from.DP / 2})
	}
	for _, times := range []int{2, 4} {
		add(fmt.Sprintf("%dx replicas", times), plan.OtherSize, plan.Target{DP: times * from.DP})
		add(fmt.Sprintf("%dx replicas and batch", times), plan.OtherSize, plan.Target{DP: times * from.DP, GrowBatch: true})
	}
	for _, t := range neighbours(from) {
		add(fmt.Sprintf("tp %d, pp %d, dp %d", t.TP, t.PP, t.DP), plan.OtherLayout, t)
	}
	for _, o := range p.Devices {
		if len(p.sizesOf(o, p.grows())) > 0 {
			p.Scenarios = append(p.Scenarios, p.sized(o))
		}
	}
}

// neighbours lists the layouts of the same devices that double one of tp, pp
// and dp and halve another. None brings in a kind of parallelism that the job
// does not use: whether its code can is not in a trace.
func neighbours(from plan.Setup) []plan.Target {
	var targets []plan.Target
	for doubled := range 3 {
		for halved := range 3 {
			const dp = 2
			sizes := [3]int{from.TP, from.PP, from.DP}
			if doubled == halved || sizes[halved]%2 != 0 || doubled != dp && sizes[doubled] == 1 {
				continue
			}
			sizes[doubled] *= 2
			sizes[halved] /= 2
			if sizes[dp]*from.CP%from.EP == 0 {
				targets = append(targets, plan.Target{TP: sizes[0], PP: sizes[1], DP: sizes[dp]})
			}
		}
	}
	return targets
}

// worthChanging is the saving below which the job stays as it is: no projection is finer.
const worthChanging = 0.02

// recommend marks the scenario that does the work for least, of those that can be chosen.
func (p planner) recommend() {
	if p.Unpriced != "" {
		p.Advice = "No scenario is recommended, as the profiler may have caused the idle time: " + p.Unpriced + "."
		return
	}
	// Devices of different kinds compare by price alone.
	priced := slices.ContainsFunc(p.Devices, func(o plan.Offer) bool { return o.Price.Known })
	outlay := func(s plan.Scenario) (float64, bool) {
		if priced {
			return s.CostPerDay.Value, s.CostPerDay.Known
		}
		return float64(s.Paid), s.Projection.To.Device == p.measured.From.Device
	}
	best, least := -1, 0.0
	for i, s := range p.Scenarios {
		spent, ok := outlay(s)
		suits := s.MeetsGoal.Value || !s.MeetsGoal.Known && s.Kind != plan.OtherSize
		if !ok || !suits || s.Kind == plan.WhatIf || s.Projection.MayNotFit || s.Projection.Batch != 1 && !p.grows() {
			continue
		}
		score := spent / s.Speed.Expected
		if i == 0 {
			score *= 1 - worthChanging
		}
		if best < 0 || score < least*(1-1e-9) {
			best, least = i, score
		}
	}

	among, measure := "the measured device's scenarios", "device time"
	if priced {
		among, measure = "the priced scenarios", "cost"
	}
	if !p.needed().Known {
		among += " of this size"
	} else if !p.grows() {
		among += " with this batch"
	}
	among += " that fit in memory"
	if best < 0 {
		p.Advice = "No scenario is recommended: what-ifs aside, none of " + among + " reaches the goal."
		if !p.needed().Known {
			p.Advice = "No scenario is recommended: every priced one may not fit or is a what-if. Give the measured device's price too."
		}
		return
	}
	s, first := &p.Scenarios[best], p.Scenarios[0]
	s.Recommended = true
	if p.needed().Known {
		among += " and reach the goal"
	}
	if best == 0 {
		p.Advice = fmt.Sprintf("Recommended: keep this hardware and layout. What-ifs aside, of %s, none saves over %.0f%% of its %s for the same work.", among, 100*worthChanging, measure)
	} else {
		p.Advice = fmt.Sprintf("Recommended: %s, with %s. What-ifs aside, of %s, it has the lowest expected %s for the same work",
			strings.ToLower(s.Name[:1])+s.Name[1:], text.Plural(s.Devices, "device"), among, measure)
		spent, _ := outlay(*s)
		if now, ok := outlay(first); ok {
			p.Advice += fmt.Sprintf(": %.2f times that as measured (%.2f to %.2f)", spent/now/s.Speed.Expected, spent/now/s.Speed.High, spent/now/s.Speed.Low)
		}
		p.Advice += ". Confirm it with a short run." + caution(s.Projection)
	}
	if !priced && len(p.Devices) > 1 {
		p.Advice += " Give prices to compare devices."
	}
}

func caution(p *plan.Projection) string {
	if flags := p.Flags(); len(flags) > 0 {
		return " Caution: " + strings.Join(flags, "; ") + "."
	}
	return ""
}
