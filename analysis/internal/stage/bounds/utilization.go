package bounds

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/roofline"
	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/analysis/trace"
	"github.com/rankbook/rankbook/internal/text"
)

// leastKnownShare is the share of matrix time whose flops must be known for their sum to mean anything.
const leastKnownShare = 0.5

// utilization returns the flops that each device achieves, HFU, MFU and tokens
// a second. With Options.StepTime they are for the step time without the profiler.
func (res *Result) utilization(options Options) roofline.Utilization {
	unknown := table.Unknown[float64]
	step := res.times.Split.Total - res.times.Overhead.PerStep.Value
	u := roofline.Utilization{
		StepTime: step, KnownShare: res.matrixShare(known), MFUBasis: "the executed matrix flops less recomputation",
		TokensPerSecond: unknown("the tokens in a step were not given (--tokens-per-step)"),
	}
	u.Peak, u.PeakName = res.matrixPeak()
	perDevice := func(amount, devices float64) table.Maybe[float64] {
		if step <= 0 {
			return unknown("there is no complete step")
		}
		return table.Known(amount / devices / step.Seconds())
	}
	ofPeak := func(rate table.Maybe[float64]) table.Maybe[float64] {
		switch {
		case !rate.Known:
			return rate
		case !u.Peak.Known:
			return u.Peak
		}
		return table.Known(rate.Value / u.Peak.Value)
	}

	executed, recomputed := res.matrixFlops()
	switch share := res.matrixShare(counted); {
	case !share.Known:
		u.FlopRate = share
	case share.Value < leastKnownShare && slices.ContainsFunc(res.Operators, func(o roofline.Operator) bool { return !counted(o.Doubt) }):
		u.FlopRate = unknown(fmt.Sprintf("flops are unknown or doubted for %s of matrix time", text.Percent(1-share.Value)))
	case share.Value == 0:
		u.FlopRate = unknown("no matrix operator's flops are known")
	case share.Value < leastKnownShare:
		u.FlopRate = unknown(fmt.Sprintf("flops are known for only %s of matrix time", text.Percent(share.Value)))
	default:
		u.FlopRate = perDevice(executed, 1)
	}
	u.HFU = ofPeak(u.FlopRate)
	switch {
	case options.ModelFlops > 0:
		u.MFU, u.MFUBasis = ofPeak(perDevice(options.ModelFlops, float64(res.placed.Layout.World))), "the model's flops as given"
	case !u.HFU.Known:
		u.MFU = u.HFU
	case !recomputed.Known:
		u.MFU = recomputed
	default:
		u.MFU = ofPeak(perDevice(executed-recomputed.Value, 1))
	}
	if options.TokensPerStep > 0 {
		u.TokensPerSecond = perDevice(options.TokensPerStep, float64(res.placed.Layout.World))
	}
	return u
}

// refuseImpossibleMFU withholds an MFU that the user's count puts above the peak.
func (res *Result) refuseImpossibleMFU() {
	if mfu := &res.Utilization.MFU; res.FlopsGiven && mfu.Known && mfu.Value > 1 {
		res.Warnf("--model-flops gives an MFU of %s, more than the devices can do, so MFU is left out; give the flops of one step of the whole job, and check the device and the number of ranks",
			text.Percent(mfu.Value))
		*mfu = table.Unknown[float64]("the model's flops as given are more than the devices can do in a step")
	}
}

// known passes the doubt of a count that is believed, and counted also that of one which is a lower bound.
func known(doubt string) bool   { return doubt == "" }
func counted(doubt string) bool { return doubt == "" || doubt == unknownMask }

// matrixShare returns the share of matrix time with flops whose doubt passes the
// test. Kernels that nothing identifies count as matrix time, since they may be.
func (res *Result) matrixShare(test func(doubt string) bool) table.Maybe[float64] {
	var passed, all time.Duration
	for _, o := range res.Operators {
		if o.Work.MatrixFlops > 0 && test(o.Doubt) {
			passed += o.InSteps.Time
		}
		if o.Work.MatrixFlops > 0 || o.Work.Family.Matrix() || o.Bound == roofline.MMA || o.Bound == roofline.Unknown {
			all += o.InSteps.Time
		}
	}
	if all == 0 {
		return table.Unknown[float64]("no matrix kernels were recorded in a complete step")
	}
	return table.Known(shareOf(passed, all))
}

// matrixFlops returns those of the mean rank's usual step.
func (res *Result) matrixFlops() (executed float64, recomputed table.Maybe[float64]) {
	var unclear float64
	for n, weight := range Weights(res.Ranks) {
		r, w := res.Ranks[n], float64(weight)
		byPhase := res.Flops(r, nil)
		for _, flops := range byPhase {
			executed += w * flops
		}
		recomputed.Value += w * byPhase[trace.Recompute]
		// Work of unknown phase may be recomputation, unless the rank's operators show that it does none.
		if byPhase[trace.UnknownPhase] > 0 && (!r.Timeline.Format.Has(capture.Operators) || slices.Contains(r.Timeline.Events.Phase, trace.Recompute)) {
			unclear += w * byPhase[trace.UnknownPhase]
		}
	}
	if recomputed.Known = unclear <= worthSaying*executed; !recomputed.Known {
		recomputed = table.Unknown[float64]("the capture does not show what is recomputation; give --model-flops")
	}
	return executed, recomputed
}

// Flops returns the matrix flops of a rank's usual steps by phase, in the operators
// that pass the test, which may be nil. Counts that no device could reach are left out.
func (res *Result) Flops(r *Rank, test func(*roofline.Verdict) bool) (byPhase [trace.Optimizer + 1]float64) {
	for _, row := range r.Rows {
		if test != nil && !test(row.Verdict) || len(res.impossible) > 0 && res.impossible[*row.Verdict] {
			continue
		}
		for phase, calls := range row.callsByPhase {
			byPhase[phase] += float64(calls) * row.Verdict.Work.MatrixFlops
		}
	}
	return byPhase
}

// mainType returns the type with the most matrix flops or, where few are known,
// the one that kernel names give the most time. It is NotTensor if nothing tells.
func (res *Result) mainType() trace.DType {
	var weights [trace.Complex128 + 1]float64
	byFlops := res.matrixShare(counted).Value >= leastKnownShare
	main := trace.NotTensor
	for _, o := range res.Operators {
		t := o.Work.Type
		switch {
		case t <= trace.UnknownType || int(t) >= len(weights):
			continue
		case byFlops:
			weights[t] += o.Work.MatrixFlops * float64(o.InSteps.Calls)
		case o.Work.Family.Matrix():
			weights[t] += float64(o.InSteps.Time)
		}
		if weights[t] > weights[main] {
			main = t
		}
	}
	return main
}

// matrixPeak returns the mean over the ranks of the dense peak for the job's main type.
func (res *Result) matrixPeak() (table.Maybe[float64], string) {
	t, assumed := res.mainType(), ""
	if t == trace.NotTensor {
		t, assumed = trace.BF16, " (type assumed)"
		if _, ok := res.Devices.Usual.MatrixPeak(t); !ok {
			t = trace.FP16
		}
	}
	var sum float64
	var names []string
	for _, p := range res.Devices.OfRank {
		peak, ok := p.MatrixPeak(t)
		switch {
		case !p.Known():
			return table.Unknown[float64]("the device's peaks are not known; give --device"), ""
		case !ok:
			return table.Unknown[float64](fmt.Sprintf("%s has no matrix peak for %s", p.Name, t)), ""
		case !slices.Contains(names, p.Name):
			names = append(names, p.Name)
		}
		sum += peak
	}
	name := fmt.Sprintf("%s dense %s%s", strings.Join(names, " and "), t, assumed)
	if slices.Contains(res.Devices.Usual.Unverified, "matrix_tflops."+t.String()) {
		name += " (unverified)"
	}
	return table.Known(sum / float64(len(res.times.Ranks))), name
}
