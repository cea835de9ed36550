package main

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rankbook/rankbook/analysis/synth"
)

// synthFaultFlags are the flags that plant faults. Each takes [PLACE:]FACTOR and may be repeated.
var synthFaultFlags = []struct {
	name  string
	kind  synth.FaultKind
	usage string
}{
	{"slow-rank", synth.SlowRank, "stretch the kernels of a rank by a factor: `RANK:FACTOR`, such as 5:1.3"},
	{"heavy-stage", synth.HeavyStage, "multiply the work of a stage, given as `STAGE:FACTOR`"},
	{"uneven-batches", synth.UnevenBatches, "in each step another replica has `FACTOR` times the mean work"},
	{"slow-link", synth.SlowLink, "stretch the transfers of a rank, in all dimensions or one: `RANK[:DIM]:FACTOR`"},
	{"slow-host", synth.SlowHost, "make a host need FACTOR healthy steps to launch one: `RANK:FACTOR`"},
	{"input-stall", synth.InputStall, "make a data loader stretch a healthy step: `RANK:FACTOR`; RANK may be all"},
}

// synthPlacedFlags are the flags that make a capture untidy. Each names a rank and may be repeated.
var synthPlacedFlags = []struct {
	name, usage, example string
	set                  func(c *synth.Config, value string) bool
}{
	{"clock-offset", "shift the clock of a rank: `RANK:TIME`, such as 3:-1.5s", "3:250ms",
		func(c *synth.Config, value string) bool { return setRankTime(&c.ClockOffsets, value) }},
	{"host-clock-offset", "put a host's clock ahead of its device's: `RANK:TIME`; RANK may be all (kineto)", "3:-2ms",
		func(c *synth.Config, value string) bool { return setRankTime(&c.Untidy.HostClockOffsets, value) }},
	{"early-start", "make a rank begin to record early, and wait for the others: `RANK:TIME`", "0:3s",
		func(c *synth.Config, value string) bool { return setRankTime(&c.Untidy.EarlyStarts, value) }},
	{"pause", "hold a host up once, at the end of a step: `RANK:STEP:TIME`; RANK may be all, and steps count from 10", "0:11:5s",
		func(c *synth.Config, value string) bool {
			rank, step, amount, ok := cutRankStep(value)
			t, err := time.ParseDuration(amount)
			c.Untidy.Pauses = append(c.Untidy.Pauses, synth.Pause{Rank: rank, Step: step, Time: t})
			return ok && err == nil
		}},
	{"drop-kernels", "lose a share of a step's device events, but not their launches: `RANK:STEP:SHARE`; RANK may be all", "2:11:0.25",
		func(c *synth.Config, value string) bool {
			rank, step, amount, ok := cutRankStep(value)
			share, err := strconv.ParseFloat(amount, 64)
			c.Untidy.Drops = append(c.Untidy.Drops, synth.Drop{Rank: rank, Step: step, Share: share})
			return ok && err == nil
		}},
}

// cutRank takes RANK, a number or "all", from the front of RANK:REST.
func cutRank(value string) (rank int, rest string, ok bool) {
	place, rest, _ := strings.Cut(value, ":")
	if place == "all" {
		return synth.AllRanks, rest, true
	}
	rank, err := strconv.Atoi(place)
	return rank, rest, err == nil && rank >= 0
}

func cutRankStep(value string) (rank, step int, rest string, ok bool) {
	rank, rest, ok = cutRank(value)
	number, rest, _ := strings.Cut(rest, ":")
	step, err := strconv.Atoi(number)
	return rank, step, rest, ok && err == nil
}

func setRankTime(times *map[int]time.Duration, value string) bool {
	rank, amount, ok := cutRank(value)
	t, err := time.ParseDuration(amount)
	if *times == nil {
		*times = map[int]time.Duration{}
	}
	(*times)[rank] = t
	return ok && err == nil
}

type synthFlags struct {
	dir, format string
	omit        []string
	faults      map[synth.FaultKind]*[]string
	cfg         synth.Config
	// shaping holds the flags that describe the job, as opposed to its files.
	shaping *pflag.FlagSet
}

func (s *synthFlags) declare(cmd *cobra.Command) {
	c, f := &s.cfg, cmd.Flags()
	f.SortFlags = false
	f.StringVarP(&s.dir, "output", "o", "", "folder `DIR` to write into")
	_ = cmd.MarkFlagRequired("output")
	f.StringVar(&s.format, "format", string(synth.Kineto), "kineto, ascend or table")
	f.BoolVar(&c.Gzip, "gzip", false, "compress the files")
	f.Var((*numbersValue)(&c.Ranks), "ranks", "write only these ranks, such as 0-7,64")
	f.StringSliceVar(&s.omit, "omit", nil, "leave out of the files: layout, descriptions, groups, sequence, shapes, memory")
	f.Uint64Var(&c.Seed, "seed", 1, "seed of all that is random")
	f.StringVar(&c.Device, "device", "", "H100, H200, A100 or 910B (default H100; 910B for ascend)")

	f = pflag.NewFlagSet("job", pflag.ContinueOnError)
	f.SortFlags = false
	f.IntVar(&c.TP, "tp", 1, "tensor-parallel size")
	f.IntVar(&c.CP, "cp", 1, "context-parallel size")
	f.IntVar(&c.DP, "dp", 1, "data-parallel size")
	f.IntVar(&c.PP, "pp", 1, "pipeline stages")
	f.IntVar(&c.EP, "ep", 1, "expert-parallel size")
	f.IntVar(&c.ETP, "etp", 0, "tensor-parallel size of the experts, a divisor of --tp; below it, --ep spans the tp ranks (default --tp, or 1 if only that fits)")
	f.StringVar(&c.Order, "order", "tp-cp-ep-dp-pp", "order of the ranks; or tp-cp-ep-pp-dp")
	f.BoolVar(&c.FSDP, "fsdp", false, "a device mesh with FSDP, in place of Megatron-LM")
	f.IntVar(&c.Replicate, "replicate", 1, "with --fsdp, the replicas that dp is split into (HSDP)")
	f.IntVar(&c.DevicesPerNode, "devices-per-node", 8, "devices that share a host and its fast links")
	f.IntVar(&c.Layers, "layers", 0, "layers of the whole model (default 2 per stage)")
	f.IntVar(&c.Hidden, "hidden", 0, "hidden size (default 4096)")
	f.IntVar(&c.Sequence, "sequence", 0, "tokens in a sample (default 4096)")
	f.IntVar(&c.Vocabulary, "vocabulary", 0, "vocabulary size (default 512, which keeps the stages even)")
	f.IntVar(&c.Experts, "experts", 0, "experts in each layer (default 2 x ep, where ep is above 1)")
	f.IntVar(&c.MicrobatchSize, "microbatch-size", 1, "samples in a microbatch")
	f.IntVar(&c.Microbatches, "microbatches", 0, "microbatches of each replica in a step (default 2 x pp)")
	f.IntVar(&c.Steps, "steps", 3, "steps to record")
	f.BoolVar(&c.Recompute, "recompute", false, "recompute each layer in the backward pass")
	f.BoolVar(&c.MC2, "mc2", false, "fuse the forward tp collectives with their matmuls (ascend)")
	f.BoolVar(&c.Unsharded, "unsharded", false, "all-reduce the gradients, in place of a sharded optimizer")
	f.BoolVar(&c.NoOverlap, "no-overlap", false, "hide no tp or dp collective behind computing")
	f.BoolVar(&c.Coalesce, "coalesce", false, "run each exchange's sends and receives as one kernel, as batch_isend_irecv does")
	f.Float64Var(&c.Noise, "noise", 0.01, "relative standard deviation of each duration")
	f.DurationVar(&c.StartSkew, "start-skew", 0, "the most by which a rank starts late, such as 5ms")
	f.DurationVar(&c.ClockSpread, "clock-spread", 0, "the most by which a host's clock is off, such as 20ms")
	f.BoolVar(&c.Untidy.UnrecordedWaits, "unrecorded-waits", false, "record only the transfer of each communication, so that ranks wait in idle gaps")
	for _, flag := range synthPlacedFlags {
		f.StringArray(flag.name, nil, flag.usage)
	}
	s.faults = map[synth.FaultKind]*[]string{}
	for _, fault := range synthFaultFlags {
		s.faults[fault.kind] = f.StringArray(fault.name, nil, fault.usage)
	}
	s.shaping = f
	cmd.Flags().AddFlagSet(f)
}

func (s *synthFlags) config() (synth.Config, error) {
	cfg, shaped := s.cfg, false
	var err error
	s.shaping.VisitAll(func(f *pflag.Flag) {
		shaped = shaped || f.Changed
		// To the library a zero means the default, but nobody types one for that.
		if f.Changed && f.Value.Type() == "int" && f.Value.String() == "0" {
			err = fmt.Errorf("--%s is 0; give 1 or more", f.Name)
		}
	})
	if err != nil {
		return cfg, err
	}
	if s.dir == "" {
		return cfg, errors.New("-o is empty; name a folder to write into")
	}
	if !shaped {
		cfg = synth.Demo()
		cfg.Seed, cfg.Gzip, cfg.Device, cfg.Ranks = s.cfg.Seed, s.cfg.Gzip, s.cfg.Device, s.cfg.Ranks
	}
	cfg.Format = synth.Format(strings.ToLower(s.format))
	omit := &cfg.Omit
	parts := map[string]*bool{
		"layout": &omit.Layout, "descriptions": &omit.Descriptions, "groups": &omit.Groups,
		"sequence": &omit.Sequence, "shapes": &omit.Shapes, "memory": &omit.Memory,
	}
	for _, name := range s.omit {
		if parts[name] == nil {
			return cfg, fmt.Errorf("--omit %q is unknown; choose from layout, descriptions, groups, sequence, shapes and memory", name)
		}
		*parts[name] = true
	}
	for _, flag := range synthPlacedFlags {
		values, _ := s.shaping.GetStringArray(flag.name)
		for _, value := range values {
			if !flag.set(&cfg, value) {
				return cfg, fmt.Errorf("--%s %q is not %s; write it as %s", flag.name, value, strings.Split(flag.usage, "`")[1], flag.example)
			}
		}
	}
	for _, flag := range synthFaultFlags {
		for _, value := range *s.faults[flag.kind] {
			fault, ok := parseSynthFault(flag.kind, value)
			if !ok {
				return cfg, fmt.Errorf("--%s %q is not %s; a factor is written as 1.3", flag.name, value, strings.Split(flag.usage, "`")[1])
			}
			cfg.Faults = append(cfg.Faults, fault)
		}
	}
	return cfg, nil
}

func parseSynthFault(kind synth.FaultKind, value string) (fault synth.Fault, ok bool) {
	fields := strings.Split(value, ":")
	place := fields[:len(fields)-1]
	factor, err := strconv.ParseFloat(fields[len(fields)-1], 64)
	if err != nil {
		return fault, false
	}
	fault = synth.Fault{Kind: kind, Factor: factor}
	if kind == synth.SlowLink && len(place) == 2 {
		place, fault.Dimension = place[:1], place[1]
	}
	switch {
	case kind == synth.UnevenBatches:
		return fault, len(place) == 0
	case len(place) != 1:
		return fault, false
	case kind == synth.HeavyStage:
		fault.Stage, err = strconv.Atoi(place[0])
	default:
		fault.Rank, _, ok = cutRank(place[0])
		return fault, ok
	}
	return fault, err == nil
}
