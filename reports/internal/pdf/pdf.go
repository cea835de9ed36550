// Package pdf lays out the report for a manager: a first page that stands
// alone, then one short section for each question. Sections follow on from each
// other, and none adds more than a page, so the report never has more than eight.
//
// It is the only package that imports gofpdf.
package pdf

import (
	"context"
	"fmt"
	"io"
	"math"

	"github.com/jung-kurt/gofpdf"

	"github.com/rankbook/rankbook/internal/chart/palette"
	"github.com/rankbook/rankbook/internal/chart/svg"
	"github.com/rankbook/rankbook/internal/text"
	"github.com/rankbook/rankbook/internal/version"
	"github.com/rankbook/rankbook/reports/internal/content"
)

const (
	margin       = 46.0
	footerHeight = 44.0
	sectionGap   = 24.0
)

// document is a report being laid out.
type document struct {
	*content.Report
	pdf     *gofpdf.Fpdf
	setter  *typesetter
	logo    *gofpdf.ImageInfoType
	brevity brevity
}

// Check reports what is wrong with the logo or the font, so that a caller can find out before any long work.
func Check(settings content.Settings) error {
	_, err := newDocument(&content.Report{Settings: settings})
	return err
}

// Write writes the report. It returns a warning if some text could not be printed.
func Write(ctx context.Context, w io.Writer, r *content.Report) (warnings []string, err error) {
	return write(w, r, func(d *document, page *column) error {
		d.bookmark("Summary", page)
		d.frontPage(page)
		page.y = page.bottom
		for _, s := range d.sections() {
			if err := ctx.Err(); err != nil {
				return err
			}
			d.addSection(page, s)
		}
		return nil
	})
}

// write makes a document, has draw fill it from its first page on, and writes it.
func write(w io.Writer, r *content.Report, draw func(*document, *column) error) (warnings []string, err error) {
	// gofpdf trusts the insides of a font, and indexes past the end of a damaged one.
	defer func() {
		if r.Font == "" {
			return
		}
		if cause := recover(); cause != nil {
			err = fmt.Errorf("cannot use the font %s: %v; give another", r.Font, cause)
		}
	}()
	d, err := newDocument(r)
	if err != nil {
		return nil, err
	}
	if err := draw(d, d.addPage()); err != nil {
		return nil, err
	}
	d.footers()
	if c := d.setter.unprintable; c != 0 {
		warnings = append(warnings, fmt.Sprintf(
			"no font here has %q, so the PDF shows such characters by number; give --font a TrueType font that has them, such as WenQuanYi Micro Hei", c))
	}
	return warnings, d.pdf.Output(w)
}

// addSection begins a section on this page if its title and first block fit. It may turn the page once.
func (d *document) addSection(page *column, s section) {
	draw := func(c *column) {
		c.text(s.title, sectionFont, 1)
		c.skip(2)
		c.text(s.intro, bodyFont, 4)
		c.skip(6)
		s.draw(c)
	}
	page.skip(sectionGap)
	opening := math.Inf(1)
	whole := page.heightOf(func(c *column) {
		c.turn = func(c *column, height float64) { opening = min(opening, c.y-page.y+height) }
		draw(c)
	})
	page.turn = func(c *column, height float64) {
		if height > c.room() {
			*c = *d.addPage()
		}
	}
	page.need(min(opening, whole))
	d.bookmark(s.title, page)
	draw(page)
}

func newDocument(r *content.Report) (*document, error) {
	paper := "A4"
	if r.Letter {
		paper = "Letter"
	}
	d := &document{Report: r, pdf: gofpdf.New("P", "pt", paper, "")}
	d.pdf.SetAutoPageBreak(false, 0)
	// With sorted catalogues and fixed dates, the same report is the same bytes.
	d.pdf.SetCatalogSort(true)
	d.pdf.SetCreationDate(r.Date)
	d.pdf.SetModificationDate(r.Date)
	d.pdf.SetTitle(basicPlane(text.Truncate(text.Clean(r.Title), 200)), true)
	d.pdf.SetCreator("rankbook "+version.Number, true)
	var err error
	if d.setter, err = newTypesetter(d.pdf, r.Font); err != nil {
		return nil, err
	}
	if r.Logo != "" {
		d.logo, err = registerLogo(d.pdf, r.Logo)
	}
	return d, err
}

func (d *document) addPage() *column {
	d.pdf.AddPage()
	width, height := d.pdf.GetPageSize()
	return &column{Canvas: surface{d.setter}, setter: d.setter, x: margin, y: margin, w: width - 2*margin, bottom: height - footerHeight}
}

func (d *document) bookmark(title string, at *column) {
	// gofpdf encodes a bookmark to suit the current font.
	d.setter.use(d.setter.regular, bodyFont.Size)
	d.pdf.Bookmark(title, 0, at.y-10)
}

func (d *document) footers() {
	width, height := d.pdf.GetPageSize()
	s, y, pages := surface{d.setter}, height-26, d.pdf.PageCount()
	for page := 1; page <= pages; page++ {
		d.pdf.SetPage(page)
		left, font := d.Title, svg.Font{Size: 7.5, Color: palette.Muted}
		if d.Synthetic {
			left = "SYNTHETIC JOB · " + left
		}
		s.Text(svg.Point{X: margin, Y: y}, d.setter.fit(left, width-2*margin-130, font.Size, false), font)
		font.Align = svg.End
		s.Text(svg.Point{X: width - margin, Y: y}, fmt.Sprintf("rankbook %s · page %d of %d", version.Number, page, pages), font)
	}
}
