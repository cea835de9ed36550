package load

import (
	"slices"
	"testing"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/trace"
)

func TestOnlyEqualListsAreShared(t *testing.T) {
	var shared sharing
	rank := func(op int32, format string) *capture.Rank {
		r := &capture.Rank{Calls: make([]capture.Call, 1000, 2000), Ops: []trace.Op{{Inputs: []trace.Arg{{Dims: []int64{2}, Format: format}}}}}
		r.Calls[1].Op = op // between the samples that are hashed
		shared.share(t.Context(), r)
		return r
	}
	a, b, c := rank(1, "ND"), rank(1, "ND"), rank(2, "NZ")
	if &a.Calls[0] != &b.Calls[0] || &a.Ops[0].Inputs[0] != &b.Ops[0].Inputs[0] {
		t.Error("equal lists were kept twice")
	}
	if c.Calls[1].Op != 2 || c.Ops[0].Inputs[0].Format != "NZ" {
		t.Error("a list was taken for another")
	}
	a.Calls, b.Calls = append(a.Calls, capture.Call{Op: 7}), append(b.Calls, capture.Call{Op: 8})
	if slices.Equal(a.Calls, b.Calls) {
		t.Error("adding a window to one rank changed another")
	}
}
