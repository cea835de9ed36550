// Package project works out how fast a measured job would run after a change.
//
// It models the step twice, as measured and as changed, and scales the measured
// time by the ratio. What the model leaves out therefore keeps its share, and
// changing nothing gives back the measured time. Times are in seconds.
package project

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/rankbook/rankbook/analysis/device"
	"github.com/rankbook/rankbook/analysis/diagnose"
	"github.com/rankbook/rankbook/analysis/plan"
	"github.com/rankbook/rankbook/analysis/profiletime"
	"github.com/rankbook/rankbook/analysis/ranktree"
	"github.com/rankbook/rankbook/analysis/roofline"
	"github.com/rankbook/rankbook/analysis/trace"
	"github.com/rankbook/rankbook/internal/text"
)

// Measured is what a projection starts from.
type Measured struct {
	Device *device.Profile
	Layout *ranktree.Layout
	// Step is one step of the mean rank, less any known cost of the profiler.
	Step          trace.Split
	Operators     []roofline.Operator
	Communication *profiletime.Model
	Work          Workload
	Synthetic     bool
	// Gain returns the share of the step's working time that a change saves in a replay, if that can be known.
	Gain func(diagnose.Change) (float64, bool)
	// Cautions and Assumptions hold for every projection of this job.
	Cautions, Assumptions []string
}

// Options holds what is not part of the target itself.
type Options struct {
	// Device is the profile that the target names, or the measured one.
	Device *device.Profile
	// Calibration holds operators that really ran on that device.
	Calibration []roofline.Operator
	// Synthetic says that some of those were generated.
	Synthetic bool
}

// outlook says which end of a range is being worked out.
type outlook int

const (
	low outlook = iota
	expected
	high
)

// estimate is a figure under each outlook.
type estimate [3]float64

func exactly(v float64) estimate { return estimate{v, v, v} }

func (e estimate) toRange() plan.Range {
	whole := func(seconds float64) time.Duration { return time.Duration(math.Round(min(seconds*1e9, 1<<62))) }
	return plan.Range{Low: whole(min(e[low], e[expected])), Expected: whole(e[expected]), High: whole(max(e[high], e[expected]))}
}

// projector holds one projection while it is worked out.
type projector struct {
	*Measured
	target   plan.Target
	options  Options
	from, to setup
	result   *plan.Projection
}

func (p *projector) assumef(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(p.result.Assumptions, note) {
		p.result.Assumptions = append(p.result.Assumptions, note)
	}
}

func (p *projector) cautionf(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(p.result.Cautions, note) {
		p.result.Cautions = append(p.result.Cautions, note)
	}
}

// Run projects a measured job onto a target.
func Run(m *Measured, target plan.Target, options Options) (*plan.Projection, error) {
	if m.Step.Computing <= 0 {
		return nil, errors.New("no complete step of the capture computes anything, so there is nothing to project; record a few training steps")
	}
	p := &projector{Measured: m, target: target, options: options, result: &plan.Projection{
		Schema: 1, Synthetic: m.Synthetic || options.Synthetic, Measured: plan.Times[time.Duration]{Computing: m.Step.Computing, Step: m.Step.Total},
		Cautions: append([]string{}, m.Cautions...), Assumptions: []string{},
	}}
	if err := p.setUp(); err != nil {
		return nil, err
	}
	kernels, err := p.scaleKernels()
	if err != nil {
		return nil, err
	}
	before, err := p.traffic(p.from)
	if err != nil {
		return nil, err
	}
	after, err := p.traffic(p.to)
	if err != nil {
		return nil, err
	}
	base := p.working(p.from, p.computing(p.from, p.measuredKernels(), expected), before, expected)
	kept, free := p.whatIfs(), p.free()
	var computing, step estimate
	for o := range step {
		work := p.computing(p.to, kernels, outlook(o))
		computing[o] = work.total()
		working := (m.Step.Total - m.Step.Free).Seconds() * p.working(p.to, work, after, outlook(o)) / base
		step[o] = max(computing[o], working*kept[o]*p.doubt(outlook(o))) + free[o]
	}
	step = p.boundByHost(step, computing)
	p.result.Projected = plan.Times[plan.Range]{Computing: computing.toRange(), Step: step.toRange()}
	p.checkMemory()
	p.result.Assumptions = append(p.result.Assumptions, m.Assumptions...)
	return p.result, nil
}

// whatIfs returns the share of the working time that is left after the changes that a replay prices.
func (p *projector) whatIfs() estimate {
	change := diagnose.Change{NoStragglers: p.target.NoStragglers, PerfectOverlap: p.target.PerfectOverlap}
	if change == (diagnose.Change{}) {
		return exactly(1)
	}
	gain, ok := p.Gain(change)
	if !ok {
		p.cautionf("The capture cannot be replayed, so no gain from stragglers or overlap is counted.")
		return exactly(1)
	}
	p.assumef("Replaying the measured steps with the change saves %s of their working time. That is the most it can give: the high end takes half.",
		text.Percent(gain))
	return estimate{1 - gain, 1 - gain, 1 - gain/2}
}

// free returns the time lost to the host. It follows the number of launches, not the device.
func (p *projector) free() estimate {
	free, launches := p.Step.Free.Seconds(), p.to.launches()/p.from.launches()
	if p.Step.Free > p.Step.Total/100 {
		p.assumef("The %s a step lost to the host does not shrink with a faster device; it follows the number of kernels launched.",
			text.Duration(p.Step.Free))
	}
	return estimate{free * min(1, launches), free * launches, free * max(1, launches)}
}

// boundByHost widens the range of a job that already waits for its host: faster
// kernels may only lengthen the waits, and slower ones may fill them.
func (p *projector) boundByHost(step, computing estimate) estimate {
	const waitsForHost = 0.1
	if p.Step.Free.Seconds() < waitsForHost*p.Step.Total.Seconds() {
		return step
	}
	launches := p.to.launches() / p.from.launches()
	added := computing[low] - p.Step.Computing.Seconds()*launches
	step[low] -= max(0, min(added, p.Step.Free.Seconds()*min(1, launches)))
	step[high] = max(step[high], (p.Step.Free+p.Step.Computing).Seconds()*launches)
	if p.to != p.from {
		p.cautionf("The devices are idle for %s of a step. If that is the host's limit, faster kernels gain little.",
			text.Percent(float64(p.Step.Free)/float64(p.Step.Total)))
	}
	return step
}

// doubt widens the range as the layout moves away from the measured one, for
// what no model here holds: contention, jitter, and kernels of another shape.
func (p *projector) doubt(o outlook) float64 {
	const perDoubling, most = 0.04, 0.3
	doublings := p.to.distance(p.from)
	if doublings > 0 {
		p.assumef("For what the model leaves out, the range widens by %.0f%% each way for each doubling or halving of a size. That is a judgement, not a measurement.",
			100*perDoubling)
	}
	return 1 + float64(o-expected)*min(most, perDoubling*doublings)
}

func (p *projector) checkMemory() {
	from, to := p.from, p.to
	// The same part shows slightly different sizes.
	if from.device.MemoryBytes > 0 && to.device.MemoryBytes < 0.98*from.device.MemoryBytes {
		p.result.MayNotFit = true
		size := "an unknown amount"
		if to.device.MemoryBytes > 0 {
			size = text.Bytes(to.device.MemoryBytes)
		}
		p.cautionf("May not fit: %s has %s of memory, and %s has %s.", to.device.Name, size, from.device.Name, text.Bytes(from.device.MemoryBytes))
	}
	var holds string
	switch {
	case to.TP*to.PP < from.TP*from.PP:
		holds = "more of the model"
	case to.EP < from.EP:
		holds = "more experts"
	case to.TP*to.CP < from.TP*from.CP:
		holds = "more activations"
	case p.sharded() && to.World() < from.World():
		holds = "more of the optimizer's state"
	default:
		return
	}
	p.result.MayNotFit = true
	p.cautionf("May not fit: each device holds %s than in the capture.", holds)
}
