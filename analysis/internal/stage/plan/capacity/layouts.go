package capacity

import (
	"cmp"
	"context"
	"slices"

	"github.com/rankbook/rankbook/analysis/internal/stage/plan/model"
	"github.com/rankbook/rankbook/analysis/internal/stage/plan/search"
	"github.com/rankbook/rankbook/analysis/plan"
)

// searches reports whether other layouts are tried: the model is known, and the inputs leave the replica open.
func (p planner) searches() bool {
	t := p.Inputs.Target
	return p.described != nil && p.described.Estimator != nil && t.TP+t.CP+t.PP+t.EP+t.Microbatches+t.Layout.Devices == 0
}

// projectLayout projects a whole layout, with the inputs' what-ifs. It returns nil unless that is sure to fit.
func (p planner) projectLayout(d Device, l plan.Layout) *plan.Projection {
	t := p.Inputs.Target
	t.Layout, t.GrowBatch = l, false
	if projection, err := d.Project(t); err == nil && !projection.MayNotFit {
		return projection
	}
	return nil
}

func byDevicesThenSpeed(a, b *plan.Projection) int {
	return cmp.Or(cmp.Compare(a.To.World, b.To.World), cmp.Compare(b.Throughput(), a.Throughput()))
}

// searchLayouts returns a device's best few layouts at each size, with the batch as measured.
// The model's estimates shortlist keep of each, and the trace's own kernels and transfers then
// time them. So they do those in tried, lest a device lose to another by its shortlist alone.
func (p planner) searchLayouts(ctx context.Context, d Device, keep int, tried []*plan.Projection) ([]*plan.Projection, error) {
	on, err := p.described.Estimator.On(search.WithNode(d.Profile, p.Inputs.Target.DevicesPerNode))
	if err != nil {
		return nil, nil //nolint:nilerr // its projections say that their memory is unknown, and why
	}
	traced := p.described.Run.Layout
	space := search.Space{
		Sequence: traced.Sequence, GlobalBatch: traced.GlobalBatch, PerNode: d.DevicesPerNode.Value, Keep: keep,
		MostDevices: max(thresholds.devices, 4*traced.Devices), Only: search.Projectable(plan.Choices{}, traced), Near: traced,
	}
	found, err := search.Search(ctx, on, space)
	for i, projection := range tried {
		l := projection.Layout.Value
		if l.Device = d.Profile.Name; (i == 0 || tried[i-1].To.World != l.Devices) && !slices.Contains(found.Safe, l) {
			found.Safe = append(found.Safe, l)
		}
	}
	var projections []*plan.Projection
	for _, l := range found.Safe {
		if projection := p.projectLayout(d, l); projection != nil {
			projections = append(projections, projection)
		}
	}
	slices.SortStableFunc(projections, byDevicesThenSpeed)
	var best []*plan.Projection
	for i, projection := range projections {
		if i < thresholds.layouts || projections[i-thresholds.layouts].To.World != projection.To.World {
			best = append(best, projection)
		}
	}
	return best, err
}

// withLayouts adds the searched layouts that are worth a change to a device's sizes.
func (p planner) withLayouts(d Device, sizes []plan.Size, found []*plan.Projection) []plan.Size {
	var fastest []*plan.Projection
	for i, projection := range found {
		if i == 0 || projection.To.World != found[i-1].To.World {
			fastest = append(fastest, projection)
		}
	}
	// worthIt reports whether no listed size that fits is as small and about as fast.
	worthIt := func(projection *plan.Projection, grow bool) bool {
		return !slices.ContainsFunc(sizes, func(s plan.Size) bool {
			return s.GrowBatch == grow && s.Considered && !s.MayNotFit && s.To.World <= projection.To.World && s.Throughput()*(1+thresholds.otherLayout) >= projection.Throughput()
		})
	}
	effort := func(projection *plan.Projection) float64 {
		return float64(projection.To.World) / projection.Throughput()
	}
	for i, projection := range fastest {
		// A goal takes the fewest devices that reach it, so a size must not be listed where a larger one costs less.
		wasteful := slices.ContainsFunc(fastest[i+1:], func(larger *plan.Projection) bool { return effort(larger) < effort(projection)*(1-thresholds.saving) })
		if !wasteful && worthIt(projection, false) {
			sizes = append(sizes, plan.Size{Projection: projection, Considered: true})
		}
	}

	// With a growing batch each replica's work stays the same, so the best one near the measured size serves every size.
	at := slices.IndexFunc(fastest, func(projection *plan.Projection) bool { return projection.To.World >= p.measured.From.World })
	if at >= 0 && worthIt(fastest[at], true) {
		l := fastest[at].Layout.Value
		replica, batch, listed := l.Devices/l.DP, l.GlobalBatch/l.DP, len(sizes)
		for _, dp := range growingSizes(replicaUnit(fastest[at].To.Sizes), max(thresholds.devices, thresholds.growth*p.measured.From.World)/replica) {
			l.DP, l.Devices, l.GlobalBatch = dp, dp*replica, dp*batch
			if projection := p.projectLayout(d, l); projection != nil && worthIt(projection, true) {
				sizes = append(sizes, plan.Size{Projection: projection, GrowBatch: true, Considered: true})
			}
		}
		// The measured replica's sizes that these outdo would only lengthen the list.
		all := slices.Clone(sizes)
		sizes = slices.DeleteFunc(sizes, func(s plan.Size) bool {
			return s.GrowBatch && !s.Base && slices.ContainsFunc(all[listed:], func(o plan.Size) bool {
				return o.To.World <= s.To.World && (o.Throughput() > s.Throughput() || s.MayNotFit)
			})
		})
	}
	slices.SortStableFunc(sizes, func(a, b plan.Size) int {
		if a.GrowBatch != b.GrowBatch {
			return map[bool]int{false: -1, true: 1}[a.GrowBatch]
		}
		return byDevicesThenSpeed(a.Projection, b.Projection)
	})
	return sizes
}

// addLayouts adds the best other layouts of the measured devices as scenarios.
func (p planner) addLayouts(own Device) {
	traced, added := p.described.Run.Layout, 0
	for _, projection := range p.Layouts[1:] {
		l := projection.Layout.Value
		if l.Device != own.Device || l.Devices != traced.Devices || added == thresholds.layouts {
			continue
		}
		// The list was projected with the inputs' what-ifs, and a scenario has none.
		if projection, err := own.Project(p.plain(plan.Target{Layout: l})); err == nil {
			p.Scenarios, added = append(p.Scenarios, p.cost(l.String(), plan.OtherLayout, projection, own.Offer)), added+1
		}
	}
}

// settings returns a projection's layout as each framework's arguments, or nothing where it is not known.
func (p planner) settings(projection *plan.Projection) (megatron, torchtitan string) {
	if l := projection.Layout; l.Known && !projection.MayNotFit {
		return search.Settings(l.Value, model.EvenStages(p.described.Estimator.Model.Layers, l.Value.PP))
	}
	return "", ""
}
