package html

import (
	"slices"
	"strings"

	"github.com/rankbook/rankbook/reports/internal/content"
)

func capacitySections(r *content.Report) []section {
	c := r.ShownCapacity()
	if c == nil {
		return nil
	}
	lead := "These are projections, not measurements. " + c.Advice
	if c.Goal.Known || c.Plan.Days.Known {
		lead = strings.TrimSpace(c.Verdict+" "+r.Outlay()) + " " + lead
	}
	all := c.ScenarioTable()
	all.Title, all.Note = "Every scenario and device", ""
	notes := join(list("Cautions and assumptions", slices.Concat(c.Cautions, c.Assumptions)), list("Left out", c.LeftOut))
	return []section{{
		ID: "capacity", Menu: "Capacity", Title: "Capacity scenarios", Lead: lead,
		Panels: []panel{whole(tabled(c.Brief()), foldedTable(all), folded("What the plan rests on", notes))},
	}}
}

func goalTable(g *content.Goal) markup {
	var b strings.Builder
	b.WriteString("<h3>" + escape(g.Title) + `</h3><div class="scroll"><table><tr><td>`)
	for _, column := range g.Columns {
		b.WriteString(`<th scope="col">` + escape(column))
	}
	for _, row := range g.Rows {
		b.WriteString(`<tr><th scope="row">` + escape(row.Label))
		for _, cell := range row.Cells {
			b.WriteString("<td>" + escape(cell))
		}
	}
	return markup(b.String() + `</table></div><p class="note">` + escape(g.Note) + "</p>")
}
