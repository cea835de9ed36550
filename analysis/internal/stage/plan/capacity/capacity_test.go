package capacity

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rankbook/rankbook/analysis/plan"
	"github.com/rankbook/rankbook/analysis/ranktree"
	"github.com/rankbook/rankbook/analysis/table"
)

// toy is a device on which a job of 4 replicas of 2 devices, with 4 microbatches each,
// computes for 0.8 s over its speed and communicates for 50 ms for each replica.
// As measured, that is 1 s. A changed step's range is a tenth each way.
func toy(name string, speed, price float64, mayNotFit bool) Device {
	setup := func(name string, dp, microbatches int) plan.Setup {
		return plan.Setup{Device: name, World: 2 * dp, Sizes: ranktree.Sizes{TP: 1, CP: 2, DP: dp, PP: 1, EP: 1}, Microbatches: table.Known(microbatches)}
	}
	offer := plan.Offer{Device: name, DevicesPerNode: table.Known(8), Price: table.Unknown[float64]("no price")}
	if price > 0 {
		offer.Price = table.Known(price)
	}
	return Device{offer, nil, func(t plan.Target) (*plan.Projection, error) {
		if speed == 0 {
			return nil, errors.New(name + " has no bf16")
		}
		dp := cmp.Or(t.DP, 4)
		p := &plan.Projection{From: setup("old", 4, 4), To: setup(name, dp, max(1, 16/dp)), Batch: 1, MayNotFit: mayNotFit || dp < 2, Extrapolated: dp > 16}
		computing := 0.8 / speed * 4 / float64(dp)
		if t.GrowBatch {
			computing, p.Batch, p.To = 0.8/speed, float64(dp)/4, setup(name, dp, 4)
		}
		step, doubt := computing+0.05*float64(dp)/cmp.Or(t.Network, 1), 0.1
		if p.To == p.From {
			doubt = 0
		}
		p.Layout.Reason = "it is a toy"
		seconds := func(s float64) time.Duration { return time.Duration(math.Round(s * 1e9)) }
		p.Measured.Step, p.Projected.Computing.Expected = time.Second, seconds(computing)
		p.Projected.Step = plan.Range{Low: seconds(step * (1 - doubt)), Expected: seconds(step), High: seconds(step * (1 + doubt))}
		return p, nil
	}}
}

func planFor(t *testing.T, in plan.Inputs, job Job) *plan.Capacity {
	t.Helper()
	c, err := Plan(t.Context(), job, in)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestThePlanByHand(t *testing.T) {
	// The goal is 1,800 a second. With a growing batch and a tenth in pauses, n replicas give
	// 225 n / (0.8 + 0.05 n): 1,718 for 10 and 1,833 for 11, where linear scaling would promise
	// 1,800 for 8. 11 replicas take 3 nodes, which hold 12: 1,928.57 a second, in steps of 1.4 s.
	c := planFor(t, plan.Inputs{
		Target: plan.Target{GrowBatch: true}, TokensPerStep: 1000, TotalTokens: 1800 * 30 * 86400, Days: 30, Checkpoints: 0.04, Restarts: 0.06,
	}, Job{Devices: []Device{toy("old", 1, 2, false)}})
	p := c.Plan
	for _, f := range []struct {
		name      string
		got, want float64
	}{
		{"goal", c.Goal.Value, 1800},
		{"devices", float64(p.Devices), 24},
		{"nodes", float64(p.Nodes.Value), 3},
		{"safe devices", float64(c.SafeDevices.Value), 26}, // 13 replicas give 2,017, and 1,834 at the high step
		{"days", p.Days.Value.Expected, 28},
		{"high days", p.Days.Value.High, 30.8},
		{"cost", p.Cost.Value.Expected, 28 * 24 * 24 * 2},
		{"low cost", p.Cost.Value.Low, 32256 * 0.9},
		{"pauses", p.PauseCost.Value, 3225.6},
		{"lost time", p.LostCost.Value, 32256 * 0.9 * 0.6 / 1.4},
	} {
		if math.Abs(f.got/f.want-1) > 1e-9 {
			t.Errorf("%s is %v, want %v", f.name, f.got, f.want)
		}
	}
}

func TestTheVerdict(t *testing.T) {
	day := func(d int) time.Time { return time.Date(2030, 1, d, 23-d, 0, 0, 0, time.UTC) }
	for want, in := range map[string]plan.Inputs{
		"for 8 x old (4 replicas on 1 node). To size the plan, give a throughput": {},
		"give the tokens per step": {Throughput: 5},
		"give the total samples":   {SamplesPerStep: 5, Days: 3},
		"The goal takes 8 x old (4 replicas on 1 node). The global batch is held fixed.": {TokensPerStep: 1000, Throughput: 1000},
		// A fixed batch is fastest on 8 replicas, at 0.4 + 0.4 s.
		"The goal takes 16 x old": {TokensPerStep: 1000, TotalTokens: 1200 * 2 * 86400, Days: 9, Start: day(1), Deadline: day(3)},
		"No size reaches the goal. The figures are for the fastest, 16 x old (8 replicas on 2 nodes), which gives 50.0% of it. With a growing batch, 32 devices": {
			TokensPerStep: 1000, Throughput: 2500,
		},
		"Caution: over 4 times the measured size": {TokensPerStep: 1000, Throughput: 3000, Target: plan.Target{GrowBatch: true}},
	} {
		if c := planFor(t, in, Job{Devices: []Device{toy("old", 1, 0, false)}}); !strings.Contains(c.Verdict, want) {
			t.Errorf("the verdict is %q, want %q", c.Verdict, want)
		}
	}
}

func TestTheRecommendation(t *testing.T) {
	old, goal := toy("old", 1, 2, false), plan.Inputs{TokensPerStep: 1000, Throughput: 1200}
	for _, c := range []struct {
		why     string
		in      plan.Inputs
		devices []Device
		want    string
	}{
		{"a what-if cannot be chosen", plan.Inputs{}, []Device{old}, "As measured"},
		{"it is 1.67 times as fast at 1.5 times the price", plan.Inputs{}, []Device{old, toy("new", 2, 3, false)}, "On new"},
		{"the cheaper one may not fit", plan.Inputs{}, []Device{old, toy("small", 2, 0.1, true)}, "As measured"},
		{"the faster one has no price", plan.Inputs{}, []Device{old, toy("new", 2, 0, false)}, "As measured"},
		{"1% is not worth a change", plan.Inputs{}, []Device{old, toy("new", 1, 1.98, false)}, "As measured"},
		{"5% is within the range", plan.Inputs{}, []Device{old, toy("new", 2, 3.17, false)}, "As measured"},
		{"two new devices are too close to call", plan.Inputs{}, []Device{old, toy("a", 2, 1, false), toy("b", 2, 1.006, false)}, ""},
		{"the measured size misses the goal", goal, []Device{old}, "2x replicas"},
		{"nothing reaches the goal", plan.Inputs{TokensPerStep: 1, Throughput: 1200}, []Device{old}, ""},
	} {
		got := ""
		for _, s := range planFor(t, c.in, Job{Devices: c.devices}).Scenarios {
			if s.Recommended {
				got += s.Name
			}
		}
		if got != c.want {
			t.Errorf("%q is recommended, want %q: %s", got, c.want, c.why)
		}
	}
}

func TestNothingIsInvented(t *testing.T) {
	in := plan.Inputs{TokensPerStep: 1000, TotalTokens: 1e9}
	for name, c := range map[string]*plan.Capacity{
		"without a price":    planFor(t, in, Job{Devices: []Device{toy("old", 1, 0, false)}}),
		"without a total":    planFor(t, plan.Inputs{TokensPerStep: 1000}, Job{Devices: []Device{toy("old", 1, 2, false)}}),
		"with Python stacks": planFor(t, in, Job{Devices: []Device{toy("old", 1, 2, false)}, Unpriced: "give --step-time"}),
	} {
		for _, s := range append(c.Scenarios, c.Plan) {
			if s.Cost.Known || s.LostCost.Known || s.PauseCost.Known || s.Cost.Reason == "" {
				t.Errorf("%s, %q costs %+v", name, s.Name, s.Cost)
			}
		}
	}
}

func TestADeviceThatCannotRunTheJob(t *testing.T) {
	job := Job{Devices: []Device{toy("old", 1, 0, false), toy("a", 0, 0, false), toy("b", 0, 0, false)}}
	if got := planFor(t, plan.Inputs{}, job).LeftOut[:1]; !slices.Equal(got, []string{"a, b: has no bf16."}) {
		t.Errorf("left out: %q", got)
	}
	job.Target = 1
	if _, err := Plan(t.Context(), job, plan.Inputs{}); err == nil {
		t.Error("it is accepted as the target")
	}
}

func TestSizes(t *testing.T) {
	if got := growingSizes(1, 44)[14:]; !slices.Equal(got, []int{15, 16, 18, 20, 22, 24, 26, 28, 30, 32, 36, 40, 44}) {
		t.Errorf("growing sizes end %v", got)
	}
	if got := slices.Sorted(slices.Values(fixedSizes(6))); !slices.Equal(got, []int{1, 2, 3, 6, 12, 24, 48}) {
		t.Errorf("fixed sizes are %v", got)
	}
}
