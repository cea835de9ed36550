package analysis_test

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/rankbook/rankbook/analysis"
	"github.com/rankbook/rankbook/analysis/device"
	"github.com/rankbook/rankbook/analysis/ranktree"
	"github.com/rankbook/rankbook/analysis/roofline"
	"github.com/rankbook/rankbook/analysis/synth"
	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/analysis/trace"
	"github.com/rankbook/rankbook/internal/testjob"
)

func TestAJobNeverChanges(t *testing.T) {
	job := testjob.New(t, synth.Config{TP: 2, DP: 2, Steps: 2})
	snapshot := func() string {
		doc, err := json.Marshal(job)
		if err != nil {
			t.Fatal(err)
		}
		var shapes strings.Builder
		for e, v := range job.Verdicts(0) {
			if e.Op != nil && v != nil {
				shapes.WriteString(e.Op.Name + e.Op.Shapes() + v.Name + v.Device.Name)
			}
		}
		return string(doc) + shapes.String()
	}
	before := snapshot()

	job.Layout().DP = 7
	tree := job.Tree()
	tree.Layout.TP, tree.Root.Present[0], tree.Root.Metrics.Free.Mean = 9, 9, 9
	model := job.ProfileTime()
	slices.Reverse(model.Ranks)
	model.PerStep.Costs[0].Total, model.Ranks[0].Steps[0].Costs[0].Total, model.Collectives[0].Members[0] = 1, 1, 9
	job.OperatorList()[0].Device.Name = "changed"
	job.Device().Name = "changed"
	for e := range job.Events(0) {
		if e.Op != nil && len(e.Op.Inputs) > 0 && len(e.Op.Inputs[0].Dims) > 0 {
			e.Op.Name, e.Op.Inputs[0].Dims[0] = "changed", 1
		}
	}
	for _, v := range job.Verdicts(0) {
		if v != nil {
			v.Name, v.Device.Name = "changed", "changed"
		}
	}
	for _, f := range job.Diagnosis() {
		f.Ranks[0], f.Evidence[0] = 9, "changed"
	}
	if snapshot() != before {
		t.Error("changing what the job returned changed the job")
	}
}

func TestAnAnalysisKeepsTheEstimatorsThatItBeganWith(t *testing.T) {
	key, calls := roofline.Key{Operator: "aten::mm"}, new(atomic.Int64)
	t.Cleanup(func() { roofline.RegisterEstimator(key, nil) })
	roofline.RegisterEstimator(key, func(*trace.Op) (roofline.Work, bool) {
		calls.Add(1)
		roofline.RegisterEstimator(key, nil)
		return roofline.Work{Bytes: 12345}, true
	})
	for _, o := range testjob.New(t, synth.Config{DP: 4, Steps: 1}).OperatorList() {
		if o.Name == key.Operator && o.Work.Bytes != 12345 {
			t.Errorf("%s %s was counted by another estimator", o.Name, o.Shapes)
		}
	}
	if calls.Load() < 4 {
		t.Errorf("the estimator was called %d times for four ranks", calls.Load())
	}
}

type panickingMapping struct{ ranktree.Mapping }

func TestPlugInsCannotChangeAJob(t *testing.T) {
	job := testjob.New(t, synth.Config{Steps: 1})
	before, key := job.Operators().String(), roofline.Key{Operator: "aten::mm"}
	roofline.RegisterEstimator(key, func(op *trace.Op) (roofline.Work, bool) {
		op.Inputs[0].Dims[0], op.Inputs = 1, nil
		return roofline.Work{}, false
	})
	_, err := job.Reanalyze(t.Context(), analysis.Options{})
	roofline.RegisterEstimator(key, nil)
	roofline.RegisterClassifier("careless", func(all []roofline.Operator) []roofline.Part {
		*all[0].Device = device.Profile{}
		return nil
	})
	defer roofline.RegisterClassifier("careless", nil)
	_, classifying := job.Classify("careless")
	again, analysing := job.Reanalyze(t.Context(), analysis.Options{})
	if err := errors.Join(err, classifying, analysing); err != nil {
		t.Fatal(err)
	}
	if job.Operators().String() != before || again.Operators().String() != before || !job.DeviceOf(0).Known() {
		t.Errorf("the operators were\n%s\nand are\n%s", before, again.Operators())
	}
}

func TestASumOfFiguresForOneCallIsDoubted(t *testing.T) {
	groups := testjob.New(t, synth.Config{Steps: 1}).Operators().Group("family")
	for column, want := range map[string]bool{"flops": true, "efficiency": true, "calls": false} {
		if note := groups.Aggregate(table.Sum(column)).Note; strings.Contains(note, "may not add up") != want {
			t.Errorf("the sum of %s has the note %q", column, note)
		}
	}
}

func TestAPanicInAStageIsAnError(t *testing.T) {
	job := testjob.New(t, synth.Config{DP: 2, Steps: 1})
	_, err := job.Reanalyze(t.Context(), analysis.Options{Mapping: panickingMapping{}})
	if err == nil || !strings.Contains(err.Error(), "nil pointer") {
		t.Errorf("got %v, want an error that quotes the panic", err)
	}
}
