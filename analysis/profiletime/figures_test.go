package profiletime_test

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/rankbook/rankbook/analysis"
	"github.com/rankbook/rankbook/analysis/internal/analyse"
	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/internal/sketch"
	"github.com/rankbook/rankbook/analysis/profiletime"
	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/analysis/trace"
)

const (
	us      = time.Microsecond
	unknown = -1
)

func analysed(t *testing.T, ranks []*sketch.Rank, options analysis.Options) *analysis.Job {
	t.Helper()
	job, err := analyse.Run(t.Context(), sketch.Set(ranks), options)
	if err != nil {
		t.Fatal(err)
	}
	return job
}

// check compares a row's times with microseconds worked out by hand.
func check(t *testing.T, rows *table.Table, want map[string]float64) {
	t.Helper()
	if rows.Len() != 1 {
		t.Fatalf("want one row:\n%s", rows)
	}
	for column, micros := range want {
		got := rows.Row(0).Value(column)
		if micros == unknown && (got.Known() || got.Reason() == "") || micros != unknown && !(math.Abs(got.Float()-1000*micros) < 1) {
			t.Errorf("%s is %q ns (%s), want %v µs", column, got, got.Reason(), micros)
		}
	}
}

func figuresOf(job *analysis.Job, rank int) *table.Table {
	return job.ProfileTime().FiguresBy(profiletime.ByRank).Where("rank", rank)
}

func costOf(job *analysis.Job, rank int, dimension string) *table.Table {
	return job.CommunicationBy("rank").Where("rank", rank).Where("dimension", dimension)
}

func TestTensorFigures(t *testing.T) {
	r := sketch.All(2)
	// The first all-reduce is bare. Computing hides 20 of the second's 30 of wait, and 10 of its transfer.
	r[0].Comm(trace.AllReduce, 0, 100).In("tp", 0, 1)
	r[1].Kernel("gemm", 0, 40)
	r[1].Comm(trace.AllReduce, 40, 100).In("tp", 0, 1)
	r[0].Comm(trace.AllReduce, 200, 300).In("tp", 0, 1)
	r[1].Comm(trace.AllReduce, 230, 300).In("tp", 0, 1)
	r[0].Kernel("gemm", 210, 240)
	job := analysed(t, r, analysis.Options{})
	check(t, costOf(job, 0, "tp"), map[string]float64{"total": 200, "wait": 70, "overlap": 30, "exposed_wait": 50, "exposed_transfer": 120, "blocking": 170})
	check(t, figuresOf(job, 0), map[string]float64{"tp_fixed_total": 100, "tp_fixed_wait": 40})
	check(t, figuresOf(job, 1), map[string]float64{"tp_fixed_total": 130, "tp_fixed_wait": 0})
	check(t, job.Communication(), map[string]float64{"total": 165, "wait": 35, "overlap": 15, "exposed_wait": 25, "exposed_transfer": 125})
}

func TestDataAndExpertFigures(t *testing.T) {
	r := sketch.Ranks(4, 0)
	r[0].Kernel("gemm", 0, 100)
	r[0].Comm(trace.AllGather, 90, 110).In("dp_cp", 0, 1, 2, 3)
	r[0].Comm(trace.AllGather, 95, 125).In("dp_modulo_exp_cp", 0, 2)
	r[0].Kernel("gemm", 200, 300)
	r[0].Comm(trace.ReduceScatter, 260, 310).In("dp_cp", 0, 1, 2, 3)
	r[0].Comm(trace.AllReduce, 290, 380).In("dp_modulo_exp_cp", 0, 2)
	r[0].Comm(trace.Broadcast, 400, 410).In("dp_cp", 0, 1, 2, 3)
	for i, length := range []int{50, 20, 80} {
		r[0].Comm(trace.AllToAll, 500+100*i, 500+100*i+length).In("exp", 0, 1)
	}
	r[0].Kernel("deep_ep::notify_dispatch", 900, 901)
	job := analysed(t, r, analysis.Options{})
	check(t, costOf(job, 0, "dp"), map[string]float64{"total": 200, "wait": unknown, "overlap": 65, "exposed_transfer": 135, "blocking": 25 + 80 + 10})
	check(t, figuresOf(job, 0), map[string]float64{
		"dp_overlap_grad_reduce": 50, "dp_overlap_param_gather": 15,
		"dp_expert_total": 120, "dp_expert_gather": 30, "dp_expert_reduce": 90,
		"dp_other_total": 80, "dp_other_gather": 20, "dp_other_reduce": 50,
		"ep_minimum": 60,
	})
	if got := job.ProfileTime().PerStep.DP.HiddenShare.Value; got != 65.0/200 {
		t.Errorf("the hidden share is %v", got)
	}
}

func TestRingFigures(t *testing.T) {
	r := sketch.Ranks(3, 0)
	pass := func(start int) {
		r[0].Comm(trace.Send, start, start+30).In("cp", 0, 1, 2).Peer(1)
		r[0].Comm(trace.Recv, start+1, start+30).In("cp", 0, 1, 2).Peer(2)
	}
	for step, length := range []int{50, 40, 45} {
		if step < 2 { // the last block has nothing to wait for
			pass(100 * step)
		}
		r[0].Kernel("flash_fwd_kernel", 100*step, 100*step+length)
		r[0].Kernel("elementwise_kernel<mul>", 100*step+60, 100*step+63)
		r[0].Kernel("fused_attn::thd_out_correction_kernel", 100*step+70, 100*step+74)
	}
	r[0].Kernel("gemm", 300, 400)
	pass(500)
	r[0].Kernel("flash_bwd_dot_do_o_kernel", 502, 510)
	r[0].Kernel("flash_bwd_dq_dk_dv_kernel", 510, 590)
	r[0].Kernel("elementwise_kernel<add>", 590, 595)
	check(t, figuresOf(analysed(t, r, analysis.Options{}), 0), map[string]float64{"cp_attention_forward": 90, "cp_attention_backward": 88, "cp_vector": 14})

	r = sketch.Ranks(2, 0)
	r[0].Comm(trace.AllToAll, 0, 10).In("cp", 0, 1)
	r[0].Kernel("flash_fwd_kernel", 10, 50)
	check(t, figuresOf(analysed(t, r, analysis.Options{}), 0), map[string]float64{"cp_attention_forward": unknown, "cp_vector": unknown})
}

func TestPipelineFigures(t *testing.T) {
	r := sketch.All(2)
	for step := range 2 {
		at := 1000 * step
		first, last := r[0].Step(step), r[1].Step(step)
		first.Kernel("gemm", at, at+100)
		first.Comm(trace.Send, at+100, at+110).In("pp", 0, 1).Peer(1)
		last.Kernel("fill", at, at+5)
		last.Comm(trace.Recv, at, at+110).In("pp", 0, 1).Peer(0)
		last.Kernel("gemm", at+110, at+400)
		last.Comm(trace.Send, at+400, at+412).In("pp", 0, 1).Peer(0)
		first.Comm(trace.Recv, at+110, at+412).In("pp", 0, 1).Peer(1)
		first.Kernel("gemm", at+412, at+600)
		first.Comm(trace.AllReduce, at+600, at+650).In("embd", 0, 1)
		last.Comm(trace.AllReduce, at+412, at+650).In("embd", 0, 1)
	}
	job := analysed(t, r, analysis.Options{})
	steps := job.ProfileTime().FiguresBy(profiletime.ByStep).Where("step", 1)
	check(t, steps.Where("rank", 0), map[string]float64{"pp_each_transfer": 10, "pp_start_bubble": 0, "pp_end_bubble": 0, "pp_other_wait": 290})
	check(t, steps.Where("rank", 1), map[string]float64{"pp_each_transfer": 12, "pp_start_bubble": 105, "pp_end_bubble": 188, "pp_other_wait": 0})
	check(t, figuresOf(job, 1), map[string]float64{"pp_each_transfer": 12, "pp_start_bubble": 210, "pp_end_bubble": 376})
	nodes := job.ProfileTime().FiguresBy(profiletime.ByNode)
	check(t, nodes.Where("node", "ROOT"), map[string]float64{"pp_each_transfer": 11, "pp_start_bubble": 52.5, "pp_end_bubble": 94, "pp_other_wait": 145})
	check(t, job.CommunicationBy("node").Where("node", "DP 0 / PP 1"), map[string]float64{"total": 360, "wait": 288, "overlap": 5})
	if p := job.ProfileTime().Pipeline; p.Microbatches.Value != 1 || p.Chunks.Value != 1 || p.BubbleShare.Value != 0.5 {
		t.Errorf("the pipeline is %+v", p)
	}
}

func TestInterleavedPipeline(t *testing.T) {
	const microbatches, chunks = 4, 2
	for _, stages := range []int{2, 3} {
		r, at := sketch.All(stages), 0
		hop := func(from, to int, phase trace.Phase) {
			r[from].Kernel("gemm", at, at+10).Phase(phase)
			r[from].Comm(trace.Send, at+10, at+20).Peer(to)
			r[to].Comm(trace.Recv, at+10, at+20).Peer(from)
			at += 20
		}
		for range microbatches {
			for i := range stages*chunks - 1 {
				hop(i%stages, (i+1)%stages, trace.Forward)
			}
			for i := stages*chunks - 1; i > 0; i-- {
				hop(i%stages, (i-1)%stages, trace.Backward)
			}
		}
		p := analysed(t, r, analysis.Options{}).ProfileTime().Pipeline
		share := float64(stages-1) / float64(microbatches*chunks+stages-1)
		if p.Stages != stages || p.Microbatches.Value != microbatches || p.Chunks.Value != chunks || p.BubbleShare.Value != share {
			t.Errorf("%d stages give %+v", stages, p)
		}
	}
}

func TestFusedFigures(t *testing.T) {
	bf16 := func(dims ...int64) trace.Arg { return trace.Arg{Type: trace.BF16, Dims: dims} }
	for _, c := range []struct {
		name    string
		record  func(r *sketch.Rank, fused sketch.Event)
		matmul  float64
		assumes string
	}{
		{"an unfused twin", func(r *sketch.Rank, _ sketch.Event) {
			r.Kernel("MatMulV3", 2000, 2300).Op(trace.Op{Name: "MatMulV3", Inputs: []trace.Arg{bf16(4096, 4096), bf16(8192, 4096)}, Outputs: []trace.Arg{bf16(4096, 8192)}})
		}, 300, ""},
		{"pipe counters", func(_ *sketch.Rank, e sketch.Event) {
			e.Pipes(capture.Pipes{CubeMatrix: 310 * us, CubeLoad: 340 * us, Vector: 10 * us})
		}, 350, "comes from the pipe counters"},
		// 2 x 4096 x 4096 x 8192 flops at 70% of an H100's peak, and 5 µs to start.
		{"the roofline", func(*sketch.Rank, sketch.Event) {}, 0, "comes from the roofline"},
	} {
		t.Run(c.name, func(t *testing.T) {
			ranks := sketch.All(2)
			for id, r := range ranks {
				fuse := func(c *capture.Comm) { c.Fused, c.Collective = true, trace.AllGather }
				r.Comm(trace.AllGather, 100*id+5, 900).In("tp", 0, 1).With(fuse)
				c.record(r, r.Kernel("AllGatherMatmul", 100*id, 1000).In("tp", 0, 1).With(fuse).
					Op(trace.Op{Name: "AllGatherMatmul", Inputs: []trace.Arg{bf16(2048, 4096), bf16(4096, 8192)}, Outputs: []trace.Arg{bf16(4096, 8192)}}))
			}
			set := sketch.Set(ranks)
			for _, r := range set.Ranks {
				r.Events.Kind[1] = trace.Communication // as Ascend's reader marks the twin
			}
			job, err := analyse.Run(t.Context(), set, analysis.Options{})
			if err != nil {
				t.Fatal(err)
			}
			if c.matmul == 0 {
				peak, _ := job.Device().MatrixPeak(trace.BF16)
				c.matmul = 2*4096*4096*8192/(0.7*peak)*1e6 + 5
			}
			check(t, job.CommunicationBy("rank").Where("rank", 0), map[string]float64{"total": 1000, "wait": 100, "overlap": 1000, "blocking": 0})
			check(t, figuresOf(job, 0), map[string]float64{"mc2_matmul_compute": c.matmul, "mc2_communication": 1000 - c.matmul})
			if got := strings.Join(job.Assumptions(), "\n"); !strings.Contains(got, c.assumes) {
				t.Errorf("assumptions are %q", got)
			}
		})
	}
}

func TestConcurrentOperationsShareBlockingTime(t *testing.T) {
	r := sketch.Ranks(4, 0)
	r[0].Comm(trace.AllReduce, 0, 100).In("tp", 0, 1)
	r[0].Comm(trace.AllReduce, 60, 200).In("dp", 0, 2)
	r[0].Step(2).Kernel("gemm", 150, 170)
	r[0].Kernel("gemm", 290, 300)
	job := analysed(t, r, analysis.Options{})
	check(t, costOf(job, 0, "tp"), map[string]float64{"total": 100, "blocking": 80})
	check(t, costOf(job, 0, "dp"), map[string]float64{"total": 140, "overlap": 20, "blocking": 100})
	// The all-reduce belongs to step 1, but holds up step 2 as well.
	check(t, job.CommunicationBy("step").Where("step", 2), map[string]float64{"total": 0, "blocking": 30})
	check(t, job.Communication().Where("dimension", "dp"), map[string]float64{"total": 70, "wait": unknown, "blocking": 50})
}

func TestRankWithOnlyASummary(t *testing.T) {
	r := sketch.All(2)
	r[0].Kernel("gemm", 0, 140)
	r[0].Comm(trace.AllReduce, 100, 200).In("dp", 0, 1)
	r[1].Comm(trace.AllReduce, 120, 200).In("dp", 0, 1)
	r[1].Summary = []capture.StepSummary{{Split: trace.Split{Total: 200 * us, Computing: 150 * us, Communication: 50 * us, Overlapped: 30 * us}}}
	job := analysed(t, r, analysis.Options{})
	check(t, costOf(job, 1, "dp"), map[string]float64{"total": 80, "wait": 0, "overlap": unknown, "blocking": 50})
	// Rank 0 hides 40%, and stands for both.
	check(t, job.Communication(), map[string]float64{"total": 90, "wait": 10, "overlap": 36, "blocking": 55})
}

func TestCollectives(t *testing.T) {
	ranks := sketch.All(16)
	for _, r := range ranks {
		node := []int{0, 1, 2, 3, 4, 5, 6, 7}
		for i := range node {
			node[i] += r.ID &^ 7
		}
		late := 0
		if r.ID%8 == 3 {
			late = 80
		}
		r.Comm(trace.AllReduce, late, 1080).In("tp", node...).Bytes(100e6)
		r.Comm(trace.AllReduce, 2000, 3000).In("tp", node...).Bytes(100e6)
		r.Comm(trace.AllGather, 4000, 5000).In("dp", r.ID%8, r.ID%8+8).Bytes(20e6)
	}
	job := analysed(t, ranks, analysis.Options{})
	links := job.Device().Links
	all := job.Collectives()
	if all.Len() != 2+8 {
		t.Fatal(all)
	}
	for _, c := range []struct {
		ranks, link          string
		times                map[string]float64
		algorithm, bus, peak float64
	}{
		{"0-7", "node", map[string]float64{"total": 2070, "transfer": 2000, "wait": 70}, 100e9, 175e9, links[0].Bandwidth},
		{"0, 8", "network", map[string]float64{"total": 1000, "transfer": 1000, "wait": 0}, 40e9, 20e9, links[len(links)-1].Bandwidth},
	} {
		rows := all.Where("ranks", c.ranks)
		check(t, rows, c.times)
		row := rows.Row(0)
		for column, want := range map[string]float64{"algorithm_bandwidth": c.algorithm, "bus_bandwidth": c.bus, "peak_share": c.bus / c.peak} {
			if got := row.Float(column); !(math.Abs(got/want-1) < 1e-9) || row.Text("link") != c.link {
				t.Errorf("ranks %s: %s is %v over the %s link, want %v over %s", c.ranks, column, got, row.Text("link"), want, c.link)
			}
		}
	}
}

func TestVaryingSizesShareRows(t *testing.T) {
	r := sketch.Ranks(2, 0)
	for i := range 100 {
		r[0].Comm(trace.AllToAll, 10*i, 10*i+5).In("ep", 0, 1).Bytes(int64(1024 + 2*i))
	}
	if got := analysed(t, r, analysis.Options{}).ProfileTime().Collectives; len(got) != 1 || got[0].Count != 100 || got[0].Bytes.Value != 1123 || !got[0].Partial {
		t.Errorf("got %+v", got)
	}
}
