package xlsx

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/xuri/excelize/v2"

	"github.com/rankbook/rankbook/analysis/plan"
	"github.com/rankbook/rankbook/internal/chart/palette"
	"github.com/rankbook/rankbook/internal/text"
	"github.com/rankbook/rankbook/reports/internal/content"
)

const (
	workingsSheet = "Workings"
	// lastPlanColumn ends the plan. The prices stand to its right.
	lastPlanColumn = 6
)

var (
	headerLeftStyle  = style{bold: true, color: "FFFFFF", fill: navy}
	headerRightStyle = style{bold: true, color: "FFFFFF", fill: navy, align: "right"}
	askingStyle      = &excelize.Style{Font: &excelize.Font{Italic: true, Color: "A15C00"}}
)

// planBook is the live part of a workbook: the capacity plan, the scenarios and their workings.
type planBook struct {
	*plan.Capacity
	plan, work *liveSheet
	sizes      sizeColumns
	in         planInputs
	w          workings
}

// writePlan writes the plan, the scenarios and the recommendation. It returns the workings, for the back of the workbook.
func (b *book) writePlan(r *content.Report, scenarios, sizes dataSheet, groups []sheetGroup) *liveSheet {
	p := &planBook{
		Capacity: r.Capacity, sizes: b.nameSizes(sizes),
		plan: b.addLive(content.PlanSheet, 29, 22, 23, 16, 12, 36, 2, 27, 20, 12),
		work: b.addLive(workingsSheet, append([]float64{30, 22}, slices.Repeat([]float64{15}, len(workingTitles)-2)...)...),
	}
	s := p.plan
	b.check(b.file.SetSheetView(s.name, 0, &excelize.ViewOptions{ShowGridLines: new(false)}))
	b.check(b.file.SetCalcProps(&excelize.CalcPropsOptions{FullCalcOnLoad: new(true)}))
	s.spread(1, lastPlanColumn, 1, constant("Capacity plan"), titleStyle, 0)
	opening, look := "", noteStyle
	if p.Synthetic {
		opening, look.color = content.SyntheticLabel+" ", alarm
	}
	s.spread(1, lastPlanColumn, 2, constant(fmt.Sprintf("%sFill in the yellow cells. The job was measured on %s, at %s a step. All else is projected.",
		opening, p.Plan.Projection.From, text.Duration(p.Plan.Projection.Measured.Step))), look, 0)

	const verdictRow, adviceRow = 3, 4
	row := p.writeInputs(adviceRow + 2)
	p.writeWorkings()
	result, row := p.writeResults(row + 2)
	s.spread(1, lastPlanColumn, verdictRow, p.verdict(result), leadStyle, 300)
	s.highlight("A3", `LEFT(A3,7)="No size"`, &excelize.Style{Font: &excelize.Font{Bold: true, Color: alarm}})
	advice := s.spread(1, lastPlanColumn, adviceRow, p.advice(), proseStyle, 330)
	row = p.writeNearby(row+2, result)
	p.writeNotes(max(row, adviceRow+2+len(p.Devices)) + 1)
	s.flush()
	p.writeScenarios(scenarios)
	p.writeRecommendation(advice, groups)
	return p.work
}

func (p *planBook) money(title string) string {
	if p.Inputs.Currency == "" {
		return title
	}
	return title + " (" + p.Inputs.Currency + ")"
}

func cautionsOf(projection *plan.Projection) string {
	return cmp.Or(strings.Join(projection.Flags(), "; "), "none")
}

// planResult holds references to the plan's main figures.
type planResult struct {
	device, line, replicas, devices, nodes, batch, speed, perNode, price, layout, cautions expr
}

func (p *planBook) writeResults(row int) (planResult, int) {
	s, w, sizes, top := p.plan, &p.w, p.sizes, row
	for i, title := range []string{"Results", "Low", "Expected", "High"} {
		s.put(i+1, row, constant(title), map[bool]style{true: headerLeftStyle, false: headerRightStyle}[i == 0])
	}
	s.spread(5, lastPlanColumn, row, constant(nil), headerLeftStyle, 0)
	line := func(label, help string) {
		row++
		s.put(1, row, constant(label), nameStyle)
		s.put(2, row, constant(nil), nameStyle)
		s.put(4, row, constant(nil), nameStyle)
		s.spread(5, lastPlanColumn, row, constant(help), helpStyle, 0)
	}
	one := func(name, label string, e expr, format, help string) expr {
		line(label, help)
		look := figureStyle(format)
		look.bold, look.shrink = true, true
		return s.named("plan_"+name, s.put(3, row, e, look))
	}
	// Only the middle of three cells asks for what is missing.
	three := func(name, label string, e [3]expr, format, help string) [3]expr {
		middle := one(name, label, e[1], format, help)
		end := func(column int, suffix string, e expr) expr {
			return s.named("plan_"+name+suffix, s.put(column, row, iff(isNumber(middle), e, dash), figureStyle(format)))
		}
		return [3]expr{end(2, "_low", e[0]), middle, end(4, "_high", e[2])}
	}
	each := func(e [3]expr, f func(expr) expr) [3]expr { return [3]expr{f(e[0]), f(e[1]), f(e[2])} }

	// A name that is not in the list leaves the device as it was written, and the first result shows which that is.
	written := 1 + slices.IndexFunc(p.Scenarios, func(s plan.Scenario) bool { return s.Sized && s.Projection == p.Plan.Projection })
	firstSized := 1 + slices.IndexFunc(p.Scenarios, func(s plan.Scenario) bool { return s.Sized })
	at := iff(w.row.atLeast(num(float64(firstSized))), w.row, num(float64(written)))
	var r planResult
	aside := func(column int, label string, e expr) expr {
		p.work.put(column+3, 2, constant(label), figureStyle(""))
		return p.work.put(column+3, 3, e, figureStyle("General"))
	}
	r.line = aside(1, "Plan's line", index(w.columns["Line of Sizes"], at))
	r.perNode = aside(2, "Its node", index(w.columns["Devices per node"], at))
	r.device = one("device", "Device", sizes.at("device", r.line), "", "")
	r.price = aside(3, "Its price", index(w.columns["Price"], at))

	one("goal", "Goal, a second", w.goal, amountFormat, "The throughput that the hardest goal takes.")
	r.replicas = one("replicas", "Replicas", sizes.at("replicas", r.line), wholeFormat, "")
	line("Layout of a replica", "The measured one, unless another is clearly better.")
	r.layout = s.named("plan_layout", s.spread(2, 4, row, sizes.at("layout", r.line), style{bold: true, ruled: true, align: "right"}, 0))
	one("memory", "Fullest rank (GiB)", gibibytes(sizes.at("memory", r.line)), "#,##0.0", "Expected: see the Layouts sheet.")
	r.devices = one("devices", "Devices", sizes.at("devices", r.line), wholeFormat, "The fastest size on the fewest nodes for the goal.")
	r.nodes = one("nodes", "Nodes", nodesFor(r.devices, r.perNode), wholeFormat, "")
	paid := one("devices_paid_for", "Devices paid for", paidFor(r.devices, r.perNode), wholeFormat, "Whole nodes, unless the job is smaller than one.")
	safe := aside(4, "Its safe line", needing(sizes.first(p.sizesOf(r.device).times(sizes["considered"].is(yes), sizes["speed_low"].atLeast(w.needed))), w.needed))
	one("safe_devices", "Devices to be safe", needing(iff(sizes.end().above(safe), largest(r.devices, sizes.at("devices", safe)), str("no size is sure")), safe),
		wholeFormat, "These reach the goal even at the high step time.")
	r.batch = one("batch", "Global batch over measured", sizes.at("batch", r.line), ratioFormat, "A larger batch changes how the model learns.")
	step := three("step", "Step time (ms)", [3]expr{sizes.at("step_low", r.line), sizes.at("step", r.line), sizes.at("step_high", r.line)},
		stepFormat, "Projected for this size: see the Sizes sheet.")
	expected := sizes.at("speed", r.line)
	speed := three("speed", "Throughput over measured", [3]expr{expected.times(step[1]).over(step[2]), expected, expected.times(step[1]).over(step[0])}, ratioFormat, "")
	r.speed = speed[1]
	rate := three("throughput", "Throughput, a second", each(speed, func(e expr) expr { return needing(e.times(w.rate), w.rate) }), amountFormat, "Pauses included.")
	days := three("days", "Days", each([3]expr{rate[2], rate[1], rate[0]}, func(e expr) expr {
		return needing(iff(given(p.in.total), p.in.total.over(e.times(num(secondsPerDay))), askTotal), e)
	}), daysFormat, "")
	three("finish", "Finishes on", each(days, p.finish), dateFormat, "")
	perDay := one("cost_per_day", p.money("Cost a day"), p.costPerDay(paid, r.price), amountFormat, "Storage, network and staff are not counted.")
	cost := three("cost", p.money("Cost"), each(days, func(e expr) expr { return costOf(e, perDay) }), amountFormat, "")[1]
	one("lost_time_cost", p.money("Cost of lost time"), needing(cost.times(num(1).minus(w.pauses), sizes.at("lost_share", r.line)), cost),
		amountFormat, "The part in which a step does not compute.")
	one("pause_cost", p.money("Cost of pauses"), needing(cost.times(w.pauses), cost), amountFormat, "The part in checkpoints, evaluation and restarts.")
	r.cautions = sizes.cautions(r.line)
	first := s.cellName(3, top+2)
	s.highlight(first+":"+s.cellName(3, row), "ISTEXT("+first+")", askingStyle)
	return r, row
}

func (p *planBook) verdict(r planResult) expr {
	w := &p.w
	counted := func(n expr, noun string) expr {
		return sentence(fixed(n, 0), iff(n.is(num(1)), str(" "+noun), str(" "+noun+"s")))
	}
	size := sentence(fixed(r.devices, 0), str(" x "), r.device, str(" ("), counted(r.replicas, "replica"),
		iff(isNumber(r.nodes), sentence(str(" on "), counted(r.nodes, "node"), str(")")), str(")")))
	size = p.work.put(4, 5, size, style{})
	missed := sentence(str("No size reaches the goal. The figures are for the fastest, "), size, str(", which gives "),
		fixed(num(100).times(r.speed).over(w.needed), 1), iff(w.batch.is(str("fixed")), str("% of it. Try a global batch that grows."), str("% of it.")))
	if !slices.ContainsFunc(p.Sizes, func(s plan.Size) bool { return !s.Base }) {
		missed = sentence(str("No size is known to reach the goal, as only one can be projected: "), size, str(". See the scenarios left out, below."))
	}
	pieces := []expr{
		iff(isNumber(w.needed), iff(r.speed.atLeast(w.needed), sentence(str("The goal takes "), size, str(".")), missed),
			sentence(str("The figures are for "), size, str(". To size the plan, "), w.needed, str("."))),
		iff(r.batch.is(num(1)), str(" The global batch is held fixed."), sentence(str(" The global batch is "), fixed(r.batch, 2), str(" times the measured one."))),
		iff(r.layout.is(w.rows[0].layout), str(""), sentence(str(" Each replica changes from ("), w.rows[0].layout, str(") to ("), r.layout, str(")."))),
		iff(r.cautions.is(str("none")), str(""), sentence(str(" Caution: "), r.cautions, str("."))),
	}
	if p.Unpriced != "" {
		pieces = append(pieces, str(" The profiler may have caused the idle time, so devices and days are upper bounds."))
	}
	return sentence(pieces...)
}

// writeNearby lists and draws the sizes on either side of the plan's.
func (p *planBook) writeNearby(row int, r planResult) int {
	const listed, chartRows = 9, 17
	s, sizes, top := p.plan, p.sizes, row
	s.put(1, row, constant("Devices, at sizes near the plan's"), headerLeftStyle)
	for i, title := range []string{"Throughput over measured", "Days", p.money("Cost"), "Step (ms)"} {
		s.put(i+2, row, constant(title), style{bold: true, color: "FFFFFF", fill: navy, align: "right", wrap: true})
	}
	s.heights[row] = 31
	s.put(lastPlanColumn, row, constant("Cautions"), style{bold: true, color: "FFFFFF", fill: navy, align: "left", indent: 1})

	block := sizes["device"].is(r.device).times(sizes["global_batch"].is(sizes.at("global_batch", r.line)))
	p.work.put(4, 7, constant("Last line"), figureStyle(""))
	p.work.put(5, 7, constant("First shown"), figureStyle(""))
	last := p.work.put(4, 8, largestOf(block, sizes["line"]), figureStyle("0"))
	first := p.work.put(5, 8, largest(sizes.first(block), smallest(r.line.minus(num(listed/2)), last.minus(num(listed-1)))), figureStyle("0"))
	for i := range listed {
		row++
		line := first.plus(num(float64(i)))
		devices := s.put(1, row, iff(last.atLeast(line), sizes.at("devices", line), dash), style{format: wholeFormat, align: "left", ruled: true})
		speed := s.put(2, row, needing(sizes.at("speed", line), devices), figureStyle(ratioFormat))
		days := s.put(3, row, needing(p.daysAt(speed), devices), figureStyle(daysFormat))
		perDay := p.costPerDay(paidFor(devices, r.perNode), r.price)
		s.put(4, row, needing(costOf(days, perDay), devices), figureStyle(amountFormat))
		s.put(5, row, needing(sizes.at("step", line), devices), figureStyle(stepFormat))
		s.put(lastPlanColumn, row, needing(sizes.cautions(line), devices), style{ruled: true, align: "left", indent: 1, shrink: true})
	}
	corner := s.cellName(3, top+1)
	s.highlight(corner+":"+s.cellName(4, row), "ISTEXT("+corner+")", askingStyle)
	s.highlight(s.cellName(1, top+1)+":"+s.cellName(lastPlanColumn, row), "$"+s.cellName(1, top+1)+"=plan_devices", &excelize.Style{Fill: chosenFill})

	chart := newChart(excelize.Col, "Expected throughput at sizes near the plan's", "Devices", "Over measured")
	chart.Dimension, chart.Legend.Position = excelize.ChartDimension{Width: 900, Height: 300}, "none"
	chart.YAxis.Minimum = new(0.0)
	chart.Format.Positioning = "oneCell" // the columns have no widths yet to anchor its far corner by
	chart.Series = []excelize.ChartSeries{{
		Name: s.reference(s.name, 2, top, 2, top), Categories: s.reference(s.name, 1, top+1, 1, row),
		Values: s.reference(s.name, 2, top+1, 2, row), Fill: solid(palette.Accent),
	}}
	s.check(s.file.AddChart(s.name, s.cellName(1, row+2), chart))
	s.check(s.file.InsertPageBreak(s.name, s.cellName(1, top)))
	return row + chartRows
}

func (p *planBook) writeNotes(row int) {
	s := p.plan
	for _, list := range []struct {
		title string
		items []string
	}{
		{"What the plan rested on when it was written, for " + p.Plan.Projection.To.String(), slices.Concat(p.Cautions, p.Assumptions)},
		{"Scenarios left out", p.LeftOut},
	} {
		if len(list.items) == 0 {
			continue
		}
		row++
		s.spread(1, lastPlanColumn, row, constant(list.title), headingStyle, 0)
		for _, item := range list.items {
			row++
			s.spread(1, lastPlanColumn, row, constant(item), entryStyle, 0)
		}
		row++
	}
}
