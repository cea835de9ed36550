package table

import (
	"slices"

	"github.com/rankbook/rankbook/internal/text"
)

// ShortNames returns the table with a short form settled for each cell of its
// Name columns: at most width cells wide, and never the same for two names of
// one column. Unit.Format then gives that form. The values stay as they are.
func (t *Table) ShortNames(width int) *Table {
	if !slices.ContainsFunc(t.columns, func(c Column) bool { return c.Unit == Name }) {
		return t
	}
	rows := make([][]Value, len(t.rows))
	for i, row := range t.rows {
		rows[i] = slices.Clone(row)
	}
	for at, c := range t.columns {
		if c.Unit != Name {
			continue
		}
		names := make([]string, len(rows))
		for i, row := range rows {
			names[i] = row[at].String()
		}
		shorts := text.ShortAll(names, width)
		for i, row := range rows {
			row[at].short = new(shorts[names[i]])
		}
	}
	return t.with(rows)
}
