package content

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rankbook/rankbook/analysis/diagnose"
	"github.com/rankbook/rankbook/analysis/plan"
	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/internal/text"
)

// Goal sets the job's goal against the job as it runs, and as it would after the fixes.
type Goal struct {
	Title, Note string
	Columns     []string
	Rows        []GoalRow
}

// GoalRow is one way to run the job. Fixed says that it counts on the fixes.
type GoalRow struct {
	Label string
	Cells []string
	Fixed bool
}

func (r *Report) hasGoal() bool {
	return r.Capacity != nil && len(r.Capacity.Scenarios) > 0 && (r.Capacity.Goal.Known || r.Capacity.Inputs.Total() > 0)
}

// withheld says what must be done before the plan can give a date, a cost or a verdict on the goal, if anything.
func (r *Report) withheld() string {
	const nothing = "No finish date, cost or verdict on a goal can rest on this recording: "
	switch {
	case r.step.misleads():
		return nothing + "it does not show the running job, so record the job again."
	case r.Capacity.Unpriced != "":
		return nothing + r.Capacity.Unpriced + "."
	}
	return ""
}

// largestSaving returns the place of the action that saves most, or -1. Savings overlap, so a plan counts on no other.
func (r *Report) largestSaving() int {
	best := -1
	for i, a := range r.Actions {
		if !a.Unpriced && r.step.saves(a.Finding) < 1 && (best < 0 || a.Saving > r.Actions[best].Saving) {
			best = i
		}
	}
	return best
}

// InputsAfterFixes returns the inputs for Fixed, if the report has a goal and a saving.
// A step that is shorter by some share takes the devices, days and money of that much less work.
func (r *Report) InputsAfterFixes() (plan.Inputs, bool) {
	if !r.hasGoal() || r.withheld() != "" || r.largestSaving() < 0 {
		return plan.Inputs{}, false
	}
	in, left := r.Capacity.Inputs, 1-r.step.saves(r.Actions[r.largestSaving()].Finding)
	in.TotalTokens, in.TotalSamples, in.Throughput = in.TotalTokens*left, in.TotalSamples*left, in.Throughput*left
	// These would count the same saving twice.
	in.Target.NoStragglers, in.Target.PerfectOverlap = false, false
	return in, in.Check() == nil
}

// Goal returns what the goal takes now and after the fixes, or nil if none was given.
func (r *Report) Goal() *Goal {
	if !r.hasGoal() {
		return nil
	}
	c := r.Capacity
	in, now := c.Inputs, c.Scenarios[0]
	g := &Goal{Title: "Goal: " + goalInWords(in)}
	if g.Note = r.withheld(); g.Note != "" {
		return g
	}
	if !now.Throughput.Known {
		g.Note = "To see what it takes, " + now.Throughput.Reason + "."
		return g
	}
	var notes []string
	add := func(label string, s plan.Scenario, left float64) {
		row := GoalRow{Label: label, Fixed: left < 1}
		g.Columns = nil
		cell := func(column, value string) { g.Columns, row.Cells = append(g.Columns, column), append(row.Cells, value) }
		cell("Accelerators", text.Integer(int64(s.Devices)))
		cell(upperFirst(in.Unit())+" a second", rounded(s.Throughput.Value.Expected/left))
		if now.Days.Known {
			finish := "never"
			if day, err := time.Parse(time.DateOnly, s.Finish.Value.Expected); err == nil {
				finish = day.Format("2 Jan 2006")
			}
			cell("Finishes", finish)
		}
		cost, title := s.CostPerDay, "Cost a day"
		if now.Days.Known {
			cost.Value, cost.Known, title = s.Cost.Value.Expected, s.Cost.Known, "Total cost"
		}
		if reason := "For a cost, " + cost.Reason + "."; cost.Known {
			cell(title, r.money(amount(cost.Value)))
		} else if cell(title, text.Unknown); !slices.Contains(notes, reason) {
			notes = append(notes, reason)
		}
		if now.MeetsGoal.Known {
			cell("Meets the goal", map[bool]string{true: "yes", false: "no"}[s.MeetsGoal.Value])
		}
		g.Rows = append(g.Rows, row)
	}
	add("As it runs now", now, 1)
	if s := r.step; s.oneOffs > 0 {
		notes = append(notes, "With the one-offs, a step now takes "+text.Duration(s.whole())+".")
	} else if s.given > 0 {
		notes = append(notes, fmt.Sprintf("These rest on a step of %s, not on the %s that you measured.", text.Duration(s.Total()), text.Duration(s.given)))
	}
	left := 1.0
	if r.Fixed != nil {
		best := r.largestSaving()
		saves := r.step.saves(r.Actions[best].Finding)
		left = 1 - saves
		add("After the fixes", r.Fixed.Scenarios[0], left)
		notes = append(notes, fmt.Sprintf("Savings overlap, so the fixes count only the largest: action %d, %s.", best+1, upTo(r.Actions[best].Finding)+text.Percent(saves)))
	} else {
		notes = append(notes, "No fix has an estimated saving to count on.")
	}
	// A size that misses the goal is no plan, and the first rows have the measured one.
	worthARow := func(s plan.Scenario) bool {
		return (s.MeetsGoal.Value || !c.Goal.Known) && (s.Projection.To != now.Projection.To || s.Speed != now.Speed)
	}
	label, measuredRows := "As planned", len(g.Rows)
	if c.Goal.Known {
		label = "Sized for the goal"
	}
	if worthARow(c.Plan) {
		add(label, c.Plan, 1)
	} else if c.Goal.Known && !c.Plan.MeetsGoal.Value {
		notes = append(notes, "As the job is, no size is known to meet the goal; see the section on capacity.")
	}
	carried := r.Fixed != nil && worthARow(r.Fixed.Plan)
	if carried && !outlivesLayout(r.Actions[r.largestSaving()].Finding, now.Projection, r.Fixed.Plan.Projection) {
		carried, notes = false, append(notes, "The plan is laid out another way, so that saving does not carry over to it.")
	}
	if carried {
		add(label+", after the fixes", r.Fixed.Plan, left)
	}
	if len(g.Rows) > measuredRows {
		projected := "Other sizes are projections"
		if device := c.Plan.Projection.To.Device; device != now.Projection.To.Device {
			projected = "The plan is a projection onto " + device
		}
		if carried {
			projected += ", with the same share saved"
		}
		notes = append(notes, projected+"; the section on capacity gives the range and the cautions.")
	}
	g.Note = strings.Join(notes, " ")
	return g
}

// outlivesLayout reports whether a finding's saving can be counted on in a plan. One that comes of how the
// model is split cannot once that changes, nor one that comes of the other replicas once there are fewer.
func outlivesLayout(f diagnose.Finding, now, planned *plan.Projection) bool {
	a, b := now.To.Sizes, planned.To.Sizes
	asMany := b.DP >= a.DP
	a.DP = b.DP
	sameSplit := a == b && now.Layout.Value.VirtualStages == planned.Layout.Value.VirtualStages
	switch f.Kind {
	case diagnose.SlowStage:
		return sameSplit
	case diagnose.PipelineBubble:
		return sameSplit && planned.To.Microbatches.Value <= now.To.Microbatches.Value
	case diagnose.ExposedCommunication, diagnose.SlowLink:
		return sameSplit && (asMany || f.Dimension == "tp" || f.Dimension == "cp" || f.Dimension == "pp")
	default:
		return asMany || !f.Straggler
	}
}

func goalInWords(in plan.Inputs) string {
	var parts []string
	if in.Total() > 0 {
		total := inWords(in.Total()) + " " + in.Unit()
		if in.Days > 0 {
			total += fmt.Sprintf(" in %g days", in.Days)
		}
		if !in.Deadline.IsZero() {
			total += " by " + in.Deadline.Format("2 January 2006")
		}
		parts = append(parts, total)
	}
	if in.Throughput > 0 {
		parts = append(parts, inWords(in.Throughput)+" "+in.Unit()+" a second")
	}
	return strings.Join(parts, ", at ")
}

// inWords spells a large count as in "1.5 trillion".
func inWords(v float64) string {
	for _, scale := range []struct {
		size float64
		word string
	}{{1e12, "trillion"}, {1e9, "billion"}, {1e6, "million"}} {
		if v >= scale.size && v < 1e4*scale.size {
			return fmt.Sprintf("%.4g %s", v/scale.size, scale.word)
		}
	}
	return text.Number(v)
}

// ShownCapacity returns the plan with the currency that the report shows and without what it withholds, or nil.
// The workbook takes Capacity itself, as the names of its columns must not change.
func (r *Report) ShownCapacity() *plan.Capacity {
	if r.Capacity == nil {
		return nil
	}
	shown := *r.Capacity
	shown.Inputs.Currency = r.currency()
	if s := r.step; s.oneOffs > 0 {
		shown.Assumptions = slices.Concat([]string{"One-offs, at the rate given, add " + text.Duration(s.oneOffs) +
			" to the mean step. The plan counts them as checkpoints, on top of any pauses that were given."}, shown.Assumptions)
	}
	if why := r.withheld(); why != "" {
		shown.Verdict, shown.Scenarios = why, slices.Clone(shown.Scenarios)
		withhold := func(s *plan.Scenario) {
			s.Days, s.Cost, s.MeetsGoal = table.Unknown[plan.Span](why), table.Unknown[plan.Span](why), table.Unknown[bool](why)
			s.Finish.Known, s.Finish.Reason = false, why
		}
		withhold(&shown.Plan)
		for i := range shown.Scenarios {
			withhold(&shown.Scenarios[i])
		}
	}
	return &shown
}
