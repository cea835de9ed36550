package pdf

import (
	"github.com/jung-kurt/gofpdf"

	"github.com/rankbook/rankbook/internal/chart/palette"
	"github.com/rankbook/rankbook/internal/chart/svg"
)

// surface is the current page as a canvas.
type surface struct{ *typesetter }

// paint sets up a style and returns gofpdf's name for it, which is empty if nothing would show.
func (s surface) paint(style svg.Style) string {
	mode := ""
	if style.Fill != "" {
		s.pdf.SetFillColor(style.Fill.RGB())
		mode = "F"
	}
	if style.Stroke != "" {
		s.pdf.SetDrawColor(style.Stroke.RGB())
		s.pdf.SetLineWidth(style.Width)
		var dashes []float64
		if style.Dashed {
			dashes = []float64{3, 2}
		}
		s.pdf.SetDashPattern(dashes, 0)
		mode += "D"
	}
	return mode
}

func (s surface) Rect(box svg.Box, style svg.Style) {
	if mode := s.paint(style); mode != "" {
		s.pdf.Rect(box.X, box.Y, box.W, box.H, mode)
	}
}

func (s surface) Line(points []svg.Point, style svg.Style) {
	if style.Fill = ""; len(points) < 2 || s.paint(style) == "" {
		return
	}
	s.pdf.MoveTo(points[0].X, points[0].Y)
	for _, p := range points[1:] {
		s.pdf.LineTo(p.X, p.Y)
	}
	s.pdf.DrawPath("D")
}

func (s surface) Polygon(points []svg.Point, style svg.Style) {
	corners := make([]gofpdf.PointType, len(points))
	for i, p := range points {
		corners[i] = gofpdf.PointType(p)
	}
	if mode := s.paint(style); mode != "" {
		s.pdf.Polygon(corners, mode)
	}
}

func (s surface) Circle(center svg.Point, radius float64, style svg.Style) {
	if mode := s.paint(style); mode != "" {
		s.pdf.Circle(center.X, center.Y, radius, mode)
	}
}

func (s surface) Text(at svg.Point, words string, font svg.Font) {
	if font.Rotate != 0 {
		s.pdf.TransformBegin()
		s.pdf.TransformRotate(font.Rotate, at.X, at.Y)
		defer s.pdf.TransformEnd()
	}
	switch font.Align {
	case svg.Middle:
		at.X -= s.Width(words, font) / 2
	case svg.End:
		at.X -= s.Width(words, font)
	}
	if font.Color == "" {
		font.Color = palette.Ink
	}
	// Text takes the fill colour, which gofpdf loses track of after a rotation.
	s.pdf.SetFillColor(font.Color.RGB())
	s.pdf.SetTextColor(font.Color.RGB())
	s.print(at.X, at.Y, words, font.Size, font.Bold)
}

func (s surface) Width(words string, font svg.Font) float64 {
	return s.width(words, font.Size, font.Bold)
}

// rehearsal is a canvas that measures text and draws nothing.
type rehearsal struct{ surface }

func (rehearsal) Rect(svg.Box, svg.Style)              {}
func (rehearsal) Line([]svg.Point, svg.Style)          {}
func (rehearsal) Polygon([]svg.Point, svg.Style)       {}
func (rehearsal) Circle(svg.Point, float64, svg.Style) {}
func (rehearsal) Text(svg.Point, string, svg.Font)     {}
