package table

import (
	"slices"
	"strconv"
	"strings"
)

func (t *Table) with(rows [][]Value) *Table {
	return &Table{Title: t.Title, Note: t.Note, columns: t.columns, rows: rows}
}

// Filter returns the rows for which keep is true.
func (t *Table) Filter(keep func(Row) bool) *Table {
	var rows [][]Value
	for row := range t.Rows() {
		if keep(row) {
			rows = append(rows, row.cells)
		}
	}
	return t.with(rows)
}

// Where returns the rows in which a column equals one of the values.
func (t *Table) Where(column string, values ...any) *Table {
	i := t.index(column)
	wanted := map[string]bool{}
	for _, v := range values {
		wanted[valueOf(v).String()] = true
	}
	return t.Filter(func(r Row) bool { return wanted[r.cells[i].String()] })
}

// Sort returns the rows in rising order of the columns, with unknown values last.
func (t *Table) Sort(columns ...string) *Table { return t.sorted(columns, 1) }

// SortDesc returns the rows in falling order of the columns, with unknown values last.
func (t *Table) SortDesc(columns ...string) *Table { return t.sorted(columns, -1) }

func (t *Table) sorted(columns []string, direction int) *Table {
	keys := t.indexes(columns)
	rows := slices.Clone(t.rows)
	slices.SortStableFunc(rows, func(a, b []Value) int {
		for _, k := range keys {
			switch x, y := a[k], b[k]; {
			case x.Known() && y.Known():
				if c := x.compare(y); c != 0 {
					return c * direction
				}
			case x.Known():
				return -1
			case y.Known():
				return 1
			}
		}
		return 0
	})
	return t.with(rows)
}

// Head returns the first n rows.
func (t *Table) Head(n int) *Table {
	return t.with(slices.Clone(t.rows[:max(0, min(n, len(t.rows)))]))
}

// Select returns the named columns, in that order.
func (t *Table) Select(columns ...string) *Table {
	keys := t.indexes(columns)
	out := t.with(make([][]Value, len(t.rows)))
	out.columns = pick(t.columns, keys)
	for i, row := range t.rows {
		out.rows[i] = pick(row, keys)
	}
	return out
}

// GroupBy returns one row for each distinct value of the columns, with the
// sums of the counts, times and sizes. Shares, rates and other columns that
// cannot be added up are left out. A sum with an unknown part is unknown.
func (t *Table) GroupBy(columns ...string) *Table {
	keys := t.indexes(columns)
	kept := slices.Clone(keys)
	for i, c := range t.columns {
		if c.additive() && !slices.Contains(keys, i) {
			kept = append(kept, i)
		}
	}
	out := t.with(nil)
	out.columns = pick(t.columns, kept)
	if len(columns) > 0 {
		out.Title += ", summed by " + strings.Join(columns, " and ")
	}
	groups := map[string][]Value{}
	for _, row := range t.rows {
		var key []byte
		for _, k := range keys {
			key = strconv.AppendQuote(key, row[k].String())
		}
		sums, seen := groups[string(key)]
		if !seen {
			sums = pick(row, kept)
			groups[string(key)] = sums
			out.rows = append(out.rows, sums)
			continue
		}
		for i := len(keys); i < len(kept); i++ {
			sums[i] = sums[i].plus(row[kept[i]])
		}
	}
	return out
}

// Sum adds up a column. It is unknown if any cell is.
func (t *Table) Sum(column string) Value {
	i, sum := t.index(column), intValue(0)
	for _, row := range t.rows {
		sum = sum.plus(row[i])
	}
	return sum
}

func (t *Table) indexes(columns []string) []int {
	out := make([]int, len(columns))
	for i, c := range columns {
		out[i] = t.index(c)
	}
	return out
}

func pick[T any](all []T, indexes []int) []T {
	out := make([]T, len(indexes))
	for i, k := range indexes {
		out[i] = all[k]
	}
	return out
}
