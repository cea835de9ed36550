package svg

import (
	"fmt"
	"html"
	"math"
	"strconv"
	"strings"

	"github.com/rankbook/rankbook/internal/chart/palette"
	"github.com/rankbook/rankbook/internal/text"
)

// Image is a Canvas that becomes an SVG image.
type Image struct {
	width, height float64
	title         string
	body          strings.Builder
}

// NewImage returns a white image of that size. The title is what a screen reader says of it.
func NewImage(width, height float64, title string) *Image {
	s := &Image{width: width, height: height, title: title}
	s.Rect(Box{W: width, H: height}, Style{Fill: palette.Paper})
	return s
}

// String returns the image, which shrinks to fit a page narrower than itself.
func (s *Image) String() string {
	const pixelsPerPoint = 4.0 / 3
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %s %s" width="%.0f" height="%.0f" `+
		`style="max-width:100%%;height:auto" font-family="Helvetica,Arial,'Liberation Sans',sans-serif" role="img" aria-label="%s">%s</svg>`,
		number(s.width), number(s.height), s.width*pixelsPerPoint, s.height*pixelsPerPoint, escape(s.title), s.body.String())
}

// Rect implements Canvas.
func (s *Image) Rect(b Box, style Style) {
	fmt.Fprintf(&s.body, `<rect x="%s" y="%s" width="%s" height="%s"%s/>`, number(b.X), number(b.Y), number(b.W), number(b.H), paint(style))
}

// Line implements Canvas.
func (s *Image) Line(points []Point, style Style) {
	style.Fill = ""
	fmt.Fprintf(&s.body, `<polyline points="%s"%s/>`, pointList(points), paint(style))
}

// Polygon implements Canvas.
func (s *Image) Polygon(points []Point, style Style) {
	fmt.Fprintf(&s.body, `<polygon points="%s"%s/>`, pointList(points), paint(style))
}

// Circle implements Canvas.
func (s *Image) Circle(center Point, radius float64, style Style) {
	fmt.Fprintf(&s.body, `<circle cx="%s" cy="%s" r="%s"%s/>`, number(center.X), number(center.Y), number(radius), paint(style))
}

// Text implements Canvas.
func (s *Image) Text(at Point, line string, font Font) {
	x, y := number(at.X), number(at.Y)
	fmt.Fprintf(&s.body, `<text x="%s" y="%s" font-size="%s" fill="%s"`, x, y, number(font.Size), font.Color)
	if font.Bold {
		s.body.WriteString(` font-weight="bold"`)
	}
	if font.Align != Start {
		fmt.Fprintf(&s.body, ` text-anchor="%s"`, [...]string{Middle: "middle", End: "end"}[font.Align])
	}
	if font.Rotate != 0 {
		fmt.Fprintf(&s.body, ` transform="rotate(%s %s %s)"`, number(-font.Rotate), x, y)
	}
	fmt.Fprintf(&s.body, `>%s</text>`, escape(line))
}

// Width implements Canvas. The viewer picks the font, so this is an estimate,
// wide enough for DejaVu Sans, which stands in where Helvetica is absent.
func (s *Image) Width(line string, font Font) float64 {
	ems := 0.0
	for _, r := range line {
		switch {
		case strings.ContainsRune(" .,:;'|!/()[]-fijlrtI", r):
			ems += 0.36
		case strings.ContainsRune("mwMW%@", r):
			ems += 0.96
		case r >= 'A' && r <= 'Z':
			ems += 0.72
		case r < 0x2000:
			ems += 0.63
		default:
			ems += 1.05
		}
	}
	if font.Bold {
		ems *= 1.12
	}
	return ems * font.Size
}

func paint(style Style) string {
	attributes := ` fill="none"`
	if style.Fill != "" {
		attributes = ` fill="` + string(style.Fill) + `"`
	}
	if style.Stroke != "" {
		attributes += ` stroke="` + string(style.Stroke) + `" stroke-width="` + number(style.Width) + `"`
	}
	if style.Dashed {
		attributes += ` stroke-dasharray="3 2"`
	}
	return attributes
}

func pointList(points []Point) string {
	pairs := make([]string, len(points))
	for i, p := range points {
		pairs[i] = number(p.X) + "," + number(p.Y)
	}
	return strings.Join(pairs, " ")
}

func number(v float64) string { return strconv.FormatFloat(math.Round(v*100)/100, 'f', -1, 64) }

// escape also replaces the two characters that are valid UTF-8 but not XML.
func escape(s string) string {
	return html.EscapeString(strings.Map(func(r rune) rune {
		if r == 0xFFFE || r == 0xFFFF {
			return '\uFFFD'
		}
		return r
	}, text.Clean(s)))
}
