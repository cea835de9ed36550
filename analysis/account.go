package analysis

import (
	"slices"

	"github.com/rankbook/rankbook/analysis/diagnose"
	"github.com/rankbook/rankbook/analysis/table"
)

// Account divides the usual step of the given ranks' mean, or of the whole job's:
// from the model's flops at peak down to the measured time. Give it a tree
// node's Present for that node. It shows itself as a table.
func (j *Job) Account(ranks ...int) diagnose.Account {
	j.checkRanks(ranks)
	return j.answers.Account.Of(ranks...)
}

// AccountByRank returns every rank's account as one table.
func (j *Job) AccountByRank() *table.Table { return j.answers.Account.ByRank() }

// AccountByNode returns the account of every node of the rank tree as one table.
func (j *Job) AccountByNode() *table.Table { return j.answers.Account.ByNode() }

// OneOffList returns what was set aside from the usual step, in order of step.
func (j *Job) OneOffList() []diagnose.OneOff {
	all := slices.Clone(j.answers.OneOffs)
	for i := range all {
		all[i].Ranks, all[i].Causes = slices.Clone(all[i].Ranks), copyCauses(all[i].Causes)
	}
	return all
}

// OneOffs returns OneOffList as a table.
func (j *Job) OneOffs() *table.Table { return j.answers.Diagnosis.OneOffTable() }
