package plan

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/rankbook/rankbook/analysis/device"
	"github.com/rankbook/rankbook/analysis/internal/results"
	"github.com/rankbook/rankbook/analysis/internal/stage/plan/capacity"
	"github.com/rankbook/rankbook/analysis/internal/stage/plan/project"
	"github.com/rankbook/rankbook/analysis/internal/stage/plan/search"
	"github.com/rankbook/rankbook/analysis/plan"
	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/internal/text"
)

// Capacity returns how many devices, days and how much money a goal takes.
// Each calibration job applies to the device that it ran on.
func Capacity(ctx context.Context, s *Source, in plan.Inputs, calibration []*results.Job) (*plan.Capacity, error) {
	if in.Start.IsZero() {
		in.Start = time.Now()
	}
	if err := in.Check(); err != nil {
		return nil, err
	}
	measured := s.measured()
	var assumptions []string
	if in.PerStep() == 0 && in.Unit() == "tokens" {
		in.TokensPerStep = cmp.Or(s.tokensPerStep, measured.TokensPerStep(in.Target.MeasuredMicrobatches))
		if s.tokensPerStep == 0 && in.TokensPerStep > 0 {
			assumptions = append(assumptions, "The shapes show "+text.Plural(int(in.TokensPerStep), "token")+" a step, padding included. If that is wrong, give --tokens-per-step.")
		}
	}
	described, err := project.Describe(ctx, measured, in.Target, in.TokensPerStep)
	if err != nil {
		return nil, err
	}
	market := search.Market{Profiles: []*device.Profile{measured.Device}}
	job := capacity.Job{Unpriced: s.unpriced(), Description: described}
	if job.Target, err = market.Find(in.Target.Device); err != nil {
		return nil, err
	}
	if err := market.Price(in); err != nil {
		return nil, err
	}
	for _, c := range calibration {
		market.Add(c.Bounds.Devices.Usual)
	}
	featured := len(market.Profiles)
	if measured.Device.Known() {
		all := device.All()
		for _, profile := range all {
			if slices.Contains(search.CommonDevices, profile.Name) {
				market.Add(profile)
			}
		}
		featured = len(market.Profiles)
		for _, profile := range all {
			market.Add(profile)
		}
	}

	synthetic, unused := measured.Synthetic, false
	for i, profile := range market.Profiles {
		options := project.Options{Device: profile, Description: described}
		for _, c := range calibration {
			if c.Bounds.Devices.Usual.Name != profile.Name {
				continue
			}
			if err := calibrate(&options, c); err != nil {
				return nil, err
			}
		}
		if i == 0 { // on its own device, nothing says more of a job than its own trace
			unused, options = len(options.Calibration) > 0, project.Options{Device: profile, Description: described}
		}
		synthetic = synthetic || options.Synthetic
		offer := offerOf(&market, i, in.Target.DevicesPerNode)
		offer.Calibrated, offer.Featured = len(options.Calibration) > 0, i < featured
		job.Devices = append(job.Devices, capacity.Device{Offer: offer, Profile: profile, Project: project.New(measured, options).Run})
	}
	c, err := capacity.Plan(ctx, job, in)
	if err != nil {
		return nil, err
	}
	c.Synthetic, c.Assumptions = synthetic, append(assumptions, c.Assumptions...)
	if other := measured.OtherBatch(in.TokensPerStep, in.Target.MeasuredMicrobatches); other != "" {
		c.Verdict += " " + other
		c.Cautions = slices.Insert(c.Cautions, 0, other+" "+batchRisk(in.TokensPerStep/measured.TokensPerStep(in.Target.MeasuredMicrobatches)))
	}
	if unused {
		c.Cautions = append(c.Cautions, "A calibration trace ran on the measured device, and is not used: the job's own trace says more.")
	}
	return c, nil
}

// batchRisk says what follows from a given batch that is so many times that of the shapes.
func batchRisk(ratio float64) string {
	const follows = "Throughput, days and cost follow the number given, and layouts and settings follow the shapes. "
	if ratio < 1 {
		return follows + "Unless the rest is padding, days and cost are " + text.Number(1/ratio) + " times too high; check --tokens-per-step."
	}
	return follows + "If the shapes are right, the run takes " + text.Number(ratio) +
		" times the days and cost shown, and may miss the goal; leave out --tokens-per-step, or check --measured-microbatches and the layout."
}

// unpriced says why no figure may become money, if none may.
func (s *Source) unpriced() string {
	// Idle time of under a hundredth of the step changes no figure that a plan shows.
	if o, step := s.job.Steps.Overhead, s.measured().Step; o.WithStack && !o.PerStep.Known && step.Free > step.Total/100 {
		return "give --step-time, since recording Python stacks slowed the job"
	}
	return ""
}

func offerOf(m *search.Market, i, perNode int) plan.Offer {
	profile := m.Profiles[i]
	o := plan.Offer{
		Device: profile.Name, Memory: int64(profile.MemoryBytes), Price: table.Unknown[float64]("give the device's price"),
		DevicesPerNode: table.Unknown[int]("give the devices per node"),
	}
	if m.Prices[i] > 0 {
		o.Price = table.Known(m.Prices[i])
	}
	if perNode == 0 {
		perNode = profile.DevicesPerNode()
	}
	if perNode > 0 {
		o.DevicesPerNode = table.Known(perNode)
	}
	return o
}
