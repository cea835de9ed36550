package project

import (
	"fmt"
	"math"

	"github.com/rankbook/rankbook/analysis/device"
	"github.com/rankbook/rankbook/analysis/roofline"
	"github.com/rankbook/rankbook/analysis/trace"
	"github.com/rankbook/rankbook/internal/text"
)

// kernels is a step's computing in the measured layout.
type kernels struct {
	time estimate
	// fixed is the part that does not depend on the size of tensors.
	fixed float64
}

// measuredKernels returns the computing as it was measured.
func measuredKernels(p *Measured) kernels {
	const usualFixedCost = 2e-6
	var fixed, all float64
	for _, o := range p.Operators {
		if o.InSteps.Calls == 0 || o.InSteps.Time == 0 {
			continue
		}
		cost := usualFixedCost
		if times, ok := o.Work.On(o.Device); ok {
			cost = times.Fixed
		}
		fixed += o.PerStep.Seconds() * min(1, cost/each(o))
		all += o.PerStep.Seconds()
	}
	k := kernels{time: exactly(p.Step.Computing.Seconds())}
	if all > 0 {
		k.fixed = k.time[expected] * fixed / all
	}
	return k
}

// mergeAlike lets one operator stand for all of its kind whose work and time are
// within 2% of its own. Packed sequences and experts give nearly every call a shape of its own.
func mergeAlike(operators []roofline.Operator) []roofline.Operator {
	const few = 1000
	if len(operators) <= few {
		return operators
	}
	type likeness struct {
		name   string
		device *device.Profile
		family roofline.Family
		dtype  trace.DType
		bound  roofline.Bound
		sizes  [4]int
	}
	step := func(v float64) int { return int(50 * math.Log1p(v)) }
	var merged []roofline.Operator
	places := map[likeness]int{}
	for _, o := range operators {
		if o.PerStep == 0 || o.InSteps.Time == 0 {
			continue
		}
		w := o.Work
		key := likeness{o.Name, o.Device, w.Family, w.Type, o.Bound, [4]int{step(w.MatrixFlops), step(w.VectorOps), step(w.Bytes), step(1e9 * each(o))}}
		if at, ok := places[key]; ok {
			merged[at].PerStep += o.PerStep
		} else {
			places[key], merged = len(merged), append(merged, o)
		}
	}
	return merged
}

// each returns the measured time of one call.
func each(o roofline.Operator) float64 { return o.InSteps.Time.Seconds() / float64(o.InSteps.Calls) }

// scaleKernels returns the computing on the target's device.
func (p *projector) scaleKernels() (kernels, error) {
	k, to := p.kernels, p.to.device
	if p.options.Device == p.Device && p.target.MemoryBandwidth == 0 && len(p.options.Calibration) == 0 {
		return k, nil
	}
	if !p.Device.Known() {
		return k, fmt.Errorf("the measured device (%s) has no known peaks to scale from; name it with --device", p.Device.Name)
	}
	calibration := newCalibration(p.options.Calibration, p.options.Device)
	var sum estimate
	var all, guessed, calibrated float64
	operators := p.alike
	if len(p.options.Calibration) > 0 { // it knows operators by their exact shapes
		operators = p.Operators
	}
	for _, o := range operators {
		time := o.PerStep.Seconds()
		if time == 0 || o.InSteps.Time == 0 {
			continue
		}
		ratio, modelled := sheetRatio(o, to)
		if _, ok := to.MatrixPeak(o.Work.Type); !ok && !modelled && o.Work.MatrixFlops > 0 && o.Work.Type > trace.UnknownType && time > p.Step.Computing.Seconds()/200 {
			return k, fmt.Errorf("%s has no %s matrix arithmetic, which %s uses; choose another device, or give it a rate in a device file",
				to.Name, o.Work.Type, text.Short(o.Name, 60))
		}
		doubt := p.spreadOf(o, ratio)
		if like, ok := calibration.find(o, to); ok {
			shift := like.trust * math.Log(like.seconds/each(o)/ratio)
			ratio, calibrated = ratio*math.Exp(shift), calibrated+like.trust*time
			if doubt = max(doubt, min(math.Abs(shift), crossVendor().of(o.Work.Family))); like.exact {
				doubt = sameOperator
			}
		}
		if !modelled {
			guessed += time
		}
		fastest := ratio * math.Exp(-doubt)
		if floor, ok := atPeak(o, to); ok {
			fastest = max(fastest, min(ratio, floor/each(o)))
		}
		sum[low], sum[expected], sum[high] = sum[low]+time*fastest, sum[expected]+time*ratio, sum[high]+time*ratio*math.Exp(doubt)
		all += time
	}
	if all == 0 {
		return k, fmt.Errorf("the capture holds no kernels to project onto %s; record them, and not only the step summary", to.Name)
	}
	for o := range sum {
		k.time[o] *= sum[o] / all
	}
	p.describeKernels(guessed/all, calibrated/all)
	return k, nil
}

func (p *projector) describeKernels(guessed, calibrated float64) {
	p.assumef("Each operator's measured time is scaled by its modelled time on the target over that on %s.", p.Device.Name)
	if factor := p.target.MemoryBandwidth; factor != 0 {
		p.assumef("The device's memory is %s times as fast.", text.Number(factor))
	}
	switch {
	case len(p.options.Calibration) > 0:
		p.assumef("For %s of computing, the efficiency instead comes from like operators in the calibration traces.", text.Percent(calibrated))
	case p.to.device.Vendor != p.Device.Vendor:
		p.cautionf("Data sheets mislead across vendors: between H100 and MI300X they were off by a sixth to a third on three real workloads. Give --calibrate a trace of like work from the target device.")
	}
	if p.to.device.Vendor == p.Device.Vendor && len(p.options.Calibration) == 0 {
		p.assumef("Between one vendor's devices, the range lets each operator miss up to half of the change that the data sheets promise. No such pair has been measured.")
	} else {
		p.assumef("The range is how far each family of operators strayed from the data sheets between H100 and MI300X, on three workloads. That is little evidence.")
	}
	if guessed >= 0.05 {
		p.cautionf("For %s of computing the work is not known, so it follows the peak that its bound names, or the mean of the peaks. Record shapes to fix that.",
			text.Percent(guessed))
	}
}

// sheetRatio returns an operator's time on the target over that on its own
// device, by the data sheets, and whether its work was known.
func sheetRatio(o roofline.Operator, to *device.Profile) (ratio float64, modelled bool) {
	before, knownBefore := o.Work.On(o.Device)
	if after, ok := o.Work.On(to); ok && knownBefore {
		return after.Total() / before.Total(), true
	}
	// Stand in work that would take the measured time and has the same bound.
	follow := func(w roofline.Work) float64 {
		for _, w.Type = range []trace.DType{o.Work.Type, trace.BF16, trace.FP16, trace.FP32} {
			before, knownBefore := w.On(o.Device)
			if after, ok := w.On(to); ok && knownBefore && w.Type > trace.UnknownType {
				fixed := min(1, before.Fixed/each(o))
				return fixed + (1-fixed)*after.Busy()/before.Busy()
			}
		}
		return 1
	}
	matrix, memory := follow(roofline.Work{MatrixFlops: 1}), follow(roofline.Work{Bytes: 1})
	switch o.Bound {
	case roofline.MMA:
		return matrix, false
	case roofline.Memory:
		return memory, false
	case roofline.GP:
		return follow(roofline.Work{VectorOps: 1}), false
	}
	return math.Sqrt(matrix * memory), false
}

// atPeak returns the time of one call at the device's raw peaks, which no kernel beats.
func atPeak(o roofline.Operator, p *device.Profile) (float64, bool) {
	t, ok := o.Work.On(p)
	return max(t.Memory*p.Efficiency.Memory, (t.MMA+t.GP)*p.Efficiency.Compute), ok
}
