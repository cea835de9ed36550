package synth_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/rankbook/rankbook/analysis/synth"
	"github.com/rankbook/rankbook/internal/testjob"
)

// randomConfig draws a small job of at most the given number of ranks, of any layout that can be.
func randomConfig(seed uint64, format synth.Format, ranks int) synth.Config {
	r := rand.New(rand.NewPCG(seed, 0))
	pick := func(from ...int) int { return from[r.IntN(len(from))] }
	oneIn := func(n int) bool { return r.IntN(n) == 0 }
	c := synth.Config{Seed: seed, Format: format, TP: ranks + 1, CP: 1, DP: 1, PP: 1}
	for world := ranks + 1; world > ranks || world == 1; world = c.TP * c.CP * c.DP * c.PP {
		c.TP, c.CP, c.DP, c.PP = pick(1, 1, 2, 2, 4), pick(1, 1, 2, 3), pick(1, 2, 2, 3, 4), pick(1, 2, 2, 3, 4)
	}
	c.FSDP, c.Replicate, c.EP = oneIn(4), 1, 1
	if c.FSDP && c.DP%2 == 0 && oneIn(2) {
		c.Replicate = 2
	}
	if ep := pick(1, 2, 2, 3, 4); c.DP/c.Replicate*c.CP%ep == 0 {
		c.EP = ep
	}
	if oneIn(2) && (c.EP == 1 || c.EP == c.CP) {
		c.Order = "tp-cp-ep-pp-dp"
	}
	c.Layers, c.Microbatches, c.Steps = c.PP*pick(1, 1, 2), pick(1, 2, 3, 5), pick(1, 2, 2)
	c.Recompute, c.NoOverlap, c.Unsharded = oneIn(4), oneIn(6), !c.FSDP && oneIn(4)
	c.MC2 = format == synth.Ascend && c.TP > 1 && oneIn(2)
	c.DevicesPerNode, c.Noise = pick(4, 8), 0.02*float64(pick(0, 1, 1, 1))
	c.StartSkew, c.ClockSpread = time.Duration(pick(0, 3))*time.Millisecond, time.Duration(pick(0, 50))*time.Millisecond
	kinds := []synth.FaultKind{synth.SlowRank, synth.SlowLink, synth.SlowHost, synth.InputStall}
	if c.PP > 1 {
		kinds = append(kinds, synth.HeavyStage)
	}
	if c.DP > 1 && c.Steps > 1 {
		kinds = append(kinds, synth.UnevenBatches)
	}
	for range pick(0, 1, 1, 2) {
		c.Faults = append(c.Faults, synth.Fault{Kind: kinds[r.IntN(len(kinds))], Rank: r.IntN(c.TP * c.CP * c.DP * c.PP), Stage: r.IntN(c.PP), Factor: 1.3})
	}
	c.Coalesce = format == synth.Kineto && oneIn(2)
	if etp, ep := pick(1, 1, 2), pick(2, 2, 4, 6, 8); oneIn(2) && c.TP > etp && c.DP/c.Replicate*c.CP*c.TP/etp%ep == 0 {
		c.ETP, c.EP, c.Order = etp, ep, ""
	}
	return c
}

func TestEveryLayoutRunsAndAddsUp(t *testing.T) {
	for seed := range uint64(200) {
		cfg := randomConfig(seed, []synth.Format{synth.Kineto, synth.Ascend}[seed%2], 48)
		for _, rank := range testjob.Plan(t, cfg).Truth.Ranks {
			var total time.Duration
			for _, step := range rank.Steps {
				s := step.Time
				if total += s.Total; s.Computing <= 0 || min(s.Communication, s.Copy, s.Free, s.Overlapped) < 0 {
					t.Fatalf("%+v: rank %d has %+v", cfg, rank.Rank, s)
				}
			}
			if total != rank.Time.Total {
				t.Fatalf("%+v: the steps of rank %d come to %v of %v", cfg, rank.Rank, total, rank.Time.Total)
			}
			for name, want := range map[string]bool{"tp": cfg.TP > 1, "cp": cfg.CP > 1, "dp": cfg.DP*cfg.CP > 1 || cfg.ETP > 0 && cfg.EP*cfg.ETP < cfg.TP, "ep": cfg.EP > 1, "pp": cfg.PP > 1, "mc2": cfg.MC2} {
				d := rank.Comm[name]
				if (d != nil) != want || d != nil && (*d.Wait < 0 || *d.Wait >= d.Total || d.Overlap > d.Total) {
					t.Fatalf("%+v: %s of rank %d is %+v", cfg, name, rank.Rank, d)
				}
			}
		}
	}
}

func near(got, want, tolerance float64) bool { return math.Abs(got-want) <= tolerance*want }

func TestStepTimeFollowsTheLayout(t *testing.T) {
	step := func(c synth.Config) float64 {
		c.Layers, c.Hidden = 8, 8192
		return testjob.Plan(t, c).Truth.Step.Median.Seconds()
	}
	one := step(synth.Config{Microbatches: 32})
	for _, c := range []struct {
		name      string
		cfg       synth.Config
		low, high float64 // of the time on one device
	}{
		{"half the microbatches", synth.Config{Microbatches: 16}, 0.5, 0.52},
		{"dp 4 shares the batch", synth.Config{DP: 4, Microbatches: 8}, 0.25, 0.27},
		{"pp 4 adds a bubble of 3 in 32", synth.Config{PP: 4, Microbatches: 32}, 0.25 * 35 / 32 * 0.99, 0.25 * 35 / 32 * 1.02},
		{"tp 4 within a node", synth.Config{TP: 4, Microbatches: 32}, 0.26, 0.31},
		{"tp 4 across nodes", synth.Config{TP: 4, Microbatches: 32, DevicesPerNode: 2}, 0.45, 0.7},
		{"recomputing adds a forward pass", synth.Config{Recompute: true, Microbatches: 32}, 1.28, 4.0 / 3},
		{"an A100", synth.Config{Device: "a100", Microbatches: 32}, 2.8, 3.2},
	} {
		if got := step(c.cfg) / one; got < c.low || got > c.high {
			t.Errorf("%s: the step takes %.3f of one device's, want %.3f to %.3f", c.name, got, c.low, c.high)
		}
	}
}

func TestFlopsOfATransformer(t *testing.T) {
	const s, h, v, layers = 1024, 512, 2048, 4
	// Per token: 24 h^2 in a layer's matmuls, 2 s h in causal attention, 2 h v in the head.
	const matmuls, attention, head = 24 * s * h * h * layers, 2 * s * s * h * layers, 2 * s * h * v
	for _, cfg := range []synth.Config{{}, {TP: 2}, {CP: 4}, {PP: 2}, {TP: 2, CP: 2, Recompute: true}} {
		cfg.Sequence, cfg.Hidden, cfg.Vocabulary, cfg.Layers, cfg.Microbatches, cfg.Steps = s, h, v, layers, 1, 1
		var all, repeated, wantRepeated int64
		for _, r := range testjob.Plan(t, cfg).Truth.Ranks {
			all, repeated = all+r.MatrixFlops, repeated+r.RecomputedFlops
		}
		if cfg.Recompute {
			wantRepeated = matmuls + attention
		}
		if want := int64(3*(matmuls+head) + attention*7/2); all-repeated != want || repeated != wantRepeated {
			t.Errorf("%+v: %d flops and %d recomputed, want %d and %d", cfg, all-repeated, repeated, want, wantRepeated)
		}
	}
}

func TestFaults(t *testing.T) {
	for _, c := range []struct {
		cfg       synth.Config
		fault     synth.Fault
		ranks     []int
		stage     int
		low, high float64 // the saving, as a share of a healthy step
	}{
		{synth.Config{DP: 4}, synth.Fault{Kind: synth.SlowRank, Rank: 2, Factor: 1.3}, []int{2}, 0, 0.26, 0.3},
		// 16 x 1.5 + 1 turns at the heavy stage's pace, against 17 x 1.25 when balanced, of a healthy 17.
		{synth.Config{PP: 2, DP: 2}, synth.Fault{Kind: synth.HeavyStage, Stage: 1, Factor: 1.5}, []int{2, 3}, 1, 0.2, 0.23},
		{synth.Config{DP: 3}, synth.Fault{Kind: synth.UnevenBatches, Factor: 1.2}, []int{0, 1, 2}, 0, 0.17, 0.2},
		{synth.Config{TP: 2, PP: 2}, synth.Fault{Kind: synth.SlowLink, Rank: 3, Dimension: "tp", Factor: 4}, []int{3}, 1, 0.2, 0.6},
		{synth.Config{DP: 2}, synth.Fault{Kind: synth.SlowHost, Rank: 1, Factor: 1.4}, []int{1}, 0, 0.38, 0.46},
		{synth.Config{PP: 2}, synth.Fault{Kind: synth.InputStall, Rank: synth.AllRanks, Factor: 1.25}, []int{0, 1}, -1, 0.249, 0.251},
	} {
		c.cfg.Microbatches, c.cfg.Noise = 16, 0.01
		healthy := testjob.Plan(t, c.cfg).Truth.Step.Median
		c.cfg.Faults = []synth.Fault{c.fault}
		got := testjob.Plan(t, c.cfg).Truth.Faults[0]
		if share := float64(got.Saving) / float64(healthy); share < c.low || share > c.high || got.Cause != c.fault.Kind || got.Stage != c.stage || !slices.Equal(got.Ranks, c.ranks) {
			t.Errorf("%+v: got %+v, which saves %.3f of a healthy step; want ranks %v, stage %d, %.3f to %.3f", c.fault, got, share, c.ranks, c.stage, c.low, c.high)
		}
	}
}

func TestHealthyStagesAreEven(t *testing.T) {
	ranks := testjob.Plan(t, synth.Config{PP: 4}).Truth.Ranks
	for _, r := range ranks {
		if !near(r.Time.Computing.Seconds(), ranks[1].Time.Computing.Seconds(), 0.015) {
			t.Errorf("stage %d computes for %v and stage 1 for %v", r.PP, r.Time.Computing, ranks[1].Time.Computing)
		}
	}
}

func TestWaitIsAmongTheRanksWritten(t *testing.T) {
	cfg := synth.Config{TP: 2, DP: 3, Noise: 0.02, Faults: []synth.Fault{{Kind: synth.SlowRank, Rank: 4, Factor: 1.5}}}
	all := testjob.Plan(t, cfg).Truth.Ranks[0]
	cfg.Ranks = []int{2, 0}
	some := testjob.Plan(t, cfg).Truth.Ranks[0]
	if some.Time != all.Time {
		t.Errorf("writing fewer ranks changed the job: %+v, was %+v", some.Time, all.Time)
	}
	if wait := some.Comm["tp"].Wait; wait != nil {
		t.Errorf("tp has one member present, and a wait of %v", *wait)
	}
	if got, whole := *some.Comm["dp"].Wait, *all.Comm["dp"].Wait; got <= 0 || got > whole/10 {
		t.Errorf("without the slow replica, the dp wait is %v of %v", got, whole)
	}
}

func TestClocksAndOmissionsChangeNoFigure(t *testing.T) {
	cfg := synth.Config{TP: 2, PP: 2, Noise: 0.02}
	want := testjob.Plan(t, cfg).Truth.Ranks
	cfg.ClockOffsets, cfg.Omit = map[int]time.Duration{1: -time.Hour}, synth.Omit{Groups: true, Shapes: true, Memory: true}
	want[1].ClockOffset = -time.Hour
	if diff := cmp.Diff(want, testjob.Plan(t, cfg).Truth.Ranks); diff != "" {
		t.Error(diff)
	}
}

func TestImpossibleConfigs(t *testing.T) {
	fault := func(f synth.Fault) synth.Config { return synth.Config{DP: 2, Faults: []synth.Fault{f}} }
	for want, cfg := range map[string]synth.Config{
		"tp is -1":                       {TP: -1},
		"is over 1048576 ranks":          {TP: 1 << 20, DP: 1 << 20, PP: 1 << 20, CP: 1 << 20},
		"unknown order":                  {Order: "dp-tp"},
		"ask for fsdp too":               {DP: 2, Replicate: 2},
		"cannot be unsharded":            {FSDP: true, Unsharded: true},
		"replicate 2 does not divide":    {FSDP: true, DP: 3, Replicate: 2},
		"ep 4 does not divide the 6":     {DP: 3, CP: 2, EP: 4},
		"unless ep equals cp":            {DP: 2, PP: 2, EP: 2, Order: "tp-cp-ep-pp-dp"},
		"5 layers do not divide":         {PP: 2, Layers: 5},
		"a multiple of 256":              {TP: 2, Hidden: 384},
		"sequence 100 does not divide":   {CP: 4, Sequence: 100},
		"vocabulary 7":                   {TP: 2, Vocabulary: 7},
		"3 experts":                      {DP: 2, EP: 2, Experts: 3},
		"add steps":                      {Layers: 1000, Microbatches: 1000},
		"too large to count":             {Hidden: 1 << 24},
		"choose the ascend format":       {TP: 2, MC2: true},
		"noise is NaN":                   {Noise: math.NaN()},
		"unknown format":                 {Format: "nsys"},
		"one of 910B, A100, H100, H200":  {Device: "TPU"},
		"does not run on H100":           {Format: synth.Ascend, Device: "h100"},
		"leave out gzip":                 {Format: synth.Ascend, Gzip: true},
		"leave out coalesce":             {Format: synth.Table, Coalesce: true},
		"no rank 1 in a job of 1":        {Ranks: []int{1}},
		"clock offset of rank 0":         {ClockOffsets: map[int]time.Duration{0: 100 * time.Hour}},
		"slow_rank: there is no rank 2":  fault(synth.Fault{Kind: synth.SlowRank, Rank: 2, Factor: 2}),
		"the factor is 0":                fault(synth.Fault{Kind: synth.SlowRank}),
		"the job has one stage":          fault(synth.Fault{Kind: synth.HeavyStage, Factor: 2}),
		"a factor below 2":               fault(synth.Fault{Kind: synth.UnevenBatches, Factor: 2}),
		`no transfers in dimension "tp"`: fault(synth.Fault{Kind: synth.SlowLink, Dimension: "tp", Factor: 2}),
		"unknown kind":                   fault(synth.Fault{Kind: "gremlins", Factor: 2}),
	} {
		if _, err := synth.Plan(t.Context(), cfg); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want an error with %q", cfg, err, want)
		}
	}
}

func TestCancel(t *testing.T) {
	job := testjob.Plan(t, synth.Config{})
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, planErr := synth.Plan(ctx, synth.Config{})
	_, fsErr := job.FS(ctx)
	for _, err := range []error{planErr, fsErr, job.Write(ctx, t.TempDir())} {
		if !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
	}
}

func ExamplePlan() {
	job, err := synth.Plan(context.Background(), synth.Config{
		TP: 2, DP: 2, PP: 2,
		Faults: []synth.Fault{{Kind: synth.SlowRank, Rank: 5, Factor: 1.3}},
	})
	if err != nil {
		fmt.Println(err)
		return
	}
	fault := job.Truth.Faults[0]
	fmt.Printf("%s on rank %d of stage %d costs %.0f%% of a step\n",
		fault.Cause, fault.Ranks[0], fault.Stage, 100*fault.Saving.Seconds()/job.Truth.Step.Median.Seconds())
	// Output: slow_rank on rank 5 of stage 1 costs 17% of a step
}

func BenchmarkPlan(b *testing.B) {
	for b.Loop() {
		testjob.Plan(b, synth.Demo())
	}
}

func BenchmarkDemoInMemory(b *testing.B) {
	for b.Loop() {
		if _, err := testjob.Plan(b, synth.Demo()).FS(b.Context()); err != nil {
			b.Fatal(err)
		}
	}
}
