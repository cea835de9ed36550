package fusion

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/internal/stage/bounds"
	"github.com/rankbook/rankbook/analysis/internal/stage/modules"
	"github.com/rankbook/rankbook/analysis/roofline"
	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/analysis/trace"
	"github.com/rankbook/rankbook/internal/parallel"
	"github.com/rankbook/rankbook/internal/text"
)

// A sequence is what runs have in common that differ only in their shapes.
type sequence struct {
	names  [longestRun]int32 // each 1 + the number of an operator's name
	phase  trace.Phase
	module string // that of its longest kernel
}

// A tally is the runs of one sequence. Times are in nanoseconds.
type tally struct {
	sequence
	runs, time, saving float64
	guessed            bool
}

// tallies keeps them in the order in which they first came, so that ties fall the same way every time.
type tallies struct {
	keys capture.Interner[sequence]
	all  []tally
}

func (t *tallies) add(more tally, weight float64) {
	i := int(t.keys.IndexNear(more.sequence, more.names[0]+more.names[1]<<8+more.names[2]<<16, int32(len(more.module))+int32(more.phase)<<8))
	if i == len(t.all) {
		t.all = append(t.all, tally{sequence: more.sequence})
	}
	sum := &t.all[i]
	sum.runs, sum.time, sum.saving = sum.runs+weight*more.runs, sum.time+weight*more.time, sum.saving+weight*more.saving
	sum.guessed = sum.guessed || more.guessed
}

// Table lists the sequences of kernels that could be fused in one step of the ranks, with the largest saving first.
func Table(res *bounds.Result, ranks []int) *table.Table {
	t := table.New("Repeated kernel sequences",
		table.Column{Name: "sequence", Help: "Memory-bound operators whose kernels run back to back on one stream."},
		table.Column{Name: "kernels", Unit: table.Count, NoSum: true, Help: "How many kernels one run of it has."},
		table.Column{Name: "repeats", Unit: table.Number, Help: "How often it runs in one step on one rank."},
		table.Column{Name: "per_step", Unit: table.Duration, Help: "Its kernels' time in one step."},
		table.Column{Name: "saving", Title: "Saving if fused", Unit: table.Duration, Help: "The kernel time that goes in one step if each run shrinks to its longest kernel."},
		table.Column{Name: "share", Title: "Share of step", Unit: table.Share, Help: "The saving, over the same ranks' step time."},
		table.Column{Name: "phase", Help: "The part of the step that launches it."},
		table.Column{Name: "evidence", Help: "name if only a kernel's name says that memory limits it; otherwise recorded."},
		table.Column{Name: "module", Help: "The module in which it would save most, as in the table of modules."},
	)
	var names capture.Interner[string]
	nameOf := map[roofline.Verdict]int32{} // of those that can be fused
	for i := range res.Operators {
		if o := &res.Operators[i]; Fusible(o) {
			nameOf[o.Verdict] = 1 + names.Index(o.Name)
		}
	}
	judged := res.Of(ranks)
	weights, step := bounds.Weights(judged), float64(res.StepOf(ranks))
	var sum tallies
	outlines := modules.NewOutlines(judged)
	for n, found := range parallel.Map(len(judged), func(n int) []tally { return count(judged[n], outlines[n], nameOf) }) {
		for _, one := range found {
			if weights[n] > 0 {
				sum.add(one, float64(weights[n]))
			}
		}
	}
	short := text.ShortAll(names.Values, nameWidth)
	for _, s := range acrossModules(sum.all) {
		described, kernels := s.describe(names.Values, short)
		evidence := "recorded"
		if s.guessed {
			evidence = roofline.ByName.String()
		}
		t.Add(described, kernels, s.runs, time.Duration(s.time+0.5), time.Duration(s.saving+0.5), s.saving/step, s.phase, evidence, s.module)
	}
	t.Note = "Neighbours that work on different tensors gain less, and a job that waits for its host gains the launches too."
	if t.Len() == 0 {
		t.Note = "No memory-bound kernels that could be fused run back to back."
	}
	t.Note = strings.TrimSpace(t.Note + " " + bounds.SummaryNote(judged))
	return t
}

const nameWidth = 40

// acrossModules joins the tallies that differ only in their module, and keeps the one in which most is saved. The largest saving comes first.
func acrossModules(all []tally) []tally {
	bySaving := func(a, b tally) int { return cmp.Compare(b.saving, a.saving) }
	slices.SortStableFunc(all, bySaving)
	var joined tallies
	var modules []string
	for _, one := range all {
		module := one.module
		one.module = ""
		if joined.add(one, 1); len(joined.all) > len(modules) {
			modules = append(modules, module)
		}
	}
	for i, module := range modules {
		joined.all[i].module = module
	}
	slices.SortStableFunc(joined.all, bySaving)
	return joined.all
}

// describe spells the sequence out, with an operator that comes several times in a row once.
func (s sequence) describe(names []string, short map[string]string) (described string, kernels int) {
	var parts []string
	for kernels < len(s.names) && s.names[kernels] > 0 {
		first := kernels
		for kernels < len(s.names) && s.names[kernels] == s.names[first] {
			kernels++
		}
		part := short[names[s.names[first]-1]]
		if kernels-first > 1 {
			part += fmt.Sprintf(" x%d", kernels-first)
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, ", "), kernels
}

// count adds up a rank's runs in its usual steps.
func count(r *bounds.Rank, outline *modules.Outline, nameOf map[roofline.Verdict]int32) []tally {
	t := r.Timeline
	names := make([]int32, len(r.Rows))
	for n, row := range r.Rows {
		names[n] = nameOf[*row.Verdict]
	}
	var found tallies
	EachRun(&t.Events, func(i int) bool { return names[r.RowOf(i)] > 0 }, func(run []int, longest int) {
		if !t.Windows[t.WindowOf(longest)].Usual {
			return
		}
		one := tally{sequence: sequence{phase: t.Events.Phase[longest], module: outline.PathOfEvent(longest)}, runs: 1}
		for n, i := range run {
			one.names[n], one.time = names[r.RowOf(i)], one.time+float64(t.Events.Dur[i])
			one.guessed = one.guessed || r.Of(i).Evidence <= roofline.ByName
		}
		one.saving = one.time - float64(t.Events.Dur[longest])
		found.add(one, 1)
	})
	return found.all
}
