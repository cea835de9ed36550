package xlsx

import (
	"math"

	"github.com/xuri/excelize/v2"

	"github.com/rankbook/rankbook/internal/text"
)

// proseSheet is a sheet that is read from top to bottom, like a page.
type proseSheet struct {
	*book
	name   string
	widths []float64
	row    int // the last one written
}

// cell is a value and its look. It spreads over span columns, or one.
type cell struct {
	value any
	style style
	span  int
}

func (b *book) addProse(name string, widths ...float64) *proseSheet {
	b.addSheet(name)
	b.check(b.file.SetSheetView(name, 0, &excelize.ViewOptions{ShowGridLines: new(false)}))
	for i, width := range widths {
		column, err := excelize.ColumnNumberToName(i + 1)
		b.check(err)
		b.check(b.file.SetColWidth(name, column, column, width))
	}
	return &proseSheet{book: b, name: name, widths: widths}
}

// line writes the next row, as high as its wrapped text needs: spreadsheets do
// not work that out for merged cells.
func (s *proseSheet) line(cells ...cell) {
	s.row++
	column, height := 1, 16.0
	for _, c := range cells {
		span := max(1, c.span)
		from, to := s.cellName(column, s.row), s.cellName(column+span-1, s.row)
		if words, ok := c.value.(string); ok {
			c.value = cellText(words)
			height = max(height, s.heightOf(words, c.style, column, span))
		}
		s.check(s.file.SetCellValue(s.name, from, c.value))
		s.check(s.file.SetCellStyle(s.name, from, to, s.style(c.style)))
		if span > 1 {
			s.check(s.file.MergeCell(s.name, from, to))
		}
		column += span
	}
	s.check(s.file.SetSheetDimension(s.name, "A1:"+s.cellName(len(s.widths), s.row)))
	s.check(s.file.SetRowHeight(s.name, s.row, min(height, excelize.MaxRowHeight)))
}

func (s *proseSheet) heightOf(words string, look style, column, span int) float64 {
	size, lines := max(look.size, 11), 1.0
	if look.wrap {
		room := 0.0
		for _, width := range s.widths[column-1 : column-1+span] {
			room += width
		}
		lines = math.Ceil(float64(text.Width(words)) * 1.05 * size / 11 / room)
	}
	return lines*size*1.36 + 2
}

// across writes text over the sheet's whole width.
func (s *proseSheet) across(words string, look style) {
	s.line(cell{words, look, len(s.widths)})
}

// section leaves a gap and writes a heading.
func (s *proseSheet) section(title string) {
	s.row++
	s.across(title, headingStyle)
}

// header writes column headings.
func (s *proseSheet) header(titles ...string) {
	cells := make([]cell, len(titles))
	for i, title := range titles {
		cells[i] = cell{value: title, style: headerStyle}
	}
	s.line(cells...)
}
