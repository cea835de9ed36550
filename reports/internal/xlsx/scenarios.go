package xlsx

import (
	"strings"

	"github.com/xuri/excelize/v2"
)

// writeScenarios writes the table of scenarios with formulas in place of the
// figures that follow the inputs. No formula refers to this sheet, so it may be sorted.
func (p *planBook) writeScenarios(sheet dataSheet) {
	fields := sheet.fields()
	s := p.plan.addLive(sheet.name, make([]float64, len(fields))...)
	s.decorate(sheet, len(fields))
	s.panes = &excelize.Panes{Freeze: true, XSplit: 1, YSplit: 1, TopLeftCell: "B2", ActivePane: "bottomRight"}
	s.heights[1] = 48
	formats := map[string]string{"days": daysFormat, "cost": amountFormat, "step": stepFormat}
	for column, f := range fields {
		s.put(column+1, 1, constant(heading(f.Column)), headerStyle)
		s.widths[column] = sheet.width(f)
		if kind, _, _ := strings.Cut(f.Name, "_"); kind == "days" || kind == "cost" || kind == "meets" {
			s.widths[column] = map[bool]float64{true: 21, false: 13}[f.Name == kind || kind == "meets"]
		}
	}
	s.widths[sheet.column("cautions")-1] = widestColumn
	s.printAcross(s.name, s.widths)
	for i, c := range p.w.rows {
		live := p.liveFigures(i, c)
		for column, f := range fields {
			value, look := cellOf(f.Unit, sheet.table.Row(i).At(f.source))
			e, ok := live[f.Name]
			if !ok {
				e = constant(value)
			}
			if kind, _, _ := strings.Cut(f.Name, "_"); formats[kind] != "" {
				look.format = formats[kind]
			}
			look.color = ""
			s.put(column+1, i+2, e, look)
		}
	}
	bottom := len(p.Scenarios) + 1
	block := func(from, to string) string {
		return s.cellName(sheet.column(from), 2) + ":" + s.cellName(sheet.column(to), bottom)
	}
	cell := func(name string) string { return s.cellName(sheet.column(name), 2) }
	s.highlight(block("scenario", "recommended"), "$"+cell("recommended")+`="yes"`, &excelize.Style{Font: &excelize.Font{Bold: true}, Fill: chosenFill})
	s.highlight(block("days_low", "meets_goal"), "AND(ISTEXT("+cell("days_low")+"),LEN("+cell("days_low")+")>3)", askingStyle)
	s.highlight(block("cautions", "cautions"), cell("cautions")+`<>"none"`, &excelize.Style{Font: &excelize.Font{Color: alarm}})
	s.flush()
}

// liveFigures returns a scenario's formulas, by the name of their column.
func (p *planBook) liveFigures(i int, c scenarioCells) map[string]expr {
	end := func(middle, step expr) expr { return iff(isNumber(middle), middle.times(step).over(c.step), dash) }
	live := map[string]expr{
		"recommended": iff(p.w.choice.chosen.is(num(float64(i+1))), yes, no),
		"nodes":       iff(isNumber(c.perNode), roundUp(c.devices.over(c.perNode)), dash),
		"days_low":    end(c.days, c.stepLow), "days": c.days, "days_high": end(c.days, c.stepHigh),
		"cost_low": end(c.cost, c.stepLow), "cost": c.cost, "cost_high": end(c.cost, c.stepHigh),
		"meets_goal": c.meets, "cautions": c.cautions, "break_even": c.breakEven, "too_close": c.tooClose,
	}
	if p.Scenarios[i].Sized {
		live["replicas"], live["devices"], live["batch"], live["speed"] = c.replicas, c.devices, c.batch, c.speed
		live["layout"], live["memory"], live["memory_high"] = c.layout, c.memory, c.memoryHigh
		live["step_low"], live["step"], live["step_high"] = c.stepLow, c.step, c.stepHigh
	}
	return live
}
