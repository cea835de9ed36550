package charts

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/internal/chart/model"
	"github.com/rankbook/rankbook/internal/chart/palette"
	"github.com/rankbook/rankbook/internal/text"
)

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

func holdsText(t *table.Table, name string) bool {
	for row := range t.Rows() {
		if v := row.Value(name); v.Known() && !v.IsNumber() {
			return true
		}
	}
	return false
}

func shortLabel(unit table.Unit, v table.Value) string {
	return text.Truncate(unit.Format(v), labelWidth)
}

// series is what is drawn in one colour: a column's values in some rows.
type series struct {
	category palette.Category
	column   table.Column
	rows     []int
}

// series returns one for each value column and, within that, for each colour.
func (r recipe) series(t *table.Table) []series {
	parts := []series{{rows: make([]int, t.Len())}}
	for i := range t.Len() {
		parts[0].rows[i] = i
	}
	if r.color != "" {
		parts = colors(t, column(t, r.color))
	}
	var all []series
	for _, name := range r.ys {
		for _, s := range parts {
			switch s.column = column(t, name); {
			case r.color == "":
				s.category.Key, s.category.Label = s.column.Name, text.Truncate(text.Clean(s.column.Title), labelWidth)
			case len(r.ys) > 1:
				s.category.Key, s.category.Label = name+" "+s.category.Key, text.Clean(s.column.Title)+", "+s.category.Label
			}
			all = append(all, s)
		}
	}
	// A category of time keeps the colour that it has in every report. A value
	// keeps its own label: an event of kind communication need not be exposed.
	mixed := r.color != "" && slices.ContainsFunc(all, func(s series) bool { return !isTime(s.category.Key) })
	for i := range all {
		c := &all[i].category
		switch known, ok := palette.Lookup(c.Key); {
		case r.color == "" && ok:
			*c = known
		case r.color == "":
			c.Key, c.Color = "", palette.Series(i) // the axis names it, so alone it needs no legend
		case mixed:
			c.Color = palette.Series(i)
		default:
			c.Color = known.Color
		}
	}
	return all
}

func isTime(key string) bool {
	_, ok := palette.Lookup(key)
	return ok
}

// colors divides the rows by a column's values, in rising order. The rarest
// are joined, since a reader cannot tell more colours apart than the palette has.
func colors(t *table.Table, by table.Column) []series {
	const most = 8
	rows := map[string][]int{}
	for i := range t.Len() {
		value := t.Row(i).Text(by.Name)
		rows[value] = append(rows[value], i)
	}
	var parts []series
	for row := range t.Group(by.Name).Aggregate().Sort(by.Name).ShortNames(labelWidth).Rows() {
		value, label := row.At(0), shortLabel(by.Unit, row.At(0))
		switch {
		case value.String() == "":
			label = "No " + by.Name
		case value.IsNumber():
			label = by.Title + " " + label
		}
		parts = append(parts, series{category: palette.Category{Key: cmp.Or(value.String(), "none"), Label: text.Clean(label)}, rows: rows[value.String()]})
	}
	if len(parts) <= most {
		return parts
	}
	slices.SortStableFunc(parts, func(a, b series) int { return len(b.rows) - len(a.rows) })
	rest := series{category: palette.Category{Key: "others", Label: text.Plural(len(parts)-most+1, "other")}}
	for _, p := range parts[most-1:] {
		rest.rows = append(rest.rows, p.rows...)
	}
	return append(parts[:most-1], rest)
}
