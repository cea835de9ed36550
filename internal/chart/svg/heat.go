package svg

import (
	"github.com/rankbook/rankbook/internal/chart/model"
	"github.com/rankbook/rankbook/internal/chart/palette"
)

const rampRoom = labelLine + gap

func heatHeight(h *model.Heat, width float64) float64 {
	cell := max(9, min(34, (width-50)/float64(h.Columns.Len())))
	return max(34, min(330, cell*float64(h.Rows.Len()))) + axisRoom + rampRoom + gap
}

func drawHeat(h *model.Heat, c Canvas, box Box) {
	lo, hi := h.Range()
	drawRamp(h, c, box, lo, hi)
	area := axes{
		left: bandTicks(h.Rows.Labels), leftTitle: h.Rows.Title,
		under: bandTicks(h.Columns.Labels), underTitle: h.Columns.Title,
	}.draw(c, box.Inset(rampRoom, 0, 0, 0))
	for _, cell := range h.Cells {
		x, w := placeCell(h.Columns, cell.Column, area.W)
		y, height := placeCell(h.Rows, cell.Row, area.H)
		b := Box{X: area.X + x, Y: area.Y + y, W: w, H: height}
		if !model.Finite(cell.Value) {
			cross(c, b)
			continue
		}
		color := palette.Ramp((cell.Value - lo) / (hi - lo))
		c.Rect(b, Style{Fill: color})
		font := labelFont(Middle)
		font.Color = color.Ink()
		lines := []string{cell.Name, h.Value.Format(cell.Value)}
		for len(lines) > 0 && (float64(len(lines)*labelLine) > b.H || max(c.Width(lines[0], font), c.Width(lines[len(lines)-1], font))+4 > b.W) {
			lines = lines[1:]
		}
		for i, line := range lines {
			c.Text(Point{X: b.X + b.W/2, Y: centered(b.Y + b.H/2 + (float64(i)-float64(len(lines)-1)/2)*(labelLine-1))}, line, font)
		}
	}
}

// placeCell returns where cell i starts along a side of that length, and its size.
// Cells are a hair apart, and bands further.
func placeCell(b model.Bands, i int, length float64) (start, size float64) {
	band := length / float64(len(b.Labels))
	between := min(2, band/10)
	size = (band - between) / float64(b.Size)
	return float64(i/b.Size)*band + between/2 + float64(i%b.Size)*size, size - min(0.4, size/15)
}

func cross(c Canvas, b Box) {
	c.Rect(b, gridStyle())
	r, x, y := min(b.W, b.H, 12)*0.25, b.X+b.W/2, b.Y+b.H/2
	style := Style{Stroke: palette.Muted, Width: 0.5}
	c.Line([]Point{{X: x - r, Y: y - r}, {X: x + r, Y: y + r}}, style)
	c.Line([]Point{{X: x - r, Y: y + r}, {X: x + r, Y: y - r}}, style)
}

func drawRamp(h *model.Heat, c Canvas, box Box, lo, hi float64) {
	const steps, stepWidth = 20, 3.5
	font, x := labelFont(Start), box.X
	write := func(s string) {
		s = Fit(c, s, font, box.Right()-x)
		c.Text(Point{X: x, Y: centered(box.Y + swatchSize/2.0)}, s, font)
		x += c.Width(s, font) + gap
	}
	write(h.Value.Format(lo))
	for i := range steps {
		c.Rect(Box{X: x, Y: box.Y, W: stepWidth + 0.2, H: swatchSize}, Style{Fill: palette.Ramp(float64(i) / (steps - 1))})
		x += stepWidth
	}
	x += gap
	write(h.Value.Format(hi))
	if h.HasMissing() {
		cross(c, Box{X: x + gap, Y: box.Y, W: swatchSize, H: swatchSize})
		x += gap + swatchRoom
		write(h.Missing)
	}
}
