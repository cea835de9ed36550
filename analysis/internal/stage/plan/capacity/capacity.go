// Package capacity turns projections into a plan: devices, nodes, days and money.
//
// It projects a list of sizes for each device, whatever the goal, and only then
// chooses among them. The workbook's formulas make the same choice from the
// same list, so a change to the rules here needs one there; a test holds the
// two together.
package capacity

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rankbook/rankbook/analysis/device"
	"github.com/rankbook/rankbook/analysis/internal/stage/plan/budget"
	"github.com/rankbook/rankbook/analysis/internal/stage/plan/project"
	"github.com/rankbook/rankbook/analysis/internal/stage/plan/search"
	"github.com/rankbook/rankbook/analysis/plan"
	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/internal/parallel"
	"github.com/rankbook/rankbook/internal/text"
)

// Device is a kind of device, and the way to project the job onto it. Devices are projected at the same time.
type Device struct {
	plan.Offer
	Profile *device.Profile
	Project func(plan.Target) (*plan.Projection, error)
}

// Job is what a plan starts from.
type Job struct {
	// Devices begins with the measured one. Target is the place of the one to plan for.
	Devices []Device
	Target  int
	// Unpriced says why no figure may become money, if none may.
	Unpriced string
	// Description is the job's model, with which other layouts are searched.
	Description *project.Description
}

// limits holds the judgements of a plan.
type limits struct {
	// Sizes end at growth times the measured replicas, or at devices if that is more.
	growth, devices int
	// saving is the least for which the job does not stay as it is: no projection is finer.
	saving float64
	// otherLayout is how much faster a searched layout must be before it takes the place of the measured one, which is known to work.
	otherLayout float64
	// The search shortlists so many layouts of each size, and as many like the measured
	// one; on the measured device, ownShortlist. Of those, layouts are listed.
	shortlist, ownShortlist, layouts int
}

var thresholds = limits{growth: 64, devices: 4096, saving: 0.02, otherLayout: 0.05, shortlist: 2, ownShortlist: 16, layouts: 3}

type planner struct {
	*plan.Capacity
	measured  *plan.Projection
	described *project.Description
}

// Plan makes the plan. The inputs have been checked, and have a start.
func Plan(ctx context.Context, job Job, in plan.Inputs) (*plan.Capacity, error) {
	own := job.Devices[0]
	measured, err := own.Project(plan.Target{MeasuredMicrobatches: in.Target.MeasuredMicrobatches})
	if err != nil {
		return nil, err
	}
	if _, err := job.Devices[job.Target].Project(in.Target); err != nil {
		return nil, err
	}
	p := planner{&plan.Capacity{Inputs: in, Unpriced: job.Unpriced, LeftOut: []string{}}, measured, job.Description}
	p.Goal = budget.Goal(in)
	if err := p.addDevices(ctx, job); err != nil {
		return nil, err
	}
	p.addScenarios(own)
	target := job.Devices[job.Target].Offer
	p.Plan = p.sized(target)
	p.Plan.BreakEven = p.breakEven(p.Plan)
	p.SafeDevices = p.safeDevices(target)
	p.recommend()
	p.Verdict = p.verdict(target)
	p.addNotes(target)
	if !measured.Layout.Known {
		p.LeftOut = append(p.LeftOut, "A search of layouts, and a model of memory: "+measured.Layout.Reason+".")
	}
	return p.Capacity, nil
}

func (p planner) addDevices(ctx context.Context, job Job) error {
	results := make([]struct {
		sizes        []plan.Size
		layouts      []*plan.Projection
		refusal, gap error
	}, len(job.Devices))
	var own []*plan.Projection
	if p.searches() {
		var err error
		if own, err = p.searchLayouts(ctx, job.Devices[0], thresholds.ownShortlist, nil); err != nil {
			return err
		}
	}
	err := parallel.Each(ctx, len(results), func(i int) (err error) {
		r, d := &results[i], job.Devices[i]
		if _, r.refusal = d.Project(p.Inputs.Target); r.refusal != nil {
			return nil //nolint:nilerr // a refusal is this device's result, and the others go on
		}
		r.sizes, r.gap = p.projectSizes(d)
		if r.layouts = own; p.searches() && i > 0 {
			if r.layouts, err = p.searchLayouts(ctx, d, thresholds.shortlist, own); err != nil {
				return err
			}
		}
		r.sizes = p.withLayouts(d, r.sizes, r.layouts)
		p.preferFitting(r.sizes, false)
		p.preferFitting(r.sizes, true)
		for i := range r.sizes {
			if s := &r.sizes[i]; d.Featured {
				s.Megatron, s.Torchtitan = p.settings(s.Projection)
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	if p.measured.Layout.Known {
		p.Layouts = []*plan.Projection{p.measured}
	}
	for i, r := range results {
		for _, projection := range r.layouts {
			if job.Devices[i].Featured && projection.Layout != p.measured.Layout {
				p.Layouts = append(p.Layouts, projection)
			}
		}
		d := job.Devices[i]
		if r.refusal == nil || i == 0 {
			p.Devices = append(p.Devices, d.Offer)
		}
		p.Sizes = append(p.Sizes, r.sizes...)
		switch {
		case r.refusal != nil:
			// Without the device's name, those with the same lack share a note.
			p.leaveOut(d.Device, errors.New(strings.TrimPrefix(r.refusal.Error(), d.Device+" ")))
		case r.gap != nil && i == job.Target:
			p.leaveOut("Other sizes", r.gap)
		}
	}
	return nil
}

// leaveOut notes a scenario that cannot be projected. Those with one reason share a note.
func (p planner) leaveOut(name string, err error) {
	reason := fmt.Sprintf(": %v.", err)
	for i, note := range p.LeftOut {
		if names, ok := strings.CutSuffix(note, reason); ok {
			p.LeftOut[i] = names + ", " + name + reason
			return
		}
	}
	p.LeftOut = append(p.LeftOut, name+reason)
}

// measuredRate returns the tokens or samples a second of the job as measured, pauses included.
func (p planner) measuredRate() table.Maybe[float64] {
	if p.Inputs.PerStep() == 0 {
		return table.Unknown[float64]("give the " + p.Inputs.Unit() + " per step")
	}
	return table.Known(p.Inputs.PerStep() * (1 - p.Inputs.Pauses()) / p.measured.Measured.Step.Seconds())
}

// needed returns the goal over the measured throughput, less a hair so that rounding cannot fail an exact match.
func (p planner) needed() table.Maybe[float64] {
	rate := p.measuredRate()
	switch {
	case !p.Goal.Known:
		return p.Goal
	case !rate.Known:
		return rate
	}
	return table.Known(p.Goal.Value / rate.Value * budget.Hair)
}

func paidFor(devices int, o plan.Offer) (nodes table.Maybe[int], paid int) {
	if !o.DevicesPerNode.Known {
		return o.DevicesPerNode, devices
	}
	perNode := o.DevicesPerNode.Value
	return table.Known((devices + perNode - 1) / perNode), budget.Paid(devices, perNode)
}

// cost works out what a projection takes.
func (p planner) cost(name string, kind plan.Kind, projection *plan.Projection, o plan.Offer) plan.Scenario {
	s := plan.Scenario{Name: name, Kind: kind, Projection: projection, Devices: projection.To.World, Speed: projection.Speed()}
	s.Nodes, s.Paid = paidFor(s.Devices, o)
	need := p.needed()
	s.MeetsGoal = table.Maybe[bool]{Value: need.Known && s.Speed.Expected >= need.Value, Known: need.Known, Reason: need.Reason}

	rate := p.measuredRate()
	s.Throughput = table.Maybe[plan.Span]{Value: budget.Scaled(s.Speed, rate.Value), Known: rate.Known, Reason: rate.Reason}
	if s.Days = s.Throughput; rate.Known {
		s.Days = budget.Days(p.Inputs, s.Throughput.Value)
	}
	if s.Finish = budget.Finish(p.Inputs, s.Days); o.Featured {
		s.Megatron, s.Torchtitan = p.settings(projection)
	}

	switch {
	case p.Unpriced != "":
		s.CostPerDay = table.Unknown[float64](p.Unpriced)
	case !o.Price.Known:
		s.CostPerDay = o.Price
	default:
		s.CostPerDay = table.Known(24 * float64(s.Paid) * o.Price.Value)
	}
	if !s.CostPerDay.Known || !s.Days.Known {
		reason := cmp.Or(s.CostPerDay.Reason, s.Days.Reason)
		s.Cost, s.LostCost, s.PauseCost = table.Unknown[plan.Span](reason), table.Unknown[float64](reason), table.Unknown[float64](reason)
		return s
	}
	s.Cost = table.Known(budget.Scaled(s.Days.Value, s.CostPerDay.Value))
	s.PauseCost = table.Known(s.Cost.Value.Expected * p.Inputs.Pauses())
	s.LostCost = table.Known((s.Cost.Value.Expected - s.PauseCost.Value) * projection.LostShare())
	return s
}

func (p planner) verdict(o plan.Offer) string {
	s := p.Plan
	size := fmt.Sprintf("%s x %s (%s", text.Integer(int64(s.Devices)), o.Device, text.Plural(s.Projection.To.DP, "replica"))
	if s.Nodes.Known {
		size += " on " + text.Plural(s.Nodes.Value, "node")
	}
	size += ")"
	var verdict string
	switch {
	case !s.MeetsGoal.Known:
		verdict = fmt.Sprintf("The figures are for %s. To size the plan, %s.", size, s.MeetsGoal.Reason)
	case s.MeetsGoal.Value:
		verdict = fmt.Sprintf("The goal takes %s.", size)
	case len(p.sizesOf(o, p.grows())) == 1:
		verdict = fmt.Sprintf("No size is known to reach the goal, as only one can be projected: %s, which gives %s of it.",
			size, text.Percent(s.Throughput.Value.Expected/p.Goal.Value))
	default:
		verdict = fmt.Sprintf("No size reaches the goal. The figures are for the fastest, %s, which gives %s of it.",
			size, text.Percent(s.Throughput.Value.Expected/p.Goal.Value))
		if grown, ok := p.choose(o, true); ok && !p.grows() {
			verdict += fmt.Sprintf(" With a growing batch, %s would reach it.", text.Plural(grown.To.World, "device"))
		}
	}
	if s.Projection.Batch == 1 {
		verdict += " The global batch is held fixed."
	} else {
		verdict += fmt.Sprintf(" The global batch is %s times the measured one.", text.Number(s.Projection.Batch))
	}
	return verdict + p.newLayout(s.Projection) + caution(s.Projection)
}

func (p planner) addNotes(o plan.Offer) {
	s := p.Plan
	p.Cautions = []string{}
	if p.Unpriced != "" {
		p.Cautions = append(p.Cautions, "The profiler may have caused the idle time, so devices and days are upper bounds and no cost is given.")
	}
	if s.Paid > s.Devices {
		p.Cautions = append(p.Cautions, fmt.Sprintf("The job uses %s of the %s paid for. If devices are rented singly, give 1 as the devices per node.",
			text.Integer(int64(s.Devices)), text.Plural(s.Paid, "device")))
	}
	if budget.AllowedDays(p.Inputs) > 0 && p.Inputs.Total() == 0 {
		p.Cautions = append(p.Cautions, "The deadline is not counted until the total "+p.Inputs.Unit()+" are given.")
	}
	if grown, ok := p.choose(o, true); ok && s.MeetsGoal.Value && !p.grows() && 4*grown.To.World <= 3*s.Devices {
		p.Cautions = append(p.Cautions, fmt.Sprintf("Holding the batch is costly here: with a growing one, %s would reach the goal.", text.Plural(grown.To.World, "device")))
	}
	if s.Projection.Batch > 1 {
		p.Cautions = append(p.Cautions, "A larger batch changes how the model learns, and may take more "+p.Inputs.Unit()+" to reach the same loss.")
	}
	for _, shown := range append([]plan.Scenario{s}, p.Scenarios...) {
		if l := shown.Projection.Layout; l.Known && p.searches() && (shown.Recommended || shown.Projection == s.Projection) {
			if untried := p.described.Estimator.Untried(&l.Value); len(untried) > 0 && !slices.Contains(p.Cautions, search.UntriedCaution(untried)) {
				p.Cautions = append(p.Cautions, search.UntriedCaution(untried))
			}
		}
	}
	p.Cautions = append(p.Cautions, s.Projection.Cautions...)
	p.Assumptions = []string{"A job larger than a node pays for whole nodes, around the clock. Storage, network and staff are not counted."}
	if p.Inputs.Pauses() == 0 {
		p.Assumptions = append(p.Assumptions, "No time is set aside for checkpoints, evaluation or restarts.")
	} else {
		p.Assumptions = append(p.Assumptions, "Checkpoints, evaluation and restarts take "+text.Percent(p.Inputs.Pauses())+" of the time at every size.")
	}
	if !p.Inputs.Deadline.IsZero() {
		p.Assumptions = append(p.Assumptions, "Training runs from the start of "+p.Inputs.Start.Format(time.DateOnly)+
			" and must end before "+p.Inputs.Deadline.Format(time.DateOnly)+".")
	}
	p.Assumptions = append(p.Assumptions, s.Projection.Assumptions...)
}
