package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/rankbook/rankbook/analysis/load"
	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/internal/runs"
	"github.com/rankbook/rankbook/internal/text"
	"github.com/rankbook/rankbook/reports"
)

// compareRuns lays runs side by side, and returns the change in step time from the first to the last.
func compareRuns(cmd *cobra.Command, options load.Options, paths []string, asJSON bool, dir string) (change table.Maybe[float64], err error) {
	var t *table.Table
	err = withProgress(cmd, func(ctx context.Context) (err error) {
		t, err = options.CompareRuns(ctx, paths...)
		return err
	})
	if err != nil {
		return change, err
	}
	if out := cmd.OutOrStdout(); asJSON {
		if t.Note != "" {
			fmt.Fprintln(cmd.ErrOrStderr(), "note:", text.Clean(t.Note))
		}
		err = printJSON(out, t)
		cmd.SetOut(cmd.ErrOrStderr()) // standard output must hold the JSON alone
	} else {
		_, err = fmt.Fprintln(out, runs.Headline(t).Text(t.Len()))
		if lines := runs.ByLine(t); lines.Len() > 0 {
			fmt.Fprintf(out, "\n%s\n", lines.Text(lines.Len()))
		}
	}
	if err == nil && dir != "" {
		err = writeReports(cmd, func(ctx context.Context) (reports.Written, error) { return reports.WriteRuns(ctx, t, dir) })
	}
	if last := t.Row(t.Len() - 1).Value("change"); last.Known() {
		change = table.Known(last.Float())
	}
	return change, err
}
