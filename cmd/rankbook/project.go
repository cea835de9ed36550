package main

import (
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rankbook/rankbook/analysis"
	"github.com/rankbook/rankbook/analysis/plan"
	"github.com/rankbook/rankbook/analysis/ranktree"
	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/internal/text"
)

// projected is what the project command prints.
type projected struct {
	*plan.Projection
	Memory   *table.Table   `json:"memory"`
	Capacity *plan.Capacity `json:"capacity"`
}

func newProjectCommand() *cobra.Command {
	var in input
	var planned planFlags
	var change plan.Target
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "project PATH...",
		Short: "Project a job onto other hardware, and plan devices, days and cost",
		Long: `Work out how fast a measured job would run on another device, in another layout
or after a what-if: low, expected and high, with the assumptions. With no
target, compare a range of scenarios. With a goal, a total or prices, also give
the devices, nodes, days and cost.`,
		Example: `  rankbook project --demo
  rankbook project traces/ --to MI300X --calibrate other-model-on-mi300x/
  rankbook project traces/ --to-layout tp=4,pp=2,dp=16 --microbatches 32
  rankbook project traces/ --tokens-per-step 4e6 --total-tokens 2T --deadline 60d --price 2.50
  rankbook project traces/ --plan plan.yaml --json`,
		RunE: func(cmd *cobra.Command, paths []string) error {
			inputs, err := planned.inputs(cmd, &in)
			if err != nil {
				return err
			}
			t := &inputs.Target
			t.Microbatches, t.Network, t.MemoryBandwidth = change.Microbatches, change.Network, change.MemoryBandwidth
			t.NoStragglers, t.PerfectOverlap = change.NoStragglers, change.PerfectOverlap
			t.GrowBatch = t.GrowBatch && t.Microbatches == 0
			job, err := in.open(cmd, paths)
			if err != nil {
				return err
			}
			calibration, err := planned.complete(cmd, &in, job, &inputs)
			if err != nil {
				return err
			}
			result, err := projectJob(cmd, job, inputs, calibration)
			if err != nil {
				return err
			}
			if asJSON {
				return printJSON(cmd.OutOrStdout(), result)
			}
			return result.print(cmd.OutOrStdout(), hasPlan(inputs))
		},
	}
	flags := cmd.Flags()
	flags.Var((*countValue)(&change.Microbatches), "microbatches", "each replica's microbatches in a step, of the measured size")
	flags.Var((*amountValue)(&change.Network), "network", "what if every link were this many times as fast, such as 2")
	flags.Var((*amountValue)(&change.MemoryBandwidth), "memory-bandwidth", "what if the device's memory were this many times as fast")
	flags.BoolVar(&change.NoStragglers, "no-stragglers", false, "what if no rank lagged")
	flags.BoolVar(&change.PerfectOverlap, "perfect-overlap", false, "what if computing hid every transfer that it can")
	flags.BoolVar(&asJSON, "json", false, "print every figure as JSON")
	planned.declare(cmd)
	cmd.MarkFlagsMutuallyExclusive("microbatches", "grow-batch")
	in.declare(cmd)
	return cmd
}

// hasPlan reports whether anything but a target was given.
func hasPlan(in plan.Inputs) bool {
	if in.Target = (plan.Target{}); len(in.Prices) == 0 {
		in.Prices = nil
	}
	return !reflect.ValueOf(in).IsZero()
}

// changesNothing reports whether a target only describes the capture.
func changesNothing(t plan.Target) bool {
	return t == plan.Target{MeasuredMicrobatches: t.MeasuredMicrobatches, GrowBatch: t.GrowBatch, Model: t.Model, Sequence: t.Sequence, Precision: t.Precision}
}

func projectJob(cmd *cobra.Command, job *analysis.Job, in plan.Inputs, calibration []*analysis.Job) (projected, error) {
	result := projected{Memory: job.Memory()}
	var err error
	if hasPlan(in) || changesNothing(in.Target) {
		if result.Capacity, err = job.Capacity(cmd.Context(), in, calibration...); err != nil {
			return result, err
		}
		// Traces from other devices have served their own scenarios.
		to := result.Capacity.Plan.Projection.To.Device
		calibration = slices.DeleteFunc(calibration, func(c *analysis.Job) bool { return c.Device().Name != to || to == job.Device().Name })
	}
	result.Projection, err = job.Project(in.Target, calibration...)
	return result, err
}

func (p projected) print(w io.Writer, planned bool) error {
	parts := []string{p.String(), memoryInBrief(p.Memory)}
	switch c := p.Capacity; {
	case planned:
		// The plan lists the cautions and assumptions of its own size.
		parts = []string{p.Table().String(), parts[1], c.String()}
	case c != nil:
		advice := c.Advice
		if len(c.LeftOut) > 0 {
			advice += " Left out: " + strings.Join(c.LeftOut, " ")
		}
		parts = append(parts, c.Brief().Text(len(c.Scenarios)), strings.Join(text.Wrap("", advice, 100), "\n"))
	}
	_, err := fmt.Fprintln(w, strings.Join(parts, "\n\n"))
	return err
}

// memoryInBrief lists the ranks with the least room.
func memoryInBrief(memory *table.Table) string {
	const most = 8
	recorded := memory.Filter(func(r table.Row) bool { return r.Value("allocated").Known() || r.Value("reserved").Known() })
	if recorded.Len() == 0 {
		return "Peak memory is unknown: " + memory.Row(0).Value("allocated").Reason() + "."
	}
	if memory.Len() > most {
		memory = memory.Sort("headroom", "rank")
		memory.Title += ", least headroom first"
	}
	return memory.Text(most)
}

// layoutValue is some of a layout's sizes, as in "tp=4,pp=2".
type layoutValue ranktree.Sizes

func (v *layoutValue) Type() string   { return "SIZES" }
func (v *layoutValue) String() string { return "" }

func (v *layoutValue) Set(s string) error {
	sizes := map[string]*int{"tp": &v.TP, "cp": &v.CP, "dp": &v.DP, "pp": &v.PP, "ep": &v.EP}
	for part := range strings.SplitSeq(strings.ToLower(s), ",") {
		name, value, _ := strings.Cut(part, "=")
		name = strings.TrimSpace(name)
		switch size, ok := sizes[name]; {
		case !ok:
			return errors.New("give sizes for any of tp, cp, dp, pp and ep, such as tp=4,pp=2,dp=16")
		case *size != 0:
			return fmt.Errorf("%s is given twice; give it once", name)
		case (*countValue)(size).Set(strings.TrimSpace(value)) != nil:
			return fmt.Errorf("give %s a whole number of 1 or more, such as %s=2", name, name)
		}
	}
	return nil
}
