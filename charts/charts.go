// Package charts draws a job, or any table, as a chart.
//
// In a notebook a chart shows itself, interactive and without a network:
//
//	charts.Bounds(job)
//	charts.Bars(job.Operators().Head(10), "operator", "time")
//	charts.Scatter(job.Operators(), "bytes", "time").LogX().LogY().ColorBy("bound")
//
// Elsewhere, SVG returns it as an image. A chart with nothing to show says why.
// As in package table, naming a column that a table lacks panics, with a list
// of those it has.
package charts

import (
	"cmp"
	"encoding/base64"
	"html"
	"os"
	"strings"

	"github.com/rankbook/rankbook/internal/chart/echarts"
	"github.com/rankbook/rankbook/internal/chart/model"
	"github.com/rankbook/rankbook/internal/chart/svg"
)

// Chart is a chart, as data. It never changes.
type Chart struct {
	figure model.Figure
	recipe *recipe // nil unless it was drawn from a table
}

// Titled returns the same chart under another title.
func (c *Chart) Titled(title string) *Chart {
	titled := &Chart{figure: model.New(title, c.figure.Note, c.figure.Plot)}
	if c.recipe != nil {
		r := *c.recipe
		r.title, titled.recipe = title, &r
	}
	return titled
}

// Figure returns the chart's data, from which the reports draw it. Other code calls SVG or HTML.
func (c *Chart) Figure() model.Figure { return c.figure }

// SVG returns the chart as an image that needs no scripts.
func (c *Chart) SVG() string { return svg.Render(c.figure) }

// HTML returns the chart for a notebook. It is the image that SVG gives, which
// becomes interactive where the page has the chart script or can get it from
// Jupyter. The script itself, a megabyte, is in no cell.
func (c *Chart) HTML() string {
	if c.figure.Plot == nil {
		return "<p><strong>" + html.EscapeString(c.figure.Title) + "</strong><br>" + html.EscapeString(c.figure.Note) + "</p>"
	}
	// Of the characters that end or alter an attribute in single quotes, the JSON has only the quote.
	data := strings.ReplaceAll(string(echarts.JSON(c.figure)), "'", `\u0027`)
	loader := echarts.Loader(cmp.Or(os.Getenv("RANKBOOK_KERNELSPEC"), "rankbook"))
	// An untrusted notebook strips scripts and svg elements from its outputs, but keeps an img.
	image := `<img alt="` + html.EscapeString(c.figure.Title) + `" style="max-width:100%" src="data:image/svg+xml;base64,` +
		base64.StdEncoding.EncodeToString([]byte(c.SVG())) + `">`
	return "<div " + echarts.Marker + "='" + data + "'>" + image + "</div><script>" + loader + "</script>"
}

// String returns the chart's title, and why it is empty if it is.
func (c *Chart) String() string {
	if c.figure.Plot == nil {
		return c.figure.Title + ": " + c.figure.Note
	}
	return "Chart: " + c.figure.Title
}
