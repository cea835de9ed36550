package bounds

import (
	"cmp"
	"maps"
	"slices"

	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/analysis/trace"
	"github.com/rankbook/rankbook/internal/measured"
	"github.com/rankbook/rankbook/internal/parallel"
)

// grouping is one way to divide a step among the user's own terms.
type grouping struct {
	title  string
	column table.Column
	of     func(*Rank) Groups
	rest   string   // the name for what is in no group
	absent string   // why there might be no groups
	order  []string // of the rows; by time if nil
	nested bool
}

func (res *Result) groupTable(g grouping, ranks []int) *table.Table {
	columns := slices.Concat([]table.Column{
		g.column,
		{Name: "per_step", Unit: table.Duration, Help: "Its computing and exposed communication in one step."},
		{Name: "share", Title: "Share of step", Unit: table.Share, Help: "Per step, over the same ranks' step time."},
	}, boundColumns[:5])
	if g.nested {
		for i := range columns {
			columns[i].NoSum = true
		}
		columns = append(columns, table.Column{Name: "own", Unit: table.Duration, Help: "The part of per step that no range nested in it has."})
	}
	t, step := table.New(g.title, columns...), float64(res.StepOf(ranks))
	names, sum, note := res.addUpGroups(g, ranks)
	for _, name := range names {
		b := sum[name].Bounds
		total := b.Total()
		cells := []any{cmp.Or(name, g.rest), total, float64(total) / step, b.MMA, b.GP, b.Memory, b.Unknown, b.Communication}
		if g.nested {
			cells = append(cells, min(total, sum[name].Own))
		}
		t.Add(cells...)
	}
	t.Note = note
	return t
}

// addUpGroups returns the groups' names in order, their times in one step, and what a reader must know.
func (res *Result) addUpGroups(g grouping, ranks []int) (names []string, sum Groups, note string) {
	judged := res.Of(ranks)
	sum = Groups{}
	weights := Weights(judged)
	for n, groups := range parallel.Map(len(judged), func(n int) Groups { return g.of(judged[n]) }) {
		for name, group := range groups {
			sum.Add(name, Group{weights[n].ofBounds(group.Bounds), weights[n].Of(group.Own)})
		}
	}
	if _, rest := sum[""]; len(sum) == 0 || len(sum) == 1 && rest {
		return nil, nil, g.absent
	}
	names = slices.SortedFunc(maps.Keys(sum), func(a, b string) int {
		return cmp.Or(slices.Index(g.order, a)-slices.Index(g.order, b), cmp.Compare(sum[b].Bounds.Total(), sum[a].Bounds.Total()), cmp.Compare(a, b))
	})
	return names, sum, SummaryNote(judged)
}

// Phases divides a step of the given ranks, or of all, into forward, backward,
// recomputation and optimizer, each by bound.
func (res *Result) Phases(ranks ...int) *table.Table { return res.groupTable(byPhase(), ranks) }

// PhaseList returns what Phases shows, and its note.
func (res *Result) PhaseList(ranks []int) (phases []measured.Phase, note string) {
	g := byPhase()
	names, sum, note := res.addUpGroups(g, ranks)
	for _, name := range names {
		phases = append(phases, measured.Phase{Name: cmp.Or(name, g.rest), Bounds: sum[name].Bounds})
	}
	return phases, note
}

func byPhase() grouping {
	return grouping{
		title: "One step by phase", column: table.Column{Name: "phase", Help: "The part of the step that launched the work."},
		of: (*Rank).ByPhase, rest: trace.UnknownPhase.String(),
		order:  []string{trace.Forward.String(), trace.Recompute.String(), trace.Backward.String(), trace.Optimizer.String(), ""},
		absent: "The capture does not show which phase launched each kernel.",
	}
}

// Annotations gives the time and bounds in one step under each named host
// range, such as those of torch.profiler.record_function. A range includes those nested in it.
func (res *Result) Annotations(ranks ...int) *table.Table {
	return res.groupTable(grouping{
		title: "One step by annotation", column: table.Column{Name: "annotation", Unit: table.Name, Help: "A named range around the launch."},
		of: (*Rank).ByAnnotation, rest: "(outside all annotations)", nested: true,
		absent: "No work was launched inside a named range; torch.profiler.record_function makes one.",
	}, ranks)
}

// SourceLines divides a step by the place in the user's Python that launched the work.
func (res *Result) SourceLines(ranks ...int) *table.Table {
	return res.groupTable(grouping{
		title: "One step by source line", column: table.Column{Name: "source", Help: "The innermost frame of the user's code at the launch."},
		of: (*Rank).BySource, rest: "(no stack)",
		absent: "The capture has no Python stacks; with_stack=True records them, and slows the host.",
	}, ranks)
}

// FSDPGathers gives each module's parameter gathers in one step, with the most exposed first.
func (res *Result) FSDPGathers(ranks ...int) *table.Table {
	t := table.New("FSDP gathers by module",
		table.Column{Name: "module"},
		table.Column{Name: "calls", Unit: table.Number, Help: "All-gathers in one step on one rank."},
		table.Column{Name: "per_step", Unit: table.Duration, Help: "Their duration in one step."},
		table.Column{Name: "exposed", Unit: table.Duration, Help: "The part of that in which nothing computes."},
		table.Column{Name: "share", Title: "Share of step", Unit: table.Share, Help: "Exposed, over the same ranks' step time."},
	)
	judged, sum := res.Of(ranks), map[string]Gather{}
	weights, step := Weights(judged), float64(res.StepOf(ranks))
	for n, gathers := range parallel.Map(len(judged), func(n int) map[string]Gather { return judged[n].FSDPGathers() }) {
		for module, g := range gathers {
			s, w := sum[module], weights[n]
			sum[module] = Gather{Calls: s.Calls + g.Calls*float64(w), Time: s.Time + w.Of(g.Time), Exposed: s.Exposed + w.Of(g.Exposed)}
		}
	}
	for _, module := range slices.SortedFunc(maps.Keys(sum), func(a, b string) int {
		return cmp.Or(cmp.Compare(sum[b].Exposed, sum[a].Exposed), cmp.Compare(a, b))
	}) {
		g := sum[module]
		t.Add(cmp.Or(module, "(root or unnamed)"), g.Calls, g.Time, g.Exposed,
			float64(g.Exposed)/step)
	}
	if t.Len() == 0 {
		t.Note = "No all-gather was launched by FSDP."
	}
	return t
}
