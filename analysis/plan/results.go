package plan

import (
	"fmt"
	"html"
	"math"
	"slices"
	"strings"

	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/internal/text"
)

func inCurrency(title, currency string) string {
	if currency == "" {
		return title
	}
	return title + " (" + text.Clean(currency) + ")"
}

func (r *Result) title(title string) string {
	if r.Synthetic {
		return "SYNTHETIC job. " + title
	}
	return title
}

// spelt gives a span as "5.2 (4.1 to 6.9)".
func spelt(s table.Maybe[Span], number func(float64) string) table.Maybe[string] {
	if !s.Known {
		return table.Unknown[string](s.Reason)
	}
	if low, high := number(s.Value.Low), number(s.Value.High); low != high {
		return table.Known(fmt.Sprintf("%s (%s to %s)", number(s.Value.Expected), low, high))
	}
	return table.Known(number(s.Value.Expected))
}

// rough gives three digits at most, which is more than any estimate deserves: 12.3k, 4.56M.
func rough(v float64) string {
	for i, suffix := range []string{"T", "B", "M", "k"} {
		if unit := math.Pow10(12 - 3*i); v >= 10_000 && v >= unit {
			return text.Number(v/unit) + suffix
		}
	}
	return text.Number(v)
}

func (b Bytes) String() string {
	gib := func(v float64) string { return text.Number(v / (1 << 30)) }
	return spelt(table.Known(Span{float64(b.Low), float64(b.Expected), float64(b.High)}), gib).Value + " GiB"
}

func (p MemoryParts) String() string {
	size := func(n int64) string { return text.Bytes(float64(n)) }
	return fmt.Sprintf("weights %s, gradients %s, optimizer state %s, activations %s, the rest %s",
		size(p.Weights), size(p.Gradients), size(p.Optimizer), size(p.Activations), size(p.Other))
}

func (d Dates) String() string {
	if d.Low == d.High {
		return d.Expected
	}
	return fmt.Sprintf("%s (%s to %s)", d.Expected, d.Low, d.High)
}

func (e Estimate) remark() string {
	switch {
	case !e.Fits:
		return "does not fit"
	case !e.Safe:
		return "may not fit"
	case e.MeetsGoal.Known && !e.MeetsGoal.Value:
		return "misses goal"
	}
	return ""
}

const bestTitle = "The best layout on each type of device"

func bestTable(title, currency string) *table.Table {
	return table.New(title,
		table.Column{Name: "device"},
		table.Column{Name: "devices", Unit: table.Count, NoSum: true},
		table.Column{Name: "layout"},
		table.Column{Name: "step"},
		table.Column{Name: "memory", Help: "The peak of the fullest rank."},
		table.Column{Name: "cost", Title: inCurrency("Cost", currency)},
		table.Column{Name: "finish"},
		table.Column{Name: "break_even", Title: "Break-even price", Help: "The price of one device for an hour at which the work costs the same as on the cheapest other type."},
		table.Column{Name: "notes"},
	)
}

func hourly(price table.Maybe[float64]) table.Maybe[string] {
	return table.Maybe[string]{Value: fmt.Sprintf("%.2f", price.Value), Known: price.Known, Reason: price.Reason}
}

// Table returns each device type's best layout, with its ranges in words. It
// leaves out the columns that wait for an input. Best has the same as numbers.
func (r *Result) Table() *table.Table {
	t := bestTable(r.title(bestTitle), r.Currency)
	for _, c := range r.Best {
		note := c.remark()
		if c.Recommended {
			note = "RECOMMENDED"
		} else if c.TooClose {
			note = "too close to call"
		}
		t.Add(c.Device, c.Devices, fmt.Sprint(c.Layout), c.Step.String(), c.Memory.String(), spelt(c.Cost, rough), c.Finish, hourly(c.BreakEven), note)
	}
	return withoutBlanks(t)
}

// withoutBlanks drops the columns that say nothing in any row.
func withoutBlanks(t *table.Table) *table.Table {
	var names []string
	for _, c := range t.Columns() {
		if t.Filter(func(r table.Row) bool { return r.Text(c.Name) != "" }).Len() > 0 {
			names = append(names, c.Name)
		}
	}
	return t.Select(names...)
}

func layoutColumns() []table.Column {
	size := func(name, title, help string) table.Column {
		return table.Column{Name: name, Title: title, Unit: table.Count, NoSum: true, Help: help}
	}
	bytes := func(name, title, help string) table.Column {
		return table.Column{Name: name, Title: title, Unit: table.Bytes, NoSum: true, Help: help}
	}
	return slices.Concat([]table.Column{
		{Name: "device"}, size("devices", "", ""), size("tp", "tp", ""), size("cp", "cp", ""), size("pp", "pp", ""),
		size("virtual_stages", "", "The chunks of the model on each pipeline rank."), size("ep", "ep", ""), size("dp", "dp", ""),
		size("micro_batch", "Microbatch", "In sequences."), size("global_batch", "", "In sequences."),
		size("zero", "ZeRO", "Shards over the replicas: 1 the optimizer's state, 2 the gradients too, 3 the weights too."),
		{Name: "recompute", Help: "The layers that run forward again in the backward pass."},
	}, stepColumns(), []table.Column{
		bytes("memory_low", "Memory, low", ""), bytes("memory", "Memory, expected", "The peak of the fullest rank."), bytes("memory_high", "Memory, high", ""),
		bytes("device_memory", "", ""),
		{Name: "fits", Help: "Whether the expected memory fits the device."},
		{Name: "safe", Help: "Whether the high end fits too, with room for the driver. Only such a layout is recommended."},
		bytes("weights", "", ""), bytes("gradients", "", ""), bytes("optimizer", "Optimizer state", ""), bytes("activations", "", ""),
		bytes("other", "Other memory", "Logits, temporary tensors and buffers."),
	})
}

func (e Estimate) cells() []any {
	p := e.Parts
	return []any{
		e.Device, e.Devices, e.TP, e.CP, e.PP, e.VirtualStages, e.EP, e.DP, e.MicroBatch, e.GlobalBatch, e.ZeRO, string(e.Recompute),
		e.Step.Low, e.Step.Expected, e.Step.High, e.Memory.Low, e.Memory.Expected, e.Memory.High, e.DeviceMemory, e.Fits, e.Safe,
		p.Weights, p.Gradients, p.Optimizer, p.Activations, p.Other,
	}
}

// LayoutTable returns one row for each of Layouts, with every figure as a number.
func (r *Result) LayoutTable() *table.Table {
	t := table.New(r.title("Layouts"), append(layoutColumns(),
		table.Column{Name: "mfu", Title: "MFU", Unit: table.Share},
		table.Column{Name: "days", Unit: table.Number},
		table.Column{Name: "cost", Title: inCurrency("Cost", r.Currency), Unit: table.Number},
	)...)
	for _, e := range r.Layouts {
		t.Add(append(e.cells(), e.MFU, spanCells(e.Days)[1], spanCells(e.Cost)[1])...)
	}
	return t
}

// rows returns the layouts in few enough columns for a screen.
func (r *Result) rows(title string, layouts []Estimate) *table.Table {
	t := table.New(r.title(title),
		table.Column{Name: "device"}, table.Column{Name: "devices", Unit: table.Count, NoSum: true}, table.Column{Name: "layout"},
		table.Column{Name: "step"}, table.Column{Name: "mfu", Title: "MFU", Unit: table.Share}, table.Column{Name: "memory"},
		table.Column{Name: "cost", Title: inCurrency("Cost", r.Currency)}, table.Column{Name: "notes"},
	)
	for _, e := range layouts {
		t.Add(e.Device, e.Devices, fmt.Sprint(e.Layout), e.Step.String(), e.MFU, e.Memory.String(), spelt(e.Cost, rough), e.remark())
	}
	return withoutBlanks(t)
}

// tables returns what a screen shows: the short table, and the runners-up on the best type of device.
func (r *Result) tables() []*table.Table {
	if len(r.Best) == 0 {
		if len(r.Layouts) == 0 {
			return nil
		}
		return []*table.Table{r.rows("The layouts given", r.Layouts)}
	}
	const runnersUp = 4
	next := slices.DeleteFunc(slices.Clone(r.Layouts), func(e Estimate) bool { return e.Device != r.Best[0].Device || e.Layout == r.Best[0].Layout })
	if len(next) == 0 {
		return []*table.Table{r.Table()}
	}
	others := r.rows("The next best on that type", next[:min(len(next), runnersUp)])
	others.Title = strings.Replace(others.Title, "that type", text.Clean(r.Best[0].Device), 1)
	return []*table.Table{r.Table(), others}
}

func (r *Result) subject() string {
	subject := fmt.Sprintf("A %s model of %s parameters", text.Clean(r.Model.Name), rough(float64(r.Parameters)))
	if len(r.Best) > 0 {
		subject += fmt.Sprintf(", at %s of %s a step", text.Plural(r.Best[0].GlobalBatch, "sequence"), text.Plural(r.Best[0].Sequence, "token"))
	}
	return strings.Join(strings.Fields(subject), " ") + "."
}

// details returns the memory and settings of each layout in contention.
func (r *Result) details() (all []notes) {
	for i, c := range r.Best {
		if c.Megatron == "" || i > 0 && !c.TooClose {
			continue
		}
		title := fmt.Sprintf("On %s x %s", text.Integer(int64(c.Devices)), text.Clean(c.Device))
		all = append(all, notes{title, append([]string{"Fullest rank: " + c.Parts.String()}, settingLines(c.Megatron, c.Torchtitan)...)})
	}
	return all
}

func (r *Result) notes() []notes {
	return []notes{{"Cautions", r.Cautions}, {"Assumptions", r.Assumptions}}
}

// String returns the verdict, the tables, the settings to paste, and what they rest on.
func (r *Result) String() string {
	lines := text.Wrap("", r.subject()+" "+text.Clean(r.Verdict), 100)
	for _, t := range r.tables() {
		lines = append(lines, "", t.Text(t.Len()))
	}
	return strings.Join(slices.Concat(lines, pasted(r.details()), listed(r.notes())), "\n")
}

// HTML returns the same as String, for a notebook.
func (r *Result) HTML() string {
	var b strings.Builder
	fmt.Fprintf(&b, "<p>%s <strong>%s</strong></p>", escape(r.subject()), escape(r.Verdict))
	for _, t := range r.tables() {
		b.WriteString(t.HTML())
	}
	details := r.details()
	b.WriteString(folded(append(details, r.notes()...), len(details)+1))
	return b.String()
}

func escape(s string) string { return html.EscapeString(text.Clean(s)) }

func settingLines(megatron, torchtitan string) []string {
	return []string{"Megatron-LM: " + megatron, "torchtitan 0.2: " + torchtitan}
}

// pasted returns notes as lines that are not wrapped, so that they can be pasted.
func pasted(all []notes) (lines []string) {
	for _, n := range all {
		lines = append(lines, "", n.title, "  "+strings.Join(n.items, "\n  "))
	}
	return lines
}

// listed returns notes as lines for a terminal.
func listed(all []notes) (lines []string) {
	for _, n := range all {
		if len(n.items) > 0 {
			lines = append(lines, "", n.title)
		}
		for _, item := range n.items {
			lines = append(lines, text.Wrap("- ", text.Clean(item), 100)...)
		}
	}
	return lines
}

// folded returns notes as HTML lists that fold, of which the first few are open.
func folded(all []notes, open int) string {
	var b strings.Builder
	for i, n := range all {
		if len(n.items) == 0 {
			continue
		}
		fmt.Fprintf(&b, "<details%s><summary>%s</summary><ul>", map[bool]string{true: " open"}[i < open], escape(n.title))
		for _, item := range n.items {
			fmt.Fprintf(&b, "<li>%s</li>", escape(item))
		}
		b.WriteString("</ul></details>")
	}
	return b.String()
}
