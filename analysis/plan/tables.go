package plan

import (
	"fmt"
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

func (c *Capacity) money(title string) string { return inCurrency(title, c.Inputs.Currency) }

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
	batchColumn      = table.Column{Name: "batch", Title: "Batch over measured", Unit: table.Number, Help: "The global batch over the measured one: 1 when it is held fixed."}
	speedColumn      = table.Column{Name: "speed", Title: "Throughput over measured", Unit: table.Number, Help: "Expected tokens or samples a second, over the measured number."}
	flagsColumn      = table.Column{Name: "cautions", Help: "A scenario that may not fit is never recommended."}
	memoryColumn     = table.Column{Name: "memory", Title: "Memory, expected", Unit: table.Bytes, NoSum: true, Help: "The peak of the fullest rank."}
	memoryHighColumn = table.Column{Name: "memory_high", Title: "Memory, high", Unit: table.Bytes, NoSum: true, Help: "This must fit, with room for the driver."}
	layoutColumn     = table.Column{Name: "layout", Help: "The layout of one replica."}
)

func (p *Projection) memoryCells() []any {
	if !p.Memory.Known {
		return []any{table.Unknown[int64](p.Memory.Reason), table.Unknown[int64](p.Memory.Reason)}
	}
	return []any{p.Memory.Value.Expected, p.Memory.Value.High}
}

// ScenarioTable returns one row for each scenario.
func (c *Capacity) ScenarioTable() *table.Table {
	columns := []table.Column{
		{Name: "scenario", Help: "What differs from the job as measured."},
		{Name: "recommended", Help: "Whether it is the one that the note recommends."},
		{Name: "kind", Help: "A what-if shows what a change would be worth, and cannot simply be chosen. A device is sized for the goal, once there is one."},
		{Name: "device"},
		layoutColumn,
		{Name: "replicas", Unit: table.Count, NoSum: true},
		{Name: "devices", Unit: table.Count, NoSum: true},
		{Name: "nodes", Unit: table.Count, NoSum: true, Help: "Every device in them is paid for, unless the job is smaller than one."},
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
		flagsColumn, memoryColumn, memoryHighColumn,
		table.Column{Name: "break_even", Title: "Break-even price", Unit: table.Number, Help: "The price of one device for an hour at which the work costs the same as on the cheapest other device."},
		table.Column{Name: "too_close", Title: "Too close to call", Help: "Whether it is a rival to the cheapest scenario, with a range of cost that mostly overlaps."},
	)
	t := table.New(c.title("Scenarios"), columns...)
	for _, s := range c.Scenarios {
		p, step := s.Projection, s.Projection.Projected.Step
		cells := []any{
			s.Name, s.Recommended, string(s.Kind), p.To.Device, p.Replica(), p.To.DP, s.Devices, s.Nodes, p.Batch,
			step.Low, step.Expected, step.High, s.Speed.Expected,
		}
		cells = append(append(cells, spanCells(s.Days)...), spanCells(s.Cost)...)
		cells = append(append(cells, s.MeetsGoal, strings.Join(p.Flags(), "; ")), p.memoryCells()...)
		t.Add(append(cells, s.BreakEven, s.TooClose)...)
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
		table.Column{Name: "considered", Help: "Whether a goal may choose it. It must be sure to fit, unless no size is."},
		table.Column{Name: "may_not_fit"},
		flagsColumn, layoutColumn, memoryColumn, memoryHighColumn,
		table.Column{Name: "megatron", Title: "Megatron-LM"}, table.Column{Name: "torchtitan", Title: "torchtitan"},
	)
	t := table.New(c.title("The projected step time at each size"), columns...)
	for i, s := range c.Sizes {
		step, batch := s.Projected.Step, "fixed"
		if s.GrowBatch {
			batch = "grows"
		}
		cells := []any{
			i + 1, s.To.Device, batch, s.To.DP, s.To.World, s.Batch, step.Low, step.Expected, step.High, s.Throughput(), s.Speed().Low,
			s.LostShare(), s.Base, s.Considered, s.MayNotFit, strings.Join(s.Flags(), "; "), s.Replica(),
		}
		t.Add(append(append(cells, s.memoryCells()...), s.Megatron, s.Torchtitan)...)
	}
	return t
}

// LayoutTable returns one row for each of Layouts, with its memory.
func (c *Capacity) LayoutTable() *table.Table {
	t := table.New(c.title("The measured layout, and the best at each size"), append(layoutColumns(), speedColumn)...)
	for _, p := range c.Layouts {
		e := Estimate{Layout: p.Layout.Value, Step: p.Projected.Step, Memory: p.Memory.Value, Parts: p.MemoryParts.Value, Fits: true, Safe: true}
		e.DeviceMemory = c.Devices[slices.IndexFunc(c.Devices, func(o Offer) bool { return o.Device == e.Device })].Memory
		t.Add(append(e.cells(), p.Throughput())...)
	}
	t.Note = "The first row is the job as measured. The global batch is held fixed, and layouts that may not fit are left out."
	if t.Len() == 0 {
		t.Note = "Layouts are not searched: " + c.Scenarios[0].Projection.Layout.Reason + "."
	}
	return t
}

// BestTable returns the best scenario on each featured device, with its ranges in words. It leaves out the columns that wait for an input.
func (c *Capacity) BestTable() *table.Table {
	t := bestTable(c.title(bestTitle), c.Inputs.Currency)
	for _, o := range c.Devices {
		for _, s := range c.Scenarios {
			p := s.Projection
			if !s.BestOnDevice || p.To.Device != o.Device || !o.Featured {
				continue
			}
			layout := p.To.Sizes.String()
			if p.Layout.Known {
				layout = p.Layout.Value.String()
			}
			t.Add(o.Device, s.Devices, layout, p.Projected.Step.String(), p.Memory, spelt(s.Cost, rough), s.Finish, hourly(s.BreakEven), s.remarks())
		}
	}
	return withoutBlanks(t)
}

func (s Scenario) remarks() string {
	remarks := s.Projection.Flags()
	switch {
	case s.MeetsGoal.Known && !s.MeetsGoal.Value:
		remarks = append([]string{"misses goal"}, remarks...)
	case s.Recommended:
		remarks = append([]string{"RECOMMENDED"}, remarks...)
	case s.TooClose:
		remarks = append([]string{"too close to call"}, remarks...)
	}
	return strings.NewReplacer(" times the measured", "x", "needs ", "").Replace(strings.Join(remarks, "; "))
}

// settings returns the recommended scenario's, if it changes the layout.
func (c *Capacity) settings() (all []notes) {
	for _, s := range c.Scenarios {
		if s.Recommended && s.Megatron != "" && s.Megatron+s.Torchtitan != c.Scenarios[0].Megatron+c.Scenarios[0].Torchtitan {
			all = append(all, notes{"The recommended settings", settingLines(s.Megatron, s.Torchtitan)})
		}
	}
	return all
}

// inBrief reports whether a page has room for a scenario: of the many devices, only the featured ones.
func (c *Capacity) inBrief(s Scenario) bool {
	if !s.Sized || s.Recommended || s.TooClose {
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
		t.Add(append(cells, s.remarks())...)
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

// String returns the plan, each device's best, the scenarios and what they rest on.
func (c *Capacity) String() string {
	lines := append(text.Wrap("", c.Verdict, 100), "", c.shown().String(), "", c.BestTable().Text(len(c.Devices)), "")
	lines = append(append(lines, text.Wrap("", c.Advice, 100)...), pasted(c.settings())...)
	lines = append(lines, "", c.Brief().Text(len(c.Scenarios)))
	return strings.Join(append(lines, listed(c.notes())...), "\n")
}

// HTML returns the same as String, for a notebook.
func (c *Capacity) HTML() string {
	return fmt.Sprintf("<p><strong>%s</strong></p>%s%s<p><strong>%s</strong></p>%s%s%s",
		escape(c.Verdict), c.shown().HTML(), c.BestTable().HTML(), escape(c.Advice), folded(c.settings(), 1), c.Brief().HTML(), folded(c.notes(), 1))
}
