package plan

import (
	"fmt"
	"html"
	"slices"
	"strings"

	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/internal/text"
)

func spanCells(s table.Maybe[Span]) []any {
	if !s.Known {
		unknown := table.Unknown[float64](s.Reason)
		return []any{unknown, unknown, unknown}
	}
	return []any{s.Value.Low, s.Value.Expected, s.Value.High}
}

func (c *Capacity) title(title string) string {
	if c.Synthetic {
		return "SYNTHETIC job. " + title
	}
	return title
}

func (c *Capacity) money(title string) string {
	if c.Inputs.Currency == "" {
		return title
	}
	return title + " (" + text.Clean(c.Inputs.Currency) + ")"
}

// Table returns the plan's figures.
func (c *Capacity) Table() *table.Table {
	p := c.Plan
	t := table.New(c.title("Capacity plan for "+p.Projection.To.String()),
		table.Column{Name: "figure"},
		table.Column{Name: "low", Unit: table.Number},
		table.Column{Name: "expected", Unit: table.Number},
		table.Column{Name: "high", Unit: table.Number},
		table.Column{Name: "needs", Help: "What must be given before the figure is known."},
	)
	one := func(name string, value any, known bool, reason string) {
		if known {
			reason = ""
		}
		t.Add(name, "", value, "", reason)
	}
	count := func(name string, v table.Maybe[int]) { one(name, v, v.Known, v.Reason) }
	amount := func(name string, v table.Maybe[float64]) { one(name, v, v.Known, v.Reason) }
	span := func(name string, s table.Maybe[Span]) {
		t.Add(append(append([]any{name}, spanCells(s)...), s.Reason)...)
	}
	step, unit := p.Projection.Projected.Step, c.Inputs.Unit()
	amount("Goal, in "+unit+" a second", c.Goal)
	count("Replicas", table.Known(p.Projection.To.DP))
	count("Devices", table.Known(p.Devices))
	count("Nodes", p.Nodes)
	count("Devices paid for", table.Known(p.Paid))
	count("Devices to be safe", c.SafeDevices)
	amount("Global batch over measured", table.Known(p.Projection.Batch))
	span("Step time (ms)", table.Known(Span{1e3 * step.Low.Seconds(), 1e3 * step.Expected.Seconds(), 1e3 * step.High.Seconds()}))
	span("Throughput over measured", table.Known(p.Speed))
	span("Throughput, in "+unit+" a second", p.Throughput)
	span("Days", p.Days)
	span(c.money("Cost"), p.Cost)
	amount(c.money("Cost of lost time"), p.LostCost)
	amount(c.money("Cost of pauses"), p.PauseCost)
	amount(c.money("Cost a day"), p.CostPerDay)
	t.Note = c.Verdict
	return t
}

func stepColumns() []table.Column {
	return []table.Column{
		{Name: "step_low", Title: "Step, low", Unit: table.Duration, NoSum: true, Help: "The step time if what is uncertain turns out well."},
		{Name: "step", Title: "Step, expected", Unit: table.Duration, NoSum: true, Help: "The projected step time."},
		{Name: "step_high", Title: "Step, high", Unit: table.Duration, NoSum: true, Help: "The step time if what is uncertain turns out badly."},
	}
}

var (
	batchColumn = table.Column{Name: "batch", Title: "Batch over measured", Unit: table.Number, Help: "The global batch over the measured one: 1 when it is held fixed."}
	speedColumn = table.Column{Name: "speed", Title: "Throughput over measured", Unit: table.Number, Help: "Expected tokens or samples a second, over the measured number."}
	flagsColumn = table.Column{Name: "cautions", Help: "A scenario that may not fit has less device memory or less sharding than the capture, and is never recommended."}
)

// ScenarioTable returns one row for each scenario.
func (c *Capacity) ScenarioTable() *table.Table {
	columns := []table.Column{
		{Name: "scenario", Help: "What differs from the job as measured."},
		{Name: "recommended", Help: "Whether it is the one that the note recommends."},
		{Name: "kind", Help: "A what-if shows what a change would be worth, and cannot simply be chosen. A device is sized for the goal, once there is one."},
		{Name: "device"},
		{Name: "layout", Help: "The sizes of one replica."},
		{Name: "replicas", Unit: table.Count, NoSum: true},
		{Name: "devices", Unit: table.Count, NoSum: true},
		{Name: "nodes", Unit: table.Count, NoSum: true, Help: "Whole nodes. Every device in them is paid for."},
		batchColumn,
	}
	columns = append(append(columns, stepColumns()...), speedColumn,
		table.Column{Name: "days_low", Title: "Days, low", Unit: table.Number},
		table.Column{Name: "days", Title: "Days, expected", Unit: table.Number, Help: "Calendar days for the total, pauses included."},
		table.Column{Name: "days_high", Title: "Days, high", Unit: table.Number},
		table.Column{Name: "cost_low", Title: c.money("Cost, low"), Unit: table.Number},
		table.Column{Name: "cost", Title: c.money("Cost, expected"), Unit: table.Number, Help: "The price of the whole nodes for those days."},
		table.Column{Name: "cost_high", Title: c.money("Cost, high"), Unit: table.Number},
		table.Column{Name: "meets_goal", Help: "Whether the expected throughput reaches the goal."},
		flagsColumn,
	)
	t := table.New(c.title("Scenarios"), columns...)
	for _, s := range c.Scenarios {
		p, step := s.Projection, s.Projection.Projected.Step
		cells := []any{
			s.Name, s.Recommended, string(s.Kind), p.To.Device, p.To.Replica(), p.To.DP, s.Devices, s.Nodes, p.Batch,
			step.Low, step.Expected, step.High, s.Speed.Expected,
		}
		cells = append(append(cells, spanCells(s.Days)...), spanCells(s.Cost)...)
		t.Add(append(cells, s.MeetsGoal, strings.Join(p.Flags(), "; "))...)
	}
	t.Note = c.Advice
	return t
}

// Replica spells the sizes other than dp.
func (s Setup) Replica() string {
	var parts []string
	for i, size := range []int{s.TP, s.CP, s.PP, s.EP} {
		if size > 1 {
			parts = append(parts, fmt.Sprintf("%s %d", []string{"tp", "cp", "pp", "ep"}[i], size))
		}
	}
	if len(parts) == 0 {
		return "one device"
	}
	return strings.Join(parts, ", ")
}

// SizeTable returns one row for each size that a plan can choose from.
func (c *Capacity) SizeTable() *table.Table {
	columns := []table.Column{
		{Name: "line", Unit: table.Index, Help: "The row's number, by which the workbook's formulas find it."},
		{Name: "device"},
		{Name: "global_batch", Help: "Fixed: the replicas share the measured batch. Grows: each keeps its own."},
		{Name: "replicas", Unit: table.Count, NoSum: true},
		{Name: "devices", Unit: table.Count, NoSum: true},
		batchColumn,
	}
	columns = append(append(columns, stepColumns()...), speedColumn,
		table.Column{Name: "speed_low", Title: "Throughput at the high step", Unit: table.Number, Help: "The same at the high step time."},
		table.Column{Name: "lost_share", Unit: table.Share, Help: "The expected share of a step in which a device does not compute."},
		table.Column{Name: "base", Help: "Whether it is the size shown until there is a goal."},
		table.Column{Name: "considered", Help: "Whether a goal may choose it. With fewer replicas than measured, a sharded job may not fit."},
		table.Column{Name: "may_not_fit"},
		flagsColumn,
	)
	t := table.New(c.title("The projected step time at each size"), columns...)
	for i, s := range c.Sizes {
		step, batch := s.Projected.Step, "fixed"
		if s.GrowBatch {
			batch = "grows"
		}
		t.Add(i+1, s.To.Device, batch, s.To.DP, s.To.World, s.Batch, step.Low, step.Expected, step.High, s.Throughput(), s.Speed().Low,
			s.LostShare(), s.Base, s.Considered, s.MayNotFit, strings.Join(s.Flags(), "; "))
	}
	return t
}

// inBrief reports whether a page has room for a scenario: of the many devices, only the featured ones.
func (c *Capacity) inBrief(s Scenario) bool {
	if !s.Sized || s.Recommended {
		return true
	}
	at := slices.IndexFunc(c.Devices, func(o Offer) bool { return o.Device == s.Projection.To.Device })
	if measured := c.Scenarios[0].Projection; at == 0 && s.Projection.To == measured.To && s.Projection.Projected == measured.Projected {
		return false
	}
	return c.Devices[at].Featured
}

// Brief returns the main scenarios, in few enough columns for a page or a screen.
func (c *Capacity) Brief() *table.Table {
	names := []string{"scenario", "devices", "step_low", "step", "step_high", "speed"}
	if c.Plan.Days.Known {
		names = append(names, "days")
	}
	whole := c.ScenarioTable()
	if whole.Filter(func(r table.Row) bool { return r.Value("cost").Known() }).Len() > 0 {
		names = append(names, "cost")
	}
	whole = whole.Select(names...)
	columns := append(whole.Columns(), table.Column{Name: "notes"})
	for i, title := range []string{"Low", "Step", "High", "Speed", "Days", c.money("Cost")}[:len(names)-2] {
		columns[2+i].Title = title
	}
	t := table.New(whole.Title, columns...)
	for i, s := range c.Scenarios {
		if !c.inBrief(s) {
			continue
		}
		var cells []any
		for at := range names {
			cells = append(cells, whole.Row(i).At(at))
		}
		remarks := s.Projection.Flags()
		if s.MeetsGoal.Known && !s.MeetsGoal.Value {
			remarks = append([]string{"misses goal"}, remarks...)
		}
		if s.Recommended {
			remarks = append([]string{"RECOMMENDED"}, remarks...)
		}
		t.Add(append(cells, strings.NewReplacer(" times the measured", "x", "needs ", "").Replace(strings.Join(remarks, "; ")))...)
	}
	t.Note = "Low, step and high are step times. Speed is the expected throughput over the measured one."
	if t.Len() < len(c.Scenarios)-1 {
		t.Note += " The workbook has more devices."
	}
	return t
}

// shown returns the plan's table without the figures that wait for an input, which its note then names.
func (c *Capacity) shown() *table.Table {
	whole := c.Table()
	t := whole.Where("needs", "").Select("figure", "low", "expected", "high")
	t.Note = ""
	seen := map[string]bool{"": true}
	for row := range whole.Rows() {
		if needs := row.Text("needs"); !seen[needs] {
			seen[needs] = true
			t.Note += fmt.Sprintf(" %s: %s.", row.Text("figure"), needs)
		}
	}
	t.Note = strings.TrimSpace(t.Note)
	return t
}

func (c *Capacity) notes() []notes {
	return []notes{{"Cautions", c.Cautions}, {"Assumptions", c.Assumptions}, {"Left out", c.LeftOut}}
}

// String returns the plan, the scenarios and what they rest on.
func (c *Capacity) String() string {
	lines := append(text.Wrap("", c.Verdict, 100), "", c.shown().String(), "", c.Brief().Text(len(c.Scenarios)), "")
	lines = append(lines, text.Wrap("", c.Advice, 100)...)
	for _, n := range c.notes() {
		if len(n.items) > 0 {
			lines = append(lines, "", n.title)
		}
		for _, item := range n.items {
			lines = append(lines, text.Wrap("- ", item, 100)...)
		}
	}
	return strings.Join(lines, "\n")
}

// HTML returns the same as String, for a notebook.
func (c *Capacity) HTML() string {
	escape := func(s string) string { return html.EscapeString(text.Clean(s)) }
	var b strings.Builder
	fmt.Fprintf(&b, "<p><strong>%s</strong></p>%s<p><strong>%s</strong></p>%s", escape(c.Verdict), c.shown().HTML(), escape(c.Advice), c.Brief().HTML())
	for i, n := range c.notes() {
		if len(n.items) == 0 {
			continue
		}
		open := ""
		if i == 0 {
			open = " open"
		}
		fmt.Fprintf(&b, "<details%s><summary>%s</summary><ul>", open, n.title)
		for _, item := range n.items {
			fmt.Fprintf(&b, "<li>%s</li>", escape(item))
		}
		b.WriteString("</ul></details>")
	}
	return b.String()
}
