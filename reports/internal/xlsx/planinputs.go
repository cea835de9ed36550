package xlsx

import (
	"time"

	"github.com/xuri/excelize/v2"

	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/internal/text"
)

// planInputs holds references to the cells that a planner fills in.
type planInputs struct {
	perStep, total, throughput        expr
	days, deadline, start             expr
	checkpoints, evaluation, restarts expr
	device, batch, perNode            expr
	// offers has a row for each device, and devices and prices are two of its columns.
	offers          map[string]offerCells
	devices, prices expr
}

type offerCells struct{ name, price, usualPerNode expr }

const (
	inputFill = "FFF8DC"
	inputInk  = "0B3CC1"

	wholeFormat = "#,##0"
	ratioFormat = "#,##0.00"
	stepFormat  = "[<10]0.000;#,##0.0"
	daysFormat  = "[<1]0.000;#,##0.0"
	dateFormat  = "yyyy-mm-dd"
	// A small amount would show as 0 without its decimals.
	amountFormat = "[<10]0.00;#,##0"
)

func inputStyle(format string) style {
	return style{format: format, align: "right", fill: inputFill, color: inputInk, ruled: true, shrink: true}
}

func figureStyle(format string) style { return style{format: format, align: "right", ruled: true} }

var (
	nameStyle = style{ruled: true, shrink: true}
	helpStyle = style{color: faint, ruled: true, align: "left", indent: 1}
)

// positive returns a number, or an empty cell for one that was not given.
func positive(v float64) expr {
	if v > 0 {
		return constant(v)
	}
	return constant(nil)
}

// serial returns a date as spreadsheets count it.
func serial(t time.Time) expr {
	if t.IsZero() {
		return constant(nil)
	}
	const unixEpoch = 25569
	return constant(float64(unixEpoch + time.Date(t.Year(), t.Month(), t.Day(), 0, 0, 0, 0, time.UTC).Unix()/secondsPerDay))
}

// rule is what an input cell accepts.
type rule func(*excelize.DataValidation) error

func between(kind excelize.DataValidationType, least, most float64, message string) rule {
	return func(v *excelize.DataValidation) error {
		v.SetError(excelize.DataValidationErrorStyleStop, "That value is not possible", message)
		return v.SetRange(least, most, kind, excelize.DataValidationOperatorBetween)
	}
}

var (
	amountRule = between(excelize.DataValidationTypeDecimal, 1e-9, 1e24, "Enter a number above zero, or leave the cell empty.")
	shareRule  = between(excelize.DataValidationTypeDecimal, 0, 0.99, "Enter a share of the time from 0% to 99%.")
	countRule  = between(excelize.DataValidationTypeWhole, 1, 1<<24, "Enter a whole number of 1 or more, or leave the cell empty.")
	dateRule   = between(excelize.DataValidationTypeDate, 36526, lastDate, "Enter a date, such as 2030-03-31.")
)

func (s *liveSheet) accept(cells string, r rule) {
	v := excelize.NewDataValidation(true)
	v.SetSqref(cells)
	s.check(r(v))
	s.check(s.file.AddDataValidation(s.name, v))
}

func oneOf(set func(*excelize.DataValidation) error) rule {
	return func(v *excelize.DataValidation) error {
		v.SetError(excelize.DataValidationErrorStyleStop, "That value is not in the list", "Choose from the drop-down list.")
		return set(v)
	}
}

// writeInputs places the inputs below the given row, and returns the last row that they take.
func (p *planBook) writeInputs(row int) int {
	s, given, in := p.plan, p.Inputs, &p.in
	p.writePrices(row)
	s.spread(1, lastPlanColumn, row, constant("Inputs"), headerLeftStyle, 0)
	input := func(name, label string, value expr, format string, r rule, help string) expr {
		row++
		s.put(1, row, constant(label), nameStyle)
		s.spread(3, lastPlanColumn, row, constant(help), helpStyle, 0)
		s.accept(s.cellName(2, row), r)
		return s.named(name, s.put(2, row, value, inputStyle(format)))
	}
	step, total := "Tokens (or samples) per step", "Total tokens (or samples)"
	switch {
	case given.Unit() == "samples":
		step, total = "Samples per step", "Total samples"
	case given.PerStep() > 0:
		step, total = "Tokens per step", "Total tokens"
	}
	batch := "fixed"
	if given.Target.GrowBatch || given.Target.Microbatches > 0 {
		batch = "grows"
	}
	in.perStep = input("tokens_per_step", step, positive(given.PerStep()), wholeFormat, amountRule, "Of the whole job, as it ran when it was recorded.")
	in.total = input("total_tokens", total, positive(given.Total()), "[<1E+15]#,##0;0.00E+00", amountRule, "The work to be done. 2E12 is two trillion.")
	in.throughput = input("target_throughput", "Target throughput, a second", positive(given.Throughput), amountFormat, amountRule, "A goal, pauses included. Of several goals the hardest applies.")
	in.days = input("deadline_days", "Deadline, in days", positive(given.Days), daysFormat, amountRule, "A goal for the total.")
	in.deadline = input("deadline_date", "Deadline, as a date", serial(given.Deadline), dateFormat, dateRule, "The same, counted from the start date.")
	in.start = input("start_date", "Start date", serial(given.Start), dateFormat, dateRule, "The day that training starts: the report's date, unless one was given.")
	in.checkpoints = input("checkpoints", "Time for checkpoints", positive(given.Checkpoints), "0.0%", shareRule, "Pauses, as shares of calendar time. Empty counts as none.")
	in.evaluation = input("evaluation", "Time for evaluation", positive(given.Evaluation), "0.0%", shareRule, "")
	in.restarts = input("restarts", "Time for restarts", positive(given.Restarts), "0.0%", shareRule, "Count the work that a failure loses too.")
	in.device = input("target_device", "Target device", constant(p.Plan.Projection.To.Device), "", oneOf(func(v *excelize.DataValidation) error {
		v.SetSqrefDropList(in.devices.formula)
		return nil
	}), "Choose from the list, and enter its price on the right.")
	in.batch = input("global_batch", "Global batch", constant(batch), "", oneOf(func(v *excelize.DataValidation) error {
		return v.SetDropList([]string{"fixed", "grows"})
	}), "fixed: replicas share the measured batch. grows: each keeps its own.")
	in.perNode = input("devices_per_node", "Devices per node", positive(float64(given.Target.DevicesPerNode)), wholeFormat, countRule,
		"Empty takes the usual number. It changes nodes and cost, not step time.")
	return row
}

func (p *planBook) writePrices(top int) {
	s, in := p.plan, &p.in
	const name, price, usual = lastPlanColumn + 2, lastPlanColumn + 3, lastPlanColumn + 4
	s.put(name, top, constant("Device"), headerLeftStyle)
	s.put(price, top, constant(p.money("Price an hour")), headerRightStyle)
	s.put(usual, top, constant("Usual node"), headerRightStyle)
	in.offers = map[string]offerCells{}
	for i, o := range p.Devices {
		row, perNode := top+1+i, constant(text.Unknown)
		if o.DevicesPerNode.Known {
			perNode = constant(float64(o.DevicesPerNode.Value))
		}
		in.offers[o.Device] = offerCells{
			name:         s.put(name, row, constant(o.Device), nameStyle),
			price:        s.put(price, row, positive(o.Price.Value), inputStyle("#,##0.00##")),
			usualPerNode: s.put(usual, row, perNode, figureStyle(measures[table.Count].format)),
		}
	}
	bottom := top + len(p.Devices)
	in.devices = s.named("price_devices", s.column(name, top+1, bottom))
	in.prices = s.named("prices", s.column(price, top+1, bottom))
	s.accept(s.cellName(price, top+1)+":"+s.cellName(price, bottom), amountRule)
	first := s.cellName(name, top+1)
	s.highlight(first+":"+s.cellName(name, bottom), first+"=target_device", &excelize.Style{Font: &excelize.Font{Bold: true}, Fill: chosenFill})
}
