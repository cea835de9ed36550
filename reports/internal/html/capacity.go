package html

import (
	"slices"
	"strings"

	"github.com/rankbook/rankbook/reports/internal/content"
)

func capacitySections(r *content.Report) []section {
	c := r.Capacity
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
