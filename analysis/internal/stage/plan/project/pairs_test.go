package project_test

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/rankbook/rankbook/analysis"
	"github.com/rankbook/rankbook/analysis/internal/stage/plan/project"
	"github.com/rankbook/rankbook/analysis/load"
	"github.com/rankbook/rankbook/analysis/plan"
	"github.com/rankbook/rankbook/analysis/roofline"
	"github.com/rankbook/rankbook/internal/testenv"
)

// pair is one workload, recorded on two devices.
type pair struct {
	workload string
	from, to *analysis.Job
}

func realPairs(t *testing.T) []pair {
	t.Helper()
	open := func(set string) *analysis.Job {
		job, err := load.Open(t.Context(), testenv.Shared(t, "traces/kineto/"+set))
		if err != nil {
			t.Fatal(err)
		}
		return job
	}
	var pairs []pair
	for _, workload := range []string{"bert", "qwen", "timesformer"} {
		pairs = append(pairs, pair{workload, open("h100-" + workload), open("mi300-" + workload)})
	}
	return pairs
}

// observe works out how each family fared on the second device.
func (p pair) observe() []project.Observation {
	type times struct{ first, projected, second float64 }
	families := map[roofline.Family]times{}
	for _, o := range p.from.OperatorList() {
		if o.PerStep > 0 {
			f := families[o.Work.Family]
			ratio, _ := project.SheetRatio(o, p.to.Device())
			families[o.Work.Family] = times{f.first + o.PerStep.Seconds(), f.projected + ratio*o.PerStep.Seconds(), 0}
		}
	}
	for _, o := range p.to.OperatorList() {
		f := families[o.Work.Family]
		f.second += o.PerStep.Seconds()
		families[o.Work.Family] = f
	}
	var observed []project.Observation
	for family, f := range families {
		if share := f.first / p.from.StepSplit().Computing.Seconds(); share >= 0.01 && f.second > 0 {
			observed = append(observed, project.Observation{
				Workload: p.workload, Family: family, Factor: math.Round(100*f.second/f.projected) / 100, Share: math.Round(1000*share) / 1000,
			})
		}
	}
	slices.SortFunc(observed, func(a, b project.Observation) int { return cmp.Compare(a.Family, b.Family) })
	return observed
}

func TestTheBuiltInObservationsAreThoseOfTheTraces(t *testing.T) {
	var observed []project.Observation
	for _, p := range realPairs(t) {
		observed = append(observed, p.observe()...)
	}
	if !slices.Equal(observed, project.Observed) {
		listing := ""
		for _, o := range observed {
			listing += fmt.Sprintf("\t{%q, %q, %v, %v},\n", o.Workload, o.Family, o.Factor, o.Share)
		}
		t.Errorf("the traces give\n%s", listing)
	}
}

// Each pair is judged by a range and a calibration that come from the other two alone.
func TestRealPairsFallInsideARangeFromTheOthers(t *testing.T) {
	pairs := realPairs(t)
	for i, p := range pairs {
		others := slices.Delete(slices.Clone(pairs), i, i+1)
		project.UseSpread(t, project.SpreadOf(append(others[0].observe(), others[1].observe()...)))
		for _, back := range []bool{false, true} {
			from, to, calibration := p.from, p.to, []*analysis.Job{others[0].to, others[1].to}
			if back {
				from, to, calibration = p.to, p.from, []*analysis.Job{others[0].from, others[1].from}
			}
			target, measured := plan.Target{Device: to.Device().Name}, to.StepSplit().Computing
			sheet, calibrated := run(t, from, target).Projected.Computing, run(t, from, target, calibration...).Projected.Computing
			t.Logf("%s onto %s: real %v; by the sheets %v, %+.0f%%, high/low %.2f; calibrated %v, %+.0f%%", p.workload, target.Device, measured,
				sheet, 100*(float64(sheet.Expected)/float64(measured)-1), float64(sheet.High)/float64(sheet.Low),
				calibrated, 100*(float64(calibrated.Expected)/float64(measured)-1))
			if measured < sheet.Low || measured > sheet.High || sheet.High > 3*sheet.Low {
				t.Errorf("%s onto %s: the real %v against a range of %v", p.workload, target.Device, measured, sheet)
			}
		}
	}
}

func TestCalibratingOnTheSameWorkloadGivesItsTime(t *testing.T) {
	for _, p := range realPairs(t) {
		got, want := run(t, p.from, plan.Target{Device: "MI300X"}, p.to).Projected.Computing.Expected, p.to.StepSplit().Computing
		if math.Abs(float64(got)/float64(want)-1) > 0.05 {
			t.Errorf("%s: projected %v, real %v", p.workload, got, want)
		}
	}
}
