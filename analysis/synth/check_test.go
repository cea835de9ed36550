package synth_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/rankbook/rankbook/analysis"
	"github.com/rankbook/rankbook/analysis/profiletime"
	"github.com/rankbook/rankbook/analysis/synth"
	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/analysis/trace"
)

// unknown stands for a figure that the analysis could not give. It equals no true one.
const unknown = time.Duration(-1)

func value(t profiletime.Time) time.Duration {
	if !t.Known {
		return unknown
	}
	return t.Value
}

// dimensions puts what the analysis found into the shape of the truth.
func dimensions(p profiletime.Profile) map[string]*synth.Dimension {
	found := map[string]*synth.Dimension{}
	for _, c := range p.Costs {
		d := &synth.Dimension{Count: int(c.Operations), Total: c.Total, Overlap: value(c.Overlap)}
		if c.Wait.Known {
			d.Wait = &c.Wait.Value
		}
		name := fmt.Sprint(c.Dimension)
		switch name {
		case "tp":
			d.FixedTotal, d.FixedWait = value(p.TP.FixedTotal), p.TP.FixedWait.Value
		case "mc2":
			d.MatmulCompute = value(p.MC2.MatmulCompute)
		case "cp":
			d.AttentionForward, d.AttentionBackward, d.Vector = value(p.CP.AttentionForward), value(p.CP.AttentionBackward), value(p.CP.Vector)
		case "dp":
			d.OverlapGradReduce, d.OverlapParamGather, d.HiddenShare = value(p.DP.OverlapGradReduce), value(p.DP.OverlapParamGather), p.DP.HiddenShare.Value
			d.ExpertTotal, d.ExpertGather, d.ExpertReduce = p.DP.ExpertTotal.Value, p.DP.ExpertGather.Value, p.DP.ExpertReduce.Value
			d.OtherTotal, d.OtherGather, d.OtherReduce = value(p.DP.OtherTotal), value(p.DP.OtherGather), value(p.DP.OtherReduce)
		case "ep":
			d.Minimum = value(p.EP.Minimum)
		case "pp":
			d.EachTransfer, d.StartBubble, d.EndBubble = value(p.PP.EachTransfer), value(p.PP.StartBubble), p.PP.EndBubble.Value
		}
		found[name] = d
	}
	return found
}

func split(r table.Row) synth.Split {
	return synth.Split{
		Total: r.Duration("total"), Computing: r.Duration("computing"), Communication: r.Duration("communication"),
		Copy: r.Duration("copy"), Free: r.Duration("free"), Overlapped: r.Duration("overlapped"),
	}
}

func checkLayout(t *testing.T, job *analysis.Job, truth *synth.Truth) {
	t.Helper()
	l, c := job.Layout(), truth.Config
	if got, want := [...]int{l.World, l.TP, l.CP, l.DP, l.PP, l.EP}, [...]int{truth.World, c.TP, c.CP, c.DP, c.PP, c.EP}; got != want {
		t.Fatalf("world, tp, cp, dp, pp and ep are %v from %s, want %v", got, l.Source, want)
	}
	for _, r := range truth.Ranks {
		if at := l.Coord(r.Rank); at.DP != r.DP || at.PP != r.PP || at.CP != r.CP || at.TP != r.TP {
			t.Fatalf("rank %d is at %+v, want dp %d, pp %d, cp %d, tp %d", r.Rank, at, r.DP, r.PP, r.CP, r.TP)
		}
	}
}

func checkTimes(t *testing.T, job *analysis.Job, truth *synth.Truth) {
	t.Helper()
	// The truth covers every step, with any wait for ranks that began to record later.
	s, allUsual := job.StepTime(), job.Steps().Where("usual", false).Len() == 0 && len(job.OneOffList()) == 0
	if got := (synth.StepTime{Median: s.Median, Min: s.Min, Max: s.Max, Count: s.Count}); allUsual && got != truth.Step || s.Max > truth.Step.Max {
		t.Errorf("the step time is %+v, want %+v", s, truth.Step)
	}
	const whole = trace.LeadIn - 1
	got, want := map[[2]int]synth.Split{}, map[[2]int]synth.Split{}
	for row := range job.Times().Rows() {
		got[[2]int{row.Int("rank"), whole}] = split(row)
	}
	for row := range job.Steps().Rows() {
		got[[2]int{row.Int("rank"), row.Int("step")}] = split(row)
	}
	for _, r := range truth.Ranks {
		want[[2]int{r.Rank, whole}] = r.Time
		for _, s := range r.Steps {
			want[[2]int{r.Rank, s.Step}] = s.Time
		}
	}
	if !cmp.Equal(want, got) {
		t.Errorf("time by rank and step (-want +got):\n%.2000s", cmp.Diff(want, got))
	}
}

// eachProfile visits every rank's whole capture and steps, with their truth, until the test has failed.
func eachProfile(t *testing.T, job *analysis.Job, truth *synth.Truth, visit func(where string, got, want map[string]*synth.Dimension)) {
	t.Helper()
	for _, r := range truth.Ranks {
		found := job.ProfileTime().Rank(r.Rank)
		if found == nil || len(found.Steps) != len(r.Steps) {
			t.Fatalf("rank %d is missing, or does not have %d steps", r.Rank, len(r.Steps))
		}
		for i, s := range r.Steps {
			if visit(fmt.Sprintf("rank %d, step %d", r.Rank, s.Step), dimensions(found.Steps[i].Profile), s.Comm); t.Failed() {
				return
			}
		}
		if visit(fmt.Sprintf("rank %d, whole capture", r.Rank), dimensions(found.Capture), r.Comm); t.Failed() {
			return
		}
	}
}

// checkFigures holds every figure to the nanosecond, but for the fields of synth.Dimension that are named.
func checkFigures(t *testing.T, job *analysis.Job, truth *synth.Truth, except ...string) {
	t.Helper()
	options := cmp.Options{cmpopts.EquateApprox(1e-12, 0), cmpopts.IgnoreFields(synth.Dimension{}, except...)}
	eachProfile(t, job, truth, func(where string, got, want map[string]*synth.Dimension) {
		// An unfused matmul of the same shape, where there is one, stands in for the fused one, and has noise of its own.
		if g, w := got["mc2"], want["mc2"]; g != nil && w != nil && near(float64(g.MatmulCompute), float64(w.MatmulCompute), 2*truth.Config.Noise) {
			g.MatmulCompute = w.MatmulCompute
		}
		if diff := cmp.Diff(want, got, options); diff != "" {
			t.Errorf("%s (-want +got):\n%s", where, diff)
		}
	})
}
