package pdf

import (
	"fmt"
	"strings"

	"github.com/rankbook/rankbook/analysis/diagnose"
	"github.com/rankbook/rankbook/analysis/ranktree"
	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/charts"
	"github.com/rankbook/rankbook/internal/canvas"
	"github.com/rankbook/rankbook/internal/palette"
	"github.com/rankbook/rankbook/internal/text"
	"github.com/rankbook/rankbook/reports/internal/content"
)

// section answers one question on at most one page.
type section struct {
	title, intro string
	draw         func(*column)
}

func (d *document) sections() []section {
	return []section{
		d.findings(), d.boundsByRank(), d.stagesAndReplicas(), d.communication(), d.roofline(), d.basis(),
	}
}

func titled(t *table.Table, title string) *table.Table {
	t.Title = title
	return t
}

func (d *document) findings() section {
	findings := d.Job.Diagnosis()
	s := section{title: "Findings in detail", intro: "For the engineers who will act on them, largest saving first. " + d.ActionsNote}
	if len(findings) == 0 {
		s.intro = d.ActionsNote
	}
	s.draw = func(c *column) {
		c.list(len(findings), func(c *column, i int) { drawFinding(c, i, findings[i]) }, func(left int) string {
			return "The HTML report and the workbook have " + text.Plural(left, "more finding") + "."
		})
	}
	return s
}

func drawFinding(c *column, i int, f diagnose.Finding) {
	c.rule(palette.Rule)
	c.skip(6)
	c.text(fmt.Sprintf("%d. %s", i+1, f.Title), headingFont, 1)
	c.text(f.Text, bodyFont, 4)
	c.skip(2)
	for _, part := range []content.Fact{
		{Label: "Try", Text: f.Remedy},
		{Label: "Evidence", Text: strings.Join(f.Evidence, " ")},
		{Label: "Caution", Text: strings.Join(f.Caveats, " ")},
	} {
		c.fact(part, 48, 3)
	}
	c.skip(5)
}

// fact writes a label, and beside it text of at most limit lines.
func (c *column) fact(f content.Fact, labelWidth float64, limit int) {
	if f.Text == "" {
		return
	}
	words := c.strip(labelWidth, c.w-labelWidth)
	words.text(f.Text, smallFont, limit)
	c.strip(0, labelWidth-4).text(f.Label, canvas.Font{Size: smallFont.Size, Bold: true, Color: palette.Muted}, 1)
	c.continueBelow(words)
	c.skip(1.5)
}

func (d *document) boundsByRank() section {
	const mostRows = 16
	chart, bounds := charts.Bounds(d.Job), d.Job.Bounds()
	bounds.Title, bounds.Note = "The same in figures", ""
	if bounds.Len() > mostRows {
		bounds = titled(bounds.SortDesc("free"), "The ranks with the most free time")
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

func (d *document) communication() section {
	costs := d.Job.Communication()
	s := section{title: "Communication by kind of parallelism", draw: func(*column) {}}
	if costs.Len() == 0 {
		s.intro = costs.Note
		return s
	}
	s.intro = "What one rank spends in one step. Hidden communication costs nothing. " +
		"Exposed transfers call for a faster link or more overlap; waiting calls for better balance."
	costs = titled(costs.Select("dimension", "operations", "total", "wait", "overlap", "exposed_transfer", "exposed_wait", "wait_is_lower_bound"), "The same in figures")
	figures := titled(inOneColumn(d.Job.ProfileTime().Figures()), "Figures that one kind has alone")
	collectives := titled(d.Job.Collectives().Select("kind", "dimension", "ranks", "bytes", "count", "transfer", "wait", "bus_bandwidth", "peak_share"),
		"The most costly exchanges, over the whole recording")
	chart := charts.Communication(d.Job)
	s.draw = func(c *column) {
		c.chart(chart, 190)
		c.table(costs, costs.Len())
		if figures.Len() > 0 {
			c.pairs(figures)
		}
		c.table(collectives, 6)
	}
	return s
}

// inOneColumn spells each figure of a dimension, be it a time or a share.
func inOneColumn(figures *table.Table) *table.Table {
	t := table.New("", table.Column{Name: "figure"}, table.Column{Name: "value"})
	for row := range figures.Rows() {
		value := table.Duration.Format(row.Value("time"))
		if row.Value("share").IsNumber() {
			value = table.Share.Format(row.Value("share"))
		} else if !row.Value("time").IsNumber() {
			value = text.Unknown
		}
		t.Add(row.Text("dimension")+": "+strings.ReplaceAll(row.Text("figure"), "_", " "), value)
	}
	return t
}

// pairs lists a table of names and values in three columns.
func (c *column) pairs(t *table.Table) {
	const across, gap = 3, 18.0
	c.heading(t.Title)
	width, down := (c.w-gap*(across-1))/across, (t.Len()+across-1)/across
	var strips []*column
	for i := range t.Len() {
		if i%down == 0 {
			strips = append(strips, c.strip(float64(i/down)*(width+gap), width))
		}
		s := strips[i/down]
		s.strip(0, width-38).text(t.Row(i).At(0).String(), smallFont, 1)
		s.text(t.Row(i).At(1).String(), canvas.Font{Size: smallFont.Size, Color: palette.Ink, Align: canvas.End}, 1)
	}
	c.continueBelow(strips...)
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

func (d *document) basis() section {
	const labelWidth = 78
	glossary := func(c *column) {
		c.heading("Glossary")
		for _, f := range d.Glossary {
			c.fact(f, labelWidth, 2)
		}
	}
	notes := func(c *column, title string, items []string) {
		if len(items) == 0 || c.room() < 40 {
			return
		}
		c.heading(title)
		c.list(len(items), func(c *column, i int) { c.fact(content.Fact{Label: "•", Text: items[i]}, 10, 3) }, func(left int) string {
			return fmt.Sprintf("The HTML report and the workbook have %s more.", text.Integer(int64(left)))
		})
	}
	return section{title: "What this report rests on", draw: func(c *column) {
		for _, f := range d.Basis {
			c.fact(f, labelWidth, 4)
		}
		upper := c.reserve(c.heightOf(glossary))
		warnings := upper.reserve(min(upper.room()/2, upper.heightOf(func(c *column) { notes(c, "Assumptions", d.Assumptions) })))
		notes(warnings, "Flaws in the recording", d.Warnings)
		upper.continueBelow(warnings)
		notes(upper, "Assumptions", d.Assumptions)
		c.continueBelow(upper)
		glossary(c)
	}}
}
