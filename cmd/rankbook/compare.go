package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rankbook/rankbook/analysis"
	"github.com/rankbook/rankbook/analysis/diagnose"
	"github.com/rankbook/rankbook/analysis/load"
	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/internal/text"
	"github.com/rankbook/rankbook/reports"
)

func newCompareCommand() *cobra.Command {
	var in input
	var asJSON bool
	var dir string
	var limit percentValue
	cmd := &cobra.Command{
		Use:   "compare RUN...",
		Short: "Explain the change in step time between two runs, or lay many side by side",
		Long: `Account for the change in step time between two runs by bound, dimension, stage
and operator. Each account adds up to the whole change. A RUN is a file, a
folder or an archive; the runs may differ in device and size. The flags that say
how to read traces apply to all.

More than two runs give a table of their step times, MFU and accounts. So does a
RUN that is the saved output of 'analyze --json'.`,
		Example: `  rankbook compare monday/ tuesday/ -o out/
  rankbook compare baseline/ candidate/ --fail-over 5% --json
  rankbook compare nightly/*.json -o out/`,
		Args: func(_ *cobra.Command, paths []string) error {
			if len(paths) < 2 {
				return usagef("give two runs or more, each as one file, folder or archive")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, paths []string) error {
			if in.options.StepTime > 0 {
				return usagef("--step-time cannot hold for several runs; leave it out")
			}
			checkLimit := func(change table.Maybe[float64]) error {
				switch {
				case !cmd.Flags().Changed("fail-over"):
				case !change.Known:
					return errors.New("a run has no steps, and may hold other work, so the limit cannot be checked; mark the steps, or give --step-name")
				case change.Value > float64(limit)/100+1e-12:
					return fmt.Errorf("the step got slower by %s, which is over the limit of %s%%", text.Percent(change.Value), &limit)
				}
				return nil
			}
			if len(paths) > 2 || slices.ContainsFunc(paths, load.IsSavedRun) {
				limitMemory(cmd, in.options.Memory)
				change, err := compareRuns(cmd, in.options, paths, asJSON, dir)
				return cmp.Or(err, checkLimit(change))
			}
			var jobs [2]*analysis.Job
			for i, path := range paths {
				var err error
				if jobs[i], err = in.read(cmd, []string{path}); err != nil {
					return err
				}
				warnings := jobs[i].Warnings()
				for n := range warnings {
					warnings[n] = []string{"before: ", "after: "}[i] + warnings[n]
				}
				printWarnings(cmd.ErrOrStderr(), warnings)
			}
			c, err := analysis.Compare(jobs[0], jobs[1])
			if err != nil {
				return err
			}
			if err := showComparison(cmd, c, asJSON, dir); err != nil {
				return err
			}
			return checkLimit(table.Maybe[float64]{Value: c.Share, Known: !c.UnequalWork})
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print every figure as JSON")
	cmd.Flags().StringVarP(&dir, "output", "o", "", "also write compare.html, .pdf and .xlsx (for many runs, .html and .csv) in the folder `DIR`")
	cmd.Flags().Var(&limit, "fail-over", "exit with 1 if the last run's step is slower than the first's by more than this, such as 5%")
	in.declareOptions(cmd)
	for _, ofOneRun := range []string{"step-time", "tokens-per-step"} {
		_ = cmd.Flags().MarkHidden(ofOneRun) // fails only for a flag that is not there
	}
	return cmd
}

func showComparison(cmd *cobra.Command, c *diagnose.Comparison, asJSON bool, dir string) (err error) {
	out := cmd.OutOrStdout()
	if asJSON {
		err = printJSON(out, c)
	} else {
		_, err = fmt.Fprintln(out, c)
	}
	if err != nil || dir == "" {
		return err
	}
	if asJSON {
		// Standard output must hold the JSON alone.
		cmd.SetOut(cmd.ErrOrStderr())
	} else {
		fmt.Fprintln(out)
	}
	return writeReports(cmd, func(ctx context.Context) (reports.Written, error) { return reports.WriteComparison(ctx, c, dir) })
}

// percentValue is a flag in percent, with or without the sign.
type percentValue float64

func (v *percentValue) Type() string   { return "PERCENT" }
func (v *percentValue) String() string { return strconv.FormatFloat(float64(*v), 'g', -1, 64) }

func (v *percentValue) Set(s string) error {
	digits, signed := strings.CutSuffix(strings.TrimSpace(s), "%")
	n, err := strconv.ParseFloat(strings.TrimSpace(digits), 64)
	switch {
	case err != nil || !(n >= 0) || math.IsInf(n, 0):
		return errors.New("give a percentage of 0 or more, such as 5%")
	case !signed && n > 0 && n < 1:
		return fmt.Errorf("that could mean %s%% or %s%%; add the percent sign", digits, strconv.FormatFloat(100*n, 'g', 6, 64))
	}
	*v = percentValue(n)
	return nil
}
