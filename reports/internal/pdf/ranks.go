package pdf

import (
	"github.com/rankbook/rankbook/analysis/ranktree"
	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/charts"
)

func (d *document) boundsByRank() section {
	const mostRows = 16
	chart, bounds := charts.Bounds(d.Job), d.Job.Bounds()
	bounds.Title, bounds.Note = "The same in figures", ""
	if bounds.Len() > mostRows {
		var busiest []any
		for row := range d.Job.Times().SortDesc("computing").Head(mostRows).Rows() {
			busiest = append(busiest, row.Int("rank"))
		}
		bounds = titled(bounds.Where("rank", busiest...), "The ranks that compute the longest")
		bounds.Note = "The workbook has every rank."
	}
	return section{
		title: "What limits each rank",
		intro: "A rank is one accelerator. Its computing is divided by what holds each operation back: " +
			"the matrix units, the vector units or the speed of memory. The rest of its time is lost to computing.",
		draw: func(c *column) {
			c.chart(chart, 360)
			c.table(bounds, mostRows)
		},
	}
}

func (d *document) stagesAndReplicas() section {
	layout := d.Job.Layout()
	s := section{title: "The job by stage and replica", draw: func(*column) {}}
	if layout.World == 1 {
		s.intro = "The job has one rank, so there are no stages or replicas to compare."
		return s
	}
	s.intro = "The layout is " + layout.String() + ". Ranks that do the same job should compute for the same time: " +
		"one that computes longer holds up the others, and they show as communicating."
	columns := []string{"ranks", "missing", "computing", "communication", "free", "computing_min", "computing_max", "computing_max_rank"}
	var tables []*table.Table
	if tree := d.Job.Tree().Table().Filter(branches(layout)); tree.Len() <= 24 {
		tables = append(tables, titled(tree.Select(append([]string{"node"}, columns...)...), "The rank tree"))
	} else {
		for _, axis := range []ranktree.Axis{ranktree.PP, ranktree.DP} {
			if layout.Of(axis) > 1 {
				t := d.Job.RollUp(axis).Select(append([]string{string(axis)}, columns...)...).SortDesc("computing")
				tables = append(tables, titled(t, t.Title+", most computing first"))
			}
		}
	}
	chart := charts.HeatMap(d.Job, "computing")
	s.draw = func(c *column) {
		c.chart(chart, 260)
		for _, t := range tables {
			c.table(t, 24/len(tables)-2*(len(tables)-1))
		}
	}
	return s
}

// branches picks the tree's root and those levels that divide it, down to stages.
func branches(layout *ranktree.Layout) func(table.Row) bool {
	return func(row table.Row) bool {
		switch ranktree.Category(row.Text("category")) {
		case ranktree.RootLevel:
			return true
		case ranktree.DPLevel:
			return layout.DP > 1
		case ranktree.PPLevel:
			return layout.PP > 1
		case ranktree.CPLevel:
			return layout.DP*layout.PP == 1
		}
		return layout.TP == layout.World
	}
}
