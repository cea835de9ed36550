package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/rankbook/rankbook/analysis/synth"
	"github.com/rankbook/rankbook/internal/testjob"
)

func TestSynthFlags(t *testing.T) {
	demoRank := synth.Demo()
	demoRank.Ranks, demoRank.Format = []int{3}, synth.Table
	for args, cfg := range map[string]synth.Config{
		"--ranks 3 --format table": demoRank,
		"--dp 2 --unrecorded-waits --pause all:11:2s --early-start 1:3s --host-clock-offset all:-1ms --drop-kernels 0:10:0.25": {
			DP: 2, Seed: 1, Noise: 0.01, Untidy: synth.Untidy{
				UnrecordedWaits: true, Pauses: []synth.Pause{{Rank: synth.AllRanks, Step: 11, Time: 2 * time.Second}},
				EarlyStarts: map[int]time.Duration{1: 3 * time.Second}, HostClockOffsets: map[int]time.Duration{synth.AllRanks: -time.Millisecond},
				Drops: []synth.Drop{{Rank: 0, Step: 10, Share: 0.25}},
			},
		},
		"--tp 2 --dp 2 --pp 2 --steps 2 --seed 7 --ranks 0-1,5 --gzip --omit shapes,memory --clock-offset 1:-2ms --slow-rank 5:1.3 " +
			"--heavy-stage 1:1.2 --uneven-batches 1.1 --slow-link 2:dp:4 --slow-link 3:2 --slow-host 0:1.5 --input-stall all:1.2": {
			TP: 2, DP: 2, PP: 2, Steps: 2, Seed: 7, Noise: 0.01, Ranks: []int{0, 1, 5}, Gzip: true, Omit: synth.Omit{Shapes: true, Memory: true},
			ClockOffsets: map[int]time.Duration{1: -2 * time.Millisecond},
			Faults: []synth.Fault{
				{Kind: synth.SlowRank, Rank: 5, Factor: 1.3},
				{Kind: synth.HeavyStage, Stage: 1, Factor: 1.2},
				{Kind: synth.UnevenBatches, Factor: 1.1},
				{Kind: synth.SlowLink, Rank: 2, Dimension: "dp", Factor: 4},
				{Kind: synth.SlowLink, Rank: 3, Factor: 2},
				{Kind: synth.SlowHost, Rank: 0, Factor: 1.5},
				{Kind: synth.InputStall, Rank: synth.AllRanks, Factor: 1.2},
			},
		},
	} {
		dir := t.TempDir()
		var stdout, stderr strings.Builder
		if code := run(append([]string{"synth", "-o", dir}, strings.Fields(args)...), &stdout, &stderr); code != exitDone {
			t.Fatalf("%s: exit %d: %s", args, code, &stderr)
		}
		want := testjob.Plan(t, cfg)
		data, err := os.ReadFile(filepath.Join(dir, "truth.json"))
		if err != nil {
			t.Fatal(err)
		}
		var got synth.Truth
		if err := json.Unmarshal(data, &got); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want.Truth, &got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", args, diff)
		}
		if out := stdout.String(); !strings.Contains(out, "synthetic") || strings.Count(out, "planted:") != len(cfg.Faults) {
			t.Errorf("%s printed:\n%s", args, out)
		}
	}
}

func TestSynthWrongUsage(t *testing.T) {
	for args, want := range map[string]string{
		"--tp 0":                                   "--tp is 0",
		"--pp 3 --layers 4":                        "4 layers do not divide among 3 stages",
		"--dp 2 --slow-rank 1":                     "is not RANK:FACTOR",
		"--dp 2 --slow-rank -1:2":                  "is not RANK:FACTOR",
		"--dp 2 --slow-rank 2:1.5":                 "there is no rank 2",
		"--heavy-stage all:2":                      "is not STAGE:FACTOR",
		"--uneven-batches 1:1.2":                   "is not FACTOR",
		"--clock-offset 0:5":                       "is not RANK:TIME",
		"--pause 0:5s":                             "is not RANK:STEP:TIME",
		"--pause 0:12:5s":                          "needs a step after it",
		"--drop-kernels 0:1:0.2":                   "choose from 10 to 12",
		"--drop-kernels 0:10:25":                   "at most 0.5",
		"--early-start 1:3s":                       "there is no rank 1",
		"--format table --host-clock-offset 0:1ms": "only Kineto",
		"--ranks 3-1":                              "rising ranges",
		"--omit kernels":                           "choose from layout",
		"--format nsys":                            "unknown format",
	} {
		dir := filepath.Join(t.TempDir(), "job")
		var stdout, stderr strings.Builder
		code := run(append([]string{"synth", "-o", dir}, strings.Fields(args)...), &stdout, &stderr)
		if got := stderr.String(); code != exitUsage || !strings.Contains(got, want) || strings.Count(got, "\n") != 1 {
			t.Errorf("%s: exit %d with %q, want %q", args, code, got, want)
		}
		if _, err := os.Stat(dir); err == nil {
			t.Errorf("%s left a folder behind", args)
		}
	}
}
