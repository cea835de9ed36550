package reports

import (
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rankbook/rankbook/reports/internal/content"
	"github.com/rankbook/rankbook/reports/internal/pdf"
)

// Format is a kind of report.
type Format string

// The formats.
const (
	HTML Format = "html"
	PDF  Format = "pdf"
	XLSX Format = "xlsx"
	CSV  Format = "csv" // the workbook's tables, one file each
)

// Options says which reports to write, and how. The zero value writes HTML, PDF and Excel.
type Options struct {
	Formats []Format
	// Title defaults to one made from the name of the job's folder.
	Title string
	// Date defaults to the environment's SOURCE_DATE_EPOCH, or else to now.
	// With a fixed date, the same job gives the same bytes.
	Date time.Time

	// Price is that of one device for one hour, and Currency a symbol or code to
	// show with it. Without a price, the reports give no money.
	Price    float64
	Currency string

	// Paper is "A4", the default, or "Letter".
	Paper string
	// Logo is the path of a PNG, JPEG or GIF picture for the PDF's first page.
	Logo string
	// Font is the path of a TrueType font for what the PDF's own font cannot
	// print, such as Chinese. Without it, one is looked for on the system.
	Font string
}

var errNoComparisonPDF = errors.New("a comparison has no PDF; choose from html, xlsx and csv")

// Check returns the error that Write would give for these options, so that a
// mistake shows before a long load.
func (o Options) Check() error {
	_, err := o.settings()
	return err
}

func (o Options) wants(f Format) bool {
	return slices.Contains(o.Formats, f) || len(o.Formats) == 0 && f != CSV
}

func (o Options) settings() (content.Settings, error) {
	s := content.Settings{
		Title: o.Title, Date: o.Date, Price: o.Price, Currency: o.Currency,
		Letter: strings.EqualFold(o.Paper, "letter"), Logo: o.Logo, Font: o.Font,
	}
	for _, f := range o.Formats {
		if !slices.Contains([]Format{HTML, PDF, XLSX, CSV}, f) {
			return s, fmt.Errorf("there is no report format %q; choose from html, pdf, xlsx and csv", f)
		}
	}
	if o.Paper != "" && !s.Letter && !strings.EqualFold(o.Paper, "a4") {
		return s, fmt.Errorf("there is no paper size %q; choose A4 or Letter", o.Paper)
	}
	if o.Price < 0 || math.IsNaN(o.Price) || math.IsInf(o.Price, 0) {
		return s, fmt.Errorf("a price of %v is not possible; give what one device costs for an hour", o.Price)
	}
	if s.Date.IsZero() {
		s.Date = time.Now()
		if epoch := os.Getenv("SOURCE_DATE_EPOCH"); epoch != "" {
			seconds, err := strconv.ParseInt(epoch, 10, 64)
			if err != nil {
				return s, fmt.Errorf("SOURCE_DATE_EPOCH is %q; set it to the seconds since 1970, or unset it", epoch)
			}
			s.Date = time.Unix(seconds, 0).UTC()
		}
	}
	return s, pdf.Check(s)
}
