// Package project works out how fast a measured job would run after a change.
//
// It models the step twice, as measured and as changed, and scales the measured
// time by the ratio. What the model leaves out therefore keeps its share, and
// changing nothing gives back the measured time. Idle time, and waiting for ranks
// that idle, are kept out of that ratio. The step is that of package
// model, with measured kernels and transfers as its terms in place of estimated
// ones, and memory comes from that package too. Times are in seconds.
package project

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rankbook/rankbook/analysis/device"
	"github.com/rankbook/rankbook/analysis/diagnose"
	"github.com/rankbook/rankbook/analysis/internal/stage/plan/model"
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
	Step trace.Split
	// Late is the part of its exposed communication that is waiting caused by other ranks' idle time.
	Late          time.Duration
	Operators     []roofline.Operator
	Communication *profiletime.Model
	Work          Workload
	Synthetic     bool
	// Gain returns what a change saves in a replay, if that can be known.
	Gain func(diagnose.Change) (Saving, bool)
	// Cautions and Assumptions hold for every projection of this job.
	Cautions, Assumptions []string

	// Prepare works these out once, since a plan projects thousands of sizes.
	kernels kernels
	order   string
	// alike is the operators, with those that scale alike merged.
	alike   []roofline.Operator
	classes map[trace.Dimension][]class
}

// Saving is what a change takes off a step's working time, and off its idle time.
type Saving struct{ Working, Idle time.Duration }

// Idle returns the time that no faster device or link shortens: the mean rank's own idle time, and its waits for that of others.
func (m *Measured) Idle() time.Duration { return m.Step.Free + m.Late }

// Prepare must be called once the exported fields are filled in.
func (m *Measured) Prepare() {
	m.order, m.alike = orderOf(m.Layout), mergeAlike(m.Operators)
	m.kernels, m.classes = measuredKernels(m), classify(m.Communication.Collectives, setup{Sizes: m.Layout.Sizes})
}

// limits holds the judgements of a projection.
type limits struct {
	// sameMemory is the least ratio at which two devices count as equal in memory: one part shows slightly different sizes.
	sameMemory float64
	// Shapes give a dense model only if under strayFlops of the matrix work is
	// left unexplained, and a feed-forward block is within oddMatrices of two matrices or three.
	strayFlops, oddMatrices float64
	// Links that are slowLinks times slower than their data sheet are not believed for new traffic either.
	slowLinks float64
	// otherPrecision is how much better a leaner precision must explain the peak, as a logarithm. To take it wrongly would understate memory.
	otherPrecision float64
	// A batch within sameBatch of that of the shapes is the same one, rounded, as 4M is for 4,194,304.
	sameBatch float64
}

var thresholds = limits{sameMemory: 0.98, strayFlops: 0.03, oddMatrices: 0.15, slowLinks: 3, otherPrecision: 0.1, sameBatch: 0.05}

// Options holds what is not part of the target itself.
type Options struct {
	// Device is the profile that the target names, or the measured one.
	Device *device.Profile
	// Calibration holds operators that really ran on that device.
	Calibration []roofline.Operator
	// Synthetic says that some of those were generated.
	Synthetic bool
	// Description comes from Describe.
	Description *Description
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
	whole := model.Duration
	return plan.Range{Low: whole(min(e[low], e[expected])), Expected: whole(e[expected]), High: whole(max(e[high], e[expected]))}
}

// Projector projects a job onto one type of device. It remembers what it has worked out, so each goroutine needs its own.
type Projector struct {
	*Measured
	options Options
	// model is nil where the model's sizes or the device's figures are not known.
	model *model.Device
	// scaled has the kernels on the device, by the speed of its memory.
	scaled map[float64]scaledKernels
}

type scaledKernels struct {
	kernels
	cautions, assumptions []string
	err                   error
}

// New returns a projector for the device in the options.
func New(m *Measured, options Options) *Projector {
	p := &Projector{Measured: m, options: options, scaled: map[float64]scaledKernels{}}
	if e := options.Description.Estimator; e != nil {
		var err error
		if p.model, err = e.On(options.Device); err != nil {
			p.options.Description = &Description{Unknown: err.Error()}
		}
	}
	return p
}

// projector holds one projection while it is worked out.
type projector struct {
	*Projector
	target   plan.Target
	from, to setup
	result   *plan.Projection
}

// targetKernels returns the computing on the target's device. Every operator is walked once, whatever the sizes.
func (p *projector) targetKernels() (kernels, error) {
	k, ok := p.scaled[p.target.MemoryBandwidth]
	if !ok {
		apart := *p
		apart.result = &plan.Projection{}
		k.kernels, k.err = apart.scaleKernels()
		k.cautions, k.assumptions = apart.result.Cautions, apart.result.Assumptions
		p.scaled[p.target.MemoryBandwidth] = k
	}
	p.result.Cautions, p.result.Assumptions = append(p.result.Cautions, k.cautions...), append(p.result.Assumptions, k.assumptions...)
	return k.kernels, k.err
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

// Run projects the job onto a target.
func (on *Projector) Run(target plan.Target) (*plan.Projection, error) {
	m, options := on.Measured, on.options
	if m.Step.Computing <= 0 {
		return nil, errors.New("no complete step of the capture computes anything, so there is nothing to project; record a few training steps")
	}
	p := &projector{Projector: on, target: target, result: &plan.Projection{
		Schema: 1, Synthetic: m.Synthetic || options.Synthetic, Measured: plan.Times[time.Duration]{Computing: m.Step.Computing, Step: m.Step.Total},
		Cautions: append([]string{}, m.Cautions...), Assumptions: []string{},
	}}
	if err := p.setUp(); err != nil {
		return nil, err
	}
	kernels, err := p.targetKernels()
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
	base := p.working(p.from, p.computing(p.from, p.kernels, expected), before, expected)
	keptWorking, keptIdle := p.whatIfs()
	idle := p.idle()
	var computing, step estimate
	for o := range step {
		work := p.computing(p.to, kernels, outlook(o))
		computing[o] = work.total()
		working := (m.Step.Total - m.Idle()).Seconds() * p.working(p.to, work, after, outlook(o)) / base
		step[o] = max(computing[o], working*keptWorking[o]*p.doubt(outlook(o))) + idle[o]*keptIdle[o]
	}
	step = p.boundByHost(step, computing, idle, keptIdle)
	p.result.Projected = plan.Times[plan.Range]{Computing: computing.toRange(), Step: step.toRange()}
	p.checkMemory()
	p.result.Assumptions = append(p.result.Assumptions, m.Assumptions...)
	return p.result, nil
}

// whatIfs returns the shares of the working time and of the idle time that are left after the changes that a replay estimates.
func (p *projector) whatIfs() (working, idle estimate) {
	change := diagnose.Change{NoStragglers: p.target.NoStragglers, PerfectOverlap: p.target.PerfectOverlap}
	if change == (diagnose.Change{}) {
		return exactly(1), exactly(1)
	}
	saved, ok := p.Gain(change)
	if !ok {
		p.cautionf("The capture cannot be replayed, so no gain from stragglers or overlap is counted.")
		return exactly(1), exactly(1)
	}
	p.assumef("Replaying the measured steps with the change saves %s of a step. That is the most it can give: the high end takes half.",
		text.Percent(float64(saved.Working+saved.Idle)/float64(p.Step.Total)))
	left := func(saved, of time.Duration) estimate {
		gain := min(1, float64(saved)/float64(max(1, of)))
		return estimate{1 - gain, 1 - gain, 1 - gain/2}
	}
	return left(saved.Working, p.Step.Total-p.Idle()), left(saved.Idle, p.Idle())
}

// idle returns the time lost to the hosts. It follows the number of launches, not the device.
func (p *projector) idle() estimate {
	all, launches := p.Idle().Seconds(), p.to.launches()/p.from.launches()
	if p.Idle() > p.Step.Total/100 {
		waiting := ""
		if p.Late > p.Step.Total/100 {
			waiting = ", of which " + text.Duration(p.Late) + " is waiting for ranks that idle,"
		}
		p.assumef("The %s of idle time in a step%s is taken not to shrink with a faster device or network, and to follow the number of kernels launched.",
			text.Duration(p.Idle()), waiting)
	}
	// While a pipeline fills and drains, each stage sits through the others' idle time too. That part follows the bubble.
	if inBubble := min(p.Late.Seconds(), p.Step.Free.Seconds()*p.from.bubble()); inBubble > 0 {
		all += inBubble * (p.to.bubble()/p.from.bubble() - 1)
	}
	return estimate{all * min(1, launches), all * launches, all * max(1, launches)}
}

// boundByHost widens the range of a job that already waits for its host: faster
// kernels may only lengthen the waits, and slower ones may fill them.
func (p *projector) boundByHost(step, computing, idle, kept estimate) estimate {
	const waitsForHost = 0.1
	share := float64(p.Idle()) / float64(p.Step.Total)
	if share < waitsForHost {
		return step
	}
	measured := p.Step.Computing.Seconds() * p.to.launches() / p.from.launches()
	step[low] -= max(0, min(computing[low]-measured, idle[low]*kept[low]))
	step[high] = max(step[high], idle[expected]*kept[high]+measured)
	if p.to != p.from {
		p.cautionf("For %s of a step the devices are idle, or wait for one that is. If that is the host's limit, faster kernels gain little.", text.Percent(share))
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
