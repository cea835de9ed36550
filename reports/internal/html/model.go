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
	return section{
		ID: "model", Menu: "Model", Title: "Modules and memory",
		Panels: []panel{
			e.scopedIfSmall(func(s scope) markup {
				t := e.job.Sequences(s.Ranks...)
				sequences := grid{Table: t, limit: min(s.rows, mostSequences), bare: true, under: map[string]string{"sequence": "module"}}
				return moduleTree(e.job.Modules(s.Ranks...)) + folded(t.Title, sequences.markup())
			}),
			e.scopedIfSmall(func(s scope) markup {
				live := e.job.MemoryAtPeak(s.Ranks...)
				return s.chart(e.view.Memory(s.Ranks)) + folded(live.Title, grid{Table: live, limit: min(s.rows, mostHolders), bare: true, whole: true}.markup())
			}),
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
	large := func(row table.Row) bool { return row.Float("per_step") >= openFrom*rows.Row(0).Float("per_step") }
	foldRows(&b, rows, large, func(row table.Row) {
		depth := row.Int("depth")
		name := text.Truncate(row.Text("module")[depth*len("· "):], longestCell)
		fmt.Fprintf(&b, `<span title="%s">%[1]s`, escape(name))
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
	})
	b.WriteString(`</div><p class="note">`)
	for _, c := range bounds {
		b.WriteString(string(key(c)) + escape(c.Label) + " &ensp;")
	}
	if rows.Len() < t.Len() {
		fmt.Fprintf(&b, "The tree holds the first %s of %s. ", text.Integer(int64(rows.Len())), text.Plural(t.Len(), "row"))
	}
	return markup(b.String() + "<br>" + escape(t.Note) + "</p>")
}
