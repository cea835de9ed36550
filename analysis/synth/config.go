package synth

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// Format is a kind of trace file.
type Format string

// The formats that a job can be written in.
const (
	Kineto Format = "kineto" // the PyTorch profiler's JSON, one file per rank
	Ascend Format = "ascend" // torch_npu's text output, one folder per rank
	Table  Format = "table"  // the event table, one CSV file for all ranks
)

// Megatron-LM's two orders of ranks, fastest-varying dimension first.
const (
	orderDPFirst = "tp-cp-ep-dp-pp"
	orderPPFirst = "tp-cp-ep-pp-dp"
)

// Config describes a job. A field left at zero takes the default given beside
// it, so Config{} is a healthy job of one rank with no noise.
type Config struct {
	// Seed fixes everything that is random: equal configs give equal bytes.
	Seed uint64 `json:"seed"`

	TP int `json:"tp"` // tensor-parallel size, with sequence parallelism; 1
	CP int `json:"cp"` // context-parallel size, with ring attention; 1
	DP int `json:"dp"` // data-parallel size; 1
	PP int `json:"pp"` // pipeline stages, run one forward, one backward; 1
	EP int `json:"ep"` // expert-parallel size; above 1, every layer is a mixture of experts; 1
	// ETP is the experts' tensor-parallel size, a divisor of TP. Below TP the experts are
	// folded: ep spans the tp ranks. The default is TP, or 1 if EP does not divide DP x CP.
	ETP int `json:"etp"`
	// Order is "tp-cp-ep-dp-pp" (the default) or "tp-cp-ep-pp-dp".
	Order string `json:"order"`
	// FSDP makes the job a device mesh with fully sharded parameters, in place of Megatron-LM.
	FSDP bool `json:"fsdp"`
	// Replicate, with FSDP, splits DP into this many replicas of a smaller shard group (HSDP); 1.
	Replicate int `json:"replicate"`

	Layers         int `json:"layers"`          // of the whole model; 2 per stage
	Hidden         int `json:"hidden"`          // a multiple of 128 x TP; about 4096
	Sequence       int `json:"sequence"`        // tokens in a sample; about 4096
	Vocabulary     int `json:"vocabulary"`      // about 512, so small that the stages are even
	Experts        int `json:"experts"`         // in each layer, of which a token visits two; 2 x EP where EP > 1
	MicrobatchSize int `json:"microbatch_size"` // samples; 1
	Microbatches   int `json:"microbatches"`    // that each replica runs in a step; 2 x PP
	Steps          int `json:"steps"`           // 3

	Recompute bool `json:"recompute"`  // run each layer's forward pass again in the backward pass
	MC2       bool `json:"mc2"`        // fuse the forward tp collectives with their matmuls (Ascend)
	Unsharded bool `json:"unsharded"`  // all-reduce the gradients, in place of a sharded optimizer
	NoOverlap bool `json:"no_overlap"` // hide no tp or dp collective behind computing
	// Coalesce runs the sends and receives of one exchange as a single kernel with no
	// arguments, as batch_isend_irecv does. Ascend always does so, and the event table never.
	Coalesce bool `json:"coalesce"`

	// Device is H100, H200, A100 or 910B. The default is H100, or 910B for Ascend.
	Device         string `json:"device"`
	DevicesPerNode int    `json:"devices_per_node"` // 8

	// Noise is the relative standard deviation of each duration, such as 0.02.
	Noise float64 `json:"noise"`
	// StartSkew is the most by which a rank begins its first step late.
	StartSkew time.Duration `json:"start_skew_ns"`
	// ClockSpread is the most by which a host's clock is ahead or behind.
	ClockSpread time.Duration `json:"clock_spread_ns"`
	// ClockOffsets puts the clocks of single ranks ahead, on top of ClockSpread.
	ClockOffsets map[int]time.Duration `json:"clock_offsets_ns,omitempty"`
	Faults       []Fault               `json:"faults,omitempty"`
	Untidy       Untidy                `json:"untidy,omitzero"`

	Format Format `json:"format"`          // Kineto
	Gzip   bool   `json:"gzip"`            // compress Kineto files and the event table
	Ranks  []int  `json:"ranks,omitempty"` // the ranks to write; all
	Omit   Omit   `json:"omit"`
}

// Omit leaves things out of the files, as older profilers and other settings
// do. The job itself, and so its truth, stays the same.
type Omit struct {
	Layout       bool `json:"layout"`       // Ascend's distributed arguments
	Descriptions bool `json:"descriptions"` // what each process group is for; implies Layout
	Groups       bool `json:"groups"`       // process groups, peers and sequence numbers; implies Descriptions
	Sequence     bool `json:"sequence"`     // the sequence numbers of collectives
	Shapes       bool `json:"shapes"`       // operator shapes; on Ascend, all that Level0 lacks
	Memory       bool `json:"memory"`       // memory samples
}

// Demo returns the job behind `rankbook --demo`: a model of 13 billion
// parameters on 16 H100s, with one slow device and a heavy last stage.
func Demo() Config {
	return Config{
		Seed: 1, TP: 2, DP: 2, PP: 4,
		Layers: 16, Hidden: 8192, Sequence: 4096, Microbatches: 8, Steps: 3,
		Noise: 0.015, StartSkew: 400 * time.Microsecond, ClockSpread: 2 * time.Millisecond,
		Faults: []Fault{
			{Kind: HeavyStage, Stage: 3, Factor: 1.3},
			{Kind: SlowRank, Rank: 13, Factor: 1.15},
		},
	}
}

const (
	headSize        = 128
	expertsPerToken = 2
	// These limits keep every product of sizes inside int64 and a mistyped flag out of swap.
	maxWorld  = 1 << 20
	maxSize   = 1 << 24
	maxBlocks = 1 << 18
)

func (c *Config) world() int { return c.TP * c.CP * c.DP * c.PP }

// expertRanks is the number of ranks among which ep and the sharding of experts divide.
func (c *Config) expertRanks() int { return c.DP / c.Replicate * c.CP * c.TP / c.ETP }

func roundUp(n, unit int) int { return (n + unit - 1) / unit * unit }

// complete returns the config with its defaults filled in, or what is wrong with it.
func (c Config) complete() (Config, error) {
	for _, size := range []struct {
		name  string
		value int
	}{
		{"tp", c.TP}, {"cp", c.CP}, {"dp", c.DP}, {"pp", c.PP}, {"ep", c.EP}, {"etp", c.ETP}, {"replicate", c.Replicate},
		{"layers", c.Layers}, {"hidden", c.Hidden}, {"sequence", c.Sequence}, {"vocabulary", c.Vocabulary},
		{"experts", c.Experts}, {"microbatch size", c.MicrobatchSize}, {"microbatches", c.Microbatches},
		{"steps", c.Steps}, {"devices per node", c.DevicesPerNode},
	} {
		if size.value < 0 || size.value > maxSize {
			return c, fmt.Errorf("%s is %d; give a size from 1 to %d", size.name, size.value, maxSize)
		}
	}
	for _, size := range []*int{&c.TP, &c.CP, &c.DP, &c.PP, &c.EP, &c.Replicate, &c.MicrobatchSize} {
		*size = cmp.Or(*size, 1)
	}
	if float64(c.TP)*float64(c.CP)*float64(c.DP)*float64(c.PP) > maxWorld {
		return c, fmt.Errorf("tp %d x cp %d x dp %d x pp %d is over %d ranks; choose smaller sizes", c.TP, c.CP, c.DP, c.PP, maxWorld)
	}
	if c.ETP == 0 && c.DP/c.Replicate*c.CP%c.EP != 0 {
		c.ETP = 1
	}
	c.ETP = cmp.Or(c.ETP, c.TP)
	c.Order = cmp.Or(c.Order, orderDPFirst)
	c.Layers = cmp.Or(c.Layers, 2*c.PP)
	c.Hidden = cmp.Or(c.Hidden, roundUp(4096, headSize*c.TP))
	c.Sequence = cmp.Or(c.Sequence, roundUp(4096, 2*c.CP*c.TP))
	c.Vocabulary = cmp.Or(c.Vocabulary, roundUp(512, c.TP))
	if c.EP > 1 {
		c.Experts = cmp.Or(c.Experts, 2*c.EP)
	}
	c.Microbatches = cmp.Or(c.Microbatches, 2*c.PP)
	c.Steps = cmp.Or(c.Steps, 3)
	c.DevicesPerNode = cmp.Or(c.DevicesPerNode, 8)
	c.Format = cmp.Or(c.Format, Kineto)
	if c.Format == Ascend {
		c.Device, c.Coalesce = cmp.Or(c.Device, "910B"), true
	}
	c.Device = strings.ToUpper(cmp.Or(c.Device, "H100"))
	c.Omit.Descriptions = c.Omit.Descriptions || c.Omit.Groups
	c.Omit.Layout = c.Omit.Layout || c.Omit.Descriptions
	c.Omit.Sequence = c.Omit.Sequence || c.Omit.Groups
	c.Ranks = slices.Compact(slices.Sorted(slices.Values(c.Ranks)))
	c.Faults = slices.Clone(c.Faults)
	c.ClockOffsets = maps.Clone(c.ClockOffsets)
	c.Untidy = c.Untidy.clone()
	return c, cmp.Or(c.checkLayout(), c.checkModel(), c.checkOutput(), c.checkFaults(), c.checkUntidy())
}

func (c *Config) checkLayout() error {
	switch {
	case c.Order != orderDPFirst && c.Order != orderPPFirst:
		return fmt.Errorf("unknown order %q; choose %s or %s", c.Order, orderDPFirst, orderPPFirst)
	case c.Replicate > 1 && !c.FSDP:
		return errors.New("replicate applies to a device mesh only; ask for fsdp too")
	case c.FSDP && c.Unsharded:
		return errors.New("fsdp shards the parameters, so it cannot be unsharded; choose one of the two")
	case c.DP%c.Replicate != 0:
		return fmt.Errorf("replicate %d does not divide dp %d; choose a divisor", c.Replicate, c.DP)
	case c.TP%c.ETP != 0 || c.ETP != c.TP && c.EP == 1:
		return fmt.Errorf("etp %d does not fold tp %d; choose a divisor of tp, with ep above 1", c.ETP, c.TP)
	case c.expertRanks()%c.EP != 0:
		return fmt.Errorf("ep %d does not divide the %d ranks (dp x cp x tp / etp) that shard a layer; choose a divisor", c.EP, c.expertRanks())
	case c.Order == orderPPFirst && c.PP > 1 && c.EP > 1 && c.EP*c.ETP != c.CP*c.TP:
		// Megatron-LM refuses this too.
		return fmt.Errorf("in the order %s, experts land on other stages than their layers unless ep equals cp (times tp / etp); use %s", orderPPFirst, orderDPFirst)
	}
	return nil
}

func (c *Config) checkModel() error {
	switch {
	case c.Layers%c.PP != 0:
		return fmt.Errorf("%d layers do not divide among %d stages; choose a multiple of pp", c.Layers, c.PP)
	case c.Hidden%(headSize*c.TP) != 0:
		return fmt.Errorf("hidden size %d does not divide into heads of %d among tp %d; choose a multiple of %d", c.Hidden, headSize, c.TP, headSize*c.TP)
	case c.Sequence%(2*c.CP*c.TP) != 0:
		return fmt.Errorf("sequence %d does not divide among cp %d and tp %d; choose a multiple of %d", c.Sequence, c.CP, c.TP, 2*c.CP*c.TP)
	case c.Vocabulary%c.TP != 0:
		return fmt.Errorf("vocabulary %d does not divide among tp %d; choose a multiple of tp", c.Vocabulary, c.TP)
	case c.Experts%c.EP != 0:
		return fmt.Errorf("%d experts do not divide among ep %d; choose a multiple of ep", c.Experts, c.EP)
	case c.Layers*c.Microbatches > maxBlocks:
		return fmt.Errorf("%d layers x %d microbatches is over %d; for a longer trace, add steps", c.Layers, c.Microbatches, maxBlocks)
	case c.MC2 && (c.Format != Ascend || c.TP == 1):
		return errors.New("mc2 fuses tensor-parallel collectives on Ascend; choose the ascend format and tp above 1")
	case !(c.Noise >= 0 && c.Noise <= 0.2):
		return fmt.Errorf("noise is %v; give a share from 0 to 0.2, such as 0.02", c.Noise)
	}
	tokens, hidden := float64(c.Sequence)*float64(c.MicrobatchSize), float64(c.Hidden)
	flops := tokens * hidden * (100*hidden + 16*float64(c.Sequence) + 6*float64(c.Vocabulary)) * float64(c.Layers*c.Microbatches) * float64(c.Steps)
	if flops/float64(c.TP*c.CP*c.PP) > 1e18 || hidden*hidden*float64(c.Layers)*float64(max(c.Experts, 1)) > 1e15 {
		return errors.New("the model is too large to count its work; choose a smaller one or fewer steps")
	}
	return nil
}

func (c *Config) checkOutput() error {
	const day = 24 * time.Hour
	device, known := devices[c.Device]
	switch {
	case c.Format != Kineto && c.Format != Ascend && c.Format != Table:
		return fmt.Errorf("unknown format %q; choose kineto, ascend or table", c.Format)
	case !known:
		return fmt.Errorf("unknown device %q; choose one of %s", c.Device, strings.Join(slices.Sorted(maps.Keys(devices)), ", "))
	case c.Format != Table && device.ascend != (c.Format == Ascend):
		return fmt.Errorf("the %s profiler does not run on %s; choose another format or device", c.Format, c.Device)
	case c.Gzip && c.Format == Ascend:
		return errors.New("the Ascend profiler does not compress its files; leave out gzip")
	case c.Coalesce && c.Format == Table:
		return errors.New("the event table lists each send and receive by itself; leave out coalesce")
	case c.StartSkew < 0 || c.StartSkew > day || c.ClockSpread < 0 || c.ClockSpread > day:
		return errors.New("start skew and clock spread must lie between 0 and 24h")
	}
	for _, rank := range c.Ranks {
		if err := c.checkRank(rank); err != nil {
			return err
		}
	}
	for _, rank := range slices.Sorted(maps.Keys(c.ClockOffsets)) {
		if c.ClockOffsets[rank].Abs() > day {
			return fmt.Errorf("the clock offset of rank %d is over 24h; give a smaller one", rank)
		}
		if err := c.checkRank(rank); err != nil {
			return err
		}
	}
	return nil
}

func (c *Config) checkRank(rank int) error {
	if rank < 0 || rank >= c.world() {
		return fmt.Errorf("there is no rank %d in a job of %d ranks; choose from 0 to %d", rank, c.world(), c.world()-1)
	}
	return nil
}
