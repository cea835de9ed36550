package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rankbook/rankbook/analysis/query"
	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/internal/atomicfile"
	"github.com/rankbook/rankbook/internal/text"
)

func newQueryCommand() *cobra.Command {
	var in input
	var sql, output string
	var asJSON, list bool
	cmd := &cobra.Command{
		Use:   `query PATH... --sql "SELECT ..."`,
		Short: "Ask a job a question in SQL",
		Long: `Run one read-only query, in SQLite's dialect. The table events has every device
event, host every span of the hosts, and each result is a table too: --tables
lists them with their columns. Beside SQLite's functions there are
percentile(x, 99), median(x) and REGEXP. A column whose name ends in _ns is shown as a time.`,
		Example: `  rankbook query traces/ --sql "SELECT name, sum(duration_ns) AS time_ns FROM events GROUP BY 1 ORDER BY 2 DESC LIMIT 10"
  rankbook query traces/ --sql "SELECT * FROM events" -o events.parquet
  rankbook query --demo --tables`,
		RunE: func(cmd *cobra.Command, paths []string) error {
			write, err := tableWriter(cmd.Context(), output)
			if err != nil {
				return err
			}
			if asJSON && atomicfile.GuardOf(cmd.Context()).IsStdout(output) {
				return usagef("--json and -o %s would both print the rows; give one of them", output)
			}
			if !list {
				// A slip in the syntax must not cost the minutes that reading takes.
				if err := query.Check(cmd.Context(), sql); err != nil {
					return pointAt(cmd.ErrOrStderr(), sql, err)
				}
			}
			// The query would otherwise have the traces read a second time.
			in.options.AllHostSpans = regexp.MustCompile(`(?i)\b(from|join)\s+host\b`).MatchString(sql)
			job, err := in.open(cmd, paths)
			if err != nil {
				return err
			}
			if list {
				tables, err := query.Database{Job: job}.Describe(cmd.Context())
				if err == nil {
					_, err = fmt.Fprintln(cmd.OutOrStdout(), tables)
				}
				return err
			}
			var result *table.Table
			err = withProgress(cmd, func(ctx context.Context) (err error) {
				if result, err = query.Run(ctx, job, sql); err != nil || write == nil {
					return err
				}
				return atomicfile.Write(ctx, output, func(w io.Writer) error { return write(w, result) })
			})
			if err != nil {
				return pointAt(cmd.ErrOrStderr(), sql, err)
			}
			return showResult(cmd, result, asJSON, output)
		},
	}
	cmd.Flags().StringVar(&sql, "sql", "", "the `QUERY`")
	cmd.Flags().BoolVar(&list, "tables", false, "list the tables and their columns")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the rows as an array of objects")
	cmd.Flags().StringVarP(&output, "output", "o", "", "write the rows to `FILE`, whose name ends in .csv or .parquet; - prints CSV")
	cmd.MarkFlagsOneRequired("sql", "tables")
	for _, other := range []string{"sql", "json", "output"} {
		cmd.MarkFlagsMutuallyExclusive("tables", other)
	}
	in.declare(cmd)
	return cmd
}

// tableWriter returns what writes a file of that name, or nil for no name. A stream gets CSV.
func tableWriter(ctx context.Context, path string) (func(io.Writer, *table.Table) error, error) {
	switch ending := strings.ToLower(filepath.Ext(path)); {
	case ending == ".parquet":
		return query.WriteParquet, nil
	case ending == ".csv" || atomicfile.GuardOf(ctx).IsStream(path):
		return func(w io.Writer, t *table.Table) error { return t.WriteCSV(w) }, nil
	case path == "":
		return nil, nil
	}
	return nil, usagef("the output %s must end in .csv or .parquet", text.Clean(path))
}

func showResult(cmd *cobra.Command, result *table.Table, asJSON bool, output string) (err error) {
	// Rows as data have no room for the note, and it may say that some are missing.
	if result.Note != "" && (asJSON || output != "") {
		fmt.Fprintln(cmd.ErrOrStderr(), "note:", text.Clean(result.Note))
	}
	const mostRows = 1000
	switch out := cmd.OutOrStdout(); {
	case asJSON:
		return printJSON(out, result)
	case output != "":
		return sayWritten(cmd, output, fmt.Sprintf("wrote %s to %s", text.Plural(result.Len(), "row"), output))
	default:
		if result.Len() > mostRows {
			result.Note = strings.TrimSpace("--json and -o give all the rows. " + result.Note)
		}
		_, err = fmt.Fprintln(out, result.Text(mostRows))
	}
	return err
}

// pointAt shows where in the query a mistake is, and returns the error.
func pointAt(w io.Writer, sql string, err error) error {
	if mistake := (*query.Error)(nil); errors.As(err, &mistake) && mistake.Line > 0 {
		const context = 60
		line := []rune(strings.ReplaceAll(strings.TrimSuffix(strings.Split(sql, "\n")[mistake.Line-1], "\r"), "\t", " "))
		at := min(mistake.Column-1, len(line))
		before := text.Clean(string(line[max(0, at-context):at]))
		fmt.Fprintf(w, "  %s%s\n  %s^\n", before, text.Truncate(text.Clean(string(line[at:])), context), strings.Repeat(" ", text.Width(before)))
	}
	return err
}
