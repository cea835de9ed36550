package leftover

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/internal/sketch"
	"github.com/rankbook/rankbook/analysis/trace"
)

func TestDescribe(t *testing.T) {
	// Steps are parted by "|". A word is a kernel's name, then its group and its size; a name alone is a leftover.
	for _, c := range []struct{ name, events, want string }{
		{"counted from the step's end", "R R | Rt1 Rt2 Rd3 | Rt1 Rt2 Rd3", "t2 d3"},
		{"more than a step of them", "G R G | Rt1 Gd2", "d2 t1 d2"},
		{"recording began within a step", "R | Rd3 | Rt1 Rt2 Rd3", "t2"},
		{"sizes that change", "R R | Rt1 Re2 | Rt1 Re5", "t1 e-1"},
		{"each window its own", "R | Rt1 Rd2 | R R | Rt3 Rd4", "d2 t3 d4"},
		{"another kernel", "G R | Rt1 Rd2", "? ?"},
		{"steps that differ", "R | Rt1 Rd2 | Rd1 Rt2", "?"},
		{"nothing follows", "R R", "? ?"},
	} {
		ranks, at := sketch.Ranks(4, 0), 0
		for step, words := range strings.Split(c.events, "|") {
			for word := range strings.FieldsSeq(words) {
				if at += 10; len(word) == 1 {
					ranks[0].Step(trace.LeadIn).Kernel(word, at, at+5)
					continue
				}
				ranks[0].Step(step).Kernel(word[:1], at, at+5).In(word[1:2], 0, 1).Bytes(int64(word[2] - '0')).With(func(c *capture.Comm) { c.Seq = 7 })
			}
		}
		before := sketch.Set(ranks).Ranks[0]
		for i := range before.Events.Kind {
			before.Events.Kind[i] = trace.Communication
		}
		comms := slices.Clone(before.Events.Comm)
		after, count := Describe(before)
		var got []string
		for i := range after.Events.Len() {
			described := ""
			if comm := after.Comm(i); comm != nil && comm.Seq == capture.None {
				described, count = fmt.Sprint(after.Groups[comm.Group].Name, comm.In), count-1
			}
			if Is(after, i) {
				got = append(got, cmp.Or(described, "?"))
			}
		}
		if strings.Join(got, " ") != c.want || count != 0 || !slices.Equal(comms, before.Events.Comm) {
			t.Errorf("%s: got %s, want %s; the count is out by %d", c.name, got, c.want, count)
		}
	}
}
