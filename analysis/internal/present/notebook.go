package present

import (
	"fmt"
	"html"
	"strings"

	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/internal/text"
)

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
	b.WriteString(j.Account.Of().HTML())
	order, essential := j.byNeed()
	order = order[:min(max(mostFindings, essential), len(order))]
	fmt.Fprintf(&b, "<div><strong>%s</strong></div><ol>", html.EscapeString(j.findingsHeading(len(order))))
	for _, f := range j.inOrder(order) {
		fmt.Fprintf(&b, "<li>%s<br><em>%s</em></li>", html.EscapeString(text.Clean(sentence(f))), html.EscapeString(text.Clean(f.Remedy)))
	}
	b.WriteString("</ol>")
	var oneOffs []string
	for _, o := range j.oneOffsByCost()[:min(mostFindings, len(j.Diagnosis.OneOffs))] {
		oneOffs = append(oneOffs, o.String())
	}
	if len(oneOffs) > 0 {
		list(oneOffsHeading, oneOffs)
	}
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
