package echarts

import (
	"math"
	"strconv"
	"strings"

	"github.com/go-echarts/go-echarts/v2/opts"
	"github.com/go-echarts/go-echarts/v2/types"

	"github.com/rankbook/rankbook/internal/chart/model"
	"github.com/rankbook/rankbook/internal/chart/palette"
	"github.com/rankbook/rankbook/internal/chart/svg"
)

type end struct {
	At   any    `json:"at"`
	Text string `json:"text"`
}

func (s *spec) describeBars(b *model.Bars) {
	var all []series
	var categories []palette.Category
	scale, length, lowest := linear(b.Scale())
	stack := ""
	if b.Stacked {
		stack = "all"
	}
	s.Thickness = b.Thickness()
	if b.Offsets != nil { // ECharts has no floating bars, so they stand on one that cannot be seen
		data := make([]opts.BarData, len(b.Offsets))
		for i, v := range b.Offsets {
			data[i].Value = value(v, scale)
		}
		all, s.Series = []series{{Name: "offset", Type: types.ChartBar, Stack: stack, Color: "transparent", Data: data}}, []seriesExtra{{}}
	}
	for n, from := range b.Series {
		data := make([]opts.BarData, len(from.Values))
		extra := seriesExtra{Hatched: from.Hatched, Ink: from.Color.Ink()}
		for i, v := range from.Values {
			data[i].Value = length(v)
			extra.Captions = append(extra.Captions, b.Caption(i, n))
		}
		all = append(all, series{Name: strconv.Itoa(n), Type: types.ChartBar, Stack: stack, Color: from.Color, Data: data})
		s.Series, categories = append(s.Series, extra), append(categories, from.Category)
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
			s.Ends = append(s.Ends, end{length(at), total})
		}
	}
	s.Kind, s.Legend = "bars", legendFor(b.Legend(), categories)
	if labels := labelAxis(b.Across, b.Labels); b.Upright {
		s.Lowest[1], s.Option = lowest, optionOf(labels, turned(xAxis(scale)), all...)
	} else {
		s.Lowest[0], s.Option = lowest, optionOf(xAxis(scale), turned(labels), all...)
	}
}

func barTip(b *model.Bars, i int) string {
	lines := []string{strings.TrimSpace(b.Across + " " + b.Labels[i])}
	for n, series := range b.Series {
		v := series.Values[i]
		if v == 0 && b.Stacked {
			continue
		}
		shown := b.Value.Format(v)
		if b.Shares && model.Finite(v) {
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

func (s *spec) describePoints(p *model.Points) {
	var all []series
	var categories []palette.Category
	x, y := p.Scales()
	var placeX, placeY func(float64) any
	x, placeX, s.Lowest[0] = linear(x)
	y, placeY, s.Lowest[1] = linear(y)
	s.Slant = int(svg.SlantRoom(p.X) * pixelsPerPoint)
	add := func(set model.Set, extra seriesExtra, kind, symbol string) {
		data := []opts.LineData{}
		for _, pt := range set.Points {
			if !p.Shows(pt) {
				pt.Y = math.NaN()
			}
			data = append(data, opts.LineData{
				Value: []any{placeX(pt.X), placeY(pt.Y)}, SymbolSize: int(math.Round(2 * set.Size(pt) * pixelsPerPoint)),
			})
		}
		lineStyle := opts.LineStyle{Width: 1.5}
		if set.Dashed {
			lineStyle.Type = "dashed"
		}
		all = append(all, series{Name: strconv.Itoa(len(all)), Type: kind, Symbol: symbol, Color: set.Color, LineStyle: &lineStyle, Data: data})
		s.Series, categories = append(s.Series, extra), append(categories, set.Category)
	}
	for _, g := range p.Guides {
		var extra seriesExtra
		if g.Label != "" {
			extra.Captions = []string{g.Label}
		}
		add(model.Set{Category: palette.Category{Color: palette.Muted}, Points: g.Points, Dashed: g.Dashed}, extra, types.ChartLine, "none")
	}
	for _, set := range p.Sets {
		extra := seriesExtra{Hatched: set.Hatched}
		for _, pt := range set.Points {
			extra.Marks = append(extra.Marks, mark{pt.Tip, pt.Link, pt.Label})
		}
		kind := types.ChartScatter
		if set.Joined {
			kind = types.ChartLine
		}
		add(set, extra, kind, "circle")
	}
	s.Kind, s.Legend = "points", legendFor(p.Legend(), categories)
	s.Option = optionOf(xAxis(x), turned(xAxis(y)), all...)
}

type ramp struct {
	Low     string   `json:"low"`
	High    string   `json:"high"`
	Colors  []string `json:"colors"`
	Missing string   `json:"missing,omitempty"`
}

func (s *spec) describeHeat(h *model.Heat) {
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
		if !model.Finite(cell.Value) {
			n, level, s.Ramp.Missing = 1, 0, h.Missing
		}
		data[n] = append(data[n], opts.HeatMapData{Value: []float64{float64(cell.Column), float64(cell.Row), level}})
		s.Series[n].Marks = append(s.Series[n].Marks, mark{Tip: cell.Tip, Link: cell.Link})
		s.Series[n].Captions = append(s.Series[n].Captions, cell.Name+"\n"+h.Value.Format(cell.Value))
	}
	s.Option = optionOf(bandAxis(h.Columns), turned(bandAxis(h.Rows)),
		series{Name: "known", Type: types.ChartHeatMap, Data: data[0]}, series{Name: "missing", Type: types.ChartHeatMap, Data: data[1]})
	s.Option.VisualMap = []opts.VisualMap{{Type: "continuous", Show: opts.Bool(false), Max: 1, InRange: &opts.VisualMapInRange{Color: s.Ramp.Colors}}}
}

func bandAxis(b model.Bands) opts.XAxis {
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

func (s *spec) describeLanes(l *model.Lanes) {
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
	scale.Step = 0 // ticks follow the zoom
	s.Option = optionOf(xAxis(scale), turned(labelAxis("", nil)), series{Name: "lanes", Type: types.ChartCustom})
	s.Option.DataZoom = []opts.DataZoom{{Type: "inside", FilterMode: "none"}, {Type: "slider", FilterMode: "none"}}
}
