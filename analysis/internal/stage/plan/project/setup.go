package project

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/rankbook/rankbook/analysis/device"
	"github.com/rankbook/rankbook/analysis/internal/stage/plan/model"
	"github.com/rankbook/rankbook/analysis/plan"
	"github.com/rankbook/rankbook/analysis/ranktree"
	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/internal/text"
)

// mostRanks is far above any cluster, and keeps the products of sizes in range.
const mostRanks = 1 << 24

// setup is the hardware, the layout and the batch, before or after the change.
type setup struct {
	ranktree.Sizes
	device *device.Profile
	// network multiplies the speed of every link.
	network float64
	// microbatches is each replica's number in a step, and size their size over the measured one.
	microbatches, size float64
	// chunks is the virtual stages on each pipeline rank, and zero the stage of sharding.
	chunks    float64
	zero      int
	recompute plan.Recompute
	// again is what recomputing every layer adds to the passes.
	again float64
}

// launches is in proportion to the kernels that a rank launches in a step.
func (s setup) launches() float64 { return s.microbatches / float64(s.PP) * s.passes() }

// bubble is the time that a pipeline takes to fill and drain, over a stage's own.
func (s setup) bubble() float64 { return float64(s.PP-1) / (s.microbatches * s.chunks) }

// passes is the work of the passes over that without recomputation.
func (s setup) passes() float64 { return 1 + model.Recomputed(s.recompute)*s.again }

// recomputation returns what recomputing every layer adds to the passes: as measured if the job
// recomputes, and else the layers' forward pass, which is a third of their work.
func (p *projector) recomputation() float64 {
	switch w := &p.Work; {
	case w.RecomputeShare > 0:
		return w.RecomputeShare / (1 - w.RecomputeShare - w.OptimizerShare - w.AccumulationShare) / model.Recomputed(w.Recompute)
	case p.model != nil:
		return (1 - p.model.OutputShare(p.options.Description.Run.Layout.Sequence)) / 3
	}
	return 0
}

// tokens is in proportion to the activations that a rank holds for one layer and microbatch.
func (s setup) tokens() float64 { return s.size / float64(s.TP*s.CP) }

// distance counts the doublings and halvings from one layout to another.
func (s setup) distance(o setup) float64 {
	apart := func(a, b int) float64 { return math.Abs(math.Log2(float64(a) / float64(b))) }
	sizes := apart(s.TP, o.TP) + apart(s.CP, o.CP) + apart(s.DP, o.DP) + apart(s.PP, o.PP) + apart(s.EP, o.EP)
	sizes += apart(int(s.chunks), int(o.chunks))
	for _, changed := range []bool{s.zero != o.zero, s.recompute != o.recompute} {
		if changed {
			sizes++
		}
	}
	return max(sizes, math.Abs(math.Log2(s.microbatches/o.microbatches)))
}

func (p *projector) setUp() error {
	t, sizes := p.target, p.Layout.Sizes
	if err := check(t); err != nil {
		return err
	}
	measured := cmp.Or(t.MeasuredMicrobatches, p.Work.Microbatches)
	p.from = setup{
		Sizes: sizes, device: p.Device, network: 1, microbatches: float64(max(1, measured)), size: 1,
		chunks: float64(max(1, p.Work.Chunks)), zero: p.zero(), recompute: p.Work.Recompute, again: p.recomputation(),
	}
	p.to = p.from
	if t.Layout.Devices > 0 {
		l, err := p.wholeLayout()
		if err != nil {
			return err
		}
		t.TP, t.CP, t.DP, t.PP, t.EP = l.TP, l.CP, l.DP, l.PP, l.EP
		p.target.Layout, p.to.chunks, p.to.zero, p.to.recompute = l, float64(l.VirtualStages), l.ZeRO, l.Recompute
	}
	p.to.Sizes = ranktree.Sizes{
		TP: cmp.Or(t.TP, sizes.TP), CP: cmp.Or(t.CP, sizes.CP), DP: cmp.Or(t.DP, sizes.DP),
		PP: cmp.Or(t.PP, sizes.PP), EP: cmp.Or(t.EP, sizes.EP), ETP: sizes.ETP,
	}
	if err := p.checkLayout(); err != nil {
		return err
	}
	if measured == 0 && (t.Microbatches > 0 || p.to.PP != sizes.PP || sizes.PP > 1 && p.to.DP != sizes.DP && !t.GrowBatch) {
		return errors.New("the capture does not show how many microbatches a step has, which this projection needs; give the number with --measured-microbatches")
	}
	if p.to.PP == 1 {
		p.to.chunks = 1
	}
	p.chooseBatch()
	p.chooseHardware()

	r := p.result
	r.From, r.To = p.from.describe(measured > 0), p.to.describe(measured > 0)
	if r.Extrapolated = r.To.World > 4*r.From.World; r.Extrapolated {
		p.cautionf("This is %s times the measured number of ranks. Past four times, contention and stragglers that the capture cannot show may decide the step time.",
			text.Number(float64(r.To.World)/float64(r.From.World)))
	}
	if p.to.Sizes != sizes && p.layoutIsGuessed() {
		p.cautionf("The measured layout is only assumed to be data parallel. If it is not, give it with --tp, --cp, --pp and --ep.")
	}
	return nil
}

// wholeLayout returns the target's layout, complete.
func (p *projector) wholeLayout() (plan.Layout, error) {
	if p.model == nil {
		return plan.Layout{}, errors.New("a whole layout needs the model's sizes: " + p.options.Description.Unknown)
	}
	l, traced := p.target.Layout, p.options.Description.Run.Layout
	l.Sequence, l.GlobalBatch = cmp.Or(l.Sequence, traced.Sequence), cmp.Or(l.GlobalBatch, traced.GlobalBatch)
	if l.Sequence != traced.Sequence {
		return l, fmt.Errorf("the trace has sequences of %s, and cannot be projected onto %d; use rankbook plan for that", text.Plural(traced.Sequence, "token"), l.Sequence)
	}
	return l.Complete()
}

func check(t plan.Target) error {
	for _, n := range []int{t.TP, t.CP, t.DP, t.PP, t.EP, t.Microbatches, t.MeasuredMicrobatches, t.DevicesPerNode, t.Sequence} {
		if n < 0 || n > mostRanks {
			return fmt.Errorf("a size of %d is not possible; give one from 1 to %s", n, text.Integer(mostRanks))
		}
	}
	for _, factor := range []float64{t.Network, t.MemoryBandwidth} {
		if factor != 0 && !(factor >= 1e-3 && factor <= 1e3) {
			return fmt.Errorf("a speed of %v times the measured one is not possible; give a factor such as 2", factor)
		}
	}
	if t.GrowBatch && t.Microbatches > 0 {
		return errors.New("a number of microbatches already decides the batch; ask for that or for a growing batch, not both")
	}
	return nil
}

// ExpertsDivide reports whether the groups of experts divide the ranks of a stage.
func ExpertsDivide(s ranktree.Sizes) bool { return s.TP*s.CP*s.DP%(s.EP*s.Of(ranktree.ETP)) == 0 }

func (p *projector) checkLayout() error {
	to := p.to.Sizes
	switch {
	case float64(to.TP)*float64(to.CP)*float64(to.DP)*float64(to.PP) > mostRanks:
		return fmt.Errorf("%s is more than %s ranks; choose smaller sizes", to, text.Integer(mostRanks))
	case to.ETP > 0 && !ExpertsDivide(to):
		return fmt.Errorf("ep %d x etp %d does not divide the %d ranks of a stage; choose an ep that does", to.EP, to.ETP, to.TP*to.CP*to.DP)
	case !ExpertsDivide(to):
		return fmt.Errorf("ep %d does not divide dp %d x cp %d = %d; choose an ep that does", to.EP, to.DP, to.CP, to.DP*to.CP)
	case to.EP > 1 && p.from.EP == 1:
		return errors.New("the capture has no expert parallelism, so its traffic cannot be projected; record a run with ep above 1")
	case to.PP != p.from.PP && p.layers() > 0 && to.PP > p.layers():
		return fmt.Errorf("pp %d is more stages than the model's %s; choose fewer", to.PP, text.Plural(p.layers(), "layer"))
	}
	if p.model != nil && to.TP != p.from.TP && p.model.Model.Heads%to.TP != 0 {
		p.cautionf("The model's %d heads do not divide over tp %d, which a framework may refuse.", p.model.Model.Heads, to.TP)
	}
	return nil
}

// layers returns the model's number of layers, or 0.
func (p *projector) layers() int {
	if p.model != nil {
		return p.model.Model.Layers
	}
	return p.Work.Layers
}

func (p *projector) chooseBatch() {
	from, to := p.from, &p.to
	switch l := p.target.Layout; {
	case l.Devices > 0:
		to.microbatches, to.size = float64(l.Microbatches()), float64(l.MicroBatch)/float64(p.options.Description.Run.Layout.MicroBatch)
	case p.target.Microbatches > 0:
		to.microbatches = float64(p.target.Microbatches)
	case !p.target.GrowBatch:
		share := from.microbatches * float64(from.DP) / float64(to.DP)
		to.microbatches = math.Ceil(share)
		to.size = share / to.microbatches
	}
	p.result.Batch = math.Round(1e9*to.microbatches*to.size*float64(to.DP)/(from.microbatches*float64(from.DP))) / 1e9
	switch {
	case p.result.Batch != 1:
		p.assumef("The global batch is not held fixed: it is %s times the measured one.", text.Number(p.result.Batch))
	case to.size != 1 && p.target.Layout.Devices == 0:
		p.assumef("The global batch is held fixed.")
		p.cautionf("Holding the batch takes microbatches of %s of the measured size, which must still be whole samples.", text.Percent(to.size))
	default:
		p.assumef("The global batch is held fixed.")
	}
}

func (p *projector) chooseHardware() {
	t := p.target
	p.to.device, p.to.network = p.options.Device, cmp.Or(t.Network, 1)
	if t.MemoryBandwidth != 0 || t.DevicesPerNode != 0 {
		p.to.device = p.to.device.Clone()
		p.to.device.Bandwidth *= cmp.Or(t.MemoryBandwidth, 1)
		if t.DevicesPerNode != 0 && len(p.to.device.Links) > 0 {
			p.to.device.Links[0].Devices = t.DevicesPerNode
		}
	}
	if p.Device.Known() {
		same := p.to.device == p.from.device
		if p.from.device = model.WithNetwork(p.from.device, p.Device); same {
			p.to.device = p.from.device
		}
		p.to.device = model.WithNetwork(p.to.device, p.Device)
	}
	if unverified := p.to.device.Unverified; p.options.Device != p.Device && len(unverified) > 0 {
		p.assumef("These figures of %s are unverified: %s.", p.to.device.Name, strings.Join(unverified, ", "))
	}
}

func (s setup) describe(microbatchesKnown bool) plan.Setup {
	return plan.Setup{Device: s.device.Name, World: s.World(), Sizes: s.Sizes, Microbatches: table.Maybe[int]{
		Value: int(s.microbatches), Known: microbatchesKnown, Reason: "the capture does not show them",
	}}
}
