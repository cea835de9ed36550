package analysis

import (
	"slices"

	"github.com/rankbook/rankbook/analysis/device"
	"github.com/rankbook/rankbook/analysis/roofline"
	"github.com/rankbook/rankbook/analysis/table"
)

// Breakdown returns the time of the given ranks, or of all, by bound, summed over ranks and the whole capture.
func (j *Job) Breakdown(ranks ...int) roofline.Breakdown {
	j.checkRanks(ranks)
	return j.answers.Bounds.Breakdown(ranks...)
}

// Coverage returns the same ranks' computing time by the evidence for its bound.
func (j *Job) Coverage(ranks ...int) roofline.Coverage {
	j.checkRanks(ranks)
	return j.answers.Bounds.Coverage(ranks...)
}

// StepBreakdown divides the mean rank's usual step by bound. It agrees with StepSplit exactly.
func (j *Job) StepBreakdown() roofline.Breakdown { return j.answers.Bounds.StepBreakdown() }

// Bounds returns each rank's time over the whole capture by what limits it:
// the measured bound breakdown.
func (j *Job) Bounds() *table.Table { return j.answers.Bounds.Bounds() }

// StepBounds returns the same breakdown as Bounds for each rank and step.
func (j *Job) StepBounds() *table.Table { return j.answers.Bounds.StepBounds() }

// NodeBounds returns the same breakdown as Bounds for each node of the rank
// tree, as the mean over the ranks present below it.
func (j *Job) NodeBounds() *table.Table { return j.answers.Bounds.NodeBounds() }

// Evidence returns each rank's computing time by what its bound rests on.
func (j *Job) Evidence() *table.Table { return j.answers.Bounds.Evidence() }

// Operators returns a row for each operator and shape on the given ranks, or
// on all, with the largest part of a step first.
func (j *Job) Operators(ranks ...int) *table.Table {
	return j.ofRanks(j.answers.Bounds.OperatorTable(ranks...), ranks)
}

// Phases divides a step of the given ranks, or of all, into forward, backward,
// recomputation and optimizer, each by bound.
func (j *Job) Phases(ranks ...int) *table.Table {
	return j.ofRanks(j.answers.Bounds.Phases(ranks...), ranks)
}

// Annotations gives the time and bounds in one step under each named host
// range, such as those of torch.profiler.record_function. A range includes those nested in it.
func (j *Job) Annotations(ranks ...int) *table.Table {
	return j.ofRanks(j.answers.Bounds.Annotations(ranks...), ranks)
}

// SourceLines divides a step by the place in the user's Python that launched the work.
func (j *Job) SourceLines(ranks ...int) *table.Table {
	return j.ofRanks(j.answers.Bounds.SourceLines(ranks...), ranks)
}

// FSDPGathers gives each module's parameter gathers in one step, with the most exposed first.
func (j *Job) FSDPGathers(ranks ...int) *table.Table {
	return j.ofRanks(j.answers.Bounds.FSDPGathers(ranks...), ranks)
}

// Devices returns each rank's device: what the capture recorded, and the profile that it is judged by.
func (j *Job) Devices() *table.Table { return j.answers.Bounds.DeviceTable() }

// Utilization returns the flops that each device achieves, HFU, MFU and tokens
// a second. With Options.StepTime they are for the step time without the profiler.
func (j *Job) Utilization() roofline.Utilization { return j.answers.Utilization }

// OperatorList returns what Operators shows, as values to compute with. Ranks
// with only a summary have no operators.
func (j *Job) OperatorList(ranks ...int) []roofline.Operator {
	j.checkRanks(ranks)
	operators, profiles := slices.Clone(j.answers.Bounds.OperatorsOf(ranks...)), copies[device.Profile]{}
	for i := range operators {
		operators[i].Device = profiles.of(operators[i].Device, (*device.Profile).Clone)
	}
	return operators
}

// Classify returns each rank's breakdown by a classifier: "measured",
// "modelled", or one added with roofline.RegisterClassifier. Each of its parts is a column.
func (j *Job) Classify(classifier string) (*table.Table, error) {
	return j.answers.Bounds.Classify(classifier)
}

// Device returns the profile of the device that most ranks ran on. Its Known
// method says whether it has peaks.
func (j *Job) Device() *device.Profile { return j.answers.Device.Clone() }

// DeviceOf returns the profile of one rank's device, or nil if the rank is not present.
func (j *Job) DeviceOf(rank int) *device.Profile {
	if n, ok := j.answers.Steps.Index(rank); ok {
		return j.answers.Devices[n].Clone()
	}
	return nil
}
