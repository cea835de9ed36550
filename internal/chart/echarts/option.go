// Package echarts draws a model.Figure in a browser. JSON describes the figure,
// and Script is what draws it: Apache ECharts 5.4.3 (library/, with its licences
// and notice) and rankbook's own runtime (runtime/), which adds captions,
// tooltips, links and the page's theme.
//
// go-echarts supplies only the Go types of the option's axes, data and zoom.
// Its page renderer writes names into a script unescaped, so a kernel's name
// could run as code; here they are only ever JSON. Its package charts would
// bring that renderer and html/template into the link of every cell that draws.
package echarts

import (
	"encoding/json"
	"fmt"
	"math"
	"strconv"

	"github.com/go-echarts/go-echarts/v2/opts"

	"github.com/rankbook/rankbook/internal/chart/model"
	"github.com/rankbook/rankbook/internal/chart/palette"
	"github.com/rankbook/rankbook/internal/chart/svg"
)

const (
	pixelsPerPoint = 4.0 / 3
	usualWidth     = 700 // in points, for choosing a height
)

// spec is the type Spec of the script.
type spec struct {
	Kind      string        `json:"kind"`
	Title     string        `json:"title"`
	Note      string        `json:"note,omitempty"`
	Height    int           `json:"height,omitempty"`
	Option    *option       `json:"option,omitempty"`
	Legend    []legendEntry `json:"legend,omitempty"`
	Ramp      *ramp         `json:"ramp,omitempty"`
	Series    []seriesExtra `json:"series,omitempty"`
	Marks     []mark        `json:"marks,omitempty"`
	Ends      []end         `json:"ends,omitempty"`
	Bands     []int         `json:"bands,omitempty"`
	Thickness float64       `json:"thickness,omitempty"`
	Lowest    [2]float64    `json:"lowest"`
	Slant     int           `json:"slant,omitempty"`
	Timeline  *timeline     `json:"timeline,omitempty"`
}

// option is the part of a go-echarts chart that ECharts is given. The title,
// legend and tooltip are HTML instead, which wraps and takes the keyboard.
type option struct {
	XAxis     []opts.XAxis     `json:"xAxis"`
	YAxis     []opts.YAxis     `json:"yAxis"`
	Series    []series         `json:"series"`
	DataZoom  []opts.DataZoom  `json:"dataZoom,omitempty"`
	VisualMap []opts.VisualMap `json:"visualMap,omitempty"`
}

type series struct {
	Name      string          `json:"name"`
	Type      string          `json:"type"`
	Stack     string          `json:"stack,omitempty"`
	Symbol    string          `json:"symbol,omitempty"`
	Color     palette.Color   `json:"color,omitempty"`
	LineStyle *opts.LineStyle `json:"lineStyle,omitempty"`
	Data      any             `json:"data"` // a slice of go-echarts' data for that type
}

func optionOf(x opts.XAxis, y opts.YAxis, all ...series) *option {
	return &option{XAxis: []opts.XAxis{x}, YAxis: []opts.YAxis{y}, Series: all}
}

type legendEntry struct {
	Label   string        `json:"label"`
	Color   palette.Color `json:"color"`
	Hatched bool          `json:"hatched,omitempty"`
	Series  []string      `json:"series,omitempty"` // those that it switches on and off
}

type seriesExtra struct {
	Hatched  bool          `json:"hatched,omitempty"`
	Ink      palette.Color `json:"ink,omitempty"`
	Captions []string      `json:"captions,omitempty"`
	Marks    []mark        `json:"marks,omitempty"`
}

type mark struct {
	Tip   string `json:"tip"`
	Link  string `json:"link,omitempty"`
	Label string `json:"label,omitempty"`
}

// JSON returns the figure's description. It holds no "<", so it may stand inside a script element.
func JSON(f model.Figure) []byte {
	s := spec{Title: f.Title, Note: f.Note}
	if f.Plot != nil {
		s.Height = int(svg.PlotHeight(f.Plot, usualWidth) * pixelsPerPoint)
	}
	switch p := f.Plot.(type) {
	case *model.Bars:
		s.describeBars(p)
	case *model.Points:
		s.describePoints(p)
	case *model.Heat:
		s.describeHeat(p)
	case *model.Lanes:
		s.describeLanes(p)
	}
	data, err := json.Marshal(s)
	if err != nil { // only a value too large for any axis gets here
		data, _ = json.Marshal(spec{Title: f.Title, Note: fmt.Sprintf("The chart cannot be drawn: %v.", err)})
	}
	return data
}

// legendFor ties each entry of a legend to the series, named by their places, that it stands for.
func legendFor(legend, series []palette.Category) []legendEntry {
	entries := make([]legendEntry, len(legend))
	for i, c := range legend {
		entries[i] = legendEntry{Label: c.Label, Color: c.Color, Hatched: c.Hatched}
		for n, s := range series {
			if s.Plain() == c || s.Hatched && c.Hatched {
				entries[i].Series = append(entries[i].Series, strconv.Itoa(n))
			}
		}
	}
	return entries
}

// value returns v in the scale's unit, to more digits than a screen shows, or ECharts' sign for no value.
func value(v float64, s model.Scale) any {
	if !model.Finite(v) {
		return "-"
	}
	digits := 5
	if s.Step > 0 { // an axis that starts far from zero needs more
		digits += int(math.Log10(max(1, math.Abs(s.Min)/s.Step)))
	}
	return json.Number(strconv.FormatFloat(v/s.Divisor, 'g', digits, 64))
}

// linear returns the scale as ECharts gets it, how to place a value on it, and where
// a log scale starts. That becomes a count of decades, which the script labels: on
// ECharts' own log axis every bar starts at 1, and from ten decades on it marks only every tenth.
func linear(s model.Scale) (plain model.Scale, place func(float64) any, lowest float64) {
	if !s.Log {
		return s, func(v float64) any { return value(v, s) }, 0
	}
	plain = model.Scale{Title: s.Title, Divisor: 1, Max: math.Round(math.Log10(s.Max / s.Min)), Step: 1}
	return plain, func(v float64) any { return value(max(0, s.At(max(0, v)))*plain.Max, plain) }, s.Min
}

func xAxis(s model.Scale) opts.XAxis {
	if s.Labels != nil {
		return labelAxis(s.Title, s.Labels)
	}
	return opts.XAxis{Type: "value", Name: s.Title, Min: s.Min, Max: s.Max, MinInterval: s.Step}
}

// turned returns the same axis for the left side. Labels run downwards there, as in a table.
func turned(x opts.XAxis) opts.YAxis {
	return opts.YAxis{
		Type: x.Type, Name: x.Name, Data: x.Data, Min: x.Min, Max: x.Max,
		MinInterval: x.MinInterval, Inverse: opts.Bool(x.Type == "category"),
	}
}

func labelAxis(title string, labels []string) opts.XAxis {
	return opts.XAxis{Type: "category", Name: title, Data: labels}
}
