package capacity

import (
	"errors"
	"fmt"

	"github.com/rankbook/rankbook/analysis/internal/stage/plan/project"
	"github.com/rankbook/rankbook/analysis/plan"
	"github.com/rankbook/rankbook/analysis/ranktree"
)

// plain returns a target with what the inputs say of the capture, and none of their changes.
func (p planner) plain(t plan.Target) plan.Target {
	t.MeasuredMicrobatches = p.Inputs.Target.MeasuredMicrobatches
	return t
}

func (p planner) addScenarios(own Device) {
	add := func(name string, kind plan.Kind, t plan.Target) {
		projection, err := own.Project(p.plain(t))
		if err == nil && p.impossible(projection) {
			err = errors.New(projection.Layout.Reason)
		}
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
	if from.DP%2 == 0 && from.DP/2%replicaUnit(from.Sizes) == 0 {
		add("Half the replicas", plan.OtherSize, plan.Target{DP: from.DP / 2})
	}
	for _, times := range []int{2, 4} {
		add(fmt.Sprintf("%dx replicas", times), plan.OtherSize, plan.Target{DP: times * from.DP})
		add(fmt.Sprintf("%dx replicas and batch", times), plan.OtherSize, plan.Target{DP: times * from.DP, GrowBatch: true})
	}
	if p.searches() {
		p.addLayouts(own)
	} else {
		for _, t := range neighbours(from) {
			add(fmt.Sprintf("tp %d, pp %d, dp %d", t.TP, t.PP, t.DP), plan.OtherLayout, t)
		}
	}
	for _, o := range p.Devices {
		if len(p.sizesOf(o, p.grows())) > 0 {
			p.Scenarios = append(p.Scenarios, p.sized(o))
		}
	}
}

// neighbours stands in for a search. It lists the layouts of the same devices that
// double one of tp, pp and dp and halve another, and brings in no new kind of parallelism.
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
			if project.ExpertsDivide(ranktree.Sizes{TP: sizes[0], CP: from.CP, DP: sizes[dp], EP: from.EP, ETP: from.ETP}) {
				targets = append(targets, plan.Target{TP: sizes[0], PP: sizes[1], DP: sizes[dp]})
			}
		}
	}
	return targets
}
