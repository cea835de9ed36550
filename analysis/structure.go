package analysis

import "github.com/rankbook/rankbook/analysis/table"

// Modules gives the time, bounds and efficiency in one step of the given ranks, or of all,
// by nn.Module. It is a tree: each row is followed by those inside it, and Where("depth", 0, 1, 2)
// folds it. Repeated layers are grouped, and the backward pass counts towards its forward
// module. Annotations stand in where the capture has no modules.
func (j *Job) Modules(ranks ...int) *table.Table {
	return j.ofRanks(j.answers.OnRequest.Modules(ranks), ranks)
}

// Sequences lists the sequences of memory-bound kernels that repeat in one step
// of the given ranks, or of all, with what fusing each would save.
func (j *Job) Sequences(ranks ...int) *table.Table {
	return j.ofRanks(j.answers.OnRequest.Sequences(ranks), ranks)
}

// Memory gives each rank's peak of device memory, its headroom, its fragmentation and its growth from step to step.
func (j *Job) Memory() *table.Table { return j.answers.OnRequest.Memory() }

// MemoryOverTime gives allocated and reserved device memory over time on the
// given ranks or, given none, on the fullest. charts.Memory draws it.
func (j *Job) MemoryOverTime(ranks ...int) *table.Table {
	return j.ofRanks(j.answers.OnRequest.MemoryOverTime(ranks), ranks)
}

// MemoryAtPeak divides the peak of device memory by the operator, module and phase that
// allocated it, on the given ranks or, given none, on the fullest.
func (j *Job) MemoryAtPeak(ranks ...int) *table.Table {
	return j.ofRanks(j.answers.OnRequest.MemoryAtPeak(ranks), ranks)
}
