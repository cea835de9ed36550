package plot

import (
	"cmp"
	"math"
	"slices"

	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/internal/canvas"
	"github.com/rankbook/rankbook/internal/palette"
)

// Legend implements Plot.
func (p *Points) Legend() []palette.Category {
	if len(p.Sets) == 1 && p.Sets[0].Key == "" {
		return nil
	}
	categories := make([]palette.Category, len(p.Sets))
	for i, s := range p.Sets {
		categories[i] = s.Category
	}
	return legendOf(categories)
}

// Height implements Plot.
func (p *Points) Height(width float64) float64 {
	if p.Y.Log {
		return max(200, min(290, width*0.55))
	}
	return max(150, min(190, width*0.4))
}

// Shows reports whether the point has a place on the axes.
func (p *Points) Shows(pt Point) bool {
	return Finite(pt.X) && Finite(pt.Y) && (!p.X.Log || pt.X > 0) && (!p.Y.Log || pt.Y > 0)
}

// Scales returns both axes. A linear y axis includes zero, so that a small change looks small.
func (p *Points) Scales() (x, y Scale) {
	x0, x1, y0, y1 := math.Inf(1), math.Inf(-1), math.Inf(1), math.Inf(-1)
	include := func(points []Point, headroom float64) {
		for _, pt := range points {
			if p.Shows(pt) {
				x0, x1, y0, y1 = min(x0, pt.X), max(x1, pt.X), min(y0, pt.Y), max(y1, pt.Y*headroom)
			}
		}
	}
	for _, s := range p.Sets {
		include(s.Points, 1)
	}
	for _, g := range p.Guides {
		if p.Y.Log { // the label needs room above the line
			include(g.Points, 2.5)
		} else {
			include(g.Points, 1.1)
		}
	}
	if !p.Y.Log && p.Y.Unit != table.Index {
		y0, y1 = min(y0, 0), max(y1, 0)
	}
	return p.X.fit(x0, x1), p.Y.fit(y0, y1)
}

// Size returns the point's radius in points.
func (s Set) Size(pt Point) float64 {
	switch {
	case pt.Radius > 0:
		return pt.Radius
	case len(s.Points) > 60:
		return 1.3
	}
	return 2.5
}

func (p *Points) draw(c canvas.Canvas, box canvas.Box) {
	x, y := p.Scales()
	area := axes{
		left: upwards(y.ticks()), leftTitle: y.Title, leftGrid: true,
		under: x.ticks(), underTitle: x.Title, underGrid: true,
	}.draw(c, box)
	place := func(pt Point) canvas.Point {
		return canvas.Point{X: area.X + x.at(pt.X)*area.W, Y: area.Bottom() - y.at(pt.Y)*area.H}
	}
	// An unknown value leaves a gap in a line.
	join := func(points []Point, style canvas.Style) {
		var run []canvas.Point
		for i, pt := range points {
			if p.Shows(pt) {
				run = append(run, place(pt))
			}
			if !p.Shows(pt) || i == len(points)-1 {
				if len(run) > 1 {
					c.Line(run, style)
				}
				run = nil
			}
		}
	}
	for _, g := range p.Guides {
		join(g.Points, canvas.Style{Stroke: palette.Muted, Width: 1, Dashed: g.Dashed})
	}
	type dot struct {
		at     canvas.Point
		radius float64
		style  canvas.Style
	}
	var dots []dot
	for _, s := range p.Sets {
		if s.Joined {
			join(s.Points, canvas.Style{Stroke: s.Color, Width: 1.3, Dashed: s.Dashed})
		}
		style := canvas.Style{Fill: s.Color, Stroke: palette.Paper, Width: 0.5}
		if s.Hatched {
			style = canvas.Style{Stroke: s.Color, Width: 1}
		}
		for _, pt := range s.Points {
			if p.Shows(pt) {
				dots = append(dots, dot{place(pt), s.Size(pt), style})
			}
		}
	}
	slices.SortStableFunc(dots, func(a, b dot) int { return cmp.Compare(b.radius, a.radius) })
	covered := make([]canvas.Box, len(dots))
	for i, d := range dots {
		c.Circle(d.at, d.radius, d.style)
		covered[i] = canvas.Box{X: d.at.X - d.radius, Y: d.at.Y - d.radius, W: 2 * d.radius, H: 2 * d.radius}
	}
	p.labelGuides(c, area, place, covered)
}

// labelGuides writes each label beside its line where no other is, and clear of the dots if it can be.
func (p *Points) labelGuides(c canvas.Canvas, area canvas.Box, place func(Point) canvas.Point, dots []canvas.Box) {
	const height = labelLine - 1
	var labels []canvas.Box
	font := canvas.Font{Size: labelSize, Color: palette.Ink, Align: canvas.End}
	for _, g := range p.Guides {
		from, to := place(g.Points[0]), place(g.Points[len(g.Points)-1])
		var possible []canvas.Box
		try := func(along, lift float64) {
			width := c.Width(g.Label, font)
			b := canvas.Box{X: from.X + along*(to.X-from.X) - 2 - width, Y: from.Y + along*(to.Y-from.Y) + lift, W: width, H: height}
			if b.X >= area.X && b.Y >= area.Y-labelSize/2 && b.Bottom() <= area.Bottom() && !slices.ContainsFunc(labels, b.Overlaps) {
				possible = append(possible, b)
			}
		}
		if from.Y != to.Y { // the space above a slope is empty
			for _, along := range []float64{0.55, 0.7, 0.85} {
				try(along, -height-1)
			}
		}
		for _, lift := range []float64{-height - 1, -2*height - 3, 1} {
			try(1, lift)
		}
		if g.Label == "" || len(possible) == 0 {
			continue
		}
		b := possible[max(0, slices.IndexFunc(possible, func(b canvas.Box) bool { return !slices.ContainsFunc(dots, b.Overlaps) }))]
		c.Text(canvas.Point{X: b.Right(), Y: b.Y + labelSize}, g.Label, font)
		labels = append(labels, b)
	}
}
