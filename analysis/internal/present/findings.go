package present

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/rankbook/rankbook/analysis/diagnose"
	"github.com/rankbook/rankbook/internal/ranking"
	"github.com/rankbook/rankbook/internal/text"
)

// byNeed orders the places of the findings for a summary with no room for all.
// The most important and the stragglers are essential, and come first: a straggler has a culprit.
func (j View) byNeed() (order []int, essential int) {
	var rest []int
	for n, i := range ranking.ByImportance(j.Diagnosis.Findings) {
		if n == 0 || j.Diagnosis.Findings[i].Straggler {
			order = append(order, i)
		} else {
			rest = append(rest, i)
		}
	}
	return append(order, rest...), len(order)
}

// inOrder returns the chosen findings, the most important first.
func (j View) inOrder(chosen []int) (findings []diagnose.Finding) {
	for _, i := range ranking.ByImportance(j.Diagnosis.Findings) {
		if slices.Contains(chosen, i) {
			findings = append(findings, j.Diagnosis.Findings[i])
		}
	}
	return findings
}

func sentence(f diagnose.Finding) string {
	if f.Tentative {
		return f.Text + " [tentative]"
	}
	return f.Text
}

func (j View) findingsHeading(shown int) string {
	switch all := len(j.Diagnosis.Findings); {
	case all == 0:
		return j.Diagnosis.AllClear
	case all == 1:
		return "Finding"
	case shown < all:
		return fmt.Sprintf("Findings, %d of %d (savings overlap: do not add them up)", shown, all)
	}
	return "Findings (savings overlap: do not add them up)"
}

// findingsPart grows by a finding and a remedy at a time, once the essential findings are in.
func (j View) findingsPart(columns, most int) summaryPart {
	order, essential := j.byNeed()
	most = min(max(most, essential), len(order))
	return summaryPart{0, most, func(n int) []string {
		shown := min(max(essential, n+1), most)
		if n == 0 {
			shown = essential
		}
		lines := append([]string{""}, text.Wrap("", j.findingsHeading(shown), columns)...)
		for i, f := range j.inOrder(order[:shown]) {
			if lines = append(lines, text.Wrap(fmt.Sprintf("%d. ", i+1), sentence(f), columns)...); i < n {
				lines = append(lines, text.Wrap("   Try: ", f.Remedy, columns)...)
			}
		}
		return lines
	}}
}

const oneOffsHeading = "One-offs, left out of the usual step"

// oneOffsByCost puts the job's own one-offs before start skew, and the costliest first.
func (j View) oneOffsByCost() []diagnose.OneOff {
	cost := func(o diagnose.OneOff) time.Duration {
		if o.StartSkew {
			return 0
		}
		return o.Time
	}
	return slices.SortedStableFunc(slices.Values(j.Diagnosis.OneOffs), func(a, b diagnose.OneOff) int { return cmp.Compare(cost(b), cost(a)) })
}

func (j View) oneOffsPart(columns int) summaryPart {
	const most = 3
	all := j.oneOffsByCost()
	return summaryPart{0, min(most, len(all)), func(n int) []string {
		if len(all) == 0 {
			return nil
		}
		lines, shown := []string{"", oneOffsHeading}, max(n, 1)
		if shown < len(all) {
			lines[1] += fmt.Sprintf(" (%d of %d)", shown, len(all))
		}
		for i, o := range all[:shown] {
			if lines = append(lines, text.Wrap("- ", o.Text, columns)...); i < n && !o.StartSkew {
				lines = append(lines, text.Wrap("  Try: ", o.Remedy, columns)...)
			}
		}
		return lines
	}}
}
