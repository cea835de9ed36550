// Package search answers a planner's request: it tries the layouts of a model on
// each type of device, keeps those that fit and meet the goal, and says which to
// choose and how sure that is.
package search

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/rankbook/rankbook/analysis/device"
	"github.com/rankbook/rankbook/analysis/internal/stage/plan/budget"
	"github.com/rankbook/rankbook/analysis/internal/stage/plan/model"
	"github.com/rankbook/rankbook/analysis/plan"
	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/internal/parallel"
)

// Trace is what a capture of the model adds to a request.
type Trace struct {
	// Run is the layout that was traced.
	Run model.Run
	// Estimator is fitted to that run.
	Estimator *model.Estimator
	// Step projects the measured step onto a layout. Where it is nil, the trace counts only as one more run.
	Step func(*device.Profile, plan.Layout) (*plan.Projection, error)
	// Unpriced says why no figure may become money, if none may.
	Unpriced              string
	Cautions, Assumptions []string
}

type planner struct {
	*request
	estimator *model.Estimator
	trace     *Trace
	goal      table.Maybe[float64]
	result    *plan.Result
}

// Run answers a request. The trace may be nil.
func Run(ctx context.Context, asked plan.Request, trace *Trace) (*plan.Result, error) {
	if asked.Inputs.Start.IsZero() {
		asked.Inputs.Start = time.Now()
	}
	var traced *device.Profile
	if trace != nil {
		traced = trace.Run.Profile
	}
	r, err := resolve(asked, traced)
	if err != nil {
		return nil, err
	}
	p := &planner{request: r, trace: trace, goal: budget.Goal(r.Inputs), result: &plan.Result{
		Schema: 1, Currency: r.Inputs.Currency, Best: []plan.Choice{}, Layouts: []plan.Estimate{}, Cautions: []string{}, Assumptions: []string{},
	}}
	if err := p.fit(ctx); err != nil {
		return nil, err
	}
	p.result.Model, p.result.Parameters = p.estimator.Model, int64(min(p.estimator.Parameters(), 1<<62))
	if len(r.Layouts) > 0 {
		err = p.answerRows()
	} else {
		err = p.search(ctx)
	}
	if err != nil {
		return nil, err
	}
	p.addAssumptions()
	return p.result, nil
}

func (p *planner) projects() bool { return p.trace != nil && p.trace.Step != nil }

func (p *planner) fit(ctx context.Context) (err error) {
	if p.trace != nil {
		p.result.Cautions, p.result.Assumptions = append(p.result.Cautions, p.trace.Cautions...), append(p.result.Assumptions, p.trace.Assumptions...)
		if p.projects() {
			p.estimator = p.trace.Estimator
			return nil
		}
		p.runs = append(p.runs, p.trace.Run)
	}
	if p.estimator, err = model.New(p.Model, p.Precision); err != nil || len(p.runs) == 0 {
		return err
	}
	var impossible []string
	timed := 0
	for i := range p.runs {
		run := &p.runs[i]
		run.Profile = WithNode(run.Profile, p.Inputs.Target.DevicesPerNode)
		d, err := p.estimator.On(run.Profile)
		if err != nil {
			return err
		}
		if run.Step == 0 {
			continue
		}
		if timed++; mfu(d, run.Layout, run.Step) > 1 {
			impossible = append(impossible, fmt.Sprintf("run %d: a step of %v would take %.1f times the peak flops of its devices", i+1, run.Step, mfu(d, run.Layout, run.Step)))
		}
	}
	// A few such are slips, which the fit treats like any contradiction. More mean another model or unit.
	if 2*len(impossible) > timed {
		return fmt.Errorf("%s; check that the runs are of this model, that step_s is in seconds, and that the batches count sequences", impossible[0])
	} else if len(impossible) > 0 {
		p.cautionf("Correct or remove %s.", impossible[0])
	}
	fitted, notes, err := p.estimator.Fit(ctx, p.runs)
	p.estimator = fitted
	p.result.Cautions, p.result.Assumptions = append(p.result.Cautions, notes.Cautions...), append(p.result.Assumptions, notes.Assumptions...)
	return err
}

func mfu(d *model.Device, l plan.Layout, step time.Duration) float64 {
	return d.Flops(l) / (step.Seconds() * float64(l.Devices) * d.Peak())
}

// offer is one type of device in a search.
type offer struct {
	*model.Device
	// place is its place in the market.
	place int
	// safe holds its layouts that are sure to fit, best first, and nearest the one that needs least memory.
	safe    []plan.Estimate
	nearest *plan.Estimate
	// refusal says why the model cannot run on it at all.
	refusal error
}

func (p *planner) offerOf(place int) (*offer, error) {
	d, err := p.estimator.On(WithNode(p.Profiles[place], p.Inputs.Target.DevicesPerNode))
	return &offer{Device: d, place: place}, err
}

// estimate works out what a complete layout takes.
func (p *planner) estimate(o *offer, l plan.Layout) (plan.Estimate, error) {
	e := plan.Estimate{Layout: l, StageLayers: o.StageLayers(l.PP), DeviceMemory: int64(o.Profile.MemoryBytes)}
	e.Memory, e.Parts = o.Memory(&l)
	e.Fits, e.Safe = e.Memory.Expected <= e.DeviceMemory, float64(e.Memory.High) <= math.Ceil(model.Usable(o.Profile.MemoryBytes))
	if p.projects() {
		projection, err := p.trace.Step(p.Profiles[o.place], l)
		if err != nil {
			return e, err
		}
		e.Step, e.Safe = projection.Projected.Step, !projection.MayNotFit
	} else {
		e.Step = o.Step(&l)
	}
	e.MFU = mfu(o.Device, l, e.Step.Expected)

	tokens := float64(l.Sequence) * float64(l.GlobalBatch) * (1 - p.Inputs.Pauses())
	e.Throughput = budget.Over(tokens, plan.Span{Low: e.Step.Low.Seconds(), Expected: e.Step.Expected.Seconds(), High: e.Step.High.Seconds()})
	e.MeetsGoal = table.Maybe[bool]{Value: p.goal.Known && e.Throughput.Expected >= p.goal.Value*budget.Hair, Known: p.goal.Known, Reason: p.goal.Reason}
	e.Days = budget.Days(p.Inputs, e.Throughput)
	if price := p.priceOf(o); !price.Known {
		e.Cost = table.Unknown[plan.Span](price.Reason)
	} else if e.Cost = e.Days; e.Days.Known {
		e.Cost.Value = budget.Scaled(e.Days.Value, 24*price.Value*float64(budget.Paid(l.Devices, p.perNode(o.place))))
	}
	return e, o.Err()
}

func (p *planner) priceOf(o *offer) table.Maybe[float64] {
	switch {
	case p.trace != nil && p.trace.Unpriced != "":
		return table.Unknown[float64](p.trace.Unpriced)
	case p.Prices[o.place] == 0:
		return table.Unknown[float64]("give the device's price")
	}
	return table.Known(p.Prices[o.place])
}

// effort is the device time that a token takes.
func (p *planner) effort(o *offer, e plan.Estimate) plan.Span {
	return budget.Over(float64(budget.Paid(e.Devices, p.perNode(o.place))), e.Throughput)
}

func missesGoal(e plan.Estimate) bool { return e.MeetsGoal.Known && !e.MeetsGoal.Value }

// pick is a layout on an offer.
type pick struct {
	*offer
	plan.Estimate
}

// better orders what can be chosen before what cannot, what has a price before
// what has none, and then by cost. Of those that miss the goal, the fastest is best.
func (p *planner) better(a, b pick) int {
	key := func(c pick) (rank int, score float64) {
		price := p.priceOf(c.offer)
		switch {
		case !c.Safe:
			return 3, float64(c.Memory.Expected) / float64(c.DeviceMemory)
		case missesGoal(c.Estimate):
			return 2, -c.Throughput.Expected
		case !price.Known:
			return 1, p.effort(c.offer, c.Estimate).Expected
		}
		return 0, price.Value * p.effort(c.offer, c.Estimate).Expected
	}
	rankA, scoreA := key(a)
	rankB, scoreB := key(b)
	return cmp.Or(cmp.Compare(rankA, rankB), cmp.Compare(scoreA, scoreB), cmp.Compare(a.Memory.Expected, b.Memory.Expected))
}

func (p *planner) answerRows() error {
	offers, fit := map[string]*offer{}, 0
	for i, l := range p.Layouts {
		o := offers[l.Device]
		if o == nil {
			place, err := p.Find(l.Device)
			if err == nil {
				o, err = p.offerOf(place)
			}
			if err != nil {
				return fmt.Errorf("layout %d: %w", i+1, err)
			}
			offers[l.Device] = o
			p.noteDevice(o)
		}
		e, err := p.estimate(o, l)
		if err != nil {
			return fmt.Errorf("layout %d: %w", i+1, err)
		}
		if p.result.Layouts = append(p.result.Layouts, e); e.Fits {
			fit++
		}
	}
	p.noteUneven()
	p.result.Verdict = fmt.Sprintf("Expected to fit in memory: %d of the %d given.", fit, len(p.Layouts))
	return nil
}

func (p *planner) space(o *offer) Space {
	s := Space{Sequence: p.Sequence, GlobalBatch: p.GlobalBatch, Devices: p.Devices, MostDevices: p.MostDevices, PerNode: p.perNode(o.place), Only: p.Only}
	if p.projects() {
		s.Near = p.trace.Run.Layout
	}
	return s
}

// searchOffer fills in an offer's layouts.
func (p *planner) searchOffer(ctx context.Context, o *offer) error {
	found, err := Search(ctx, o.Device, p.space(o))
	if err != nil {
		return err
	}
	var refused error
	for _, l := range append(found.Safe, p.measuredLayouts(o, found.Safe)...) {
		// A trace cannot be projected onto every layout.
		if e, err := p.estimate(o, l); err != nil {
			refused = err
		} else if e.Safe {
			o.safe = append(o.safe, e)
		}
	}
	slices.SortStableFunc(o.safe, func(a, b plan.Estimate) int { return p.better(pick{o, a}, pick{o, b}) })
	if len(o.safe) > 0 || found.Smallest.Devices == 0 {
		return nil
	}
	if refused != nil {
		return refused
	}
	e, err := p.estimate(o, found.Smallest)
	if err == nil {
		o.nearest = &e
	}
	return err
}

// measuredLayouts returns the layouts that ran, where they answer the request
// and are not listed yet. The search passes over some, such as uneven pipelines.
func (p *planner) measuredLayouts(o *offer, listed []plan.Layout) (more []plan.Layout) {
	runs, only := p.runs, p.Only
	if p.projects() {
		// Its memory is known better than any other layout's, with any number of replicas.
		run := p.trace.Run
		for _, dp := range divisors(p.GlobalBatch/run.Layout.MicroBatch, usual.devices) {
			l := &run.Layout
			if l.DP, l.Devices, l.GlobalBatch = dp, dp*l.TP*l.CP*l.PP, p.GlobalBatch; dp*l.CP%l.EP == 0 && p.GlobalBatch%l.MicroBatch == 0 {
				runs = append(runs, run)
			}
		}
	}
	allowed := func(list []int, n int) bool { return len(list) == 0 || slices.Contains(list, n) }
	for _, r := range runs {
		l := model.Canonical(r.Layout)
		l.Device = o.Profile.Name
		if !r.OutOfMemory && l.Sequence == p.Sequence && l.GlobalBatch == p.GlobalBatch &&
			(l.Devices == p.Devices || p.Devices == 0 && l.Devices <= cmp.Or(p.MostDevices, usual.devices)) &&
			allowed(only.TP, l.TP) && allowed(only.CP, l.CP) && allowed(only.PP, l.PP) && allowed(only.EP, l.EP) && allowed(only.ZeRO, l.ZeRO) &&
			allowed(only.VirtualStages, l.VirtualStages) && allowed(only.MicroBatch, l.MicroBatch) &&
			(len(only.Recompute) == 0 || slices.Contains(only.Recompute, l.Recompute)) && !slices.Contains(listed, l) && !slices.Contains(more, l) {
			more = append(more, l)
		}
	}
	return more
}

func (p *planner) search(ctx context.Context) error {
	offers := make([]*offer, p.compared)
	err := parallel.Each(ctx, len(offers), func(i int) (err error) {
		if offers[i], err = p.offerOf(i); err == nil {
			err = p.searchOffer(ctx, offers[i])
		}
		offers[i].refusal = err
		return ctx.Err()
	})
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(offers, func(o *offer) bool { return o.refusal == nil }) {
		return offers[0].refusal
	}
	var best, listed []pick
	for _, o := range offers {
		switch {
		case o.refusal != nil:
			p.cautionf("%s is left out: %v.", p.Profiles[o.place].Name, o.refusal)
			continue
		case len(o.safe) > 0:
			best = append(best, pick{o, o.safe[0]})
		case o.nearest != nil:
			best = append(best, pick{o, *o.nearest})
		default:
			continue
		}
		p.noteDevice(o)
		for _, e := range o.safe[:min(len(o.safe), usual.listed)] {
			if !missesGoal(e) {
				listed = append(listed, pick{o, e})
			}
		}
	}
	slices.SortStableFunc(best, p.better)
	slices.SortStableFunc(listed, p.better)
	for _, c := range listed {
		p.result.Layouts = append(p.result.Layouts, c.Estimate)
	}
	p.choose(best)
	switch {
	case len(best) == 0:
		p.result.Verdict = p.nothingDivides(ctx, offers[slices.IndexFunc(offers, func(o *offer) bool { return o.refusal == nil })])
	case !best[0].Safe:
		p.result.Verdict = p.nothingFits(ctx, best[0])
	case missesGoal(best[0].Estimate):
		p.result.Verdict = p.nothingMeetsGoal(ctx, best[0])
	default:
		p.result.Verdict = p.verdict(best)
	}
	return ctx.Err()
}

// choose fills in the table of each type's best layout. best is in order.
func (p *planner) choose(best []pick) {
	var priced []int
	eligible := 0
	for i, c := range best {
		choice := plan.Choice{
			Estimate: c.Estimate, Price: p.priceOf(c.offer), Finish: budget.Finish(p.Inputs, c.Days),
			BreakEven: table.Unknown[float64]("it may not fit, or misses the goal"),
		}
		if c.Safe {
			choice.Megatron, choice.Torchtitan = Settings(c.Layout, c.StageLayers)
		}
		if c.Safe && !missesGoal(c.Estimate) {
			eligible++
			if choice.Price.Known {
				priced = append(priced, i)
			}
		}
		p.result.Best = append(p.result.Best, choice)
	}
	choices := p.result.Best
	outlay := func(i int) plan.Span {
		return budget.Scaled(p.effort(best[i].offer, best[i].Estimate), choices[i].Price.Value)
	}
	for i := range eligible {
		choices[i].BreakEven = table.Unknown[float64]("give another device's price")
		if at := slices.IndexFunc(priced, func(other int) bool { return other != i }); at >= 0 {
			choices[i].BreakEven = table.Known(outlay(priced[at]).Expected / p.effort(best[i].offer, best[i].Estimate).Expected)
		}
		if i > 0 && choices[i].Price.Known && budget.TooClose(outlay(0), outlay(i)) {
			choices[0].TooClose, choices[i].TooClose = true, true
		}
	}
	// Devices of different types compare by price alone.
	if (eligible == 1 || len(priced) > 0) && !choices[0].TooClose && (p.trace == nil || p.trace.Unpriced == "") {
		choices[0].Recommended = true
	}
}
