package analysis

import (
	"fmt"
	"reflect"

	"github.com/rankbook/rankbook/analysis/device"
	"github.com/rankbook/rankbook/analysis/diagnose"
	"github.com/rankbook/rankbook/analysis/internal/project"
	"github.com/rankbook/rankbook/analysis/internal/timeline"
	"github.com/rankbook/rankbook/analysis/plan"
	"github.com/rankbook/rankbook/analysis/roofline"
	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/internal/text"
)

// Project returns how fast the job would run on another device, in another
// layout, or after some other change. Calibration jobs are any that really ran
// on the target device: operators then take their efficiency from those, and
// not from the data sheet.
func (j *Job) Project(target plan.Target, calibration ...*Job) (*plan.Projection, error) {
	return j.engines.project(j, target, calibration)
}

func projectJob(j *Job, target plan.Target, calibration []*Job) (*plan.Projection, error) {
	measured := j.measured()
	options := project.Options{Device: measured.Device}
	if target.Device != "" {
		profile, err := device.Lookup(target.Device)
		if err != nil {
			return nil, err
		}
		if !reflect.DeepEqual(profile, measured.Device) {
			options.Device = profile
		}
	}
	synthetic := j.Synthetic()
	for _, c := range calibration {
		if ran := c.Device(); ran.Name != options.Device.Name {
			return nil, fmt.Errorf("the calibration trace %v ran on %s, not on %s; give a trace from the target device", c.Sources(), ran.Name, options.Device.Name)
		}
		if c.Coverage().Shapes == 0 {
			return nil, fmt.Errorf("the calibration trace %v has no operator shapes; record it with record_shapes=True", c.Sources())
		}
		options.Calibration = append(options.Calibration, c.OperatorList()...)
		synthetic = synthetic || c.Synthetic()
	}
	p, err := project.Run(measured, target, options)
	if err != nil {
		return nil, err
	}
	p.Synthetic = synthetic
	return p, nil
}

// measure gathers what every projection starts from.
func measure(j *Job) *project.Measured {
	overhead, communication := j.Overhead(), j.results.Comm.Model
	m := &project.Measured{
		Device: j.Device(), Layout: j.Layout(), Step: j.StepSplit(), Operators: j.results.Bounds.Operators, Communication: communication,
		Work: project.Workload{
			Microbatches: communication.Pipeline.Microbatches.Value, Chunks: communication.Pipeline.Chunks.Value,
			GathersEachMicrobatch: j.FSDPGathers().Len() > 0,
		},
	}
	m.Work.Survey(j.results.Steps.Ranks, m.Layout, func(rank, event int) *roofline.Verdict { return j.results.Bounds.Ranks[rank].Of(event) })
	m.Step.Total -= overhead.PerStep.Value
	m.Step.Free -= overhead.PerStep.Value
	m.Gain = func(change diagnose.Change) (float64, bool) {
		after := j.WhatIf(change)
		return max(0, min(1, float64(j.StepTime().Median-after.Value)/float64(m.Step.Total-m.Step.Free))), after.Known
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
	if len(j.results.Steps.Ranks) < m.Layout.World {
		m.Assumptions = append(m.Assumptions, fmt.Sprintf("The %s not in the capture behave like those in it.", text.Plural(m.Layout.World-len(j.results.Steps.Ranks), "rank")))
	}
	return m
}

// Memory returns each rank's peak use of device memory, and the room left.
func (j *Job) Memory() *table.Table {
	t := table.New("Device memory by rank",
		table.Column{Name: "rank", Unit: table.Index},
		table.Column{Name: "allocated", Title: "Peak allocated", Unit: table.Bytes, NoSum: true, Help: "The most that tensors held at once."},
		table.Column{Name: "reserved", Title: "Peak reserved", Unit: table.Bytes, NoSum: true, Help: "The most that the framework's allocator held at once."},
		table.Column{Name: "capacity", Unit: table.Bytes, NoSum: true, Help: "The device's memory as recorded, or else as its profile gives it."},
		table.Column{Name: "headroom", Unit: table.Bytes, NoSum: true, Help: "Capacity less the larger peak. The driver and communication buffers take some of it."},
		table.Column{Name: "headroom_share", Unit: table.Share, Help: "Headroom over capacity."},
	)
	for _, r := range j.results.Steps.Ranks {
		t.Add(memoryCells(r, j.DeviceOf(r.ID))...)
	}
	return t
}

func memoryCells(r *timeline.Rank, profile *device.Profile) []any {
	const unrecorded, unsized = "memory was not recorded (profile_memory=True records it)", "the device's memory size is not known"
	size := func(bytes int64, reason string) table.Maybe[int64] {
		return table.Maybe[int64]{Value: bytes, Known: bytes > 0, Reason: reason}
	}
	peak, capacity := max(r.Memory.Allocated, r.Memory.Reserved), r.Device.MemoryBytes
	if capacity == 0 {
		capacity = int64(profile.MemoryBytes)
	}
	headroom := table.Maybe[int64]{Value: capacity - peak, Known: peak > 0 && capacity > 0, Reason: unrecorded}
	if peak > 0 {
		headroom.Reason = unsized
	}
	share := table.Maybe[float64]{Value: float64(headroom.Value) / float64(capacity), Known: headroom.Known, Reason: headroom.Reason}
	return []any{r.ID, size(r.Memory.Allocated, unrecorded), size(r.Memory.Reserved, unrecorded), size(capacity, unsized), headroom, share}
}
