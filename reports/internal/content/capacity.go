package content

import (
	"fmt"

	"github.com/rankbook/rankbook/analysis/plan"
)

// Outlay gives the plan's days and cost in a sentence, or nothing until they are known.
func (r *Report) Outlay() string {
	if r.Capacity == nil || !r.Capacity.Plan.Days.Known || r.withheld() != "" {
		return ""
	}
	spell := func(s plan.Span, number func(float64) string, unit string) string {
		if number(s.Low) == number(s.High) {
			return number(s.Expected) + unit
		}
		return fmt.Sprintf("%s%s (%s to %s)", number(s.Expected), unit, number(s.Low), number(s.High))
	}
	p, money := r.Capacity.Plan, func(v float64) string { return r.money(amount(v)) }
	days := spell(p.Days.Value, rounded, " days")
	if !p.Cost.Known {
		return "It takes " + days + ". For a cost, " + p.Cost.Reason + "."
	}
	return fmt.Sprintf("It takes %s and costs %s, of which %s is time lost within steps.", days, spell(p.Cost.Value, money, ""), money(p.LostCost.Value))
}
