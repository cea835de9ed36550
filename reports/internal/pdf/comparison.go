package pdf

import (
	"context"
	"io"
	"time"

	"github.com/rankbook/rankbook/analysis/diagnose"
	"github.com/rankbook/rankbook/internal/chart/palette"
	"github.com/rankbook/rankbook/internal/chart/svg"
	"github.com/rankbook/rankbook/internal/text"
	"github.com/rankbook/rankbook/reports/internal/content"
)

// WriteComparison writes what changed between two runs, on one page. It returns a warning if some text could not be printed.
func WriteComparison(ctx context.Context, w io.Writer, r *content.Comparison) (warnings []string, err error) {
	return write(w, &content.Report{Settings: r.Settings, Synthetic: r.Synthetic}, func(d *document, c *column) error {
		d.opening(c, r.Subtitle)
		var blocks []func(*column)
		for rows := 7; rows >= 2 && (blocks == nil || c.spare(blocks) < leastGap*float64(len(blocks))); rows-- {
			blocks = []func(*column){
				headline(content.Quoted(r.Headline)), figures(r.Figures),
				func(c *column) {
					scale := max(largestChange(r.ByUse), largestChange(r.LargestLines(rows)))
					c.changes("Where the time of one step goes", r.ByUse, scale)
					c.skip(8)
					c.changes("Why: the largest changes in detail", r.LargestLines(rows), scale)
				},
				func(c *column) { c.outcomes(r, rows) },
				closing(r.RestsOn),
			}
		}
		c.spread(blocks)
		return ctx.Err()
	})
}

func largestChange(parts []diagnose.Part) time.Duration {
	largest := time.Duration(1)
	for _, p := range parts {
		largest = max(largest, p.Change.Abs())
	}
	return largest
}

// figureRow writes a label and figures to the right of it, under which it rules a line. It returns the room that is left.
func (c *column) figureRow(label string, font svg.Font, labelWidth float64, cells ...string) svg.Box {
	const cellWidth = 56
	top := c.y
	c.skip(1.5)
	c.strip(0, labelWidth).text(label, font, 1)
	for i, cell := range cells {
		c.strip(labelWidth+float64(i)*cellWidth, cellWidth).text(cell, right(font), 1)
	}
	c.skip(rowHeight - 1.5)
	c.rule(palette.Rule)
	used := labelWidth + float64(len(cells))*cellWidth + 14
	return svg.Box{X: c.x + used, Y: top, W: c.w - used, H: rowHeight}
}

// changes lists parts of a step before and after, each with a bar for its change. scale is the longest bar.
func (c *column) changes(title string, parts []diagnose.Part, scale time.Duration) {
	const labelWidth = 175
	c.text(title, frontHeadingFont, 1)
	if len(parts) == 0 {
		c.text("Nothing changed.", bodyFont, 1)
		return
	}
	room := c.figureRow("", headerFont, labelWidth, "Before", "After", "Change")
	middle := room.X + room.W/2
	c.Text(svg.Point{X: middle - 4, Y: room.Y + 9}, "less time", right(detailFont))
	c.Text(svg.Point{X: middle + 4, Y: room.Y + 9}, "more time", detailFont)
	for _, p := range parts {
		room := c.figureRow(p.Name, smallFont, labelWidth, text.Duration(p.Before), text.Duration(p.After), content.Signed(p.Change, text.Duration(p.Change)))
		bar, color := svg.Box{X: middle, Y: room.Y + 2.5, W: room.W / 2 * float64(p.Change.Abs()) / float64(scale), H: room.H - 5}, palette.Slower.Color
		if p.Change < 0 {
			bar.X, color = middle-bar.W, palette.Faster.Color
		}
		c.Rect(bar, svg.Style{Fill: color})
		c.Line([]svg.Point{{X: middle, Y: room.Y}, {X: middle, Y: room.Bottom()}}, svg.Style{Stroke: palette.Muted, Width: 0.4})
	}
}

func (c *column) outcomes(r *content.Comparison, most int) {
	labelWidth := c.w - 3*56
	c.text("Estimated against real savings, in one step", frontHeadingFont, 1)
	if r.UnequalWork {
		c.text("No saving is followed up, since the runs may hold different work.", bodyFont, 1)
		return
	}
	if len(r.Savings) == 0 {
		c.text("The run before had no finding, so no saving was estimated.", bodyFont, 1)
		return
	}
	c.figureRow("Found in the run before", headerFont, labelWidth, "Estimated", "Real", "Now")
	for _, o := range r.Savings[:min(most, len(r.Savings))] {
		estimated, now := text.Unknown, "gone"
		if o.Estimated.Known {
			estimated = text.Duration(o.Estimated.Value)
		}
		if o.Remains {
			now = "still there"
		}
		c.figureRow(o.Title, smallFont, labelWidth, estimated, text.Duration(o.Real), now)
	}
	note := content.SavingsNote
	if left := len(r.Savings) - most; left > 0 {
		note += " The HTML report has " + text.Plural(left, "more finding") + "."
	}
	c.skip(2)
	c.text(note, detailFont, 3)
}
