package interactive

import (
	"math"
	"strconv"
	"strings"

	"github.com/go-echarts/go-echarts/v2/charts"
	"github.com/go-echarts/go-echarts/v2/opts"

	"github.com/rankbook/rankbook/internal/palette"
	"github.com/rankbook/rankbook/internal/plot"
)

type end struct {
	At   any    `json:"at"`
	Text string `json:"text"`
}

func (s *spec) describeBars(b *plot.Bars) {
	var chart charts.Bar
	var categories []palette.Category
	scale, stack := b.Scale(), ""
	if b.Stacked {
		stack = "all"
	}
	for n, series := range b.Series {
		data := make([]opts.BarData, len(series.Values))
		extra := seriesExtra{Hatched: series.Hatched, Ink: series.Color.Ink()}
		for i, v := range series.Values {
			data[i].Value = value(v, scale)
			extra.Captions = append(extra.Captions, b.Caption(i, n))
		}
		chart.AddSeries(strconv.Itoa(n), data, colored(series.Color), charts.WithBarChartOpts(opts.BarChart{Stack: stack}))
		s.Series, categories = append(s.Series, extra), append(categories, series.Category)
	}
	for i := range b.Labels {
		m := mark{Tip: barTip(b, i)}
		if b.Links != nil {
			m.Link = b.Links[i]
		}
		if b.Details != nil {
			m.Tip += b.Details[i]
		}
		s.Marks = append(s.Marks, m)
		if b.ShowsTotals() {
			at, total := b.End(i)
			s.Ends = append(s.Ends, end{value(at, scale), total})
		}
	}
	s.Kind, s.Legend = "bars", legendFor(b.Legend(), categories)
	if labels := labelAxis(b.Across, b.Labels); b.Upright {
		s.Option = optionOf(&chart.BaseConfiguration, labels, turned(xAxis(scale)))
	} else {
		s.Option = optionOf(&chart.BaseConfiguration, xAxis(scale), turned(labels))
	}
}

func barTip(b *plot.Bars, i int) string {
	lines := []string{strings.TrimSpace(b.Across + " " + b.Labels[i])}
	for n, series := range b.Series {
		v := series.Values[i]
		if v == 0 && b.Stacked {
			continue
		}
		shown := b.Value.Format(v)
		if b.Shares && plot.Finite(v) {
			shown += " · " + b.Caption(i, n)
		}
		line := series.Label + "\t" + shown + "\t" + string(series.Color)
		if series.Hatched {
			line += "\thatched"
		}
		lines = append(lines, line)
	}
	if b.Stacked && len(lines) > 2 {
		lines = append(lines, "Total\t"+b.Value.Format(b.Total(i)))
	}
	return strings.Join(lines, "\n")
}

func (s *spec) describePoints(p *plot.Points) {
	var lines charts.Line
	var categories []palette.Category
	x, y := p.Scales()
	add := func(set plot.Set, extra seriesExtra, style charts.SeriesOpts) {
		data := []opts.LineData{}
		for _, pt := range set.Points {
			if !p.Shows(pt) {
				pt.Y = math.NaN()
			}
			data = append(data, opts.LineData{
				Value: []any{value(pt.X, x), value(pt.Y, y)}, SymbolSize: int(math.Round(2 * set.Size(pt) * pixelsPerPoint)),
			})
		}
		lineStyle := opts.LineStyle{Width: 1.5}
		if set.Dashed {
			lineStyle.Type = "dashed"
		}
		lines.AddSeries(strconv.Itoa(len(s.Series)), data, colored(set.Color), charts.WithLineStyleOpts(lineStyle), style)
		s.Series, categories = append(s.Series, extra), append(categories, set.Category)
	}
	for _, g := range p.Guides {
		var extra seriesExtra
		if g.Label != "" {
			extra.Captions = []string{g.Label}
		}
		add(plot.Set{Category: palette.Category{Color: palette.Muted}, Points: g.Points, Dashed: g.Dashed}, extra,
			charts.WithLineChartOpts(opts.LineChart{Symbol: "none"}))
	}
	for _, set := range p.Sets {
		extra := seriesExtra{Hatched: set.Hatched}
		for _, pt := range set.Points {
			extra.Marks = append(extra.Marks, mark(pt.Mark))
		}
		add(set, extra, func(series *charts.SingleSeries) {
			if series.Symbol = "circle"; !set.Joined {
				series.Type = "scatter"
			}
		})
	}
	s.Kind, s.Legend = "points", legendFor(p.Legend(), categories)
	s.Option = optionOf(&lines.BaseConfiguration, xAxis(x), turned(xAxis(y)))
}

type ramp struct {
	Low     string   `json:"low"`
	High    string   `json:"high"`
	Colors  []string `json:"colors"`
	Missing string   `json:"missing,omitempty"`
}

func (s *spec) describeHeat(h *plot.Heat) {
	lo, hi := h.Range()
	s.Kind, s.Bands = "heat", []int{h.Columns.Size, h.Rows.Size}
	s.Ramp = &ramp{Low: h.Value.Format(lo), High: h.Value.Format(hi)}
	for _, c := range palette.RampStops() {
		s.Ramp.Colors = append(s.Ramp.Colors, string(c))
	}
	// The first series has the cells with a value, as a level from 0 to 1, and the second those without.
	data := [2][]opts.HeatMapData{{}, {}}
	s.Series = make([]seriesExtra, len(data))
	for _, cell := range h.Cells {
		n, level := 0, math.Round((cell.Value-lo)/(hi-lo)*1000)/1000
		if !plot.Finite(cell.Value) {
			n, level, s.Ramp.Missing = 1, 0, h.Missing
		}
		data[n] = append(data[n], opts.HeatMapData{Value: []float64{float64(cell.Column), float64(cell.Row), level}})
		s.Series[n].Marks = append(s.Series[n].Marks, mark(cell.Mark))
		s.Series[n].Captions = append(s.Series[n].Captions, cell.Name+"\n"+h.Value.Format(cell.Value))
	}
	var chart charts.HeatMap
	chart.AddSeries("known", data[0]).AddSeries("missing", data[1])
	chart.VisualMapList = []opts.VisualMap{{Type: "continuous", Show: opts.Bool(false), Max: 1, InRange: &opts.VisualMapInRange{Color: s.Ramp.Colors}}}
	s.Option = optionOf(&chart.BaseConfiguration, bandAxis(h.Columns), turned(bandAxis(h.Rows)))
}

func bandAxis(b plot.Bands) opts.XAxis {
	labels := make([]string, b.Len())
	for i := range labels {
		labels[i] = b.Labels[i/b.Size]
	}
	return labelAxis(b.Title, labels)
}

type timeline struct {
	Lanes    []lane        `json:"lanes"`
	Kinds    []legendEntry `json:"kinds"`
	Names    []string      `json:"names"`
	Critical palette.Color `json:"critical"`
	Divisor  float64       `json:"divisor"`
}

type lane struct {
	Label string `json:"label"`
	Link  string `json:"link,omitempty"`
	// Spans has four numbers for each: nanoseconds since the last one's start,
	// length, twice its kind plus 1 if it is critical, and its name.
	Spans []int64 `json:"spans"`
}

func (s *spec) describeLanes(l *plot.Lanes) {
	scale := l.Scale()
	s.Kind, s.Legend = "lanes", legendFor(l.Legend(), nil)
	s.Timeline = &timeline{Kinds: legendFor(l.Kinds, nil), Names: l.Names, Critical: palette.Critical.Color, Divisor: scale.Divisor}
	for _, from := range l.Lanes {
		packed, last := lane{Label: from.Label, Link: from.Link}, int64(0)
		for _, span := range from.Spans {
			kind := int64(2 * span.Kind)
			if span.Critical {
				kind++
			}
			packed.Spans = append(packed.Spans, int64(span.Start)-last, int64(span.Length), kind, int64(span.Name))
			last = int64(span.Start)
		}
		s.Timeline.Lanes = append(s.Timeline.Lanes, packed)
	}
	var chart charts.Custom
	chart.AddSeries("lanes", nil)
	chart.DataZoomList = []opts.DataZoom{{Type: "inside", FilterMode: "none"}, {Type: "slider", FilterMode: "none"}}
	scale.Step = 0 // ticks follow the zoom
	s.Option = optionOf(&chart.BaseConfiguration, xAxis(scale), turned(labelAxis("", nil)))
}
