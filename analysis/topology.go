package analysis

import (
	"github.com/rankbook/rankbook/analysis/profiletime"
	"github.com/rankbook/rankbook/analysis/ranktree"
	"github.com/rankbook/rankbook/analysis/table"
)

// Layout returns the job's sizes, each rank's place, and how they were found.
func (j *Job) Layout() *ranktree.Layout { return j.answers.Layout.CopyLayout() }

// Tree returns the ranks nested as ROOT > DP > PP > CP > TP, with their times on every node.
func (j *Job) Tree() *ranktree.Tree { return j.answers.Layout.CopyTree() }

// MissingRanks lists the ranks of the layout that are not in the capture.
func (j *Job) MissingRanks() []int { return j.answers.Tree.Root.Missing() }

// RollUp returns the ranks' times gathered along one axis: "pp" (by stage),
// "dp" (by replica), "cp", "tp", "ep", "expert_dp" or "host".
func (j *Job) RollUp(axis ranktree.Axis) *table.Table { return j.answers.Tree.RollUp(axis) }

// Communication returns what each dimension costs one rank in one step: its
// total, the part that is waiting, and the part hidden under computing.
func (j *Job) Communication() *table.Table { return j.answers.Comm.Table() }

// CommunicationBy returns the same as Communication for every "rank", "step" or tree "node".
func (j *Job) CommunicationBy(level profiletime.Level) *table.Table {
	return j.answers.Comm.CostsBy(level)
}

// Collectives returns the operations by group, kind and size, with their bandwidths.
func (j *Job) Collectives() *table.Table { return j.answers.Comm.CollectivesTable() }

// ProfileTime returns all that is known of the job's communication as typed
// values. Its Figures and FiguresBy list the figures that only one dimension
// has, such as a pipeline's bubbles. Each call copies the model, so keep it out of loops.
func (j *Job) ProfileTime() *profiletime.Model { return j.answers.OnRequest.CopyComm() }
