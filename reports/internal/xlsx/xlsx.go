// Package xlsx lays out the workbook for a capacity planner: a recommendation and
// a capacity plan that are live, a summary, one sheet for each table, and the definition of every column.
package xlsx

import (
	"context"
	"io"
	"slices"
	"time"

	"github.com/xuri/excelize/v2"

	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/reports/internal/content"
)

// Write writes a job's workbook.
func Write(ctx context.Context, w io.Writer, r *content.Report) error {
	b := newBook(r.Settings, r.Synthetic)
	main, appendix := layOut(r.Sheets()), layOut(r.Appendix())
	if r.Capacity == nil {
		b.writeSummary(r)
		b.addProse(content.PlanSheet, 120).across(r.NoCapacity, leadStyle)
		b.writeSheets(ctx, slices.Concat(main, appendix))
		b.writeDefinitions(r.Glossary, slices.Concat(main, appendix))
		return b.finish(w)
	}
	groups := groupSheets(main, appendix)
	b.addGroups(groups)
	b.writeSummary(r)
	layouts := dataSheet{name: content.LayoutsSheet, table: r.Capacity.LayoutTable(), shaded: []string{"memory", "speed"}}
	scenarios := dataSheet{name: content.ScenariosSheet, table: r.Capacity.ScenarioTable(), shaded: []string{"speed"}}
	scenarios.table.Note = "Days, cost and the recommendation follow the inputs of the capacity plan."
	sizes := dataSheet{name: content.SizesSheet, table: r.Capacity.SizeTable()}
	workings := b.writePlan(r, scenarios, sizes, groups)
	sheets := slices.Concat([]dataSheet{layouts}, main, appendix, []dataSheet{sizes})
	b.writeSheets(ctx, sheets)
	b.printAcross(workings.name, workings.widths)
	workings.flush()
	b.writeDefinitions(r.Glossary, append([]dataSheet{scenarios}, sheets...))
	return b.finish(w)
}

// WriteComparison writes the workbook of two compared runs.
func WriteComparison(ctx context.Context, w io.Writer, c *content.Comparison) error {
	b := newBook(c.Settings, c.Synthetic)
	s := b.addProse(content.SummarySheet, 120)
	s.opening(c.Title, c.Synthetic)
	s.across(c.Headline, leadStyle)
	s.list("Notes", c.Notes)
	sheets := layOut(c.Sheets())
	for i := range sheets {
		if sheets[i].table.Has("change") {
			sheets[i].chart = changeChart
		}
	}
	b.writeSheets(ctx, sheets)
	b.writeDefinitions(nil, sheets)
	return b.finish(w)
}

// layOut gives each table the colour scales, outline and chart that suit it.
func layOut(sheets []content.Sheet) []dataSheet {
	bounds := []string{"mma", "gp", "memory", "communication", "free"}
	out := make([]dataSheet, len(sheets))
	for i, sheet := range sheets {
		s := dataSheet{name: sheet.Name, table: sheet.Table.ShortNames(120)}
		switch sheet.Name {
		case content.FindingsSheet:
			s.shaded, s.wrapped = []string{"share"}, true
		case content.BoundsSheet:
			s.shaded, s.oneScale, s.chart = bounds, true, boundsChart
		case content.StepsSheet:
			s.shaded, s.oneScale = bounds, true
		case content.TreeSheet:
			s.shaded, s.oneScale = []string{"computing", "communication", "free"}, true
			s.level, s.indented = func(r table.Row) int { return r.Int("depth") }, "node"
		case content.ModulesSheet:
			s.shaded, s.level = []string{"share"}, func(r table.Row) int { return r.Int("depth") }
		case content.CommunicationSheet:
			s.shaded, s.chart = []string{"blocking"}, communicationChart
		case content.FiguresSheet, content.SequencesSheet:
			s.wrapped = true
		case content.OperatorsSheet:
			s.shaded = []string{"share", "gain"}
		}
		out[i] = s
	}
	return out
}

func (b *book) writeSheets(ctx context.Context, sheets []dataSheet) {
	for _, s := range sheets {
		b.writeData(ctx, s)
	}
}

func (b *book) finish(w io.Writer) error {
	defer b.file.Close()
	date := b.settings.Date.UTC().Format(time.RFC3339)
	b.check(b.file.SetDocProps(&excelize.DocProperties{Title: cellText(b.title), Creator: "rankbook", Created: date, Modified: date}))
	if b.err != nil {
		return b.err
	}
	packed, err := b.file.WriteToBuffer()
	if err != nil {
		return err
	}
	return repack(w, packed.Bytes(), b.bodies)
}
