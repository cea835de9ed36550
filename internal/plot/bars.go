package plot

import (
	"github.com/rankbook/rankbook/internal/canvas"
	"github.com/rankbook/rankbook/internal/palette"
	"github.com/rankbook/rankbook/internal/text"
)

// Legend implements Plot. A lone series that is no category of time is named by the axis.
func (b *Bars) Legend() []palette.Category {
	if len(b.Series) == 1 && b.Series[0].Key == "" {
		return nil
	}
	categories := make([]palette.Category, len(b.Series))
	for i, s := range b.Series {
		categories[i] = s.Category
	}
	return legendOf(categories)
}

// Height implements Plot.
func (b *Bars) Height(width float64) float64 {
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

// each calls f with the ends of every bar, or part of a bar, that has a value.
func (b *Bars) each(f func(label, series int, from, to float64)) {
	for i := range b.Labels {
		var above, below float64
		for n, s := range b.Series {
			switch v := s.Values[i]; {
			case !Finite(v) || v == 0:
			case !b.Stacked:
				f(i, n, min(0, v), max(0, v))
			case v > 0:
				f(i, n, above, above+v)
				above += v
			default:
				f(i, n, below+v, below)
				below += v
			}
		}
	}
}

// Scale returns the value axis, which always includes zero.
func (b *Bars) Scale() Scale {
	var lo, hi float64
	b.each(func(_, _ int, from, to float64) { lo, hi = min(lo, from), max(hi, to) })
	scale := b.Value.fit(lo, hi)
	if hi > 0 { // the longest bar fills the width
		scale.Max = hi / scale.Divisor
	}
	return scale
}

// Total returns the sum of the known values at a label.
func (b *Bars) Total(label int) float64 {
	sum := 0.0
	for _, s := range b.Series {
		if Finite(s.Values[label]) {
			sum += s.Values[label]
		}
	}
	return sum
}

// Caption returns what is written in one part of a bar where there is room.
func (b *Bars) Caption(label, series int) string {
	v := b.Series[series].Values[label]
	if b.Shares {
		return text.Percent(v / b.Total(label))
	}
	if b.ShowsTotals() && v == b.Total(label) {
		return ""
	}
	return b.Value.Format(v)
}

// ShowsTotals reports whether each bar has its total written after it.
func (b *Bars) ShowsTotals() bool { return !b.Upright && (b.Stacked || len(b.Series) == 1) }

// End returns the value at which a label's bar ends on the right, and its total as text.
func (b *Bars) End(label int) (at float64, total string) {
	total = text.Unknown
	for _, s := range b.Series {
		if v := s.Values[label]; Finite(v) {
			at, total = at+max(0, v), b.Value.Format(b.Total(label))
		}
	}
	return at, total
}

func (b *Bars) draw(c canvas.Canvas, box canvas.Box) {
	scale := b.Scale()
	a := axes{left: bandTicks(b.Labels), leftTitle: b.Across, under: scale.ticks(), underTitle: scale.Title, underGrid: true}
	if b.Upright {
		a = axes{under: a.left, underTitle: b.Across, left: upwards(a.under), leftTitle: scale.Title, leftGrid: true}
	}
	for i := range b.Labels {
		if _, total := b.End(i); b.ShowsTotals() {
			a.right = max(a.right, c.Width(total, labelFont(canvas.Start))+gap)
		}
	}
	area := a.draw(c, box)
	band := area.H / float64(len(b.Labels))
	if b.Upright {
		band = area.W / float64(len(b.Labels))
	}
	thickness := min(band*0.76, 44)
	b.each(func(i, n int, from, to float64) {
		offset, size := (float64(i)+0.5)*band-thickness/2, thickness
		if !b.Stacked {
			size /= float64(len(b.Series))
			offset += float64(n) * size
		}
		from, to = scale.at(from), scale.at(to)
		bar := canvas.Box{X: area.X + from*area.W, Y: area.Y + offset, W: (to - from) * area.W, H: size}
		if b.Upright {
			bar = canvas.Box{X: area.X + offset, Y: area.Bottom() - to*area.H, W: size, H: (to - from) * area.H}
		}
		canvas.Swatch(c, bar, b.Series[n].Category)
		if bar.H >= labelSize+1 && bar.W > 2*labelSize {
			captionBar(c, bar, b.Caption(i, n), b.Series[n].Category)
		}
	})
	for i := 0; i < len(b.Labels) && b.ShowsTotals() && band >= labelSize+1; i++ {
		at, total := b.End(i)
		c.Text(canvas.Point{X: area.X + scale.at(at)*area.W + gap - 1, Y: centered(area.Y + (float64(i)+0.5)*band)}, total, canvas.Font{Size: labelSize, Color: palette.Ink})
	}
}

func captionBar(c canvas.Canvas, bar canvas.Box, caption string, category palette.Category) {
	font := labelFont(canvas.Middle)
	font.Color = category.Color.Ink()
	width, x, y := c.Width(caption, font)+4, bar.X+bar.W/2, bar.Y+bar.H/2
	if caption == "" || width > bar.W {
		return
	}
	if category.Hatched {
		c.Rect(canvas.Box{X: x - width/2, Y: y - (labelSize+1)/2.0, W: width, H: labelSize + 1}, canvas.Style{Fill: category.Color})
	}
	c.Text(canvas.Point{X: x, Y: centered(y)}, caption, font)
}
