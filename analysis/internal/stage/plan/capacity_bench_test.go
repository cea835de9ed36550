package plan_test

import (
	"testing"

	"github.com/rankbook/rankbook/analysis/plan"
	"github.com/rankbook/rankbook/analysis/synth"
	"github.com/rankbook/rankbook/internal/testjob"
)

func BenchmarkCapacity(b *testing.B) {
	job := testjob.New(b, synth.Config{TP: 2, DP: 4, PP: 2, Layers: 16, Microbatches: 32, Steps: 1})
	for b.Loop() {
		if _, err := job.Capacity(b.Context(), plan.Inputs{}); err != nil {
			b.Fatal(err)
		}
	}
}
