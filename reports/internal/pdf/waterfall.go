package pdf

import (
	"slices"

	jobchart "github.com/rankbook/rankbook/internal/chart/job"
	"github.com/rankbook/rankbook/internal/chart/palette"
	"github.com/rankbook/rankbook/internal/chart/svg"
	"github.com/rankbook/rankbook/internal/text"
)

// waterfall draws the account from the hardware's peak down to useful work. Each bar hangs from the
// end of what the last one left, and carries the numbers of the actions that would shorten it.
func (d *document) waterfall(c *column) {
	const sideWidth, labelWidth, figureWidth, numbersWidth, barHeight = 14.0, 232.0, 38.0, 42.0, 12.0
	c.text("From the hardware's peak down to useful work", frontHeadingFont, 1)
	if len(d.Waterfall) == 0 {
		c.text("The recording holds no step of any length.", bodyFont, 1)
		return
	}
	c.skip(2)
	left, width := c.x+sideWidth+labelWidth+figureWidth+6, c.w-sideWidth-labelWidth-figureWidth-6-numbersWidth
	peak := jobchart.Drop{Category: palette.Category{Label: "The hardware's peak", Color: palette.Rule}, Share: 1, Use: -1}
	var lastBar, groupTop float64
	for i, drop := range append([]jobchart.Drop{peak}, d.Waterfall...) {
		top, words := c.y, c.strip(sideWidth, labelWidth)
		words.text(drop.Label, labelFont, 1)
		words.y -= 1.5
		words.text(drop.Detail, svg.Font{Size: 7, Color: palette.Muted}, 2)
		c.strip(sideWidth+labelWidth, figureWidth).text(text.Percent(drop.Share), right(labelFont), 1)

		bar := svg.Box{X: left + drop.Below*width, Y: top, W: max(0.4, drop.Share*width), H: barHeight}
		if i > 0 {
			c.Line([]svg.Point{{X: bar.Right(), Y: lastBar + barHeight}, {X: bar.Right(), Y: top}}, svg.Style{Stroke: palette.Muted, Width: 0.4})
		}
		c.Rect(bar, svg.Style{Fill: drop.Color})
		at := svg.Point{X: bar.Right() + 9, Y: top + barHeight/2}
		for n, a := range d.shownActions() {
			if slices.ContainsFunc(a.Lines, func(line string) bool { return slices.Contains(drop.Lines, line) }) {
				c.number(at, 5, n+1)
				at.X += 12
			}
		}
		c.continueBelow(words)
		c.skip(2)
		if lastBar = top; i == 0 {
			c.skip(2)
			groupTop = c.y
		} else if i == len(d.Waterfall) || d.Waterfall[i].Use.Lost() != drop.Use.Lost() {
			switch {
			case !drop.Use.Lost():
				c.bracket(groupTop, c.y-3, "Computing", navy)
			case d.Waterfall[0].Unrecorded:
				c.bracket(groupTop, c.y-3, "Unclear", palette.Muted)
			default:
				c.bracket(groupTop, c.y-3, "Lost", alarm)
			}
			c.skip(2)
			groupTop = c.y
		}
	}
	c.text(d.WaterfallNote, detailFont, 2)
}

// bracket marks, at the column's left edge, the rows that are lost time or those that are computing.
func (c *column) bracket(top, bottom float64, label string, color palette.Color) {
	font := svg.Font{Size: 7, Bold: true, Color: color, Align: svg.Middle, Rotate: 90}
	c.Line([]svg.Point{{X: c.x + 9, Y: top + 1}, {X: c.x + 9, Y: bottom}}, svg.Style{Stroke: font.Color, Width: 1})
	if c.Width(label, font) <= bottom-top+2 {
		c.Text(svg.Point{X: c.x + 5.5, Y: (top + bottom) / 2}, label, font)
	}
}
