package synth_test

import (
	"flag"
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/rankbook/rankbook/analysis"
	"github.com/rankbook/rankbook/analysis/load"
	"github.com/rankbook/rankbook/analysis/synth"
	"github.com/rankbook/rankbook/internal/testjob"
)

// These tests read generated files as a user's are read, and hold the analysis to the generator's truth.

var layouts = flag.Int("layouts", 2, "random layouts that each check of the analysis draws in each format")

func reading(cfg synth.Config, options analysis.Options) load.Options {
	if cfg.Format == synth.Table {
		options.Device = "H100" // the table does not name it
	}
	return load.Options{Options: options}
}

func analyse(t *testing.T, cfg synth.Config, options analysis.Options) (*analysis.Job, *synth.Truth) {
	t.Helper()
	planned := testjob.Plan(t, cfg)
	fsys, err := planned.FS(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	job, err := reading(cfg, options).OpenFS(t.Context(), fsys)
	if err != nil {
		t.Fatal(err)
	}
	return job, planned.Truth
}

// eachRandomJob runs check on random jobs in every format. Each test starts from a seed of its own, to cover more layouts.
func eachRandomJob(t *testing.T, firstSeed uint64, check func(*testing.T, synth.Config)) {
	for i, format := range formats {
		for n := range *layouts {
			seed := firstSeed + uint64(n*len(formats)+i)
			t.Run(fmt.Sprint(format, "-", seed), func(t *testing.T) {
				c := randomConfig(seed, format, 24)
				t.Logf("tp %d cp %d dp %d pp %d ep %d etp %d %q fsdp %t replicate %d, layers %d microbatches %d steps %d, recompute %t mc2 %t unsharded %t no overlap %t coalesce %t, noise %v, faults %v",
					c.TP, c.CP, c.DP, c.PP, c.EP, c.ETP, c.Order, c.FSDP, c.Replicate, c.Layers, c.Microbatches, c.Steps, c.Recompute, c.MC2, c.Unsharded, c.NoOverlap, c.Coalesce, c.Noise, c.Faults)
				check(t, c)
			})
		}
	}
}

func checkAll(t *testing.T, job *analysis.Job, truth *synth.Truth, except ...string) {
	t.Helper()
	if !job.Synthetic() {
		t.Error("the job is not known to be synthetic")
	}
	checkLayout(t, job, truth)
	checkTimes(t, job, truth)
	if c := truth.Config; c.Format == synth.Table && c.EP > 1 && (c.Replicate > 1 || c.EP*c.ETP == c.TP) {
		// The table knows a group only by its members, and the replicas of HSDP, or of all other layers, can be those of an expert.
		except = append(except, "ExpertTotal", "ExpertGather", "ExpertReduce", "OtherGather", "OtherTotal", "OtherReduce")
	}
	checkFigures(t, job, truth, except...)
}

func checkNoWarnings(t *testing.T, job *analysis.Job) {
	t.Helper()
	for _, w := range job.Warnings() {
		t.Errorf("a warning about a sound capture: %s", w)
	}
}

func TestAnalysisMatchesTruth(t *testing.T) {
	eachRandomJob(t, 0, func(t *testing.T, cfg synth.Config) {
		cfg.Omit.Sequence, cfg.Omit.Layout = cfg.Seed%2 == 0, cfg.Seed%2 == 0
		job, truth := analyse(t, cfg, analysis.Options{})
		checkAll(t, job, truth)
		checkNoWarnings(t, job)
	})
}

func TestAnalysisOfFoldedExperts(t *testing.T) {
	eachRandomJob(t, 50_000, func(t *testing.T, cfg synth.Config) {
		for seed := cfg.Seed << 16; cfg.ETP == 0; seed++ {
			cfg = randomConfig(seed, cfg.Format, 24)
		}
		t.Logf("folded: %+v", cfg)
		for _, options := range []analysis.Options{{}, flagsFor(cfg)} {
			job, truth := analyse(t, cfg, options)
			checkAll(t, job, truth)
			checkNoWarnings(t, job)
			for _, r := range truth.Ranks {
				if l := job.Layout(); l.ExpertTP != cfg.ETP || l.Coord(r.Rank).EP != r.EP {
					t.Fatalf("rank %d is at %+v with etp %d, want ep %d with etp %d", r.Rank, l.Coord(r.Rank), l.ExpertTP, r.EP, cfg.ETP)
				}
			}
		}
	})
}

func TestAnalysisOfFilesOnDisk(t *testing.T) {
	for _, format := range formats {
		t.Run(string(format), func(t *testing.T) {
			cfg, dir := everything(format), t.TempDir()
			cfg.Ranks, cfg.Gzip = nil, format != synth.Ascend
			truth, err := synth.Write(t.Context(), dir, cfg)
			if err != nil {
				t.Fatal(err)
			}
			job, err := reading(cfg, analysis.Options{}).Open(t.Context(), dir)
			if err != nil {
				t.Fatal(err)
			}
			checkAll(t, job, truth)
			checkNoWarnings(t, job)
		})
	}
}

func TestAnalysisOfLongMemberLists(t *testing.T) {
	// PyTorch cuts a list of over 30 members.
	job, truth := analyse(t, synth.Config{DP: 32, PP: 2, Layers: 2, Microbatches: 1, Steps: 1, Noise: 0.02}, analysis.Options{})
	checkAll(t, job, truth)
	checkNoWarnings(t, job)
}

func TestAnalysisNeedsNoCommonClock(t *testing.T) {
	eachRandomJob(t, 10_000, func(t *testing.T, cfg synth.Config) {
		before, truth := analyse(t, cfg, analysis.Options{})
		shift := []time.Duration{137 * time.Microsecond, -41 * time.Millisecond, 3 * time.Second, -7 * time.Minute}[cfg.Seed%4]
		cfg.ClockOffsets = map[int]time.Duration{int(cfg.Seed) % truth.World: shift}
		after, _ := analyse(t, cfg, analysis.Options{})
		for _, r := range truth.Ranks {
			if before.ProfileTime().Rank(r.Rank) == nil || after.ProfileTime().Rank(r.Rank) == nil {
				t.Fatalf("rank %d is missing", r.Rank)
			}
			if diff := cmp.Diff(dimensions(before.ProfileTime().Rank(r.Rank).Capture), dimensions(after.ProfileTime().Rank(r.Rank).Capture)); diff != "" {
				t.Fatalf("with clocks shifted by %v, rank %d changed (-before +after):\n%s", cfg.ClockOffsets, r.Rank, diff)
			}
		}
	})
}

func flagsFor(c synth.Config) analysis.Options {
	return analysis.Options{TP: c.TP, CP: c.CP, DP: c.DP, PP: c.PP, EP: c.EP, ETP: c.ETP, Order: c.Order}
}

func TestAnalysisOfSomeRanks(t *testing.T) {
	eachRandomJob(t, 20_000, func(t *testing.T, cfg synth.Config) {
		world := cfg.TP * cfg.CP * cfg.DP * cfg.PP
		for rank := range world {
			// One rank of each tp group, or two ranks in three.
			if cfg.Seed%2 == 0 && rank%max(cfg.TP, 2) == 0 || cfg.Seed%2 == 1 && rank%3 != 1 {
				cfg.Ranks = append(cfg.Ranks, rank)
			}
		}
		var options analysis.Options
		if cfg.Format == synth.Table {
			options = flagsFor(cfg) // the table records no world size
		}
		job, truth := analyse(t, cfg, options)
		checkAll(t, job, truth)
	})
}

// sum adds up the figures that do not depend on which dimension an operation is given to.
func sum(dimensions map[string]*synth.Dimension) synth.Dimension {
	all := synth.Dimension{Wait: new(time.Duration)}
	for _, d := range dimensions {
		all.Count, all.Total, all.Overlap = all.Count+d.Count, all.Total+d.Total, all.Overlap+d.Overlap
		if d.Wait != nil {
			*all.Wait += *d.Wait
		}
	}
	return all
}

func TestAnalysisWithoutDescriptions(t *testing.T) {
	eachRandomJob(t, 30_000, func(t *testing.T, cfg synth.Config) {
		// In a single microbatch, tp's collectives look like those of sharded parameters.
		cfg.Omit.Descriptions, cfg.Microbatches = true, max(cfg.Microbatches, 2)
		job, truth := analyse(t, cfg, analysis.Options{})
		checkLayout(t, job, truth)
		checkTimes(t, job, truth)
		eachProfile(t, job, truth, func(where string, got, want map[string]*synth.Dimension) {
			if diff := cmp.Diff(sum(want), sum(got)); diff != "" {
				t.Errorf("%s, all dimensions (-want +got):\n%s", where, diff)
			}
		})
	})
}

// With no groups in the files little can be matched, but what is given must not be more than the truth.
func TestAnalysisWithoutGroups(t *testing.T) {
	eachRandomJob(t, 40_000, func(t *testing.T, cfg synth.Config) {
		cfg.Omit = synth.Omit{Groups: true, Shapes: cfg.Seed%2 == 0}
		job, truth := analyse(t, cfg, flagsFor(cfg))
		checkLayout(t, job, truth)
		checkTimes(t, job, truth)
		eachProfile(t, job, truth, func(where string, got, want map[string]*synth.Dimension) {
			g, w := sum(got), sum(want)
			if g.Count != w.Count || g.Total != w.Total || g.Overlap != w.Overlap || *g.Wait > *w.Wait {
				t.Errorf("%s: %d operations take %v, overlap for %v and wait for %v; want %d, %v, %v and at most %v",
					where, g.Count, g.Total, g.Overlap, *g.Wait, w.Count, w.Total, w.Overlap, *w.Wait)
			}
		})
	})
}

func TestAnalysisCountsTheFlops(t *testing.T) {
	eachRandomJob(t, 50_000, func(t *testing.T, cfg synth.Config) {
		job, truth := analyse(t, cfg, analysis.Options{})
		var all, recomputed float64
		for _, r := range truth.Ranks {
			var found float64
			for _, o := range job.OperatorList(r.Rank) {
				found += o.Work.MatrixFlops * float64(o.Calls)
				// No kernel of the generator reaches a peak, so one that seems to has been miscounted.
				if e := o.Efficiency(); e.Known && e.Value > 1 && !t.Failed() {
					t.Errorf("%s runs at %.0f%% of the peak, with %+v", o.Name, 100*e.Value, o.Work)
				}
			}
			if !near(found, float64(r.MatrixFlops), 1e-9) {
				t.Fatalf("rank %d runs %.0f matrix flops, want %d", r.Rank, found, r.MatrixFlops)
			}
			all, recomputed = all+float64(r.MatrixFlops), recomputed+float64(r.RecomputedFlops)
		}
		u := job.Utilization()
		if want := all / float64(truth.World*cfg.Steps) / job.StepTime().Mean.Seconds(); cfg.Steps*truth.World == job.StepTime().Samples && !near(u.FlopRate.Value, want, 1e-9) {
			t.Errorf("a device runs %v flops a second, want %v", u.FlopRate, want)
		}
		// Only Kineto's files tell a recomputed operator from another.
		if want := 1 - recomputed/all; cfg.Format == synth.Kineto && !near(u.MFU.Value/u.HFU.Value, want, 1e-9) {
			t.Errorf("MFU is %v and HFU %v, want a ratio of %v", u.MFU, u.HFU, want)
		}
	})
}
