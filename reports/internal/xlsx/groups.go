package xlsx

import (
	"slices"

	"github.com/xuri/excelize/v2"

	"github.com/rankbook/rankbook/reports/internal/content"
)

// sheetGroup is sheets that stand together, with tabs of one colour.
type sheetGroup struct {
	name, color string
	// about replaces the list of its sheets.
	about  string
	sheets []string
}

// groupSheets puts the five that a planner needs first.
func groupSheets(main, appendix []dataSheet) []sheetGroup {
	names := func(sheets []dataSheet) (all []string) {
		for _, s := range sheets {
			all = append(all, s.name)
		}
		return all
	}
	return []sheetGroup{
		{
			name: "For the plan", color: "2E7D32",
			sheets: []string{recommendationSheet, content.PlanSheet, content.LayoutsSheet, content.ScenariosSheet, content.SummarySheet},
			about: content.PlanSheet + " takes the goal and the prices. " + content.LayoutsSheet + " lists the best at each size, with their memory. " +
				content.ScenariosSheet + " has every device and what-if. " + content.SummarySheet + " says where the measured job's time goes. A planner needs no more.",
		},
		{name: "The measured job", color: navy, sheets: names(main)},
		{name: "Further detail", color: faint, sheets: names(appendix)},
		{name: "Behind the plan", color: "8A6D3B", sheets: []string{content.SizesSheet, workingsSheet, definitionsSheet}},
	}
}

// addGroups adds every sheet in order, before any is filled: they are filled in the order in which they depend on each other.
func (b *book) addGroups(groups []sheetGroup) {
	for _, g := range groups {
		for _, name := range g.sheets {
			b.tabs[name] = g.color
			b.addSheet(name)
		}
	}
}

func (b *book) hasSheet(name string) bool {
	return b.sheets > 0 && slices.Contains(b.file.GetSheetList(), name)
}

func (b *book) setProperties(sheet string) {
	options := &excelize.SheetPropsOptions{FitToPage: new(true), OutlineSummaryBelow: new(false)}
	if color, ok := b.tabs[sheet]; ok {
		options.TabColorRGB = new("FF" + color)
	}
	b.check(b.file.SetSheetProps(sheet, options))
}
