package main

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rankbook/rankbook/analysis/synth"
	"github.com/rankbook/rankbook/internal/text"
)

func newSynthCommand() *cobra.Command {
	var flags synthFlags
	cmd := &cobra.Command{
		Use:   "synth -o DIR",
		Short: "Write the traces of a synthetic job, with its right answers",
		Long: `Simulate a transformer training job and write the traces that a profiler would
have left, labelled synthetic. DIR/truth.json holds the right answers: every
rank's figures, and the cause, place and cost of each planted fault.

With no flag that shapes the job, it is the one that --demo reads. Any such flag
starts from a healthy job of one rank instead. A synthetic job already in DIR is
replaced.`,
		Example: `  rankbook synth -o demo
  rankbook synth -o job --tp 2 --dp 4 --pp 2 --slow-rank 5:1.3
  rankbook synth -o moe --format ascend --tp 2 --cp 2 --dp 4 --ep 4 --mc2
  rankbook synth -o big --tp 8 --dp 16 --pp 8 --gzip --ranks 0-7,512`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := flags.config()
			if err != nil {
				return usageError{err}
			}
			job, err := synth.Plan(cmd.Context(), cfg)
			if err != nil {
				return usageError{err}
			}
			if err := withProgress(cmd, func(ctx context.Context) error { return job.Write(ctx, flags.dir) }); err != nil {
				return err
			}
			describeSynthetic(cmd.OutOrStdout(), job.Truth, flags.dir)
			return nil
		},
	}
	flags.declare(cmd)
	return cmd
}

func describeSynthetic(w io.Writer, t *synth.Truth, dir string) {
	c := t.Config
	layout := fmt.Sprintf("tp %d x cp %d x dp %d x pp %d", c.TP, c.CP, c.DP, c.PP)
	if c.EP > 1 {
		layout += fmt.Sprintf(", ep %d", c.EP)
	}
	if c.ETP != c.TP {
		layout += fmt.Sprintf(", etp %d", c.ETP)
	}
	fmt.Fprintf(w, "Wrote %d of %d ranks of a synthetic job, and truth.json, to %s\n", len(t.Ranks), t.World, dir)
	fmt.Fprintf(w, "  %s on %s; %d steps of %s\n", layout, t.Device, c.Steps, text.Duration(t.Step.Median))
	for _, o := range t.OneOffs {
		place := "all ranks"
		if len(o.Ranks) == 1 {
			place = fmt.Sprint("rank ", o.Ranks[0])
		}
		fmt.Fprintf(w, "  one-off: %s of %s on %s, in step %d\n", o.Cause, text.Duration(o.Time), place, o.Step)
	}
	for _, f := range t.Faults {
		place := "all ranks"
		switch {
		case f.Cause == synth.HeavyStage:
			place = fmt.Sprint("stage ", f.Stage)
		case len(f.Ranks) == 1:
			place = fmt.Sprint("rank ", f.Ranks[0])
		}
		fmt.Fprintf(w, "  planted: %s on %s, which costs %s a step\n", strings.TrimSpace(string(f.Cause)+" "+f.Dimension), place, text.Duration(f.Saving))
	}
}
