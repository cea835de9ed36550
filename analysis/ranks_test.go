package analysis_test

import (
	"strings"
	"testing"

	"github.com/rankbook/rankbook/analysis/roofline"
	"github.com/rankbook/rankbook/analysis/synth"
	"github.com/rankbook/rankbook/analysis/trace"
	"github.com/rankbook/rankbook/internal/testjob"
)

func TestWrongValuesAreNamed(t *testing.T) {
	for _, key := range []roofline.Key{{Operator: "aten:mm"}, {Operator: "aten::mm", Device: "MI300X"}, {Operator: "aten::add_"}} {
		roofline.RegisterEstimator(key, func(*trace.Op) (roofline.Work, bool) { return roofline.Work{Bytes: 1}, true })
		defer roofline.RegisterEstimator(key, nil)
	}
	job := testjob.New(t, synth.Config{DP: 2, Steps: 1})
	said := strings.Join(job.Assumptions(), "\n") + job.Phases(9).Note
	for _, want := range []string{
		`"aten:mm" was not used: no operator of that name launched a kernel; the nearest are "aten::mm"`,
		`"aten::mm" was not used: it is for the device "mi300x"`,
		`"aten::add_" is counted by a registered estimator`,
		"The capture does not hold rank 9; it has ranks 0, 1.",
	} {
		if !strings.Contains(said, want) {
			t.Errorf("no %s in:\n%s", want, said)
		}
	}
}
