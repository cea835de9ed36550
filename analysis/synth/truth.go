package synth

import "time"

// Truth holds the right answers for a job, recorded as it was scheduled. It is
// what truth.json holds, with times in nanoseconds.
type Truth struct {
	Schema    int    `json:"schema"`
	Synthetic bool   `json:"synthetic"`
	Config    Config `json:"config"` // with its defaults filled in
	World     int    `json:"world"`
	Device    string `json:"device"`
	// Tokens is the number that the whole job trains on in a step.
	Tokens int64    `json:"tokens_per_step"`
	Step   StepTime `json:"step_ns"`
	// UsualStep is the mean step when the job runs again without its one-offs.
	UsualStep time.Duration `json:"usual_step_ns"`
	OneOffs   []OneOffTruth `json:"one_offs,omitempty"`
	Faults    []FaultTruth  `json:"faults"`
	Ranks     []RankTruth   `json:"ranks"` // those written, in order
}

// StepTime is the job's step time, over all steps of the ranks written.
type StepTime struct {
	Median time.Duration `json:"median"`
	Min    time.Duration `json:"min"`
	Max    time.Duration `json:"max"`
	Count  int           `json:"count"` // of steps
}

// FaultTruth says where a planted fault lies and what it costs.
type FaultTruth struct {
	Cause     FaultKind `json:"cause"`
	Ranks     []int     `json:"ranks"`
	Stage     int       `json:"stage"` // the stage that Ranks lie on, or -1 for several
	Dimension string    `json:"dimension,omitempty"`
	// Saving is how much shorter the mean step is when the job runs again without this fault
	// and any one-off, but with the other faults. A heavy stage's work is kept, and spread over all stages.
	Saving time.Duration `json:"saving_ns"`
}

// OneOffTruth is something planted that holds the job up once.
type OneOffTruth struct {
	Cause string        `json:"cause"` // pause or early_start
	Step  int           `json:"step"`
	Ranks []int         `json:"ranks"`
	Time  time.Duration `json:"ns"`
}

// RankTruth is one rank's place, and its figures for the whole capture and for each step.
type RankTruth struct {
	Rank        int           `json:"rank"`
	DP          int           `json:"dp"`
	PP          int           `json:"pp"`
	CP          int           `json:"cp"`
	TP          int           `json:"tp"`
	EP          int           `json:"ep"`
	Host        string        `json:"host"`
	ClockOffset time.Duration `json:"clock_offset_ns"`
	// HostClockOffset is how far the host's clock is ahead of the device's.
	HostClockOffset time.Duration `json:"host_clock_offset_ns,omitempty"`
	PeakMemory      int64         `json:"peak_memory_bytes"` // allocated
	Figures
	Steps []StepTruth `json:"steps"`
}

// StepTruth is one step of one rank.
type StepTruth struct {
	Step int `json:"step"` // its number in the files
	Figures
}

// Figures are the time split and the profile-time model, for a step or a whole capture.
type Figures struct {
	Time Split `json:"time_ns"`
	// Comm is keyed by dimension (tp, cp, dp, ep, pp, mc2, other), and has those that communicate.
	Comm            map[string]*Dimension `json:"comm_ns"`
	MatrixFlops     int64                 `json:"matrix_flops"`
	RecomputedFlops int64                 `json:"recomputed_flops"` // part of MatrixFlops
	// Missing is what happened but is not in the files, nor therefore in the figures above.
	Missing Missing `json:"missing,omitzero"`
}

// Missing is what an untidy capture leaves out.
type Missing struct {
	Wait   time.Duration `json:"wait_ns"`   // summed over the communication events that hold only their transfer
	Events int           `json:"events"`    // that were dropped
	Time   time.Duration `json:"events_ns"` // the sum of their durations
}

// Split divides a rank's time: Computing + Communication + Copy + Free = Total.
type Split struct {
	Total         time.Duration `json:"total"`
	Computing     time.Duration `json:"computing"`
	Communication time.Duration `json:"communication"` // the exposed part
	Copy          time.Duration `json:"copy"`
	Free          time.Duration `json:"free"`
	Overlapped    time.Duration `json:"overlapped"` // communication under computing
}

// Dimension holds the figures of one dimension's communication. Those of other dimensions stay zero.
type Dimension struct {
	Count int           `json:"count"`
	Total time.Duration `json:"total"`
	// Wait is measured against the members that were written, as an analysis must.
	// It is nil if no operation has two of them.
	Wait    *time.Duration `json:"wait"`
	Overlap time.Duration  `json:"overlap"`

	// tp: the operations that no computing overlaps.
	FixedTotal time.Duration `json:"fixed_total,omitempty"`
	FixedWait  time.Duration `json:"fixed_wait,omitempty"`

	// mc2: what the fused matmuls would take alone.
	MatmulCompute time.Duration `json:"matmul_compute,omitempty"`

	// cp: the attention kernels launched with a ring transfer in flight, and the
	// forward kernels that merge results between two ring steps.
	AttentionForward  time.Duration `json:"attention_forward,omitempty"`
	AttentionBackward time.Duration `json:"attention_backward,omitempty"`
	Vector            time.Duration `json:"vector,omitempty"`

	// dp: Overlap and Total split by purpose, and by the experts' group against the ordinary one.
	OverlapGradReduce  time.Duration `json:"overlap_grad_reduce,omitempty"`
	OverlapParamGather time.Duration `json:"overlap_param_gather,omitempty"`
	HiddenShare        float64       `json:"hidden_share,omitempty"`
	ExpertTotal        time.Duration `json:"expert_total,omitempty"`
	ExpertGather       time.Duration `json:"expert_gather,omitempty"`
	ExpertReduce       time.Duration `json:"expert_reduce,omitempty"`
	OtherTotal         time.Duration `json:"other_total,omitempty"`
	OtherGather        time.Duration `json:"other_gather,omitempty"`
	OtherReduce        time.Duration `json:"other_reduce,omitempty"`

	// ep: the number of all-to-alls times the shortest one.
	Minimum time.Duration `json:"minimum,omitempty"`

	// pp: the shortest send or receive, the exposed time of a step's first one, and
	// the wait in all communication that starts after its last one has ended.
	EachTransfer time.Duration `json:"each_transfer,omitempty"`
	StartBubble  time.Duration `json:"start_bubble,omitempty"`
	EndBubble    time.Duration `json:"end_bubble,omitempty"`
}
