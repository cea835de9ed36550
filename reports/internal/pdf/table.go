package pdf

import (
	"slices"
	"strings"

	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/internal/chart/palette"
	"github.com/rankbook/rankbook/internal/chart/svg"
	"github.com/rankbook/rankbook/internal/text"
)

const (
	rowHeight = 13.5
	cellGap   = 9.0
	// leastTable is the height under which a table is left out.
	leastTable = 30 + 4*rowHeight
)

// shortName is the width of a kernel's short name, in characters.
const shortName = 40

var headerFont = svg.Font{Size: 7.5, Bold: true, Color: palette.Muted}

// table draws a table under its title: at most limit rows, and fewer if the page ends.
func (c *column) table(t *table.Table, limit int) {
	if c.turn != nil {
		c.need(max(leastTable, c.heightOf(func(c *column) { c.table(t, limit) })+4))
	}
	if c.room() < leastTable {
		return
	}
	c.heading(t.Title)
	if t.Len() == 0 {
		c.text(t.Note, bodyFont, 3)
		return
	}
	shown := t.Head(limit).ShortNames(shortName)
	widths := c.columnWidths(shown)
	c.cells(t.Columns(), widths, headerFont, 2, func(i int) string { return t.Columns()[i].Title })
	c.skip(2)
	c.rule(palette.Muted)

	footnoteHeight := c.heightOf(func(c *column) { c.text(footnote(t, shown), noteFont, 3) })
	if fits := int((c.room() - footnoteHeight - 3) / rowHeight); fits < shown.Len() {
		shown = shown.Head(fits - 1) // the footnote may grow by a line
	}
	columns := t.Columns()
	for row := range shown.Rows() {
		top := c.y
		c.skip(1.5)
		c.cells(columns, widths, smallFont, 1, func(i int) string { return columns[i].Unit.Format(row.At(i)) })
		c.y = top + rowHeight
		c.rule(palette.Rule)
	}
	c.skip(3)
	c.text(footnote(t, shown), noteFont, 3)
}

func (c *column) cells(columns []table.Column, widths []float64, font svg.Font, lines int, cell func(i int) string) {
	offset := 0.0
	var strips []*column
	for i, column := range columns {
		if font.Align = svg.End; isWords(column) || i == 0 {
			font.Align = svg.Start
		}
		s := c.strip(offset, widths[i])
		s.text(cell(i), font, lines)
		strips = append(strips, s)
		offset += widths[i] + cellGap
	}
	c.continueBelow(strips...)
}

func isWords(c table.Column) bool { return c.Unit == table.Text || c.Unit == table.Name }

// columnWidths gives each column what its cells need. Too wide a table narrows
// its widest columns of words, never its figures; a narrow one spreads out.
func (c *column) columnWidths(t *table.Table) []float64 {
	columns := t.Columns()
	widths := make([]float64, len(columns))
	spare := c.w + cellGap
	for i, column := range columns {
		// A heading may take two lines.
		widths[i] = c.Width(column.Title, headerFont)
		for at, r := range column.Title {
			if r == ' ' {
				widths[i] = min(widths[i], max(c.Width(column.Title[:at], headerFont), c.Width(column.Title[at+1:], headerFont)))
			}
		}
		for row := range t.Rows() {
			widths[i] = max(widths[i], min(c.w, c.Width(column.Unit.Format(row.At(i)), smallFont)))
		}
		spare -= widths[i] + cellGap
	}
	for ; spare < 0; spare++ {
		widest := slices.IndexFunc(columns, isWords)
		for i, column := range columns {
			if isWords(column) && widths[i] > widths[widest] {
				widest = i
			}
		}
		if widest < 0 || widths[widest] < 30 {
			break
		}
		widths[widest]--
	}
	for i := range widths {
		widths[i] += spare / float64(len(widths))
	}
	return widths
}

// footnote says what the page had no room for, what the dashes mean, and the table's own note.
func footnote(whole, shown *table.Table) string {
	var parts, reasons []string
	if left := whole.Len() - shown.Len(); left > 0 {
		parts = append(parts, "The workbook has "+text.Plural(left, "more row")+".")
	}
	for row := range shown.Rows() {
		for i := range shown.Columns() {
			if reason := row.At(i).Reason(); reason != "" && len(reasons) < 2 && !slices.Contains(reasons, reason) {
				reasons = append(reasons, reason)
			}
		}
	}
	if len(reasons) > 0 {
		parts = append(parts, "A dash is unknown: "+strings.TrimSuffix(strings.Join(reasons, "; "), ".")+".")
	}
	return strings.TrimSpace(strings.Join(append(parts, whole.Note), " "))
}
