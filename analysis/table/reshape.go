package table

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rankbook/rankbook/internal/notice"
	"github.com/rankbook/rankbook/internal/text"
)

func (t *Table) with(rows [][]Value) *Table {
	return &Table{Title: t.Title, Note: t.Note, columns: t.columns, rows: rows}
}

// note puts a sentence before the table's note.
func (t *Table) note(format string, args ...any) {
	t.Note = strings.TrimSpace(fmt.Sprintf(format, args...) + " " + t.Note)
}

func (t *Table) filter(keep func(Row) bool) *Table {
	var rows [][]Value
	for row := range t.Rows() {
		if keep(row) {
			rows = append(rows, row.cells)
		}
	}
	return t.with(rows)
}

// Filter returns the rows for which keep is true.
func (t *Table) Filter(keep func(Row) bool) *Table {
	out := t.filter(keep)
	if out.Len() == 0 && t.Len() > 0 {
		out.note("The filter keeps none of %s.", text.Plural(t.Len(), "row"))
	}
	return out
}

// Where returns the rows in which a column equals one of the values; nil stands
// for unknown. If there are none, or a value looks mistyped, the note says what the column has.
func (t *Table) Where(column string, values ...any) *Table {
	i := t.index(column)
	wanted, found := map[string]bool{}, map[string]bool{}
	for _, v := range values {
		wanted[valueOf(v).String()] = true
	}
	out := t.filter(func(r Row) bool {
		value := r.cells[i].String()
		found[value] = true
		return wanted[value]
	})
	for _, value := range slices.Sorted(maps.Keys(wanted)) {
		if found[value] || t.Len() == 0 {
			continue
		}
		why, mistyped := t.whyAbsent(i, value, found)
		if mistyped {
			notice.Warn(why)
		}
		if mistyped || out.Len() == 0 && out.Note == t.Note {
			out.note("%s", why)
		}
	}
	return out
}

// whyAbsent names the values of column i that are nearest to one that it lacks.
func (t *Table) whyAbsent(i int, value string, found map[string]bool) (why string, mistyped bool) {
	const mostListed = 6
	held := slices.DeleteFunc(slices.Collect(maps.Keys(found)), func(s string) bool { return s == "" })
	why = fmt.Sprintf("No row has %s %s", t.columns[i].Name, text.Quoted([]string{value}))
	if len(held) == 0 {
		return why + "; " + cmp.Or(t.rows[0][i].Reason(), "the column is empty") + ".", false
	}
	nearest := text.Nearest(value, held, mostListed)
	// Names that differ a little are often both real: dp and pp, layers.1 and layers.2, aten::mm and aten::bmm.
	if c := nearest[0]; !t.columns[i].Unit.numeric() &&
		(strings.EqualFold(c, strings.TrimSpace(value)) || len(value) > 4 && text.EditDistance(c, value) <= 2 && !strings.ContainsAny(value, "0123456789:")) {
		return fmt.Sprintf("%s; did you mean %s?", why, text.Quoted(nearest[:1])), true
	}
	if len(held) > mostListed {
		return fmt.Sprintf("%s; the nearest of its %s are %s.", why, text.Plural(len(held), "value"), text.Quoted(nearest)), false
	}
	return fmt.Sprintf("%s; it has %s.", why, text.Quoted(nearest)), false
}

// Known returns the rows in which all the columns are known, and notes how many that leaves out.
func (t *Table) Known(columns ...string) *Table {
	keys := t.indexes(columns)
	out := t.filter(func(r Row) bool {
		return !slices.ContainsFunc(keys, func(k int) bool { return !r.cells[k].Known() })
	})
	if left := t.Len() - out.Len(); left > 0 {
		out.note("Left out: %s with unknown %s.", text.Plural(left, "row"), strings.Join(columns, " or "))
	}
	return out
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

// Derive returns the table with a column computed from each row, in the place
// of any with that name. The function returns a cell as Add takes it. Row.Float
// gives NaN for what is unknown, so arithmetic on it stays unknown.
func (t *Table) Derive(name string, unit Unit, cell func(Row) any) *Table {
	out := t.with(make([][]Value, len(t.rows)))
	derived, at := New("", Column{Name: name, Unit: unit}).columns[0], len(t.columns)
	if t.Has(name) {
		if at = t.index(name); t.columns[at].Unit == unit {
			derived.Name = t.columns[at].Name // "time" stays a name of "time_ns"
		}
	} else if t.Has(derived.Key()) {
		at = t.index(derived.Key())
	}
	out.columns = put(t.columns, at, derived)
	for i, row := range t.rows {
		out.rows[i] = put(row, at, valueOf(cell(Row{t, row})))
	}
	return out
}

// put returns a copy of all with v at a place in it, or just past its end.
func put[T any](all []T, at int, v T) []T {
	out := make([]T, max(len(all), at+1))
	copy(out, all)
	out[at] = v
	return out
}

// Rename returns the table with one column under another name and heading.
func (t *Table) Rename(column, name string) *Table {
	at := t.index(column)
	c := t.columns[at]
	c.Name, c.Title = name, ""
	for _, taken := range []string{name, c.Key()} {
		if t.Has(taken) && t.index(taken) != at {
			panic(fmt.Sprintf("%s has a column %q already", t.called(), taken))
		}
	}
	out := t.with(slices.Clone(t.rows))
	out.columns = put(t.columns, at, New("", c).columns[0])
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
