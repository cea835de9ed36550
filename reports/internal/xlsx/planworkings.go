package xlsx

import (
	"cmp"
	"slices"

	"github.com/xuri/excelize/v2"

	"github.com/rankbook/rankbook/analysis/plan"
	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/internal/text"
)

// The formulas here follow the rules of analysis.Job.Capacity, and a test holds the two together.
const (
	secondsPerDay = 24 * 60 * 60
	lastDate      = 2958465 // 9999-12-31
	hair          = 1 - 1e-9
	worthChanging = 0.02
)

// The words by which a cell asks for what it lacks.
var (
	askPerStep  = str("enter tokens per step")
	askTotal    = str("enter the total")
	askGoal     = str("enter a goal")
	askPrice    = str("enter the price")
	askPerNode  = str("enter devices per node")
	askStepTime = str("needs --step-time")
	dash        = str(text.Unknown)
	yes, no     = str("yes"), str("no")
)

// sizeColumns refers to the columns of the sheet of sizes. Rows are found by
// their line number, not by their place, so that sheet may be sorted.
type sizeColumns map[string]expr

func (b *book) nameSizes(s dataSheet) sizeColumns {
	columns := sizeColumns{}
	for i, c := range s.table.Columns() {
		cells := make([]any, s.rows())
		for n := range cells {
			cells[n], _ = cellOf(c.Unit, s.table.Row(n).At(i))
		}
		columns[c.Name] = b.named("sizes_"+c.Name, expr{formula: s.values(b, c.Name), value: cells})
	}
	columns[fromEnd] = columns.end().minus(columns["line"])
	return columns
}

// fromEnd is no column of the sheet, but each line's distance from the end, worked out once.
const fromEnd = "from the end"

func (c sizeColumns) at(name string, line expr) expr {
	return index(c[name], position(line, c["line"]))
}

func (c sizeColumns) cautions(line expr) expr {
	return iff(c.at("cautions", line).is(str("")), str("none"), c.at("cautions", line))
}

// first is the lowest line on which a condition holds, or one past the last.
func (c sizeColumns) first(condition expr) expr {
	return c.end().minus(largestOf(condition, c[fromEnd]))
}

func (c sizeColumns) end() expr { return num(float64(len(c["line"].cells()) + 1)) }

// workings holds references to the steps between the inputs and the results.
type workings struct {
	pauses, rate, goal, needed, batch expr
	rows                              []scenarioCells
	// row is the place among them of the target device.
	row, priced expr
	choice      choice
	columns     map[string]expr
}

type scenarioCells struct {
	line, devices, perNode, paid, speed, perDay, days, cost, meets expr
	// stepLow, step and stepHigh are in milliseconds.
	replicas, batch, stepLow, step, stepHigh, mayNotFit, cautions expr
	// memory and memoryHigh are in MiB.
	device, layout, memory, memoryHigh expr
	// outlay is what it spends on the same work, and value the inverse of its score or 0. closeValue is that too, if it is close to the best.
	suits, outlay, value, closeValue, tooClose, breakEven expr
}

func (p *planBook) writeWorkings() {
	s, in, w := p.work, p.in, &p.w
	s.spread(1, 10, 1, constant("The steps between the capacity plan's inputs and its results. Nothing here is for editing."), headingStyle, 0)
	row := 1
	step := func(label string, e expr, format string) expr {
		row++
		s.put(1, row, constant(label), nameStyle)
		return s.put(2, row, e, figureStyle(format))
	}
	share := func(e expr) expr { return largest(num(0), orZero(e)) }
	measured := step("Measured step (s)", constant(p.Plan.Projection.Measured.Step.Seconds()), "0.000000")
	w.pauses = step("Pauses", share(in.checkpoints).plus(share(in.evaluation)).plus(share(in.restarts)), "0.0%")
	w.rate = step("Throughput as measured", iff(w.pauses.atLeast(num(hair)), str("lower the pauses"),
		iff(given(in.perStep), in.perStep.times(num(1).minus(w.pauses)).over(measured), askPerStep)), amountFormat)
	toDate := step("Days to the deadline's date", iff(given(in.deadline),
		iff(given(in.start), iff(in.deadline.above(in.start), in.deadline.minus(in.start), str("move the deadline")), str("enter the start date")), num(0)), daysFormat)
	days := step("Days allowed", needing(iff(given(in.days), iff(toDate.above(num(0)), smallest(toDate, in.days), in.days), toDate), toDate), daysFormat)
	w.goal = step("Goal, a second", needing(iff(all(days.above(num(0)), given(in.total)),
		largest(orZero(in.throughput), in.total.over(days.times(num(secondsPerDay)))),
		iff(given(in.throughput), in.throughput, iff(days.above(num(0)), askTotal, askGoal))), days), amountFormat)
	w.needed = step("Goal over measured", needing(w.goal.over(w.rate).times(num(hair)), w.goal, w.rate), ratioFormat)
	w.batch = step("Global batch", iff(in.batch.is(str("grows")), str("grows"), str("fixed")), "")
	w.priced = step("Highest price", largest(num(0), in.prices), ratioFormat)

	header := row + 4
	for i, title := range workingTitles {
		s.put(i+1, header, constant(title), headerStyle)
	}
	s.heights[header] = 48
	for i, scenario := range p.Scenarios {
		w.rows = append(w.rows, p.writeScenarioWorkings(header+1+i, i, scenario))
	}
	w.columns = map[string]expr{}
	p.writeChoice(header + 1)
	// The last row of a device is the one that is sized for the goal.
	w.row = step("Target device's row", largestOf(w.columns["Device"].is(in.device), w.columns["Row"]), "0")
}

var workingTitles = []string{
	"Scenario", "Device", "Row", "Devices per node", "First line to reach the goal", "Most devices", "Best throughput", "Line of Sizes", "Replicas", "Devices",
	"Devices paid for", "Batch", "Step, low (ms)", "Step (ms)", "Step, high (ms)", "Throughput over measured", "May not fit", "Price", "Cost a day", "Days", "Cost", "Meets goal", "Score",
	"Can be chosen", "Outlay", "Value", "Value if close", "Too close", "Break-even", "Device's best value", "Device's row",
	"Memory (MiB)", "Memory, high (MiB)", "Cautions", "Layout", "Megatron-LM", "torchtitan",
}

func (p *planBook) writeScenarioWorkings(row, i int, scenario plan.Scenario) scenarioCells {
	w, sizes, projection := &p.w, p.sizes, scenario.Projection
	offer := p.in.offers[projection.To.Device]
	put := func(title string, e expr, format string) expr {
		return p.work.put(1+slices.Index(workingTitles, title), row, e, figureStyle(format))
	}
	p.work.put(1, row, constant(scenario.Name), nameStyle)
	device := put("Device", offer.name, "")
	put("Row", constant(float64(i+1)), "0")
	c := scenarioCells{device: device}
	c.perNode = put("Devices per node", iff(orZero(p.in.perNode).atLeast(num(1)), roundUp(p.in.perNode), iff(given(offer.usualPerNode), offer.usualPerNode, askPerNode)), wholeFormat)

	figure := func(title, _ string, value any, format string) expr { return put(title, constant(value), format) }
	c.cautions = constant(cautionsOf(projection))
	if scenario.Sized {
		among := p.sizesOf(device).times(sizes["considered"].is(yes))
		first := put("First line to reach the goal", iff(isNumber(w.needed), sizes.first(among.times(sizes["speed"].atLeast(w.needed))), dash), "0")
		most := put("Most devices", needing(iff(sizes.end().above(first), paidFor(sizes.at("devices", first), c.perNode), largest(sizes["devices"])), first), wholeFormat)
		within := among.times(most.atLeast(sizes["devices"]))
		speed := put("Best throughput", needing(largestOf(within, sizes["speed"]), most), ratioFormat)
		found := iff(isNumber(speed), sizes.first(within.times(sizes["speed"].atLeast(speed))), sizes.first(p.sizesOf(device).times(sizes["base"].is(yes))))
		// Where the other kind of batch could not be projected, the size stays as it was written.
		written := 1 + slices.IndexFunc(p.Sizes, func(s plan.Size) bool { return s.Projection == projection })
		c.line = put("Line of Sizes", iff(sizes.end().above(found), found, num(float64(written))), "0")
		figure = func(title, column string, _ any, format string) expr {
			return put(title, sizes.at(column, c.line), format)
		}
		c.cautions = sizes.cautions(c.line)
	}
	step, ms := projection.Projected.Step, measures[table.Duration]
	c.replicas = figure("Replicas", "replicas", float64(projection.To.DP), wholeFormat)
	c.devices = figure("Devices", "devices", float64(scenario.Devices), wholeFormat)
	c.batch = figure("Batch", "batch", projection.Batch, ratioFormat)
	c.stepLow = figure("Step, low (ms)", "step_low", float64(step.Low)/ms.divisor, ms.format)
	c.step = figure("Step (ms)", "step", float64(step.Expected)/ms.divisor, ms.format)
	c.stepHigh = figure("Step, high (ms)", "step_high", float64(step.High)/ms.divisor, ms.format)
	c.speed = figure("Throughput over measured", "speed", scenario.Speed.Expected, ratioFormat)
	c.mayNotFit = figure("May not fit", "may_not_fit", map[bool]string{true: "yes", false: "no"}[projection.MayNotFit], "")
	c.paid = put("Devices paid for", paidFor(c.devices, c.perNode), wholeFormat)
	c.perDay = put("Cost a day", p.costPerDay(c.paid, put("Price", orZero(offer.price), ratioFormat)), amountFormat)
	c.days = put("Days", p.daysAt(c.speed), daysFormat)
	c.cost = put("Cost", costOf(c.days, c.perDay), amountFormat)
	c.meets = put("Meets goal", needing(iff(c.speed.atLeast(w.needed), yes, no), w.needed), "")

	c.suits = put("Can be chosen", p.suits(scenario, c), "")
	c.outlay = put("Outlay", p.outlay(scenario, c), "#,##0.000")
	score := c.outlay
	if i == 0 {
		score = needing(c.outlay.times(num(1-worthChanging)), c.outlay)
	}
	score = put("Score", score, "#,##0.000")
	c.value = put("Value", iff(isNumber(score), num(1).over(score), num(0)), "General")

	memory := func(bytes int64) any {
		if !projection.Memory.Known {
			return text.Unknown
		}
		return float64(bytes) / measures[table.Bytes].divisor
	}
	c.memory = figure("Memory (MiB)", "memory", memory(projection.Memory.Value.Expected), wholeFormat)
	c.memoryHigh = figure("Memory, high (MiB)", "memory_high", memory(projection.Memory.Value.High), wholeFormat)
	c.layout = figure("Layout", "layout", projection.Replica(), "")
	put("Cautions", c.cautions, "")
	const ask = "rankbook plan gives them for this device"
	for _, settings := range [][3]string{{"Megatron-LM", "megatron", scenario.Megatron}, {"torchtitan", "torchtitan", scenario.Torchtitan}} {
		e := constant(cmp.Or(settings[2], ask))
		if scenario.Sized {
			e = iff(sizes.at(settings[1], c.line).is(str("")), str(ask), sizes.at(settings[1], c.line))
		}
		put(settings[0], e, "")
	}
	return c
}

// sizesOf is 1 on the lines of a device with the chosen kind of batch, and 0 on the others.
func (p *planBook) sizesOf(device expr) expr {
	return p.sizes["device"].is(device).times(p.sizes["global_batch"].is(p.w.batch))
}

func nodesFor(devices, perNode expr) expr { return needing(roundUp(devices.over(perNode)), perNode) }

func paidFor(devices, perNode expr) expr {
	return iff(isNumber(perNode), iff(devices.above(perNode), roundUp(devices.over(perNode)).times(perNode), devices), devices)
}

func (p *planBook) costPerDay(paid, price expr) expr {
	if p.Unpriced != "" {
		return askStepTime
	}
	return iff(given(price), num(24).times(paid, price), askPrice)
}

// daysAt is the days that the total takes at a throughput, which is over the measured one.
func (p *planBook) daysAt(speed expr) expr {
	return needing(iff(given(p.in.total), p.in.total.over(p.w.rate.times(speed, num(secondsPerDay))), askTotal), p.w.rate)
}

func costOf(days, perDay expr) expr { return needing(days.times(perDay), perDay, days) }

// suits says whether a scenario could be chosen, whatever it costs.
func (p *planBook) suits(scenario plan.Scenario, c scenarioCells) expr {
	if scenario.Kind == plan.WhatIf || p.Unpriced != "" {
		return constant("no")
	}
	aimed := c.meets.is(yes)
	if scenario.Kind != plan.OtherSize {
		aimed = either(aimed, isNumber(p.w.needed).is(call("FALSE", false)))
	}
	return iff(all(aimed, c.mayNotFit.is(no), either(c.batch.is(num(1)), p.w.batch.is(str("grows")))), yes, no)
}

// outlay is what a scenario spends on the same work, or a dash if it cannot be recommended.
func (p *planBook) outlay(scenario plan.Scenario, c scenarioCells) expr {
	unpriced := dash
	if scenario.Projection.To.Device == p.Devices[0].Device {
		unpriced = c.paid.over(c.speed)
	}
	return iff(c.suits.is(yes), iff(p.w.priced.above(num(0)), iff(isNumber(c.perDay), c.perDay.over(c.speed), dash), unpriced), dash)
}

var chosenFill = excelize.Fill{Type: "pattern", Pattern: 1, Color: []string{"DDF0DD"}}
