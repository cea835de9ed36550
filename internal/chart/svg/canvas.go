// Package svg draws a model.Figure as vectors on a Canvas. Image implements
// that as SVG, and the PDF report on a page, so both show the same drawing.
//
// Lengths are in points. The origin is at the top left, and y grows downwards.
package svg

import "github.com/rankbook/rankbook/internal/chart/palette"

// Canvas draws shapes and text, each over what was drawn before.
type Canvas interface {
	Rect(box Box, style Style)
	// Line joins the points in order. It is never filled.
	Line(points []Point, style Style)
	Polygon(points []Point, style Style)
	Circle(center Point, radius float64, style Style)
	// Text draws one line. The point is on its baseline: at the start, the
	// middle or the end, as font.Align says.
	Text(at Point, s string, font Font)
	// Width returns the length that Text would give s.
	Width(s string, font Font) float64
}

// Point is a position.
type Point struct{ X, Y float64 }

// Box is a rectangle, given by its top left corner and its size.
type Box struct{ X, Y, W, H float64 }

// Right returns the x of the box's right edge.
func (b Box) Right() float64 { return b.X + b.W }

// Bottom returns the y of the box's lower edge.
func (b Box) Bottom() float64 { return b.Y + b.H }

// Inset returns the box with that much taken off each side.
func (b Box) Inset(top, right, bottom, left float64) Box {
	return Box{b.X + left, b.Y + top, max(0, b.W-left-right), max(0, b.H-top-bottom)}
}

// Overlaps reports whether the two boxes share any area.
func (b Box) Overlaps(o Box) bool {
	return b.X < o.Right() && o.X < b.Right() && b.Y < o.Bottom() && o.Y < b.Bottom()
}

// Style is how a shape is painted. An empty colour is left out.
type Style struct {
	Fill, Stroke palette.Color
	Width        float64 // of the stroke
	Dashed       bool
}

// Font is how text is set.
type Font struct {
	Size  float64
	Bold  bool
	Color palette.Color
	Align Align
	// Rotate turns the text about its point, in degrees anticlockwise.
	Rotate float64
}

// Align says which part of a text stands at its point.
type Align uint8

// The alignments.
const (
	Start Align = iota
	Middle
	End
)
