package charts_test

import (
	"encoding/xml"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/rankbook/rankbook/analysis"
	"github.com/rankbook/rankbook/analysis/load"
	"github.com/rankbook/rankbook/analysis/synth"
	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/charts"
	"github.com/rankbook/rankbook/internal/chart/model"
	"github.com/rankbook/rankbook/internal/chart/svg"
	"github.com/rankbook/rankbook/internal/testjob"
)

const hostile = `</script><img src=x onerror=alert(1)>__f__alert(2)__f__ {a|b} ' & 😀`

func fromEvents(t *testing.T, options analysis.Options, rows string) *analysis.Job {
	t.Helper()
	files := fstest.MapFS{"events.csv": {Data: []byte("rank,step,name,kind,start_us,duration_us,collective,group,flops,bytes\n" + rows)}}
	job, err := load.Options{Options: options}.OpenFS(t.Context(), files)
	if err != nil {
		t.Fatal(err)
	}
	return job
}

// twoRanks is one step of 10 ms. Rank 0 computes for 4 ms and then waits 4 ms for rank 1; the transfer takes 2.
func twoRanks(t *testing.T) *analysis.Job {
	return fromEvents(t, analysis.Options{Device: "H100", DP: 4}, `0,1,gemm,compute,0,4000,,,1e12,1e9
0,1,reduce,comm,4000,6000,all_reduce,0 1,,
1,1,gemm,compute,0,8000,,,1e12,1e9
1,1,reduce,comm,8000,2000,all_reduce,0 1,,
`)
}

func manyRanks(t *testing.T, options analysis.Options, ranks, steps int) *analysis.Job {
	var rows strings.Builder
	for i := range ranks * steps {
		fmt.Fprintf(&rows, "%d,%d,work,compute,%d,%d,,,,\n", i%ranks, i/ranks, 10_000*(i/ranks), 1000+i%ranks)
	}
	return fromEvents(t, options, rows.String())
}

func allCharts(job *analysis.Job) []*charts.Chart {
	return []*charts.Chart{
		charts.Bounds(job), charts.HeatMap(job, "computing"), charts.HeatMap(job, "wait"), charts.Communication(job), charts.Steps(job),
		charts.Idle(job), charts.Phases(job), charts.Roofline(job), charts.Timeline(job, job.TypicalStep()),
		charts.StackedBars(job.Times(), "rank", "computing", "free"), charts.Bars(job.Operators(), "operator", "time", "per_step"),
		charts.Lines(job.Times(), "rank", "computing", "total"), charts.Scatter(job.Operators(), "calls", "time"),
		charts.Scatter(job.Operators(), "calls", "time").LogX().LogY().ColorBy("operator"), charts.Bars(job.Operators(), "operator", "time").LogY().ColorBy("bound"),
		charts.Histogram(job.Steps(), "total"), charts.Histogram(job.Operators(), "time").LogX().LogY().ColorBy("bound"),
		charts.Lines(job.Operators().Head(8), "operator", "time"),
	}
}

func TestChartsOfTables(t *testing.T) {
	rows := table.New("", table.Column{Name: "run"}, table.Column{Name: "kind"}, table.Column{Name: "size", Unit: table.Bytes})
	for i, size := range []any{0, 10, 20, 29, 30, 100, nil} {
		rows.Add(string(rune('z'-i)), []string{"odd", "even"}[i%2], size)
	}
	bars := func(c *charts.Chart) (shown string) {
		b := c.Figure().Plot.(*model.Bars)
		for _, s := range b.Series {
			shown += fmt.Sprint(s.Label, s.Values)
		}
		return fmt.Sprint(b.Labels[0], "..", b.Labels[len(b.Labels)-1], " ", shown)
	}
	histogram := charts.Histogram(rows, "size")
	rows.Add("late", "odd", 5) // a chart never changes
	for want, c := range map[string]*charts.Chart{
		"0..100 Count[1 1 2 1 0 0 0 0 0 0 1]":                          histogram,
		"0..100 even[0 1 1 0 0 0 0 0 0 0 1]odd[1 0 1 1 0 0 0 0 0 0 0]": histogram.ColorBy("kind"),
		"8 B..90 B Count[1 0 1 2 0 0 0 1]":                             histogram.LogX(),
		"z..t even[0 10 0 29 0 100 NaN]odd[0 0 20 0 30 0 NaN]":         charts.Bars(rows.Head(7), "run", "size").ColorBy("kind"),
	} {
		if got := bars(c); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	f := charts.Lines(rows, "run", "size").Titled("Mine").LogY().Figure()
	p := f.Plot.(*model.Points)
	if got := fmt.Sprint(f.Title, p.X.Labels, p.Sets[0].Points[2].X, p.Y.Log); got != "Mine[z y x w v u t late] 2 true" || !strings.Contains(f.Note, "zero or less, in 1 row") {
		t.Errorf("got %s: %s", got, f.Note)
	}
}

// series returns a bar chart's values in milliseconds, by category.
func series(c *charts.Chart) string {
	var parts []string
	for _, s := range c.Figure().Plot.(*model.Bars).Series {
		ms := slices.Clone(s.Values)
		for i := range ms {
			ms[i] /= float64(time.Millisecond)
		}
		parts = append(parts, fmt.Sprint(s.Key, ms))
	}
	return strings.Join(parts, " ")
}

func TestValues(t *testing.T) {
	job := twoRanks(t)
	for _, c := range []struct {
		chart *charts.Chart
		want  string
	}{
		{charts.Bounds(job), "mma[4 8] communication[6 2]"},
		{charts.Bounds(job, 1, 3), "mma[8 6] communication[2 4]"},
		{charts.Steps(job), "computing[6] communication[4]"},
		{charts.Idle(fromEvents(t, analysis.Options{}, "0,1,a,compute,0,1000,,,,\n0,1,a,compute,5000,1000,,,,\n1,1,a,compute,0,6000,,,,\n")), "[0 0 2]"},
		{charts.Communication(job), "transfer[2] wait[2] hidden[0]"},
		{charts.Communication(job, 0), "transfer[2] wait[4] hidden[0]"},
	} {
		if got := series(c.chart); got != c.want {
			t.Errorf("%s: %s, want %s", c.chart, got, c.want)
		}
	}

	heat := charts.HeatMap(job, "wait").Figure().Plot.(*model.Heat)
	var cells []float64
	for _, cell := range heat.Cells {
		cells = append(cells, cell.Value/1e6)
	}
	if got := fmt.Sprint(cells, heat.Missing); got != "[4 0 NaN NaN]not in the capture" {
		t.Errorf("heat map = %s", got)
	}

	roofline := charts.Roofline(job, 0).Figure().Plot.(*model.Points)
	if pt := roofline.Sets[0].Points[0]; pt.X != 1000 || math.Abs(pt.Y-250e12) > 1 {
		t.Errorf("the operator is at %v FLOP/B and %v FLOP/s, want 1000 and 250e12", pt.X, pt.Y)
	}
	slope := roofline.Guides[len(roofline.Guides)-1]
	if end := slope.Points[1]; math.Abs(end.Y/end.X-3.35e12) > 1 || end != roofline.Guides[0].Points[0] {
		t.Errorf("the memory's slope ends at %v, off the data sheet or the matrix roof", end)
	}

	var spans []string
	lanes := charts.Timeline(job, 1, 0).Figure().Plot.(*model.Lanes)
	for _, lane := range lanes.Lanes {
		for _, s := range lane.Spans {
			spans = append(spans, fmt.Sprint(lanes.Kinds[s.Kind].Key, " ", s.Start, "+", s.Length))
		}
	}
	if got, want := strings.Join(spans, ", "), "mma 0s+4ms, wait 4ms+4ms, transfer 8ms+2ms"; got != want {
		t.Errorf("timeline = %s, want %s", got, want)
	}
}

func TestGuessesAreHatched(t *testing.T) {
	job := fromEvents(t, analysis.Options{}, "0,1,volta_sgemm_128x64_nn,compute,0,4000,,,,\n")
	if got := series(charts.Bounds(job)); got != "mma_by_name[4]" {
		t.Errorf("bounds = %s", got)
	}
}

func TestManyRanksShowOutliers(t *testing.T) {
	labels := charts.Bounds(manyRanks(t, analysis.Options{}, 101, 1)).Figure().Plot.(*model.Bars).Labels
	for _, want := range []string{"most: rank 100", "median: rank 50", "least: rank 0"} {
		if !slices.Contains(labels, want) {
			t.Errorf("no bar %q among %q", want, labels)
		}
	}
}

func TestEmptyChartsSayWhy(t *testing.T) {
	job := manyRanks(t, analysis.Options{}, 2, 1)
	unknown := table.New("T", table.Column{Name: "x"}, table.Column{Name: "y", Unit: table.Duration})
	unknown.Add("a", table.Unknown[int]("it was lost"))
	for _, c := range []struct {
		chart *charts.Chart
		want  string
	}{
		{charts.Bounds(job, 9), "does not hold rank 9; it has ranks 0, 1"},
		{charts.HeatMap(job, "heat"), "choose from computing, communication"},
		{charts.HeatMap(job, "copy"), "zero on every rank"},
		{charts.Communication(job), "No communication"},
		{charts.Roofline(job), "has no shapes"},
		{charts.Timeline(job, 77), "step 77"},
		{charts.Bars(job.Times().Head(0), "rank", "free"), "no rows"},
		{charts.Bars(job.Times(), "rank"), "at least one column"},
		{charts.Bars(job.Operators(), "operator", "time", "calls"), "different units"},
		{charts.Bars(unknown, "x", "y"), "it was lost"},
		{charts.Lines(unknown, "y", "x"), "it was lost"},
		{charts.Histogram(unknown, "x"), `"x" holds no numbers`},
		{charts.StackedBars(job.Times(), "rank", "free").LogY(), "log axis"},
	} {
		if f := c.chart.Figure(); f.Plot != nil || !strings.Contains(f.Note, c.want) || !strings.Contains(c.chart.String(), c.want) {
			t.Errorf("%s: note %q, want no plot and %q", f.Title, f.Note, c.want)
		}
	}
}

// inspector is a canvas that fails the test for anything outside its box, and for labels that touch.
type inspector struct {
	svg.Image
	t      *testing.T
	name   string
	box    svg.Box
	labels map[svg.Box]string
}

func (c *inspector) inside(what string, b svg.Box) {
	const slack = 0.5
	if !(b.X >= c.box.X-slack && b.Y >= c.box.Y-slack && b.Right() <= c.box.Right()+slack && b.Bottom() <= c.box.Bottom()+slack && b.W >= 0 && b.H >= 0) {
		c.t.Errorf("%s: %s at %v is not within %v", c.name, what, b, c.box)
	}
}

func (c *inspector) Rect(b svg.Box, _ svg.Style) { c.inside("a rectangle", b) }

func (c *inspector) Circle(at svg.Point, _ float64, _ svg.Style) {
	c.inside("a circle", svg.Box{X: at.X, Y: at.Y})
}

func (c *inspector) Line(points []svg.Point, _ svg.Style) {
	for _, p := range points {
		c.inside("a line", svg.Box{X: p.X, Y: p.Y})
	}
}

func (c *inspector) Text(at svg.Point, s string, font svg.Font) {
	w, h := c.Width(s, font), font.Size*0.75
	before := w * float64(font.Align) / 2
	b := svg.Box{X: at.X - before, Y: at.Y - h, W: w, H: h}
	if font.Rotate == 45 { // slanted labels run side by side
		c.inside(s, svg.Box{X: at.X - w/math.Sqrt2, Y: at.Y, W: w / math.Sqrt2, H: w / math.Sqrt2})
		return
	}
	if font.Rotate != 0 {
		b = svg.Box{X: at.X - h, Y: at.Y + before - w, W: h, H: w}
	}
	c.inside(s, b)
	for other, text := range c.labels {
		if s != "" && text != "" && b.Overlaps(other) {
			c.t.Errorf("%s: %q runs into %q", c.name, s, text)
		}
	}
	c.labels[b] = s
}

func TestNothingOverlapsOrLeavesTheBox(t *testing.T) {
	for name, job := range map[string]*analysis.Job{
		"1 rank":      testjob.New(t, synth.Config{Steps: 1}),
		"8 ranks":     testjob.New(t, synth.Config{TP: 2, DP: 2, PP: 2, Steps: 2, Ranks: []int{0, 1, 2, 3, 4, 6}}),
		"64 ranks":    manyRanks(t, analysis.Options{}, 64, 40),
		"300 steps":   manyRanks(t, analysis.Options{}, 1, 300),
		"4096 ranks":  manyRanks(t, analysis.Options{TP: 8, PP: 16, DP: 32}, 4096, 1),
		"wrapped":     manyRanks(t, analysis.Options{}, 1000, 1),
		"a long name": fromEvents(t, analysis.Options{}, "0,1,"+hostile+strings.Repeat("W", 10_000)+",compute,0,1,,,5,5\n"),
	} {
		for _, chart := range allCharts(job) {
			for _, width := range []float64{250, 520} {
				c := &inspector{t: t, name: fmt.Sprintf("%s, %s, %v wide", name, chart, width), labels: map[svg.Box]string{}}
				c.box = svg.Box{X: 30, Y: 40, W: width, H: svg.Height(chart.Figure(), c, width)}
				svg.Draw(chart.Figure(), c, c.box)
			}
			svg, page := chart.SVG(), chart.HTML()
			if err := xml.Unmarshal([]byte(svg), new(struct{})); err != nil {
				t.Errorf("%s, %s: the SVG is not XML: %v", name, chart, err)
			}
			if strings.Contains(svg, "NaN") || strings.Contains(page, "cannot be drawn") || strings.Contains(page, "<img src=x") {
				t.Errorf("%s, %s: the chart holds NaN, an error or a name's markup", name, chart)
			}
			if len(job.Ranks()) <= 64 && len(page) > 400<<10 {
				t.Errorf("%s, %s: the HTML takes %d bytes of a notebook", name, chart, len(page))
			}
		}
	}
}
