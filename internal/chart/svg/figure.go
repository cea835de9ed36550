package svg

import (
	"math"

	"github.com/rankbook/rankbook/internal/chart/model"
	"github.com/rankbook/rankbook/internal/chart/palette"
	"github.com/rankbook/rankbook/internal/text"
)

const (
	titleSize, titleLine = 10.5, 14
	labelSize, labelLine = 8, 11
	gap                  = 5
	// axisRoom is the height of a row of tick labels and the title under it.
	axisRoom = 2*labelLine + gap + 1
)

func titleFont() Font { return Font{Size: titleSize, Bold: true, Color: palette.Ink} }

func labelFont(align Align) Font {
	return Font{Size: labelSize, Color: palette.Muted, Align: align}
}

func gridStyle() Style { return Style{Stroke: palette.Rule, Width: 0.5} }

// centered returns the baseline of a label whose middle is at y.
func centered(y float64) float64 { return y + labelSize*0.35 }

// frame is the text around a plot, broken into lines.
type frame struct {
	title, note []string
	legend      [][]palette.Category
}

const swatchSize, swatchRoom, legendGap = 7, 10, 10

func frameOf(f model.Figure, c Canvas, width float64) frame {
	fr := frame{
		title: Wrap(c, text.Clean(f.Title), titleFont(), width, 2),
		note:  Wrap(c, text.Clean(f.Note), labelFont(Start), width, 4),
	}
	if f.Plot == nil {
		return fr
	}
	x := math.Inf(1)
	for _, entry := range f.Plot.Legend() {
		entry.Label = Fit(c, entry.Label, labelFont(Start), min(width-swatchRoom, 200))
		w := swatchRoom + c.Width(entry.Label, labelFont(Start))
		if x+w > width {
			fr.legend, x = append(fr.legend, nil), 0
		}
		fr.legend[len(fr.legend)-1] = append(fr.legend[len(fr.legend)-1], entry)
		x += w + legendGap
	}
	return fr
}

func (fr frame) above() float64 {
	return float64(len(fr.title)*titleLine+len(fr.legend)*labelLine) + gap + 2
}

func (fr frame) below() float64 { return float64(len(fr.note)*labelLine) + 2 }

// Height returns the height that suits the figure at that width.
func Height(f model.Figure, c Canvas, width float64) float64 {
	fr := frameOf(f, c, width)
	if f.Plot == nil {
		return fr.above() + fr.below()
	}
	return fr.above() + PlotHeight(f.Plot, width) + fr.below()
}

// Draw draws the figure inside the box: its title, legend, plot and note.
// Clear Title or Note first to leave it out.
func Draw(f model.Figure, c Canvas, box Box) {
	fr, y := frameOf(f, c, box.W), box.Y
	for _, line := range fr.title {
		c.Text(Point{X: box.X, Y: y + titleSize}, line, titleFont())
		y += titleLine
	}
	for _, row := range fr.legend {
		x := box.X
		for _, entry := range row {
			Swatch(c, Box{X: x, Y: y + 3, W: swatchSize, H: swatchSize}, entry)
			c.Text(Point{X: x + swatchRoom, Y: centered(y + 3 + swatchSize/2.0)}, entry.Label, labelFont(Start))
			x += swatchRoom + c.Width(entry.Label, labelFont(Start)) + legendGap
		}
		y += labelLine
	}
	if f.Plot != nil {
		drawPlot(f.Plot, c, box.Inset(fr.above(), 0, fr.below(), 0))
		y = box.Bottom() - fr.below()
	}
	for _, line := range fr.note {
		y += labelLine
		c.Text(Point{X: box.X, Y: y - 1}, line, labelFont(Start))
	}
}

// Render returns the figure as an SVG image.
func Render(f model.Figure) string {
	const width, margin = 620, 8
	height := Height(f, &Image{}, width)
	image := NewImage(width+2*margin, height+2*margin, f.Title)
	Draw(f, image, Box{X: margin, Y: margin, W: width, H: height})
	return image.String()
}

// PlotHeight returns the height that suits a plot at that width, without title, legend and note.
func PlotHeight(p model.Plot, width float64) float64 {
	switch p := p.(type) {
	case *model.Bars:
		return barsHeight(p, width)
	case *model.Points:
		return pointsHeight(p, width)
	case *model.Heat:
		return heatHeight(p, width)
	case *model.Lanes:
		return lanesHeight(p)
	}
	return 0
}

func drawPlot(p model.Plot, c Canvas, box Box) {
	switch p := p.(type) {
	case *model.Bars:
		drawBars(p, c, box)
	case *model.Points:
		drawPoints(p, c, box)
	case *model.Heat:
		drawHeat(p, c, box)
	case *model.Lanes:
		drawLanes(p, c, box)
	}
}

func widest(c Canvas, ticks []model.Tick) float64 {
	w := 0.0
	for _, t := range ticks {
		w = max(w, c.Width(t.Label, labelFont(Start)))
	}
	return w
}

// bandTicks puts each label at the middle of an equal share of an axis.
func bandTicks(labels []string) []model.Tick {
	ticks := make([]model.Tick, len(labels))
	for i, label := range labels {
		ticks[i] = model.Tick{At: (float64(i) + 0.5) / float64(len(labels)), Label: label}
	}
	return ticks
}

// thinned keeps every n-th of evenly spaced ticks, so that those kept are at least room apart.
func thinned(ticks []model.Tick, length, room float64) []model.Tick {
	if len(ticks) < 2 {
		return ticks
	}
	spacing, n := math.Abs(ticks[1].At-ticks[0].At)*length, 1
	for float64(n)*spacing < room && n < len(ticks) {
		n *= 2 // ranks come in powers of two
	}
	var kept []model.Tick
	for i := 0; i < len(ticks); i += n {
		kept = append(kept, ticks[i])
	}
	return kept
}

// axes lays out and draws the labels to the left of a plot and under it.
type axes struct {
	left, under           []model.Tick // left runs downwards
	leftTitle, underTitle string
	leftGrid, underGrid   bool
	right                 float64 // room to keep free
	slant                 float64 // room for labels that are written aslant under the plot, or 0
}

// SlantRoom returns the height, and the width, that an axis's labels take if they are written aslant.
func SlantRoom(a model.Axis) float64 { return float64(a.Slant()) * labelSize * 0.63 / math.Sqrt2 }

// upwards turns a scale's ticks into those of a left axis.
func upwards(ticks []model.Tick) []model.Tick {
	for i := range ticks {
		ticks[i].At = 1 - ticks[i].At
	}
	return ticks
}

// draw returns the area that is left for the data.
func (a axes) draw(c Canvas, box Box) Box {
	labelWidth, underWidth := min(widest(c, a.left), box.W*0.42), min(widest(c, a.under), box.W*0.2)
	left, right := labelWidth+gap, 2.0
	if a.leftTitle != "" {
		left += labelLine + 2
	}
	if a.underGrid {
		right += underWidth / 2
	}
	area := box.Inset(labelSize/2, max(right, a.right), axisRoom+a.slant, max(left, right, a.slant))
	for _, t := range thinned(a.left, area.H, labelSize+1) {
		y := area.Y + t.At*area.H
		if a.leftGrid {
			c.Line([]Point{{X: area.X, Y: y}, {X: area.Right(), Y: y}}, gridStyle())
		}
		font := labelFont(End)
		c.Text(Point{X: area.X - gap, Y: centered(y)}, Fit(c, t.Label, font, labelWidth), font)
	}
	font := labelFont(Middle)
	if a.slant > 0 {
		slanted := labelFont(End)
		slanted.Rotate = 45
		for _, t := range a.under {
			c.Text(Point{X: area.X + t.At*area.W + 2, Y: area.Bottom() + labelSize}, Fit(c, t.Label, slanted, (a.slant+gap)*math.Sqrt2), slanted)
		}
		a.under = nil
	}
	for _, t := range thinned(a.under, area.W, underWidth+gap) {
		x, label := area.X+t.At*area.W, Fit(c, t.Label, font, underWidth)
		if a.underGrid {
			c.Line([]Point{{X: x, Y: area.Y}, {X: x, Y: area.Bottom()}}, gridStyle())
		}
		if half := c.Width(label, font) / 2; x+half <= box.Right() && x-half >= box.X {
			c.Text(Point{X: x, Y: area.Bottom() + labelLine + 1}, label, font)
		}
	}
	c.Text(Point{X: area.X + area.W/2, Y: area.Bottom() + a.slant + 2*labelLine + 2}, Fit(c, a.underTitle, font, area.W), font)
	if a.leftTitle != "" {
		font.Rotate = 90
		c.Text(Point{X: box.X + labelSize, Y: box.Y + (box.H-labelLine)/2}, Fit(c, a.leftTitle, font, box.H-labelLine), font)
	}
	return area
}
