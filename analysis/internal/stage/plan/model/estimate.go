package model

import (
	"context"
	"math"
	"sync"
	"time"

	"github.com/rankbook/rankbook/analysis/plan"
)

// limits holds the judgements behind the ranges. docs/planning.md has the errors that they were set by.
type limits struct {
	// Without runs, a step time or a peak is within these factors of the estimate.
	// Real runs take more of both than estimated more often than less.
	unfittedFaster, unfittedSlower, unfittedSmaller, unfittedLarger float64
	// deviations makes a range that would hold nine cases in ten if errors were normal.
	deviations float64
	// These are the least spreads of a fitted estimate. A
	// few runs can agree with the terms by chance, and say nothing of what the terms leave out.
	unseenFaster, unseenSlower, unseenMemory float64
	// untried is the spread added for each technique that no run has used.
	untried float64
	// sameVendor and otherVendor are the spread added when one device's fit is used for another.
	sameVendor, otherVendor float64
	// experts is the spread added for a model with experts, which no published run has checked.
	experts float64
	// edge is how sharply a peak near the device's size decides the outcome, as a
	// logarithm. strayOutcome is the chance of an outcome that memory does not explain.
	edge, strayOutcome float64
	// odds is the log odds by which runs must favour another habit before it is believed.
	odds float64
	// Runs of one layout contradict each other past the factor twins, and a run contradicts the fit past stray.
	twins, stray float64
	// mostSlack limits how much of an allocator's surplus counts as needed: it keeps whatever it once had.
	mostSlack float64
	// driver is the share of a device's memory that its driver and communication library take, outside any peak that a framework reports.
	driver float64
}

var thresholds = limits{
	unfittedFaster: 1.3, unfittedSlower: 1.55, unfittedSmaller: 1.2, unfittedLarger: 1.45,
	deviations: 1.645, unseenFaster: 0.06, unseenSlower: 0.09, unseenMemory: 0.05,
	untried: 0.05, sameVendor: 0.12, otherVendor: 0.22, experts: 0.15,
	edge: 0.02, strayOutcome: 0.002, odds: 0.5, twins: 1.1, stray: 1.25, mostSlack: 1.15, driver: 0.04,
}

var (
	usualTime   = sync.OnceValue(func() []float64 { return usual(timePriors()) })
	usualMemory = sync.OnceValue(func() []float64 { return usual(memoryPriors()) })
)

// Duration rounds seconds to nanoseconds, stopping short of overflow.
func Duration(seconds float64) time.Duration {
	return time.Duration(math.Round(min(seconds*1e9, 1<<62)))
}

// Usable returns how much of a device's memory a framework can have.
func Usable(bytes float64) float64 { return bytes * (1 - thresholds.driver) }

// Borrowed names the device whose runs stand in for this one's, if any do.
func (d *Device) Borrowed() string {
	if d.lender == nil || d.times[d.Profile.Name] != nil {
		return ""
	}
	return d.lender.Profile.Name
}

func (d *Device) timeFit() *posterior {
	if lender := d.Borrowed(); lender != "" {
		return d.times[lender]
	}
	return d.times[d.Profile.Name]
}

// ExpectedStep returns the expected value of Step, far faster.
func (d *Device) ExpectedStep(l *plan.Layout) float64 {
	terms := d.timeTerms(l)
	if fit := d.timeFit(); fit != nil {
		return terms.seconds(fit.mean)
	}
	return terms.seconds(usualTime())
}

func (e *Estimator) expertSpread() float64 {
	if e.Model.Experts > 0 {
		return thresholds.experts
	}
	return 0
}

// width returns one side of a range, as a logarithm, from independent spreads.
func width(a, b, c float64) float64 { return thresholds.deviations * math.Sqrt(a*a+b*b+c*c) }

// Step returns the time of one step in a complete layout.
func (d *Device) Step(l *plan.Layout) plan.Range {
	expected := d.ExpectedStep(l)
	faster, slower := math.Log(thresholds.unfittedFaster), math.Log(thresholds.unfittedSlower)
	if fit := d.timeFit(); fit != nil {
		terms := d.timeTerms(l)
		_, below, above := fit.spread(terms.seconds)
		rest := math.Hypot(fit.noise, thresholds.untried*math.Sqrt(float64(len(d.Untried(l)))))
		if d.Borrowed() != "" && d.lender.Profile.Vendor == d.Profile.Vendor {
			rest = math.Hypot(rest, thresholds.sameVendor)
		} else if d.Borrowed() != "" {
			rest = math.Hypot(rest, thresholds.otherVendor)
		}
		faster, slower = width(below, rest, thresholds.unseenFaster), width(above, rest, thresholds.unseenSlower)
	}
	// Uneven routing only ever slows a step.
	low, high := expected*math.Exp(-faster), expected*math.Exp(math.Hypot(slower, thresholds.deviations*d.expertSpread()))
	for _, r := range d.runsOf(l) {
		if r.Step > 0 {
			low, high = min(low, r.Step.Seconds()), max(high, r.Step.Seconds())
		}
	}
	return plan.Range{Low: Duration(low), Expected: Duration(expected), High: Duration(high)}
}

// Untried names the techniques that a layout uses and no measured run did. Without runs there are none.
func (e *Estimator) Untried(l *plan.Layout) (names []string) {
	for _, technique := range []struct {
		name string
		used func(*plan.Layout) bool
	}{
		{"tensor parallelism", func(l *plan.Layout) bool { return l.TP > 1 }},
		{"context parallelism", func(l *plan.Layout) bool { return l.CP > 1 }},
		{"a pipeline", func(l *plan.Layout) bool { return l.PP > 1 }},
		{"virtual stages", func(l *plan.Layout) bool { return l.VirtualStages > 1 }},
		{"expert parallelism", func(l *plan.Layout) bool { return l.EP > 1 }},
		{"sharded gradients or weights", func(l *plan.Layout) bool { return l.ZeRO > 1 }},
		{"recomputation", func(l *plan.Layout) bool { return l.Recompute != plan.RecomputeNone }},
	} {
		tried := len(e.runs) == 0 || !technique.used(l)
		for i := 0; i < len(e.runs) && !tried; i++ {
			tried = technique.used(&e.runs[i].Layout)
		}
		if !tried {
			names = append(names, technique.name)
		}
	}
	return names
}

// runsOf returns the runs that were measured in this very layout.
func (d *Device) runsOf(l *plan.Layout) (runs []Run) {
	for i := range d.runs {
		if r := &d.runs[i]; r.Layout.Devices == l.Devices && r.Layout.TP == l.TP && Canonical(r.Layout) == Canonical(*l) {
			runs = append(runs, *r)
		}
	}
	return runs
}

// anchor ties memory to the peak of one traced layout.
type anchor struct {
	terms memoryTerms
	// allocated is the peak of tensors, and slack what the allocator held over that, as a factor.
	allocated, slack float64
}

// FitTrace returns an estimator that is fitted to the one run that a trace shows.
// If that has a peak, memory in the traced layout is exactly that peak.
func (e *Estimator) FitTrace(ctx context.Context, r Run, reserved int64) (*Estimator, error) {
	const population = 128
	// A projection takes network cards to be shared only if the trace shows it, and a shortlist must rank as it will.
	f, evidence, err := e.fitted(ctx, []Run{r}, habits{oneCard: true}, population)
	if err == nil && r.Layout.Devices > r.Profile.DevicesPerNode() {
		if shared, more, err := e.fitted(ctx, []Run{r}, habits{}, population); err == nil && more > evidence+thresholds.odds {
			f = shared
		}
	}
	if err != nil || r.Memory == 0 {
		return f, err
	}
	f.anchor = &anchor{
		terms: e.memoryTerms(&r.Layout, e.newShape(r.Layout.TP, r.Layout.PP)), allocated: float64(r.Memory),
		slack: max(1, min(thresholds.mostSlack, float64(reserved)/float64(r.Memory))),
	}
	return f, nil
}

func (e *Estimator) peak(t *memoryTerms, f []float64) float64 {
	bytes := t.fullest(f).total()
	if e.anchor != nil {
		bytes = e.anchor.allocated * (bytes / e.anchor.terms.fullest(f).total())
	}
	return bytes
}

func (e *Estimator) peakSpread(t *memoryTerms) (median, below, above float64) {
	if known, ok := e.peaks.Load(*t); ok {
		s := known.([3]float64)
		return s[0], s[1], s[2]
	}
	median, below, above = e.memory.spread(func(f []float64) float64 { return e.peak(t, f) })
	e.peaks.Store(*t, [3]float64{median, below, above})
	return median, below, above
}

func (e *Estimator) memoryFactors() []float64 {
	if e.memory != nil {
		return e.memory.mean
	}
	return usualMemory()
}

// ExpectedMemory returns nearly the expected value of Memory, far faster.
func (d *Device) ExpectedMemory(l *plan.Layout) float64 {
	terms := d.memoryTerms(l, d.shapeOf(l))
	return d.peak(&terms, d.memoryFactors())
}

// Memory returns the peak of the fullest rank in a complete layout, and what the expected peak is made of.
func (d *Device) Memory(l *plan.Layout) (plan.Bytes, plan.MemoryParts) {
	terms := d.memoryTerms(l, d.shapeOf(l))
	expected, slack := d.peak(&terms, d.memoryFactors()), 1.0
	smaller, larger := math.Log(thresholds.unfittedSmaller), math.Log(thresholds.unfittedLarger)
	if d.memory != nil {
		var below, above float64
		expected, below, above = d.peakSpread(&terms)
		below, above = width(below, d.memory.noise, thresholds.unseenMemory), width(above, d.memory.noise, thresholds.unseenMemory)
		// That some layouts ran says too little to narrow the range.
		if smaller, larger = max(smaller, below), max(larger, above); d.sized {
			smaller, larger = below, above
		}
	}
	larger = math.Hypot(larger, thresholds.deviations*d.expertSpread()/2)
	if d.anchor != nil {
		if slack = d.anchor.slack; terms == d.anchor.terms {
			smaller, larger = 0, 0
		}
	}
	low, high := expected*math.Exp(-smaller), expected*math.Exp(larger)*slack

	// What a run of this very layout did counts for more than the fit. Failure counts most.
	size, failed := d.Profile.MemoryBytes, false
	for _, r := range d.runsOf(l) {
		switch {
		case r.OutOfMemory:
			failed = true
		case r.Memory > 0:
			expected, low, high = min(expected, size), min(low, float64(r.Memory)), max(min(high, Usable(size)), float64(r.Memory))
		default:
			expected, high = min(expected, Usable(size)), min(high, Usable(size))
		}
	}
	if failed {
		expected = max(expected, 1.01*size)
		high = max(high, expected*math.Exp(larger))
	}
	whole := func(bytes float64) int64 { return int64(math.Round(min(bytes, 1<<62))) }
	bytes := plan.Bytes{Low: whole(min(low, expected)), Expected: whole(expected), High: whole(max(high, expected))}

	// The weights are known exactly, so the other parts take up any correction.
	p := terms.fullest(d.memoryFactors())
	weights := min(p[0], expected)
	scale := (expected - weights) / (p.total() - p[0])
	split := plan.MemoryParts{Weights: whole(weights), Gradients: whole(p[1] * scale), Optimizer: whole(p[2] * scale), Activations: whole(p[3] * scale)}
	split.Other = max(0, bytes.Expected-split.Weights-split.Gradients-split.Optimizer-split.Activations)
	return bytes, split
}
