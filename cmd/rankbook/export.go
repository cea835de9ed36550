package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/spf13/cobra"

	"github.com/rankbook/rankbook/analysis"
	"github.com/rankbook/rankbook/internal/atomicfile"
	"github.com/rankbook/rankbook/internal/text"
)

func newExportCommand() *cobra.Command {
	var in input
	var options analysis.ExportOptions
	var output string
	cmd := &cobra.Command{
		Use:   "export PATH... -o FILE",
		Short: "Write ranks and steps as one clock-aligned trace for Perfetto",
		Long: `Write a job's device events as one trace that Perfetto opens, with the ranks'
clocks aligned and each step's critical path on a track of its own.

--ranks reads only the ranks given, so the path stays among them. --show reads
all, finds the path across all, and writes the ranks given.`,
		Example: `  rankbook export traces/ -o job.json
  rankbook export traces/ --steps 12 --show 0,8,16 -o step12.json.gz`,
		RunE: func(cmd *cobra.Command, paths []string) error {
			if err := checkNotAnInput(output, paths); err != nil {
				return err
			}
			// Clocks are aligned better over all steps than over a few.
			options.Steps, in.options.Steps = in.options.Steps, nil
			job, err := in.open(cmd, paths)
			if err != nil {
				return err
			}
			if err := checkNotAnInput(output, inputFiles(job)); err != nil {
				return err
			}
			warnIfHuge(cmd.ErrOrStderr(), job, options)
			err = withProgress(cmd, func(ctx context.Context) error {
				return atomicfile.Write(ctx, output, func(w io.Writer) error {
					if !strings.HasSuffix(output, ".gz") {
						return job.Export(ctx, w, options)
					}
					packed := gzip.NewWriter(w)
					if err := job.Export(ctx, packed, options); err != nil {
						return err
					}
					return packed.Close()
				})
			})
			if err != nil {
				return err
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), text.Clean(output))
			return err
		},
	}
	cmd.Flags().StringVarP(&output, "output", "o", "", "the `FILE` to write; a name ending in .gz is compressed")
	cmd.Flags().Var((*numbersValue)(&options.Ranks), "show", "write only these ranks, such as 0-3,8")
	_ = cmd.MarkFlagRequired("output") // fails only for a flag that is not there
	in.declare(cmd)
	return cmd
}

func inputFiles(job *analysis.Job) []string {
	var files []string
	for row := range job.Inputs().Rows() {
		files = append(files, strings.Split(row.Text("files"), "; ")...)
	}
	return files
}

// warnIfHuge speaks up before a whole job is written that a browser is unlikely to hold.
func warnIfHuge(w io.Writer, job *analysis.Job, options analysis.ExportOptions) {
	const huge = 5_000_000
	if events := job.Inputs().Sum("events").Int(); events > huge && len(options.Ranks)+len(options.Steps) == 0 {
		fmt.Fprintf(w, "warning: Perfetto may not open %s events; choose fewer with --show and --steps\n", text.Integer(events))
	}
}

// checkNotAnInput refuses to write over a trace that is to be read.
func checkNotAnInput(output string, paths []string) error {
	target, err := os.Stat(output)
	if err != nil {
		return nil //nolint:nilerr // nothing is there to lose, and writing reports any other fault
	}
	if target.IsDir() {
		return usagef("%s is a folder; give -o the name of a file, such as job.json", text.Clean(output))
	}
	for _, path := range paths {
		if source, err := os.Stat(path); err == nil && os.SameFile(source, target) {
			return usagef("%s is one of the traces; give -o another name", text.Clean(output))
		}
	}
	return nil
}
