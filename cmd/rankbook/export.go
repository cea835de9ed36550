package main

import (
	"context"
	"fmt"
	"io"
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
			// Clocks are aligned better over all steps than over a few.
			options.Steps, in.options.Steps = in.options.Steps, nil
			job, err := in.open(cmd, paths)
			if err != nil {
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
			return sayWritten(cmd, output, output)
		},
	}
	cmd.Flags().StringVarP(&output, "output", "o", "", "the `FILE` to write, or - for standard output; a name ending in .gz is compressed")
	cmd.Flags().Var((*numbersValue)(&options.Ranks), "show", "write only these ranks, such as 0-3,8")
	_ = cmd.MarkFlagRequired("output") // fails only for a flag that is not there
	in.declare(cmd)
	return cmd
}

// warnIfHuge speaks up before a whole job is written that a browser is unlikely to hold.
func warnIfHuge(w io.Writer, job *analysis.Job, options analysis.ExportOptions) {
	const huge = 5_000_000
	if events := job.Inputs().Sum("events").Int(); events > huge && len(options.Ranks)+len(options.Steps) == 0 {
		fmt.Fprintf(w, "warning: Perfetto may not open %s events; choose fewer with --show and --steps\n", text.Integer(events))
	}
}
