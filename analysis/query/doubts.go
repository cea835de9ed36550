package query

import (
	"database/sql"
	"slices"
	"strings"

	"github.com/rankbook/rankbook/analysis/query/internal/engine"
	"github.com/rankbook/rankbook/analysis/table"
)

// Some slips are valid SQL, and answer with no rows or a count of zero.

// whatIsAbsent names an empty table, or a value that the query asks for and its column never has.
func (r *run) whatIsAbsent(empty bool) string {
	for _, t := range r.db.Tables {
		if t.Len == 0 {
			return "The table " + t.Name + " has no rows."
		}
	}
	var words []string
	for i := range r.tokens {
		words = append(words, strings.Trim(r.word(i), "'"))
	}
	for _, arg := range r.args {
		if named, ok := arg.(sql.NamedArg); ok {
			arg = named.Value
		}
		words = append(words, cellOf(arg).String())
	}
	for _, t := range r.db.Tables {
		for _, sought := range t.Sought {
			// A value that the query does not spell may be a join's, and need have no partner.
			if spelt := slices.Contains(words, cellOf(sought.Value).String()); sought.Value != nil && (spelt || empty && len(r.db.Tables) == 1) {
				if why := lacks(t, sought); why != "" {
					return why
				}
			}
		}
	}
	switch {
	case slices.Contains(words, "sqlite_master") || slices.Contains(words, "sqlite_schema"):
		return "A table exists only in a query that names it; %tables, 'rankbook query --tables' and Database.Describe list them."
	case empty:
		return "No row meets the query's conditions."
	}
	return ""
}

// lacks says what a column has, if that is not the value sought.
func lacks(t *engine.Table, sought engine.Sought) string {
	column := t.Columns[sought.Column]
	values, held := table.New("", column), map[any]bool{}
	for row := range t.Len {
		switch v := t.Cell(row, sought.Column); {
		case v == sought.Value:
			return ""
		case !held[v]:
			held[v] = true
			values.Add(v)
		}
	}
	if none := values.Where(column.Name, sought.Value); none.Len() == 0 {
		return "In " + t.Name + ", n" + none.Note[1:]
	}
	return ""
}

// checkConditions refuses WHERE complete, which SQLite would take as false for the text 'yes'.
func (r *run) checkConditions() error {
	is := func(i int, words ...string) bool {
		return i >= 0 && i < len(r.tokens) && slices.Contains(words, strings.ToLower(r.word(i)))
	}
	for i, token := range r.tokens {
		before := i - 1
		if is(before, ".") {
			before -= 2
		}
		condition := is(before, "where", "and", "or", "not", "when", "on", "having") || is(before, "(") && is(before-1, "sum", "avg", "iif")
		if !condition || is(i+1, "=", "!", "<", ">", ".", "is", "in", "not", "like", "glob", "regexp") {
			continue
		}
		for _, t := range r.db.Tables {
			if at := slices.Index(t.Names, r.word(i)); at >= 0 && t.Len > 0 && (t.Cell(0, at) == "yes" || t.Cell(0, at) == "no") {
				return r.errorAt(token[0], r.word(i)+" holds the texts 'yes' and 'no'; write "+r.word(i)+" = 'yes'")
			}
		}
	}
	return nil
}
