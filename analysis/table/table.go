// Package table is how every result is shown: typed columns with units, and
// cells that may be unknown. The terminal, a notebook, CSV, HTML and Excel all
// render tables.
//
// Methods that reshape a table return a new one, so they can be chained:
//
//	job.Operators().Where("bound", "memory").SortDesc("time").Head(10)
//	job.Steps().Group("rank").Aggregate(table.Median("total"), table.Max("total"))
//
// A column goes by its name, or by its heading in CSV and SQL ("time_ns").
// Naming a column that the table lacks panics, with a list of those it has.
package table

import (
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// Table is a titled list of rows.
type Table struct {
	Title string
	// Note says what a reader must know: an assumption, or why there are no rows.
	Note    string
	columns []Column
	rows    [][]Value
}

// Column describes one column.
type Column struct {
	Name string // how code and CSV files refer to it, in snake_case, without the unit
	// Title is its heading for people. It defaults to Name in words.
	Title string
	Unit  Unit
	Help  string // its definition, in a sentence
	// NoSum marks a count, time or size that makes no sense added up, such as a minimum.
	NoSum bool
}

// New returns a table without rows.
func New(title string, columns ...Column) *Table {
	columns = slices.Clone(columns)
	for i, c := range columns {
		if first, size := utf8.DecodeRuneInString(c.Name); c.Title == "" && size > 0 {
			columns[i].Title = string(unicode.ToUpper(first)) + strings.ReplaceAll(c.Name[size:], "_", " ")
		}
	}
	return &Table{Title: title, columns: columns}
}

// Add appends a row with one cell per column. A cell is a string, a bool, an
// integer, a float, a time.Duration, a fmt.Stringer, a Maybe or a Value. Nil
// and NaN are unknown.
func (t *Table) Add(cells ...any) {
	if len(cells) != len(t.columns) {
		panic(fmt.Sprintf("table %q has %d columns, but the row has %d cells", t.Title, len(t.columns), len(cells)))
	}
	row := make([]Value, len(cells))
	for i, cell := range cells {
		row[i] = valueOf(cell)
	}
	t.rows = append(t.rows, row)
}

// Columns returns the table's columns.
func (t *Table) Columns() []Column { return slices.Clone(t.columns) }

// Has reports whether the table has a column of that name.
func (t *Table) Has(column string) bool { return t.find(column) >= 0 }

// Len returns the number of rows.
func (t *Table) Len() int { return len(t.rows) }

// Row returns row i, counting from 0.
func (t *Table) Row(i int) Row { return Row{t, t.rows[i]} }

// Rows yields the rows in order.
func (t *Table) Rows() iter.Seq[Row] {
	return func(yield func(Row) bool) {
		for _, cells := range t.rows {
			if !yield(Row{t, cells}) {
				return
			}
		}
	}
}

// find returns the place of a column, or -1.
func (t *Table) find(column string) int {
	for i := range t.columns {
		if t.columns[i].Name == column {
			return i
		}
	}
	if i := slices.IndexFunc(t.columns, func(c Column) bool { return c.Key() == column }); i >= 0 {
		return i
	}
	// A query's "time_ns" is shown under the heading "time".
	return slices.IndexFunc(t.columns, func(c Column) bool { return c.Key() == Column{Name: column, Unit: c.Unit}.Key() })
}

func (t *Table) index(column string) int {
	if i := t.find(column); i >= 0 {
		return i
	}
	names := make([]string, len(t.columns))
	for i, c := range t.columns {
		names[i] = c.Name
	}
	panic(fmt.Sprintf("%s has no column %q; it has %s", t.called(), column, strings.Join(names, ", ")))
}

// called names the table in a message. A query's result has no title.
func (t *Table) called() string {
	if t.Title == "" {
		return "the table"
	}
	return fmt.Sprintf("table %q", t.Title)
}

// Row is one row of a table.
type Row struct {
	table *Table
	cells []Value
}

// At returns the cell in column i, counting from 0.
func (r Row) At(i int) Value { return r.cells[i] }

// Value returns the cell in the named column.
func (r Row) Value(column string) Value { return r.cells[r.table.index(column)] }

// Text returns a cell as text, in full and without a unit. It is empty when unknown.
func (r Row) Text(column string) string { return r.Value(column).String() }

// Float returns a cell as a number, a time in nanoseconds. It is NaN when unknown.
func (r Row) Float(column string) float64 { return r.Value(column).Float() }

// Int returns a cell as a whole number. It is 0 when unknown: ask Value first where that matters.
func (r Row) Int(column string) int { return int(r.Value(column).Int()) }

// Duration returns a cell as a time. It is 0 when unknown: ask Value first where that matters.
func (r Row) Duration(column string) time.Duration { return time.Duration(r.Value(column).Int()) }
