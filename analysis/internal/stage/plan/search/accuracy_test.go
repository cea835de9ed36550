package search_test

import (
	"cmp"
	"encoding/csv"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/rankbook/rankbook/analysis"
	"github.com/rankbook/rankbook/analysis/load"
	"github.com/rankbook/rankbook/analysis/plan"
	"github.com/rankbook/rankbook/internal/testenv"
)

var (
	draws     = flag.Int("draws", 3, "how many random sets of runs to fit for each model")
	firstSeed = flag.Uint64("first-seed", 1, "the seed of the first set")
)

// published returns a model's runs with an MFU of 0.2 or more, and those that ran out of memory.
func published(t *testing.T, dir, file, model string) (runs []plan.Run) {
	t.Helper()
	all := must(load.Runs(filepath.Join(dir, file)))(t)
	f := must(os.Open(filepath.Join(dir, file)))(t)
	defer f.Close()
	rows := must(csv.NewReader(f).ReadAll())(t)
	for i, row := range rows[1:] {
		mfu, _ := strconv.ParseFloat(row[slices.Index(rows[0], "mfu")], 64) // empty where a run failed
		if row[0] == model && (mfu >= 0.2 || all[i].OutOfMemory) {
			runs = append(runs, all[i])
		}
	}
	return runs
}

// score is how estimates fared. A figure that the runs cannot give is NaN.
type score struct{ step, stepHeld, memory, memoryHeld, fits, unsafe, pick float64 }

func median(values []float64) float64 {
	if len(values) == 0 {
		return math.NaN()
	}
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

func judge(t *testing.T, model plan.Model, given, others []plan.Run) score {
	t.Helper()
	request := plan.Request{Model: model, Runs: given}
	for _, r := range others {
		request.Layouts = append(request.Layouts, r.Layout)
	}
	estimates := must(analysis.Plan(t.Context(), request))(t).Layouts
	var steps, memories, picks []float64
	var stepHeld, memoryHeld, right, failed, unsafe float64
	type size struct{ devices, sequence int }
	bySize := map[size][]int{}
	count := func(n *float64, holds bool) {
		if holds {
			*n++
		}
	}
	for i, r := range others {
		e := estimates[i]
		count(&right, e.Fits != r.OutOfMemory)
		count(&failed, r.OutOfMemory)
		count(&unsafe, r.OutOfMemory && e.Safe)
		if r.OutOfMemory {
			continue
		}
		steps = append(steps, math.Abs(float64(e.Step.Expected)/float64(r.Step)-1))
		count(&stepHeld, e.Step.Low <= r.Step && r.Step <= e.Step.High)
		if r.Memory > 0 {
			memories = append(memories, math.Abs(float64(e.Memory.Expected)/float64(r.Memory)-1))
			count(&memoryHeld, e.Memory.Low <= r.Memory && r.Memory <= e.Memory.High)
		}
		at := size{r.Layout.Devices, r.Layout.Sequence}
		bySize[at] = append(bySize[at], i)
	}
	for _, rows := range bySize {
		if len(rows) >= 3 {
			picked := slices.MinFunc(rows, func(a, b int) int { return cmp.Compare(estimates[a].Step.Expected, estimates[b].Step.Expected) })
			fastest := slices.MinFunc(rows, func(a, b int) int { return cmp.Compare(others[a].Step, others[b].Step) })
			picks = append(picks, float64(others[picked].Step)/float64(others[fastest].Step)-1)
		}
	}
	return score{
		median(steps), stepHeld / float64(len(steps)), median(memories), memoryHeld / float64(len(memories)),
		right / float64(len(others)), unsafe / failed, median(picks),
	}
}

func (s score) misses() bool {
	return s.step > 0.1 || s.stepHeld < 0.8 || s.memory > 0.08 || s.fits < 0.9 || s.pick > 0.05
}

func (s score) String() string {
	return fmt.Sprintf("step error %4.1f%%, in range %3.0f%%; memory error %4.1f%%, in range %3.0f%%; fits right %3.0f%%, failures called safe %3.0f%%; pick over fastest %4.1f%%",
		100*s.step, 100*s.stepHeld, 100*s.memory, 100*s.memoryHeld, 100*s.fits, 100*s.unsafe, 100*s.pick)
}

// summarise applies a statistic to each figure. It is told whether more is better.
func summarise(scores []score, statistic func(values []float64, moreIsBetter bool) float64) score {
	of := func(figure func(score) float64, moreIsBetter bool) float64 {
		var values []float64
		for _, s := range scores {
			values = append(values, figure(s))
		}
		return statistic(values, moreIsBetter)
	}
	return score{
		of(func(s score) float64 { return s.step }, false), of(func(s score) float64 { return s.stepHeld }, true),
		of(func(s score) float64 { return s.memory }, false), of(func(s score) float64 { return s.memoryHeld }, true),
		of(func(s score) float64 { return s.fits }, true), of(func(s score) float64 { return s.unsafe }, false),
		of(func(s score) float64 { return s.pick }, false),
	}
}

// TestAccuracy fits eight random runs of a model, and four that ran out of memory, and judges the estimates of its other runs.
func TestAccuracy(t *testing.T) {
	testenv.Slow(t)
	dir := testenv.Shared(t, "sweeps")
	for _, sweep := range [][2]string{{"h100-runs.csv", "llama-1b"}, {"h100-runs.csv", "llama-8b"}, {"a100-runs.csv", "llama-13b"}} {
		t.Run(sweep[1], func(t *testing.T) {
			model := must(plan.ReadModel(filepath.Join(dir, "models", sweep[1]+".json")))(t)
			runs := published(t, dir, sweep[0], sweep[1])
			unfitted := judge(t, model, nil, runs)
			var scores []score
			for seed := range uint64(*draws) {
				var given, others []plan.Run
				wanted := map[bool]int{false: 8, true: 4}
				for _, i := range rand.New(rand.NewPCG(*firstSeed+seed, 0)).Perm(len(runs)) {
					if wanted[runs[i].OutOfMemory]--; wanted[runs[i].OutOfMemory] >= 0 {
						given = append(given, runs[i])
					} else {
						others = append(others, runs[i])
					}
				}
				scores = append(scores, judge(t, model, given, others))
			}
			typical := summarise(scores, func(values []float64, _ bool) float64 { return median(values) })
			worst := summarise(scores, func(values []float64, moreIsBetter bool) float64 {
				if moreIsBetter {
					return slices.Min(values)
				}
				return slices.Max(values)
			})
			meeting := len(slices.DeleteFunc(slices.Clone(scores), score.misses))
			t.Logf("%d runs; %d of %d draws meet every target\nunfitted:    %v\nmedian draw: %v\nworst draw:  %v", len(runs), meeting, len(scores), unfitted, typical, worst)
			if typical.misses() {
				t.Error("the fitted estimates miss a target")
			}
			if unfitted.stepHeld < 0.8 || unfitted.memoryHeld < 0.8 {
				t.Error("the unfitted range is narrower than the error")
			}
		})
	}
}

func must[T any](v T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return v
	}
}
