package html

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/rankbook/rankbook/analysis/diagnose"
	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/internal/chart/model"
	"github.com/rankbook/rankbook/internal/chart/palette"
	"github.com/rankbook/rankbook/internal/text"
	"github.com/rankbook/rankbook/reports/internal/content"
)

// WriteComparison writes the account of what changed between two runs.
func WriteComparison(ctx context.Context, w io.Writer, c *content.Comparison) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	runs := c.Table()
	runs.Note = "" // the headline and notes have places of their own
	p := &page{
		Title: c.Title, Verdict: c.Headline, Footer: footer(c.Settings),
		Subtitle: c.Subtitle, Figures: c.Figures,
		Opening: []panel{whole(chart(beforeAndAfter(c.ByBound))), whole(tabled(runs), list("What makes the runs hard to compare", c.Notes))},
		Sections: []section{
			account("line", c.ByLine, c.Lines()),
			{ID: "savings", Menu: "Savings", Title: "Estimated and real savings", Lead: content.SavingsNote, Panels: []panel{whole(grid{Table: c.Outcomes(), bare: true}.markup())}},
			account("bound", c.ByBound, c.Bounds()), account("dimension", c.ByDimension, c.Dimensions()),
			account("stage", c.ByStage, c.Stages()), account("operator", c.ByOperator, c.Operators()),
		},
	}
	p.Sections[0].Lead = "Each of the five accounts is whole: its changes add up to the change in step time."
	if c.Synthetic {
		p.Synthetic = content.SyntheticLabel
	}
	return p.write(w)
}

func beforeAndAfter(parts []diagnose.Part) model.Figure {
	const title = "Where the time of one step goes, before and after"
	b := &model.Bars{Labels: []string{"Before", "After"}, Value: model.Axis{Title: "Time", Unit: table.Duration}, Stacked: true}
	for _, category := range palette.Bounds() {
		for _, part := range parts {
			if part.Name == category.Key && part.Before+part.After > 0 {
				b.Series = append(b.Series, model.Series{Category: category, Values: []float64{float64(part.Before), float64(part.After)}})
			}
		}
	}
	if len(b.Series) == 0 {
		return model.Empty(title, "Neither run has a step of any length.")
	}
	return model.New(title, "", b)
}

func account(by string, parts []diagnose.Part, t *table.Table) section {
	return section{ID: by, Menu: "By " + by, Title: "By " + by, Panels: []panel{
		whole(chart(changes(by, parts)), grid{Table: t, limit: jobRows, bare: true}.markup()),
	}}
}

func changes(by string, parts []diagnose.Part) model.Figure {
	title := "What each " + by + " adds to a step, or takes from it"
	if b := changeBars(parts); len(b.Labels) > 0 {
		return model.New(title, "", b)
	}
	return model.Empty(title, "Nothing changed.")
}

// changeBars has the largest changes, and the rest as one bar, so that the bars add up to the whole.
func changeBars(parts []diagnose.Part) *model.Bars {
	const mostBars, labelWidth = 12, 48
	b := &model.Bars{Value: model.Axis{Title: "Change in step time", Unit: table.Duration}, Stacked: true, Series: []model.Series{
		{Category: palette.Faster}, {Category: palette.Slower},
	}}
	add := func(label string, change time.Duration) {
		b.Labels = append(b.Labels, label)
		b.Series[0].Values = append(b.Series[0].Values, float64(min(0, change)))
		b.Series[1].Values = append(b.Series[1].Values, float64(max(0, change)))
	}
	var names []string
	for _, part := range parts {
		names = append(names, part.Name)
	}
	shorts := text.ShortAll(names, labelWidth)
	var rest time.Duration
	others := 0
	for _, part := range parts {
		switch category, known := palette.Lookup(part.Name); {
		case part.Change == 0:
		case len(b.Labels) == mostBars:
			rest, others = rest+part.Change, others+1
		case known:
			add(category.Label, part.Change)
		default:
			add(shorts[part.Name], part.Change)
		}
	}
	if others > 0 {
		add(fmt.Sprintf("(%s)", text.Plural(others, "other")), rest)
	}
	return b
}
