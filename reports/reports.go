// Package reports writes a job's reports: an HTML page for an engineer, a PDF
// for a manager and an Excel workbook for a planner.
//
//	reports.Write(ctx, job, "out")
//
// All three give the same figures. Each file is written whole or not at all.
package reports

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"html/template"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/rankbook/rankbook/analysis"
	"github.com/rankbook/rankbook/analysis/diagnose"
	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/internal/atomicfile"
	"github.com/rankbook/rankbook/internal/parallel"
	"github.com/rankbook/rankbook/internal/progress"
	"github.com/rankbook/rankbook/internal/text"
	"github.com/rankbook/rankbook/reports/internal/content"
	"github.com/rankbook/rankbook/reports/internal/html"
	"github.com/rankbook/rankbook/reports/internal/pdf"
	"github.com/rankbook/rankbook/reports/internal/xlsx"
)

// Written says what was written.
type Written struct {
	Files []string
	// Warnings is about the files, such as text that no font could print. The job has its own.
	Warnings []string
}

func (w Written) String() string {
	var lines []string
	for _, file := range w.Files {
		lines = append(lines, "wrote "+text.Clean(file))
	}
	for _, warning := range w.Warnings {
		lines = append(lines, "warning: "+warning)
	}
	return strings.Join(lines, "\n")
}

// HTML returns a link to each file, for a notebook. Jupyter resolves links from the notebook's folder.
func (w Written) HTML() string {
	var b strings.Builder
	for _, file := range w.Files {
		target := file
		if absolute, err := filepath.Abs(file); err == nil {
			if relative, err := filepath.Rel(os.Getenv("RANKBOOK_NOTEBOOK_DIR"), absolute); err == nil {
				target = relative
			}
		}
		link := url.URL{Path: filepath.ToSlash(target)}
		fmt.Fprintf(&b, `<div>wrote <a href="%s" target="_blank">%s</a></div>`, template.HTMLEscapeString(link.String()), template.HTMLEscapeString(text.Clean(file)))
	}
	for _, warning := range w.Warnings {
		b.WriteString("<div>warning: " + template.HTMLEscapeString(text.Clean(warning)) + "</div>")
	}
	return b.String()
}

// Write writes report.html, report.pdf and report.xlsx in dir, which is made if need be.
func Write(ctx context.Context, job *analysis.Job, dir string) (Written, error) {
	return Options{}.Write(ctx, job, dir)
}

// Write writes the chosen reports in dir, which is made if need be.
func (o Options) Write(ctx context.Context, job *analysis.Job, dir string) (Written, error) {
	settings, err := o.settings()
	if err != nil {
		return Written{}, err
	}
	r, err := o.content(ctx, job, settings)
	if err != nil {
		return Written{}, err
	}
	var files []file
	var warnings []string
	if o.wants(HTML) {
		files = append(files, file{"report.html", func(w io.Writer) error { return html.Write(ctx, w, r) }})
	}
	if o.wants(PDF) {
		files = append(files, file{"report.pdf", func(w io.Writer) (err error) {
			warnings, err = pdf.Write(ctx, w, r)
			return err
		}})
	}
	if o.wants(XLSX) {
		files = append(files, file{"report.xlsx", func(w io.Writer) error { return xlsx.Write(ctx, w, r) }})
	}
	if o.wants(CSV) {
		files = append(files, csvFiles(r.AllSheets())...)
	}
	paths, err := writeFiles(protecting(ctx, job), dir, files)
	return Written{paths, warnings}, err
}

// WriteComparison writes compare.html, compare.pdf and compare.xlsx in dir, which is made if need be.
func WriteComparison(ctx context.Context, comparison *diagnose.Comparison, dir string) (Written, error) {
	return Options{}.WriteComparison(ctx, comparison, dir)
}

// WriteComparison writes the chosen reports of a comparison in dir.
func (o Options) WriteComparison(ctx context.Context, comparison *diagnose.Comparison, dir string) (Written, error) {
	settings, err := o.settings()
	if err != nil {
		return Written{}, err
	}
	c := content.NewComparison(comparison, settings)
	var files []file
	if o.wants(HTML) {
		files = append(files, file{"compare.html", func(w io.Writer) error { return html.WriteComparison(ctx, w, c) }})
	}
	var warnings []string
	if o.wants(PDF) {
		files = append(files, file{"compare.pdf", func(w io.Writer) (err error) {
			warnings, err = pdf.WriteComparison(ctx, w, c)
			return err
		}})
	}
	if o.wants(XLSX) {
		files = append(files, file{"compare.xlsx", func(w io.Writer) error { return xlsx.WriteComparison(ctx, w, c) }})
	}
	if o.wants(CSV) {
		files = append(files, csvFiles(c.Sheets())...)
	}
	paths, err := writeFiles(ctx, dir, files)
	return Written{paths, warnings}, err
}

// WriteRuns writes compare.html and compare.csv in dir, for the table of load.CompareRuns or analysis.CompareRuns.
func WriteRuns(ctx context.Context, runs *table.Table, dir string) (Written, error) {
	settings, err := Options{}.settings()
	if err != nil {
		return Written{}, err
	}
	if runs.Len() == 0 || slices.ContainsFunc([]string{"run", "step", "mfu", "computing", "communication", "copy", "free"}, func(c string) bool { return !runs.Has(c) }) {
		return Written{}, errors.New("the table has no runs, or lacks their columns; pass that of CompareRuns")
	}
	paths, err := writeFiles(ctx, dir, []file{
		{"compare.html", func(w io.Writer) error { return html.WriteRuns(w, runs, settings) }}, {"compare.csv", runs.WriteCSV},
	})
	return Written{Files: paths}, err
}

type file struct {
	name  string
	write func(io.Writer) error
}

func csvFiles(sheets []content.Sheet) []file {
	files := make([]file, len(sheets))
	for i, s := range sheets {
		files[i] = file{strings.ToLower(strings.ReplaceAll(s.Name, " ", "-")) + ".csv", s.Table.WriteCSV}
	}
	return files
}

// protecting adds the files that a job was read from to those that are never overwritten.
func protecting(ctx context.Context, job *analysis.Job) context.Context {
	g := atomicfile.GuardOf(ctx)
	g.Inputs = slices.Clip(g.Inputs)
	for row := range job.Inputs().Rows() {
		g.Inputs = append(g.Inputs, strings.Split(row.Text("files"), "; ")...)
	}
	return atomicfile.WithGuard(ctx, g)
}

// writeFiles writes none of the files if any would replace an input. A single one may go to a pipe or a device in place of dir.
func writeFiles(ctx context.Context, dir string, files []file) (paths []string, err error) {
	targets := []string{dir}
	if len(files) > 1 || !atomicfile.GuardOf(ctx).IsStream(dir) {
		targets = nil
		for _, f := range files {
			targets = append(targets, filepath.Join(dir, f.name))
		}
	}
	if err := atomicfile.Prepare(ctx, targets...); err != nil {
		return nil, err
	}
	failures := make([]error, len(files))
	var done atomic.Int64
	progress.Report(ctx, "writing", 0, int64(len(files)))
	// The workbook comes last and takes longest, so it starts first.
	err = parallel.Each(context.WithoutCancel(ctx), len(files), func(n int) error {
		i := len(files) - 1 - n
		if failures[i] = ctx.Err(); failures[i] == nil {
			failures[i] = atomicfile.Write(ctx, targets[i], files[i].write)
		}
		progress.Report(ctx, "writing", done.Add(1), int64(len(files)))
		return nil
	})
	if err != nil {
		return nil, err
	}
	for i, path := range targets {
		if failures[i] == nil {
			paths = append(paths, path)
		}
	}
	return paths, cmp.Or(failures...)
}
