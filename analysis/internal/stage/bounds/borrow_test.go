package bounds

import (
	"testing"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/capture"
)

// layer runs a product and an addition of the given size, with their operators or replayed by a graph.
func (b *builder) layer(size int64, d time.Duration, replayed bool, changes ...func(*capture.Row)) {
	if replayed {
		b.kernel(none, gemm, d, append(changes, inGraph)...)
		b.kernel(none, elementwise, 50*us, append(changes, inGraph)...)
		return
	}
	b.kernel(b.call(none, "aten::mm", square(size), square(size)), gemm, d, changes...)
	b.kernel(b.call(none, "aten::add", square(size), square(size)), elementwise, 50*us, changes...)
}

func TestBorrowing(t *testing.T) {
	grid := func(b *builder, n int32) func(*capture.Row) { return b.detail(capture.Detail{Grid: [3]int32{n, 1, 1}}) }
	for _, c := range []struct {
		name  string
		build func(*builder)
		want  time.Duration
	}{
		{"the same sequence", func(b *builder) {
			b.layer(4096, 200*us, false)
			b.layer(0, 210*us, true)
		}, 260 * us},
		{"two sets of shapes fit", func(b *builder) {
			b.layer(4096, 200*us, false)
			b.layer(4000, 200*us, false)
			b.kernel(none, "k1", us)
			b.layer(0, 200*us, true)
		}, 0},
		{"the grid tells them apart", func(b *builder) {
			b.layer(4096, 200*us, false, grid(b, 1))
			b.layer(4000, 200*us, false, grid(b, 2))
			b.layer(0, 200*us, true, grid(b, 2))
		}, 250 * us},
		{"another grid", func(b *builder) {
			b.layer(4096, 200*us, false, grid(b, 1))
			b.layer(0, 200*us, true, grid(b, 2))
		}, 0},
		{"the orphans have no grid", func(b *builder) {
			b.layer(4096, 200*us, false, grid(b, 1))
			b.layer(0, 200*us, true)
		}, 250 * us},
		{"a product too quick to be the same", func(b *builder) {
			b.layer(4096, 200*us, false)
			b.layer(0, 20*us, true)
		}, 50 * us},
		{"the same kernels in another order", func(b *builder) {
			b.layer(4096, 200*us, false)
			b.kernel(b.call(none, "aten::relu"), "k1", us)
			b.kernel(none, elementwise, 50*us, inGraph)
			b.kernel(none, gemm, 200*us, inGraph)
		}, 0},
	} {
		b := newBuilder()
		c.build(b)
		if got := b.judgeOn(t, "H100").Coverage.Borrowed; got != c.want {
			t.Errorf("%s: %v borrowed, want %v", c.name, got, c.want)
		}
	}
}

func TestALongerSequenceSettlesWhichShapes(t *testing.T) {
	b := newBuilder()
	for _, replayed := range []bool{false, true} {
		for range 8 {
			b.kernel(none, "first", us, inGraph)
		}
		for _, size := range []int64{4096, 4096, 4096, 4000, 4000} {
			b.layer(size, 200*us, replayed)
		}
		b.kernel(none, "last", us, inGraph)
	}
	expect(t, b.judgeOn(t, "H100"), "first unknown none x16 16µs", "last unknown none x2 2µs",
		"aten::mm mma shapes x6 1.2ms", "aten::add memory shapes x6 300µs", "aten::mm mma shapes x4 800µs", "aten::add memory shapes x4 200µs")
}
