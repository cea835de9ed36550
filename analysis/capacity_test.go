package analysis_test

import (
	"context"
	"fmt"
	"log"
	"testing"
	"time"

	"github.com/rankbook/rankbook/analysis/load"
	"github.com/rankbook/rankbook/analysis/plan"
	"github.com/rankbook/rankbook/internal/testenv"
)

func ExampleJob_Capacity() {
	ctx := context.Background()
	job, err := load.Demo(ctx)
	if err != nil {
		log.Fatal(err)
	}
	capacity, err := job.Capacity(ctx, plan.Inputs{
		Target:      plan.Target{GrowBatch: true},
		TotalTokens: 5e11, Days: 60, Price: 2.5,
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(capacity.Verdict)
	// Output: The goal takes 32 x H100 SXM (4 replicas on 4 nodes). The global batch is 2.00 times the measured one.
}

func TestAPlanGivesPythonStacksNoPrice(t *testing.T) {
	job, err := load.Open(t.Context(), testenv.Shared(t, "traces/kineto/h100-bert"))
	if err != nil {
		t.Fatal(err)
	}
	const step = 100 * time.Millisecond
	in := plan.Inputs{SamplesPerStep: 100, TotalSamples: 1000 * 86400, Price: 2, Target: plan.Target{DevicesPerNode: 1}}
	c, err := job.Capacity(t.Context(), in)
	if err != nil || c.Plan.Cost.Known || c.Plan.CostPerDay.Known {
		t.Fatalf("the plan is priced, or %v", err)
	}
	options := job.Options()
	options.StepTime = job.StepTime().Median / 2
	if job, err = job.Reanalyze(t.Context(), options); err != nil {
		t.Fatal(err)
	}
	if c, err = job.Capacity(t.Context(), in); err != nil {
		t.Fatal(err)
	}
	// At a step of 100 ms the total would take one device a day.
	want := 48 * float64(options.StepTime) / float64(step)
	if got := c.Plan.Cost.Value.Expected; got < 0.999*want || got > 1.001*want {
		t.Errorf("without the profiler's cost the plan costs %v, want %v", got, want)
	}
}
