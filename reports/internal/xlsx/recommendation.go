package xlsx

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/xuri/excelize/v2"

	"github.com/rankbook/rankbook/internal/text"
	"github.com/rankbook/rankbook/reports/internal/content"
)

const recommendationSheet = "Recommendation"

// lookUp returns a scenario's figure from the workings.
func (p *planBook) lookUp(title string, row expr) expr { return index(p.w.columns[title], row) }

// ranged returns the low, expected and high of a figure that follows the step time. Only the middle asks for what is missing.
func (p *planBook) ranged(middle, row expr) [3]expr {
	end := func(step string) expr {
		return iff(isNumber(middle), middle.times(p.lookUp(step, row)).over(p.lookUp("Step (ms)", row)), dash)
	}
	return [3]expr{end("Step, low (ms)"), middle, end("Step, high (ms)")}
}

// finish is the day on which training ends after so many days.
func (p *planBook) finish(days expr) expr {
	end := p.in.start.plus(days)
	return needing(iff(given(p.in.start), iff(end.above(num(lastDate)), dash, end), str("enter the start date")), days)
}

// writeRecommendation writes the sheet that the workbook opens on: each
// device's best layout, and the recommended plan. Both follow the plan's inputs.
func (p *planBook) writeRecommendation(advice expr, groups []sheetGroup) {
	s := p.plan.addLive(recommendationSheet, 22, 10, 44, 11, 11, 12, 15, 12, 12, 15, 12, 12, 26)
	last := len(s.widths)
	s.check(s.file.SetSheetView(s.name, 0, &excelize.ViewOptions{ShowGridLines: new(false)}))
	s.spread(1, last, 1, constant(text.Truncate(s.settings.Title, 300)), titleStyle, 0)
	opening, look := "", noteStyle
	if p.Synthetic {
		opening, look.color = content.SyntheticLabel+" ", alarm
	}
	s.spread(1, last, 2, constant(fmt.Sprintf("%sThese are projections from a job on %s. They follow the goal and the prices that you enter on the next sheet, %s.",
		opening, p.Plan.Projection.From, content.PlanSheet)), look, 0)
	s.spread(1, last, 3, advice, leadStyle, 330)

	row := p.writeBest(s, 5)
	row = p.writeRecommended(s, row+2) + 2
	s.spread(1, last, row, constant("The other sheets"), headingStyle, 0)
	for _, g := range groups {
		row++
		s.put(1, row, constant(g.name), style{bold: true, ruled: true, color: "FFFFFF", fill: g.color})
		s.spread(2, last, row, constant(cmp.Or(g.about, strings.Join(g.sheets, ", ")+".")), style{wrap: true, ruled: true, align: "left", indent: 1}, 0)
	}
	s.flush()
}

func (p *planBook) writeBest(s *liveSheet, row int) int {
	c := p.w.choice
	s.spread(1, len(s.widths), row, constant("The best layout on each type of device"), headingStyle, 0)
	row++
	for i, title := range []string{
		"Device", "Devices", "Layout of a replica", "Step (ms)", "Memory (GiB)", "Cost, low", p.money("Cost"), "Cost, high",
		"Finishes, early", "Finishes on", "Finishes, late", "Break-even price", "Notes",
	} {
		s.put(i+1, row, constant(title), headerStyle)
	}
	s.heights[row] = 32
	top, words := row+1, style{ruled: true, align: "left", indent: 1, shrink: true}
	for _, o := range p.Devices {
		at, ok := c.ofDevice[o.Device]
		if !ok || !o.Featured {
			continue
		}
		row++
		of := func(title string) expr { return p.lookUp(title, at) }
		s.put(1, row, p.in.offers[o.Device].name, nameStyle)
		s.put(2, row, of("Devices"), figureStyle(wholeFormat))
		s.put(3, row, of("Layout"), words)
		s.put(4, row, of("Step (ms)"), figureStyle(stepFormat))
		s.put(5, row, gibibytes(of("Memory (MiB)")), figureStyle("#,##0.0"))
		cost, days := p.ranged(of("Cost"), at), p.ranged(of("Days"), at)
		for i := range 3 {
			s.put(6+i, row, cost[i], shrunk(figureStyle(amountFormat)))
			s.put(9+i, row, p.finish(days[i]), shrunk(figureStyle(dateFormat)))
		}
		s.put(12, row, of("Break-even"), figureStyle(ratioFormat))
		s.put(13, row, iff(c.chosen.is(at), str("RECOMMENDED"), iff(of("Too close").is(yes), str("too close to call"),
			iff(of("May not fit").is(yes), str("may not fit"), iff(of("Meets goal").is(no), str("misses goal"), of("Cautions"))))), words)
	}
	if row >= top {
		first := s.cellName(4, top)
		s.highlight(s.cellName(1, top)+":"+s.cellName(13, row), "$"+s.cellName(13, top)+`="RECOMMENDED"`, &excelize.Style{Font: &excelize.Font{Bold: true}, Fill: chosenFill})
		s.highlight(first+":"+s.cellName(12, row), "AND(ISTEXT("+first+"),LEN("+first+")>3)", askingStyle)
		s.highlight(s.cellName(13, top)+":"+s.cellName(13, row), s.cellName(13, top)+`="none"`, &excelize.Style{Font: &excelize.Font{Color: "FFFFFF"}})
		s.named("best_layouts", expr{formula: s.reference(s.name, 1, top, 13, row)})
	}
	row++
	note := "At its break-even price for an hour, a device does the work for as much as the cheapest other one. Two are too close to call when their ranges of cost mostly overlap."
	if measured := p.Scenarios[0].Projection; !measured.Layout.Known {
		note += " Layouts are not searched: " + measured.Layout.Reason + "."
	}
	s.spread(1, len(s.widths), row, constant(note), noteStyle, 0)
	return row
}

func shrunk(s style) style {
	s.shrink = true
	return s
}

func gibibytes(mebibytes expr) expr { return needing(mebibytes.over(num(1024)), mebibytes) }

func (p *planBook) writeRecommended(s *liveSheet, row int) int {
	chosen := p.w.choice.chosen
	at := largest(num(1), chosen)
	s.spread(1, len(s.widths), row, constant("The recommended plan"), headingStyle, 0)
	of := func(title string) expr { return p.lookUp(title, at) }
	line := func(name, label string, e expr, look style, characters int) {
		row++
		look.align, look.indent, look.ruled = "left", 1, true
		s.put(1, row, constant(label), labelStyle)
		s.named("recommended_"+name, s.spread(2, len(s.widths), row, iff(chosen.above(num(0)), e, dash), look, characters))
	}
	// spelt gives a range in words, or what it waits for.
	spelt := func(e [3]expr, decimals int) expr {
		ends := sentence(str(" ("), fixed(e[0], decimals), str(" to "), fixed(e[2], decimals), str(")"))
		return needing(sentence(fixed(e[1], decimals), iff(e[0].is(e[2]), str(""), ends)), e[1])
	}
	line("device", "Device", of("Device"), style{}, 0)
	line("devices", "Devices", of("Devices"), style{format: wholeFormat}, 0)
	line("layout", "Layout", sentence(fixed(of("Replicas"), 0), str(" x ("), of("Layout"), str(")")), style{}, 0)
	line("step", "Step (ms)", spelt([3]expr{of("Step, low (ms)"), of("Step (ms)"), of("Step, high (ms)")}, 1), style{}, 0)
	line("memory", "Fullest rank (GiB)", needing(sentence(fixed(gibibytes(of("Memory (MiB)")), 1), str(", and at most "), fixed(gibibytes(of("Memory, high (MiB)")), 1)), of("Memory (MiB)")), style{}, 0)
	line("days", "Days", spelt(p.ranged(of("Days"), at), 1), style{}, 0)
	line("cost", p.money("Cost"), spelt(p.ranged(of("Cost"), at), 0), style{}, 0)
	line("cautions", "Cautions", of("Cautions"), style{}, 0)
	if p.Scenarios[0].Projection.Layout.Known {
		line("megatron", "Megatron-LM", of("Megatron-LM"), style{wrap: true}, 420)
		line("torchtitan", "torchtitan 0.2", of("torchtitan"), style{wrap: true}, 700)
	}
	return row
}
