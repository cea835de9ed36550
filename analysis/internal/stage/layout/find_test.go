package layout_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/rankbook/rankbook/analysis"
	"github.com/rankbook/rankbook/analysis/internal/analyse"
	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/internal/sketch"
	"github.com/rankbook/rankbook/analysis/ranktree"
	"github.com/rankbook/rankbook/analysis/trace"
)

func working(ranks []*sketch.Rank) []*sketch.Rank {
	for _, r := range ranks {
		r.Kernel("gemm", 0, 10)
	}
	return ranks
}

// grouped gives each rank its groups of a layout, with the given description for each axis.
func grouped(ranks []*sketch.Rank, sizes ranktree.Sizes, order string, descriptions map[ranktree.Axis]string) []*sketch.Rank {
	m, _ := ranktree.Megatron(sizes, order)
	l, _ := ranktree.NewLayout(m, "")
	for _, r := range working(ranks) {
		for i, axis := range []ranktree.Axis{ranktree.TP, ranktree.CP, ranktree.DP, ranktree.DPCP, ranktree.PP, ranktree.EP} {
			if d, ok := descriptions[axis]; ok {
				members := l.Group(axis, r.ID)
				r.Comm(trace.AllGather, 20+20*i, 30+20*i).InGroup(capture.Group{Name: string(axis), Description: d, Size: len(members), Members: members})
			}
		}
	}
	return ranks
}

var megatron = map[ranktree.Axis]string{
	ranktree.TP: "TENSOR_MODEL_PARALLEL_GROUP", ranktree.CP: "CONTEXT_PARALLEL_GROUP", ranktree.DP: "DATA_PARALLEL_GROUP",
	ranktree.PP: "PIPELINE_MODEL_PARALLEL_GROUP", ranktree.EP: "EXPERT_MODEL_PARALLEL_GROUP",
}

func megatron8(order string) []*sketch.Rank {
	return grouped(sketch.All(8), ranktree.Sizes{TP: 2, DP: 2, PP: 2}, order, megatron)
}

// piped passes one activation down each pipeline, whose stages lie stride apart.
func piped(ranks []*sketch.Rank, stride, stages int) []*sketch.Rank {
	for _, r := range ranks {
		stage := r.ID / stride % stages
		if stage > 0 {
			r.Comm(trace.Recv, 0, 100*stage).Peer(r.ID - stride)
		}
		r.Kernel("gemm", 100*stage, 100*stage+90)
		if stage < stages-1 {
			r.Comm(trace.Send, 100*stage+90, 100*stage+100).Peer(r.ID + stride)
		}
	}
	return ranks
}

func TestSendsDoNotOverruleMetadata(t *testing.T) {
	ranks := declared(piped(sketch.All(2), 1, 2), capture.Declared{DP: 2, PP: 1})
	job, err := analyse.Run(t.Context(), sketch.Set(ranks), analysis.Options{})
	if err != nil {
		t.Fatal(err)
	}
	if l := job.Layout(); l.DP != 2 || l.Source != ranktree.FromMetadata {
		t.Errorf("the layout is %s", l)
	}
}

func declared(ranks []*sketch.Rank, d capture.Declared) []*sketch.Rank {
	for _, r := range working(ranks) {
		r.Declared = &d
	}
	return ranks
}

func ring(ranks []*sketch.Rank, size int) []*sketch.Rank {
	for _, r := range working(ranks) {
		base := r.ID / size * size
		r.Comm(trace.Send, 0, 8).Peer(base + (r.ID+1)%size)
		r.Comm(trace.Recv, 0, 8).Peer(base + (r.ID+size-1)%size)
	}
	return ranks
}

func reducingInForward(ranks []*sketch.Rank, size int) []*sketch.Rank {
	for _, r := range ranks {
		var members []int
		for i := range size {
			members = append(members, r.ID/size*size+i)
		}
		for i := range 4 {
			r.Kernel("gemm", 20*i, 20*i+10).Phase(trace.Forward)
			r.Comm(trace.AllReduce, 20*i+10, 20*i+20).In("undefined", members...).Bytes(1 << 20)
		}
		r.Kernel("gemm", 80, 90).Phase(trace.Backward)
	}
	return ranks
}

func TestLayoutIsFound(t *testing.T) {
	const ppFirst = "tp-cp-ep-pp-dp"
	type options = analysis.Options
	for _, c := range []struct {
		name    string
		ranks   []*sketch.Rank
		options options
		want    string // sizes and source
		order   string
		warning string
		assumes string
	}{
		{name: "nothing to go by", ranks: working(sketch.All(4)), want: "dp 4 assumed", assumes: "all 4 ranks are assumed to be data parallel"},
		{name: "no world recorded", ranks: working(sketch.Ranks(0, 0, 1, 2)), want: "dp 3 assumed", assumes: "taken to be 3"},
		{name: "ranks missing", ranks: working(sketch.Ranks(128, 0, 1)), want: "dp 128 assumed", warning: "2 of the job's 128 ranks (missing: ranks 2-127)"},
		{name: "a rank beyond the world", ranks: working(sketch.Ranks(2, 0, 1, 2)), want: "dp 3 assumed", warning: "world of 2 ranks but holds rank 2"},
		{name: "metadata", ranks: declared(sketch.All(8), capture.Declared{TP: 2, PP: 2, EP: 2}), want: "tp 2 x dp 2 x pp 2, ep 2 metadata"},
		{name: "metadata that cannot fit", ranks: declared(sketch.All(4), capture.Declared{TP: 3, DP: 1}), want: "dp 4 assumed", warning: "tp 3 x cp 1 x dp 1 x pp 1 = 3, which does not fit its 4 ranks"},
		{name: "groups", ranks: megatron8(""), want: "tp 2 x dp 2 x pp 2 groups", order: ranktree.DefaultOrder},
		{name: "groups in the other order", ranks: megatron8(ppFirst), want: "tp 2 x dp 2 x pp 2 groups", order: ppFirst},
		{name: "groups in an unusual order", ranks: megatron8("pp-tp-dp"), want: "tp 2 x dp 2 x pp 2 groups", order: "cp-pp-tp-ep-dp"},
		{
			name: "one rank's groups", ranks: grouped(sketch.Ranks(64, 37), ranktree.Sizes{TP: 2, CP: 2, DP: 4, PP: 4, EP: 8}, ppFirst, megatron),
			want: "tp 2 x cp 2 x dp 4 x pp 4, ep 8 groups", order: ppFirst, warning: "1 of the job's 64 ranks",
		},
		{
			name: "a mesh", ranks: grouped(sketch.All(8), ranktree.Sizes{TP: 2, DP: 4}, "", map[ranktree.Axis]string{ranktree.TP: "mesh_tp", ranktree.DP: "mesh_dp_shard"}),
			want: "tp 2 x dp 4 groups", order: "mesh dp_shard=4,tp=2",
		},
		{
			name: "groups without descriptions", ranks: grouped(sketch.All(8), ranktree.Sizes{TP: 2, DP: 4}, "", map[ranktree.Axis]string{ranktree.TP: "", ranktree.DP: ""}),
			want: "tp 2 x dp 4 inferred", assumes: "crossed by other groups",
		},
		{name: "reductions in the forward pass", ranks: reducingInForward(sketch.All(4), 2), want: "tp 2 x dp 2 inferred", assumes: "reduce activations"},
		{name: "the same over all ranks", ranks: reducingInForward(sketch.All(4), 4), want: "dp 4 assumed", assumes: "pass --tp 4"},
		{name: "chains of sends", ranks: piped(sketch.All(8), 2, 4), want: "dp 2 x pp 4 inferred", order: ranktree.DefaultOrder},
		{name: "chains of neighbours", ranks: piped(sketch.All(8), 1, 4), want: "dp 2 x pp 4 inferred", order: ppFirst},
		{name: "the start of a chain", ranks: piped(sketch.Ranks(8, 0, 1), 2, 4), want: "dp 2 x pp 4 inferred", warning: "missing: ranks 2-7"},
		{name: "the middle of a chain", ranks: piped(grouped(sketch.Ranks(0, 2, 3), ranktree.Sizes{DP: 8}, "", map[ranktree.Axis]string{ranktree.DP: ""}), 2, 4), want: "dp 2 x pp 4 inferred", warning: "2 of the job's 8 ranks"},
		{
			name: "one rank in eight", ranks: piped(sketch.Ranks(0, 0, 8, 16, 24), 16, 2),
			want: "tp 8 x dp 2 x pp 2 inferred", assumes: "one rank in 8", warning: "4 of the job's 32 ranks",
		},
		{name: "a ring is no pipeline", ranks: ring(sketch.All(8), 4), want: "cp 4 x dp 2 inferred"},

		{name: "all flags", ranks: working(sketch.All(8)), options: options{TP: 2, DP: 2, PP: 2}, want: "tp 2 x dp 2 x pp 2 flags"},
		{name: "dp takes the rest", ranks: working(sketch.All(8)), options: options{TP: 2}, want: "tp 2 x dp 4 flags"},
		{name: "the trace gives the rest", ranks: megatron8(ppFirst), options: options{TP: 2}, want: "tp 2 x dp 2 x pp 2 flags", order: ppFirst},
		{name: "flags refine an inference", ranks: piped(sketch.All(8), 2, 4), options: options{TP: 2}, want: "tp 2 x pp 4 flags"},
		{name: "flags set the world", ranks: working(sketch.Ranks(0, 0, 1)), options: options{TP: 2, DP: 2}, want: "tp 2 x dp 2 flags", warning: "missing: ranks 2, 3"},
		{name: "a mesh given", ranks: working(sketch.All(8)), options: options{Mesh: "pp=2,dp=4"}, want: "dp 4 x pp 2 flags", order: "mesh pp=2,dp=4"},
		{
			name: "flags against the trace", ranks: megatron8(""), options: options{DP: 8}, want: "dp 8 flags",
			warning: "the layout given is dp 8, but the trace shows tp 2 x dp 2 x pp 2 (from its process groups)",
		},
		{
			name: "an order against the trace", ranks: megatron8(""), options: options{Order: ppFirst}, want: "tp 2 x dp 2 x pp 2 groups", order: ppFirst,
			warning: "puts rank 0 in one dp group with ranks 0, 4, but the trace has ranks 0, 2 in one",
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			job, err := analyse.Run(t.Context(), sketch.Set(c.ranks), c.options)
			if err != nil {
				t.Fatal(err)
			}
			l := job.Layout()
			if got := l.Sizes.String() + " " + string(l.Source); got != c.want || c.order != "" && l.Order != c.order {
				t.Errorf("got %s in the order %s, want %s %s", got, l.Order, c.want, c.order)
			}
			// The sketches have no shapes, which is not the layout's concern.
			warnings := slices.DeleteFunc(job.Warnings(), func(w string) bool { return strings.Contains(w, "% of computing") })
			if got := strings.Join(warnings, "\n"); !strings.Contains(got, c.warning) || c.warning == "" && got != "" {
				t.Errorf("warnings are %q, want %q", got, c.warning)
			}
			if got := strings.Join(job.Assumptions(), "\n"); !strings.Contains(got, c.assumes) {
				t.Errorf("assumptions are %q, want %q", got, c.assumes)
			}
		})
	}
}

func TestSizesThatCannotFit(t *testing.T) {
	for _, c := range []struct {
		world   int
		options analysis.Options
		want    string
	}{
		{8, analysis.Options{TP: 2, DP: 4, PP: 2}, "tp 2 x cp 1 x dp 4 x pp 2 = 16, but the trace records a world size of 8; give sizes that multiply to 8"},
		{8, analysis.Options{DP: 4}, "tp 1 x cp 1 x dp 4 x pp 1 = 4, but the trace records a world size of 8"},
		{8, analysis.Options{TP: 3}, "tp 3 x cp 1 x pp 1 = 3 does not divide the job's 8 ranks"},
		{8, analysis.Options{TP: 16}, "= 16, but the trace records a world size of 8"},
		{8, analysis.Options{Mesh: "dp=2,tp=2"}, "= 4, but the trace records a world size of 8"},
		{8, analysis.Options{TP: 2, EP: 8, ETP: 2}, "ep 8 does not divide dp 4 x cp 1 = 4"},
		{8, analysis.Options{TP: -2}, "sizes must be at least 1"},
		{8, analysis.Options{EP: -2}, "sizes must be at least 1"},
		{8, analysis.Options{TP: 2, Mesh: "dp=8"}, "given twice"},
		{0, analysis.Options{DP: 2, PP: 2}, "= 4, but the capture names rank 7; give sizes that multiply to at least 8"},
		{1 << 30, analysis.Options{}, "1,073,741,824 ranks"},
	} {
		_, err := analyse.Run(t.Context(), sketch.Set(working(sketch.Ranks(c.world, 0, 7))), c.options)
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%+v: got %v, want %q", c.options, err, c.want)
		}
	}
}

func TestRanksLeftOutOnPurposeAreNoWarning(t *testing.T) {
	set := sketch.Set(working(sketch.Ranks(8, 0, 1)))
	set.Partial = true
	job, err := analyse.Run(t.Context(), set, analysis.Options{})
	if err != nil {
		t.Fatal(err)
	}
	if strings.Contains(strings.Join(job.Warnings(), ""), "missing") || !strings.Contains(strings.Join(job.Assumptions(), ""), "Only 2 of the job's 8 ranks") {
		t.Errorf("warnings %q, assumptions %q", job.Warnings(), job.Assumptions())
	}
}
