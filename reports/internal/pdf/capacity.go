package pdf

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rankbook/rankbook/analysis/table"
)

func (d *document) capacity() section {
	s, plan := section{title: "Capacity scenarios", intro: d.NoCapacity, draw: func(*column) {}}, d.ShownCapacity()
	if plan == nil {
		return s
	}
	s.intro = "These are projections, not measurements: each step time comes as low, expected and high. " +
		"The workbook works them out for any goal and prices."
	scenarios := titled(plan.Brief(), "Other ways to run the job")
	s.draw = func(c *column) {
		if plan.Goal.Known || plan.Plan.Days.Known {
			c.panel(wash, 8, func(c *column) {
				c.text(plan.Verdict, bodyFont, 4)
				c.text(d.Outlay(), headingFont, 2)
			})
			c.skip(6)
		}
		c.panel(wash, 8, func(c *column) { c.text(plan.Advice, bodyFont, 5) })
		notes := slices.Concat(plan.Cautions, plan.Assumptions)
		c.need(70 + c.heightOf(func(c *column) { c.table(scenarios, scenarios.Len()) }))
		above := c.reserve(70)
		above.table(recommendedInSight(scenarios), scenarios.Len())
		c.continueBelow(above)
		c.heading("What the plan rests on")
		c.list(len(notes), func(c *column, i int) { c.text(notes[i], noteFont, 3) },
			func(left int) string { return fmt.Sprintf("The workbook lists %d more.", left) })
	}
	return s
}

// recommendedInSight moves the recommended scenario up below the measured one, as the page may end before the table does.
func recommendedInSight(t *table.Table) *table.Table {
	moved := table.New(t.Title, t.Columns()...)
	moved.Note = t.Note
	for _, early := range []bool{true, false} {
		for i := range t.Len() {
			if row := t.Row(i); early == (i == 0 || strings.HasPrefix(row.Text("notes"), "RECOMMENDED")) {
				cells := make([]any, len(t.Columns()))
				for at := range cells {
					cells[at] = row.At(at)
				}
				moved.Add(cells...)
			}
		}
	}
	return moved
}
