package pdf

import (
	"strings"

	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/charts"
	"github.com/rankbook/rankbook/internal/chart/palette"
	"github.com/rankbook/rankbook/internal/chart/svg"
	"github.com/rankbook/rankbook/internal/text"
)

func (d *document) communication() section {
	costs := d.Job.Communication()
	s := section{title: "Communication by kind of parallelism", draw: func(*column) {}}
	collectives := titled(d.Job.Collectives().Select("kind", "dimension", "ranks", "bytes", "count", "transfer", "wait", "bus_bandwidth", "peak_share"),
		"The most costly exchanges, over the whole recording")
	if costs.Len() == 0 {
		if s.intro = "No communication was recorded in the usual steps."; collectives.Len() > 0 {
			s.intro += " The exchanges below lie outside them."
			s.draw = func(c *column) { c.table(collectives, 6) }
		}
		return s
	}
	s.intro = "What one rank spends in one step. Hidden communication costs nothing. " +
		"Exposed transfers call for a faster link or more overlap; waiting calls for better balance."
	costs = titled(costs.Select("dimension", "operations", "total", "wait", "overlap", "exposed_transfer", "exposed_wait", "wait_is_lower_bound"), "The same in figures")
	figures := titled(inOneColumn(d.Job.ProfileTime().Figures()), "Figures that one kind has alone")
	chart := charts.Communication(d.Job)
	s.draw = func(c *column) {
		c.chart(chart, 190)
		c.table(costs, costs.Len())
		if figures.Len() > 0 {
			c.keep(func(c *column) { c.pairs(figures) })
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
		s.text(t.Row(i).At(1).String(), svg.Font{Size: smallFont.Size, Color: palette.Ink, Align: svg.End}, 1)
	}
	c.continueBelow(strips...)
}
