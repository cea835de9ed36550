package engine

import (
	"cmp"
	"hash/maphash"
	"iter"
	"math"
	"slices"
	"sort"
	"strconv"
	"strings"

	"modernc.org/sqlite/vtab"
)

// plan is one way in which a query reads a table.
type plan struct {
	key    string
	tests  []vtab.Constraint // in the order of their values
	ranged int               // the column of those that are not equalities, or -1
	order  []vtab.OrderBy

	sorted []int32 // every row, in that order
	// buckets holds the rows by the hash of their columns that are tested for equality.
	buckets map[uint64][]entry
}

// entry is a row in a bucket. Entries are in order of their ranged column.
type entry struct {
	ranged float64
	place  int32 // in plan.sorted
}

func (p *plan) has(is func(vtab.ConstraintOp) bool) bool {
	return slices.ContainsFunc(p.tests, func(c vtab.Constraint) bool { return is(c.Op) })
}

// rows returns, in order, at least the rows that pass the tests. For one
// reading it is cheapest to give them all. A second shows that the table is the
// inner one of a join, or of a subquery, and is worth an index.
func (p *plan) rows(t *Table, values []vtab.Value) []int32 {
	if p.sorted == nil {
		p.sorted = t.sortedBy(p.order)
		for i, c := range p.tests {
			if c.Op == vtab.OpEQ {
				t.Sought = append(t.Sought, Sought{c.Column, values[i]})
			}
		}
		return p.sorted
	}
	if len(p.tests) == 0 {
		return p.sorted
	}
	if p.buckets == nil {
		p.index(t)
	}
	found := p.buckets[p.hash(func(test int) any { return values[test] })]
	for i, c := range p.tests {
		// Every bound is taken to include its value, since distinct times may be one float.
		switch bound, ok := number(values[i]); {
		case !ok || p.ranged < 0:
		case isLower(c.Op):
			found = found[sort.Search(len(found), func(n int) bool { return found[n].ranged >= bound }):]
		case isUpper(c.Op):
			found = found[:sort.Search(len(found), func(n int) bool { return found[n].ranged > bound })]
		}
	}
	rows := make([]int32, len(found))
	for i, e := range found {
		rows[i] = e.place
	}
	if p.ranged >= 0 && len(p.order) > 0 {
		slices.Sort(rows)
	}
	for i, place := range rows {
		rows[i] = p.sorted[place]
	}
	return rows
}

func (p *plan) index(t *Table) {
	p.buckets = map[uint64][]entry{}
	for place := range t.places() {
		row, e := int(p.sorted[place]), entry{place: int32(place)}
		if p.ranged >= 0 {
			cell := t.Cell(row, p.ranged)
			if cell == nil { // null passes no bound
				continue
			}
			var ok bool
			if e.ranged, ok = number(cell); !ok { // text has its own order, by collation
				p.ranged = -1
			}
		}
		key := p.hash(func(test int) any { return t.Cell(row, p.tests[test].Column) })
		p.buckets[key] = append(p.buckets[key], e)
	}
	if p.ranged >= 0 {
		for _, bucket := range p.buckets {
			slices.SortFunc(bucket, func(a, b entry) int { return cmp.Or(cmp.Compare(a.ranged, b.ranged), cmp.Compare(a.place, b.place)) })
		}
	}
}

var seed = maphash.MakeSeed()

// hash is the same for any values that SQLite may find equal. A table is not
// told the collation, so letter case and spaces count for nothing; and text may equal the number that it spells.
func (p *plan) hash(value func(test int) any) (sum uint64) {
	for i, c := range p.tests {
		if c.Op != vtab.OpEQ {
			continue
		}
		v := value(i)
		n, _ := number(v)
		part := math.Float64bits(n + 0) // as -0 equals 0
		if s, ok := v.(string); ok {
			s = strings.TrimSpace(s)
			part = maphash.String(seed, strings.ToLower(s))
			if s != "" && s[0] <= '9' {
				if n, err := strconv.ParseFloat(s, 64); err == nil {
					part = math.Float64bits(n + 0)
				}
			}
		}
		sum = maphash.Comparable(seed, [2]uint64{sum, part})
	}
	return sum
}

func number(v any) (float64, bool) {
	switch v := v.(type) {
	case int64:
		return float64(v), true
	case float64:
		return v, true
	}
	return 0, false
}

// places counts through the table's rows, and stops early at an interrupt, which then fails the query.
func (t *Table) places() iter.Seq[int] {
	return func(yield func(int) bool) {
		for i := range t.Len {
			if i%4096 == 0 && t.ctx.Err() != nil || !yield(i) {
				return
			}
		}
	}
}

// sortedBy sorts by counting, one column at a time from the last. A million
// events have a few hundred names, and only those are ever compared.
func (t *Table) sortedBy(order []vtab.OrderBy) []int32 {
	rows := make([]int32, t.Len)
	for i := range rows {
		rows[i] = int32(i)
	}
	for _, by := range slices.Backward(order) {
		ranks, distinct := t.ranks(by)
		starts := make([]int32, distinct+2)
		for _, rank := range ranks {
			starts[rank+1]++
		}
		for i := range distinct {
			starts[i+1] += starts[i]
		}
		sorted := make([]int32, t.Len)
		for _, row := range rows {
			sorted[starts[ranks[row]]] = row
			starts[ranks[row]]++
		}
		rows = sorted
	}
	return rows
}

// ranks gives each row the place of its value among the column's distinct ones.
func (t *Table) ranks(by vtab.OrderBy) (ranks []int32, distinct int) {
	ranks = make([]int32, t.Len)
	ids := map[any]int32{}
	var values []any
	for row := range t.places() {
		v := t.Cell(row, by.Column)
		id, seen := ids[v]
		if !seen {
			id, ids[v], values = int32(len(values)), int32(len(values)), append(values, v)
		}
		ranks[row] = id
	}
	if t.ctx.Err() != nil {
		return make([]int32, t.Len), 1
	}
	order := make([]int32, len(values))
	for i := range order {
		order[i] = int32(i)
	}
	slices.SortFunc(order, func(a, b int32) int { return compare(values[a], values[b]) })
	if by.Desc {
		slices.Reverse(order)
	}
	rankOf := make([]int32, len(values))
	for i, id := range order {
		if i > 0 && compare(values[order[i-1]], values[id]) != 0 { // 1 and 1.0 are one group
			distinct++
		}
		rankOf[id] = int32(distinct)
	}
	for row, id := range ranks {
		ranks[row] = rankOf[id]
	}
	return ranks, distinct + 1
}

// compare is SQLite's order: null, then numbers, then text by its bytes.
func compare(a, b any) int {
	class := func(v any) int {
		switch v.(type) {
		case nil:
			return 0
		case string:
			return 2
		}
		return 1
	}
	switch x := a.(type) {
	case string:
		if y, ok := b.(string); ok {
			return strings.Compare(x, y)
		}
	case int64:
		if y, ok := b.(int64); ok {
			return cmp.Compare(x, y)
		}
	}
	x, _ := number(a)
	y, _ := number(b)
	return cmp.Or(class(a)-class(b), cmp.Compare(x, y))
}
