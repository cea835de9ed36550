package xlsx

import (
	"fmt"
	"slices"
)

// choice holds references to the rows of the workings that the recommendation picks. Each is 0 where there is none.
type choice struct {
	// best has the lowest score, chosen is recommended, and rival is too close to call.
	best, chosen, rival expr
	// ofDevice has the row that stands for each device.
	ofDevice map[string]expr
}

// writeChoice works out the recommendation from the scenarios' scores, whose first row is top.
func (p *planBook) writeChoice(top int) {
	s, w, c := p.work, &p.w, &p.w.choice
	put := func(i int, title string, e expr, format string) expr {
		return s.put(1+slices.Index(workingTitles, title), top+i, e, figureStyle(format))
	}
	column := func(title string) expr {
		return s.column(1+slices.Index(workingTitles, title), top, top+len(p.Scenarios)-1)
	}
	row := 1
	step := func(label string, e expr) expr {
		row++
		s.spread(10, 11, row, constant(label), nameStyle, 0)
		return s.put(12, row, e, figureStyle("General"))
	}
	rows, devices, end := column("Row"), column("Device"), num(float64(len(p.Scenarios)+1))
	// at looks a row up, and takes the first in place of none, so that no formula fails.
	at := func(title string, row expr) expr { return index(column(title), largest(num(1), row)) }
	// first is the first row where a condition holds and the value is the highest, most, or 0 if no such row has one.
	// Values that differ only by rounding are equal, or the choice would depend on the spreadsheet.
	first := func(condition, values, most expr) expr {
		return iff(most.above(num(0)), end.minus(largestOf(condition.times(values.atLeast(most.times(num(hair)))), end.minus(rows))), num(0))
	}
	cheapest := func(label string, condition, values expr) expr {
		return step(label, first(condition, values, step(label+": its value", largestOf(condition, values))))
	}

	values := column("Value")
	c.best = step("Lowest score", first(values.above(num(0)), values, largest(values)))
	least, elsewhere := at("Outlay", c.best), num(1).minus(devices.is(at("Device", c.best)))
	highest := step("Its outlay, high", needing(least.times(at("Step, high (ms)", c.best)).over(at("Step (ms)", c.best)), least))
	for i := range w.rows {
		r := &w.rows[i]
		overlaps := either(highest.atLeast(r.outlay.times(num(hair))), least.atLeast(r.outlay.times(r.stepLow).over(r.step).times(num(hair))))
		r.closeValue = put(i, "Value if close", iff(isNumber(r.outlay), iff(overlaps, r.value, num(0)), num(0)), "General")
	}
	runnerUp := cheapest("Best on another device", elsewhere, values)
	rival := cheapest("Close on another device", elsewhere, column("Value if close"))
	own := cheapest("Close on the measured device", devices.is(w.rows[0].device), column("Value if close"))
	c.chosen = step("Recommended row", iff(w.rows[0].closeValue.above(num(0)), num(1), iff(own.above(num(0)), own, iff(rival.above(num(0)), num(0), c.best))))
	c.rival = step("Its rival", iff(either(c.chosen.is(num(0)), c.chosen.is(c.best)), rival, c.best))

	c.ofDevice = map[string]expr{}
	for i, scenario := range p.Scenarios {
		r, own := &w.rows[i], num(float64(i+1))
		onChosen := all(c.chosen.above(num(0)), r.device.is(at("Device", c.chosen)))
		r.tooClose = put(i, "Too close", iff(r.closeValue.above(num(0)), iff(c.rival.is(own), yes, iff(onChosen, no, yes)), no), "")
		other := iff(r.device.is(at("Device", c.best)), runnerUp, c.best)
		even := at("Outlay", other).times(r.speed).over(num(24).times(r.paid))
		r.breakEven = put(i, "Break-even", iff(all(r.suits.is(yes), w.priced.above(num(0)), other.above(num(0))), even, dash), ratioFormat)
		if scenario.Sized {
			same := devices.is(r.device)
			most := put(i, "Device's best value", largestOf(same, values), "General")
			c.ofDevice[scenario.Projection.To.Device] = put(i, "Device's row", iff(onChosen, c.chosen, iff(most.above(num(0)), first(same, values, most), own)), "0")
		}
	}
	for _, title := range workingTitles {
		w.columns[title] = column(title)
	}
}

func (p *planBook) advice() expr {
	if p.Unpriced != "" {
		return constant(p.Advice)
	}
	w, c := &p.w, p.w.choice
	priced, aimed, zero := w.priced.above(num(0)), isNumber(w.needed), num(0)
	fitting := " that fit in memory"
	if !p.Scenarios[0].Projection.Memory.Known {
		fitting = " that need no more memory than the job has now"
	}
	among := sentence(iff(priced, str("the priced"), str("the measured device's")), str(" scenarios"),
		iff(aimed, iff(w.batch.is(str("fixed")), str(" with this batch"), str("")), str(" of this size")), str(fitting))
	of := sentence(str(". What-ifs aside, of "), among, iff(aimed, str(" and reach the goal, "), str(", ")))
	measure := iff(priced, str("cost"), str("device time"))
	name := func(row expr) expr {
		row = largest(num(1), row)
		devices := index(w.columns["Devices"], row)
		return sentence(index(w.columns["Scenario"], row), str(", with "), fixed(devices, 0), iff(devices.is(num(1)), str(" device"), str(" devices")))
	}
	clearly := sentence(of, str("no other clearly has a lower "), measure, str(" for the same work."))
	return sentence(
		iff(c.best.is(zero),
			iff(aimed, sentence(str("No scenario is recommended: what-ifs aside, none of "), among, str(" reaches the goal.")),
				str("No scenario is recommended: every priced one may not fit or is a what-if. Enter the measured device's price too.")),
			iff(c.chosen.is(zero), sentence(str("No scenario is recommended"), of, str("the lowest expected cost is: "), name(c.best), str(".")),
				iff(c.chosen.is(num(1)),
					sentence(str("Recommended: keep this hardware and layout"),
						iff(c.best.is(num(1)), sentence(of, str(fmt.Sprintf("none saves over %.0f%% of its ", 100*worthChanging)), measure, str(" for the same work.")), clearly)),
					sentence(str("Recommended: "), name(c.chosen), clearly, str(" Confirm it with a short run."))))),
		iff(c.rival.above(zero), sentence(str(" Too close to call: "), name(c.rival), str(".")), str("")),
		iff(priced, str(""), str(" Enter prices to compare devices.")))
}
