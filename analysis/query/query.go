// Package query answers SQL about a job, in SQLite's dialect. A query only reads.
//
//	query.Run(ctx, job, `SELECT module, sum(duration_ns) AS time_ns FROM events GROUP BY 1 ORDER BY 2 DESC`)
//
// The table events has a row for each device event, and host one for each span
// of the hosts. Every result of a job is a table too, named as its method in
// snake_case: operators, step_bounds. Columns are named as in CSV, with the unit
// after times and rates, and what is unknown is null. Database.Describe lists them all.
//
// Beside SQLite's functions there are percentile(x, 99), percentile_cont(x, 0.99),
// median(x) and x REGEXP 'pattern'.
package query

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rankbook/rankbook/analysis"
	"github.com/rankbook/rankbook/analysis/internal/relation"
	"github.com/rankbook/rankbook/analysis/query/internal/engine"
	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/internal/text"
)

// Run answers one query about a job. The arguments take the places of its
// question marks, or of :name for a sql.Named one. Pass a name from a trace
// that way, and never paste it into the query.
func Run(ctx context.Context, job *analysis.Job, sql string, args ...any) (*table.Table, error) {
	return Database{Job: job}.Run(ctx, sql, args...)
}

// Database is what a query can name. Any field may be left out.
type Database struct {
	// Job gives the tables events, host, operators and so on.
	Job *analysis.Job
	// Jobs gives the same tables under each key and an underscore, as in before_events.
	Jobs map[string]*analysis.Job
	// Tables are the caller's own. One hides a job's table of the same name.
	Tables map[string]*table.Table
}

// source is a table that a query can name.
type source struct {
	relation.Named
	job *analysis.Job // nil for one of the caller's own
}

// sources lists the tables, each before any that it hides.
func (d Database) sources() []source {
	var all []source
	for _, name := range slices.Sorted(maps.Keys(d.Tables)) {
		if t := d.Tables[name]; t != nil {
			all = append(all, source{Named: relation.OfTable(name, func() *table.Table { return t })})
		}
	}
	add := func(prefix string, job *analysis.Job) {
		if job == nil {
			return
		}
		for _, r := range relations(job) {
			r.Name = prefix + r.Name
			all = append(all, source{r, job})
		}
	}
	add("", d.Job)
	for _, name := range slices.Sorted(maps.Keys(d.Jobs)) {
		add(name+"_", d.Jobs[name])
	}
	return all
}

// find returns the place of the table with that name. SQL takes any letter case, but the exact one comes first.
func find(sources []source, name string) int {
	if at := slices.IndexFunc(sources, func(s source) bool { return s.Name == name }); at >= 0 {
		return at
	}
	return slices.IndexFunc(sources, func(s source) bool { return strings.EqualFold(s.Name, name) })
}

// Run answers one query, as the function Run does. A mistake in it is an *Error.
// A result has at most 10 million rows and 50 million values.
func (d Database) Run(ctx context.Context, sql string, args ...any) (*table.Table, error) {
	s, err := parse(sql)
	if err != nil {
		return nil, err
	}
	db, err := engine.Open(ctx)
	if err != nil {
		return nil, err
	}
	defer db.Close()
	r := &run{Database: d, statement: s, db: db, sources: d.sources()}
	columns, err := r.compile(ctx)
	if err != nil {
		return nil, cmp.Or(ctx.Err(), err)
	}
	if err := r.bind(args); err != nil {
		return nil, err
	}
	result, err := r.collect(columns)
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case errors.Is(err, engine.ErrTooLarge):
		return nil, &Error{Message: fmt.Sprintf("the result has over %s rows or %s values; group it, or ask for fewer rows or columns",
			text.Integer(engine.MostRows), text.Integer(engine.MostValues))}
	case err != nil && isRefusal(err.Error()):
		return nil, r.explain(err.Error())
	case err != nil:
		return nil, &Error{Message: text.Clean(err.Error())}
	}
	return result, nil
}

// Check returns what is wrong with a query's syntax, which takes no job to tell.
func Check(ctx context.Context, sql string) error {
	s, err := parse(sql)
	if err != nil {
		return err
	}
	db, err := engine.Open(ctx)
	if err != nil {
		return err
	}
	defer db.Close()
	if _, err := db.Check(s.body); err != nil && (aboutSyntax.MatchString(err.Error()) || err.Error() == incomplete) {
		return (&run{statement: s, db: db}).explain(err.Error())
	}
	return nil
}

// run is one query on its way.
type run struct {
	Database
	*statement
	db      *engine.Database
	sources []source
	args    []any // as SQLite takes them
	notes   []string
}

// compile adds each table that SQLite misses, so that only those named are built.
func (r *run) compile(ctx context.Context) ([]engine.Column, error) {
	for {
		columns, err := r.db.Check(r.body)
		if err == nil {
			return columns, r.checkConditions()
		}
		name, missing := strings.CutPrefix(err.Error(), "no such table: ")
		at := find(r.sources, name)
		if !missing || at < 0 {
			return nil, r.explain(err.Error())
		}
		if err := r.add(ctx, at); err != nil {
			return nil, err
		}
	}
}

func (r *run) add(ctx context.Context, at int) error {
	s := r.sources[at]
	rows, err := s.Open(ctx)
	if err == nil {
		err = r.db.Add(s.Name, rows)
	}
	if err != nil {
		return fmt.Errorf("table %s: %w", s.Name, err)
	}
	if s.job == nil && slices.ContainsFunc(r.sources, func(o source) bool { return o.job != nil && strings.EqualFold(o.Name, s.Name) }) {
		note := s.Name + " is your own table, which hides the job's"
		for _, key := range slices.Sorted(maps.Keys(r.Jobs)) {
			if r.Jobs[key] == r.Job {
				note += "; that is " + key + "_" + s.Name
				break
			}
		}
		r.note(note + ".")
	}
	if s.job != nil && s.job.Synthetic() {
		r.note("The job is synthetic.")
	}
	r.note(rows.Note)
	return nil
}

func (r *run) note(sentence string) {
	if sentence != "" && !slices.Contains(r.notes, sentence) {
		r.notes = append(r.notes, sentence)
	}
}
