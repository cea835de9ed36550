package pdf

import (
	"github.com/rankbook/rankbook/charts"
	"github.com/rankbook/rankbook/internal/chart/palette"
	"github.com/rankbook/rankbook/internal/chart/svg"
)

const (
	navy  palette.Color = "#16335a"
	wash  palette.Color = "#f2f5f9"
	alarm palette.Color = "#a8261b"
	alert palette.Color = "#fdf0e2"

	leading = 1.38 // line height over font size
)

var (
	sectionFont = svg.Font{Size: 15, Bold: true, Color: navy}
	headingFont = svg.Font{Size: 10.5, Bold: true, Color: palette.Ink}
	bodyFont    = svg.Font{Size: 9.5, Color: palette.Ink}
	smallFont   = svg.Font{Size: 8, Color: palette.Ink}
	noteFont    = svg.Font{Size: 8, Color: palette.Muted}
)

// column is a strip of a page that fills from the top. Nothing is ever drawn
// below its bottom: gofpdf would let text run off the page without a word.
type column struct {
	svg.Canvas
	setter          *typesetter
	x, y, w, bottom float64
	// turn moves the column to a new page if so much height does not fit. It is nil where the page cannot be turned.
	turn func(c *column, height float64)
}

// need keeps a block of that height together, on a new page if one may be begun.
func (c *column) need(height float64) {
	if c.turn != nil {
		c.turn(c, height)
	}
}

// keep draws a block that is not to be parted.
func (c *column) keep(draw func(*column)) {
	c.need(c.heightOf(draw))
	draw(c)
}

func (c *column) room() float64 { return c.bottom - c.y }

func (c *column) skip(height float64) { c.y = min(c.bottom, c.y+height) }

// strip returns a narrower column that starts at this one's current height.
func (c *column) strip(offset, width float64) *column {
	s := *c
	s.x, s.w, s.turn = c.x+offset, width, nil
	return &s
}

// reserve returns the column without its last part, which is kept for what follows.
func (c *column) reserve(height float64) *column {
	s := *c
	s.bottom, s.turn = max(s.y, s.bottom-height), nil
	return &s
}

// continueBelow moves down to the lowest of some strips.
func (c *column) continueBelow(strips ...*column) {
	for _, s := range strips {
		c.y = max(c.y, s.y)
	}
}

// heightOf returns the height that draw would take here if the page had no end.
func (c *column) heightOf(draw func(*column)) float64 {
	trial := *c
	trial.Canvas, trial.bottom, trial.turn = rehearsal{surface{c.setter}}, c.y+1e6, nil
	draw(&trial)
	return trial.y - c.y
}

// text writes a paragraph of at most limit lines, and fewer if the page ends.
func (c *column) text(words string, font svg.Font, limit int) {
	step := font.Size * leading
	if limit = min(limit, int(c.room()/step+0.01)); words == "" || limit < 1 {
		return
	}
	x := c.x
	if font.Align == svg.End {
		x += c.w
	}
	for _, line := range c.setter.wrap(words, c.w, font.Size, font.Bold, limit) {
		c.Text(svg.Point{X: x, Y: c.y + font.Size}, line, font)
		c.y += step
	}
}

func (c *column) heading(title string) {
	c.skip(10)
	c.text(title, headingFont, 1)
	c.skip(3)
}

func (c *column) rule(color palette.Color) {
	c.Line([]svg.Point{{X: c.x, Y: c.y}, {X: c.x + c.w, Y: c.y}}, svg.Style{Stroke: color, Width: 0.5})
}

// panel draws its content on a tinted box.
func (c *column) panel(tint palette.Color, padding float64, content func(*column)) {
	c.need(c.strip(padding, c.w-2*padding).heightOf(content) + 2*padding)
	inner := c.reserve(padding).strip(padding, c.w-2*padding)
	inner.skip(padding)
	height := min(c.room(), inner.heightOf(content)+2*padding)
	c.Rect(svg.Box{X: c.x, Y: c.y, W: c.w, H: height}, svg.Style{Fill: tint})
	content(inner)
	c.skip(height)
}

// list draws as many of n whole items as fit, and then what rest says of the others.
func (c *column) list(n int, item func(c *column, i int), rest func(left int) string) {
	for i := range n {
		needed := c.heightOf(func(c *column) { item(c, i) })
		if i < n-1 {
			needed += noteFont.Size * leading
		}
		if c.need(needed); needed > c.room() {
			c.text(rest(n-i), noteFont, 1)
			return
		}
		item(c, i)
	}
}

// chart draws a chart no higher than limit. One without data says why.
func (c *column) chart(chart *charts.Chart, limit float64) {
	figure := chart.Figure()
	if figure.Plot == nil {
		c.text(figure.Note, bodyFont, 3)
		return
	}
	const squeeze = 0.8 // how much lower it may be drawn to stay on this page
	height := min(svg.Height(figure, c.Canvas, c.w), limit)
	c.need(max(squeeze*height, min(height, 170)))
	height = min(height, c.room())
	if _, measuring := c.Canvas.(rehearsal); !measuring {
		svg.Draw(figure, c.Canvas, svg.Box{X: c.x, Y: c.y, W: c.w, H: height})
	}
	c.skip(height + 4)
}
