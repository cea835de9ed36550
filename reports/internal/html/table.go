package html

import (
	"cmp"
	"fmt"
	"html/template"
	"slices"
	"strconv"
	"strings"

	"github.com/rankbook/rankbook/analysis/table"
	jobchart "github.com/rankbook/rankbook/internal/chart/job"
	"github.com/rankbook/rankbook/internal/chart/model"
	"github.com/rankbook/rankbook/internal/chart/palette"
	"github.com/rankbook/rankbook/internal/text"
)

const (
	mostRows     = 4096
	longestText  = 4000 // of any name or sentence, in cells
	longestCell  = 200  // of what a cell shows before it is opened
	longestSmall = 40   // the same for small print
	wrapsFrom    = 22   // the width from which a column of text may wrap
)

// grid is a table and how to show it. The page's script sorts it, and narrows
// it to the chosen ranks if it has a column named rank.
type grid struct {
	*table.Table
	limit   int                    // of rows; 0 is mostRows
	search  bool                   // whether it has a search box, however short it is
	under   map[string]string      // columns to show in small print under another
	small   string                 // a column of names to show in small print
	whole   bool                   // whether to keep every rank's rows when some ranks are chosen
	bare    bool                   // whether to leave out the title
	caution string                 // what to know before reading it
	link    func(table.Row) string // nil, or what ties a row to a mark of a chart
}

func tabled(t *table.Table) markup { return grid{Table: t}.markup() }

// foldedTable returns a table that shows only its title until it is opened.
func foldedTable(t *table.Table) markup { return folded(t.Title, grid{Table: t, bare: true}.markup()) }

// foldedTable also keeps to the rows that the scope has room for.
func (s scope) foldedTable(t *table.Table) markup {
	return folded(t.Title, grid{Table: t, bare: true, limit: s.rows}.markup())
}

// only keeps those of the named columns that the table has.
func only(t *table.Table, columns ...string) *table.Table {
	return t.Select(slices.DeleteFunc(columns, func(name string) bool { return !t.Has(name) })...)
}

// shownColumn is a column that has something to show.
type shownColumn struct {
	table.Column
	at, under int // places in the table; under is -1 for none
	class     string
}

// shortName is the width of a kernel's short name, in characters.
const shortName = 56

func (g grid) markup() markup {
	if g.Len() == 0 && g.bare {
		return markup(`<p class="empty">` + escape(cmp.Or(g.Note, "There are no rows.")) + "</p>")
	}
	if g.Len() == 0 {
		return nothing(g.Title, cmp.Or(g.Note, "There are no rows."))
	}
	rows := g.Head(cmp.Or(g.limit, mostRows)).ShortNames(shortName)
	columns, unknown := g.columns(rows)
	var b strings.Builder
	b.WriteString(`<div class="table"><header>`)
	if !g.bare {
		b.WriteString("<h3>" + escape(g.Title) + "</h3>")
	}
	if g.search || rows.Len() > 40 {
		fmt.Fprintf(&b, `<input type="search" class="control needs-script" placeholder="Search" aria-label="Search: %s">`, escape(g.Title))
	}
	b.WriteString("</header>")
	if g.caution != "" {
		b.WriteString(`<p class="caution">` + escape(g.caution) + "</p>")
	}
	fmt.Fprintf(&b, `<div class="scroll"><table aria-label="%s"><thead><tr>`, escape(g.Title))
	for _, c := range columns {
		writeHeading(&b, c)
	}
	b.WriteString("</thead><tbody>")
	byRank := rows.Has("rank") && !g.whole
	for row := range rows.Rows() {
		switch {
		case byRank && row.Value("rank").IsNumber():
			fmt.Fprintf(&b, `<tr data-rank="%d">`, row.Int("rank"))
		case g.link != nil:
			b.WriteString(`<tr data-op="` + g.link(row) + `">`)
		default:
			b.WriteString("<tr>")
		}
		for _, c := range columns {
			writeCell(&b, c, row)
		}
	}
	b.WriteString(`</tbody></table></div><p class="note foot"><button class="control more" hidden></button><span class="status" role="status"></span> `)
	cut := ""
	if rows.Len() < g.Len() {
		cut = fmt.Sprintf("This table holds the first %s of %s.", text.Integer(int64(rows.Len())), text.Plural(g.Len(), "row"))
	}
	return markup(b.String() + escape(text.Truncate(model.Sentences(cut, g.Note, unknown), longestText)) + "</p></div>")
}

// columns leaves out those that are blank or unknown in every row, and returns a note that names the unknown ones.
func (g grid) columns(rows *table.Table) (shown []shownColumn, note string) {
	all := rows.Columns()
	var reasons []string
	unknown := map[string][]string{}
	for at, c := range all {
		width, known, reason := 0, false, ""
		for row := range rows.Rows() {
			switch v := row.At(at); {
			case !v.Known():
				reason = cmp.Or(reason, v.Reason())
			case v.IsNumber():
				known, width = true, max(width, 1)
			default:
				known, width = true, max(width, len(v.String()))
			}
		}
		if !known && !slices.Contains(reasons, reason) {
			reasons = append(reasons, reason)
		}
		if !known {
			unknown[reason] = append(unknown[reason], c.Title)
		}
		if width == 0 || g.isUnder(c.Name) {
			continue
		}
		column := shownColumn{Column: c, at: at, under: slices.IndexFunc(all, func(o table.Column) bool { return o.Name == g.under[c.Name] })}
		if c.Unit == table.Text || c.Unit == table.Name {
			if column.class = "t"; width >= wrapsFrom || column.under >= 0 {
				column.class = "w"
			}
			if c.Name == g.small {
				column.class = "s"
			}
		}
		shown = append(shown, column)
	}
	for i, reason := range reasons {
		reasons[i] = strings.Join(unknown[reason], ", ")
		if reason != "" {
			reasons[i] += " (" + reason + ")"
		}
	}
	if len(reasons) > 0 {
		note = "Unknown in every row: " + strings.Join(reasons, "; ") + "."
	}
	return shown, note
}

func (g grid) isUnder(name string) bool {
	for _, under := range g.under {
		if under == name {
			return true
		}
	}
	return false
}

func writeHeading(b *strings.Builder, c shownColumn) {
	b.WriteString(`<th scope="col"`)
	if c.class != "" {
		b.WriteString(` class="t"`)
	}
	b.WriteString("><button")
	if c.Help != "" {
		b.WriteString(` data-help="` + escape(c.Help) + `"`)
	}
	b.WriteString(">" + escape(c.Title) + "</button>")
}

// writeCell leaves the cell's end tag out, as HTML allows: a large report has a hundred thousand.
func writeCell(b *strings.Builder, c shownColumn, row table.Row) {
	v := row.At(c.at)
	b.WriteString("<td")
	if c.class != "" {
		b.WriteString(` class="` + c.class + `"`)
	} else if v.IsNumber() {
		b.WriteString(` data-v="` + sortKey(c.Unit, v) + `"`)
	}
	if reason := v.Reason(); reason != "" {
		b.WriteString(` data-help="Unknown: ` + escape(reason) + `"`)
	}
	b.WriteString(">")
	category, isCategory := palette.Category{}, false
	if c.Name == "bound" {
		category, isCategory = palette.Lookup(v.String())
	}
	switch {
	case c.Name == "rank" && v.IsNumber():
		fmt.Fprintf(b, `<a href="#/%s">%d</a>`, model.RankLink(int(v.Int())), v.Int())
	case isCategory:
		b.WriteString(string(key(category)) + escape(category.Label))
	case c.class == "s":
		writeText(b, c.Unit, v, longestSmall/2)
	default:
		writeText(b, c.Unit, v, longestCell)
	}
	if c.under >= 0 && row.At(c.under).String() != "" {
		b.WriteString(" <small>")
		writeText(b, table.Text, row.At(c.under), longestSmall)
		b.WriteString("</small>")
	}
}

// writeText writes a value as people read it, with a name that was shortened in reach.
func writeText(b *strings.Builder, unit table.Unit, v table.Value, width int) {
	if !v.Known() || v.IsNumber() {
		b.WriteString(template.HTMLEscapeString(unit.Format(v)))
		return
	}
	b.WriteString(openable(text.Truncate(unit.Format(v), width), v.String()))
}

// openable returns a name that, if it was shortened, opens to its full length and closes again.
func openable(shown, full string) string {
	if shown == text.Clean(full) {
		return escape(shown)
	}
	return `<span tabindex="0" data-full="` + escape(text.Truncate(full, longestText)) + `">` + escape(shown) + "</span>"
}

// sortKey is the value to one digit more than a cell shows, or whole where the cell shows it whole.
func sortKey(unit table.Unit, v table.Value) string {
	if unit == table.Index || unit == table.Count {
		return v.String()
	}
	return strings.Replace(strconv.FormatFloat(v.Float(), 'g', 4, 64), "e+", "e", 1)
}

// record shows a table of one row as a list of labelled figures.
func record(t *table.Table) markup {
	if t.Len() != 1 {
		return tabled(t)
	}
	var b strings.Builder
	b.WriteString("<h3>" + escape(t.Title) + `</h3><dl class="record">`)
	for i, c := range t.Columns() {
		if v := t.Row(0).At(i); !v.Known() || v.String() != "" {
			b.WriteString(string("<div><dt>" + defined(c.Title, c.Help) + "</dt><dd>" + figure(c.Unit, v) + "</dd></div>"))
		}
	}
	return markup(b.String() + `</dl><p class="note">` + escape(t.Note) + "</p>")
}

// figure returns a value, or a dash that gives its reason.
func figure(unit table.Unit, v table.Value) markup {
	if v.Reason() != "" {
		return defined(text.Unknown, "Unknown: "+v.Reason())
	}
	return markup(escape(text.Truncate(unit.Format(v), longestCell)))
}

// key returns a small square in a category's colour.
func key(c palette.Category) markup { return markup(`<i class="key k-` + c.Key + `"></i>`) }

// keyStyle returns the rules that give each category's class its colour.
func keyStyle() string {
	var b strings.Builder
	dark := palette.OnDark()
	all := append(palette.Bounds(), palette.Computing, palette.Hidden, palette.Transfer, palette.Wait)
	for use := jobchart.Idling; use <= jobchart.UsefulWork; use++ {
		all = append(all, use.Category())
	}
	for _, c := range all {
		fmt.Fprintf(&b, ".k-%s { --key: %s; }\n", c.Key, c.Color)
		if color, ok := dark[c.Color]; ok {
			fmt.Fprintf(&b, "@media screen { [data-theme=dark] .k-%s { --key: %s; } }\n", c.Key, color)
		}
	}
	return b.String()
}
