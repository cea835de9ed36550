package plan

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"
)

// Inputs is what a planner knows and a capture does not. Zero means that a
// value was not given: nothing is assumed for it, and the figures that need it
// are unknown.
type Inputs struct {
	// Target is the device, layout and batch to plan for. A goal chooses its DP.
	Target Target

	// TokensPerStep is the whole job's batch as measured, and defaults to the job's
	// own option. TotalTokens is the work to be done.
	TokensPerStep, TotalTokens float64
	// SamplesPerStep and TotalSamples take their place for a job counted in samples.
	SamplesPerStep, TotalSamples float64

	// Throughput is a goal in tokens or samples a second, pauses included.
	Throughput float64
	// Days is a goal for the total, and so is Deadline, which counts from Start.
	// Only their dates matter, and Start defaults to today. The hardest goal applies.
	Days            float64
	Start, Deadline time.Time

	// Price is that of one measured device for an hour. Prices gives the same for
	// any device, by its name or file. Currency is a symbol or code to show with them.
	Price    float64
	Prices   map[string]float64
	Currency string

	// Checkpoints, Evaluation and Restarts are the shares of calendar time in which the job does not train.
	Checkpoints, Evaluation, Restarts float64
}

// Unit returns "tokens" or "samples".
func (in Inputs) Unit() string {
	if in.SamplesPerStep > 0 || in.TotalSamples > 0 {
		return "samples"
	}
	return "tokens"
}

// PerStep returns the tokens or samples in a measured step.
func (in Inputs) PerStep() float64 { return cmp.Or(in.TokensPerStep, in.SamplesPerStep) }

// Total returns the tokens or samples to train on.
func (in Inputs) Total() float64 { return cmp.Or(in.TotalTokens, in.TotalSamples) }

// Pauses returns the share of calendar time in which the job does not train.
func (in Inputs) Pauses() float64 { return in.Checkpoints + in.Evaluation + in.Restarts }

// The bounds of an amount are far from any real one, and keep every product finite.
const leastAmount, mostAmount = 1e-9, 1e24

// Check returns an error for a value that is not possible, or values that contradict each other.
func (in Inputs) Check() error {
	type amount struct {
		name  string
		value float64
	}
	amounts := []amount{
		{"tokens per step", in.TokensPerStep}, {"total tokens", in.TotalTokens},
		{"samples per step", in.SamplesPerStep}, {"total samples", in.TotalSamples},
		{"the throughput", in.Throughput}, {"the days", in.Days}, {"the price", in.Price},
	}
	for _, name := range slices.Sorted(maps.Keys(in.Prices)) {
		amounts = append(amounts, amount{"the price of " + name, in.Prices[name]})
	}
	for _, a := range amounts {
		if a.value != 0 && !(a.value >= leastAmount && a.value <= mostAmount) {
			return fmt.Errorf("%v is not possible for %s; give a number from %g to %g", a.value, a.name, leastAmount, mostAmount)
		}
	}
	switch {
	case !(min(in.Checkpoints, in.Evaluation, in.Restarts) >= 0 && in.Pauses() < 1-leastAmount):
		return errors.New("checkpoints, evaluation and restarts are shares of the time; give each as 0% or more, and together under 100%")
	case in.Unit() == "samples" && (in.TokensPerStep > 0 || in.TotalTokens > 0):
		return errors.New("the plan counts in both tokens and samples; give the step and the total in the same one")
	case !in.Deadline.IsZero() && !in.Start.IsZero() && in.Deadline.Format(time.DateOnly) <= in.Start.Format(time.DateOnly):
		return fmt.Errorf("the deadline, %s, is not after the start, %s; give a later deadline or an earlier start",
			in.Deadline.Format(time.DateOnly), in.Start.Format(time.DateOnly))
	}
	return nil
}
