package findsteps

import (
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/rankbook/rankbook/analysis/internal/capture"
)

// running returns a rank that runs a kernel for each word, one every 10 ns from the time at. A "|" is a pause.
func running(program string, at time.Duration) *capture.Rank {
	r := &capture.Rank{Format: capture.Format{Features: capture.Kernels}}
	var names capture.Interner[string]
	for word := range strings.FieldsSeq(program) {
		if at += 10; word != "|" {
			row := capture.NoRow()
			row.Start, row.Dur, row.Name = at, 8, names.Index(word)
			r.Events.Append(row)
		}
	}
	r.Names = names.Values
	return r
}

// sizes returns the kernels before the first step, and then those of each step, negative if it is cut short.
func sizes(r *capture.Rank) []int {
	all := make([]int, 1+len(r.Steps))
	for _, s := range r.Events.Step {
		if all[s+1]++; s != capture.None && r.Steps[s].CutShort {
			all[s+1] -= 2
		}
	}
	return all
}

func TestInfer(t *testing.T) {
	times := strings.Repeat
	layers := times("norm qkv attention mlp ", 6)
	pass := "embed " + layers + "head loss " + times("dmlp dattn dqkv ", 6) // 45 kernels
	decode := "embed " + layers + "head sample "                            // 27
	for name, c := range map[string]struct {
		program string
		want    []int
		refusal string
	}{
		"training":                         {program: times(pass+"adam ", 4), want: []int{0, 46, 46, 46, 46}},
		"microbatches are not steps":       {program: times(times(pass, 4)+"adam ", 2), want: []int{0, 181, 181}},
		"recording begins and ends midway": {program: "dattn dqkv adam " + times(pass+"adam ", 3) + "embed " + layers, want: []int{3, 46, 46, 46, -25}},
		"a Hadamard transform is no Adam":  {program: times("embed "+times("hadamard qkv attention mlp ", 6)+"head sample ", 3), want: []int{0, 27, 27, 27}},
		"clipping is no update":            {program: times(times(pass+"multi_tensor_apply ", 4)+"adam ", 2), want: []int{0, 185, 185}},
		"an optimizer that works on lists": {program: times(times(pass, 4)+"multi_tensor_apply ", 2), want: []int{0, 181, 181}},
		"start-up work":                    {program: times("fill rand ", 30) + times(pass+"adam ", 3), want: []int{60, 46, 46, 46}},
		"logging is no longer period":      {program: times(times(pass+"adam ", 2)+pass+"sum adam ", 3), want: []int{0, 46, 46, 47, 46, 46, 47, 46, 46, 47}},
		"kernels change places":            {program: times("a b c ", 5) + "c b a " + times("a b c ", 5), want: append([]int{0}, slices.Repeat([]int{3}, 11)...)},
		"decoding":                         {program: times(decode, 5), want: []int{0, 27, 27, 27, 27, 27}},
		"only a pause marks the seam":      {program: times(times("norm mlp ", 6)+"| ", 3), want: []int{0, 12, 12, 12}},
		"one pass":                         {program: decode, refusal: "one layer"},
		"one step of several passes":       {program: times(pass, 8) + "adam", refusal: "no update of the weights"},
		"layers and a head":                {program: times("conv relu ", 20) + "pool fc", refusal: "only a part"},
		"one kernel":                       {program: times("gemm ", 9), refusal: "one kernel"},
		"no period":                        {program: "a b c a c b b d e a", refusal: "no sequence"},
		"no kernels":                       {refusal: "no sequence"},
	} {
		given := running(c.program, 0)
		got := Infer([]*capture.Rank{given})
		if !strings.Contains(got.Refusal, c.refusal) || c.refusal == "" && !slices.Equal(sizes(got.Ranks[0]), c.want) || len(given.Steps) > 0 {
			t.Errorf("%s: got %v (%s), want %v (%s)", name, sizes(got.Ranks[0]), got.Refusal, c.want, c.refusal)
		}
	}
}

func TestARankThatBeganLaterKeepsTheStepsNumbers(t *testing.T) {
	const step = "embed a b c d e f g h adam "
	got := Infer([]*capture.Rank{running(strings.Repeat(step, 3), 200), running(strings.Repeat(step, 5), 0)})
	if late, early := got.Ranks[0].Steps, got.Ranks[1].Steps; len(late) != 3 || late[0].Number != 3 || early[0].Number != 1 {
		t.Errorf("got the steps %+v and %+v", late, early)
	}
}

func TestAnySequenceGivesSoundSteps(t *testing.T) {
	word := rapid.SampledFrom([]string{"a ", "b ", "c ", "attention ", "adam ", "| "})
	words := func(t *rapid.T, label string) string {
		return strings.Join(rapid.SliceOfN(word, 0, 20).Draw(t, label), "")
	}
	rapid.Check(t, func(t *rapid.T) {
		r := running(words(t, "head")+strings.Repeat(words(t, "step"), rapid.IntRange(0, 6).Draw(t, "steps"))+words(t, "tail"), 0)
		got := Infer([]*capture.Rank{r, r}).Ranks[1]
		if err := got.Check(); err != nil || !slices.IsSorted(got.Events.Step) || slices.Contains(sizes(got)[1:], 0) {
			t.Fatalf("the events' steps are %v (%v)", got.Events.Step, err)
		}
	})
}
