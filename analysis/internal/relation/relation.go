// Package relation offers a job's data as rows and columns for SQL to read in
// place. Millions of events stay in the capture's columns, and are never copied
// into a table or a database. Package query has the engine; nothing here links it.
package relation

import (
	"context"
	"sort"

	"github.com/rankbook/rankbook/analysis/table"
)

// Relation is a table that is read cell by cell.
type Relation struct {
	Columns []table.Column
	// Note is what a reader of any result drawn from it must know.
	Note string
	// Remedies says, by column, how to record what it holds. A result in which that is all null passes it on.
	Remedies map[string]string
	Len      int
	// Cell returns a string, an int64, a float64, or nil for what is unknown.
	Cell func(row, column int) any
}

// Named is a relation that is built only when a query names it.
type Named struct {
	Name string
	// Columns is set where Open is too dear to call just to list them.
	Columns []table.Column
	Open    func(context.Context) (*Relation, error)
}

// OfTable names a table, which build makes.
func OfTable(name string, build func() *table.Table) Named {
	return Named{Name: name, Open: func(context.Context) (*Relation, error) {
		t := build()
		return &Relation{Columns: t.Columns(), Note: t.Note, Len: t.Len(), Cell: func(row, column int) any { return t.Row(row).At(column).Any() }}, nil
	}}
}

// field is a column whose cells come from item i of one rank, R.
type field[R any] struct {
	table.Column
	cell func(r R, i int) any
}

func columnsOf[R any](fields []field[R]) []table.Column {
	columns := make([]table.Column, len(fields))
	for i, f := range fields {
		columns[i] = f.Column
	}
	return columns
}

// overRanks returns the relation that has the items of each rank in turn.
func overRanks[R any](fields []field[R], ranks []R, items func(R) int) *Relation {
	starts := make([]int, len(ranks)+1)
	for n, r := range ranks {
		starts[n+1] = starts[n] + items(r)
	}
	return &Relation{Columns: columnsOf(fields), Len: starts[len(ranks)], Cell: func(row, column int) any {
		n := sort.SearchInts(starts, row+1) - 1
		return fields[column].cell(ranks[n], row-starts[n])
	}}
}

// when returns v if it is known, and otherwise nil.
func when[T string | int64 | float64](known bool, v T) any {
	if !known {
		return nil
	}
	return v
}
