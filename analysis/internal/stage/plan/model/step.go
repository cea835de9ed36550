package model

// Step is one training step, whether its parts were measured in a trace or worked out from a model's sizes.
type Step struct {
	// Microbatches is each replica's number, and Chunks the virtual stages on each pipeline rank.
	Microbatches, Chunks float64
	// Heaviest is the time of one microbatch, forward and backward with its
	// exposed transfers, on the slowest stage. AllStages is the same summed over the stages.
	Heaviest, AllStages float64
	// Once is what a step does once: the optimizer, and the exposed part of reducing gradients.
	Once float64
}

// Time returns how long the step takes under a one-forward-one-backward schedule.
// Every microbatch passes the heaviest stage in turn, and the other stages add the time to fill and drain.
func (s Step) Time() float64 {
	return s.Microbatches*s.Heaviest + (s.AllStages-s.Heaviest)/s.Chunks + s.Once
}

// Exposed returns the part of a transfer that delays the step, when a share of
// it may run under computing and there is only so much computing to cover it.
func Exposed(transfer, hiddenShare, cover float64) float64 {
	return transfer - min(transfer*hiddenShare, cover)
}
