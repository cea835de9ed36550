package model

import (
	"math"

	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/internal/chart/palette"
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
