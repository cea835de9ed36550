package table

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/rankbook/rankbook/internal/text"
)

// Groups is a table's rows, gathered by the values of some columns.
type Groups struct {
	table *Table
	keys  []int
	rows  [][][]Value // of each group, in the order in which groups first appear
}

// Group gathers the rows that agree in the columns, for Aggregate or Pivot.
// With no columns, all rows are one group. Unknown values form a group of their own.
func (t *Table) Group(columns ...string) *Groups {
	g := &Groups{table: t, keys: t.indexes(columns)}
	places := map[string]int{}
	for _, row := range t.rows {
		key := keyOf(row, g.keys)
		at, seen := places[key]
		if !seen {
			at, places[key] = len(g.rows), len(g.rows)
			g.rows = append(g.rows, nil)
		}
		g.rows[at] = append(g.rows[at], row)
	}
	return g
}

func keyOf(row []Value, columns []int) string {
	var key []byte
	for _, k := range columns {
		s := row[k].String()
		key = append(append(strconv.AppendInt(key, int64(len(s)), 10), ':'), s...)
	}
	return string(key)
}

// String shows the size of each group.
func (g *Groups) String() string { return g.Aggregate(RowCount()).String() }

// Aggregate is one figure for each group. It is unknown where any of the group's
// values is, since the rest would pass for the whole: Table.Known leaves such rows out first.
type Aggregate struct {
	column string // empty for RowCount
	word   string
	name   string
	adds   bool // it makes sense added up again, and is 0 of no rows
	of     func(known []Value) Value
}

// As names the aggregate's column, which is otherwise as in "mean_time" or "p99_time".
func (a Aggregate) As(name string) Aggregate {
	a.name = name
	return a
}

// RowCount counts a group's rows, in a column named "rows".
func RowCount() Aggregate { return Aggregate{word: "rows", adds: true} }

// Sum adds up a column.
func Sum(column string) Aggregate { return Aggregate{column: column, word: "sum", adds: true, of: sum} }

func sum(values []Value) Value {
	total := intValue(0)
	for _, v := range values {
		total = total.plus(v)
	}
	return total
}

// Mean averages a column.
func Mean(column string) Aggregate {
	return Aggregate{column: column, word: "mean", of: func(values []Value) Value {
		total := 0.0 // as whole numbers, a few points in time would overflow
		for _, v := range values {
			total += v.Float()
		}
		return floatValue(total / float64(len(values)))
	}}
}

// Min takes the least value of a column.
func Min(column string) Aggregate {
	return Aggregate{column: column, word: "min", of: func(values []Value) Value { return slices.MinFunc(values, Value.compare) }}
}

// Max takes the greatest value of a column.
func Max(column string) Aggregate {
	return Aggregate{column: column, word: "max", of: func(values []Value) Value { return slices.MaxFunc(values, Value.compare) }}
}

// Median takes the middle value of a column.
func Median(column string) Aggregate {
	a := Quantile(column, 0.5)
	a.word = "median"
	return a
}

// Quantile takes the value below which a share q, from 0 to 1, of a column lies.
// Between two values it interpolates, as pandas and NumPy do.
func Quantile(column string, q float64) Aggregate {
	if !(q >= 0 && q <= 1) {
		panic(fmt.Sprintf("a quantile is from 0 to 1, such as 0.99 for the 99th percentile, and not %g", q))
	}
	word := "p" + strings.ReplaceAll(strconv.FormatFloat(100*q, 'g', 10, 64), ".", "_")
	return Aggregate{column: column, word: word, of: func(values []Value) Value {
		slices.SortFunc(values, Value.compare)
		whole, part := math.Modf(q * float64(len(values)-1))
		low := values[int(whole)]
		if part == 0 {
			return low
		}
		return floatValue(low.Float() + part*(values[int(whole)+1].Float()-low.Float()))
	}}
}

// bind returns the aggregate's column in t's result, and the function that fills it.
func (a Aggregate) bind(t *Table) (Column, func(rows [][]Value) Value) {
	if a.of == nil {
		return Column{Name: cmp.Or(a.name, "rows"), Unit: Count}, func(rows [][]Value) Value { return intValue(int64(len(rows))) }
	}
	at := t.index(a.column)
	from := t.columns[at]
	c := Column{Name: cmp.Or(a.name, a.word+"_"+from.Name), Unit: from.Unit, NoSum: !a.adds}
	if unit := (Column{Unit: c.Unit}).Key(); a.name == "" && unit != "" && strings.HasSuffix(c.Name, unit) {
		c.Title = New("", Column{Name: strings.TrimSuffix(c.Name, unit)}).columns[0].Title // the cells spell their unit
	}
	return c, func(rows [][]Value) Value {
		if len(rows) == 0 && !a.adds {
			return Value{text: "there are no such rows"}
		}
		values := make([]Value, len(rows))
		for i, row := range rows {
			switch values[i] = row[at]; {
			case !row[at].Known():
				return row[at]
			case !row[at].IsNumber() && a.word != "min" && a.word != "max":
				return Value{text: from.Name + " holds text"}
			}
		}
		return a.of(values)
	}
}

// result returns a table with a row for each group: its keys, then the given columns.
func (g *Groups) result(columns []Column, cell func(column int, rows [][]Value) Value) *Table {
	out := New(g.table.Title, uniquelyNamed(append(pick(g.table.columns, g.keys), columns...))...)
	out.Note = g.table.Note
	for _, rows := range g.rows {
		row := pick(rows[0], g.keys)
		for i := range columns {
			row = append(row, cell(i, rows))
		}
		out.rows = append(out.rows, row)
	}
	return out
}

// Aggregate returns a row for each group, with a column for each aggregate.
func (g *Groups) Aggregate(aggregates ...Aggregate) *Table {
	columns, of := make([]Column, len(aggregates)), make([]func([][]Value) Value, len(aggregates))
	for i, a := range aggregates {
		columns[i], of[i] = a.bind(g.table)
	}
	return g.doubtSums(g.result(columns, func(i int, rows [][]Value) Value { return of[i](rows) }), aggregates...)
}

// doubtSums notes the sums of what does not add up over rows, such as the flops of one call.
func (g *Groups) doubtSums(out *Table, aggregates ...Aggregate) *Table {
	for _, a := range aggregates {
		if !a.adds || a.of == nil {
			continue
		}
		if c := g.table.columns[g.table.index(a.column)]; c.NoSum || c.Unit == Share || c.Unit == ByteRate || c.Unit == FlopRate {
			out.Note = strings.TrimSpace(fmt.Sprintf("%s The column %s may not add up over rows, as a rate or a figure for one call does not; check that its sum is what you mean.", out.Note, c.Name))
		}
	}
	return out
}

// mostPivoted bounds a pivot, whose cells would otherwise grow as the square of the rows.
const mostPivoted = 1024

// Pivot returns a row for each group and a column for each value of the named
// column, at most 1,024, in rising order. A cell aggregates the rows that have both.
// With no such rows, a sum or a count is 0 and any other figure is unknown.
func (g *Groups) Pivot(column string, a Aggregate) *Table {
	across := g.table.Group(column)
	if len(across.rows) > mostPivoted {
		panic(fmt.Sprintf("column %q has %s, and a pivot takes at most %d; swap it with the group's, or keep fewer rows",
			column, text.Plural(len(across.rows), "value"), mostPivoted))
	}
	figure, of := a.bind(g.table)
	var columns []Column
	places := map[string]int{}
	for row := range across.Aggregate().Sort(column).Rows() {
		value := row.At(0).String()
		places[value] = len(columns)
		columns = append(columns, Column{Name: cmp.Or(value, "unknown"), Title: cmp.Or(value, "unknown"), Unit: figure.Unit, NoSum: figure.NoSum})
	}
	parts := make([][][]Value, len(columns))
	out := g.result(columns, func(i int, rows [][]Value) Value {
		if i == 0 { // a new group
			clear(parts)
			for _, row := range rows {
				at := places[row[across.keys[0]].String()]
				parts[at] = append(parts[at], row)
			}
		}
		return of(parts[i])
	})
	out.Title = strings.TrimPrefix(out.Title+", "+strings.ReplaceAll(figure.Name, "_", " ")+" by "+column, ", ")
	return g.doubtSums(out, a)
}

// GroupBy returns one row for each distinct value of the columns, with the
// sums of the counts, times and sizes. Shares, rates and other columns that
// cannot be added up are left out. A sum with an unknown part is unknown.
// Group offers other aggregates.
func (t *Table) GroupBy(columns ...string) *Table {
	g := t.Group(columns...)
	var summed []int
	for i, c := range t.columns {
		if c.additive() && !slices.Contains(g.keys, i) {
			summed = append(summed, i)
		}
	}
	out := g.result(pick(t.columns, summed), func(i int, rows [][]Value) Value {
		total := rows[0][summed[i]]
		for _, row := range rows[1:] {
			total = total.plus(row[summed[i]])
		}
		return total
	})
	if len(columns) > 0 {
		out.Title += ", summed by " + strings.Join(columns, " and ")
	}
	return out
}
