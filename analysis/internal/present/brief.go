package present

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/rankbook/rankbook/analysis/diagnose"
	"github.com/rankbook/rankbook/analysis/internal/timeline"
	"github.com/rankbook/rankbook/analysis/ranktree"
	"github.com/rankbook/rankbook/analysis/roofline"
	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/internal/text"
)

// operatorLabels names operators with their shapes in at most width cells, and different ones differently.
func operatorLabels(operators []roofline.Operator, width int) []string {
	labels := make([]string, len(operators))
	for i, o := range operators {
		if labels[i] = o.Name; o.Shapes != "" {
			labels[i] += " " + o.Shapes
		}
	}
	shorts := text.ShortAll(labels, width)
	for i, label := range labels {
		labels[i] = shorts[label]
	}
	return labels
}

func (j View) servingInBrief() *table.Table {
	t := table.New("", table.Column{Name: "serving"}, table.Column{Name: "steps", Unit: table.Count}, table.Column{Name: "tokens", Unit: table.Number},
		table.Column{Name: "step", Unit: table.Duration}, table.Column{Name: "per_token", Unit: table.Duration},
		table.Column{Name: "rate", Title: "Tokens/s", Unit: table.Number}, table.Column{Name: "memory", Title: "Memory-bound", Unit: table.Share},
		table.Column{Name: "bandwidth", Unit: table.Share})
	for _, f := range j.Serving.Kinds {
		f.Tokens.Reason, f.PerToken.Reason, f.TokensPerSecond.Reason, f.Bandwidth.Reason = "", "", "", ""
		t.Add(f.Kind, f.Steps, f.Tokens, f.Time, f.PerToken, f.TokensPerSecond, float64(f.Bounds.Memory)/float64(f.Time), f.Bandwidth)
	}
	return t
}

// accountInBrief shows an account in at most n rows, with its smallest lines taken together.
func accountInBrief(lines diagnose.Account, n int) *table.Table {
	t := table.New("", table.Column{Name: "line", Title: "Account of one step"},
		table.Column{Name: "time", Unit: table.Duration}, table.Column{Name: "share", Unit: table.Share})
	if len(lines) == 0 {
		return t
	}
	total := lines.Total()
	var sizes []time.Duration
	for _, line := range lines[1:] {
		sizes = append(sizes, line.Time)
	}
	slices.Sort(sizes)
	least := total / 200 // smaller lines would read as nothing
	if len(lines) > n {
		least = max(least, sizes[len(sizes)-(n-1)]+1)
	}
	small := slices.DeleteFunc(slices.Clone(lines[1:]), func(l diagnose.Line) bool { return l.Time >= least })
	for i, line := range lines {
		switch {
		case i == 0 && line.Time == 0:
			t.Add(line.Name, nil, nil)
		case i == 0 || line.Time >= least || len(small) == 1:
			t.Add(line.Name, line.Time, float64(line.Time)/float64(total))
		}
	}
	if len(small) > 1 {
		t.Add(text.Plural(len(small), "smaller line"), small.Total(), float64(small.Total())/float64(total))
	}
	return t
}

// boundsInBrief has a row for the job's step and at most n more: every rank,
// or else every stage, or else ranks spread from the least computing to the most.
func (j View) boundsInBrief(n int) *table.Table {
	columns := []table.Column{{Name: "of", Title: "Time by bound"}, {Name: "total", Unit: table.Duration}}
	for _, name := range []string{"matrix", "vector", "memory", "unknown", "comm", "copy", "free"} {
		columns = append(columns, table.Column{Name: name, Unit: table.Share})
	}
	t := table.New("", columns...)
	add := func(label string, b roofline.Breakdown, ranks int) {
		cells := []any{label, b.Total() / time.Duration(ranks)}
		for _, part := range []time.Duration{b.MMA, b.GP, b.Memory, b.Unknown, b.Communication, b.Copy, b.Free} {
			cells = append(cells, float64(part)/float64(b.Total()))
		}
		t.Add(cells...)
	}
	add("one step", j.Bounds.StepBreakdown(), 1)
	var whole string
	if n > 0 && slices.ContainsFunc(j.Steps.Ranks, func(r *timeline.Rank) bool { return len(r.Windows) > 1 }) {
		whole = ", all steps"
	}

	ranks, layout := j.Steps.IDs(), j.Layout.Layout
	if len(ranks) > n && layout.PP > 1 && layout.PP <= n {
		stages := make([][]int, layout.PP)
		for _, rank := range ranks {
			stage := layout.Coord(rank).Along(ranktree.PP)
			stages[stage] = append(stages[stage], rank)
		}
		for stage, members := range stages {
			if len(members) > 0 {
				add(fmt.Sprintf("stage %d%s", stage, whole), j.Bounds.Breakdown(members...), len(members))
			}
		}
		return t
	}
	if len(ranks) > n {
		ranks = j.ranksByComputing(n)
	}
	for _, rank := range ranks {
		add(fmt.Sprintf("rank %d%s", rank, whole), j.Bounds.Breakdown(rank), 1)
	}
	if len(ranks) > 0 && len(ranks) < len(j.Steps.Ranks) {
		t.Note = fmt.Sprintf("%d of %s, from the least computing to the most", len(ranks), text.Plural(len(j.Steps.Ranks), "rank"))
	}
	return t
}

// ranksByComputing picks n ranks evenly, from the one that computes least to the one that computes most.
func (j View) ranksByComputing(n int) []int {
	if n < 2 {
		return nil
	}
	order := j.Steps.IDs()
	slices.SortStableFunc(order, func(a, b int) int {
		return cmp.Compare(j.Bounds.Breakdown(a).Computing(), j.Bounds.Breakdown(b).Computing())
	})
	picked := make([]int, n)
	for i := range picked {
		picked[i] = order[i*(len(order)-1)/(n-1)]
	}
	return picked
}

func (j View) communicationInBrief() *table.Table {
	t := table.New("", table.Column{Name: "dimension", Title: "Communication in a step"},
		table.Column{Name: "total", Unit: table.Duration}, table.Column{Name: "wait", Unit: table.Duration},
		table.Column{Name: "hidden", Unit: table.Duration}, table.Column{Name: "exposed", Unit: table.Duration})
	for _, c := range j.Comm.Model.PerStep.Costs {
		var wait any = table.Maybe[time.Duration]{Value: c.Wait.Value, Known: c.Wait.Known}
		if c.Wait.Known && c.WaitIsLowerBound {
			wait = "≥ " + text.Duration(c.Wait.Value)
		}
		t.Add(c.Dimension, c.Total, wait, table.Maybe[time.Duration]{Value: c.Overlap.Value, Known: c.Overlap.Known}, c.Blocking)
		if c.Overlap.Known && 20*(c.Total-c.Overlap.Value-c.Blocking) > j.Steps.Time.Mean {
			t.Note = "Operations that run at once count in full in Total and Wait, once in Exposed."
		}
	}
	return t.SortDesc("exposed")
}

func (j View) operatorsInBrief(n, nameWidth int) *table.Table {
	t := table.New("", table.Column{Name: "operator", Title: "Top operators"}, table.Column{Name: "in_a_step", Unit: table.Duration},
		table.Column{Name: "bound"}, table.Column{Name: "evidence"}, table.Column{Name: "efficiency", Unit: table.Share})
	operators := j.Bounds.Operators[:min(n, len(j.Bounds.Operators))]
	names := operatorLabels(operators, nameWidth)
	for i, o := range operators {
		efficiency := o.Efficiency()
		efficiency.Reason = ""
		t.Add(names[i], o.PerStep, o.Bound, o.Evidence, efficiency)
	}
	return t
}

// linesFor returns how many of an account's lines, six at most, hold nine tenths of the step.
func linesFor(lines diagnose.Account) int {
	sizes := make([]time.Duration, len(lines))
	for i, l := range lines {
		sizes[i] = l.Time
	}
	slices.Sort(sizes)
	var rest time.Duration
	n := slices.IndexFunc(sizes, func(d time.Duration) bool { rest += d; return 10*rest > lines.Total() })
	return min(max(len(lines)-n, 1), 6)
}
