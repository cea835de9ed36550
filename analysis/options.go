package analysis

import (
	"slices"
	"time"

	"github.com/rankbook/rankbook/analysis/ranktree"
)

// Options says how to analyse a job. The zero value finds out all it can from the traces.
type Options struct {
	// TP, CP, DP, PP and EP give the layout's sizes. Zero leaves a size to be worked out.
	TP, CP, DP, PP, EP int
	// ETP is the experts' tensor-parallel size. Below TP, ep spans the tp ranks.
	ETP int
	// Order lists the layout's axes, fastest-varying first, as in "tp-cp-ep-dp-pp".
	Order string
	// Mesh gives the layout as a PyTorch device mesh, slowest-varying first, as
	// in "dp_replicate=2,dp_shard=4,tp=2". It takes the place of the sizes and Order.
	Mesh string
	// Mapping places the ranks by a scheme of your own. It takes the place of Mesh.
	Mapping ranktree.Mapping `json:"-"`

	// CommRules is the path of a YAML file that names further communication kernels.
	CommRules string

	// Device is a device profile's name, or the path of a YAML file with one.
	Device string

	// ShapesFrom is a capture of the same model, layout and batch, with shapes and without
	// graphs. Kernels that have no operator here take those of the same sequence there.
	ShapesFrom *Job `json:"-"`

	// StepName takes each host range of this name as a step, in place of those that are
	// marked or inferred. The step's number may follow the name, and * stands for anything.
	StepName string
	// Steps keeps only the steps with these numbers.
	Steps []int

	// StepTime is the step time without the profiler. The difference from the
	// measured one comes out of free time before any saving is estimated.
	StepTime time.Duration
	// OneOffEvery says that each one-off in the capture, such as a checkpoint,
	// comes once in so many steps. With it, one-offs get an estimated saving.
	OneOffEvery int
	// TokensPerStep is the number of tokens that the whole job trains on in one step.
	TokensPerStep float64
	// ModelFlops is the model's arithmetic in one step over the whole job, for MFU.
	ModelFlops float64
}

func (o Options) clone() Options {
	o.Steps = slices.Clone(o.Steps)
	return o
}
