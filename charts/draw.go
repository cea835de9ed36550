package charts

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sort"
	"strings"

	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/internal/chart/model"
	"github.com/rankbook/rankbook/internal/text"
)

const (
	mostRows    = 24  // of bars that lie one under another; more numbered ones stand upright
	mostNamed   = 40  // of bars, or places on an x axis, that are labelled with words
	mostUpright = 512 // of upright bars
	mostPoints  = 5000
	crowded     = 200 // points, which are then drawn small
	labelWidth  = 48
	slantWidth  = 28 // of a label under an x axis
)

func drawBars(r recipe) model.Figure {
	t, across := r.table, column(r.table, r.x)
	axis, why := valueAxis(t, r.ys)
	axis.Log = r.logX || r.logY
	title := cmp.Or(t.Title, axis.Title+" by "+strings.ToLower(across.Title))
	switch {
	case r.color != "" && len(r.ys) > 1:
		why = "The colours tell the value columns apart: name just one to colour by another column."
	case axis.Log && r.stacked:
		why = "The parts of a stack cannot be compared on a log axis: use charts.Bars."
	}
	if why != "" {
		return model.Empty(title, why)
	}
	// A coloured bar is a stack of which all parts but one are zero.
	b := &model.Bars{Value: axis, Stacked: r.stacked || r.color != ""}
	limit := mostNamed
	if across.Unit == table.Index {
		b.Across, b.Upright, limit = across.Title, t.Len() > mostRows, mostUpright
	}
	shown := t.Head(limit).ShortNames(labelWidth)
	for row := range shown.Rows() {
		b.Labels = append(b.Labels, shortLabel(across.Unit, row.Value(r.x)))
		if r.x == "rank" && row.Value(r.x).IsNumber() {
			b.Links = append(b.Links, model.RankLink(row.Int(r.x)))
		}
	}
	if len(b.Links) < len(b.Labels) {
		b.Links = nil
	}
	for _, s := range r.series(shown) {
		values := make([]float64, shown.Len())
		for i := range values {
			if !shown.Row(i).Value(s.column.Name).IsNumber() {
				values[i] = math.NaN() // in every colour, or the bar's total would read as zero
			}
		}
		for _, i := range s.rows {
			values[i] = shown.Row(i).Float(s.column.Name)
		}
		b.Series = append(b.Series, model.Series{Category: s.category, Values: values})
	}
	return model.New(title, tableNote(t, shown, r.ys, logged(axis.Log, r.ys...)), b)
}

func drawPoints(r recipe) model.Figure {
	t, across := r.table, column(r.table, r.x)
	xAxis, whyX := valueAxis(t, []string{r.x})
	yAxis, whyY := valueAxis(t, r.ys)
	xAxis.Log, yAxis.Log = r.logX, r.logY
	title := cmp.Or(t.Title, yAxis.Title+" against "+strings.ToLower(xAxis.Title))
	shown, numeric := t.Head(mostPoints), append([]string{r.x}, r.ys...)
	xOf := func(row table.Row) float64 { return row.Float(r.x) }
	if holdsText(t, r.x) {
		places := map[string]int{}
		shown = shown.ShortNames(slantWidth).Filter(func(row table.Row) bool {
			if _, placed := places[row.Text(r.x)]; !placed && len(places) < mostNamed {
				places[row.Text(r.x)] = len(places)
				xAxis.Labels = append(xAxis.Labels, text.Truncate(across.Unit.Format(row.Value(r.x)), slantWidth))
			}
			_, placed := places[row.Text(r.x)]
			return placed
		})
		xOf = func(row table.Row) float64 { return float64(places[row.Text(r.x)]) }
		if whyX, numeric = "", r.ys; r.logX {
			whyX = fmt.Sprintf("Column %q holds text, which has no logarithm.", r.x)
		}
	}
	if why := cmp.Or(whyX, whyY); why != "" {
		return model.Empty(title, why)
	}
	p := &model.Points{X: xAxis, Y: yAxis}
	first, radius := t.Columns()[0], 2.5 // one size for every colour, or the rarest would look the weightiest
	if shown.Len() > crowded {
		radius = 1.5
	}
	for _, s := range r.series(shown) {
		set := model.Set{Category: s.category, Joined: r.joined}
		for _, i := range s.rows {
			row := shown.Row(i)
			pt := model.Point{X: xOf(row), Y: row.Float(s.column.Name), Radius: radius}
			pt.Tip = text.Clean(first.Title) + " " + shortLabel(first.Unit, row.At(0))
			if first != across {
				pt.Tip += model.TipLine(xAxis.Title, shortLabel(across.Unit, row.Value(r.x)))
			}
			pt.Tip += model.TipLine(s.column.Title, yAxis.Format(pt.Y))
			if r.color != "" {
				by := column(t, r.color)
				pt.Tip += model.TipLine(by.Title, shortLabel(by.Unit, row.Value(r.color)))
			}
			set.Points = append(set.Points, pt)
		}
		if r.joined {
			slices.SortStableFunc(set.Points, func(a, b model.Point) int { return cmp.Compare(a.X, b.X) })
		}
		p.Sets = append(p.Sets, set)
	}
	return model.New(title, tableNote(t, shown, numeric, append(logged(r.logX, r.x), logged(r.logY, r.ys...)...)), p)
}

func drawHistogram(r recipe) model.Figure {
	t := r.table
	axis, why := valueAxis(t, []string{r.x})
	title := "Distribution of " + strings.ToLower(axis.Title)
	if t.Title != "" {
		title = t.Title + ": d" + title[1:]
	}
	axis.Log, r.ys = r.logX, []string{r.x}
	counts := func(v float64) bool { return model.Finite(v) && (v > 0 || !r.logX) }
	lo, hi := math.Inf(1), math.Inf(-1)
	for row := range t.Rows() {
		if v := row.Float(r.x); counts(v) {
			lo, hi = min(lo, v), max(hi, v)
		}
	}
	if lo > hi {
		return model.Empty(title, cmp.Or(why, "No value is over zero, as a log axis needs."))
	}
	bins := axis.Bins(lo, hi, t.Len())
	b := &model.Bars{
		Across: bins.Title, Labels: bins.Labels, Upright: true, Touching: true,
		Value: model.Axis{Title: "Count", Unit: table.Count, Log: r.logY}, Stacked: !r.logY,
	}
	for _, s := range r.series(t) {
		values := make([]float64, len(bins.Edges))
		for _, i := range s.rows {
			if v := t.Row(i).Float(r.x); counts(v) {
				values[max(0, sort.Search(len(bins.Edges), func(n int) bool { return bins.Edges[n] > v })-1)]++
			}
		}
		if r.color == "" {
			s.category.Key, s.category.Label = "", "Count"
		}
		b.Series = append(b.Series, model.Series{Category: s.category, Values: values})
	}
	return model.New(title, model.Sentences("A bar counts the values from its label up to the next bar's.", tableNote(t, t, r.ys, logged(r.logX, r.x))), b)
}

// logged returns the columns if they lie on a log axis.
func logged(log bool, columns ...string) []string {
	if !log {
		return nil
	}
	return columns
}

// tableNote says what of a table its chart leaves out.
func tableNote(t, shown *table.Table, columns, logged []string) string {
	var notes []string
	if shown.Len() < t.Len() {
		notes = append(notes, fmt.Sprintf("The first %s of %s.", text.Integer(int64(shown.Len())), text.Plural(t.Len(), "row")))
	}
	rowsWith := func(columns []string, is func(table.Value) bool) int {
		return shown.Filter(func(r table.Row) bool {
			return slices.ContainsFunc(columns, func(name string) bool { return is(r.Value(name)) })
		}).Len()
	}
	if n := rowsWith(columns, func(v table.Value) bool { return !v.IsNumber() }); n > 0 {
		notes = append(notes, fmt.Sprintf("Unknown values, in %s, are not drawn.", text.Plural(n, "row")))
	}
	if n := rowsWith(logged, func(v table.Value) bool { return v.Float() <= 0 }); n > 0 {
		notes = append(notes, fmt.Sprintf("Values of zero or less, in %s, have no place on a log axis.", text.Plural(n, "row")))
	}
	return model.Sentences(append(notes, t.Note)...)
}
