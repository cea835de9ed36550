// Package diagnose holds the answers to three questions about a job: what is
// wrong, where, and what fixing it is worth. Get them from an analysis.Job.
//
// They rest on a replay. Each step is rebuilt from its dependencies: an event
// follows those of its rank that ended before it began, and a communication
// begins when its last member arrives. Change some durations, run the step
// again, and the difference in step time is what the change is worth.
//
// Each saving is worked out with nothing else changed. Savings overlap, so
// they must never be added up.
package diagnose

import (
	"time"

	"github.com/rankbook/rankbook/analysis/table"
)

// Kind is the cause that a finding names.
type Kind string

// The kinds of finding.
const (
	SlowRank             Kind = "slow_rank"             // its kernels take longer than the same ones on its peers
	SlowStage            Kind = "slow_stage"            // one pipeline stage has more work than the rest
	UnevenWork           Kind = "uneven_work"           // the rank with most work changes from batch to batch
	SlowLink             Kind = "slow_link"             // the same transfers take longer in some groups
	SlowHost             Kind = "slow_host"             // one rank's host launches work later than its peers' do
	InputStall           Kind = "input_stall"           // devices idle while their hosts fetch data
	ExposedCommunication Kind = "exposed_communication" // one dimension's transfers are not hidden under computing
	PipelineBubble       Kind = "pipeline_bubble"       // stages idle while the pipeline fills and drains
	HostBound            Kind = "host_bound"            // hosts cannot keep the devices fed
	Fusion               Kind = "fusion"                // runs of memory-bound operators that one kernel could do
	SlowMatmul           Kind = "slow_matmul"           // matrix multiplications far below the roof
	UnusualStep          Kind = "unusual_step"          // long steps that recur
	StartUp              Kind = "start_up"              // the capture holds a program's first steps, which load and compile
	MissingWork          Kind = "missing_work"          // work ran that the capture does not show
	ExposedCopy          Kind = "exposed_copy"          // computing waits for copies
	Recomputation        Kind = "recomputation"         // forward passes run again to save memory
	SmallBatch           Kind = "small_batch"           // matrix multiplications have too few rows to fill the device
	LargeLine            Kind = "large_line"            // a large line of the account, for which no fix can be estimated
	Unexplained          Kind = "unexplained"           // a loss whose cause the capture does not show
)

// Finding is one thing that costs the job time.
type Finding struct {
	Kind Kind `json:"kind"`
	// Straggler says that some ranks hold up the others, as opposed to a loss that all share.
	Straggler bool `json:"straggler"`

	// Title and Action are for a manager: a few words, and one sentence. They
	// hold no kernel names, abbreviations or terms of art.
	Title  string `json:"title"`
	Action string `json:"action"`
	// Text says in one sentence what is wrong and what fixing it is worth.
	Text string `json:"text"`
	// Remedy tells an engineer what to try.
	Remedy string `json:"remedy"`
	// Evidence lists the measurements behind the finding, a sentence each.
	Evidence []string `json:"evidence"`
	// Caveats lists reasons to trust the saving less, a sentence each.
	Caveats []string `json:"caveats"`

	// Ranks are those at fault, or those affected by a loss that all share.
	Ranks []int `json:"ranks"`
	// Places locates the first few of Ranks.
	Places []Place `json:"places"`
	// Steps are the numbers of the steps that the finding rests on.
	Steps []int `json:"steps"`
	// Stage, Dimension and Operator are set where the finding is about one.
	Stage     table.Maybe[int] `json:"stage"`
	Dimension string           `json:"dimension,omitempty"`
	Operator  string           `json:"operator,omitempty"`

	// Lines names the lines of the account that it explains, and Loss is its part of them in a step.
	Lines []string      `json:"lines"`
	Loss  time.Duration `json:"loss_ns"`
	// Causes names the spans or operators that hold most of the loss, largest first.
	Causes []Cause `json:"causes"`

	// Saving is the estimated time saved per step, and Share its share of the step time
	// (of the step time without the profiler, where that was given). It is never
	// more than Loss. Where none can be estimated it is 0, and Unpriced is set.
	Saving time.Duration `json:"saving_ns"`
	Share  float64       `json:"saving_share"`
	// Tentative marks a finding that rests on too little, such as a single step.
	Tentative bool `json:"tentative"`
	// UpperBound says that the real saving may be much smaller: write "up to".
	UpperBound bool `json:"upper_bound"`
	// Unpriced says that there is no saving, or that it may be the profiler's own
	// cost. It must not be turned into device-hours or money.
	Unpriced bool `json:"unpriced"`
}

// Place says where a rank ran and where its trace is. Empty fields were not recorded.
type Place struct {
	Rank   int              `json:"rank"`
	Host   string           `json:"host,omitempty"`
	Device table.Maybe[int] `json:"device"` // its index on the host
	Files  []string         `json:"files"`
}
