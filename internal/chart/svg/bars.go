package svg

import (
	"github.com/rankbook/rankbook/internal/chart/model"
	"github.com/rankbook/rankbook/internal/chart/palette"
)

func barsHeight(b *model.Bars, width float64) float64 {
	if b.Upright {
		return min(210, width*0.5)
	}
	row := 22.0
	if len(b.Labels) > 8 {
		row = 15
	}
	if !b.Stacked {
		row = max(row, float64(8*len(b.Series)+5))
	}
	return float64(len(b.Labels))*row + axisRoom + gap + 4
}

func drawBars(b *model.Bars, c Canvas, box Box) {
	scale := b.Scale()
	a := axes{left: bandTicks(b.Labels), leftTitle: b.Across, under: scale.Ticks(), underTitle: scale.Title, underGrid: true}
	if b.Upright {
		a = axes{under: a.left, underTitle: b.Across, left: upwards(a.under), leftTitle: scale.Title, leftGrid: true}
	}
	for i := range b.Labels {
		if _, total := b.End(i); b.ShowsTotals() {
			a.right = max(a.right, c.Width(total, labelFont(Start))+gap)
		}
	}
	area := a.draw(c, box)
	band := area.H / float64(len(b.Labels))
	if b.Upright {
		band = area.W / float64(len(b.Labels))
	}
	thickness := min(band*b.Thickness(), 44)
	b.Each(func(i, n int, from, to float64) {
		offset, size := (float64(i)+0.5)*band-thickness/2, thickness
		if !b.Stacked {
			size /= float64(len(b.Series))
			offset += float64(n) * size
		}
		from, to = max(0, scale.At(from)), scale.At(to) // zero lies before a log axis
		bar := Box{X: area.X + from*area.W, Y: area.Y + offset, W: (to - from) * area.W, H: size}
		if b.Upright {
			bar = Box{X: area.X + offset, Y: area.Bottom() - to*area.H, W: size, H: (to - from) * area.H}
		}
		Swatch(c, bar, b.Series[n].Category)
		if bar.H >= labelSize+1 && bar.W > 2*labelSize {
			captionBar(c, bar, b.Caption(i, n), b.Series[n].Category)
		}
	})
	for i := 0; i < len(b.Labels) && b.ShowsTotals() && band >= labelSize+1; i++ {
		at, total := b.End(i)
		c.Text(Point{X: area.X + max(0, scale.At(at))*area.W + gap - 1, Y: centered(area.Y + (float64(i)+0.5)*band)}, total, Font{Size: labelSize, Color: palette.Ink})
	}
}

func captionBar(c Canvas, bar Box, caption string, category palette.Category) {
	font := labelFont(Middle)
	font.Color = category.Color.Ink()
	width, x, y := c.Width(caption, font)+4, bar.X+bar.W/2, bar.Y+bar.H/2
	if caption == "" || width > bar.W {
		return
	}
	if category.Hatched {
		c.Rect(Box{X: x - width/2, Y: y - (labelSize+1)/2.0, W: width, H: labelSize + 1}, Style{Fill: category.Color})
	}
	c.Text(Point{X: x, Y: centered(y)}, caption, font)
}
