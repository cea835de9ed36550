package svg

import (
	"cmp"
	"math"
	"slices"

	"github.com/rankbook/rankbook/internal/chart/model"
	"github.com/rankbook/rankbook/internal/chart/palette"
)

func pointsHeight(p *model.Points, width float64) float64 {
	if p.Y.Log {
		return max(200, min(290, width*0.55)) + SlantRoom(p.X)
	}
	return max(150, min(190, width*0.4)) + SlantRoom(p.X)
}

func drawPoints(p *model.Points, c Canvas, box Box) {
	x, y := p.Scales()
	area := axes{
		left: upwards(y.Ticks()), leftTitle: y.Title, leftGrid: true,
		under: x.Ticks(), underTitle: x.Title, underGrid: x.Labels == nil, slant: SlantRoom(p.X),
	}.draw(c, box)
	place := func(pt model.Point) Point {
		return Point{X: area.X + x.At(pt.X)*area.W, Y: area.Bottom() - y.At(pt.Y)*area.H}
	}
	// An unknown value leaves a gap in a line.
	join := func(points []model.Point, style Style) {
		var run []Point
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
		join(g.Points, Style{Stroke: palette.Muted, Width: 1, Dashed: g.Dashed})
	}
	type dot struct {
		at     Point
		radius float64
		style  Style
		label  string
	}
	var dots []dot
	for _, s := range p.Sets {
		if s.Joined {
			join(s.Points, Style{Stroke: s.Color, Width: 1.3, Dashed: s.Dashed})
		}
		style := Style{Fill: s.Color, Stroke: palette.Paper, Width: 0.5}
		if s.Hatched {
			style = Style{Stroke: s.Color, Width: 1}
		}
		for _, pt := range s.Points {
			if p.Shows(pt) {
				dots = append(dots, dot{place(pt), s.Size(pt), style, pt.Label})
			}
		}
	}
	slices.SortStableFunc(dots, func(a, b dot) int { return cmp.Compare(b.radius, a.radius) })
	covered := make([]Box, len(dots))
	for i, d := range dots {
		c.Circle(d.at, d.radius, d.style)
		covered[i] = Box{X: d.at.X - d.radius, Y: d.at.Y - d.radius, W: 2 * d.radius, H: 2 * d.radius}
	}
	labels := labelGuides(p, c, area, place, covered)
	for _, d := range dots {
		if d.label != "" {
			labels = labelDot(c, area, d.at, d.radius, d.label, labels, covered)
		}
	}
}

// labelDot writes a label as near to its dot as it can without touching another, with a line to it.
// It returns the labels with this one.
func labelDot(c Canvas, area Box, at Point, radius float64, label string, labels, dots []Box) []Box {
	const height = labelLine - 1
	font := Font{Size: labelSize, Color: palette.Ink}
	width := c.Width(label, font)
	for _, clearOf := range [][]Box{dots, nil} {
		for _, distance := range []float64{5, 14, 26, 40, 56, 74} {
			for _, way := range []Point{{1, 0}, {0.7, 0.7}, {0, 1}, {-0.7, 0.7}, {-1, 0}, {-0.7, -0.7}, {0, -1}, {0.7, -0.7}} {
				end := Point{X: at.X + way.X*(radius+distance), Y: at.Y + way.Y*(radius+distance)}
				b := Box{X: end.X - width*(1-math.Round(way.X))/2, Y: end.Y - height*(1-math.Round(way.Y))/2, W: width, H: height}
				if b.X < area.X || b.Right() > area.Right() || b.Y < area.Y || b.Bottom() > area.Bottom() ||
					slices.ContainsFunc(labels, b.Overlaps) || slices.ContainsFunc(clearOf, b.Overlaps) {
					continue
				}
				c.Line([]Point{{X: at.X + way.X*radius, Y: at.Y + way.Y*radius}, end}, Style{Stroke: palette.Muted, Width: 0.5})
				c.Text(Point{X: b.X, Y: b.Y + labelSize}, label, font)
				return append(labels, b)
			}
		}
	}
	return labels
}

// labelGuides writes each label beside its line where no other is, and clear of the dots if it can be.
func labelGuides(p *model.Points, c Canvas, area Box, place func(model.Point) Point, dots []Box) []Box {
	const height = labelLine - 1
	var labels []Box
	font := Font{Size: labelSize, Color: palette.Ink, Align: End}
	for _, g := range p.Guides {
		from, to := place(g.Points[0]), place(g.Points[len(g.Points)-1])
		var possible []Box
		try := func(along, lift float64) {
			width := c.Width(g.Label, font)
			b := Box{X: from.X + along*(to.X-from.X) - 2 - width, Y: from.Y + along*(to.Y-from.Y) + lift, W: width, H: height}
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
		b := possible[max(0, slices.IndexFunc(possible, func(b Box) bool { return !slices.ContainsFunc(dots, b.Overlaps) }))]
		c.Text(Point{X: b.Right(), Y: b.Y + labelSize}, g.Label, font)
		labels = append(labels, b)
	}
	return labels
}
