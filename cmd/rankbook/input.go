package main

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/rankbook/rankbook/analysis"
	"github.com/rankbook/rankbook/analysis/device"
	"github.com/rankbook/rankbook/analysis/load"
	"github.com/rankbook/rankbook/internal/text"
)

// input holds the flags of every command that reads traces.
type input struct {
	options    load.Options
	demo       bool
	shapesFrom string
}

// declare adds the flags to a command that takes PATH... or --demo.
func (in *input) declare(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&in.demo, "demo", false, "use a built-in synthetic job in place of PATH")
	cmd.Args = func(_ *cobra.Command, paths []string) error {
		switch {
		case in.demo && len(paths) > 0:
			return usagef("give PATH or --demo, not both")
		case !in.demo && len(paths) == 0:
			return usagef("give a trace file, folder or archive, or --demo for a synthetic job")
		}
		return nil
	}
	in.declareOptions(cmd)
}

// declareOptions adds the flags other than --demo, and leaves the arguments to the command.
func (in *input) declareOptions(cmd *cobra.Command) {
	o, flags := &in.options, cmd.Flags()
	flags.SortFlags = false
	flags.Var((*countValue)(&o.TP), "tp", "tensor-parallel size (default: found from the traces)")
	flags.Var((*countValue)(&o.CP), "cp", "context-parallel size")
	flags.Var((*countValue)(&o.DP), "dp", "data-parallel size")
	flags.Var((*countValue)(&o.PP), "pp", "pipeline-parallel size")
	flags.Var((*countValue)(&o.EP), "ep", "expert-parallel size")
	flags.Var((*countValue)(&o.ETP), "etp", "tensor-parallel size of the experts; below --tp, --ep spans the tp ranks")
	flags.StringVar(&o.Order, "order", "", "the layout's `AXES`, fastest-varying first (default tp-cp-ep-dp-pp)")
	flags.StringVar(&o.Mesh, "mesh", "", "the layout as a device `MESH`, such as dp_replicate=2,dp_shard=4,tp=2")
	flags.StringVar(&o.Device, "device", "", "a device's `NAME` or YAML file (default: found from the traces)")
	flags.StringVar(&o.CommRules, "comm-rules", "", "a YAML `FILE` that names further communication kernels")
	flags.StringVar(&in.shapesFrom, "shapes-from", "", "the `PATH` of a capture of the same model without graphs, for the shapes of replayed kernels")
	flags.StringVar(&o.StepName, "step-name", "", "take each range of this `NAME` as a step (default: those marked, or else inferred)")
	flags.Var((*numbersValue)(&o.Steps), "steps", "only these steps, such as 10,12-14")
	flags.Var((*numbersValue)(&o.Ranks), "ranks", "only these ranks, such as 0-7,64")
	flags.Var((*durationValue)(&o.StepTime), "step-time", "the step time without the profiler, such as 850ms")
	flags.Var((*countValue)(&o.OneOffEvery), "one-off-every", "the capture's one-offs, such as a checkpoint, come once in so many steps")
	flags.Var((*amountValue)(&o.TokensPerStep), "tokens-per-step", "tokens in one step of the whole job")
	flags.Var((*amountValue)(&o.ModelFlops), "model-flops", "the model's flops in one step of the whole job, for MFU")
	flags.BoolVar(&o.Strict, "strict", false, "fail on any warning about the input")
	flags.Var((*countValue)(&o.Jobs), "jobs", "ranks to read at once (default: one for each core)")
	flags.Var((*sizeValue)(&o.Memory), "memory", "the most memory to use, such as 8GiB; a job that needs more is refused")
	_ = cmd.RegisterFlagCompletionFunc("device", completeDevices) // fails only for a flag that is not there
}

func completeDevices(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	var names []string
	for _, p := range device.All() {
		names = append(names, p.Name)
	}
	return names, cobra.ShellCompDirectiveDefault
}

// open reads and analyses the job, with a progress bar, and prints its warnings.
func (in *input) open(cmd *cobra.Command, paths []string) (*analysis.Job, error) {
	job, err := in.read(cmd, paths)
	if err != nil {
		return nil, err
	}
	printWarnings(cmd.ErrOrStderr(), job.Warnings())
	return job, nil
}

// read is open without the warnings.
func (in *input) read(cmd *cobra.Command, paths []string) (*analysis.Job, error) {
	limitMemory(cmd, in.options.Memory)
	var job *analysis.Job
	err := withProgress(cmd, func(ctx context.Context) (err error) {
		if in.shapesFrom != "" && in.options.ShapesFrom == nil {
			lender := load.Options{Options: analysis.Options{Device: in.options.Device, CommRules: in.options.CommRules}, Jobs: in.options.Jobs, Memory: in.options.Memory}
			if in.options.ShapesFrom, err = lender.Open(ctx, in.shapesFrom); err != nil {
				return fmt.Errorf("--shapes-from: %w", err)
			}
		}
		if in.demo {
			job, err = in.options.Demo(ctx)
		} else {
			job, err = in.options.Open(ctx, paths...)
		}
		return err
	})
	return job, err
}

func printWarnings(w io.Writer, warnings []string) {
	const most = 10
	for i, warning := range warnings {
		if i == most && len(warnings) > most+1 {
			fmt.Fprintf(w, "warning: and %d more, which 'analyze --json' and the workbook list\n", len(warnings)-most)
			return
		}
		fmt.Fprintln(w, "warning:", text.Clean(warning))
	}
}
