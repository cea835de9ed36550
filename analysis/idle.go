package analysis

import "github.com/rankbook/rankbook/analysis/table"

// Idle divides each rank's free time, over the whole capture, by what its device
// was waiting for, and gives its launch delay and queue depth. Account has the same in more detail, for a usual step.
func (j *Job) Idle() *table.Table { return j.answers.View.Idle() }

// IdleBySpan lays the idle time of a usual step that is the host's doing over
// what the host was inside, from annotation and module down to operator, runtime
// call and Python line. Times are means over the given ranks, or over all.
func (j *Job) IdleBySpan(ranks ...int) *table.Table {
	return j.ofRanks(j.answers.View.IdleBySpan(ranks), ranks)
}

// Gaps lists the longest idle gaps of the given ranks, or of all, each with its cause and the host's spans.
func (j *Job) Gaps(ranks ...int) *table.Table {
	return j.ofRanks(j.answers.View.Gaps(ranks), ranks)
}

// Synchronizations lists the calls in which the host waits for the device, by
// caller, with their count and cost in a usual step of the given ranks, or of all.
func (j *Job) Synchronizations(ranks ...int) *table.Table {
	return j.ofRanks(j.answers.View.Synchronizations(ranks), ranks)
}
