package bounds

import (
	"fmt"
	"strings"
	"time"

	"github.com/rankbook/rankbook/analysis/device"
	"github.com/rankbook/rankbook/analysis/roofline"
	"github.com/rankbook/rankbook/analysis/trace"
	"github.com/rankbook/rankbook/internal/text"
)

// A count of flops is rankbook's own work, and can be wrong where a library
// changes what an operator does. It is doubted before the job is blamed.
const (
	// farBelow is the share of the rate of like kernels under which a count is more likely short than the kernel slow.
	farBelow = 0.1
	// longEnough is the least time of a call whose rate says more than its fixed cost does.
	longEnough = 50 * time.Microsecond
)

// abovePeak reports whether the device could not have done an operator's matrix flops in its time.
func abovePeak(o *roofline.Operator) bool {
	peak, ok := o.Device.MatrixPeak(o.Work.Type)
	return ok && o.Time > 0 && o.Work.MatrixFlops*float64(o.Calls) > peak*(o.Time+time.Duration(o.Calls)*clockTick).Seconds()
}

// unknownMask is the doubt of a count that is still good as a lower bound.
const unknownMask = "its mask was not recorded, and without a causal one it does twice the flops"

// mayBeUnmasked reports whether attention that was only taken to be causal had the time for twice its flops.
func mayBeUnmasked(o *roofline.Operator) bool {
	if o.Bound != roofline.MMA || !strings.Contains(o.Work.Note, "the mask was not recorded") {
		return false
	}
	unmasked := *o
	unmasked.Work.MatrixFlops *= 2
	return !abovePeak(&unmasked)
}

// doubtCounts sets each operator's Doubt. A count that follows from the
// arguments alone is held against other calls of the same kernel, since another kernel
// may really be slow. One that rests on more is held against its whole family too.
func doubtCounts(operators []roofline.Operator) {
	type likeness struct {
		device *device.Profile
		dtype  trace.DType
		family roofline.Family
		kernel string
	}
	rate := func(o *roofline.Operator) float64 {
		if o.Bound != roofline.MMA || o.Calls == 0 || o.Time < longEnough*time.Duration(o.Calls) || abovePeak(o) {
			return 0
		}
		return o.Work.MatrixFlops * float64(o.Calls) / o.Time.Seconds()
	}
	best := map[likeness]float64{}
	for i := range operators {
		if o := &operators[i]; rate(o) > 0 {
			for _, kernel := range []string{o.Kernel, ""} {
				like := likeness{o.Device, o.Work.Type, o.Work.Family, kernel}
				best[like] = max(best[like], rate(o))
			}
		}
	}
	for i := range operators {
		o := &operators[i]
		like := likeness{o.Device, o.Work.Type, o.Work.Family, o.Kernel}
		if o.Work.Note != "" || isWrapper(o.Name) {
			like.kernel = ""
		}
		switch r := rate(o); {
		case abovePeak(o):
			o.Doubt = "its flops are more than the device's peak allows"
		case r > 0 && r < farBelow*best[like]:
			o.Doubt = fmt.Sprintf("its flops come to %s of the rate that like kernels reach", text.Percent(r/best[like]))
		case mayBeUnmasked(o):
			o.Doubt = unknownMask
		}
	}
}

// Doubted reports whether the count in a verdict of one of the ranks is doubted.
func (res *Result) Doubted(v *roofline.Verdict) bool { return res.doubted[v] }

// findDoubted returns nil if no count is.
func (res *Result) findDoubted() map[*roofline.Verdict]bool {
	byValue := map[roofline.Verdict]bool{}
	for i := range res.Operators {
		if o := &res.Operators[i]; o.Doubt != "" {
			byValue[o.Verdict] = true
		}
	}
	if len(byValue) == 0 {
		return nil
	}
	doubted := map[*roofline.Verdict]bool{}
	for _, r := range res.Ranks {
		for _, row := range r.Rows {
			if byValue[*row.Verdict] {
				doubted[row.Verdict] = true
			}
		}
	}
	return doubted
}

// noteDoubts warns of the doubted counts, by the largest of each kind.
func (res *Result) noteDoubts() {
	var high, low []*roofline.Operator
	var lowTime time.Duration
	for i := range res.Operators {
		switch o := &res.Operators[i]; {
		case o.Doubt == "", o.Doubt == unknownMask: // which is among the assumptions
		case abovePeak(o):
			high = append(high, o)
		default:
			low, lowTime = append(low, o), lowTime+o.Computing
		}
	}
	if len(high) > 0 {
		o, cause := high[0], "either the device or the count of flops is wrong; check --device"
		if o.Work.Note != "" {
			cause = "the count of flops is too high (" + o.Work.Note + ") or the device is wrong"
		}
		res.Warnf("%s ran above the matrix peak of %s (%s at %s), so HFU and MFU leave that out: %s",
			text.Plural(len(high), "operator"), o.Device.Name, text.Short(o.Name, 60), text.Percent(o.Efficiency().Value), cause)
	}
	if shareOf(lowTime, res.Coverage().Total()) >= worthSaying {
		res.Warnf("the count of flops is doubted for %s, such as %s: %s; HFU and MFU may be too low, and roofline.RegisterEstimator can give the right count",
			text.Plural(len(low), "operator"), text.Short(low[0].Name, 60), low[0].Doubt)
	}
}

// noteDeclined warns of operators that an estimator knows by name and left uncounted.
func (res *Result) noteDeclined() {
	type cause struct{ operator, why string }
	var causes []cause
	times, computing := map[cause]time.Duration{}, res.Coverage().Total()
	for _, o := range res.Operators {
		if !o.Work.Known() && o.Work.Note != "" && o.Work.Note != byTokens {
			c := cause{o.Name, o.Work.Note}
			if o.Within != "" {
				c.operator = o.Within
			}
			if _, seen := times[c]; !seen {
				causes = append(causes, c)
			}
			times[c] += o.Computing
		}
	}
	for _, c := range causes {
		if share := shareOf(times[c], computing); share >= worthSaying/5 {
			res.Warnf("%s (%s of computing) is left uncounted, since %s; roofline.RegisterEstimator can give its flops", text.Short(c.operator, 60), text.Percent(share), c.why)
		}
	}
}
