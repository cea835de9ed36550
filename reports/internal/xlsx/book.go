package xlsx

import (
	"io"
	"strings"
	"unicode/utf16"

	"github.com/xuri/excelize/v2"

	"github.com/rankbook/rankbook/internal/text"
	"github.com/rankbook/rankbook/reports/internal/content"
)

// book is a workbook being built. It keeps the first error, so that laying out
// a sheet need not check every call.
type book struct {
	file     *excelize.File
	settings content.Settings
	title    string // for the printed page's header
	paper    int
	styles   map[style]int
	sheets   int
	tabs     map[string]string // each sheet's colour
	// bodies writes the rows of each data sheet, by the name of its part.
	bodies map[string]func(io.Writer) error
	err    error
}

func newBook(settings content.Settings, synthetic bool) *book {
	const a4Paper, letterPaper = 9, 1
	b := &book{file: excelize.NewFile(), settings: settings, title: settings.Title, paper: a4Paper, styles: map[style]int{}, tabs: map[string]string{}}
	b.bodies = map[string]func(io.Writer) error{}
	if synthetic {
		b.title = "SYNTHETIC JOB: " + b.title
	}
	if settings.Letter {
		b.paper = letterPaper
	}
	return b
}

func (b *book) check(err error) {
	if b.err == nil {
		b.err = err
	}
}

// addSheet adds a sheet that prints one page wide, under the report's title, unless it is there already.
func (b *book) addSheet(name string) {
	if b.hasSheet(name) {
		return
	}
	if b.sheets++; b.sheets == 1 {
		b.check(b.file.SetSheetName(b.file.GetSheetName(0), name))
	} else {
		_, err := b.file.NewSheet(name)
		b.check(err)
	}
	b.setProperties(name)
	b.check(b.file.SetPageLayout(name, &excelize.PageLayoutOptions{
		Size: &b.paper, Orientation: new("landscape"), FitToWidth: new(1), FitToHeight: new(0),
	}))
	// In a page header an ampersand starts a code.
	title := strings.ReplaceAll(text.Truncate(text.Clean(b.title), 90), "&", "&&")
	b.check(b.file.SetHeaderFooter(name, &excelize.HeaderFooterOptions{
		OddHeader: "&L" + title + "&R&A", OddFooter: "&CPage &P of &N",
	}))
}

// printAcross spreads a sheet over more pages where one would shrink it past reading.
func (b *book) printAcross(sheet string, widths []float64) {
	const mostOnAPage = 260 // characters
	total := 0.0
	for _, width := range widths {
		total += width
	}
	b.check(b.file.SetPageLayout(sheet, &excelize.PageLayoutOptions{FitToWidth: new(1 + int(total/mostOnAPage))}))
}

// style is the look of a cell.
type style struct {
	format      string // Excel's number format
	bold, wrap  bool
	size        float64
	color, fill string
	align       string
	indent      int
	shrink      bool // the text gets smaller to fit
	ruled       bool // a thin line below
}

const (
	ink   = "1F2933"
	faint = "5F6B7A"
	navy  = "1F3A5F"
	alarm = "B3261E"
)

var (
	titleStyle   = style{bold: true, size: 16, color: navy}
	headingStyle = style{bold: true, size: 12, color: navy}
	headerStyle  = style{bold: true, wrap: true, align: "center", color: "FFFFFF", fill: navy}
	proseStyle   = style{wrap: true}
	noteStyle    = style{wrap: true, color: faint}
)

func (b *book) style(s style) int {
	if id, ok := b.styles[s]; ok {
		return id
	}
	spec := &excelize.Style{
		Font:      &excelize.Font{Family: "Calibri", Size: 11, Bold: s.bold, Color: ink},
		Alignment: &excelize.Alignment{Horizontal: s.align, Vertical: "top", WrapText: s.wrap, Indent: s.indent, ShrinkToFit: s.shrink},
	}
	if s.size > 0 {
		spec.Font.Size = s.size
	}
	if s.color != "" {
		spec.Font.Color = s.color
	}
	if s.fill != "" {
		spec.Fill = excelize.Fill{Type: "pattern", Pattern: 1, Color: []string{s.fill}}
	}
	if s.format != "" {
		spec.CustomNumFmt = &s.format
	}
	if s.ruled {
		spec.Border = []excelize.Border{{Type: "bottom", Color: "D9DEE4", Style: 1}}
	}
	id, err := b.file.NewStyle(spec)
	b.check(err)
	b.styles[s] = id
	return id
}

// cellName returns "B3" for column 2 and row 3.
func (b *book) cellName(column, row int) string {
	name, err := excelize.CoordinatesToCellName(column, row)
	b.check(err)
	return name
}

// reference returns an absolute reference to a block of cells, as in "'Rank tree'!$A$1:$A$9".
func (b *book) reference(sheet string, left, top, right, bottom int) string {
	from, err := excelize.CoordinatesToCellName(left, top, true)
	b.check(err)
	to, err := excelize.CoordinatesToCellName(right, bottom, true)
	b.check(err)
	if from == to {
		return "'" + sheet + "'!" + from
	}
	return "'" + sheet + "'!" + from + ":" + to
}

// cellText returns s as a cell can hold it. It is always stored as a string, never as a formula.
func cellText(s string) string {
	s = text.Clean(s)
	if len(s) > excelize.TotalCellChars && len(utf16.Encode([]rune(s))) > excelize.TotalCellChars {
		return text.Truncate(s, excelize.TotalCellChars/2)
	}
	return s
}
