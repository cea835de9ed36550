package html

import (
	"fmt"
	"strings"

	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/internal/text"
)

func (e explorer) idle() section {
	const mostGaps = 30
	return section{
		ID: idleID, Menu: "Idle", Title: "Why devices idle",
		Lead: "A device that is given its work late waits for its host. That time is laid over what the host was inside.",
		Panels: []panel{
			scoped(func(s scope) markup { return s.chart(e.view.Idle(s.Ranks)) }),
			scoped(func(s scope) markup { return spanTree(e.job.IdleBySpan(s.Ranks...), s) }),
			e.scopedIfSmall(func(s scope) markup {
				gaps := only(e.job.Gaps(s.Ranks...), "rank", "step", "duration", "cause", "span", "within", "source", "usual")
				shown := grid{Table: gaps, bare: true, whole: true, limit: min(s.rows, mostGaps), under: map[string]string{"span": "within"}}
				return folded(gaps.Title, shown.markup()) + s.foldedTable(e.job.Synchronizations(s.Ranks...))
			}),
			following(foldedTable(e.job.Idle())),
		},
	}
}

// spanTree writes the table of idle time by span as rows that fold. The way to each large one starts unfolded.
func spanTree(t *table.Table, s scope) markup {
	if t.Len() == 0 {
		return nothing(t.Title, t.Note)
	}
	const openFrom = 0.25 // of the longest
	longest := 1.0
	for row := range t.Rows() {
		longest = max(longest, row.Float("idle"))
	}
	// A span has no more time than the one around it, so a floor leaves a whole tree.
	rows := t
	for floor := longest / 1000; rows.Len() > min(200, 2*s.rows) && floor <= longest; floor *= 2 {
		rows = t.Filter(func(row table.Row) bool { return row.Float("idle") >= floor })
	}
	var b strings.Builder
	fmt.Fprintf(&b, `<h3>%s, in one step %s</h3><div class="tree spans"><div class="row head"><span>Span</span><span></span><span>%s</span><span>%s</span></div>`,
		escape(t.Title), escape(s.whose()), defined("Idle", "The device's idle time while the host was in the span."), defined("Own", "The part of that in no span within it."))
	foldRows(&b, rows, func(row table.Row) bool { return row.Float("idle") >= openFrom*longest }, func(row table.Row) {
		fmt.Fprintf(&b, `<span>%s <small>%s</small></span><span class="split"><i class="k-idling" style="width:%.1f%%"></i></span><span>%s</span><span>%s</span>`,
			openable(text.Span(row.Text("span"), shortName), row.Text("span")), escape(row.Text("kind")), 100*row.Float("idle")/longest,
			text.Duration(row.Duration("idle")), text.Duration(row.Duration("own")))
	})
	b.WriteString(`</div><p class="note">`)
	if left := t.Len() - rows.Len(); left > 0 {
		b.WriteString("Left out: " + text.Plural(left, "span") + " with less time.")
	}
	return markup(b.String() + "</p>")
}

// foldRows writes a table with a column named depth as a tree. cells writes what is in a row.
func foldRows(b *strings.Builder, t *table.Table, open func(table.Row) bool, cells func(table.Row)) {
	for i := range t.Len() {
		row, tag, next := t.Row(i), "div", 0
		if i+1 < t.Len() {
			next = t.Row(i + 1).Int("depth")
		}
		depth := row.Int("depth")
		if next > depth {
			opening := "<details>"
			if tag = "summary"; open(row) {
				opening = "<details open>"
			}
			b.WriteString(opening)
		}
		fmt.Fprintf(b, `<%s class="row" style="--depth:%d">`, tag, depth)
		cells(row)
		b.WriteString("</" + tag + ">" + strings.Repeat("</details>", max(0, depth-next)))
	}
}
