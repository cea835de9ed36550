package analysis_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rankbook/rankbook/analysis"
	"github.com/rankbook/rankbook/analysis/diagnose"
	"github.com/rankbook/rankbook/analysis/synth"
	"github.com/rankbook/rankbook/internal/testjob"
)

// checkSaid looks for some words, and for the absence of others, in all that a job's findings say.
func checkSaid(t *testing.T, job *analysis.Job, says, never string) {
	t.Helper()
	var said string
	for _, f := range job.Diagnosis() {
		said += f.Text + " " + f.Remedy + "\n"
	}
	if !strings.Contains(said, says) || strings.Contains(said, never) {
		t.Errorf("want %q and not %q in:\n%s", says, never, said)
	}
}

func TestAttentionWithoutAFusedKernel(t *testing.T) {
	const q, k, scores = "[96,2048,64]", "[96,64,2048]", "[96,2048,2048]"
	job := func(step func(p *pytorchTrace)) *analysis.Job {
		p := new(pytorchTrace)
		for n := range 3 {
			p.within(fmt.Sprint("ProfilerStep#", n), func() { step(p) })
		}
		return openTraces(t, p)
	}
	spelledOut := job(func(p *pytorchTrace) {
		p.kernel("sm90_xmma_gemm", 1000, "aten::mm", "[8192,8192]", "[8192,4096]")
		p.kernel("sm90_xmma_gemm", 600, "aten::bmm", q, k)
		p.kernel("vectorized_elementwise_kernel", 600, "aten::mul", "[8,12,2048,2048]")
		p.kernel("softmax_warp_forward", 1200, "aten::_softmax", "[8,12,2048,2048]", "-1", "False")
		p.kernel("sm90_xmma_gemm", 600, "aten::bmm", scores, q)
	})
	// Of 3 ms, two products of 51.5 GFLOP are left: 0.1 ms at the peak, and under twice that at what is attainable.
	if f, _ := findingOf(spelledOut, diagnose.Fusion); f.Saving < millis(2.8) || f.Saving > millis(2.9) || !f.UpperBound {
		t.Errorf("saves %v: %s", f.Saving, f.Text)
	}
	checkSaid(t, spelledOut, "which take 3.00 ms a step; a fused attention kernel", "back to back")

	checkSaid(t, job(func(p *pytorchTrace) {
		p.kernel("sm90_xmma_gemm", 600, "aten::linear", "[4,2048,1024]", "[32000,1024]")
		p.kernel("softmax_warp_forward", 1200, "aten::_log_softmax", "[4,2048,32000]", "-1", "False")
		p.kernel("sm90_xmma_gemm", 600, "aten::linear", "[4,2048,32000]", "[1024,32000]")
	}), "`aten::_log_softmax`", "attention")

	// A router's weights are read by a batched product, and written by none.
	checkSaid(t, job(func(p *pytorchTrace) {
		p.kernel("softmax_warp_forward", 1200, "aten::_softmax", "[65536,1,8]", "-1", "False")
		p.kernel("sm90_xmma_gemm", 600, "aten::bmm", "[65536,1,8]", "[65536,8,1024]")
	}), "as few as 1 row", "attention")

	// One key and value for all heads, so that the scores are viewed in two ways; and Megatron's own softmax.
	for operator, kernel := range map[string]string{"aten::_softmax": "softmax_warp_forward", "ScaledMaskedSoftmax": "scaled_masked_softmax_warp_forward"} {
		checkSaid(t, job(func(p *pytorchTrace) {
			p.kernel("sm90_xmma_gemm", 600, "aten::bmm", "[4,32768,128]", "[4,128,2048]")
			p.kernel(kernel, 1200, operator, "[4,2048,16,2048]", "-1", "False")
			p.kernel("sm90_xmma_gemm", 600, "aten::bmm", "[4,32768,2048]", "[4,2048,128]")
		}), "which take 2.40 ms a step; a fused attention kernel", "back to back")
	}

	// Decoding must still read 1.07 GB of keys and as many values, which takes 0.64 ms at the peak.
	decoding := job(func(p *pytorchTrace) {
		p.kernel("sm90_xmma_gemm", 800, "aten::bmm", "[2048,1,128]", "[2048,128,2048]")
		p.kernel("softmax_warp_forward", 40, "aten::_softmax", "[64,32,1,2048]", "-1", "False")
		p.kernel("sm90_xmma_gemm", 800, "aten::bmm", "[2048,1,2048]", "[2048,2048,128]")
	})
	if f, _ := findingOf(decoding, diagnose.Fusion); f.Saving < millis(0.04) || f.Saving > millis(1) {
		t.Errorf("saves %v: %s", f.Saving, f.Text)
	}
}

func TestOneStalledOperatorIsNoUnevenBatch(t *testing.T) {
	checkSaid(t, openOwn(t, "hsdp2x2", analysis.Options{}), "at worst `aten::_foreach_copy_`", "bucket sequences")
	checkSaid(t, testjob.New(t, synth.Config{DP: 4, Layers: 2, Steps: 5, Faults: []synth.Fault{{Kind: synth.UnevenBatches, Factor: 1.5}}}),
		"bucket sequences", "not at fault")
}

func TestAWholeCaptureIsNotToldToRecordAllRanks(t *testing.T) {
	checkSaid(t, openOwn(t, "pp4", analysis.Options{}), "could not be matched", "Record all ranks")
}

func TestAProductThatNoLossReadsIsNoOutputLayer(t *testing.T) {
	job := testjob.New(t, synth.Config{PP: 2, Layers: 4, Microbatches: 4, Steps: 2, Faults: []synth.Fault{{Kind: synth.HeavyStage, Stage: 1, Factor: 1.5}}})
	checkSaid(t, job, "alone runs `aten::mm`", "alone runs the output layer")
}

func TestGroupsOnOneHostAreNotToldToMoveThere(t *testing.T) {
	for _, c := range []struct {
		hosts [2]string
		want  string
	}{
		{[2]string{"a", "a"}, "Lower tp if memory allows."},
		{[2]string{"a", "b"}, "Keep each group within one host, or lower tp if memory allows."},
		{[2]string{"", ""}, "Keep each group within one host if it is not yet, or lower tp if memory allows."},
	} {
		rows := "rank,host,step,name,kind,start_us,duration_us,collective,group,dimension\n"
		for rank, host := range c.hosts {
			for step := range 4 {
				rows += fmt.Sprintf("%d,%s,%d,layer,compute,%d,6000,,,\n", rank, host, step, 10_000*step)
				rows += fmt.Sprintf("%d,%s,%d,sum,comm,%d,4000,all_reduce,0 1,tp\n", rank, host, step, 10_000*step+6000)
			}
		}
		if f, _ := findingOf(openEventTable(t, rows, analysis.Options{}), diagnose.ExposedCommunication); f.Remedy != c.want {
			t.Errorf("on hosts %q: %q", c.hosts, f.Remedy)
		}
	}
}

func TestAMicrobatchIsHalvedOnlyIfItHoldsSeveralSequences(t *testing.T) {
	config := synth.Config{PP: 4, Layers: 4, Microbatches: 4, Steps: 2}
	checkSaid(t, testjob.New(t, config), "a microbatch is one sequence already", "Split each batch")
	config.Format = synth.Table
	checkSaid(t, testjob.New(t, config), "in place of 4 if each holds several sequences", "already")
}
