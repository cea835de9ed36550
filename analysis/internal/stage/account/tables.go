package account

import (
	"slices"

	"github.com/rankbook/rankbook/analysis/diagnose"
	"github.com/rankbook/rankbook/analysis/internal/timeline"
	"github.com/rankbook/rankbook/analysis/table"
)

// Of returns the account of the mean of the given ranks, or of all. It is empty if none has a usual step.
func (a *Result) Of(ids ...int) diagnose.Account {
	t := a.Job
	if len(ids) > 0 {
		var places []int
		for _, id := range slices.Compact(slices.Sorted(slices.Values(ids))) {
			if i, ok := slices.BinarySearchFunc(a.ranks, id, func(r *timeline.Rank, id int) int { return r.ID - id }); ok {
				places = append(places, i)
			}
		}
		t = a.meanOf(places)
	}
	lines := diagnose.Account{}
	if t == (Times{}) {
		return lines
	}
	lines = append(lines, diagnose.Line{Name: Flops.String(), Part: Computing, Time: t[Flops], Note: a.flopsNote})
	for l := Flops + 1; l < LineCount; l++ {
		if t[l] != 0 {
			lines = append(lines, diagnose.Line{Name: l.String(), Part: l.Part(), Time: t[l]})
		}
	}
	return lines
}

// ByRank returns every rank's account as one table.
func (a *Result) ByRank() *table.Table {
	t := a.newTable("Account by rank", table.Column{Name: "rank", Unit: table.Index})
	for _, r := range a.ranks {
		addRows(t, r.ID, a.Of(r.ID))
	}
	return t
}

// ByNode returns the account of every node of the rank tree that has a rank present.
func (a *Result) ByNode() *table.Table {
	t := a.newTable("Account by tree node", table.Column{Name: "node", Help: "The node's path from the root. Its times are means over the ranks present."})
	for _, node := range a.placed.Tree.Nodes() {
		if len(node.Present) > 0 {
			addRows(t, node.Path, a.Of(node.Present...))
		}
	}
	return t
}

func (a *Result) newTable(title string, key table.Column) *table.Table {
	job := a.Of().Table()
	t := table.New(title, append([]table.Column{key}, job.Columns()...)...)
	t.Note = job.Note
	return t
}

func addRows(t *table.Table, key any, lines diagnose.Account) {
	for row := range lines.Table().Rows() {
		t.Add(key, row.At(0), row.At(1), row.At(2), row.At(3))
	}
}
