package html

import (
	"fmt"
	"strings"

	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/internal/chart/palette"
	"github.com/rankbook/rankbook/internal/text"
)

// structure is the section on the model's modules and its memory.
func (e explorer) structure() section {
	const mostSequences, mostHolders = 100, 200
	sequences, live := e.job.Sequences(), e.job.MemoryAtPeak()
	return section{
		ID: "model", Menu: "Model", Title: "Modules and memory",
		Panels: []panel{
			whole(moduleTree(e.job.Modules()), folded(sequences.Title, grid{Table: sequences, limit: mostSequences, bare: true, under: map[string]string{"sequence": "module"}}.markup())),
			whole(chart(e.view.Memory(nil)), folded(live.Title, grid{Table: live, limit: mostHolders, bare: true, whole: true}.markup())),
			following(foldedTable(e.job.Memory())),
		},
	}
}

// moduleTree writes the table of modules as rows that fold. Those with a large share start unfolded.
func moduleTree(t *table.Table) markup {
	if t.Len() == 0 {
		return nothing(t.Title, t.Note)
	}
	const openFrom, mostModules = 0.2, 2000 // of the largest module
	figures := []string{"per_step", "share", "forward", "recompute", "backward", "efficiency"}
	columns := map[string]table.Column{}
	for _, c := range t.Columns() {
		columns[c.Name] = c
	}
	var b strings.Builder
	b.WriteString("<h3>" + escape(t.Title) + `</h3><div class="tree modules"><div class="row head"><span>Module</span><span>By bound</span>`)
	for _, name := range figures {
		fmt.Fprintf(&b, "<span>%s</span>", defined(columns[name].Title, columns[name].Help))
	}
	b.WriteString("</div>")
	rows, longest := t.Head(mostModules), 1.0
	for row := range rows.Rows() {
		longest = max(longest, row.Float("per_step"))
	}
	bounds := []palette.Category{palette.MMA, palette.GP, palette.Memory, palette.Unknown, palette.Communication}
	for i := range rows.Len() {
		row, tag, next := rows.Row(i), "div", 0
		if i+1 < rows.Len() {
			next = rows.Row(i + 1).Int("depth")
		}
		depth := row.Int("depth")
		if next > depth {
			opening := "<details>"
			if tag = "summary"; row.Float("per_step") >= openFrom*rows.Row(0).Float("per_step") {
				opening = "<details open>"
			}
			b.WriteString(opening)
		}
		name := text.Truncate(row.Text("module")[depth*len("· "):], longestCell)
		fmt.Fprintf(&b, `<%s class="row" style="--depth:%d"><span title="%s">%[3]s`, tag, depth, escape(name))
		if copies := row.Int("copies"); copies > 1 {
			fmt.Fprintf(&b, " <small>× %d</small>", copies)
		}
		b.WriteString(`</span><span class="split">`)
		for _, c := range bounds {
			if part := row.Float(c.Key); part > 0 {
				fmt.Fprintf(&b, `<i class="k-%s" style="width:%.1f%%"></i>`, c.Key, 100*part/longest)
			}
		}
		b.WriteString("</span>")
		for _, name := range figures {
			fmt.Fprintf(&b, "<span>%s</span>", figure(columns[name].Unit, row.Value(name)))
		}
		b.WriteString("</" + tag + ">" + strings.Repeat("</details>", max(0, depth-next)))
	}
	b.WriteString(`</div><p class="note">`)
	for _, c := range bounds {
		b.WriteString(string(key(c)) + escape(c.Label) + " &ensp;")
	}
	if rows.Len() < t.Len() {
		fmt.Fprintf(&b, "The tree holds the first %s of %s. ", text.Integer(int64(rows.Len())), text.Plural(t.Len(), "row"))
	}
	return markup(b.String() + "<br>" + escape(t.Note) + "</p>")
}
