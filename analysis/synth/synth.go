// Package synth makes up training jobs whose right answers are known.
//
// [Plan] runs a transformer job of any layout through a discrete-event
// simulation, with faults planted if the [Config] asks for them. The [Job] it
// returns can be written as the files that a profiler would leave, on disk or
// in memory, and its [Truth] says what an analysis of those files should find.
// Every file is labelled synthetic.
//
// The package shares no code with the analysis that it is there to check.
//
// Inside, each pipeline stage has a program: the list of what its host does in
// a step. One pass runs all ranks together and keeps only when each
// communication ended. From that any rank can be replayed alone, to measure it
// or to stream its file, so memory does not grow with the number of kernels.
//
// # The job
//
// Tensor parallelism comes with sequence parallelism: the backward pass hides some of its
// collectives behind matmuls, and the rest block. The sharded optimizer's gathers overlap the
// first forward pass, and its reduces the last backward pass. An expert layer has an all-to-all
// each way. Besides each duration's noise, a quarter as much again lasts for a rank's whole
// step.
//
// hardware.go has the times of kernels and transfers. A transfer begins when its last member
// arrives, and each member's kernel lasts from its own arrival to the common end. An mc2 kernel
// takes the longer of its matmul and its transfer, plus a quarter of the shorter. A launch
// takes the host 12 to 20 µs.
//
// # The files
//
// Kineto files have steps, nested operators with shapes, autograd nodes, launches, process
// groups and memory samples. Ascend folders have kernels with shapes and pipe counters,
// communication, the step summary, memory and metadata, but no trace_view.json, and so no
// copies or host ranges. The label is the top-level key "rankbook_synthetic": true in a Kineto
// file and in profiler_metadata.json, and the first line "# rankbook synthetic" in an event
// table.
//
// Memory stays small: on two AMD EPYC cores, one rank of 2 GB takes 3.6 s of CPU and 38 MiB,
// and 1,024 gzipped ranks of 20,000 device events take 93 s and 60 MiB.
package synth

import (
	"context"
	"slices"
	"time"

	"github.com/rankbook/rankbook/internal/parallel"
)

// A Job is a synthetic job that has been scheduled. It is safe for concurrent use.
type Job struct {
	Truth *Truth

	ops      int // how many distinct ones its programs hold
	schedule *schedule
}

// Plan schedules the job that cfg describes. It fails only if cfg is impossible or ctx ends.
func Plan(ctx context.Context, cfg Config) (*Job, error) {
	cfg, err := cfg.complete()
	if err != nil {
		return nil, err
	}
	device := devices[cfg.Device]
	m := &model{catalog: &catalog{device: &device}, cfg: &cfg, grid: newGrid(&cfg), tokens: cfg.Sequence / cfg.CP * cfg.MicrobatchSize}
	planted := scenario{faults: cfg.Faults, programs: m.programs(cfg.Faults)}
	if slices.ContainsFunc(cfg.Faults, func(f Fault) bool { return f.Kind == SlowHost || f.Kind == InputStall }) {
		healthy, err := newSchedule(ctx, m, scenario{programs: m.programs(nil)})
		if err != nil {
			return nil, err
		}
		planted.healthyStep = float64(healthy.end) / float64(cfg.Steps)
	}
	recorded := planted
	recorded.untidy = cfg.Untidy
	s, err := newSchedule(ctx, m, recorded)
	if err != nil {
		return nil, err
	}
	usual := s
	if cfg.Untidy.hasOneOffs() {
		if usual, err = newSchedule(ctx, m, planted); err != nil {
			return nil, err
		}
	}

	written := cfg.written()
	truth := &Truth{
		Schema: 1, Synthetic: true, Config: cfg, World: cfg.world(), Device: device.name,
		Tokens: int64(cfg.Sequence) * int64(cfg.MicrobatchSize) * int64(cfg.Microbatches) * int64(cfg.DP),
		Faults: make([]FaultTruth, len(cfg.Faults)), Ranks: make([]RankTruth, len(written)),
		OneOffs: m.grid.oneOffs(cfg.Untidy), UsualStep: time.Duration(usual.end / int64(cfg.Steps)),
	}
	err = parallel.Each(ctx, len(cfg.Faults)+len(written), func(i int) (err error) {
		if i < len(cfg.Faults) {
			truth.Faults[i], err = price(ctx, m, planted, i, usual.end)
		} else {
			i -= len(cfg.Faults)
			truth.Ranks[i], err = s.measure(ctx, written[i])
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	truth.Step = stepTime(truth.Ranks)
	return &Job{Truth: truth, ops: m.count, schedule: s}, nil
}

// price runs the job again without one of its faults. With all of them it ran until end.
func price(ctx context.Context, m *model, sc scenario, fault int, end int64) (FaultTruth, error) {
	f := sc.faults[fault]
	sc.faults = slices.Delete(slices.Clone(sc.faults), fault, fault+1)
	if f.Kind == HeavyStage {
		var sum float64
		for _, p := range sc.programs {
			sum += p.computeTime()
		}
		for _, p := range sc.programs {
			sc.stageScale = append(sc.stageScale, sum/float64(len(sc.programs))/p.computeTime())
		}
	}
	fixed, err := newSchedule(ctx, m, sc)
	if err != nil {
		return FaultTruth{}, err
	}
	t := FaultTruth{Cause: f.Kind, Ranks: m.grid.place(f), Dimension: f.Dimension, Saving: time.Duration((end - fixed.end) / int64(m.cfg.Steps))}
	t.Stage = m.grid.at(t.Ranks[0]).pp
	if slices.ContainsFunc(t.Ranks, func(rank int) bool { return m.grid.at(rank).pp != t.Stage }) {
		t.Stage = -1
	}
	return t, nil
}
