package engine

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"modernc.org/sqlite/vtab"

	"github.com/rankbook/rankbook/analysis/internal/relation"
	"github.com/rankbook/rankbook/analysis/table"
)

const moduleName = "relation"

// tables holds those of the open databases by id, which is all that SQLite can pass to the module.
var (
	tables sync.Map
	lastID atomic.Int64
)

// Table is a relation as SQLite sees it.
type Table struct {
	*relation.Relation
	Name  string
	Names []string // of its columns
	// Sought lists the values that the query first looked for, to explain an empty result.
	Sought []Sought

	ctx   context.Context
	id    string
	plans []*plan
}

// Sought is a value that a column was to equal.
type Sought struct {
	Column int
	Value  any
}

func newTable(ctx context.Context, name string, r *relation.Relation) *Table {
	t := &Table{Relation: r, Name: name, ctx: ctx, id: strconv.FormatInt(lastID.Add(1), 10)}
	for _, c := range r.Columns {
		t.Names = append(t.Names, c.Key())
	}
	t.Names = Unique(t.Names)
	tables.Store(t.id, t)
	return t
}

// Unique numbers each name that an earlier one has, in any letter case.
func Unique(names []string) []string {
	taken, unique := map[string]bool{}, slices.Clone(names)
	for i, name := range names {
		for n := 2; taken[strings.ToLower(unique[i])]; n++ {
			unique[i] = fmt.Sprintf("%s_%d", name, n)
		}
		taken[strings.ToLower(unique[i])] = true
	}
	return unique
}

type module struct{}

func (m module) Create(c vtab.Context, args []string) (vtab.Table, error) { return m.Connect(c, args) }

func (module) Connect(c vtab.Context, args []string) (vtab.Table, error) {
	found, _ := tables.Load(args[len(args)-1])
	t, ok := found.(*Table)
	if !ok {
		return nil, errors.New("the table is closed")
	}
	columns := make([]string, len(t.Names))
	for i, name := range t.Names {
		// With this type, rank = '3' finds rank 3.
		if columns[i] = quote(name); t.Columns[i].Unit != table.Text && t.Columns[i].Unit != table.Name {
			columns[i] += " NUMERIC"
		}
	}
	return t, c.Declare("CREATE TABLE x(" + strings.Join(columns, ", ") + ")")
}

// BestIndex takes every equality, a range on one column, and any order. SQLite
// still tests each row that it gets, so a table may give too many but never too few.
func (t *Table) BestIndex(info *vtab.IndexInfo) error {
	p, rows := &plan{ranged: rangedColumn(info.Constraints)}, float64(t.Len)
	for i := range info.Constraints {
		c := &info.Constraints[i]
		switch {
		case !c.Usable || c.Column < 0:
			continue
		case c.Op == vtab.OpEQ:
			rows /= selectivity(t.Names[c.Column], t.Len)
		case c.Column == p.ranged && (isLower(c.Op) || isUpper(c.Op)):
			rows /= 3
		default:
			continue
		}
		c.ArgIndex, p.tests = len(p.tests), append(p.tests, *c)
	}
	if p.has(isLower) && p.has(isUpper) {
		rows /= 100 // two bounds are mostly the ends of one span
	}
	if !slices.ContainsFunc(info.OrderBy, func(o vtab.OrderBy) bool { return o.Column < 0 }) {
		p.order, info.OrderByConsumed = info.OrderBy, len(info.OrderBy) > 0
	}
	// One plan for like requests, so that a table that a query names twice is indexed once.
	key := fmt.Sprint(p.tests, p.order)
	at := slices.IndexFunc(t.plans, func(other *plan) bool { return other.key == key })
	if at < 0 {
		p.key, at, t.plans = key, len(t.plans), append(t.plans, p)
	}
	info.IdxNum, info.EstimatedRows, info.EstimatedCost = int64(at), int64(rows)+1, rows+1
	return nil
}

// selectivity guesses how many distinct values a column has. Ranks, steps and
// kinds are few, so a join on those alone must not pass for a cheap one.
func selectivity(column string, rows int) float64 {
	if slices.Contains([]string{"rank", "step", "kind", "phase", "bound", "stream", "thread", "dimension"}, column) {
		return 2
	}
	return max(2, math.Sqrt(float64(rows)))
}

func isLower(op vtab.ConstraintOp) bool { return op == vtab.OpGT || op == vtab.OpGE }
func isUpper(op vtab.ConstraintOp) bool { return op == vtab.OpLT || op == vtab.OpLE }

// rangedColumn returns a column that is bounded on both sides or else on one, or -1.
func rangedColumn(constraints []vtab.Constraint) int {
	column := -1
	for _, c := range constraints {
		if !c.Usable || c.Column < 0 || !isLower(c.Op) && !isUpper(c.Op) {
			continue
		}
		column = c.Column
		if slices.ContainsFunc(constraints, func(o vtab.Constraint) bool {
			return o.Usable && o.Column == c.Column && isLower(c.Op) && isUpper(o.Op)
		}) {
			break
		}
	}
	return column
}

// Open implements vtab.Table.
func (t *Table) Open() (vtab.Cursor, error) { return &cursor{table: t}, nil }

// Disconnect implements vtab.Table.
func (t *Table) Disconnect() error { return nil }

// Destroy implements vtab.Table.
func (t *Table) Destroy() error { return nil }

type cursor struct {
	table *Table
	rows  []int32 // those still to come
}

func (c *cursor) Filter(plan int, _ string, values []vtab.Value) error {
	c.rows = c.table.plans[plan].rows(c.table, values)
	return c.table.ctx.Err()
}

func (c *cursor) Next() error {
	c.rows = c.rows[1:]
	return nil
}

func (c *cursor) Eof() bool                        { return len(c.rows) == 0 } //nolint:revive // the driver's spelling
func (c *cursor) Column(i int) (vtab.Value, error) { return c.table.Cell(int(c.rows[0]), i), nil }
func (c *cursor) Rowid() (int64, error)            { return int64(c.rows[0]), nil }
func (c *cursor) Close() error                     { return nil }
