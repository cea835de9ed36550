package pdf

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rankbook/rankbook/internal/chart/palette"
	"github.com/rankbook/rankbook/internal/text"
	"github.com/rankbook/rankbook/reports/internal/content"
)

func (d *document) findings() section {
	findings := d.Findings
	s := section{title: "Findings in detail", intro: "For the engineers who will act on them, the most important first. " + d.ActionsNote}
	if len(findings) == 0 {
		s.intro = d.ActionsNote
	}
	// What holds for every saving is said once.
	common := d.Job.Replay().Caveats
	account := titled(d.Job.Account().Table(), "One step, line by line")
	drawAll := func(c *column, detailed int) {
		if len(findings) > 0 {
			c.text(strings.Join(common, " "), noteFont, 4)
			c.skip(4)
		}
		c.list(len(findings), func(c *column, i int) { drawFinding(c, i, findings[i], i < detailed, common) }, func(left int) string {
			return "The HTML report and the workbook have " + text.Plural(left, "more finding") + "."
		})
	}
	s.draw = func(c *column) {
		// The smaller findings give up their detail before any is left out.
		detailed := len(findings)
		for detailed > 3 && c.heightOf(func(c *column) { drawAll(c, detailed) }) > c.room() {
			detailed--
		}
		drawAll(c, detailed)
		if c.heightOf(func(c *column) { c.table(account, account.Len()) }) < c.room() {
			c.table(account, account.Len())
		}
	}
	return s
}

func drawFinding(c *column, i int, f content.Finding, detailed bool, common []string) {
	c.rule(palette.Rule)
	c.skip(5)
	c.text(fmt.Sprintf("%d. %s", i+1, f.Title), headingFont, 1)
	c.text(content.Quoted(f.Text), bodyFont, 4)
	if detailed {
		own := slices.DeleteFunc(slices.Clone(f.Caveats), func(s string) bool { return slices.Contains(common, s) })
		c.skip(2)
		c.fact(content.Fact{Label: "Try", Text: content.Quoted(f.Remedy)}, 48, 4)
		c.fact(content.Fact{Label: "Evidence", Text: content.Quoted(strings.Join(f.Evidence, " "))}, 48, 5)
		c.fact(content.Fact{Label: "Caution", Text: strings.Join(own, " ")}, 48, 5)
	}
	c.skip(4)
}
