package relation

import (
	"context"
	"math"
	"sync"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/internal/match"
	"github.com/rankbook/rankbook/analysis/internal/results"
	"github.com/rankbook/rankbook/analysis/internal/stage/bounds"
	"github.com/rankbook/rankbook/analysis/internal/stage/modules"
	"github.com/rankbook/rankbook/analysis/internal/timeline"
	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/analysis/trace"
	"github.com/rankbook/rankbook/internal/text"
)

// device is one rank's events with what the stages found out about each.
type device struct {
	*timeline.Rank
	place   int
	judged  *bounds.Rank
	matched *match.Result
	outline func() *modules.Outline
}

// Events returns the relation with a row for each device event.
func Events(job *results.Job) Named {
	fields := eventFields()
	return Named{Name: "events", Columns: columnsOf(fields), Open: func(context.Context) (*Relation, error) {
		var ranks []*device
		var summarised []int
		for n, r := range job.Steps.Ranks {
			ranks = append(ranks, &device{r, n, job.Bounds.Ranks[n], job.Comm.Matched,
				sync.OnceValue(func() *modules.Outline { return modules.NewOutline(r.Rank) })})
			if r.SummaryOnly() {
				summarised = append(summarised, r.ID)
			}
		}
		events := overRanks(fields, ranks, func(d *device) int { return d.Events.Len() })
		how := ranks[0].Format.HowTo
		events.Remedies = map[string]string{
			"module": how.Stacks, "module_path": how.Stacks, "source": how.Stacks, "operator": how.Operators, "flops": how.Shapes,
		}
		if len(summarised) > 0 {
			events.Note = "No kernels were recorded on " + text.Ranks(summarised) + "."
		}
		return events, nil
	}}
}

func eventFields() []field[*device] {
	return []field[*device]{
		{table.Column{Name: "rank", Unit: table.Index}, func(d *device, _ int) any { return int64(d.ID) }},
		{table.Column{Name: "step", Unit: table.Index, Help: "The step that launched it; -1 is before the first."},
			func(d *device, i int) any { return int64(d.Windows[d.WindowOf(i)].Number) }},
		{table.Column{Name: "name", Unit: table.Name}, func(d *device, i int) any { return d.Name(i) }},
		{table.Column{Name: "kind", Help: "compute, memset, copy or communication."}, func(d *device, i int) any { return d.Events.Kind[i].String() }},
		{table.Column{Name: "start_ns", Unit: table.Index, Help: "On the rank's own clock; clock_offsets aligns the ranks."},
			func(d *device, i int) any { return int64(d.Events.Start[i]) }},
		{table.Column{Name: "duration", Unit: table.Duration, Help: "Events on different streams may overlap."},
			func(d *device, i int) any { return int64(d.Events.Dur[i]) }},
		{table.Column{Name: "stream", Unit: table.Index}, func(d *device, i int) any { return int64(d.Events.Stream[i]) }},
		{table.Column{Name: "operator", Unit: table.Name, Help: "The operator that it ran for."}, (*device).operator},
		{table.Column{Name: "shapes", Unit: table.Name, Help: "That operator's tensor inputs, as in the table operators."}, func(d *device, i int) any {
			if v := d.judged.Of(i); v != nil {
				return v.Shapes
			}
			return nil
		}},
		{table.Column{Name: "module", Help: "The innermost nn.Module around its launch. A backward pass has none: see module_path."}, func(d *device, i int) any { return d.scope(i, capture.ModuleSpan) }},
		{table.Column{Name: "module_path", Help: "The row of the table modules that it counts towards, the backward pass included."}, func(d *device, i int) any {
			path := d.outline().PathOfEvent(i)
			return when(path != "", path)
		}},
		{table.Column{Name: "annotation", Help: "The innermost named host range around its launch."},
			func(d *device, i int) any { return d.scope(i, capture.AnnotationSpan) }},
		{table.Column{Name: "source", Help: "The line of Python that launched it."}, func(d *device, i int) any {
			if s := d.Events.Source[i]; s != capture.None {
				return d.Names[s]
			}
			return nil
		}},
		{table.Column{Name: "launch_ns", Unit: table.Index, Help: "When the host launched it, on the clock of the table host."},
			func(d *device, i int) any {
				return when(d.Events.Flags[i]&capture.Launched != 0, int64(d.Events.Launch[i]))
			}},
		{table.Column{Name: "phase", Help: "forward, backward, recompute, optimizer or unknown."}, func(d *device, i int) any { return d.Events.Phase[i].String() }},
		{table.Column{Name: "bound", Help: "mma, gp, memory, unknown or communication; null for a copy."},
			func(d *device, i int) any { return when(d.Events.Kind[i] != trace.Copy, d.judged.Bound(i).String()) }},
		{table.Column{Name: "flops", Unit: table.Flops, Help: "Its operator's arithmetic. Of a call's kernels one has it all and the rest 0, so sums are right."}, (*device).flops},
		{table.Column{Name: "bytes", Unit: table.Bytes, Help: "What its operator reads and writes, counted like flops; or what a copy moves, or a collective takes in."}, (*device).bytes},
		{table.Column{Name: "collective", Help: "Such as all_reduce or send; null unless it communicates."}, func(d *device, i int) any {
			return when(d.Events.Kind[i] == trace.Communication, d.collective(i).String())
		}},
		{table.Column{Name: "dimension", Help: "tp, cp, dp, ep, pp, mc2 or other; null unless it communicates."}, func(d *device, i int) any {
			if op := d.operation(i); op != nil {
				return op.Dimension.String()
			}
			return nil
		}},
		{table.Column{Name: "wait", Unit: table.Duration, Help: "Its duration less the shortest among the members recorded; null if no other member was."}, func(d *device, i int) any {
			if op := d.operation(i); op != nil && op.WaitKnown() {
				return int64(d.Events.Dur[i] - op.Transfer)
			}
			return nil
		}},
	}
}

// operator prefers the one that the event's time counts towards, which may lie around the innermost.
func (d *device) operator(i int) any {
	if v := d.judged.Of(i); v != nil && v.Name != d.Name(i) {
		return v.Name
	}
	if op := d.Op(i); op != nil {
		return op.Name
	}
	return nil
}

func (d *device) scope(i int, kind capture.SpanKind) any {
	if s := d.Innermost(d.Events.Scope[i], kind); s != capture.None {
		return d.Scopes[s].Name
	}
	return nil
}

func (d *device) collective(i int) trace.Collective {
	if comm := d.Comm(i); comm != nil {
		return comm.Collective
	}
	return trace.UnknownCollective
}

// operation returns the matched operation of an event that communicates, or nil.
func (d *device) operation(i int) *match.Op {
	if d.Events.Kind[i] != trace.Communication {
		return nil
	}
	if n, ok := d.matched.OpAt(d.place, i); ok {
		return &d.matched.Ops[n]
	}
	return nil
}

// flops and bytes give a call's work to the one kernel that counts the call.
func (d *device) flops(i int) any {
	if v := d.judged.Of(i); v != nil && v.Work.Known() {
		// Whole numbers would overflow in a sum over a large job, and divide without a remainder.
		if d.judged.Counts(i) {
			return v.Work.Flops()
		}
		return 0.0
	}
	return nil
}

func (d *device) bytes(i int) any {
	if v := d.judged.Of(i); v != nil && v.Work.Bytes > 0 {
		if d.judged.Counts(i) {
			return int64(math.Round(v.Work.Bytes))
		}
		return int64(0)
	}
	if op := d.operation(i); op != nil {
		if comm := d.Comm(i); comm != nil && comm.In != capture.None {
			return comm.In
		}
		return when(op.Bytes != capture.None, op.Bytes)
	}
	if n := d.Events.Detail[i]; n != capture.None && d.Events.Kind[i] != trace.Compute {
		moved := d.Details.At(n).Bytes
		return when(moved > 0, moved)
	}
	return nil
}
