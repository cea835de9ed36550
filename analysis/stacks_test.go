package analysis_test

import (
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rankbook/rankbook/analysis"
	"github.com/rankbook/rankbook/analysis/diagnose"
	"github.com/rankbook/rankbook/analysis/load"
	"github.com/rankbook/rankbook/internal/testenv"
)

func openStack(t *testing.T, name string, options analysis.Options) *analysis.Job {
	t.Helper()
	job, err := load.Options{Options: options}.Open(t.Context(), filepath.Join(testenv.Root(t), "testdata", "stacks", name+".tar.zst"))
	if err != nil {
		t.Fatal(err)
	}
	return job
}

func TestMFUOfTodaysLibraries(t *testing.T) {
	for name, want := range map[string]float64{
		"te-sp-nccl": 0.663, "te-sp-userbuffers": 0.656, "te-context-parallel": 0.666, "te-lowp-cutlass": 0.587,
		"fa2-noncausal": 0.652, "fa3-noncausal": 0.652, "fa3-operator": 0.652, "fa4-varlen-causal": 0.326,
	} {
		job := openStack(t, name, analysis.Options{})
		if u := job.Utilization(); math.Abs(u.MFU.Value-want) > 0.001 || u.KnownShare.Value != 1 || len(job.Warnings()) > 0 {
			t.Errorf("%s: an MFU of %v, want %v; flops are known for %v, and the warnings are %q", name, u.MFU, want, u.KnownShare, job.Warnings())
		}
		if slices.ContainsFunc(job.Diagnosis(), func(f diagnose.Finding) bool { return f.Kind == diagnose.SlowMatmul }) {
			t.Errorf("%s: its products are called slow", name)
		}
	}
}

func TestCommunicationOfTodaysLibraries(t *testing.T) {
	const us = time.Microsecond
	type totals = map[string]time.Duration
	for _, c := range []struct {
		name    string
		options analysis.Options
		layout  string
		want    totals
	}{
		{"moe-folding-tp2-ep8", analysis.Options{}, "tp 2 x dp 4, ep 8", totals{"tp": 200 * us, "dp": 300 * us, "ep": 500 * us}},
		{"moe-folding-tp2-ep8", analysis.Options{TP: 2, DP: 4, EP: 8}, "tp 2 x dp 4, ep 8", totals{"tp": 200 * us, "dp": 300 * us, "ep": 500 * us}},
		{"moe-allgather-ep8", analysis.Options{}, "dp 8, ep 8", totals{"ep": 1800 * us, "dp": 300 * us}},
		{"distopt-instances-dense", analysis.Options{}, "dp 8", totals{"dp": 1300 * us}},
		{"megatron-tp-called-dp", analysis.Options{}, "tp 2", totals{"tp": 4000 * us}},
		{"te-userbuffers-no-groups", analysis.Options{}, "tp 8", totals{"tp": 56 * us}},
		{"kernel-nccl-ep", analysis.Options{}, "dp 2, ep 2", totals{"ep": 1600 * us}},
		{"flashinfer-fused-all-reduce", analysis.Options{}, "tp 2", totals{"tp": 2000 * us}},
		{"triton-all-to-all", analysis.Options{}, "dp 2, ep 2", totals{"ep": 2000 * us}},
		{"copy-engine-all-gather", analysis.Options{}, "dp 2", totals{"dp": 2000 * us}},
		{"intel-xpu", analysis.Options{}, "dp 2", totals{"dp": 2000 * us}},
	} {
		job := openStack(t, c.name, c.options)
		if got := job.Layout().Sizes.String(); got != c.layout {
			t.Errorf("%s: the layout is %s, want %s", c.name, got, c.layout)
		}
		costs := job.Communication()
		for row := range costs.Rows() {
			if got, want := row.Duration("total"), c.want[row.Text("dimension")]; got != want || costs.Len() != len(c.want) {
				t.Errorf("%s: %s takes %v, want %v of\n%s", c.name, row.Text("dimension"), got, want, costs)
			}
		}
		if costs.Len() == 0 {
			t.Errorf("%s has no communication", c.name)
		}
	}
}

func TestFoldedExpertsArePlacedAsTheirGroupsShow(t *testing.T) {
	for _, options := range []analysis.Options{{}, {TP: 2, EP: 4}, {TP: 2, EP: 4, ETP: 1}, {Mesh: "dp_shard=4,tp=2", EP: 4}} {
		job := openStack(t, "moe-folding-deepep-ep4", options)
		for rank := range 8 {
			if at := job.Layout().Coord(rank); at.EP != rank%4 || at.ExpertDP != rank/4 || len(job.Warnings()) > 0 {
				t.Errorf("%+v: rank %d is at %+v, and the warnings are %q", options, rank, at, job.Warnings())
			}
		}
	}
	warnings := openStack(t, "moe-folding-deepep-ep4", analysis.Options{TP: 2, EP: 4, ETP: 2}).Warnings()
	if len(warnings) == 0 || !strings.Contains(warnings[0], "--etp") {
		t.Errorf("with the wrong etp, the warnings are %q", warnings)
	}
}

func TestOptimizerInstancesAreNoExpertTraffic(t *testing.T) {
	dp := openStack(t, "distopt-instances-dense", analysis.Options{}).ProfileTime().Rank(0).Capture.DP
	if dp.ExpertTotal.Value != 0 || dp.OtherTotal.Value != 3900*time.Microsecond {
		t.Errorf("%v is the experts' and %v the others'", dp.ExpertTotal, dp.OtherTotal)
	}
}

func TestB200HasA400GbNetwork(t *testing.T) {
	if got := openStack(t, "b200-400g", analysis.Options{}).Collectives().Row(0).Float("peak_share"); math.Abs(got-0.94) > 0.005 {
		t.Errorf("the all-reduce reaches %.3f of its link's peak, want 0.94", got)
	}
}

func TestCutlassKernelsAreNamedAfterTheirClasses(t *testing.T) {
	job := openStack(t, "cutlass-names", analysis.Options{})
	for _, name := range []string{"\nDenseGemm ", "\nGroupedGemm ", "\nFlashAttnBwd "} {
		if !strings.Contains(job.Operators().String(), name) {
			t.Errorf("no row is %q:\n%s", name, job.Operators())
		}
	}
}

func TestTritonAllToAllsOfARealMixtureOfExperts(t *testing.T) {
	job := openCapture(t, "kineto/moe-triton", analysis.Options{})
	if got := job.Breakdown().Communication; got != 7_314_924 || job.Communication().Row(0).Duration("total") != got || job.Layout().EP != 2 {
		t.Errorf("%v of communication in %s:\n%s", got, job.Layout(), job.Communication())
	}
	// Half the rows of its grouped product only pad a buffer.
	if o := job.Operators().Where("operator", "aten::_scaled_grouped_mm").Row(0); o.Text("flag") != "above peak" || job.Utilization().MFU.Known {
		t.Errorf("the padded product has the flag %q, and MFU is %v", o.Text("flag"), job.Utilization().MFU)
	}
}

func TestRealDecodingIsNotMatrixBound(t *testing.T) {
	for _, name := range []string{"kineto/vllm-graph", "kineto/sglang-decode"} {
		job := openCapture(t, name, analysis.Options{})
		serving := job.Serving()
		if serving.Len() != 1 {
			t.Fatalf("%s:\n%s", name, serving)
		}
		if row := serving.Row(0); row.Text("kind") != "decode" || row.Int("steps") != 1 || row.Float("tokens") != 32 || job.Breakdown().MMA != 0 {
			t.Errorf("%s has %v bound by the matrix units:\n%s", name, job.Breakdown().MMA, serving)
		}
	}
}

func TestAGraphTakesShapesFromAnotherCapture(t *testing.T) {
	eager := openOwn(t, "decode", analysis.Options{})
	replayed := openOwn(t, "decode-graph", analysis.Options{ShapesFrom: eager})
	if got, want := flopsPerStep(replayed), truthOf(t, "decode")["flops"]; math.Abs(got/want-1) > 1e-6 {
		t.Errorf("%.0f flops a step, and PyTorch counts %.0f", got, want)
	}
	other := openOwn(t, "decode-graph", analysis.Options{ShapesFrom: openOwn(t, "bert", analysis.Options{})})
	if other.Coverage().Borrowed > 0 || !strings.Contains(strings.Join(other.Warnings(), "\n"), "--shapes-from matches") {
		t.Errorf("another model lent shapes to %v, and the warnings are %q", other.Coverage().Borrowed, other.Warnings())
	}
}

func TestAServersReplicasDoNotWaitForEachOther(t *testing.T) {
	job := openStack(t, "sglang-replicas", analysis.Options{})
	if slices.ContainsFunc(job.Diagnosis(), func(f diagnose.Finding) bool { return f.Kind == diagnose.SlowRank }) || job.Communication().Row(0).Text("dimension") != "tp" {
		t.Errorf("the findings are %v, and the communication is\n%s", job.Diagnosis(), job.Communication())
	}
}

func TestAGroupOfUnknownNameMakesNoFirmFinding(t *testing.T) {
	for name, want := range map[string]bool{"moe-unknown-group": true, "moe-allgather-ep8": false} {
		findings := openStack(t, name, analysis.Options{}).Diagnosis()
		if i := slices.IndexFunc(findings, func(f diagnose.Finding) bool { return f.Kind == diagnose.ExposedCommunication }); i < 0 || findings[i].Tentative != want {
			t.Errorf("%s: the findings are %v", name, findings)
		}
	}
}

func TestLayoutsOfOtherProfilersRealCaptures(t *testing.T) {
	if got := openCapture(t, "xplane/tpu-v6e-4chip", analysis.Options{}).Layout().String(); got != "tp 4 x dp 2 (assumed)" {
		t.Errorf("chips that nothing joins have the layout %s", got)
	}
	if costs := openCapture(t, "nsight/h100-2gpu-after", analysis.Options{}).Communication(); costs.Len() != 1 || costs.Row(0).Text("dimension") != "cp" {
		t.Errorf("Ulysses's all-to-alls are not cp:\n%s", costs)
	}
}
