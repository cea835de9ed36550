package pdf

import (
	"slices"
	"strconv"

	"github.com/rankbook/rankbook/internal/chart/palette"
	"github.com/rankbook/rankbook/internal/chart/svg"
	"github.com/rankbook/rankbook/internal/text"
	"github.com/rankbook/rankbook/reports/internal/content"
)

// frontPage is all that a reader with two minutes needs.
func (d *document) frontPage(c *column) {
	d.opening(c, d.Subtitle)
	// A full page gives up the engineer's lines of its later actions first, and then those actions.
	var blocks []func(*column)
	for _, d.brevity = range []brevity{inFull, shortHow, twoActions, oneAction} {
		blocks = []func(*column){headline(d.Verdict), figures(d.Figures)}
		if goal := d.Goal(); goal != nil {
			blocks = append(blocks, func(c *column) { drawGoal(c, goal) })
		}
		blocks = append(blocks, d.waterfall, d.actions)
		if len(d.OneOffs) > 0 {
			blocks = append(blocks, d.oneOffs)
		}
		if blocks = append(blocks, closing(d.RestsOn)); c.spare(blocks) >= leastGap*float64(len(blocks)) {
			break
		}
	}
	c.spread(blocks)
}

// brevity is how much of the actions the first page leaves to the second.
type brevity int

const (
	inFull brevity = iota
	shortHow
	twoActions
	oneAction
)

const leastGap, mostGap = 6, 22

// opening draws the title, the logo, and the label of a synthetic job.
func (d *document) opening(c *column, subtitle string) {
	logoWidth, logoHeight := d.drawLogo(c)
	title := c.strip(0, c.w-logoWidth)
	title.text(d.Title, svg.Font{Size: 17, Bold: true, Color: navy}, 2)
	title.text(subtitle+" · "+d.Date.Format("2 January 2006"), svg.Font{Size: 9, Color: palette.Muted}, 1)
	c.skip(logoHeight)
	c.continueBelow(title)
	if d.Synthetic {
		c.skip(4)
		c.panel(alert, 3, func(c *column) { c.text(content.SyntheticLabel, svg.Font{Size: 8.5, Bold: true, Color: alarm}, 1) })
	}
}

// spare returns the room that some blocks would leave.
func (c *column) spare(blocks []func(*column)) float64 {
	spare := c.room()
	for _, block := range blocks {
		spare -= c.heightOf(block)
	}
	return spare
}

// spread draws blocks with the spare room shared out between them.
func (c *column) spread(blocks []func(*column)) {
	gap := max(1, min(mostGap, c.spare(blocks)/float64(len(blocks))-0.5))
	for _, block := range blocks {
		c.skip(gap)
		block(c)
	}
}

func headline(words string) func(*column) {
	return func(c *column) { c.text(words, svg.Font{Size: 12, Bold: true, Color: palette.Ink}, 5) }
}

func closing(words string) func(*column) {
	return func(c *column) {
		c.rule(palette.Rule)
		c.skip(4)
		c.text(words, noteFont, 4)
	}
}

func figures(all []content.Figure) func(*column) { return func(c *column) { c.keyFigures(all) } }

func (c *column) keyFigures(all []content.Figure) {
	const gap, padding = 5.0, 6.0
	n := float64(len(all))
	width := (c.w - gap*(n-1)) / n
	labelFont, noteFont := svg.Font{Size: 7.5, Bold: true, Color: palette.Ink}, svg.Font{Size: 7, Color: palette.Muted}
	cards := make([]*column, len(all))
	var labelHeight, noteHeight float64
	for i, f := range all {
		cards[i] = c.strip(float64(i)*(width+gap)+padding, width-2*padding)
		labelHeight = max(labelHeight, cards[i].heightOf(func(c *column) { c.text(f.Label, labelFont, 2) }))
		noteHeight = max(noteHeight, cards[i].heightOf(func(c *column) { c.text(f.Note, noteFont, 3) }))
	}
	const valueHeight = 23.0
	height := labelHeight + valueHeight + noteHeight + 2*padding
	for i, f := range all {
		card := cards[i]
		c.Rect(svg.Box{X: card.x - padding, Y: c.y, W: width, H: height}, svg.Style{Fill: wash})
		card.skip(padding)
		card.text(f.Label, labelFont, 2)
		card.y = c.y + padding + labelHeight
		card.figure(f.Qualifier, f.Value, 18)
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

var (
	frontHeadingFont = svg.Font{Size: 11, Bold: true, Color: navy}
	labelFont        = svg.Font{Size: 8.5, Bold: true, Color: palette.Ink}
	detailFont       = svg.Font{Size: 7.5, Color: palette.Muted}
)

func right(font svg.Font) svg.Font {
	font.Align = svg.End
	return font
}

// number draws an action's number in a disc.
func (c *column) number(center svg.Point, radius float64, n int) {
	c.Circle(center, radius, svg.Style{Fill: navy})
	c.Text(svg.Point{X: center.X, Y: center.Y + radius*0.43}, strconv.Itoa(n), svg.Font{Size: radius * 1.2, Bold: true, Color: palette.Paper, Align: svg.Middle})
}

func (d *document) shownActions() []content.Finding {
	switch d.brevity {
	case twoActions:
		return d.Actions[:min(2, len(d.Actions))]
	case oneAction:
		return d.Actions[:min(1, len(d.Actions))]
	default:
	}
	return d.Actions
}

// showsHow leaves a remedy to the one-off's box, where that has the same, and keeps the first of the others.
func (d *document) showsHow(action int) bool {
	inBox := func(a content.Finding) bool { return len(d.OneOffs) > 0 && a.How == d.OneOffs[0].How }
	if d.brevity == inFull {
		return true
	}
	return action == slices.IndexFunc(d.Actions, func(a content.Finding) bool { return !inBox(a) })
}

func (d *document) actions(c *column) {
	const numberWidth, worthWidth, labelWidth = 21.0, 112.0, 32
	c.text("What to do", frontHeadingFont, 1)
	c.skip(2)
	for i, a := range d.shownActions() {
		c.rule(palette.Rule)
		c.skip(4)
		c.number(svg.Point{X: c.x + 7, Y: c.y + 7}, 7, i+1)
		words := c.strip(numberWidth, c.w-numberWidth-worthWidth-8)
		words.text(a.Title, svg.Font{Size: 10, Bold: true, Color: palette.Ink}, 2)
		words.text(a.What, svg.Font{Size: 8.5, Color: palette.Ink}, 3)
		words.skip(1)
		words.fact(content.Fact{Label: "Where", Text: a.Where}, labelWidth, 2)
		words.fact(content.Fact{Label: "Who", Text: a.Who}, labelWidth, 1)
		if d.showsHow(i) {
			words.fact(content.Fact{Label: "How", Text: a.How}, labelWidth, 4)
		}

		worth := c.strip(c.w-worthWidth, worthWidth)
		if a.Unpriced {
			worth.text("Saving unknown", right(labelFont), 1)
		} else {
			worth.text("Saves "+a.Worth, svg.Font{Size: 11, Bold: true, Color: navy, Align: svg.End}, 1)
			worth.text(text.Duration(a.Saving)+" a step", right(detailFont), 1)
		}
		for _, line := range a.WorthADay {
			worth.text(line, right(detailFont), 1)
		}
		worth.text(a.Doubt, svg.Font{Size: detailFont.Size, Color: alarm, Align: svg.End}, 3)
		c.continueBelow(words, worth)
		c.skip(2.5)
	}
	if len(d.Actions) == 0 {
		c.text(d.ActionsNote, bodyFont, 2)
	} else {
		c.text(d.ActionsNote, detailFont, 2)
	}
}

func (d *document) oneOffs(c *column) {
	c.panel(wash, 5, func(c *column) {
		c.text(d.OneOffsTitle(), labelFont, 1)
		c.text(d.OneOffs[0].Text, smallFont, 3)
		c.fact(content.Fact{Label: "Fix", Text: d.OneOffs[0].How}, 18, 3)
		if more := len(d.OneOffs) - 1; more > 0 {
			c.text("The recording also has "+text.Plural(more, "shorter one")+": see the last section.", detailFont, 1)
		}
	})
}

func drawGoal(c *column, g *content.Goal) {
	const firstWidth = 150
	c.text(g.Title, frontHeadingFont, 1)
	width := (c.w - firstWidth) / float64(len(g.Columns))
	row := func(label string, cells []string, font svg.Font) {
		c.skip(1)
		for i, cell := range cells {
			c.strip(firstWidth+float64(i)*width, width).text(cell, right(font), 1)
		}
		c.strip(0, firstWidth).text(label, font, 1)
		c.skip(font.Size*leading + 1)
		c.rule(palette.Rule)
	}
	if len(g.Rows) == 0 {
		c.text(g.Note, bodyFont, 3)
		return
	}
	row("", g.Columns, headerFont)
	for _, r := range g.Rows {
		row(r.Label, r.Cells, svg.Font{Size: 8.5, Bold: r.Fixed, Color: palette.Ink})
	}
	c.skip(2)
	c.text(g.Note, detailFont, 3)
}
