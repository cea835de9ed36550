package pdf

import (
	"strconv"

	"github.com/rankbook/rankbook/internal/chart/palette"
	"github.com/rankbook/rankbook/internal/chart/svg"
	"github.com/rankbook/rankbook/internal/text"
	"github.com/rankbook/rankbook/reports/internal/content"
)

// frontPage is all that a reader with two minutes needs.
func (d *document) frontPage(c *column) {
	logoWidth, logoHeight := d.drawLogo(c)
	title := c.strip(0, c.w-logoWidth)
	title.text(d.Title, svg.Font{Size: 19, Bold: true, Color: navy}, 2)
	title.text(d.Subtitle+" · "+d.Date.Format("2 January 2006"), svg.Font{Size: 9.5, Color: palette.Muted}, 1)
	c.skip(logoHeight)
	c.continueBelow(title)
	if d.Synthetic {
		c.skip(6)
		c.panel(alert, 4, func(c *column) { c.text(content.SyntheticLabel, svg.Font{Size: 9, Bold: true, Color: alarm}, 1) })
	}

	blocks := []func(*column){
		func(c *column) { c.text(d.Verdict, svg.Font{Size: 13.5, Bold: true, Color: palette.Ink}, 4) },
		d.keyFigures,
		d.whereTimeGoes,
		d.actions,
		func(c *column) {
			c.rule(palette.Rule)
			c.skip(6)
			c.text(d.RestsOn, svg.Font{Size: 9, Color: palette.Muted}, 3)
		},
	}
	spare := c.room()
	for _, block := range blocks {
		spare -= c.heightOf(block)
	}
	for _, block := range blocks {
		c.skip(max(2, min(24, spare/float64(len(blocks))-1)))
		block(c)
	}
}

func (d *document) keyFigures(c *column) {
	const gap, padding = 6.0, 8.0
	n := float64(len(d.Figures))
	width := (c.w - gap*(n-1)) / n
	labelFont := svg.Font{Size: 8.5, Bold: true, Color: palette.Ink}
	cards := make([]*column, len(d.Figures))
	var labelHeight, noteHeight float64
	for i, f := range d.Figures {
		cards[i] = c.strip(float64(i)*(width+gap)+padding, width-2*padding)
		labelHeight = max(labelHeight, cards[i].heightOf(func(c *column) { c.text(f.Label, labelFont, 2) }))
		noteHeight = max(noteHeight, cards[i].heightOf(func(c *column) { c.text(f.Note, noteFont, 3) }))
	}
	const valueHeight = 30.0
	height := labelHeight + valueHeight + noteHeight + 2*padding
	for i, f := range d.Figures {
		card := cards[i]
		c.Rect(svg.Box{X: card.x - padding, Y: c.y, W: width, H: height}, svg.Style{Fill: wash})
		card.skip(padding)
		card.text(f.Label, labelFont, 2)
		card.y = c.y + padding + labelHeight
		card.figure(f.Qualifier, f.Value, 21)
		card.y = c.y + padding + labelHeight + valueHeight
		card.text(f.Note, noteFont, 3)
	}
	c.skip(height)
}

// figure writes a large value after a small qualifier, smaller if it would not fit.
func (c *column) figure(qualifier, value string, size float64) {
	at := svg.Point{X: c.x, Y: c.y + size}
	if qualifier != "" {
		c.Text(at, qualifier, svg.Font{Size: 8.5, Color: navy})
		at.X += c.Width(qualifier+" ", svg.Font{Size: 8.5})
	}
	font := svg.Font{Size: size, Bold: true, Color: navy}
	font.Size = min(size, size*(c.x+c.w-at.X)/c.Width(value, font))
	c.Text(at, value, font)
	c.skip(size * 1.25)
}

var frontHeadingFont = svg.Font{Size: 12, Bold: true, Color: navy}

func (d *document) whereTimeGoes(c *column) {
	const barHeight = 30.0
	c.text("Where the accelerators' time goes", frontHeadingFont, 1)
	c.skip(5)
	x := c.x
	for _, p := range d.Parts {
		box := svg.Box{X: x, Y: c.y, W: p.Share * c.w, H: barHeight}
		c.Rect(box, svg.Style{Fill: p.Color, Stroke: palette.Paper, Width: 0.6})
		font := svg.Font{Size: 9.5, Bold: true, Color: p.Color.Ink(), Align: svg.Middle}
		if label := text.Percent(p.Share); c.Width(label, font)+4 < box.W {
			c.Text(svg.Point{X: box.X + box.W/2, Y: box.Y + barHeight/2 + 3.4}, label, font)
		}
		x += box.W
	}
	c.skip(barHeight + 7)

	const gap = 22.0
	left, right := c.strip(0, (c.w-gap)/2), c.strip((c.w+gap)/2, (c.w-gap)/2)
	font := svg.Font{Size: 9, Color: palette.Ink}
	for _, p := range d.Parts {
		side := right
		if p.Computing {
			side = left
		}
		svg.Swatch(c.Canvas, svg.Box{X: side.x, Y: side.y + 1.5, W: 9, H: 9}, p.Category)
		side.strip(14, side.w-50).text(p.Label, font, 1)
		side.text(text.Percent(p.Share), svg.Font{Size: 9, Bold: true, Color: palette.Ink, Align: svg.End}, 1)
		side.skip(1.5)
	}
	c.continueBelow(left, right)
	c.skip(2)
	c.text(d.PartsNote, noteFont, 2)
}

func (d *document) actions(c *column) {
	const numberWidth, worthWidth = 24.0, 132.0
	c.text("What to do", frontHeadingFont, 1)
	c.skip(3)
	for i, a := range d.Actions {
		c.rule(palette.Rule)
		c.skip(6)
		center := svg.Point{X: c.x + 8, Y: c.y + 8}
		c.Circle(center, 8, svg.Style{Fill: navy})
		c.Text(svg.Point{X: center.X, Y: center.Y + 3.3}, strconv.Itoa(i+1), svg.Font{Size: 9, Bold: true, Color: palette.Paper, Align: svg.Middle})

		words := c.strip(numberWidth, c.w-numberWidth-worthWidth-14)
		words.text(a.Title, headingFont, 2)
		words.text(a.Text, bodyFont, 3)
		words.text(a.Doubt, noteFont, 1)
		worth := c.strip(c.w-worthWidth, worthWidth)
		saves := "Saves " + a.Worth
		if d.Job.Diagnosis()[a.Finding].Unpriced {
			saves, a.WorthInUnits = "Saving unknown", nil
		}
		worth.text(saves, svg.Font{Size: 12, Bold: true, Color: navy, Align: svg.End}, 1)
		for _, line := range a.WorthInUnits {
			worth.text(line, svg.Font{Size: 8, Color: palette.Muted, Align: svg.End}, 1)
		}
		c.continueBelow(words, worth)
		c.skip(5)
	}
	if len(d.Actions) == 0 {
		c.text(d.ActionsNote, bodyFont, 2)
	} else {
		c.text(d.ActionsNote, noteFont, 2)
	}
}
