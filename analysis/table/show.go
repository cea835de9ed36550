package table

import (
	"fmt"
	"html"
	"slices"
	"strings"

	"github.com/rankbook/rankbook/internal/notice"
	"github.com/rankbook/rankbook/internal/text"
)

const (
	shownRows = 40  // by String and HTML
	textWidth = 160 // the most cells that String gives one value
)

// String returns the title and the first rows as aligned text.
func (t *Table) String() string { return t.Text(shownRows) }

// Text returns the title and at most limit rows as aligned text.
func (t *Table) Text(limit int) string {
	var b strings.Builder
	if t.Title != "" {
		b.WriteString(text.Clean(t.Title) + "\n")
	}
	shown := t.Head(limit).ShortNames(nameWidth)
	if shown.Len() > 0 {
		shown.writeGrid(&b)
	}
	for _, line := range t.footnotes(shown) {
		b.WriteString(text.Clean(line) + "\n")
	}
	return strings.TrimSuffix(b.String(), "\n")
}

func (t *Table) writeGrid(b *strings.Builder) {
	lines := make([][]string, len(t.rows)+1)
	widths := make([]int, len(t.columns))
	for i := range lines {
		lines[i] = make([]string, len(t.columns))
		for c, column := range t.columns {
			cell := text.Clean(column.Title)
			if i > 0 {
				cell = text.Truncate(column.Unit.Format(t.rows[i-1][c]), textWidth)
			}
			lines[i][c], widths[c] = cell, max(widths[c], text.Width(cell))
		}
	}
	for _, line := range lines {
		for c, cell := range line {
			if pad := strings.Repeat(" ", widths[c]-text.Width(cell)); t.columns[c].Unit.numeric() {
				line[c] = pad + cell
			} else {
				line[c] = cell + pad
			}
		}
		b.WriteString(strings.TrimRight(strings.Join(line, "  "), " ") + "\n")
	}
}

// footnotes says what was not shown, what the dashes mean, and the table's note.
func (t *Table) footnotes(shown *Table) []string {
	var lines, reasons []string
	if hidden := t.Len() - shown.Len(); hidden > 0 {
		lines = append(lines, "… and "+text.Plural(hidden, "more row"))
	}
	for _, row := range shown.rows {
		for _, v := range row {
			if r := v.Reason(); r != "" && len(reasons) < 3 && !slices.Contains(reasons, r) {
				reasons = append(reasons, r)
			}
		}
	}
	if len(reasons) > 0 {
		lines = append(lines, text.Unknown+" is unknown: "+notice.Reword(strings.Join(reasons, "; ")))
	}
	if t.Note != "" {
		lines = append(lines, notice.Reword(t.Note))
	} else if t.Len() == 0 {
		lines = append(lines, "No rows.")
	}
	return lines
}

// HTML returns the first rows as a table for a notebook. Pointing at a heading
// shows the column's name and definition; at a cell, a name in full or the
// reason for a dash.
func (t *Table) HTML() string {
	var b strings.Builder
	shown := t.Head(shownRows).ShortNames(nameWidth)
	b.WriteString(`<div class="rankbook-table" style="overflow-x:auto">`)
	if t.Title != "" {
		fmt.Fprintf(&b, `<div><strong>%s</strong></div>`, escape(t.Title))
	}
	if shown.Len() > 0 {
		b.WriteString(`<table style="margin-left:0;table-layout:auto"><thead><tr>`)
		for _, c := range t.columns {
			help := strings.TrimSuffix(c.Name+": "+c.Help, ": ")
			fmt.Fprintf(&b, `<th style="%s" title="%s">%s</th>`, alignment(c.Unit), escape(help), escape(c.Title))
		}
		b.WriteString("</tr></thead><tbody>")
		for _, row := range shown.rows {
			b.WriteString("<tr>")
			for i, v := range row {
				writeCell(&b, t.columns[i].Unit, v)
			}
			b.WriteString("</tr>")
		}
		b.WriteString("</tbody></table>")
	}
	for _, line := range t.footnotes(shown) {
		fmt.Fprintf(&b, `<div><small>%s</small></div>`, escape(line))
	}
	b.WriteString("</div>")
	return b.String()
}

func writeCell(b *strings.Builder, unit Unit, v Value) {
	shown, hint := text.Truncate(unit.Format(v), 600), v.Reason()
	if v.Known() && !v.IsNumber() && shown != v.String() {
		hint = text.Truncate(v.String(), 2000)
	}
	fmt.Fprintf(b, `<td style="%s"`, alignment(unit))
	if hint != "" {
		fmt.Fprintf(b, ` title="%s"`, escape(hint))
	}
	fmt.Fprintf(b, ">%s</td>", escape(shown))
}

func alignment(u Unit) string {
	if u.numeric() {
		return "text-align:right;white-space:nowrap"
	}
	return "text-align:left"
}

func escape(s string) string { return html.EscapeString(text.Clean(s)) }
