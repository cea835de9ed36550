package roofline

import (
	"time"

	"github.com/rankbook/rankbook/analysis/device"
	"github.com/rankbook/rankbook/analysis/table"
)

// Verdict is what was concluded about one operator with one set of shapes on one device.
type Verdict struct {
	// Name is the operator's, or the kernel's where kernels are judged one by one.
	Name string
	// Shapes describes the tensor inputs. It is empty when they were not recorded.
	Shapes string
	// Within names the operator around a kernel that is judged by itself, if there is one.
	Within string
	// Device is shared between the verdicts that one call returns.
	Device *device.Profile
	// Work is that of one call. Its Family is always set, and the rest only where Work.Known.
	Work Work
	// Bound is Memory, MMA, GP or Unknown for anything that counts as computing.
	Bound    Bound
	Evidence Evidence
}

// Usage is how much an operator ran.
type Usage struct {
	Calls int
	// Time is the sum of its kernels' durations.
	Time time.Duration
	// Computing is its part of the computing time. It is less than Time where
	// kernels ran at once, and adds up over operators to the computing time.
	Computing time.Duration
}

// Operator is a verdict with the time that was measured for it, summed over ranks.
type Operator struct {
	Verdict
	// Kernel names its longest kernel.
	Kernel string
	// Usage covers the whole capture, and InSteps only its usual steps.
	Usage
	InSteps Usage
	// PerStep is the operator's computing in a usual step, as the mean over the
	// ranks asked for. Ranks with only a summary are left out of that mean.
	PerStep time.Duration
	// Borrowed is the part of Computing whose shapes were borrowed.
	Borrowed time.Duration
	// Ranks is the number of ranks that ran it.
	Ranks int
	// Doubt says why its count of flops is not believed, or is empty. A doubted
	// count is still shown, but makes no firm finding and no part of a known share.
	Doubt string
}

// whyUnmodelled returns the reason that Work.On fails.
func (v Verdict) whyUnmodelled(p *device.Profile) string {
	switch {
	case !v.Work.Known():
		return "its flops and bytes are not known"
	case !p.Known():
		return "the device's peaks are not known"
	case v.Work.Transfer != nil:
		return p.Name + " has no figures for the link"
	}
	return p.Name + " has no peak for " + v.Work.Type.String()
}

// ModelledOn returns the modelled time of all the operator's calls on a device.
func (o Operator) ModelledOn(p *device.Profile) table.Maybe[time.Duration] {
	t, ok := o.Work.On(p)
	if !ok {
		return table.Unknown[time.Duration](o.whyUnmodelled(p))
	}
	return table.Known(fromSeconds(t.Total() * float64(o.Calls)))
}

// Efficiency returns the time at the device's raw peaks over the measured
// time. Above 1 the data came from a cache or the count is wrong; it is never clipped.
func (o Operator) Efficiency() table.Maybe[float64] {
	t, ok := o.Work.On(o.Device)
	if !ok {
		return table.Unknown[float64](o.whyUnmodelled(o.Device))
	}
	if o.Time <= 0 {
		return table.Unknown[float64]("it took no measurable time")
	}
	e := o.Device.Efficiency
	raw := max(t.Memory*e.Memory, (t.MMA+t.GP)*e.Compute)
	if c := o.Work.Transfer; c != nil {
		link, _ := o.Device.LinkFor(c.Members)
		raw = max(raw, t.Communication*link.Efficiency)
	}
	return table.Known(raw * float64(o.Calls) / o.Time.Seconds())
}

// Gain returns the time that the operator would save over the whole capture
// if it ran as modelled, at the attainable share of the peaks.
func (o Operator) Gain() table.Maybe[time.Duration] { return o.gainOf(o.Computing) }

// GainPerStep returns the part of PerStep that it would save.
func (o Operator) GainPerStep() table.Maybe[time.Duration] { return o.gainOf(o.PerStep) }

func (o Operator) gainOf(d time.Duration) table.Maybe[time.Duration] {
	modelled := o.ModelledOn(o.Device)
	switch {
	case !modelled.Known:
		return modelled
	case modelled.Value >= o.Time:
		return table.Known[time.Duration](0)
	}
	return table.Known(time.Duration(float64(d) * float64(o.Time-modelled.Value) / float64(o.Time)))
}

// LatencyLimited reports whether a call's modelled work is less than its fixed cost.
func (v Verdict) LatencyLimited() bool {
	t, ok := v.Work.On(v.Device)
	return ok && t.Busy() < t.Fixed
}

// Intensity returns the operations for each byte moved.
func (v Verdict) Intensity() table.Maybe[float64] {
	if v.Work.Bytes <= 0 {
		return table.Unknown[float64]("its bytes are not known")
	}
	return table.Known(v.Work.Flops() / v.Work.Bytes)
}

// FlopRate returns the operations a second that it achieved.
func (o Operator) FlopRate() table.Maybe[float64] { return o.rate(o.Work.Flops(), o.Work.Known()) }

// ByteRate returns the bytes a second that it achieved.
func (o Operator) ByteRate() table.Maybe[float64] { return o.rate(o.Work.Bytes, o.Work.Bytes > 0) }

func (o Operator) rate(perCall float64, known bool) table.Maybe[float64] {
	switch {
	case !known:
		return table.Unknown[float64]("its work is not known")
	case o.Time <= 0:
		return table.Unknown[float64]("it took no measurable time")
	}
	return table.Known(perCall * float64(o.Calls) / o.Time.Seconds())
}
