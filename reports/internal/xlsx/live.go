package xlsx

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/xuri/excelize/v2"
)

// liveSheet is a sheet with formulas. Its cells are placed in the order in which
// they depend on each other, and are written out at the end.
type liveSheet struct {
	*book
	name    string
	widths  []float64
	rows    map[int][]any
	heights map[int]float64
	merged  [][2]string
	panes   *excelize.Panes
}

func (b *book) addLive(name string, widths ...float64) *liveSheet {
	return &liveSheet{book: b, name: name, widths: widths, rows: map[int][]any{}, heights: map[int]float64{}}
}

// constant is a value that is stored without a formula.
func constant(v any) expr { return expr{value: v} }

// put places a cell, and returns a reference to it.
func (s *liveSheet) put(column, row int, e expr, look style) expr {
	switch v := e.value.(type) {
	case string:
		e.value = cellText(v)
	case float64:
		if math.IsNaN(v) || math.IsInf(v, 0) {
			s.check(fmt.Errorf("cell %s of the sheet %s works out as %v", s.cellName(column, row), s.name, v))
		}
	}
	if s.rows[row] == nil {
		s.rows[row] = make([]any, len(s.widths))
	}
	formula := strings.ReplaceAll(e.formula, "'"+s.name+"'!", "")
	s.rows[row][column-1] = excelize.Cell{Value: e.value, Formula: formula, StyleID: s.style(look)}
	return expr{formula: s.reference(s.name, column, row, column, row), value: e.value}
}

// spread places a cell over several columns, in a row high enough for its text or for so many characters.
func (s *liveSheet) spread(left, right, row int, e expr, look style, characters int) expr {
	for column := left + 1; column <= right; column++ {
		s.put(column, row, constant(nil), look)
	}
	s.merged = append(s.merged, [2]string{s.cellName(left, row), s.cellName(right, row)})
	words, _ := e.value.(string)
	words += strings.Repeat(" ", max(0, characters-len(words)))
	height := (&proseSheet{widths: s.widths}).heightOf(words, look, left, right-left+1)
	s.heights[row] = min(max(s.heights[row], height), excelize.MaxRowHeight)
	return s.put(left, row, e, look)
}

// column returns a reference to cells that have been placed one above another.
func (s *liveSheet) column(column, top, bottom int) expr {
	cells := make([]any, 0, bottom-top+1)
	for row := top; row <= bottom; row++ {
		cell, _ := s.rows[row][column-1].(excelize.Cell)
		cells = append(cells, cell.Value)
	}
	return expr{formula: s.reference(s.name, column, top, column, bottom), value: cells}
}

// named gives a reference a name, by which formulas and other programs then find it.
func (b *book) named(name string, reference expr) expr {
	b.check(b.file.SetDefinedName(&excelize.DefinedName{Name: name, RefersTo: reference.formula}))
	return expr{formula: name, value: reference.value}
}

// highlight colours the cells for which a formula, written for the first of them, holds.
func (s *liveSheet) highlight(cells, formula string, look *excelize.Style) {
	id, err := s.file.NewConditionalStyle(look)
	s.check(err)
	s.check(s.file.SetConditionalFormat(s.name, cells, []excelize.ConditionalFormatOptions{{Type: "formula", Criteria: formula, Format: &id}}))
}

// flush writes the cells. Only a stream lets excelize store a formula with a numeric result.
func (s *liveSheet) flush() {
	rows := slices.Sorted(maps.Keys(s.rows))
	s.check(s.file.SetSheetDimension(s.name, "A1:"+s.cellName(len(s.widths), rows[len(rows)-1])))
	stream, err := s.file.NewStreamWriter(s.name)
	if s.check(err); s.err != nil {
		return
	}
	if s.panes != nil {
		s.check(stream.SetPanes(s.panes))
	}
	for i, width := range slices.Backward(s.widths) {
		s.check(stream.SetColWidth(i+1, i+1, width))
	}
	for _, row := range rows {
		s.check(stream.SetRow(s.cellName(1, row), s.rows[row], excelize.RowOpts{Height: max(16, s.heights[row])}))
	}
	for _, cells := range s.merged {
		s.check(stream.MergeCell(cells[0], cells[1]))
	}
	s.check(stream.Flush())
}
