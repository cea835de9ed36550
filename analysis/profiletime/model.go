package profiletime

import (
	"time"

	"github.com/rankbook/rankbook/analysis/ranktree"
	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/analysis/trace"
)

// Model is a job's communication, by dimension.
type Model struct {
	// PerStep is one step of one rank: the mean over ranks of their means over usual steps.
	PerStep Profile
	// Ranks lists the ranks present, in order.
	Ranks []Rank
	// Collectives is sorted by total time, largest first.
	Collectives []Collective
	Pipeline    Pipeline

	tree *ranktree.Tree
}

// Rank is one rank's communication.
type Rank struct {
	ID      int
	Capture Profile // over the whole capture
	PerStep Profile // the mean over its usual steps
	Steps   []Step

	unlisted bool // it has no usual step, or a summary says that it communicated and nothing says in which operations
}

// Step is one rank's communication in one step.
type Step struct {
	Number   int // or trace.LeadIn
	Complete bool
	Profile
}

// Pipeline is the schedule that the capture shows. All is unknown when there is one stage.
type Pipeline struct {
	Stages       int              `json:"stages"`
	Microbatches table.Maybe[int] `json:"microbatches"` // in one step
	Chunks       table.Maybe[int] `json:"chunks"`       // of the model on each stage: above 1 when interleaved
	// BubbleShare is the textbook's idle share of a step:
	// (stages - 1) / (microbatches x chunks + stages - 1).
	BubbleShare table.Maybe[float64] `json:"textbook_bubble_share"`
}

// Collective is all the operations of one kind and size in one group, over the whole capture.
type Collective struct {
	Group     string             `json:"group"`
	Members   []int              `json:"-"` // those that are known
	GroupSize table.Maybe[int]   `json:"group_size"`
	Dimension trace.Dimension    `json:"dimension"`
	Kind      trace.Collective   `json:"-"`
	Bytes     table.Maybe[int64] `json:"bytes"` // going in on one member
	Count     int                `json:"count"`
	// Total is the time of these operations on one member: the mean over those present.
	Total time.Duration `json:"total_ns"`
	// Transfer is the sum over operations of the shortest member's duration, and Wait the rest of Total.
	Transfer time.Duration `json:"transfer_ns"`
	Wait     Time          `json:"wait_ns"`
	// Partial says that members are missing, so that Transfer may include
	// waiting: it is an upper bound, and Wait and the bandwidths are lower bounds.
	Partial bool `json:"partial"`
	// AlgorithmBandwidth and BusBandwidth are in bytes a second, as nccl-tests defines them.
	AlgorithmBandwidth table.Maybe[float64] `json:"algorithm_bytes_per_s"`
	BusBandwidth       table.Maybe[float64] `json:"bus_bytes_per_s"`
	// Link names the slowest level of link that the group spans.
	Link table.Maybe[string] `json:"link"`
	// PeakShare is BusBandwidth over that link's peak.
	PeakShare table.Maybe[float64] `json:"peak_share"`
}
