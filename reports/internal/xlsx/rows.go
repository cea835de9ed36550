package xlsx

import (
	"bufio"
	"context"
	"encoding/xml"
	"fmt"
	"io"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/xuri/excelize/v2"

	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/internal/text"
)

// addRows has a sheet's rows written below its heading when the workbook is packed. They do not
// go through excelize, with which the rows of 30,000 operators take longer than their analysis.
func (b *book) addRows(ctx context.Context, s dataSheet, fields []field) {
	r := &rows{book: b, dataSheet: s, fields: fields, looks: make([]style, len(fields)), styles: make([]int, len(fields))}
	// The workbook's styles are written first, so it must know them all by then.
	for n := range s.rows() {
		row := s.table.Row(n)
		for i := range fields {
			r.styleOf(row, i)
		}
	}
	for id, name := range b.file.GetSheetMap() {
		if name == s.name {
			b.bodies[fmt.Sprintf("xl/worksheets/sheet%d.xml", id)] = func(w io.Writer) error { return r.write(ctx, w) }
		}
	}
}

type rows struct {
	dataSheet
	book   *book
	fields []field
	// looks and styles are those of each column's latest cell, which the next nearly always shares.
	looks  []style
	styles []int
}

func (r *rows) styleOf(row table.Row, i int) int {
	f := &r.fields[i]
	look, isText := lookOf(f.Unit, row.At(f.source))
	look.wrap = isText && r.wrapped
	if r.level != nil && f.Name == r.indented {
		look.indent += r.outline(row)
	}
	if look != r.looks[i] {
		r.looks[i], r.styles[i] = look, r.book.style(look)
	}
	return r.styles[i]
}

func (r *rows) outline(row table.Row) int {
	const deepest = 7 // Excel's limit
	return min(r.level(row), deepest)
}

func (r *rows) write(ctx context.Context, out io.Writer) error {
	w := bufio.NewWriterSize(out, 64<<10) // it keeps the first error
	openings := make([]string, len(r.fields))
	for i := range openings {
		letters, _ := excelize.ColumnNumberToName(i + 1) // the heading got through
		openings[i] = `<c r="` + letters
	}
	var line []byte
	for n := 0; n < r.rows() && ctx.Err() == nil; n++ {
		row, number, height := r.table.Row(n), strconv.Itoa(n+2), 0
		line = line[:0]
		for i, f := range r.fields {
			line = append(append(append(line, openings[i]...), number...), `" s="`...)
			line = strconv.AppendInt(line, int64(r.styleOf(row, i)), 10)
			switch v := valueOf(f.Unit, row.At(f.source)).(type) {
			case float64:
				line = appendNumber(line, v)
			case string:
				if line = appendText(line, v); r.wrapped {
					height = max(height, min(300, 15*(1+text.Width(v)/(widestColumn-6))))
				}
			}
		}
		fmt.Fprintf(w, `<row r="%s"`, number)
		if height > 0 {
			fmt.Fprintf(w, ` ht="%d" customHeight="1"`, height)
		}
		if r.level != nil && r.outline(row) > 0 {
			fmt.Fprintf(w, ` outlineLevel="%d"`, r.outline(row))
		}
		fmt.Fprintf(w, ">%s</row>", line)
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	return w.Flush()
}

func appendNumber(cell []byte, v float64) []byte {
	if math.IsNaN(v) || math.IsInf(v, 0) {
		return appendText(cell, text.Unknown)
	}
	return append(strconv.AppendFloat(append(cell, `"><v>`...), v, 'f', -1, 64), "</v></c>"...)
}

// characterCode matches what a spreadsheet would read as the code of a character, unless its underscore is written as one.
var characterCode = regexp.MustCompile(`_(x[0-9A-Fa-f]{4})`)

func appendText(cell []byte, s string) []byte {
	if strings.Contains(s, "_x") {
		s = characterCode.ReplaceAllString(s, "_x005F_$1")
	}
	if strings.ContainsFunc(s, func(r rune) bool { return r == '&' || r == '<' || r == '>' || r >= '\uFFFE' }) {
		var escaped strings.Builder
		_ = xml.EscapeText(&escaped, []byte(s)) // writing to memory cannot fail
		s = escaped.String()
	}
	return append(append(append(cell, `" t="inlineStr"><is><t xml:space="preserve">`...), s...), "</t></is></c>"...)
}
