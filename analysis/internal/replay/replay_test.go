package replay

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/internal/timeline"
	"github.com/rankbook/rankbook/analysis/trace"
)

const ms = time.Millisecond

// ev is an event from start to end, in milliseconds. Those with the same op above 0 are one communication.
type ev struct {
	start, end float64
	op, step   int
}

func millis(v float64) time.Duration { return time.Duration(v * float64(ms)) }

func build(t testing.TB, kind Operation, lanes ...[]ev) *Graph {
	t.Helper()
	var ranks []*timeline.Rank
	var ops []Operation
	for rank, events := range lanes {
		c := &capture.Rank{ID: rank, Names: []string{"work", "exchange"}}
		for i, e := range events {
			row := capture.NoRow()
			row.Start, row.Dur, row.Step = millis(e.start), millis(e.end)-millis(e.start), int32(e.step)
			for len(c.Steps) <= e.step {
				c.Steps = append(c.Steps, capture.Step{Number: len(c.Steps)})
			}
			if e.op > 0 {
				row.Kind, row.Name = trace.Communication, 1
				for len(ops) < e.op {
					ops = append(ops, kind)
				}
				ops[e.op-1].Members = append(ops[e.op-1].Members, Member{int32(rank), int32(i)})
			}
			c.Events.Append(row)
		}
		ranks = append(ranks, timeline.New(c))
	}
	g, err := Build(t.Context(), ranks, slices.Values(ops), Hints{})
	if err != nil {
		t.Fatal(err)
	}
	return g
}

var (
	allReduce = Operation{Collective: trace.AllReduce, Whole: true}
	gradients = Operation{Collective: trace.AllReduce, Dimension: trace.DP, Whole: true}
)

func scaleRank(rank int, factor float64) Scenario {
	return Scenario{Work: func(r, _ int, d time.Duration) time.Duration {
		if r == rank {
			return Scale(d, factor)
		}
		return d
	}}
}

func scaleTransfers(factor float64) Scenario {
	return Scenario{Transfer: func(_ int, d time.Duration) time.Duration { return Scale(d, factor) }}
}

var noStalls = Scenario{Stall: func(int, int, time.Duration) time.Duration { return 0 }}

func TestScenarios(t *testing.T) {
	// Rank 1 arrives 10 ms late for a transfer of 4, and both then idle for 2.
	late := [][]ev{
		{{0, 10, 0, 0}, {10, 24, 1, 0}, {26, 30, 0, 0}},
		{{0, 20, 0, 0}, {20, 24, 1, 0}, {26, 30, 0, 0}},
	}
	skewed := [][]ev{late[0], {{5000, 5020, 0, 0}, {5020, 5024, 1, 0}, {5026, 5030, 0, 0}}}
	// Rank 1 idles for 5 ms before the first communication.
	idleFirst := [][]ev{late[0], {{0, 5, 0, 0}, {10, 20, 0, 0}, {20, 24, 1, 0}, {26, 30, 0, 0}}}
	for _, c := range []struct {
		name     string
		lanes    [][]ev
		scenario Scenario
		want     float64
	}{
		{"unchanged", late, Scenario{}, 30},
		{"the late rank twice as fast", late, scaleRank(1, 0.5), 19}, // 10 + 4 + 2, then 4 and 2
		{"the early rank twice as fast", late, scaleRank(0, 0.5), 29},
		{"a network twice as fast", late, scaleTransfers(0.5), 28},
		{"no stalls", late, noStalls, 28},
		{"both", late, noStalls.And(scaleTransfers(0.5)).And(scaleTransfers(0.5)), 25},
		{"clocks 5 s apart", skewed, scaleRank(1, 0.5), 19},
		{"gaps before the first communication stay", idleFirst, noStalls, 28},
		{"unless the run is tight", idleFirst, Scenario{Tight: true}, 23},
	} {
		if got := build(t, allReduce, c.lanes...).Run(c.scenario).Mean; got != millis(c.want) {
			t.Errorf("%s: %v, want %v ms", c.name, got, c.want)
		}
	}
}

func TestSlack(t *testing.T) {
	// The second event starts 0.1 ms, then 0.3 ms, before the first ends.
	halve := Scenario{Work: func(_, event int, d time.Duration) time.Duration { return d / time.Duration(2-event) }}
	for start, want := range map[float64]float64{9.9: 14.9, 9.7: 19.7} {
		g := build(t, allReduce, []ev{{0, 10, 0, 0}, {start, start + 10, 0, 0}})
		if got := g.Run(halve).Mean; (got - millis(want)).Abs() > 1 {
			t.Errorf("start at %v: %v, want %v ms", start, got, want)
		}
	}
}

func TestBackgroundReductionsDoNotHideASlowRank(t *testing.T) {
	// Three layers of 10 ms, twice that on rank 1, each followed by a reduction of 8 ms.
	g := build(t, gradients,
		[]ev{{0, 10, 0, 0}, {10, 28, 1, 0}, {10, 20, 0, 0}, {20, 30, 0, 0}, {28, 48, 2, 0}, {48, 68, 3, 0}},
		[]ev{{0, 20, 0, 0}, {20, 28, 1, 0}, {20, 40, 0, 0}, {40, 48, 2, 0}, {40, 60, 0, 0}, {60, 68, 3, 0}},
	)
	if got := g.Run(scaleRank(1, 0.5)).Mean; g.Baseline.Mean != 68*ms || got != 38*ms {
		t.Errorf("%v as recorded and %v fixed, want 68 and 38 ms", g.Baseline.Mean, got)
	}
	// At 16 ms each, the reductions queue: 10 + 3 x 16.
	if got := g.Run(scaleRank(1, 0.5).And(scaleTransfers(2))).Mean; got != 58*ms {
		t.Errorf("%v on a slow network, want 58 ms", got)
	}
}

func TestAReductionThatComputingWaitsForIsNoBackground(t *testing.T) {
	g := build(t, gradients, []ev{{0, 10, 0, 0}, {5, 20, 1, 0}, {20, 21, 0, 0}, {20, 30, 2, 0}, {30, 31, 0, 0}})
	if got := g.Run(scaleTransfers(0)).Mean; got != 12*ms {
		t.Errorf("%v without transfers, want 12 ms", got)
	}
}

func TestASendNeedNotWaitForItsReceiver(t *testing.T) {
	send := Operation{Collective: trace.Send, Whole: true}
	g := build(t, send,
		[]ev{{0, 1, 1, 0}, {1, 2, 2, 0}, {2, 3, 0, 0}, {3, 4, 3, 0}},
		[]ev{{0, 1, 1, 0}, {1, 2, 2, 0}, {2, 20, 0, 0}, {20, 21, 3, 0}},
	)
	if g.Baseline.Mean != g.Measured.Mean || g.Clocks[1].Offset != 0 {
		t.Errorf("replayed %v, measured %v, offset %v", g.Baseline.Mean, g.Measured.Mean, g.Clocks[1].Offset)
	}
}

func TestClocksChainThroughGroups(t *testing.T) {
	g := build(t, allReduce,
		[]ev{{0, 10, 1, 0}},
		[]ev{{105, 110, 1, 0}, {110, 120, 2, 0}},
		[]ev{{-20, -10, 2, 0}},
		[]ev{{7, 8, 0, 0}},
	)
	want := []Clock{{0, 0, 1, 0}, {100 * ms, 0, 1, 0}, {-30 * ms, 0, 1, 0}, {0, 0, 0, 3}}
	if diff := cmp.Diff(want, g.Clocks); diff != "" {
		t.Error(diff)
	}
	if got := g.Wait(0, 0); got != 5*ms {
		t.Errorf("rank 0 waited %v, want 5 ms", got)
	}
}

func TestCycleIsBroken(t *testing.T) {
	g := build(t, allReduce,
		[]ev{{0, 10, 1, 0}, {10, 20, 2, 0}, {20, 30, 0, 0}},
		[]ev{{0, 10, 2, 0}, {10, 20, 1, 0}, {20, 30, 0, 0}},
	)
	if g.Cycles != 1 || g.Baseline.Mean < 30*ms {
		t.Errorf("%d cycles, a step of %v", g.Cycles, g.Baseline.Mean)
	}
	if again := g.Run(Scenario{}); g.Cycles != 1 || again.Mean != g.Baseline.Mean {
		t.Errorf("a second run gives %v and %d cycles", again.Mean, g.Cycles)
	}
}

func TestCriticalPath(t *testing.T) {
	g := build(t, allReduce,
		[]ev{{0, 10, 0, 0}, {10, 24, 1, 0}, {26, 31, 0, 0}, {33, 40, 0, 1}, {40, 41, 0, 1}},
		[]ev{{100, 120, 0, 0}, {120, 124, 1, 0}, {126, 130, 0, 0}, {130, 135, 0, 1}, {135, 136, 0, 1}},
	)
	want := []Leg{{1, 0, 20 * ms, 0}, {1, 1, 4 * ms, 20 * ms}, {0, none, 2 * ms, 24 * ms}, {0, 2, 5 * ms, 26 * ms}, {0, none, 2 * ms, 31 * ms}}
	if diff := cmp.Diff(want, g.CriticalPath(0)); diff != "" {
		t.Error(diff)
	}
	if got := g.CriticalPath(7); got != nil {
		t.Errorf("a step that is not there has the path %v", got)
	}
}

// However events overlap and operations are mismatched, a run ends, and a path has no empty legs.
func TestArbitraryGraphs(t *testing.T) {
	for seed := range uint64(500) {
		r := rand.New(rand.NewPCG(seed, 0))
		lanes, ops := make([][]ev, 1+r.IntN(4)), 1+r.IntN(12)
		for rank := range lanes {
			at, order := float64(r.IntN(5)), r.Perm(ops)
			if seed%2 == 0 {
				slices.Sort(order)
			}
			for n := 0; len(order) > 0; n++ {
				e := ev{start: at, end: at + float64(r.IntN(4)), step: n / 8}
				if r.IntN(2) == 0 {
					e.op, order = order[0]+1, order[1:]
				}
				lanes[rank], at = append(lanes[rank], e), at+float64(r.IntN(4))
			}
		}
		g := build(t, []Operation{allReduce, gradients, {Collective: trace.Send}}[seed%3], lanes...)
		cycles := g.Cycles
		if again := g.Run(Scenario{}); again.Mean != g.Baseline.Mean {
			t.Errorf("seed %d: %v, then %v", seed, g.Baseline.Mean, again.Mean)
		}
		if g.Run(scaleTransfers(0).And(noStalls)); g.Cycles != cycles {
			t.Errorf("seed %d: a later run changed the graph", seed)
		}
		// More than one run holds, so that the batch takes two.
		scenarios := []Scenario{{Tight: true}, {}, noStalls, scaleRank(0, 0.5), scaleTransfers(2), scaleRank(1, 3).And(Scenario{Tight: true}), noStalls.And(scaleRank(0, 0))}
		batch := g.NewBatch()
		var results []func() Result
		for _, s := range scenarios {
			results = append(results, batch.Add(s))
		}
		for n, s := range scenarios {
			if diff := cmp.Diff(g.Run(s).Windows, results[n]().Windows); diff != "" {
				t.Errorf("seed %d: scenario %d alone and in a batch:\n%s", seed, n, diff)
			}
		}
		if diff := cmp.Diff(results[0]().Windows, g.WithoutGaps.Windows); diff != "" {
			t.Errorf("seed %d: the tight replay, and the one that came with the graph:\n%s", seed, diff)
		}
		if len(lanes) == 1 && g.Baseline.Mean != g.Measured.Mean {
			t.Errorf("seed %d: one rank replays as %v, not %v", seed, g.Baseline.Mean, g.Measured.Mean)
		}
		for _, step := range g.Steps {
			if legs := g.CriticalPath(step); slices.ContainsFunc(legs, func(l Leg) bool { return l.Duration <= 0 }) {
				t.Errorf("seed %d: path %v", seed, legs)
			}
		}
	}
}
