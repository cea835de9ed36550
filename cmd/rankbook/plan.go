package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rankbook/rankbook/analysis"
	"github.com/rankbook/rankbook/analysis/load"
	"github.com/rankbook/rankbook/analysis/plan"
)

func newPlanCommand() *cobra.Command {
	var request plan.Request
	var goal planFlags
	var runs []string
	var layouts string
	var recompute []string
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "plan --model config.json",
		Short: "Choose a layout, a size and a device for a model, and say whether it fits",
		Long: `Search the layouts of a model on each type of device, and give the best that
fits in memory and meets the goal: its step time, memory, cost and finish date
as ranges, and the settings for Megatron-LM and torchtitan. It needs only the
model's Hugging Face config.json. A few measured runs narrow the ranges.`,
		Example: `  rankbook plan --model config.json --device H100 --devices 64 --sequence 4096 --global-batch 256
  rankbook plan --model config.json --sequence 8192 --global-batch 1024 --total-tokens 2T --deadline 60d --price H100=2.50 --price B200=5
  rankbook plan --model config.json --runs measured.csv --layouts wanted.csv --json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if request.Inputs, err = goal.inputs(cmd, new(input)); err != nil {
				return err
			}
			if request.Inputs.Target.Model.Layers == 0 {
				return usageError{errors.New("give the model's config.json with --model")}
			}
			request.Model, request.Precision = request.Inputs.Target.Model, request.Inputs.Target.Precision
			for _, r := range recompute {
				request.Only.Recompute = append(request.Only.Recompute, plan.Recompute(strings.ToLower(r)))
			}
			for _, path := range runs {
				more, err := load.Runs(path)
				if err != nil {
					return err
				}
				request.Runs = append(request.Runs, more...)
			}
			if layouts != "" {
				if request.Layouts, err = load.Layouts(layouts); err != nil {
					return err
				}
			}
			result, err := analysis.Plan(cmd.Context(), request)
			if err != nil {
				return err
			}
			if asJSON {
				return printJSON(cmd.OutOrStdout(), result)
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), result)
			return err
		},
	}
	flags, only := cmd.Flags(), &request.Only
	flags.SortFlags = false
	goal.declareModel(cmd)
	flags.Var((*countValue)(&request.Sequence), "sequence", "tokens in one sequence")
	flags.Var((*countValue)(&request.GlobalBatch), "global-batch", "sequences in one step of the whole job")
	flags.StringSliceVar(&request.DeviceTypes, "device", nil, "a device's `NAME` or YAML file; may be repeated (default: those of the runs and prices, or some common ones)")
	flags.Var((*countValue)(&request.Devices), "devices", "plan for exactly this many devices")
	flags.Var((*countValue)(&request.MostDevices), "max-devices", "try sizes up to this many devices (default 4096)")
	flags.StringArrayVar(&runs, "runs", nil, "a CSV `FILE` of measured runs to fit the estimates to; may be repeated")
	flags.StringVar(&layouts, "layouts", "", "a CSV `FILE` of layouts to estimate row for row, in place of a search")
	goal.declareGoal(cmd)
	flags.Var((*numbersValue)(&only.TP), "tp", "try only these tensor-parallel sizes, such as 4,8")
	flags.Var((*numbersValue)(&only.CP), "cp", "try only these context-parallel sizes")
	flags.Var((*numbersValue)(&only.PP), "pp", "try only these pipeline sizes")
	flags.Var((*numbersValue)(&only.EP), "ep", "try only these expert-parallel sizes")
	flags.Var((*numbersValue)(&only.VirtualStages), "virtual-stages", "try only these numbers of chunks on a pipeline rank")
	flags.Var((*numbersValue)(&only.MicroBatch), "micro-batch", "try only these numbers of sequences in a microbatch")
	flags.Var((*numbersValue)(&only.ZeRO), "zero", "try only these ZeRO stages; 3 is FSDP")
	flags.StringSliceVar(&recompute, "recompute", nil, "try only this `LIST` of none, half and full")
	flags.BoolVar(&asJSON, "json", false, "print every figure as JSON")
	cmd.MarkFlagsMutuallyExclusive("devices", "max-devices")
	_ = cmd.RegisterFlagCompletionFunc("device", completeDevices) // fails only for a flag that is not there
	return cmd
}
