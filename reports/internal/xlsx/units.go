package xlsx

import (
	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/internal/text"
)

// measure is how a unit appears in a sheet: one scale for the whole column,
// named in its heading, so that cells stay plain numbers to filter and add.
type measure struct {
	label   string
	divisor float64
	format  string
}

var measures = [...]measure{
	table.Index:     {"", 1, "0"},
	table.Count:     {"", 1, "#,##0"},
	table.Duration:  {"ms", 1e6, "#,##0.000"},
	table.Share:     {"", 1, "0.0%"},
	table.Number:    {"", 1, "#,##0.00"},
	table.Bytes:     {"MiB", 1 << 20, "#,##0.000"},
	table.Flops:     {"GFLOP", 1e9, "#,##0.000"},
	table.ByteRate:  {"GB/s", 1e9, "#,##0.0"},
	table.FlopRate:  {"TFLOP/s", 1e12, "#,##0.00"},
	table.Intensity: {"FLOP/B", 1, "#,##0.00"},
}

// measureOf returns no format for a unit of text.
func measureOf(unit table.Unit) measure {
	if int(unit) >= len(measures) {
		return measure{}
	}
	return measures[unit]
}

// heading returns a column's title with its unit.
func heading(c table.Column) string {
	if label := measureOf(c.Unit).label; label != "" {
		return c.Title + " (" + label + ")"
	}
	return c.Title
}

// cellOf returns what a cell holds for a value, and how it looks.
func cellOf(unit table.Unit, v table.Value) (any, style) {
	look, _ := lookOf(unit, v)
	return valueOf(unit, v), look
}

func lookOf(unit table.Unit, v table.Value) (s style, isText bool) {
	s = style{align: "left", indent: 1}
	m := measureOf(unit)
	if m.format != "" {
		s = style{format: m.format, align: "right"}
	}
	if !v.Known() {
		s.color = faint
	}
	return s, m.format == "" || !v.Known() || !v.IsNumber()
}

// valueOf returns a float64 or a string.
func valueOf(unit table.Unit, v table.Value) any {
	switch m := measureOf(unit); {
	case !v.Known():
		return text.Unknown
	case m.format != "" && v.IsNumber():
		return v.Float() / m.divisor
	case unit == table.Name:
		return unit.Format(v)
	}
	return cellText(v.String())
}
