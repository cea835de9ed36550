package query

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rankbook/rankbook/analysis"
	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/internal/text"
)

// Describe lists the tables with their columns, as text. Given the names of
// some tables, it lists those with the meaning of each column.
func (d Database) Describe(ctx context.Context, tables ...string) (string, error) {
	const width = 110
	all := d.sources()
	var lines []string
	for _, name := range tables {
		at := find(all, name)
		if at < 0 {
			return "", &Error{Message: "no such table: " + text.Clean(name) + (&run{Database: d, sources: all}).suggest("no such table", name)}
		}
		columns, err := all[at].columns(ctx)
		if err != nil {
			return "", err
		}
		lines = append(lines, text.Clean(all[at].Name))
		for _, c := range columns {
			lines = append(lines, text.Wrap(fmt.Sprintf("  %-24s ", text.Truncate(text.Clean(c.Key()), 60)), c.Help, width)...)
		}
	}
	if len(tables) == 0 {
		// Every job has the same tables, so those of one are enough.
		one := Database{Job: d.Job, Tables: d.Tables}
		keys := slices.Sorted(maps.Keys(d.Jobs))
		if d.Job == nil && len(keys) > 0 {
			one.Jobs = map[string]*analysis.Job{keys[0]: d.Jobs[keys[0]]}
		}
		all = one.sources()
		for at, s := range all {
			if find(all, s.Name) != at {
				continue
			}
			columns, err := s.columns(ctx)
			if err != nil {
				return "", err
			}
			names := make([]string, len(columns))
			for i, c := range columns {
				names[i] = c.Key()
			}
			lines = append(lines, text.Wrap(fmt.Sprintf("%-22s ", text.Truncate(text.Clean(s.Name), 60)), strings.Join(names, ", "), width)...)
		}
		if len(keys) > 1 {
			lines = append(lines, text.Wrap("", "Each job has these tables under its own name: "+strings.Join(keys, "_events, ")+"_events and so on.", width)...)
		}
	}
	for i := range lines {
		lines[i] = strings.TrimRight(lines[i], " ")
	}
	if len(lines) == 0 {
		return "There are no tables, as no job is loaded.", nil
	}
	return strings.Join(lines, "\n"), nil
}

func (s source) columns(ctx context.Context) ([]table.Column, error) {
	if err := ctx.Err(); s.Columns != nil || err != nil {
		return s.Columns, err
	}
	rows, err := s.Open(ctx)
	if err != nil {
		return nil, err
	}
	return rows.Columns, nil
}
