// Package budget turns a throughput into days and money, and says when two
// costs can be told apart. The workbook's formulas follow the same rules, so a
// change here needs one there; a test holds the two together.
package budget

import (
	"cmp"
	"time"

	"github.com/rankbook/rankbook/analysis/plan"
	"github.com/rankbook/rankbook/analysis/table"
)

const secondsPerDay = 24 * 60 * 60

// Hair is a little under 1, so that rounding cannot fail an exact match.
const Hair = 1 - 1e-9

func date(t time.Time) time.Time {
	return time.Date(t.Year(), t.Month(), t.Day(), 0, 0, 0, 0, time.UTC)
}

// AllowedDays returns the days to the nearer deadline, or 0.
func AllowedDays(in plan.Inputs) float64 {
	if in.Deadline.IsZero() {
		return in.Days
	}
	days := float64(date(in.Deadline).Unix()-date(in.Start).Unix()) / secondsPerDay
	return min(days, cmp.Or(in.Days, days))
}

// Goal returns the tokens or samples a second that the hardest goal takes.
func Goal(in plan.Inputs) table.Maybe[float64] {
	need := in.Throughput
	switch days := AllowedDays(in); {
	case days > 0 && in.Total() > 0:
		need = max(need, in.Total()/(days*secondsPerDay))
	case days > 0 && need == 0:
		return table.Unknown[float64]("give the total " + in.Unit())
	case need == 0:
		return table.Unknown[float64]("give a throughput or a deadline")
	}
	return table.Known(need)
}

// Paid returns the devices that a job pays for. One that is smaller than a node
// rents its devices singly, and any other whole nodes. perNode is 0 when unknown.
func Paid(devices, perNode int) int {
	if perNode == 0 || devices <= perNode {
		return devices
	}
	return (devices + perNode - 1) / perNode * perNode
}

// Scaled multiplies a span by a positive number.
func Scaled(s plan.Span, by float64) plan.Span {
	return plan.Span{Low: s.Low * by, Expected: s.Expected * by, High: s.High * by}
}

// Over returns an amount over each end of a span.
func Over(amount float64, s plan.Span) plan.Span {
	return plan.Span{Low: amount / s.High, Expected: amount / s.Expected, High: amount / s.Low}
}

// Days returns how long the total takes at a throughput.
func Days(in plan.Inputs, perSecond plan.Span) table.Maybe[plan.Span] {
	if in.Total() == 0 {
		return table.Unknown[plan.Span]("give the total " + in.Unit())
	}
	return table.Known(Over(in.Total()/secondsPerDay, perSecond))
}

// Finish returns the days on which training ends.
func Finish(in plan.Inputs, days table.Maybe[plan.Span]) table.Maybe[plan.Dates] {
	const millennium = 365_000
	switch {
	case !days.Known:
		return table.Unknown[plan.Dates](days.Reason)
	case days.Value.High > millennium:
		return table.Unknown[plan.Dates]("it would take over a thousand years")
	}
	on := func(days float64) string { return date(in.Start).AddDate(0, 0, int(days)).Format(time.DateOnly) }
	return table.Known(plan.Dates{Low: on(days.Value.Low), Expected: on(days.Value.Expected), High: on(days.Value.High)})
}

// TooClose reports whether two ranges of cost mostly overlap: the expected value of either lies within the other's range.
func TooClose(cheaper, dearer plan.Span) bool {
	return cheaper.High >= dearer.Expected*Hair || cheaper.Expected >= dearer.Low*Hair
}
