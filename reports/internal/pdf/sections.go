package pdf

import (
	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/charts"
)

// section answers one question.
type section struct {
	title, intro string
	draw         func(*column)
}

func (d *document) sections() []section {
	return []section{
		d.findings(), d.boundsByRank(), d.stagesAndReplicas(), d.communication(), d.roofline(), d.capacity(), d.basis(),
	}
}

func titled(t *table.Table, title string) *table.Table {
	t.Title = title
	return t
}

func (d *document) roofline() section {
	chart := charts.Roofline(d.Job)
	operators := titled(d.Job.Operators().Select("operator", "shapes", "per_step", "share", "bound", "evidence", "efficiency"), "The operators that take the most time")
	phases := d.Job.Phases().Select("phase", "per_step", "share", "mma", "gp", "memory", "communication")
	return section{
		title: "How well the hardware is used",
		intro: "No operator can run above the device's roof. One far below it has room to improve; " +
			"one under the slope is held back by memory, and faster arithmetic would not help it.",
		draw: func(c *column) {
			c.chart(chart, 290)
			c.table(operators, 10)
			if phases.Len() > 1 {
				c.table(phases, phases.Len())
			}
		},
	}
}
