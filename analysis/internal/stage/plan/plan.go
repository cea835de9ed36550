// Package plan is the stage that answers a planner from a job's results. Unlike
// the other stages it runs on request, since it needs a question.
//
//   - model estimates a transformer's step and memory from its sizes, and fits that to measurements.
//   - project scales a measured step to another device or layout.
//   - search tries layouts, and answers a plan.Request.
//   - capacity lists the sizes and scenarios of a measured job, for the reports.
//   - budget turns throughput into days and money for both.
package plan

import (
	"context"
	"fmt"
	"reflect"
	"sync"

	"github.com/rankbook/rankbook/analysis/device"
	"github.com/rankbook/rankbook/analysis/diagnose"
	"github.com/rankbook/rankbook/analysis/internal/results"
	"github.com/rankbook/rankbook/analysis/internal/stage/plan/project"
	"github.com/rankbook/rankbook/analysis/plan"
	"github.com/rankbook/rankbook/analysis/roofline"
	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/internal/text"
)

// Source is a job's results, with what every plan starts from worked out on first use.
type Source struct {
	job *results.Job
	// tokensPerStep is what the user gave, or 0.
	tokensPerStep float64
	measured      func() *project.Measured
}

// From returns the source for a job. It does no work yet.
func From(j *results.Job, tokensPerStep float64) *Source {
	return &Source{j, tokensPerStep, sync.OnceValue(func() *project.Measured { return measure(j) })}
}

// Project returns how fast the job would run after a change. Calibration jobs ran on the target device.
func Project(s *Source, target plan.Target, calibration []*results.Job) (*plan.Projection, error) {
	measured := s.measured()
	described, err := project.Describe(context.Background(), measured, target, s.tokensPerStep)
	if err != nil {
		return nil, err
	}
	options := project.Options{Device: measured.Device, Description: described}
	if target.Device != "" {
		profile, err := device.Lookup(target.Device)
		if err != nil {
			return nil, err
		}
		if !reflect.DeepEqual(profile, measured.Device) {
			options.Device = profile
		}
	}
	for _, c := range calibration {
		if ran := c.Bounds.Devices.Usual; ran.Name != options.Device.Name {
			return nil, fmt.Errorf("the calibration trace %v ran on %s, not on %s; give a trace from the target device", c.Sources, ran.Name, options.Device.Name)
		}
		if err := calibrate(&options, c); err != nil {
			return nil, err
		}
	}
	return project.New(measured, options).Run(target)
}

func calibrate(options *project.Options, c *results.Job) error {
	if c.Bounds.Coverage().Shapes == 0 {
		return fmt.Errorf("the calibration trace %v has no operator shapes; record it with record_shapes=True", c.Sources)
	}
	options.Calibration = append(options.Calibration, c.Bounds.Operators...)
	options.Synthetic = options.Synthetic || c.Steps.Synthetic()
	return nil
}

// measure gathers what every projection starts from.
func measure(j *results.Job) *project.Measured {
	overhead, communication := j.Steps.Overhead, j.Comm.Model
	m := &project.Measured{
		Device: j.Bounds.Devices.Usual, Layout: j.Layout.CopyLayout(), Step: j.Steps.Split, Operators: j.Bounds.Operators,
		Late: lateWaiting(j), Communication: communication, Synthetic: j.Steps.Synthetic(),
		Work: project.Workload{
			Microbatches: communication.Pipeline.Microbatches.Value, Chunks: communication.Pipeline.Chunks.Value,
			GathersEachMicrobatch: j.Bounds.FSDPGathers().Len() > 0,
		},
	}
	m.Work.Survey(j.Steps.Ranks, m.Layout, func(rank, event int) *roofline.Verdict { return j.Bounds.Ranks[rank].Of(event) })
	m.Step.Total -= overhead.PerStep.Value
	m.Step.Free -= overhead.PerStep.Value
	m.Prepare()

	// Each change is replayed once, however many sizes ask for it.
	var mu sync.Mutex
	gains := map[diagnose.Change]table.Maybe[project.Saving]{}
	m.Gain = func(change diagnose.Change) (project.Saving, bool) {
		mu.Lock()
		defer mu.Unlock()
		gain, ok := gains[change]
		if !ok {
			gain.Value, gain.Known = saving(j, m, change)
			gains[change] = gain
		}
		return gain.Value, gain.Known
	}
	switch {
	case overhead.PerStep.Value > 0:
		m.Assumptions = append(m.Assumptions, "The measured step leaves out the profiler's own "+text.Duration(overhead.PerStep.Value)+".")
	case overhead.PerStep.Known:
	case overhead.WithStack:
		m.Cautions = append(m.Cautions, "Python stacks were recorded, which slows the host greatly. Give --step-time before trusting a step time.")
	case m.Step.Free > m.Step.Total/20:
		m.Assumptions = append(m.Assumptions, "Idle time may include the profiler's own cost; --step-time takes that out.")
	}
	if len(j.Steps.Ranks) < m.Layout.World {
		m.Assumptions = append(m.Assumptions, fmt.Sprintf("The %s not in the capture behave like those in it.", text.Plural(m.Layout.World-len(j.Steps.Ranks), "rank")))
	}
	return m
}
