package search

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/stage/plan/budget"
	"github.com/rankbook/rankbook/analysis/internal/stage/plan/model"
	"github.com/rankbook/rankbook/analysis/plan"
	"github.com/rankbook/rankbook/internal/text"
)

func (p *planner) cautionf(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(p.result.Cautions, note) {
		p.result.Cautions = append(p.result.Cautions, note)
	}
}

func (p *planner) assumef(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(p.result.Assumptions, note) {
		p.result.Assumptions = append(p.result.Assumptions, note)
	}
}

func named(l plan.Layout) string {
	return fmt.Sprintf("%s x %s (%s)", text.Integer(int64(l.Devices)), l.Device, l)
}

func (p *planner) verdict(best []pick) string {
	first, choices := best[0], p.result.Best
	p.noteWinner(first)
	var verdict string
	switch {
	case choices[0].TooClose:
		var rivals, prices []string
		for _, c := range choices[1:] {
			if c.TooClose {
				rivals = append(rivals, c.Device)
				prices = append(prices, fmt.Sprintf("%s breaks even with it at %.2f an hour, and is priced at %.2f", c.Device, c.BreakEven.Value, c.Price.Value))
			}
		}
		return fmt.Sprintf("Too close to call between %s and %s: their ranges of cost mostly overlap. The lowest expected cost is that of %s. %s. A short run on each, given with --runs, would narrow the ranges.",
			first.Layout.Device, strings.Join(rivals, " and "), named(first.Layout), strings.Join(prices, "; "))
	case p.trace != nil && p.trace.Unpriced != "":
		return "Nothing is recommended, as the profiler may have caused the idle time: " + p.trace.Unpriced + "."
	case !choices[0].Recommended:
		verdict = "No device type is recommended without prices: give each, as in --price " + quoted(first.Layout.Device+"=2.50") + ". The least device time is that of " + named(first.Layout) + "."
	default:
		verdict = "Recommended: " + named(first.Layout) + "."
		if len(choices) > 1 && choices[0].Price.Known && slices.ContainsFunc(choices[1:], func(c plan.Choice) bool { return !c.Price.Known && c.BreakEven.Known }) {
			verdict += " Types without a price are not compared; each is cheaper below its break-even price."
		}
	}
	if !p.goal.Known && p.Devices == 0 {
		verdict += " With no goal, this is the size that wastes least; to size the plan, " + p.goal.Reason + ", or give --devices."
	}
	if p.goal.Known && first.Throughput.Low < p.goal.Value {
		verdict += " At the slow end of its range it misses the goal"
		if sure := slices.IndexFunc(first.safe, func(e plan.Estimate) bool { return e.Throughput.Low >= p.goal.Value }); sure >= 0 {
			verdict += fmt.Sprintf("; %s would meet it even then", text.Plural(first.safe[sure].Devices, "device"))
		}
		verdict += "."
	}
	return verdict + " Confirm it with a short run."
}

func quoted(argument string) string {
	if strings.Contains(argument, " ") {
		return `"` + argument + `"`
	}
	return argument
}

// widened searches an offer again with a limit lifted, to say what lifting it would give.
func (p *planner) widened(ctx context.Context, o *offer, lift func(*Space)) []plan.Layout {
	space := p.space(o)
	space.Keep = 1
	lift(&space)
	found, _ := Search(ctx, o.Device, space) // a failure leaves nothing to suggest
	return found.Safe
}

func anySize(s *Space) {
	s.Devices, s.MostDevices = 0, max(usual.devices, 4*cmp.Or(s.Devices, s.MostDevices, usual.devices))
}

func (p *planner) limited() bool { return !reflect.ValueOf(p.Only).IsZero() }

func (p *planner) nothingDivides(ctx context.Context, o *offer) string {
	m := o.Model
	verdict := fmt.Sprintf("No layout divides evenly: tp must divide the %s, pp the %s (the last stage may take fewer), and dp the global batch of %s with a microbatch left for each stage.",
		text.Plural(m.KVHeads, "key-value head"), text.Plural(m.Layers, "layer"), text.Plural(p.GlobalBatch, "sequence"))
	if p.limited() && len(p.widened(ctx, o, func(s *Space) { s.Only = plan.Choices{} })) > 0 {
		return verdict + " Some do without the limits that were put on the search."
	}
	if others := p.widened(ctx, o, anySize); len(others) > 0 {
		distance := func(l plan.Layout) int { return max(l.Devices-p.Devices, p.Devices-l.Devices) }
		return verdict + " The nearest size that divides and fits is " + named(slices.MinFunc(others, func(a, b plan.Layout) int { return distance(a) - distance(b) })) + "."
	}
	return verdict + " Change the global batch or the number of devices."
}

func (p *planner) nothingFits(ctx context.Context, c pick) string {
	memory, parts := c.Memory, c.Parts
	verdict := "Nothing fits in memory."
	if c.Fits {
		verdict = "Nothing is sure to fit in memory."
	}
	verdict += fmt.Sprintf(" The nearest is %s, which needs %s (up to %s) where %s can be used: %s of weights, gradients and optimizer state, and %s of activations and the rest.",
		named(c.Layout), text.Bytes(float64(memory.Expected)), text.Bytes(float64(memory.High)), text.Bytes(model.Usable(float64(c.DeviceMemory))),
		text.Bytes(float64(parts.Weights+parts.Gradients+parts.Optimizer)), text.Bytes(float64(parts.Activations+parts.Other)))
	if p.limited() {
		if free := p.widened(ctx, c.offer, func(s *Space) { s.Only = plan.Choices{} }); len(free) > 0 {
			return verdict + " Without the limits that were put on the search, " + named(free[0]) + " fits."
		}
	}
	if larger := p.widened(ctx, c.offer, anySize); len(larger) > 0 {
		return verdict + " The fewest devices that fit are " + named(larger[0]) + "."
	}
	if parts.Activations+parts.Other > memory.Expected/2 {
		return verdict + " Use shorter sequences, or a device with more memory."
	}
	return verdict + " Use a device with more memory, or a larger global batch, which lets more replicas share the model."
}

func (p *planner) nothingMeetsGoal(ctx context.Context, c pick) string {
	verdict := fmt.Sprintf("No layout meets the goal. The fastest is %s, which gives %s of it.", named(c.Layout), text.Percent(c.Throughput.Expected/p.goal.Value))
	for _, l := range p.widened(ctx, c.offer, anySize) {
		if e, err := p.estimate(c.offer, l); err == nil && e.Safe && e.MeetsGoal.Value {
			return verdict + " " + named(l) + " would meet it."
		}
	}
	return verdict + " More devices do not help at this global batch: raise it, ease the goal, or use a faster device."
}

// UntriedCaution warns of a layout that needs techniques which nothing measured has used.
func UntriedCaution(techniques []string) string {
	return "The best layout uses what no measured run did: " + strings.Join(techniques, ", ") + ". Check that your training code can."
}

// noteWinner says where the best layout goes beyond what was measured.
func (p *planner) noteWinner(c pick) {
	if untried := c.Untried(&c.Layout); len(untried) > 0 {
		p.cautionf("%s", UntriedCaution(untried))
	}
	if p.projects() {
		if projection, err := p.trace.Step(p.Profiles[c.place], c.Layout); err == nil {
			for _, note := range projection.Cautions {
				p.cautionf("%s", note)
			}
			for _, note := range projection.Assumptions {
				p.assumef("%s", note)
			}
		}
		return
	}
	if len(p.runs) > 0 {
		if most := slices.Max(mapped(p.runs, func(r model.Run) int { return r.Layout.Devices })); c.Devices > 4*most {
			p.cautionf("The best layout has over four times the %s of the largest run. Contention and stragglers that the runs cannot show may decide its step time.", text.Plural(most, "device"))
		}
	}
}

func (p *planner) noteDevice(o *offer) {
	if lender := o.Borrowed(); lender != "" && !p.projects() {
		p.assumef("Device types without runs take the factors fitted on %s, with a wider range.", lender)
	}
	if network := o.Profile.Links[len(o.Profile.Links)-1]; network.Name == model.AssumedNetwork {
		p.cautionf("The profile of %s gives no link between nodes, so %s a device is assumed. Give the real one in a device file.", o.Profile.Name, text.Metric(network.Bandwidth, "B/s"))
	}
}

// noteUneven names the given layouts that a framework would refuse. They are estimated all the same.
func (p *planner) noteUneven() {
	m := p.estimator.Model
	var rows []int
	for i, l := range p.Layouts {
		if m.Heads%l.TP != 0 || l.PP*l.VirtualStages > m.Layers || l.GlobalBatch%(l.DP*l.MicroBatch) != 0 || max(1, m.Experts)%l.EP != 0 {
			rows = append(rows, i+1)
		}
	}
	if len(rows) > 0 {
		p.cautionf("The heads, layers, experts or batch do not divide over the ranks of %s, which a framework may refuse. The estimate is that of the rank with the most.", text.Numbered("layout", rows))
	}
}

func (p *planner) addAssumptions() {
	timed := p.projects() || slices.ContainsFunc(p.runs, func(r model.Run) bool { return r.Step > 0 })
	if !timed {
		p.cautionf("No step time was measured, so the ranges are as wide as this method's error on published runs. A few short runs, given with --runs, narrow them.")
	}
	if p.estimator.Model.Experts > 0 {
		p.cautionf("Estimates for experts have not been checked against real runs. Tokens are taken to spread evenly over the experts.")
	}
	if budget.AllowedDays(p.Inputs) > 0 && p.Inputs.Total() == 0 {
		p.cautionf("The deadline is not counted until the total tokens are given.")
	}
	p.assumef("%s", recipe(p.estimator.Precision))
	if p.guessed {
		p.assumef("No device was named, so some in common use are compared.")
	}
	if len(p.Prices) > 0 {
		p.assumef("A job larger than a node pays for whole nodes, around the clock. Storage, network and staff are not counted.")
	}
	if p.Inputs.Total() == 0 {
		return
	}
	pauses := "No time is set aside for checkpoints, evaluation or restarts."
	if p.Inputs.Pauses() > 0 {
		pauses = "Checkpoints, evaluation and restarts take " + text.Percent(p.Inputs.Pauses()) + " of the time at every size."
	}
	p.assumef("Training starts on %s. %s", p.Inputs.Start.Format(time.DateOnly), pauses)
}

// recipe says how the model is taken to be trained.
func recipe(precision plan.Precision) string {
	state := map[plan.Precision]string{
		plan.Mixed: "16-bit weights, and fp32 gradients, master weights and Adam state (18 bytes a parameter)",
		plan.BF16:  "16-bit weights, gradients and Adam state (8 bytes a parameter)",
		plan.FP32:  "fp32 weights, gradients and Adam state (16 bytes a parameter)",
	}[precision]
	return "Training keeps " + state + ". No weight is frozen, attention is a flash kernel over the whole sequence, and the loss is in fp32."
}
