package charts

import (
	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/internal/chart/model"
	"github.com/rankbook/rankbook/internal/runs"
)

// Bars draws a bar for each row of t and each of the value columns, named by the label column.
func Bars(t *table.Table, label string, values ...string) *Chart {
	return recipe{draw: drawBars, table: t, x: label, ys: values}.chart()
}

// StackedBars is like Bars, but stacks a row's values into one bar.
func StackedBars(t *table.Table, label string, values ...string) *Chart {
	return recipe{draw: drawBars, table: t, x: label, ys: values, stacked: true}.chart()
}

// Lines draws each of the y columns against the x column, joining the points in
// order of x. Where x is text, its values stand side by side in the order of the rows.
func Lines(t *table.Table, x string, y ...string) *Chart {
	return recipe{draw: drawPoints, table: t, x: x, ys: y, joined: true}.chart()
}

// Scatter draws a point for each row of t and each of the y columns, against the x column, which may be text.
func Scatter(t *table.Table, x string, y ...string) *Chart {
	return recipe{draw: drawPoints, table: t, x: x, ys: y}.chart()
}

// Histogram draws how many rows of t fall in each range of a column's values.
func Histogram(t *table.Table, column string) *Chart {
	return recipe{draw: drawHistogram, table: t, x: column}.chart()
}

// Runs draws the table of load.CompareRuns or analysis.CompareRuns: each run's
// step by its parts. Lines(t, "run", "mfu") draws any one column over the runs.
func Runs(t *table.Table) *Chart {
	return StackedBars(t, "run", runs.Parts()...).Titled("Where the time of one step goes, in each run")
}

// LogX returns the chart of a table with a logarithmic x axis; a histogram gets
// bins of one ratio. Bars have one numeric axis, which LogX and LogY both set.
func (c *Chart) LogX() *Chart { return c.redraw("LogX", func(r *recipe) { r.logX = true }) }

// LogY returns the chart of a table with a logarithmic y axis.
func (c *Chart) LogY() *Chart { return c.redraw("LogY", func(r *recipe) { r.logY = true }) }

// ColorBy returns the chart of a table with a colour for each value of a column.
// Past eight values, the seven commonest have their own and the rest share one.
func (c *Chart) ColorBy(column string) *Chart {
	return c.redraw("ColorBy", func(r *recipe) { r.color = column })
}

// recipe is how a chart was made from a table, kept so that it can be made again another way.
type recipe struct {
	draw  func(recipe) model.Figure
	table *table.Table
	x     string
	ys    []string
	color string

	stacked, joined, logX, logY bool
	title                       string // the caller's own, if any
}

func (r recipe) chart() *Chart {
	// The caller may go on to add rows to the table, and a chart never changes.
	r.table, r.ys = r.table.Head(r.table.Len()), append([]string(nil), r.ys...)
	f := r.draw(r)
	if r.title != "" {
		f = model.New(r.title, f.Note, f.Plot)
	}
	return &Chart{figure: f, recipe: &r}
}

func (c *Chart) redraw(method string, change func(*recipe)) *Chart {
	if c.recipe == nil {
		panic(method + " is for charts of a table, such as charts.Scatter and charts.Bars; this one has its own axes and colours")
	}
	r := *c.recipe
	change(&r)
	return r.chart()
}
