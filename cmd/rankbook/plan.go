package main

import (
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
	var in input
	var runs []string
	var layouts string
	var recompute []string
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "plan [TRACE...] --model config.json",
		Short: "Choose a layout, a size and a device for a model, and say whether it fits",
		Long: `Search the layouts of a model on each type of device, and give the best that
fits in memory and meets the goal: its step time, memory, cost and finish date
as ranges, and the settings for Megatron-LM and torchtitan. It needs only the
model's Hugging Face config.json. A few measured runs narrow the ranges. So does
a trace, which also gives the batch and, where its shapes show them, the sizes.`,
		Example: `  rankbook plan --model config.json --device H100 --devices 64 --sequence 4096 --global-batch 256
  rankbook plan --model config.json --sequence 8192 --global-batch 1024 --total-tokens 2T --deadline 60d --price H100=2.50 --price B200=5
  rankbook plan --model config.json --runs measured.csv --layouts wanted.csv --json
  rankbook plan traces/ --device H100 --device B200 --devices 256`,
		RunE: func(cmd *cobra.Command, paths []string) (err error) {
			if request.Inputs, err = goal.inputs(cmd, &in); err != nil {
				return err
			}
			traced := len(paths) > 0 || in.demo
			switch {
			case in.demo && len(paths) > 0:
				return usagef("give TRACE or --demo, not both")
			case !traced && goal.model == "":
				return usagef("give the model's config.json with --model, or a trace of it")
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
			answer := analysis.Plan
			if traced {
				job, err := in.open(cmd, paths)
				if err != nil {
					return err
				}
				answer = job.Plan
			}
			result, err := answer(cmd.Context(), request)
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
	flags.BoolVar(&in.demo, "demo", false, "use a built-in synthetic job in place of TRACE")
	flags.Var((*tracedLayout)(&in.options), "traced-layout", "the trace's sizes, such as tp=4,pp=2, if it does not show them")
	flags.StringVar(&in.options.Device, "traced-device", "", "the trace's device, by `NAME` or YAML file, if it does not show it")
	goal.declareInput(cmd, "measured-microbatches", "N", "each replica's microbatches in a step of the trace, if it does not show them")
	flags.Var((*amountValue)(&in.options.TokensPerStep), "tokens-per-step", "tokens in one step of the trace, if it has no shapes")
	flags.Var((*durationValue)(&in.options.StepTime), "step-time", "the trace's step time without the profiler, such as 850ms")
	flags.BoolVar(&asJSON, "json", false, "print every figure as JSON")
	cmd.MarkFlagsMutuallyExclusive("devices", "max-devices")
	_ = cmd.RegisterFlagCompletionFunc("device", completeDevices) // fails only for a flag that is not there
	return cmd
}

// tracedLayout gives the layout of a trace, since plan's own --tp and --pp limit the search.
type tracedLayout load.Options

func (v *tracedLayout) Type() string   { return "SIZES" }
func (v *tracedLayout) String() string { return "" }

func (v *tracedLayout) Set(s string) error {
	var sizes layoutValue
	err := sizes.Set(s)
	v.TP, v.CP, v.DP, v.PP, v.EP = sizes.TP, sizes.CP, sizes.DP, sizes.PP, sizes.EP
	return err
}
