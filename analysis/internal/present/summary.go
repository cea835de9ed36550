package present

import (
	"cmp"
	"fmt"
	"html"
	"slices"
	"strings"
	"time"

	"github.com/rankbook/rankbook/analysis/diagnose"
	"github.com/rankbook/rankbook/analysis/internal/timeline"
	"github.com/rankbook/rankbook/analysis/ranktree"
	"github.com/rankbook/rankbook/analysis/roofline"
	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/internal/text"
)

// Summary returns what is wrong with the job and where its time goes, in as
// much detail as fits a screen of that size. It needs about 80 by 22.
func (j View) Summary(columns, lines int) string {
	parts := j.summaryParts(max(columns, 60))
	shown := make([]int, len(parts))
	render := func() (all []string) {
		for i, p := range parts {
			all = append(all, p.lines(shown[i])...)
		}
		return all
	}
	// The parts take turns to grow, so that a small screen has a little of each.
	for grown := true; grown; {
		grown = false
		for i, p := range parts {
			if shown[i] < p.items {
				if shown[i]++; shown[i] > p.least && len(render()) > lines {
					shown[i]--
				} else {
					grown = true
				}
			}
		}
	}
	return strings.Join(render(), "\n")
}

// summaryPart is a part of the summary that can show more or fewer items.
type summaryPart struct {
	least, items int
	lines        func(n int) []string
}

func (j View) summaryParts(columns int) []summaryPart {
	const mostFindings, mostRanks, mostOperators = 5, 8, 5
	grid := func(t *table.Table) []string {
		lines := strings.Split("\n"+t.Text(t.Len()), "\n")
		for i, line := range lines {
			lines[i] = text.Truncate(line, columns)
		}
		return lines
	}
	rows := func(t *table.Table, most int) summaryPart {
		return summaryPart{0, min(most, t.Len()), func(n int) []string {
			if n == 0 {
				return nil
			}
			return grid(t.Head(n))
		}}
	}
	var opening []string
	for _, line := range j.headline() {
		opening = append(opening, text.Wrap("", line, columns)...)
	}
	findings, notes := j.Diagnosis.Findings, j.summaryNotes()
	order, essential := byNeed(findings)
	return []summaryPart{
		{0, 0, func(int) []string { return opening }},
		{essential, min(max(mostFindings, essential), len(findings)), func(n int) []string {
			lines := append([]string{""}, text.Wrap("", j.findingsHeading(n), columns)...)
			for _, i := range slices.Sorted(slices.Values(order[:n])) {
				lines = append(lines, text.Wrap(fmt.Sprintf("%d. ", i+1), sentence(findings[i]), columns)...)
			}
			return lines
		}},
		{0, min(mostRanks, len(j.Steps.Ranks)), func(n int) []string { return grid(j.boundsInBrief(n)) }},
		rows(j.servingInBrief(), 5),
		rows(j.communicationInBrief(), 7),
		rows(j.operatorsInBrief(mostOperators, columns-46), mostOperators),
		{1, len(notes), func(n int) []string {
			lines := []string{""}
			for _, note := range notes[:n] {
				lines = append(lines, text.Wrap("- ", note, columns)...)
			}
			if n < len(notes) {
				lines = append(lines, "- The reports and --json have "+text.Plural(len(notes)-n, "more note")+".")
			}
			return lines
		}},
	}
}

// byNeed orders the places of the findings for a summary with no room for all.
// The largest and the stragglers are essential, and come first: a straggler has
// a culprit and a firm price, where larger savings are often only upper bounds.
func byNeed(findings []diagnose.Finding) (order []int, essential int) {
	var rest []int
	for i, f := range findings {
		if i == 0 || f.Straggler {
			order = append(order, i)
		} else {
			rest = append(rest, i)
		}
	}
	return append(order, rest...), len(order)
}

func sentence(f diagnose.Finding) string {
	if f.Tentative {
		return f.Text + " [tentative]"
	}
	return f.Text
}

func (j View) findingsHeading(shown int) string {
	switch all := len(j.Diagnosis.Findings); {
	case all == 0 && !j.Diagnosis.Replay.Measured.Known:
		return "No finding, since " + j.Diagnosis.Replay.Measured.Reason + "."
	case all == 0 && len(j.Steps.Ranks) < j.Layout.Layout.World:
		return "No finding: nothing stands out on the ranks present."
	case all == 0:
		return "No finding: nothing stands out."
	case all == 1:
		return "Finding"
	case shown < all:
		return fmt.Sprintf("Findings, %d of %d (savings overlap: do not add them up)", shown, all)
	}
	return "Findings (savings overlap: do not add them up)"
}

// headline says what the job is and how fast it runs.
func (j View) headline() []string {
	layout, step := j.Layout.Layout, j.Steps.Time
	what := text.Plural(layout.World, "rank")
	if len(j.Steps.Ranks) < layout.World {
		what = text.Integer(int64(len(j.Steps.Ranks))) + " of " + what
	}
	if name := j.Bounds.Devices.Usual.Name; name != "unknown" {
		what += " on " + name
	} else {
		what += ", device not named"
	}
	if layout.World > 1 {
		what += "; " + layout.String()
	}
	if j.Steps.Synthetic() {
		what = "SYNTHETIC job: " + what
	}
	speed := "Step time " + text.Duration(step.Median)
	if step.Samples > 1 {
		speed += fmt.Sprintf(" (%s; %s to %s)", text.Plural(step.Count, "step"), text.Duration(step.Min), text.Duration(step.Max))
	} else {
		speed += " (1 step)"
	}
	u := j.Bounds.Utilization
	if u.HFU.Known {
		least := ""
		if u.KnownShare.Value < 0.99 {
			least = "at least "
		}
		speed += fmt.Sprintf("; %s%s a device, HFU %[1]s%[3]s", least, text.Metric(u.FlopRate.Value, "FLOP/s"), text.Percent(u.HFU.Value))
	}
	if u.MFU.Known && u.MFU != u.HFU {
		speed += ", MFU " + text.Percent(u.MFU.Value)
	}
	if u.TokensPerSecond.Known {
		speed += "; " + text.Number(u.TokensPerSecond.Value) + " tokens/s a device"
	}
	return []string{what, speed}
}

func (j View) summaryNotes() []string {
	var notes []string
	if o, step := j.Steps.Overhead, j.Steps.Split; o.WithStack && !o.PerStep.Known && 10*step.Free > step.Total {
		notes = append(notes, "Python stacks were recorded (with_stack), which may cause much of the free time; give --step-time to take that out.")
	}
	if note := j.Bounds.EvidenceNote(); note != "" {
		notes = append(notes, note)
	}
	return append(notes, j.Assumptions...)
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
		if c.Overlap.Known && 20*(c.Total-c.Overlap.Value-c.Blocking) > j.Steps.Time.Median {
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

// HTML returns the summary for a notebook.
func (j View) HTML() string {
	const mostFindings, mostRanks, mostOperators, mostWarnings = 5, 16, 5, 10
	var b strings.Builder
	list := func(title string, items []string) {
		fmt.Fprintf(&b, "<div><strong>%s</strong></div><ul>", html.EscapeString(title))
		for _, item := range items {
			fmt.Fprintf(&b, "<li>%s</li>", html.EscapeString(text.Clean(item)))
		}
		b.WriteString("</ul>")
	}
	headline := j.headline()
	fmt.Fprintf(&b, "<p><strong>%s</strong><br>%s</p>", html.EscapeString(text.Clean(headline[0])), html.EscapeString(headline[1]))
	if n := len(j.Warnings); n > 0 {
		list(text.Plural(n, "warning"), j.Warnings[:min(n, mostWarnings)])
	}
	findings := j.Diagnosis.Findings
	order, essential := byNeed(findings)
	order = order[:min(max(mostFindings, essential), len(order))]
	fmt.Fprintf(&b, "<div><strong>%s</strong></div><ol>", html.EscapeString(j.findingsHeading(len(order))))
	for _, i := range slices.Sorted(slices.Values(order)) {
		fmt.Fprintf(&b, `<li value="%d">%s</li>`, i+1, html.EscapeString(text.Clean(sentence(findings[i]))))
	}
	b.WriteString("</ol>")
	for _, t := range []*table.Table{j.boundsInBrief(mostRanks), j.servingInBrief(), j.communicationInBrief(), j.operatorsInBrief(mostOperators, 80)} {
		if t.Len() > 0 {
			b.WriteString(t.HTML())
		}
	}
	if notes := j.summaryNotes(); len(notes) > 0 {
		list("Notes", notes)
	}
	return b.String()
}
