package pdf

import (
	"fmt"

	"github.com/rankbook/rankbook/internal/chart/palette"
	"github.com/rankbook/rankbook/internal/chart/svg"
	"github.com/rankbook/rankbook/internal/text"
	"github.com/rankbook/rankbook/reports/internal/content"
)

func (d *document) basis() section {
	const labelWidth = 78
	glossary := func(c *column) {
		c.heading("Glossary")
		for _, f := range d.Glossary {
			c.fact(f, labelWidth, 2)
		}
	}
	notes := func(c *column, title string, items []string) {
		if len(items) == 0 {
			return
		}
		if c.need(75); c.room() < 40 {
			return
		}
		c.heading(title)
		c.list(len(items), func(c *column, i int) { c.fact(content.Fact{Label: "•", Text: items[i]}, 10, 3) }, func(left int) string {
			return fmt.Sprintf("The HTML report and the workbook have %s more.", text.Integer(int64(left)))
		})
	}
	return section{title: "What this report rests on", draw: func(c *column) {
		c.keep(func(c *column) {
			for _, f := range d.Basis {
				c.fact(f, labelWidth, 4)
			}
		})
		rest := func(c *column) {
			notes(c, "Flaws in the recording", d.Warnings)
			notes(c, "Assumptions", d.Assumptions)
			c.keep(glossary)
		}
		height := c.heightOf(rest)
		if c.turn != nil && height < c.bottom-margin-2*sectionGap { // wherever the page turns, the next holds what is left
			rest(c)
			return
		}
		c.need(height)
		upper := c.reserve(c.heightOf(glossary))
		warnings := upper.reserve(min(upper.room()/2, upper.heightOf(func(c *column) { notes(c, "Assumptions", d.Assumptions) })))
		notes(warnings, "Flaws in the recording", d.Warnings)
		upper.continueBelow(warnings)
		notes(upper, "Assumptions", d.Assumptions)
		c.continueBelow(upper)
		glossary(c)
	}}
}

// fact writes a label, and beside it text of at most limit lines.
func (c *column) fact(f content.Fact, labelWidth float64, limit int) {
	if f.Text == "" {
		return
	}
	words := c.strip(labelWidth, c.w-labelWidth)
	words.text(f.Text, smallFont, limit)
	c.strip(0, labelWidth-4).text(f.Label, svg.Font{Size: smallFont.Size, Bold: true, Color: palette.Muted}, 1)
	c.continueBelow(words)
	c.skip(1.5)
}
