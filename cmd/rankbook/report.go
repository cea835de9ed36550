package main

import (
	"cmp"
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rankbook/rankbook/reports"
)

func newReportCommand() *cobra.Command {
	var in input
	var options reports.Options
	var planned planFlags
	var dir string
	var formats []string
	cmd := &cobra.Command{
		Use:   "report PATH... -o DIR",
		Short: "Write the HTML, PDF and Excel reports of a job",
		Long: `Read a job's profiler traces and write report.html for an engineer, report.pdf
for a manager and report.xlsx for a capacity planner. PATH is any number of
files, folders and .zip or .tar.gz archives.`,
		Example: `  rankbook report traces/ -o out
  rankbook report traces/ -o out --price 2.50 --currency USD --step-time 2.1s
  rankbook report traces/ -o out --plan plan.yaml
  rankbook report --demo -o out --format pdf --title "Weekly review" --paper letter`,
		RunE: func(cmd *cobra.Command, paths []string) error {
			for _, f := range formats {
				options.Formats = append(options.Formats, reports.Format(strings.ToLower(strings.TrimSpace(f))))
			}
			var err error
			if options.Plan, err = planned.inputs(cmd, &in); err != nil {
				return err
			}
			if err := options.Check(); err != nil {
				return usageError{err}
			}
			reporting.Store(true)
			job, err := in.open(cmd, paths)
			if err != nil {
				return err
			}
			if options.Calibration, err = planned.complete(cmd, &in, job, &options.Plan); err != nil {
				return err
			}
			return writeReports(cmd, func(ctx context.Context) (reports.Written, error) { return options.Write(ctx, job, dir) })
		},
	}
	flags := cmd.Flags()
	flags.StringVarP(&dir, "output", "o", "", "the folder `DIR` for the reports, made if need be; with one --format, - is standard output")
	flags.StringSliceVar(&formats, "format", nil, "a `LIST` of html, pdf, xlsx and csv (default html,pdf,xlsx)")
	flags.StringVar(&options.Title, "title", "", "the reports' `TITLE`")
	flags.StringVar(&options.Paper, "paper", "", "the paper `SIZE`: A4 or Letter (default A4)")
	flags.StringVar(&options.Logo, "logo", "", "a PNG, JPEG or GIF `FILE` for the PDF's first page")
	flags.StringVar(&options.Font, "font", "", "a TrueType `FILE` for scripts that the PDF's font lacks, such as Chinese")
	_ = cmd.MarkFlagRequired("output") // fails only for a flag that is not there
	planned.declare(cmd)
	in.declare(cmd)
	return cmd
}

// writeReports runs write with a progress bar, and lists the files that it wrote.
func writeReports(cmd *cobra.Command, write func(context.Context) (reports.Written, error)) error {
	reporting.Store(true)
	var written reports.Written
	err := withProgress(cmd, func(ctx context.Context) (err error) {
		written, err = write(ctx)
		return err
	})
	printWarnings(cmd.ErrOrStderr(), written.Warnings)
	for _, file := range written.Files {
		err = cmp.Or(err, sayWritten(cmd, file, file))
	}
	return err
}
