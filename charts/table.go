package charts

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/internal/chart/model"
	"github.com/rankbook/rankbook/internal/chart/palette"
	"github.com/rankbook/rankbook/internal/text"
)

const (
	mostRows    = 24  // of bars that lie one under another; more numbered ones stand upright
	mostNamed   = 40  // of bars that are labelled with words
	mostUpright = 512 // of upright bars
	mostPoints  = 5000
	labelWidth  = 48
)

// Bars draws a bar for each row of t and each of the value columns, named by the label column.
func Bars(t *table.Table, label string, values ...string) *Chart {
	return bars(t, label, values, false)
}

// StackedBars is like Bars, but stacks a row's values into one bar.
func StackedBars(t *table.Table, label string, values ...string) *Chart {
	return bars(t, label, values, true)
}

func bars(t *table.Table, label string, values []string, stacked bool) *Chart {
	across := column(t, label)
	axis, why := valueAxis(t, values)
	title := cmp.Or(t.Title, axis.Title+" by "+strings.ToLower(across.Title))
	if why != "" {
		return &Chart{model.Empty(title, why)}
	}
	b := &model.Bars{Value: axis, Stacked: stacked}
	limit := mostNamed
	if across.Unit == table.Index {
		b.Across, b.Upright, limit = across.Title, t.Len() > mostRows, mostUpright
	}
	shown := t.Head(limit).ShortNames(labelWidth)
	for row := range shown.Rows() {
		b.Labels = append(b.Labels, shortLabel(across.Unit, row.Value(label)))
		if label == "rank" {
			b.Links = append(b.Links, model.RankLink(row.Int(label)))
		}
	}
	for i, name := range values {
		s := model.Series{Category: category(column(t, name), i)}
		for row := range shown.Rows() {
			s.Values = append(s.Values, row.Float(name))
		}
		b.Series = append(b.Series, s)
	}
	return &Chart{model.New(title, tableNote(t, shown, values), b)}
}

// Lines draws each of the y columns against the x column, joining the points in order of x.
func Lines(t *table.Table, x string, y ...string) *Chart { return points(t, x, y, true) }

// Scatter draws a point for each row of t and each of the y columns, against the x column.
func Scatter(t *table.Table, x string, y ...string) *Chart { return points(t, x, y, false) }

func points(t *table.Table, x string, ys []string, joined bool) *Chart {
	xAxis, whyX := valueAxis(t, []string{x})
	yAxis, whyY := valueAxis(t, ys)
	title := cmp.Or(t.Title, yAxis.Title+" against "+strings.ToLower(xAxis.Title))
	if why := cmp.Or(whyX, whyY); why != "" {
		return &Chart{model.Empty(title, why)}
	}
	shown := t.Head(mostPoints)
	if joined {
		shown = shown.Sort(x)
	}
	p := &model.Points{X: xAxis, Y: yAxis}
	first := t.Columns()[0]
	for i, y := range ys {
		c := column(t, y)
		set := model.Set{Category: category(c, i), Joined: joined}
		for row := range shown.Rows() {
			pt := model.Point{X: row.Float(x), Y: row.Float(y)}
			pt.Tip = text.Clean(first.Title) + " " + shortLabel(first.Unit, row.At(0))
			if first.Name != x {
				pt.Tip += model.TipLine(xAxis.Title, xAxis.Format(pt.X))
			}
			pt.Tip += model.TipLine(c.Title, yAxis.Format(pt.Y))
			set.Points = append(set.Points, pt)
		}
		p.Sets = append(p.Sets, set)
	}
	return &Chart{model.New(title, tableNote(t, shown, append([]string{x}, ys...)), p)}
}

// column returns the named column. Select panics, with the names to choose from, if there is none.
func column(t *table.Table, name string) table.Column { return t.Head(0).Select(name).Columns()[0] }

// valueAxis returns the axis that the columns share, or why they cannot be drawn.
func valueAxis(t *table.Table, names []string) (axis model.Axis, why string) {
	if len(names) == 0 {
		return model.Axis{Title: "Values"}, "Name at least one column to draw."
	}
	first := column(t, names[0])
	axis = model.Axis{Title: text.Clean(first.Title), Unit: first.Unit}
	if len(names) > 1 {
		axis.Title = cmp.Or(map[table.Unit]string{table.Duration: "Time", table.Share: "Share", table.Count: "Count", table.Bytes: "Size"}[first.Unit], "Value")
	}
	known, reason := false, ""
	for _, name := range names {
		if c := column(t, name); c.Unit != first.Unit {
			return axis, fmt.Sprintf("Columns %q and %q have different units: draw them in separate charts.", first.Name, name)
		}
		for row := range t.Rows() {
			known, reason = known || row.Value(name).IsNumber(), cmp.Or(reason, row.Value(name).Reason())
		}
	}
	switch {
	case known:
		return axis, ""
	case t.Len() == 0:
		return axis, cmp.Or(t.Note, "The table has no rows.")
	case reason != "":
		return axis, "Every value is unknown: " + reason + "."
	}
	return axis, fmt.Sprintf("Column %q holds no numbers.", first.Name)
}

// category gives a column its colour: that of its category of time, if it names one.
func category(c table.Column, i int) palette.Category {
	if known, ok := palette.Lookup(c.Name); ok {
		return known
	}
	return palette.Category{Label: text.Truncate(text.Clean(c.Title), labelWidth), Color: palette.Series(i)}
}

// tableNote says what of a table its chart leaves out.
func tableNote(t, shown *table.Table, columns []string) string {
	var notes []string
	if shown.Len() < t.Len() {
		notes = append(notes, fmt.Sprintf("The first %s of %s.", text.Integer(int64(shown.Len())), text.Plural(t.Len(), "row")))
	}
	lacking := shown.Filter(func(r table.Row) bool {
		return slices.ContainsFunc(columns, func(name string) bool { return !r.Value(name).IsNumber() })
	})
	if lacking.Len() > 0 {
		notes = append(notes, fmt.Sprintf("Unknown values, in %s, are not drawn.", text.Plural(lacking.Len(), "row")))
	}
	return model.Sentences(append(notes, t.Note)...)
}

func shortLabel(unit table.Unit, v table.Value) string {
	return text.Truncate(unit.Format(v), labelWidth)
}
