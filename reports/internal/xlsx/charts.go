package xlsx

import (
	"github.com/xuri/excelize/v2"

	"github.com/rankbook/rankbook/internal/chart/palette"
	"github.com/rankbook/rankbook/reports/internal/content"
)

func solid(c palette.Color) excelize.Fill {
	return excelize.Fill{Type: "pattern", Pattern: 1, Color: []string{string(c[1:])}}
}

func chartTitle(title string, size float64) excelize.ChartTitle {
	return excelize.ChartTitle{Paragraph: []excelize.RichTextRun{{Text: title, Font: &excelize.Font{Size: size, Bold: size > 10, Color: ink}}}}
}

// newChart returns a chart with its title and the names of both axes.
func newChart(kind excelize.ChartType, title, categories, values string) *excelize.Chart {
	font := excelize.Font{Size: 9, Color: ink}
	return &excelize.Chart{
		Type: kind, Title: chartTitle(title, 12), VaryColors: new(false), GapWidth: new(uint(50)),
		Dimension: excelize.ChartDimension{Width: 760, Height: 380},
		Legend:    excelize.ChartLegend{Position: "bottom"},
		XAxis:     excelize.ChartAxis{Font: font, Title: chartTitle(categories, 9)},
		YAxis: excelize.ChartAxis{
			Font: font, Title: chartTitle(values, 9), MajorGridLines: true, NumFmt: excelize.ChartNumFmt{CustomNumFmt: "General"},
		},
	}
}

// series draws one column of a data sheet against its first.
func (s dataSheet) series(b *book, name string, color palette.Color) excelize.ChartSeries {
	return excelize.ChartSeries{
		Name:       b.reference(s.name, s.column(name), 1, s.column(name), 1),
		Categories: b.reference(s.name, 1, 2, 1, s.rows()+1),
		Values:     s.values(b, name),
		Fill:       solid(color),
	}
}

func boundsChart(b *book, s dataSheet) *excelize.Chart {
	const mostBars = 64
	kind := excelize.ColStacked
	if s.rows() > mostBars {
		kind = excelize.AreaStacked
	}
	chart := newChart(kind, "Each rank's time over the whole capture, by what limits it", "Rank", "Time (ms)")
	for _, c := range palette.Bounds() {
		chart.Series = append(chart.Series, s.series(b, c.Key, c.Color))
	}
	return chart
}

func communicationChart(b *book, s dataSheet) *excelize.Chart {
	chart := newChart(excelize.ColStacked, "Communication of one rank in one step", "Dimension", "Time (ms)")
	chart.Series = []excelize.ChartSeries{
		s.series(b, "exposed_transfer", palette.Transfer.Color),
		s.series(b, "exposed_wait", palette.Wait.Color),
		s.series(b, "overlap", palette.Hidden.Color),
	}
	return chart
}

// changeChart draws the largest changes of a comparison's account, which come first.
func changeChart(b *book, s dataSheet) *excelize.Chart {
	const mostBars = 15
	s.table = s.table.Head(mostBars)
	chart := newChart(excelize.Bar, "Largest changes in step time", s.table.Columns()[0].Title, "After less before (ms)")
	chart.Series = []excelize.ChartSeries{s.series(b, "change", palette.Accent)}
	chart.Legend.Position = "none"
	chart.XAxis.ReverseOrder, chart.XAxis.TickLabelPosition = true, excelize.ChartTickLabelLow
	return chart
}

// partsChart draws the rows just written from top, and leaves room below them for it.
func (s *proseSheet) partsChart(parts []content.Part, top int) {
	if len(parts) == 0 {
		return
	}
	const rowsTaken = 11
	chart := newChart(excelize.BarPercentStacked, "Where the time of one step goes", "", "")
	chart.Dimension = excelize.ChartDimension{Width: 900, Height: 210}
	chart.XAxis, chart.YAxis.Title = excelize.ChartAxis{None: true}, excelize.ChartTitle{}
	chart.YAxis.NumFmt.CustomNumFmt = "0%"
	for i, p := range parts {
		chart.Series = append(chart.Series, excelize.ChartSeries{
			Name: s.reference(s.name, 1, top+i, 1, top+i), Categories: s.reference(s.name, 3, top-1, 3, top-1),
			Values: s.reference(s.name, 3, top+i, 3, top+i), Fill: solid(p.Color),
		})
	}
	chart.Format.OffsetY = 6
	s.check(s.file.AddChart(s.name, s.cellName(1, s.row+1), chart))
	s.row += rowsTaken
}
