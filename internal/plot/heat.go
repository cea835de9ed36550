package plot

import (
	"math"
	"slices"

	"github.com/rankbook/rankbook/internal/canvas"
	"github.com/rankbook/rankbook/internal/palette"
)

const rampRoom = labelLine + gap

// Legend implements Plot. A heat map draws its own colour scale.
func (h *Heat) Legend() []palette.Category { return nil }

// Height implements Plot.
func (h *Heat) Height(width float64) float64 {
	cell := max(9, min(34, (width-50)/float64(h.Columns.Len())))
	return max(34, min(330, cell*float64(h.Rows.Len()))) + axisRoom + rampRoom + gap
}

// Range returns the values at the two ends of the colour scale. It spans at
// least a tenth of the largest value, so that noise does not look like a fault.
func (h *Heat) Range() (lo, hi float64) {
	lo, hi = math.Inf(1), math.Inf(-1)
	for _, cell := range h.Cells {
		if Finite(cell.Value) {
			lo, hi = min(lo, cell.Value), max(hi, cell.Value)
		}
	}
	if lo > hi || lo == 0 && hi == 0 {
		return 0, 1
	}
	return lo, max(hi, lo+math.Abs(hi)/10)
}

// HasMissing reports whether any cell lacks a value.
func (h *Heat) HasMissing() bool {
	return slices.ContainsFunc(h.Cells, func(c Cell) bool { return !Finite(c.Value) })
}

func (h *Heat) draw(c canvas.Canvas, box canvas.Box) {
	lo, hi := h.Range()
	h.drawRamp(c, box, lo, hi)
	area := axes{
		left: bandTicks(h.Rows.Labels), leftTitle: h.Rows.Title,
		under: bandTicks(h.Columns.Labels), underTitle: h.Columns.Title,
	}.draw(c, box.Inset(rampRoom, 0, 0, 0))
	for _, cell := range h.Cells {
		x, w := h.Columns.place(cell.Column, area.W)
		y, height := h.Rows.place(cell.Row, area.H)
		b := canvas.Box{X: area.X + x, Y: area.Y + y, W: w, H: height}
		if !Finite(cell.Value) {
			cross(c, b)
			continue
		}
		color := palette.Ramp((cell.Value - lo) / (hi - lo))
		c.Rect(b, canvas.Style{Fill: color})
		font := labelFont(canvas.Middle)
		font.Color = color.Ink()
		lines := []string{cell.Name, h.Value.Format(cell.Value)}
		for len(lines) > 0 && (float64(len(lines)*labelLine) > b.H || max(c.Width(lines[0], font), c.Width(lines[len(lines)-1], font))+4 > b.W) {
			lines = lines[1:]
		}
		for i, line := range lines {
			c.Text(canvas.Point{X: b.X + b.W/2, Y: centered(b.Y + b.H/2 + (float64(i)-float64(len(lines)-1)/2)*(labelLine-1))}, line, font)
		}
	}
}

// place returns where cell i starts along a side of that length, and its size.
// Cells are a hair apart, and bands further.
func (b Bands) place(i int, length float64) (start, size float64) {
	band := length / float64(len(b.Labels))
	between := min(2, band/10)
	size = (band - between) / float64(b.Size)
	return float64(i/b.Size)*band + between/2 + float64(i%b.Size)*size, size - min(0.4, size/15)
}

func cross(c canvas.Canvas, b canvas.Box) {
	c.Rect(b, gridStyle())
	r, x, y := min(b.W, b.H, 12)*0.25, b.X+b.W/2, b.Y+b.H/2
	style := canvas.Style{Stroke: palette.Muted, Width: 0.5}
	c.Line([]canvas.Point{{X: x - r, Y: y - r}, {X: x + r, Y: y + r}}, style)
	c.Line([]canvas.Point{{X: x - r, Y: y + r}, {X: x + r, Y: y - r}}, style)
}

func (h *Heat) drawRamp(c canvas.Canvas, box canvas.Box, lo, hi float64) {
	const steps, stepWidth = 20, 3.5
	font, x := labelFont(canvas.Start), box.X
	write := func(s string) {
		s = canvas.Fit(c, s, font, box.Right()-x)
		c.Text(canvas.Point{X: x, Y: centered(box.Y + swatchSize/2.0)}, s, font)
		x += c.Width(s, font) + gap
	}
	write(h.Value.Format(lo))
	for i := range steps {
		c.Rect(canvas.Box{X: x, Y: box.Y, W: stepWidth + 0.2, H: swatchSize}, canvas.Style{Fill: palette.Ramp(float64(i) / (steps - 1))})
		x += stepWidth
	}
	x += gap
	write(h.Value.Format(hi))
	if h.HasMissing() {
		cross(c, canvas.Box{X: x + gap, Y: box.Y, W: swatchSize, H: swatchSize})
		x += gap + swatchRoom
		write(h.Missing)
	}
}
