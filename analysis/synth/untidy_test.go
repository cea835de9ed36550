package synth_test

import (
	"testing"
	"time"

	"github.com/rankbook/rankbook/analysis"
	"github.com/rankbook/rankbook/analysis/synth"
	"github.com/rankbook/rankbook/internal/testjob"
)

func TestUntidinessLeavesTheJobAsItWas(t *testing.T) {
	cfg := synth.Config{DP: 2, PP: 2, Steps: 4, Noise: 0.01, Faults: []synth.Fault{{Kind: synth.SlowRank, Rank: 1, Factor: 1.5}}}
	tidy := testjob.Plan(t, cfg).Truth
	with := func(u synth.Untidy) *synth.Truth {
		cfg.Untidy = u
		truth := testjob.Plan(t, cfg).Truth
		if truth.UsualStep != tidy.UsualStep || truth.Faults[0].Saving != tidy.Faults[0].Saving {
			t.Errorf("%+v: a usual step of %v and a saving of %v, want %v and %v", u, truth.UsualStep, truth.Faults[0].Saving, tidy.UsualStep, tidy.Faults[0].Saving)
		}
		return truth
	}
	total := func(r synth.RankTruth) time.Duration { return sum(r.Comm).Total }

	got, was := with(synth.Untidy{UnrecordedWaits: true}).Ranks[0], tidy.Ranks[0]
	if got.Missing.Wait == 0 || total(got)+got.Missing.Wait != total(was) || got.Time.Total != was.Time.Total || got.Time.Free <= was.Time.Free {
		t.Errorf("with unrecorded waits: %+v with %+v missing, from %+v", got.Time, got.Missing, was.Time)
	}
	got = with(synth.Untidy{Drops: []synth.Drop{{Rank: 0, Step: 11, Share: 0.3}}}).Ranks[0]
	if got.Missing.Events == 0 || got.Missing != got.Steps[1].Missing || got.Time.Computing+total(got)+got.Missing.Time != was.Time.Computing+total(was) {
		t.Errorf("with dropped kernels: %+v with %+v missing, from %+v", got.Time, got.Missing, was.Time)
	}
	oneOffs := with(synth.Untidy{EarlyStarts: map[int]time.Duration{0: 3 * time.Second}, Pauses: []synth.Pause{{Rank: synth.AllRanks, Step: 12, Time: time.Second}}})
	for i, want := range []time.Duration{3 * time.Second, 0, time.Second, 0} {
		if added := oneOffs.Ranks[0].Steps[i].Time.Total - was.Steps[i].Time.Total; (added - want).Abs() > time.Millisecond {
			t.Errorf("one-offs add %v to step %d, want %v", added, 10+i, want)
		}
	}
	if len(oneOffs.OneOffs) != 2 || len(oneOffs.OneOffs[1].Ranks) != 4 {
		t.Errorf("the one-offs are %+v", oneOffs.OneOffs)
	}
}

func TestAnalysisOfUntidyCaptures(t *testing.T) {
	eachRandomJob(t, 60_000, func(t *testing.T, cfg synth.Config) {
		cfg.Steps = max(cfg.Steps, 2)
		cfg.Untidy = synth.Untidy{
			UnrecordedWaits: cfg.Seed%2 == 0, EarlyStarts: map[int]time.Duration{0: 3 * time.Second},
			Pauses: []synth.Pause{{Rank: 0, Step: 10, Time: time.Second}},
		}
		if cfg.Format == synth.Kineto {
			cfg.Untidy.HostClockOffsets = map[int]time.Duration{0: -3 * time.Millisecond}
		}
		job, truth := analyse(t, cfg, analysis.Options{})
		// Ring attention is known by the transfer beside it, which may now be recorded after it, and
		// a fused matmul is measured on its like in steps of other weights.
		checkAll(t, job, truth, "AttentionForward", "AttentionBackward", "Vector", "MatmulCompute")

		cfg.Untidy = synth.Untidy{Drops: []synth.Drop{{Rank: 0, Step: 11, Share: 0.25}}}
		job, truth = analyse(t, cfg, analysis.Options{})
		checkTimes(t, job, truth)
	})
}
