package plan

import (
	"time"

	"github.com/rankbook/rankbook/analysis/table"
)

// Capacity says how many devices, days and how much money a goal takes, and
// compares other ways to run the job.
type Capacity struct {
	Synthetic bool `json:"synthetic"`
	// Inputs is what the plan was made from, with the start and the job's tokens per step filled in.
	Inputs Inputs `json:"-"`
	// Goal is the tokens or samples a second that the hardest goal takes.
	Goal table.Maybe[float64] `json:"goal_per_second"`

	// Plan is the target device at the size that the goal takes, and Verdict says so in a sentence.
	Plan    Scenario `json:"plan"`
	Verdict string   `json:"verdict"`
	// SafeDevices is how many reach the goal even at the high step time.
	SafeDevices table.Maybe[int] `json:"safe_devices"`

	// Scenarios begins with the job as measured. Advice says which is recommended, and why.
	Scenarios []Scenario `json:"scenarios"`
	Advice    string     `json:"advice"`

	// Devices lists those that the job can be projected onto, the measured one first.
	Devices []Offer `json:"devices"`
	// Sizes holds every size of each that a plan can choose from.
	Sizes []Size `json:"-"`
	// Layouts holds the measured layout, then the best few that fit at each size of each
	// featured device, with the batch as measured. It is empty where the model is not known.
	Layouts []*Projection `json:"-"`
	// Unpriced says why no figure becomes money, if none may.
	Unpriced string `json:"-"`

	// Cautions and Assumptions are the plan's, with those of its projection.
	Cautions    []string `json:"cautions"`
	Assumptions []string `json:"assumptions"`
	// LeftOut names the scenarios that could not be projected, with the reason.
	LeftOut []string `json:"left_out"`
}

// Offer is a kind of device as it is bought.
type Offer struct {
	Device string `json:"device"`
	// Price is that of one device for an hour.
	Price          table.Maybe[float64] `json:"price"`
	DevicesPerNode table.Maybe[int]     `json:"devices_per_node"`
	// Memory is its size in bytes, or 0 when unknown.
	Memory int64 `json:"-"`
	// Calibrated says that its efficiencies come from a trace, not from its data sheet.
	Calibrated bool `json:"calibrated"`
	// Featured marks the few that a short list shows: those that the inputs name, and some in common use.
	Featured bool `json:"-"`
}

// Size is the job projected onto one number of replicas of one device.
type Size struct {
	*Projection
	// GrowBatch says that each replica keeps its batch. Otherwise the global batch is held fixed.
	GrowBatch bool
	// Base marks the size that is shown until there is a goal.
	Base bool
	// Considered is false where it may not fit in memory, unless no size of the device is sure to.
	Considered bool
	// Megatron and Torchtitan are as in Scenario.
	Megatron, Torchtitan string
}

// Kind is what a scenario changes.
type Kind string

// The kinds of scenario.
const (
	AsMeasured  Kind = "measured"
	WhatIf      Kind = "what-if"
	OtherDevice Kind = "device"
	OtherSize   Kind = "size"
	OtherLayout Kind = "layout"
)

// Span is a figure that follows from a projected time. Low is its smallest value, be that good or bad.
type Span struct {
	Low      float64 `json:"low"`
	Expected float64 `json:"expected"`
	High     float64 `json:"high"`
}

// Scenario is one way to run the job, and what that takes.
type Scenario struct {
	Name       string      `json:"name"`
	Kind       Kind        `json:"kind"`
	Projection *Projection `json:"projection"`
	// Sized says that the goal chooses its number of replicas.
	Sized bool `json:"sized"`

	Devices int              `json:"devices"`
	Nodes   table.Maybe[int] `json:"nodes"`
	// Paid is the number of devices in those nodes, used or not. A job smaller than a node pays for its own.
	Paid int `json:"devices_paid_for"`

	// Speed is the throughput over the measured one.
	Speed Span `json:"speed"`
	// Throughput is in tokens or samples a second, pauses included.
	Throughput table.Maybe[Span] `json:"per_second"`
	Days       table.Maybe[Span] `json:"days"`
	MeetsGoal  table.Maybe[bool] `json:"meets_goal"`

	CostPerDay table.Maybe[float64] `json:"cost_per_day"`
	Cost       table.Maybe[Span]    `json:"cost"`
	// LostCost is the part of the expected cost in which a step does not compute, and PauseCost the part in pauses.
	LostCost  table.Maybe[float64] `json:"lost_time_cost"`
	PauseCost table.Maybe[float64] `json:"pause_cost"`

	Finish table.Maybe[Dates] `json:"finish"`
	// BreakEven is the price of one device for an hour at which the work costs the same as on the cheapest other device.
	BreakEven table.Maybe[float64] `json:"break_even_price"`

	Recommended bool `json:"recommended"`
	// TooClose marks a rival to the cheapest scenario whose range of cost mostly overlaps its own.
	TooClose bool `json:"too_close_to_call"`
	// BestOnDevice marks one scenario of each device: the recommended one, or else the cheapest that meets the goal.
	BestOnDevice bool `json:"best_on_device"`
	// Megatron and Torchtitan are the layout as each framework's arguments. They are
	// empty unless the model is known, the layout fits and the device is featured.
	Megatron   string `json:"megatron"`
	Torchtitan string `json:"torchtitan"`
}

// Speed returns the throughput over the measured one at each end of the range.
func (p *Projection) Speed() Span {
	at := func(step time.Duration) float64 { return p.Batch * float64(p.Measured.Step) / float64(step) }
	return Span{Low: at(p.Projected.Step.High), Expected: p.Throughput(), High: at(p.Projected.Step.Low)}
}

// Replica spells the target's layout without its number of replicas.
func (p *Projection) Replica() string {
	if !p.Layout.Known {
		return p.To.Replica()
	}
	l := p.Layout.Value
	l.DP = 1
	return l.String()
}

// LostShare returns the expected share of a step in which a device does not compute.
func (p *Projection) LostShare() float64 {
	return 1 - float64(p.Projected.Computing.Expected)/float64(p.Projected.Step.Expected)
}

// Flags returns the main cautions in a few words each.
func (p *Projection) Flags() []string {
	var flags []string
	if p.MayNotFit {
		flags = append(flags, "may not fit")
	}
	if p.Extrapolated {
		flags = append(flags, "over 4 times the measured size")
	}
	if microbatches := func(s Setup) float64 { return float64(max(1, s.Microbatches.Value) * s.DP) }; !p.Layout.Known && microbatches(p.To) > 1.000001*p.Batch*microbatches(p.From) {
		flags = append(flags, "needs smaller microbatches")
	}
	return flags
}
