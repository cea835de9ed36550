package xlsx

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/xuri/excelize/v2"

	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/internal/text"
)

// dataSheet is a table on a sheet of its own, with its headings in row 1 so
// that filters, pivot tables and other programs read it as it is.
type dataSheet struct {
	name  string
	table *table.Table
	// shaded names the columns that get a colour scale.
	shaded []string
	// oneScale says that they are parts of one whole: on scales of their own, the smallest would look as dark as the largest.
	oneScale bool
	// wrapped says that the cells hold sentences, which wrap.
	wrapped bool
	// level gives a row's depth in an outline that folds, and indented names the column that shows it.
	level    func(table.Row) int
	indented string
	// chart draws beside the table.
	chart func(*book, dataSheet) *excelize.Chart
}

// field is a column of the sheet and the table's column that fills it.
type field struct {
	table.Column
	source int
}

// fields lists the table's columns, then in full each that holds shortened names.
func (s dataSheet) fields() []field {
	var fields, full []field
	for i, c := range s.table.Columns() {
		fields = append(fields, field{c, i})
		if c.Unit == table.Name {
			full = append(full, field{table.Column{Title: c.Title + " in full", Help: "The name as the profiler recorded it."}, i})
		}
	}
	return append(fields, full...)
}

// rows returns how many rows Excel has room for, below the headings and above a line that says so.
func (s dataSheet) rows() int { return min(s.table.Len(), excelize.TotalRows-2) }

// column returns the sheet's number for the named column, or 0.
func (s dataSheet) column(name string) int {
	return 1 + slices.IndexFunc(s.table.Columns(), func(c table.Column) bool { return c.Name == name })
}

// values returns a reference to the named column's cells.
func (s dataSheet) values(b *book, name string) string {
	return b.reference(s.name, s.column(name), 2, s.column(name), s.rows()+1)
}

func (b *book) writeData(ctx context.Context, s dataSheet) {
	b.addSheet(s.name)
	fields := s.fields()
	if s.rows() > 0 {
		b.decorate(s, len(fields))
	}
	widths := make([]float64, len(fields))
	for i, f := range fields {
		widths[i] = s.width(f)
	}
	b.printAcross(s.name, widths)
	b.check(b.file.SetSheetDimension(s.name, "A1:"+b.cellName(len(fields), s.rows()+2)))
	stream, err := b.file.NewStreamWriter(s.name)
	if b.check(err); b.err != nil {
		return
	}
	b.check(stream.SetPanes(&excelize.Panes{Freeze: true, XSplit: 1, YSplit: 1, TopLeftCell: "B2", ActivePane: "bottomRight"}))
	cells := make([]any, len(fields))
	for i, f := range slices.Backward(fields) { // excelize lists the widths last first
		b.check(stream.SetColWidth(i+1, i+1, widths[i]))
		cells[i] = excelize.Cell{Value: heading(f.Column), StyleID: b.style(headerStyle)}
	}
	b.check(stream.SetRow("A1", cells, excelize.RowOpts{Height: 48}))
	b.addRows(ctx, s, fields)
	if closing := s.closingLine(); closing != "" {
		b.check(stream.SetRow(b.cellName(1, s.rows()+2), []any{cellText(closing)}))
	}
	b.check(stream.Flush())
}

func (s dataSheet) closingLine() string {
	switch left := s.table.Len() - s.rows(); {
	case left > 0:
		return fmt.Sprintf("Excel has no room for %s; --format csv writes them all.", text.Plural(left, "more row"))
	case s.table.Len() == 0:
		return strings.TrimSpace("No rows. " + s.table.Note)
	}
	return ""
}

// decorate adds what must be on a sheet before its rows are streamed.
func (b *book) decorate(s dataSheet, columns int) {
	last := s.rows() + 1
	b.check(b.file.AutoFilter(s.name, "A1:"+b.cellName(columns, last), nil))
	b.setProperties(s.name) // adding a filter clears them
	b.check(b.file.SetDefinedName(&excelize.DefinedName{
		Name: "_xlnm.Print_Titles", RefersTo: "'" + s.name + "'!$A:$A,'" + s.name + "'!$1:$1", Scope: s.name,
	}))
	var scales []string
	for _, name := range s.shaded {
		c := s.column(name)
		scales = append(scales, b.cellName(c, 2)+":"+b.cellName(c, last))
	}
	if s.oneScale {
		scales = []string{strings.Join(scales, " ")}
	}
	for _, cells := range scales {
		// The scale starts at zero, or equal figures would look as far apart as any.
		b.check(b.file.SetConditionalFormat(s.name, cells, []excelize.ConditionalFormatOptions{{
			Type: "2_color_scale", Criteria: "=", MinType: "num", MinValue: "0", MaxType: "max", MinColor: "#FFFFFF", MaxColor: "#9DC3E6",
		}}))
	}
	if s.chart != nil {
		b.check(b.file.AddChart(s.name, b.cellName(columns+2, 2), s.chart(b, s)))
	}
}

const widestColumn = 60

// width returns a column's width in characters, judged from its heading and first rows.
func (s dataSheet) width(f field) float64 {
	const filterButton, sampled = 4, 200
	width := max(6, text.Width(heading(f.Column))/3+filterButton)
	for word := range strings.FieldsSeq(heading(f.Column)) {
		width = max(width, text.Width(word)+filterButton)
	}
	m, lowest, highest, numbers := measureOf(f.Unit), 0.0, 0.0, false
	for n := range s.table.Len() {
		switch v := s.table.Row(n).At(f.source); {
		case v.IsNumber() && m.format != "":
			// A number too wide for its column shows as ###, so every row counts.
			lowest, highest, numbers = min(lowest, v.Float()), max(highest, v.Float()), true
		case n < sampled:
			value, _ := cellOf(f.Unit, v)
			width = max(width, min(widestColumn, text.Width(fmt.Sprint(value))+3))
		}
	}
	if numbers {
		width = max(width, len(text.Integer(int64(lowest/m.divisor)))+6, len(text.Integer(int64(highest/m.divisor)))+6)
	}
	if f.Name == s.indented && s.level != nil {
		width += 8
	}
	return float64(width)
}
