package present

import (
	"fmt"
	"strings"

	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/internal/text"
)

// Summary returns what is wrong with the job and where its time goes, in as
// much detail as fits a screen of that size. It needs about 80 by 24.
func (j View) Summary(columns, lines int) string {
	parts := j.summaryParts(max(columns, 60), lines)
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

func (j View) summaryParts(columns, height int) []summaryPart {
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
	notes, lines := j.summaryNotes(), j.Account.Of()
	const roomy = 30 // lines
	leastOfAccount := 1
	if height >= roomy {
		leastOfAccount = (linesFor(lines) + 2) / 3
	}
	return []summaryPart{
		{0, 0, func(int) []string { return opening }},
		// An account that leaves lines out is hard to read, so it grows faster than the rest.
		{leastOfAccount, (len(lines) + 2) / 3, func(n int) []string { return grid(accountInBrief(lines, max(4, 3*n+1))) }},
		j.findingsPart(columns, mostFindings),
		j.oneOffsPart(columns),
		{0, min(mostRanks, len(j.Steps.Ranks)), func(n int) []string {
			if n < min(2, len(j.Steps.Ranks)) {
				return nil
			}
			return grid(j.boundsInBrief(n))
		}},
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
	speed := "Step time " + text.Duration(step.Mean)
	if step.Samples > 1 {
		speed += fmt.Sprintf(" (%s; %s to %s)", text.Plural(step.Count, "usual step"), text.Duration(step.Min), text.Duration(step.Max))
	} else {
		speed += " (1 step)"
	}
	u := j.Bounds.Utilization
	least := ""
	if u.KnownShare.Value < 0.99 {
		least = "at least "
	}
	if u.HFU.Known {
		speed += fmt.Sprintf("; %s%s a device, HFU %[1]s%[3]s", least, text.Metric(u.FlopRate.Value, "FLOP/s"), text.Percent(u.HFU.Value))
	}
	if u.MFU.Known && u.MFU != u.HFU {
		if j.Bounds.FlopsGiven {
			least = ""
		}
		speed += ", MFU " + least + text.Percent(u.MFU.Value)
	}
	if u.TokensPerSecond.Known {
		speed += "; " + text.Number(u.TokensPerSecond.Value) + " tokens/s a device"
	}
	return []string{what, speed}
}

func (j View) summaryNotes() []string {
	var notes []string
	if o, step := j.Steps.Overhead, j.Steps.Split; o.WithStack && !o.PerStep.Known && 10*step.Free > step.Total {
		notes = append(notes, "Python stacks were recorded, which may cause much of the free time; give --step-time to take that out.")
	}
	if note := j.Bounds.EvidenceNote(); note != "" {
		notes = append(notes, note)
	}
	return append(notes, j.Assumptions...)
}
