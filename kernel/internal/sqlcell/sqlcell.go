// Package sqlcell runs %%sql and %tables in the worker. The first such cell
// links it, and SQLite with it; later ones reach it through rt.SQL, and so stay quick.
package sqlcell

import (
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rankbook/rankbook/analysis"
	"github.com/rankbook/rankbook/analysis/query"
	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/kernel/internal/rt"
)

func init() { rt.SQL.Query, rt.SQL.Tables = run, describe }

// database sorts a notebook's variables, given as names and values in turn.
// The job is the one named job, or the only one.
func database(variables []any) (d query.Database, args []any) {
	d.Jobs, d.Tables = map[string]*analysis.Job{}, map[string]*table.Table{}
	for pair := range slices.Chunk(variables, 2) {
		switch name, _ := pair[0].(string); value := pair[1].(type) {
		case *analysis.Job:
			d.Jobs[name] = value
		case *table.Table:
			d.Tables[name] = value
		default:
			args = append(args, sql.Named(name, value))
		}
	}
	if d.Job = d.Jobs["job"]; len(d.Jobs) == 1 {
		d.Job = slices.Collect(maps.Values(d.Jobs))[0]
	}
	maps.DeleteFunc(d.Jobs, func(_ string, job *analysis.Job) bool { return job == nil })
	return d, args
}

func run(text string, variables ...any) any {
	d, args := database(variables)
	result, err := d.Run(*rt.Host.Context(), text, args...)
	if mistake := (*query.Error)(nil); errors.As(err, &mistake) && strings.HasPrefix(mistake.Message, "no such table") {
		for pair := range slices.Chunk(variables, 2) {
			if job, ok := pair[1].(*analysis.Job); ok && job == nil {
				mistake.Message += fmt.Sprintf("; %s is nil, as no job was loaded into it, so it has no tables", pair[0])
			}
		}
	}
	failOn(err)
	return result
}

func describe(tables string, variables ...any) any {
	d, _ := database(variables)
	text, err := d.Describe(*rt.Host.Context(), strings.Fields(tables)...)
	failOn(err)
	return text
}

func failOn(err error) {
	if mistake := (*query.Error)(nil); errors.As(err, &mistake) {
		panic(rt.Failure{Name: "SQLError", Message: mistake.Message, Line: mistake.Line, Column: mistake.Column})
	}
	if err != nil {
		panic(rt.Failure{Name: "Error", Message: err.Error()})
	}
}
