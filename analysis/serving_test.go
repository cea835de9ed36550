package analysis_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/rankbook/rankbook/analysis"
	"github.com/rankbook/rankbook/analysis/diagnose"
	"github.com/rankbook/rankbook/analysis/load"
)

// pytorchTrace writes a small trace of an H100, with times in microseconds.
type pytorchTrace struct {
	events []string
	now    int // on the host and the device alike
}

func (p *pytorchTrace) add(category, name string, start, duration int, args string) {
	p.events = append(p.events, fmt.Sprintf(`{"ph":"X","cat":%q,"name":%q,"pid":1,"tid":1,"ts":%d,"dur":%d,"args":{%s}}`, category, name, 1_000_000+start, duration, args))
}

// kernel launches and runs one, inside the operator if there is one. Its inputs are bf16 tensors, or plain values.
func (p *pytorchTrace) kernel(name string, duration int, operator string, inputs ...string) {
	if operator != "" {
		var dims, types, values []string
		for _, in := range inputs {
			if strings.HasPrefix(in, "[") {
				dims, types, values = append(dims, in), append(types, `"c10::BFloat16"`), append(values, `""`)
			} else {
				dims, types, values = append(dims, "[]"), append(types, `"Scalar"`), append(values, `"`+in+`"`)
			}
		}
		p.add("cpu_op", operator, p.now, 4, fmt.Sprintf(`"Input Dims":[%s],"Input type":[%s],"Concrete Inputs":[%s]`,
			strings.Join(dims, ","), strings.Join(types, ","), strings.Join(values, ",")))
	}
	id := fmt.Sprintf(`"correlation":%d`, 1000+len(p.events))
	p.add("cuda_runtime", "cudaLaunchKernel", p.now+1, 1, id)
	p.add("kernel", name, p.now+5, duration, id+`,"device":0,"stream":7`)
	p.now += duration
}

func (p *pytorchTrace) within(name string, body func()) {
	start := p.now
	body()
	p.add("user_annotation", name, start, p.now-start, "")
}

func openTraces(t *testing.T, ranks ...*pytorchTrace) *analysis.Job {
	t.Helper()
	files := fstest.MapFS{}
	for rank, p := range ranks {
		files[fmt.Sprintf("rank%d.json", rank)] = &fstest.MapFile{Data: fmt.Appendf(nil,
			`{"deviceProperties":[{"id":0,"name":"NVIDIA H100 80GB HBM3"}],"distributedInfo":{"rank":%d,"world_size":%d},"traceEvents":[%s]}`,
			rank, len(ranks), strings.Join(p.events, ","))}
	}
	job, err := load.Options{}.OpenFS(t.Context(), files)
	if err != nil {
		t.Fatal(err)
	}
	return job
}

// server runs ten steps of 1 ms that decode 32 tokens, and two of 20 ms that read prompts.
func server(shapes bool) *pytorchTrace {
	p := new(pytorchTrace)
	for step := range 12 {
		name, tokens, duration := "step[DECODE bs=32]", 32, 225
		if step == 0 || step == 6 {
			name, tokens, duration = "step[EXTEND bs=2 toks=8192]", 8192, 4975
		}
		p.within(name, func() {
			for range 4 {
				if shapes {
					p.kernel("sm90_xmma_gemm_bf16", duration, "aten::mm", fmt.Sprintf("[%d,8192]", tokens), "[8192,24576]")
				} else {
					p.kernel("sm90_xmma_gemm_bf16", duration, "")
				}
			}
		})
		p.kernel("sampling_argmax_kernel", 100, "") // after the range, as engines do
	}
	return p
}

func TestPrefillAndDecodeAreReportedApart(t *testing.T) {
	for _, shapes := range []bool{true, false} {
		job := openTraces(t, server(shapes))
		kinds := job.Serving()
		if len(job.OneOffList()) > 0 {
			t.Errorf("some steps are taken for one-offs:\n%s", job.OneOffs())
		}
		if kinds.Len() != 2 || job.ServingSteps().Len() != 12 {
			t.Fatalf("got\n%s\n%s", kinds, job.ServingSteps())
		}
		prefill, decode := kinds.Row(0), kinds.Row(1)
		if prefill.Text("kind") != "prefill" || prefill.Int("steps") != 2 || prefill.Duration("time") != 20*time.Millisecond ||
			prefill.Duration("mma") != 19900*time.Microsecond || math.Abs(prefill.Float("tokens_per_s")-409600) > 1e-3 {
			t.Errorf("with shapes %v, prefill is wrong:\n%s", shapes, kinds)
		}
		if decode.Int("steps") != 10 || decode.Duration("time") != time.Millisecond || decode.Duration("mma") != 0 ||
			decode.Duration("per_token") != 31250 || decode.Float("requests") != 32 {
			t.Errorf("with shapes %v, decode is wrong:\n%s", shapes, kinds)
		}
		const moved = 4 * 2 * (32*8192 + 8192*24576 + 32*24576)
		if got := decode.Value("bandwidth_share"); got.Known() != shapes || shapes && math.Abs(got.Float()-moved/3350e6) > 1e-9 {
			t.Errorf("with shapes %v, decoding uses %v of the bandwidth", shapes, got)
		}
	}
}

func warnsOf(job *analysis.Job, part string) bool {
	return slices.ContainsFunc(job.Warnings(), func(w string) bool { return strings.Contains(w, part) })
}

func TestCountsAreDoubtedBeforeTheJobIsBlamed(t *testing.T) {
	const gemm = "nvjet_tst_256x128_64x4"
	for _, c := range []struct {
		name, warning string
		blamed        bool
		run           func(*pytorchTrace)
	}{
		{"a layer far below like kernels", "is doubted", false, func(p *pytorchTrace) { p.kernel("nvjet_tst_128x128", 5000, "_Linear", "[8192,8192]", "[1024,1,8192]") }},
		{"another kernel that is really slow", "", true, func(p *pytorchTrace) {
			p.kernel("cutlass_75_gemm_align1", 5000, "aten::mm", "[1024,8192]", "[8192,8192]")
		}},
		{"above the peak", "above the matrix peak", false, func(p *pytorchTrace) { p.kernel(gemm, 2000, "aten::mm", "[32768,8192]", "[8192,8192]") }},
		{"an unknown version", "match no version", false, func(p *pytorchTrace) {
			p.kernel("flash_fwd_kernel", 5000, "FlashAttnFunc", "[2,8192,32,128]", "[2,8192,32,128]", "[2,8192,32,128]", "0.", "0.", "0.088", "0.", "True")
		}},
	} {
		p := new(pytorchTrace)
		p.kernel(gemm, 1600, "aten::mm", "[8192,8192]", "[8192,8192]")
		c.run(p)
		job := openTraces(t, p)
		blamed := slices.ContainsFunc(job.Diagnosis(), func(f diagnose.Finding) bool { return f.Kind == diagnose.SlowMatmul })
		if blamed != c.blamed || job.Utilization().MFU.Known != c.blamed || warnsOf(job, c.warning) == c.blamed {
			t.Errorf("%s: MFU %v, warnings %q, findings %v", c.name, job.Utilization().MFU, job.Warnings(), job.Diagnosis())
		}
	}
}

func TestAnUnknownKernelThatEndsTogetherSuggestsRules(t *testing.T) {
	for _, together := range []bool{true, false} {
		ranks := []*pytorchTrace{new(pytorchTrace), new(pytorchTrace)}
		for rank, p := range ranks {
			for range 4 {
				p.kernel("sm90_xmma_gemm_bf16", 2000+500*rank, "")
				if together {
					p.kernel("acme_exchange", 2000-500*rank, "")
				} else {
					p.kernel("acme_exchange", 1500, "")
					p.now += 500 - 500*rank
				}
			}
		}
		if job := openTraces(t, ranks...); warnsOf(job, "--comm-rules") != together {
			t.Errorf("ending together %v: the warnings are %q", together, job.Warnings())
		}
	}
}

func TestADoubtedCountIsNotCalledSlowInTheAccount(t *testing.T) {
	p := new(pytorchTrace)
	p.kernel("nvjet_tst_256x128", 6400, "aten::mm", "[32768,8192]", "[8192,8192]")
	p.kernel("nvjet_tst_128x128", 5000, "_Linear", "[8192,8192]", "[1024,1,8192]")
	account := openTraces(t, p).Account()
	// Of the doubted kernel's 5 ms, its flops at peak are 0.14. The other kernel's are 4.45 of its 6.4 ms.
	if words := strings.Join(strings.Fields(account.String()), " "); !strings.Contains(words, "cannot be counted computing 4.86 ms") ||
		!strings.Contains(words, "beyond the peak computing 1.95 ms") {
		t.Errorf("got\n%s", account)
	}
}

func TestAServersWaitsAreNoPartOfItsSteps(t *testing.T) {
	const prefill, decode, wait = "step[EXTEND bs=1 toks=8192]", "step[DECODE bs=32]", ""
	burst := []string{prefill, decode, decode, decode, wait}
	for says, steps := range map[string][]string{
		"waited for requests for 300 ms":       slices.Repeat(burst, 4),
		"stood still between steps for 100 ms": {prefill, wait, decode, decode, decode},
	} {
		p := new(pytorchTrace)
		for _, name := range steps {
			if name == wait {
				p.now += 100_005 // the last kernel ends 5 µs after its range
				continue
			}
			p.within(name, func() { p.kernel("sm90_xmma_gemm_bf16", map[string]int{prefill: 6400, decode: 2000}[name], "") })
		}
		job := openTraces(t, p)
		for i, want := range []time.Duration{6400 * time.Microsecond, 2 * time.Millisecond} {
			if got := job.Serving().Row(i).Duration("time"); (got - want).Abs() > 5*time.Microsecond {
				t.Errorf("a step takes %v, want %v:\n%s", got, want, job.Serving())
			}
		}
		if notes := strings.Join(slices.Concat(job.Assumptions(), job.Warnings()), "\n"); !strings.Contains(notes, says) {
			t.Errorf("no note says %q:\n%s", says, notes)
		}
		if free := job.Breakdown().Free; free < 100*time.Millisecond {
			t.Errorf("the whole capture has only %v free", free)
		}
	}
}

func TestAnUnrecordedMaskGivesALowerBound(t *testing.T) {
	// In 1.7 ms the device could not have done the flops of attention without a mask.
	for duration, known := range map[int]float64{3400: 0, 1700: 1} {
		p := new(pytorchTrace)
		for step := range 4 {
			p.within(fmt.Sprint("ProfilerStep#", step), func() {
				const qkv = "[2,32,8192,128]"
				p.kernel("flash_fwd_kernel", duration, "aten::_scaled_dot_product_flash_attention", qkv, qkv, qkv, "", "", "", "")
			})
		}
		job := openTraces(t, p)
		if u := job.Utilization(); u.KnownShare.Value != known || math.Abs(u.HFU.Value-1111/float64(duration)) > 0.005 {
			t.Errorf("in %d µs, HFU is %v with flops known for %v", duration, u.HFU, u.KnownShare)
		}
		if known == 0 && slices.ContainsFunc(job.Diagnosis(), func(f diagnose.Finding) bool { return !f.Tentative }) {
			t.Errorf("a finding is firm: %v", job.Diagnosis())
		}
	}
}

func TestEvaluationStepsAreNotTheUsualOnes(t *testing.T) {
	p := new(pytorchTrace)
	for step := range 7 {
		p.within(fmt.Sprint("ProfilerStep#", step), func() {
			p.kernel("gemm_nt", 1000, "aten::mm")
			if step < 2 {
				p.add("cpu_op", "autograd::engine::evaluate_function: MmBackward0", p.now, 10, "")
				p.kernel("gemm_nn", 2000, "")
			}
		})
	}
	job := openTraces(t, p)
	if got := job.StepTime(); got.Mean != 3*time.Millisecond || got.Count != 2 || !strings.Contains(strings.Join(job.Assumptions(), " "), "steps 2-6, with no backward pass") {
		t.Errorf("the steps are %+v, and the notes %q", got, job.Assumptions())
	}
}

func TestAMicrobatchIsNotTakenForTheStep(t *testing.T) {
	const step = (8*6*1600 + 3000) * time.Microsecond
	for steps, want := range map[int]time.Duration{1: step, 2: 2 * step, 3: step} { // two are too few, and stay whole
		p := new(pytorchTrace)
		for range steps {
			for range 8 {
				for range 6 {
					p.kernel("gemm_nt", 300, "")
					p.kernel("flash_fwd_kernel", 200, "")
				}
				for range 6 {
					p.kernel("gemm_nn", 600, "")
					p.kernel("flash_bwd_kernel", 500, "")
				}
			}
			for range 3 {
				p.kernel("triton_for_fused_0", 1000, "")
			}
		}
		if got := openTraces(t, p).StepTime().Mean; got != want {
			t.Errorf("%d steps give a step time of %v, want %v", steps, got, want)
		}
	}
}
