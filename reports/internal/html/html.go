// Package html writes the report that an engineer explores: one file that opens offline.
//
// A page is sections, and a section is panels of charts and tables. Go computes
// and formats every figure. Where a panel depends on which ranks the reader has
// chosen, Go draws it for every possible choice (see scope), and the script in
// assets/ only unpacks and shows the right one.
//
// Names from a trace reach the page in three ways, each of which keeps them
// text: through html/template, through escape, and as JSON.
package html

import (
	"context"
	"io"
	"slices"
	"strings"

	"github.com/rankbook/rankbook/internal/chart/model"
	"github.com/rankbook/rankbook/internal/text"
	"github.com/rankbook/rankbook/reports/internal/content"
)

// Write writes the report of one job.
func Write(ctx context.Context, w io.Writer, r *content.Report) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	e := newExplorer(r)
	p := &page{
		Title: r.Title, Subtitle: r.Subtitle, Verdict: r.Verdict, Figures: r.Figures, Footer: footer(r.Settings),
		RestsOn: r.RestsOn, Flawed: len(r.Warnings) > 0,
		Sections: slices.Concat([]section{e.account(), findingsSection(e, r)}, e.sections(), capacitySections(r), []section{basisSection(r)}),
	}
	if goal := r.Goal(); goal != nil {
		p.Opening = []panel{whole(goalTable(goal))}
	}
	if ranks := r.Job.Ranks(); len(ranks) == 1 {
		p.OnlyRank = model.RankLink(ranks[0])
	}
	if r.Synthetic {
		p.Synthetic = content.SyntheticLabel
	}
	if err := p.drawScopes(ctx, e.scopes); err != nil {
		return err
	}
	return p.write(w)
}

func footer(s content.Settings) string {
	if s.Date.IsZero() {
		return "Made by rankbook."
	}
	return "Made by rankbook on " + s.Date.Format("2 January 2006") + "."
}

func findingsSection(e explorer, r *content.Report) section {
	return section{ID: findingsID, Menu: "Findings", Title: "Findings", Lead: r.ActionsNote, Findings: e.findings()}
}

func basisSection(r *content.Report) section {
	byRank := foldedTable(r.Job.Inputs()) + foldedTable(r.Job.Devices())
	if len(r.Job.Ranks()) > 1 {
		byRank += foldedTable(r.Job.ClockOffsets())
	}
	return section{ID: basisID, Menu: "Basis", Title: "What this report rests on", Panels: []panel{
		whole(facts("The capture", r.Basis), list("Warnings", r.Warnings), list("Assumptions", r.Assumptions)),
		whole(record(r.Job.Replay().Table())),
		following(byRank),
		{Content: facts("Glossary", r.Glossary)},
	}}
}

func facts(title string, all []content.Fact) markup {
	var b strings.Builder
	b.WriteString("<h3>" + escape(title) + `</h3><dl class="facts">`)
	for _, f := range all {
		b.WriteString("<dt>" + escape(f.Label) + "</dt><dd>" + escape(text.Truncate(f.Text, longestText)) + "</dd>")
	}
	return markup(b.String() + "</dl>")
}
