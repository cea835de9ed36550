package model

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/rankbook/rankbook/analysis/device"
	"github.com/rankbook/rankbook/analysis/plan"
	"github.com/rankbook/rankbook/internal/text"
)

// Run is a measured run. Its layout is complete, and names the profile.
type Run struct {
	plan.Run
	Profile *device.Profile
}

// Notes is what a reader must know of a fit.
type Notes struct{ Cautions, Assumptions []string }

// Fit returns an estimator that is fitted to the runs. Memory is fitted to all
// of them, and step time to those of each type of device.
func (e *Estimator) Fit(ctx context.Context, runs []Run) (*Estimator, Notes, error) {
	// The order of a file's rows must not change the answer.
	runs = slices.SortedFunc(slices.Values(runs), func(a, b Run) int {
		return cmp.Or(cmp.Compare(a.Step, b.Step), cmp.Compare(a.Memory, b.Memory), cmp.Compare(fmt.Sprintf("%#v", a.Layout), fmt.Sprintf("%#v", b.Layout)))
	})
	best, evidence, err := e.fitted(ctx, runs, habits{}, population(len(runs)))
	if err != nil {
		return nil, Notes{}, err
	}
	// A run file does not say how layers were spread over stages, so the runs decide.
	if slices.ContainsFunc(runs, func(r Run) bool { return r.Layout.PP > 1 }) {
		other, otherEvidence, err := e.fitted(ctx, runs, habits{balanced: true}, population(len(runs)))
		if err != nil {
			return nil, Notes{}, err
		}
		if otherEvidence > evidence+thresholds.odds {
			best = other
		}
	}
	return best, best.review(), nil
}

// population keeps the time of a fit bounded. Many runs leave little open, so few draws describe it.
func population(runs int) int { return max(48, min(512, 16384/runs)) }

func (e *Estimator) fitted(ctx context.Context, runs []Run, h habits, draws int) (_ *Estimator, evidence float64, err error) {
	f := &Estimator{Model: e.Model, Precision: e.Precision, bytes: e.bytes, habits: h, runs: runs, times: map[string]*posterior{}}
	f.sized = slices.ContainsFunc(runs, func(r Run) bool { return r.Memory > 0 || r.OutOfMemory })
	if f.memory, err = f.fitMemory(ctx, runs, draws); err != nil {
		return nil, 0, err
	}
	evidence = f.memory.evidence
	most := 0
	for i, r := range runs {
		if r.Step == 0 || f.times[r.Profile.Name] != nil {
			continue
		}
		alike := slices.DeleteFunc(slices.Clone(runs), func(o Run) bool { return o.Step == 0 || o.Profile.Name != r.Profile.Name })
		fit, err := f.fitTime(ctx, alike, draws)
		if err != nil {
			return nil, 0, err
		}
		if f.times[r.Profile.Name], evidence = fit, evidence+fit.evidence; len(alike) > most {
			f.lender, most = &runs[i], len(alike)
		}
	}
	return f, evidence, nil
}

func (e *Estimator) fitTime(ctx context.Context, runs []Run, draws int) (*posterior, error) {
	d, err := e.On(runs[0].Profile)
	if err != nil {
		return nil, err
	}
	terms := make([]timeTerms, len(runs))
	for i := range runs {
		terms[i] = d.timeTerms(&runs[i].Layout)
	}
	if err := d.Err(); err != nil {
		return nil, err
	}
	miss := func(i int, f []float64) float64 { return math.Log(runs[i].Step.Seconds() / terms[i].seconds(f)) }
	p, err := sample(ctx, timePriors(), draws, func(f []float64) (sum float64) {
		for i := range runs {
			// A sick node or a busy network only ever slows a run, so a slow one is sooner set aside than a fast one.
			err, freedom := miss(i, f), 6.0
			if err > 0 {
				freedom = 1.5
			}
			sum += logStudent(err, f[timeNoise], freedom)
		}
		return sum
	})
	if err != nil {
		return nil, err
	}
	// The fit passes over a stray run, but the range must not: the next run may be another such.
	var squares float64
	for i := range runs {
		squares += miss(i, p.mean) * miss(i, p.mean)
	}
	p.noise = max(p.mean[timeNoise], math.Sqrt(squares/float64(len(runs))))
	return p, nil
}

func (e *Estimator) fitMemory(ctx context.Context, runs []Run, draws int) (*posterior, error) {
	terms := make([]memoryTerms, len(runs))
	for i := range runs {
		l := &runs[i].Layout
		terms[i] = e.memoryTerms(l, e.newShape(l.TP, l.PP))
	}
	priors := memoryPriors()
	if e.sized && !slices.ContainsFunc(runs, func(r Run) bool { return r.Memory > 0 }) {
		// Runs have failed, and no peak shows why. A wrong "it fits" costs more than the reverse, so
		// the habit that takes most, an unfused loss on gathered logits, is as likely as not until a run rules it out.
		priors[logitsGathered], priors[logitBytes] = shareAround(1, 3), around(20, 0.45)
	}
	p, err := sample(ctx, priors, draws, func(f []float64) (sum float64) {
		for i := range runs {
			r, bytes := &runs[i], terms[i].fullest(f).total()
			if r.Memory > 0 && !r.OutOfMemory {
				sum += logStudent(math.Log(float64(r.Memory)/bytes), f[memoryNoise], 4)
				continue
			}
			// The outcome alone says on which side of the device's size the peak was.
			over := math.Log(bytes/r.Profile.MemoryBytes) / thresholds.edge
			if r.OutOfMemory {
				over = -over
			}
			sum += math.Log(thresholds.strayOutcome + 1/(1+math.Exp(over)))
		}
		return sum
	})
	if err != nil {
		return nil, err
	}
	var squares float64
	for i, r := range runs {
		miss := memoryMiss(r, terms[i].fullest(p.mean).total())
		squares += miss * miss
	}
	p.noise = max(p.mean[memoryNoise], math.Sqrt(squares/float64(len(runs))))
	return p, nil
}

// memoryMiss returns the logarithm of the least factor by which a run shows an estimate to be wrong.
func memoryMiss(r Run, bytes float64) float64 {
	switch room := math.Log(r.Profile.MemoryBytes / bytes); {
	case r.OutOfMemory:
		return max(0, room)
	case r.Memory > 0:
		return math.Log(float64(r.Memory) / bytes)
	default:
		return min(0, room)
	}
}

// review says what the fit rests on, and which runs it cannot reconcile.
func (e *Estimator) review() (n Notes) {
	var timed, sized, failed int
	var strays, twins []string
	devices, seen := map[string]*Device{}, map[plan.Layout]Run{}
	for _, r := range e.runs {
		name := fmt.Sprintf("%d x %s (%s)", r.Layout.Devices, r.Profile.Name, r.Layout)
		l := Canonical(r.Layout)
		switch earlier, ok := seen[l]; {
		case !ok:
			seen[l] = r
		case earlier.OutOfMemory != r.OutOfMemory:
			twins = append(twins, name+" both ran and ran out of memory")
		case earlier.Step > 0 && r.Step.Seconds() > thresholds.twins*earlier.Step.Seconds():
			twins = append(twins, fmt.Sprintf("%s took both %s and %s", name, text.Duration(earlier.Step), text.Duration(r.Step)))
		case min(earlier.Memory, r.Memory) > 0 && math.Abs(math.Log(float64(r.Memory)/float64(earlier.Memory))) > math.Log(thresholds.twins):
			twins = append(twins, fmt.Sprintf("%s used both %s and %s", name, text.Bytes(float64(earlier.Memory)), text.Bytes(float64(r.Memory))))
		}
		terms := e.memoryTerms(&l, e.newShape(l.TP, l.PP))
		if bytes := terms.fullest(e.memory.mean).total(); math.Abs(memoryMiss(r, bytes)) > math.Log(thresholds.stray) {
			outcome := "ran"
			if r.OutOfMemory {
				outcome = "ran out of memory"
			} else if r.Memory > 0 {
				outcome = "used " + text.Bytes(float64(r.Memory))
			}
			strays = append(strays, fmt.Sprintf("%s %s, where the fit gives %s", name, outcome, text.Bytes(bytes)))
		}
		if r.OutOfMemory {
			failed++
		} else if r.Memory > 0 {
			sized++
		}
		if r.Step == 0 {
			continue
		}
		if timed++; devices[r.Profile.Name] == nil {
			devices[r.Profile.Name], _ = e.On(r.Profile) // the fit has done the same
		}
		if step := devices[r.Profile.Name].ExpectedStep(&l); math.Abs(math.Log(r.Step.Seconds()/step)) > math.Log(thresholds.stray) {
			strays = append(strays, fmt.Sprintf("%s took %s, where the fit gives %s", name, text.Duration(r.Step), text.Duration(Duration(step))))
		}
	}
	some := func(items []string) string {
		if len(items) == 1 {
			return items[0]
		}
		return fmt.Sprintf("%s, and %d more", items[0], len(items)-1)
	}
	if len(twins) > 0 {
		n.Cautions = append(n.Cautions, "Runs contradict each other, so the ranges are wider: "+some(twins)+". Measure that layout again.")
	}
	if len(strays) > 0 {
		n.Cautions = append(n.Cautions, "Some runs contradict the others or the model's sizes, so the ranges are wider: "+some(strays)+
			". Check that all are of this model, in this precision, on healthy nodes.")
	}
	n.Assumptions = append(n.Assumptions, fmt.Sprintf("Fitted to %s: %d with a step time, %d with a peak of memory, and %d out of memory. The ranges are meant to hold nine runs in ten.",
		text.Plural(len(e.runs), "measured run"), timed, sized, failed))
	if e.balanced {
		n.Assumptions = append(n.Assumptions, "The runs fit best if pipeline stages do equal work, counting the output layer, so later stages are given fewer layers.")
	}
	return n
}

// Canonical returns a layout without the settings that make no difference to it, so that equal ones compare equal.
func Canonical(l plan.Layout) plan.Layout {
	l.SequenceParallel = l.SequenceParallel && l.TP > 1
	if l.DP*l.CP == 1 {
		l.ZeRO = 0
	}
	if l.PP == 1 {
		l.VirtualStages = 1
	}
	return l
}
