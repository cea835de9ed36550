package profiletime

import (
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/analysis/trace"
	"github.com/rankbook/rankbook/internal/text"
)

// Level says what the rows of a table stand for.
type Level string

// The levels.
const (
	ByRank Level = "rank" // each rank, over the whole capture
	ByStep Level = "step" // each step of each rank
	ByNode Level = "node" // each node of the rank tree: one step, as the mean over its ranks
)

const (
	noCommunication = "The capture holds no communication."
	perStepNote     = "Times are for one step, as the mean over ranks and usual steps."
)

// rows returns the columns that name a level's rows, its note, and the rows.
func (m *Model) rows(level Level) ([]table.Column, string, iter.Seq2[[]any, *Profile]) {
	rank := table.Column{Name: "rank", Unit: table.Index}
	switch level {
	case ByRank:
		return []table.Column{rank}, "Times cover the whole capture.", func(yield func([]any, *Profile) bool) {
			for i := range m.Ranks {
				if !yield([]any{m.Ranks[i].ID}, &m.Ranks[i].Capture) {
					return
				}
			}
		}
	case ByStep:
		step := table.Column{Name: "step", Unit: table.Index, Help: "The step's number; -1 is work from before the first recorded step."}
		return []table.Column{rank, step}, "", func(yield func([]any, *Profile) bool) {
			for _, r := range m.Ranks {
				for i := range r.Steps {
					if !yield([]any{r.ID, r.Steps[i].Number}, &r.Steps[i].Profile) {
						return
					}
				}
			}
		}
	case ByNode:
		columns := []table.Column{{Name: "node", Help: "The node's path from the root."}, {Name: "category", Help: "Its level in the rank tree."}}
		return columns, perStepNote, func(yield func([]any, *Profile) bool) {
			for _, n := range m.tree.Nodes() {
				if p := m.Mean(n.Present); !yield([]any{n.Path, string(n.Category)}, &p) {
					return
				}
			}
		}
	}
	return nil, "There is no level " + string(level) + "; choose rank, step or node.", func(func([]any, *Profile) bool) {}
}

var costColumns = []table.Column{
	{Name: "dimension", Help: "The kind of parallelism that the operations serve."},
	{Name: "operations", Unit: table.Count},
	{Name: "total", Unit: table.Duration, Help: "The sum of the operations' durations."},
	{Name: "wait", Unit: table.Duration, Help: "The part of the total spent waiting for the last member to arrive."},
	{Name: "overlap", Unit: table.Duration, Help: "The part of the total that is hidden under computing."},
	{Name: "exposed_transfer", Unit: table.Duration, Help: "The total less overlap and exposed wait. It includes any waiting that is unknown."},
	{Name: "exposed_wait", Unit: table.Duration, Help: "The waiting that no computing hides."},
	{Name: "blocking", Unit: table.Duration, Help: "The dimension's part of the rank's exposed communication. Operations that run at once share that time."},
	{Name: "wait_is_lower_bound", Help: "Whether some members or operations were not matched, so that the true wait may be longer."},
}

func costCells(c Cost, before []any) []any {
	return append(slices.Clip(before), c.Dimension, c.Operations, c.Total, c.Wait, c.Overlap, c.ExposedTransfer, c.ExposedWait, c.Blocking, c.WaitIsLowerBound)
}

func (m *Model) noted(t *table.Table, note string) *table.Table {
	if t.Note = note; len(m.Collectives) == 0 && len(m.PerStep.Costs) == 0 {
		t.Note = noCommunication
	}
	return t
}

// Table returns each dimension's cost in one step of one rank.
func (m *Model) Table() *table.Table {
	t := table.New("Communication by dimension", costColumns...)
	var exposed, blocking time.Duration
	for _, c := range m.PerStep.Costs {
		t.Add(costCells(c, nil)...)
		exposed, blocking = exposed+c.ExposedTransfer+c.ExposedWait.Value, blocking+c.Blocking
	}
	if exposed-blocking > blocking/20 {
		return m.noted(t, perStepNote+" Some operations run at once: the total counts each in full, and blocking counts that time once.")
	}
	return m.noted(t, perStepNote)
}

// CostsBy returns each dimension's cost for every rank, step or tree node.
func (m *Model) CostsBy(level Level) *table.Table {
	columns, note, rows := m.rows(level)
	t := table.New("Communication by "+string(level)+" and dimension", append(columns, costColumns...)...)
	for key, p := range rows {
		for _, c := range p.Costs {
			t.Add(costCells(c, key)...)
		}
	}
	return m.noted(t, note)
}

// Figures lists the figures that only one dimension has, for one step of one
// rank. Each is a time or a share, and has the other column empty.
func (m *Model) Figures() *table.Table {
	t := table.New("Figures of each dimension",
		table.Column{Name: "dimension"},
		table.Column{Name: "figure"},
		table.Column{Name: "time", Unit: table.Duration, NoSum: true},
		table.Column{Name: "share", Unit: table.Share},
		table.Column{Name: "upstream_name", Help: "The figure's name in MindSpeed's profile-time model."},
		table.Column{Name: "definition"},
	)
	for _, f := range figures {
		if _, ok := m.PerStep.Cost(f.dimension); !ok {
			continue
		}
		name := strings.ReplaceAll(f.name, "_", " ")
		if f.of == nil {
			t.Add(f.dimension, name, "", m.PerStep.DP.HiddenShare, f.upstream, f.help)
			continue
		}
		t.Add(f.dimension, name, *f.of(&m.PerStep), "", f.upstream, f.help)
		if f.name == "other_wait" {
			t.Add(f.dimension, "textbook bubble", "", m.Pipeline.BubbleShare, "", m.Pipeline.formula())
		}
	}
	return m.noted(t, perStepNote)
}

func (p Pipeline) formula() string {
	formula := "(stages - 1) / (microbatches x chunks + stages - 1)"
	if !p.BubbleShare.Known {
		return formula + "."
	}
	return formula + ", with stages " + text.Integer(int64(p.Stages)) + ", microbatches " +
		text.Integer(int64(p.Microbatches.Value)) + " and chunks " + text.Integer(int64(p.Chunks.Value)) + "."
}

// FiguresBy returns the figures that only one dimension has for every rank,
// step or tree node, in columns such as pp_start_bubble. A dimension that the
// job lacks has no columns.
func (m *Model) FiguresBy(level Level) *table.Table {
	columns, note, rows := m.rows(level)
	used := map[trace.Dimension]bool{}
	for _, r := range m.Ranks {
		for _, c := range r.Capture.Costs {
			used[c.Dimension] = true
		}
	}
	shown := slices.DeleteFunc(slices.Clone(figures), func(f figure) bool { return !used[f.dimension] })
	for _, f := range shown {
		c := table.Column{
			Name:  f.dimension.String() + "_" + f.name,
			Title: strings.ToUpper(f.dimension.String()) + " " + strings.ReplaceAll(f.name, "_", " "),
			Unit:  table.Duration, Help: f.help, NoSum: f.traits&isShortest != 0,
		}
		if f.of == nil {
			c.Unit = table.Share
		}
		columns = append(columns, c)
	}
	t := table.New("Figures of each dimension by "+string(level), columns...)
	for cells, p := range rows {
		if len(p.Costs) == 0 {
			continue
		}
		for _, f := range shown {
			switch _, ok := p.Cost(f.dimension); {
			case !ok:
				cells = append(cells, table.Unknown[float64]("no "+f.dimension.String()+" communication there"))
			case f.of == nil:
				cells = append(cells, p.DP.HiddenShare)
			default:
				cells = append(cells, *f.of(p))
			}
		}
		t.Add(cells...)
	}
	return m.noted(t, note)
}

// CollectivesTable returns Collectives as a table.
func (m *Model) CollectivesTable() *table.Table {
	t := table.New("Collectives",
		table.Column{Name: "group", Help: "The process group's description, or else its name."},
		table.Column{Name: "ranks", Help: "The members that are known."},
		table.Column{Name: "group_size", Unit: table.Count, NoSum: true},
		table.Column{Name: "dimension"},
		table.Column{Name: "kind"},
		table.Column{Name: "bytes", Title: "Size", Unit: table.Bytes, NoSum: true, Help: "Bytes going in on one member, in one operation."},
		table.Column{Name: "count", Unit: table.Count, Help: "Operations in the whole capture."},
		table.Column{Name: "total", Unit: table.Duration, Help: "Their time on one member, as the mean over those present."},
		table.Column{Name: "transfer", Unit: table.Duration, Help: "The sum over operations of the shortest member's duration."},
		table.Column{Name: "wait", Unit: table.Duration, Help: "The rest of the total: waiting for the last member."},
		table.Column{Name: "algorithm_bandwidth", Unit: table.ByteRate, Help: "The larger of the bytes in and out, over the transfer time."},
		table.Column{Name: "bus_bandwidth", Unit: table.ByteRate, Help: "The rate on each link: algorithm bandwidth times 2(n-1)/n for an all-reduce, and (n-1)/n for an all-gather, reduce-scatter or all-to-all."},
		table.Column{Name: "link", Help: "The slowest level of link that the group spans."},
		table.Column{Name: "peak_share", Title: "Share of peak", Unit: table.Share, Help: "Bus bandwidth over the link's peak."},
		table.Column{Name: "partial", Help: "Whether members are missing. The transfer may then include waiting, and the wait and bandwidths are lower bounds."},
	)
	for _, c := range m.Collectives {
		_, members, _ := strings.Cut(text.Ranks(c.Members), " ")
		t.Add(c.Group, table.Maybe[string]{Value: members, Known: len(c.Members) > 0, Reason: "the members were not recorded"},
			c.GroupSize, c.Dimension, c.Kind, c.Bytes, c.Count, c.Total, c.Transfer, c.Wait,
			c.AlgorithmBandwidth, c.BusBandwidth, c.Link, c.PeakShare, c.Partial)
	}
	return m.noted(t, "Counts and times cover the whole capture.")
}
