package comm

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/internal/match"
	"github.com/rankbook/rankbook/analysis/internal/timeline"
	"github.com/rankbook/rankbook/analysis/profiletime"
	"github.com/rankbook/rankbook/analysis/roofline"
	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/analysis/trace"
	"github.com/rankbook/rankbook/internal/text"
)

// product is the shape of a matrix multiplication, [m, k] by [k, n].
type product struct {
	m, k, n int64
	dtype   trace.DType
}

// productOf reads the shape of a plain or a fused matmul. Either input may be
// stored transposed, and a fused one has only a shard of its input or output.
func productOf(op *trace.Op, fused trace.Collective) (product, bool) {
	if op == nil || len(op.Inputs) < 2 || len(op.Outputs) == 0 || len(op.Outputs[0].Dims) < 2 {
		return product{}, false
	}
	a, b, out := op.Inputs[0], op.Inputs[1], op.Outputs[0]
	p := product{n: out.Dims[len(out.Dims)-1], dtype: a.Type}
	if p.n <= 0 || len(b.Dims) != 2 && !strings.Contains(b.Format, "NZ") || strings.Contains(out.Format, "NZ") {
		return product{}, false
	}
	if p.k = int64(b.Elements()) / p.n; p.k <= 0 {
		return product{}, false
	}
	if p.m = int64(out.Elements()) / p.n; fused == trace.ReduceScatter {
		p.m = int64(a.Elements()) / p.k
	}
	return p, p.m > 0
}

// matmulTimes holds the median time of the unfused matmuls of each shape, on each rank and on all.
type matmulTimes struct {
	ofRank []map[product]time.Duration
	ofJob  map[product]time.Duration
}

func newMatmulTimes(matched *match.Result) *matmulTimes {
	if len(matched.Fused.Ops) == 0 {
		return nil
	}
	t := &matmulTimes{}
	all := map[product][]time.Duration{}
	for _, r := range matched.Ranks {
		own := medians(unfusedMatmuls(r))
		for shape, d := range own {
			all[shape] = append(all[shape], d)
		}
		t.ofRank = append(t.ofRank, own)
	}
	t.ofJob = medians(all)
	return t
}

func unfusedMatmuls(r *timeline.Rank) map[product][]time.Duration {
	shapes := make([]product, len(r.Ops))
	for i := range r.Ops {
		if name := strings.ToLower(r.Ops[i].Name); name == "matmul" || strings.HasPrefix(name, "matmulv") {
			shapes[i], _ = productOf(&r.Ops[i], trace.UnknownCollective)
		}
	}
	times := map[product][]time.Duration{}
	for i, call := range r.Events.Call {
		if call != capture.None && r.Events.Kind[i] == trace.Compute && shapes[r.Calls[call].Op].m > 0 {
			shape := shapes[r.Calls[call].Op]
			times[shape] = append(times[shape], r.Events.Dur[i])
		}
	}
	return times
}

func medians(times map[product][]time.Duration) map[product]time.Duration {
	out := make(map[product]time.Duration, len(times))
	for shape, list := range times {
		slices.Sort(list)
		out[shape] = (list[(len(list)-1)/2] + list[len(list)/2]) / 2
	}
	return out
}

// matmulSources counts fused kernels by where their matmul's time came from.
type matmulSources struct{ measured, counters, modelled int }

// matmulTime returns what the multiplication in a fused kernel would take alone.
func (m *meter) matmulTime(p *part) profiletime.Time {
	if m.Events.Kind[p.event] != trace.Compute {
		return table.Unknown[time.Duration]("only the communication was recorded, and not the fused kernel")
	}
	from := func(count *int, d time.Duration) profiletime.Time {
		*count++
		return table.Known(min(d, p.duration()))
	}
	shape, shaped := productOf(m.Op(p.event), p.Collective)
	for _, times := range []map[product]time.Duration{m.matmuls.ofRank[m.index], m.matmuls.ofJob} {
		if d, ok := times[shape]; ok && shaped {
			return from(&m.sources.measured, d)
		}
	}
	if at := m.Events.Detail[p.event]; at != capture.None {
		detail := m.Details.At(at)
		// Huawei's estimate: the cube's arithmetic or its loads, whichever takes longer, and then the vector cores.
		if pipes := detail.Pipes; max(pipes.CubeMatrix, pipes.CubeLoad) > 0 {
			return from(&m.sources.counters, max(pipes.CubeMatrix, pipes.CubeLoad)+pipes.Vector)
		}
		// An event table's flops count as 16-bit matrix flops.
		stated := roofline.Work{Family: roofline.MatMul, MatrixFlops: detail.Flops, Type: trace.FP16, Bytes: float64(detail.Bytes)}
		if times, ok := stated.On(m.device); ok && stated.MatrixFlops > 0 {
			return from(&m.sources.modelled, time.Duration(times.Total()*float64(time.Second)))
		}
	}
	if !shaped {
		return table.Unknown[time.Duration]("the fused kernels have neither shapes nor pipe counters")
	}
	rows, inner, columns := float64(shape.m), float64(shape.k), float64(shape.n)
	work := roofline.Work{
		Family: roofline.MatMul, MatrixFlops: 2 * rows * inner * columns, Type: shape.dtype,
		Bytes: (rows*inner + inner*columns + rows*columns) * shape.dtype.Size(),
	}
	if times, ok := work.On(m.device); ok {
		return from(&m.sources.modelled, time.Duration(times.Total()*float64(time.Second)))
	}
	return table.Unknown[time.Duration]("the fused kernels have no pipe counters, and the device's peak is not known")
}

// describeSources words how the matmul times that were not measured were come by.
func describeSources(ofRanks []matmulSources) []string {
	var all matmulSources
	for _, s := range ofRanks {
		all = matmulSources{all.measured + s.measured, all.counters + s.counters, all.modelled + s.modelled}
	}
	var notes []string
	note := func(count int, source string) {
		if count > 0 {
			notes = append(notes, fmt.Sprintf("The matmul's own time in %s comes from %s, since no unfused matmul of that shape was recorded.",
				text.Plural(count, "fused (mc2) kernel"), source))
		}
	}
	note(all.counters, "the pipe counters")
	note(all.modelled, "the roofline")
	return notes
}
