package plan

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/rankbook/rankbook/internal/text"
)

// Recompute says which layers drop their activations and run forward again in the backward pass.
type Recompute string

// The amounts of recomputation. Attention is always taken to be a flash kernel, which keeps no scores.
const (
	RecomputeNone Recompute = "none"
	RecomputeHalf Recompute = "half" // every second layer
	RecomputeFull Recompute = "full"
)

// Precision says in what types a model's state is kept.
type Precision string

// The precisions, with their bytes for each parameter.
const (
	// Mixed has 16-bit weights (2), and fp32 gradients (4), master weights and Adam moments (12).
	Mixed Precision = "mixed"
	// BF16 keeps weights (2), gradients (2) and Adam moments (4) in 16 bits.
	BF16 Precision = "bf16"
	// FP32 keeps weights (4), gradients (4), Adam moments (8) and activations in 32 bits.
	FP32 Precision = "fp32"
)

// Layout is one way to train a model on some devices. A size left at zero is 1,
// and DP or Devices follows from the others.
type Layout struct {
	// Device is a profile's name, or the path of a YAML file with one.
	Device  string `json:"device"`
	Devices int    `json:"devices"`
	// Sequence counts tokens. GlobalBatch and MicroBatch count sequences.
	Sequence    int `json:"sequence"`
	GlobalBatch int `json:"global_batch"`
	MicroBatch  int `json:"micro_batch"`

	TP int `json:"tp"`
	CP int `json:"cp"`
	PP int `json:"pp"`
	DP int `json:"dp"`
	// EP divides DP x CP.
	EP int `json:"ep"`
	// VirtualStages is the number of chunks of the model on each pipeline rank.
	VirtualStages int `json:"virtual_stages"`
	// ZeRO is the stage of sharding over the replicas: 1 for the optimizer's
	// state, 2 for the gradients too, and 3 for the weights too, as FSDP does.
	ZeRO             int       `json:"zero"`
	SequenceParallel bool      `json:"sequence_parallel"`
	Recompute        Recompute `json:"recompute"`
}

// Complete returns the layout with its defaults filled in, or an error if its sizes contradict each other.
func (l Layout) Complete() (Layout, error) {
	for _, size := range []*int{&l.MicroBatch, &l.TP, &l.CP, &l.PP, &l.EP, &l.VirtualStages} {
		*size = cmp.Or(*size, 1)
	}
	l.Recompute = cmp.Or(l.Recompute, RecomputeNone)
	for _, n := range []int{l.Devices, l.Sequence, l.GlobalBatch, l.MicroBatch, l.TP, l.CP, l.PP, l.DP, l.EP, l.VirtualStages} {
		if n < 0 || n > largestSize {
			return l, fmt.Errorf("a size of %d is not possible; give one from 1 to %s", n, text.Integer(largestSize))
		}
	}
	if float64(l.TP)*float64(l.CP)*float64(l.PP)*float64(max(1, l.DP)) > largestSize || l.PP*l.VirtualStages > mostLayers {
		return l, fmt.Errorf("it has more than %s devices or %s stages; give smaller sizes", text.Integer(largestSize), text.Integer(mostLayers))
	}
	replica := l.TP * l.CP * l.PP
	l.DP = cmp.Or(l.DP, max(1, l.Devices/replica))
	l.Devices = cmp.Or(l.Devices, replica*l.DP)
	switch {
	case l.Sequence == 0 || l.GlobalBatch == 0:
		return l, errors.New("it lacks the sequence length or the global batch; give both")
	case l.Devices != replica*l.DP:
		return l, fmt.Errorf("tp %d x cp %d x pp %d x dp %d is %d devices, not %d; correct one of them", l.TP, l.CP, l.PP, l.DP, replica*l.DP, l.Devices)
	case l.DP*l.CP%l.EP != 0:
		return l, fmt.Errorf("ep %d does not divide dp %d x cp %d; choose an ep that does", l.EP, l.DP, l.CP)
	case l.DP*l.MicroBatch > l.GlobalBatch:
		return l, fmt.Errorf("dp %d x a microbatch of %d is more than the global batch of %d; both batches count sequences", l.DP, l.MicroBatch, l.GlobalBatch)
	case l.ZeRO < 0 || l.ZeRO > 3:
		return l, fmt.Errorf("there is no ZeRO stage %d; give 0, 1, 2 or 3", l.ZeRO)
	case l.Recompute != RecomputeNone && l.Recompute != RecomputeHalf && l.Recompute != RecomputeFull:
		return l, fmt.Errorf("recompute is %q; give none, half or full", text.Truncate(string(l.Recompute), 40))
	}
	return l, nil
}

// Microbatches returns each replica's number in a step.
func (l Layout) Microbatches() int {
	each := max(1, l.DP*l.MicroBatch)
	return (l.GlobalBatch + each - 1) / each
}

// String spells what differs from the simplest layout, as in "tp 2, dp 32, microbatch 1, ZeRO-1".
func (l Layout) String() string {
	var parts []string
	for i, size := range []int{l.TP, l.CP, l.PP, l.VirtualStages, l.EP, l.DP} {
		if size > 1 {
			parts = append(parts, fmt.Sprintf("%s %d", []string{"tp", "cp", "pp", "vpp", "ep", "dp"}[i], size))
		}
	}
	parts = append(parts, fmt.Sprintf("microbatch %d", l.MicroBatch))
	if l.ZeRO > 0 {
		parts = append(parts, fmt.Sprintf("ZeRO-%d", l.ZeRO))
	}
	if l.TP > 1 && !l.SequenceParallel {
		parts = append(parts, "no sequence parallelism")
	}
	if l.Recompute != "" && l.Recompute != RecomputeNone {
		parts = append(parts, "recompute "+string(l.Recompute))
	}
	return strings.Join(parts, ", ")
}

// Run is a layout that was tried on real hardware. load.Runs reads them from a CSV file.
type Run struct {
	Layout      Layout
	OutOfMemory bool
	// Step is the time of one step, and Memory the fullest rank's peak in bytes. Zero is not measured.
	Step   time.Duration
	Memory int64
}
