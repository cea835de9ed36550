package capacity

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/rankbook/rankbook/analysis/internal/stage/plan/project"
	"github.com/rankbook/rankbook/analysis/plan"
	"github.com/rankbook/rankbook/analysis/ranktree"
	"github.com/rankbook/rankbook/analysis/table"
)

// growingSizes lists numbers of replicas at most an eighth apart: every
// multiple of unit up to 16, then eight round ones to each doubling.
func growingSizes(unit, most int) []int {
	var sizes []int
	for n := 1; n*unit <= most; n += 1 << max(0, bits.Len(uint(n))-4) {
		sizes = append(sizes, n*unit)
	}
	return sizes
}

// fixedSizes lists the numbers of replicas that share a batch of so many
// microbatches evenly, down to an eighth of one each.
func fixedSizes(microbatches int) []int {
	sizes := []int{2 * microbatches, 4 * microbatches, 8 * microbatches}
	for n := 1; n*n <= microbatches; n++ {
		if microbatches%n == 0 {
			sizes = append(sizes, n, microbatches/n)
		}
	}
	return sizes
}

// replicaUnit returns the number of which the replicas must be a multiple, for the experts to divide them.
func replicaUnit(s ranktree.Sizes) int {
	for s.DP = 1; !project.ExpertsDivide(s); {
		s.DP++
	}
	return s.DP
}

// impossible reports a projection that would take part of a sequence as a microbatch.
func (p planner) impossible(projection *plan.Projection) bool {
	return projection.MemoryParts.Known && !projection.Layout.Known
}

// preferFitting keeps a goal from choosing a size that may not fit, where the device has one that does.
func (p planner) preferFitting(sizes []plan.Size, grow bool) {
	fits := func(s plan.Size) bool { return s.GrowBatch == grow && s.Considered && !s.MayNotFit }
	base := slices.IndexFunc(sizes, func(s plan.Size) bool { return s.GrowBatch == grow && s.Base })
	if base < 0 || !slices.ContainsFunc(sizes, fits) {
		return
	}
	// So does the size that is shown without a goal, unless it was asked for.
	next := slices.IndexFunc(sizes, func(s plan.Size) bool { return fits(s) && s.To.World >= sizes[base].To.World })
	if sizes[base].MayNotFit && next >= 0 && p.Inputs.Target.DP == 0 && p.searches() {
		sizes[base].Base, sizes[next].Base = false, true
	}
	for i, s := range sizes {
		if s.GrowBatch == grow && s.MayNotFit {
			sizes[i].Considered = false
		}
	}
}

func (p planner) grows() bool { return p.Inputs.Target.GrowBatch || p.Inputs.Target.Microbatches > 0 }

// projectSizes returns a device's sizes, and why the first that is missing from the plan's own list is so.
func (p planner) projectSizes(d Device) (sizes []plan.Size, gap error) {
	from, target := p.measured.From, p.Inputs.Target
	base, cp, ep := cmp.Or(target.DP, from.DP), cmp.Or(target.CP, from.CP), cmp.Or(target.EP, from.EP)
	most := max(base, thresholds.growth*from.DP, thresholds.devices/(cp*cmp.Or(target.TP, from.TP)*cmp.Or(target.PP, from.PP)))
	unit := replicaUnit(ranktree.Sizes{TP: cmp.Or(target.TP, from.TP), CP: cp, EP: ep, ETP: from.ETP})
	for _, grow := range []bool{false, true} {
		t, replicas := target, fixedSizes(max(1, from.Microbatches.Value)*from.DP)
		if t.GrowBatch = grow && t.Microbatches == 0; grow {
			replicas = growingSizes(unit, most)
		} else {
			t.Microbatches = 0
		}
		replicas = append(replicas, base)
		slices.Sort(replicas)
		for _, n := range slices.Compact(replicas) {
			if t.DP = n; n > most || n%unit != 0 {
				continue
			}
			projection, err := d.Project(t)
			if err != nil {
				if gap == nil && grow == p.grows() {
					gap = err
				}
				continue
			}
			if n == base || !p.impossible(projection) {
				sizes = append(sizes, plan.Size{Projection: projection, GrowBatch: grow, Base: n == base, Considered: n >= base || !projection.MayNotFit})
			}
		}
	}
	return sizes, gap
}

// sizesOf returns a device's sizes that a goal may choose, smallest first.
func (p planner) sizesOf(o plan.Offer, grow bool) []plan.Size {
	var sizes []plan.Size
	for _, s := range p.Sizes {
		if s.To.Device == o.Device && s.GrowBatch == grow && s.Considered {
			sizes = append(sizes, s)
		}
	}
	return sizes
}

// choose returns the size for the goal, and whether it reaches it: the fastest
// on the fewest nodes that do, since those are paid for whole, and else the fastest of all.
func (p planner) choose(o plan.Offer, grow bool) (plan.Size, bool) {
	sizes, need := p.sizesOf(o, grow), p.needed()
	if len(sizes) == 0 {
		return plan.Size{}, false
	}
	if !need.Known {
		base := slices.IndexFunc(p.Sizes, func(s plan.Size) bool { return s.To.Device == o.Device && s.GrowBatch == grow && s.Base })
		if base < 0 {
			return sizes[0], false
		}
		return p.Sizes[base], false
	}
	first := slices.IndexFunc(sizes, func(s plan.Size) bool { return s.Throughput() >= need.Value })
	if first >= 0 {
		_, paid := paidFor(sizes[first].To.World, o)
		sizes = slices.DeleteFunc(sizes, func(s plan.Size) bool { return s.To.World > paid })
	}
	return slices.MaxFunc(sizes, func(a, b plan.Size) int { return cmp.Compare(a.Throughput(), b.Throughput()) }), first >= 0
}

// sized returns the scenario of a device at the size for the goal.
func (p planner) sized(o plan.Offer) plan.Scenario {
	size, _ := p.choose(o, p.grows())
	kind, t := plan.OtherDevice, p.Inputs.Target
	if t.Network != 0 || t.MemoryBandwidth != 0 || t.NoStragglers || t.PerfectOverlap {
		kind = plan.WhatIf
	}
	name := "On " + o.Device
	if o.Calibrated {
		name += ", calibrated"
	}
	s := p.cost(name, kind, size.Projection, o)
	s.Sized = true
	return s
}

func (p planner) safeDevices(o plan.Offer) table.Maybe[int] {
	need := p.needed()
	if !need.Known {
		return table.Unknown[int](need.Reason)
	}
	for _, s := range p.sizesOf(o, p.grows()) {
		if s.Speed().Low >= need.Value {
			return table.Known(max(s.To.World, p.Plan.Devices))
		}
	}
	return table.Unknown[int]("no size is sure to reach the goal")
}
