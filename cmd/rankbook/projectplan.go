package main

import (
	"errors"
	"maps"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rankbook/rankbook/analysis"
	"github.com/rankbook/rankbook/analysis/device"
	"github.com/rankbook/rankbook/analysis/plan"
)

// planFlags holds the flags of a capacity plan, which plan, project and report share.
type planFlags struct {
	file      string
	model     string
	calibrate []string
	growBatch bool
	layout    layoutValue
	// typed holds the other flags in order. They are applied over the file.
	typed []planSetting
}

type planSetting struct{ key, value string }

// planValue is a flag that sets one of a plan's inputs, as the key of a plan file does.
type planValue struct {
	flags     *planFlags
	key, kind string
}

func (v planValue) Type() string   { return v.kind }
func (v planValue) String() string { return "" }

func (v planValue) Set(s string) error {
	v.flags.typed = append(v.flags.typed, planSetting{v.key, s})
	return new(plan.Inputs).Set(v.key, s)
}

// typed returns what the flag was given, such as the name of a device's file.
func (v planValue) typed() (values []string) {
	for _, s := range v.flags.typed {
		if s.key == v.key {
			values = append(values, s.value)
		}
	}
	return values
}

func (p *planFlags) declareInput(cmd *cobra.Command, name, kind, usage string) {
	cmd.Flags().Var(planValue{p, strings.ReplaceAll(name, "-", "_"), kind}, name, usage)
}

// declare adds the flags of a plan that starts from a trace.
func (p *planFlags) declare(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.Var(planValue{p, "target_device", "DEVICE"}, "to", "the target device's name or YAML file")
	flags.Var(&p.layout, "to-layout", "the target sizes, such as tp=4,pp=2,dp=16 (default: as measured)")
	flags.BoolVar(&p.growBatch, "grow-batch", false, "each replica keeps its batch (default: the global batch is held fixed)")
	p.declareInput(cmd, "measured-microbatches", "N", "each replica's microbatches in a step, if the capture does not show them")
	flags.StringArrayVar(&p.calibrate, "calibrate", nil, "any real `TRACE` on a target device, to take its efficiencies from; may be repeated")
	p.declareModel(cmd)
	p.declareInput(cmd, "sequence", "N", "tokens in one sequence, if the capture's shapes do not show them")
	p.declareInput(cmd, "samples-per-step", "NUMBER", "samples in one step of the whole job, in place of tokens")
	p.declareInput(cmd, "total-samples", "NUMBER", "samples to train on")
	p.declareGoal(cmd)
	_ = cmd.RegisterFlagCompletionFunc("to", completeDevices) // fails only for a flag that is not there
}

func (p *planFlags) declareModel(cmd *cobra.Command) {
	cmd.Flags().StringVar(&p.model, "model", "", "the model's Hugging Face config.json, a `FILE` (default: its sizes are read from a trace's shapes)")
	p.declareInput(cmd, "precision", "KIND", "how the model's state is kept: mixed (the default; fp32 gradients and Adam), bf16 or fp32")
}

func (p *planFlags) declareGoal(cmd *cobra.Command) {
	input := func(name, kind, usage string) { p.declareInput(cmd, name, kind, usage) }
	cmd.Flags().StringVar(&p.file, "plan", "", "a YAML `FILE` with the plan's inputs; flags override it")
	input("total-tokens", "NUMBER", "tokens to train on, such as 1.5T")
	input("throughput", "NUMBER", "a goal in tokens or samples a second")
	input("deadline", "WHEN", "a goal for the total: a date or a period, such as 2030-03-31 or 90d")
	input("start", "DATE", "the day that training starts (default: today)")
	input("price", "PRICE", "what the measured or first device costs for an hour, or DEVICE=PRICE for any; may be repeated")
	input("currency", "SYMBOL", "a symbol or code to show with money")
	input("devices-per-node", "N", "devices in one machine (default: the device's usual number)")
	input("checkpoints", "SHARE", "time that checkpoints take, such as 2%")
	input("evaluation", "SHARE", "time that evaluation takes")
	input("restarts", "SHARE", "time that failures and restarts take")
}

// inputs reads the plan file and applies the flags, so that a mistake shows before a long load.
func (p *planFlags) inputs(cmd *cobra.Command, source *input) (plan.Inputs, error) {
	var in plan.Inputs
	if p.file != "" {
		var err error
		if in, err = plan.ReadInputs(p.file); err != nil {
			return in, err
		}
	}
	filed := in.Prices
	in.Prices = nil
	for _, s := range p.typed {
		if err := in.Set(s.key, s.value); err != nil {
			return in, usageError{err}
		}
	}
	in.Prices = overridden(filed, in.Prices)
	if cmd.Flags().Changed("grow-batch") {
		in.Target.GrowBatch = p.growBatch
	}
	in.Target.TP, in.Target.CP, in.Target.DP, in.Target.PP, in.Target.EP = p.layout.TP, p.layout.CP, p.layout.DP, p.layout.PP, p.layout.EP
	if source.options.TokensPerStep > 0 {
		in.TokensPerStep = source.options.TokensPerStep
	}
	if in.TokensPerStep > 0 {
		source.options.TokensPerStep = in.TokensPerStep
	}
	if err := in.Check(); err != nil {
		return in, usageError{err}
	}
	if cmd.Flags().Changed("model") {
		var err error
		if in.Target.Model, err = plan.ReadModel(p.model); err != nil {
			return in, err
		}
	}
	if in.Target.Device != "" {
		if _, err := device.Lookup(in.Target.Device); err != nil {
			return in, err
		}
	}
	return in, nil
}

// overridden returns a file's prices with those of the flags in their place, however each spells the device.
func overridden(filed, typed map[string]float64) map[string]float64 {
	prices := map[string]float64{}
	maps.Copy(prices, filed)
	for name := range typed {
		dropPrice(prices, name)
	}
	maps.Copy(prices, typed)
	return prices
}

func dropPrice(prices map[string]float64, name string) {
	proper := func(name string) string {
		if profile, err := device.Lookup(name); err == nil {
			return profile.Name
		}
		return name
	}
	maps.DeleteFunc(prices, func(other string, _ float64) bool { return proper(other) == proper(name) })
}

// complete does what must wait for the job, and reads the calibration traces.
func (p *planFlags) complete(cmd *cobra.Command, source *input, job *analysis.Job, in *plan.Inputs) ([]*analysis.Job, error) {
	for _, s := range p.typed {
		if s.key == "price" && !strings.Contains(s.value, "=") && p.file != "" {
			dropPrice(in.Prices, job.Device().Name)
		}
	}
	var jobs []*analysis.Job
	for _, path := range p.calibrate {
		if path == "" {
			return nil, usageError{errors.New("--calibrate needs a trace file, folder or archive")}
		}
		// The layout, steps and device that were given describe the job, not these.
		var other input
		other.options.Jobs, other.options.Memory, other.options.Strict = source.options.Jobs, source.options.Memory, source.options.Strict
		other.options.CommRules = source.options.CommRules
		calibration, err := other.open(cmd, []string{path})
		if err != nil {
			return nil, err
		}
		jobs = append(jobs, calibration)
	}
	return jobs, nil
}
