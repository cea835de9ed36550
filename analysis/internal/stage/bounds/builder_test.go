package bounds

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/rankbook/rankbook/analysis/device"
	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/internal/sketch"
	"github.com/rankbook/rankbook/analysis/internal/timeline"
	"github.com/rankbook/rankbook/analysis/ranktree"
	"github.com/rankbook/rankbook/analysis/roofline"
	"github.com/rankbook/rankbook/analysis/trace"
)

const (
	us   = time.Microsecond
	none = capture.None

	gemm        = "sm90_xmma_gemm_bf16bf16_bf16f32"
	elementwise = "void at::native::vectorized_elementwise_kernel<4>"
)

// builder makes a capture whose kernels run one after another.
type builder struct {
	capture.Rank
	names  capture.Interner[string]
	now    time.Duration
	layout ranktree.Sizes
}

func newBuilder() *builder { return &builder{Rank: capture.Rank{Format: sketch.FrameworkTrace}} }

func tensor(t trace.DType, dims ...int64) trace.Arg { return trace.Arg{Type: t, Dims: dims} }

func square(n int64) trace.Arg { return tensor(trace.BF16, n, n) }

func (b *builder) call(parent int32, name string, inputs ...trace.Arg) int32 {
	b.Ops = append(b.Ops, trace.Op{Name: name, Inputs: inputs})
	b.Calls = append(b.Calls, capture.Call{Op: int32(len(b.Ops) - 1), Parent: parent})
	return int32(len(b.Calls) - 1)
}

func (b *builder) kernel(call int32, name string, d time.Duration, changes ...func(*capture.Row)) {
	row := capture.NoRow()
	row.Start, row.Dur, row.Name, row.Call = b.now, d, b.names.Index(name), call
	for _, change := range changes {
		change(&row)
	}
	b.Events.Append(row)
	b.now = max(b.now, row.Start+row.Dur)
}

func (b *builder) detail(d capture.Detail) func(*capture.Row) {
	b.Details.Append(d)
	n := int32(b.Details.Len() - 1)
	return func(r *capture.Row) { r.Detail = n }
}

func (b *builder) comm(c trace.Collective, in, out int64) func(*capture.Row) {
	comm := capture.NoComm()
	comm.Collective, comm.In, comm.Out = c, in, out
	b.Comms = append(b.Comms, comm)
	n := int32(len(b.Comms) - 1)
	return func(r *capture.Row) { r.Kind, r.Comm = trace.Communication, n }
}

func (b *builder) scope(parent int32, name string) int32 {
	b.Scopes = append(b.Scopes, capture.Scope{Name: name, Parent: parent})
	return int32(len(b.Scopes) - 1)
}

func within(scope int32) func(*capture.Row) { return func(r *capture.Row) { r.Scope = scope } }

func at(start time.Duration) func(*capture.Row) { return func(r *capture.Row) { r.Start = start } }

func inGraph(r *capture.Row) { r.Flags = capture.FromGraph | capture.Launched }

// judgeOn judges the capture for the named device, or for an unrecognised one.
func (b *builder) judgeOn(t testing.TB, name string) *Rank {
	t.Helper()
	p := device.Unrecognised("")
	if name != "" {
		var err error
		if p, err = device.Lookup(name); err != nil {
			t.Fatal(err)
		}
	}
	b.Names = b.names.Values
	b.Events.Sort()
	return (&Analyzer{Estimators: roofline.CurrentEstimators(), Layout: b.layout}).Judge(timeline.New(&b.Rank), p)
}

// expect compares a rank's operators, each as "name bound evidence xCALLS time", in any order.
func expect(t *testing.T, r *Rank, want ...string) {
	t.Helper()
	var got []string
	for _, o := range Operators([]*Rank{r}) {
		got = append(got, fmt.Sprintf("%s %s %s x%d %v", o.Name, o.Bound, o.Evidence, o.Calls, o.Time))
	}
	slices.Sort(got)
	if slices.Sort(want); !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}
