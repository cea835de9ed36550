package reports

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rankbook/rankbook/analysis"
	"github.com/rankbook/rankbook/analysis/plan"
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
	// show with it: "$" unless given. Without a price, the reports give no money.
	Price    float64
	Currency string

	// Plan fills in the capacity plan's inputs. Its price and currency serve where the two above are not set.
	Plan plan.Inputs
	// Calibration holds jobs that really ran on other devices. Each applies to the scenarios of its own.
	Calibration []*analysis.Job

	// Paper is "A4", the default, or "Letter".
	Paper string
	// Logo is the path of a PNG, JPEG or GIF picture for the PDF's first page.
	Logo string
	// Font is the path of a TrueType font for what the PDF's own font cannot
	// print, such as Chinese. Without it, one is looked for on the system.
	Font string
}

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
		Title: o.Title, Date: o.Date, Price: cmp.Or(o.Price, o.Plan.Price), Currency: cmp.Or(o.Currency, o.Plan.Currency),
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
	if err := o.inputs(s).Check(); err != nil {
		return s, err
	}
	return s, pdf.Check(s)
}

func (o Options) inputs(s content.Settings) plan.Inputs {
	in := o.Plan
	in.Price, in.Currency = s.Price, s.Currency
	if in.Start.IsZero() {
		in.Start = s.Date
	}
	return in
}

// content works out what the reports say. A capture that cannot be projected still gets them, without a plan.
func (o Options) content(ctx context.Context, job *analysis.Job, s content.Settings) (*content.Report, error) {
	if _, err := job.Project(plan.Target{}); err != nil {
		r := content.New(job, s)
		r.NoCapacity = fmt.Sprintf("There is no capacity plan: %v.", err)
		return r, nil
	}
	capacity, err := job.Capacity(ctx, content.WithOneOffs(job, o.inputs(s)), o.Calibration...)
	if err != nil {
		return nil, err
	}
	s.Price = capacity.Devices[0].Price.Value // it may have been given under the device's name
	r := content.New(job, s)
	r.Capacity = capacity
	if fixed, ok := r.InputsAfterFixes(); ok && (o.wants(PDF) || o.wants(HTML)) {
		r.Fixed, err = job.Capacity(ctx, fixed, o.Calibration...)
	}
	return r, err
}
