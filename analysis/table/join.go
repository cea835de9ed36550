package table

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rankbook/rankbook/internal/text"
)

// Join pairs each row with every row of other that agrees with it in the named
// columns. Rows with no partner are left out, and the note counts them. An unknown
// value agrees with none. A column of other whose name is taken gets "_2" added.
func (t *Table) Join(other *Table, on ...string) *Table { return t.join(other, on, false) }

// LeftJoin is like Join, but keeps every row of t: where it has no partner, other's columns are unknown.
func (t *Table) LeftJoin(other *Table, on ...string) *Table { return t.join(other, on, true) }

// mostJoined bounds a join. On a key that repeats, two tables of modest size would fill the memory.
const mostJoined = 50_000_000

func (t *Table) join(other *Table, on []string, keepAll bool) *Table {
	if len(on) == 0 {
		panic(`name the columns to join on, as in Join(other, "rank")`)
	}
	left, right := t.indexes(on), other.indexes(on)
	var added []int
	for i := range other.columns {
		if !slices.Contains(right, i) {
			added = append(added, i)
		}
	}
	partners := map[string][][]Value{}
	for _, row := range other.rows {
		if !slices.ContainsFunc(right, func(k int) bool { return !row[k].Known() }) {
			key := keyOf(row, right)
			partners[key] = append(partners[key], pick(row, added))
		}
	}
	out := New(t.Title, uniquelyNamed(slices.Concat(t.columns, pick(other.columns, added)))...)
	if t.Title != other.Title && other.Title != "" {
		out.Title = strings.TrimPrefix(t.Title+", with ", ", with ") + other.Title
	}
	if out.Note = other.Note; t.Note != other.Note {
		out.note("%s", t.Note)
	}
	matches, size := make([][][]Value, len(t.rows)), 0
	for i, row := range t.rows {
		if !slices.ContainsFunc(left, func(k int) bool { return !row[k].Known() }) {
			matches[i] = partners[keyOf(row, left)]
		}
		size += len(matches[i])
	}
	if size*len(out.columns) > mostJoined {
		panic(fmt.Sprintf("joining on %s gives %s, too many to hold; join on more columns, or group the tables first",
			strings.Join(on, " and "), text.Plural(size, "row")))
	}
	none := [][]Value{slices.Repeat([]Value{{text: "the other table has no such row"}}, len(added))}
	alone := 0
	for i, row := range t.rows {
		if matches[i] == nil {
			if alone++; keepAll {
				matches[i] = none
			}
		}
		for _, partner := range matches[i] {
			out.rows = append(out.rows, slices.Concat(row, partner))
		}
	}
	if alone > 0 && !keepAll {
		out.note("Left out: %d of %s, whose %s the other table lacks.", alone, text.Plural(t.Len(), "row"), strings.Join(on, " and "))
	}
	return out
}

// uniquelyNamed numbers, in place, each column whose name or key an earlier one has:
// a result's "time" and a query's "time_ns" would be one heading in CSV and JSON.
func uniquelyNamed(columns []Column) []Column {
	taken := map[string]bool{}
	for i, c := range columns {
		for n := 2; taken[columns[i].Name] || taken[columns[i].Key()]; n++ {
			if columns[i].Name = fmt.Sprintf("%s_%d", c.Name, n); c.Title != "" {
				columns[i].Title = fmt.Sprintf("%s %d", c.Title, n)
			}
		}
		taken[columns[i].Name], taken[columns[i].Key()] = true, true
	}
	return columns
}
