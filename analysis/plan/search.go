package plan

import (
	"github.com/rankbook/rankbook/analysis/table"
)

// Request asks which layout to train a model in, and on what. Give it to
// analysis.Plan, or to Job.Plan to start from a trace.
type Request struct {
	Model     Model
	Precision Precision // the default is Mixed
	// Sequence counts tokens, and GlobalBatch sequences. They default to those of the runs or the trace.
	Sequence, GlobalBatch int

	// DeviceTypes names the profiles or device files to compare. The default is
	// those of the runs, the trace and the prices, or else some in common use.
	DeviceTypes []string
	// Devices is the one size to plan for. Without it, sizes up to MostDevices are tried, or up to 4,096.
	Devices, MostDevices int
	// Only limits the search.
	Only Choices

	// Runs are measurements of this model, to which the estimates are fitted.
	Runs []Run
	// Layouts, if there are any, are estimated in their own order, and nothing is searched.
	Layouts []Layout

	// Inputs gives the total, the goal, the prices and the pauses. Price is that
	// of the first device type, and of Target only DevicesPerNode applies.
	Inputs Inputs
}

// Choices lists the values that a search may use. An empty list allows the usual ones.
type Choices struct {
	TP, CP, PP, EP, VirtualStages, MicroBatch, ZeRO []int
	Recompute                                       []Recompute
}

// Result is the answer to a Request.
type Result struct {
	Schema    int   `json:"schema"`
	Synthetic bool  `json:"synthetic"`
	Model     Model `json:"model"`
	// Parameters counts the model's weights.
	Parameters int64  `json:"parameters"`
	Currency   string `json:"currency"`
	// Verdict says what to do, or why nothing can be recommended.
	Verdict string `json:"verdict"`
	// Best has each device type's best layout, best first. Where none fits or
	// meets the goal, it has the one that comes nearest.
	Best []Choice `json:"best"`
	// Layouts answers the request's layouts row for row. Without any, it lists
	// the best that fit and meet the goal, best first.
	Layouts     []Estimate `json:"layouts"`
	Cautions    []string   `json:"cautions"`
	Assumptions []string   `json:"assumptions"`
}

// Bytes is an estimated amount of memory.
type Bytes struct {
	Low      int64 `json:"low"`
	Expected int64 `json:"expected"`
	High     int64 `json:"high"`
}

// MemoryParts divides the expected peak of the fullest rank, in bytes.
type MemoryParts struct {
	Weights     int64 `json:"weights"`
	Gradients   int64 `json:"gradients"`
	Optimizer   int64 `json:"optimizer"`
	Activations int64 `json:"activations"`
	// Other is logits, temporary tensors and buffers.
	Other int64 `json:"other"`
}

// Estimate is what a layout would take.
type Estimate struct {
	Layout
	// StageLayers is the number of layers on each pipeline rank.
	StageLayers []int `json:"stage_layers"`
	Step        Range `json:"step_ns"`
	// MFU is the model's flops over the devices' peak, at the expected step time.
	MFU float64 `json:"mfu"`

	// Memory is the fullest rank's peak, and DeviceMemory what the device has.
	Memory       Bytes       `json:"memory_bytes"`
	Parts        MemoryParts `json:"memory_parts_bytes"`
	DeviceMemory int64       `json:"device_memory_bytes"`
	// Fits says that the expected memory fits the device. Safe says that the high
	// end does, with room for the driver. Only a safe layout is recommended.
	Fits bool `json:"fits"`
	Safe bool `json:"safe"`

	// Throughput is in tokens a second, pauses included.
	Throughput Span              `json:"per_second"`
	MeetsGoal  table.Maybe[bool] `json:"meets_goal"`
	Days       table.Maybe[Span] `json:"days"`
	Cost       table.Maybe[Span] `json:"cost"`
}

// Dates is the range of a day, each as year-month-day.
type Dates struct {
	Low      string `json:"low"`
	Expected string `json:"expected"`
	High     string `json:"high"`
}

// Choice is the best layout on one type of device.
type Choice struct {
	Estimate
	Finish table.Maybe[Dates] `json:"finish"`
	// Price is that of one device for an hour. At BreakEven, the work would cost
	// the same as on the cheapest other type.
	Price     table.Maybe[float64] `json:"price"`
	BreakEven table.Maybe[float64] `json:"break_even_price"`
	// TooClose marks the types whose ranges of cost mostly overlap the cheapest one's. None is then recommended.
	Recommended bool `json:"recommended"`
	TooClose    bool `json:"too_close_to_call"`
	// Megatron and Torchtitan are the layout as each framework's command-line arguments.
	Megatron   string `json:"megatron"`
	Torchtitan string `json:"torchtitan"`
}
