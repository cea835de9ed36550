package bounds

import (
	"time"

	"github.com/rankbook/rankbook/analysis/internal/stage/layout"
	"github.com/rankbook/rankbook/analysis/internal/stage/steps"
	"github.com/rankbook/rankbook/analysis/ranktree"
	"github.com/rankbook/rankbook/analysis/roofline"
	"github.com/rankbook/rankbook/analysis/table"
)

var boundColumns = []table.Column{
	{Name: "mma", Title: "Matrix", Unit: table.Duration, Help: "Computing that the matrix units limit."},
	{Name: "gp", Title: "Vector", Unit: table.Duration, Help: "Computing that the vector units limit."},
	{Name: "memory", Unit: table.Duration, Help: "Computing that memory bandwidth limits."},
	{Name: "unknown", Unit: table.Duration, Help: "Computing with no evidence for any bound."},
	{Name: "communication", Unit: table.Duration, Help: "Exposed communication: it runs and nothing computes."},
	{Name: "copy", Unit: table.Duration, Help: "Time in which only memory copies run."},
	{Name: "free", Unit: table.Duration, Help: "Time in which nothing runs on the device."},
	{Name: "total", Unit: table.Duration, Help: "The sum of the seven parts."},
}

func boundCells(b roofline.Breakdown, before ...any) []any {
	return append(before, b.MMA, b.GP, b.Memory, b.Unknown, b.Communication, b.Copy, b.Free, b.Total())
}

// Bounds returns each rank's time over the whole capture by what limits it:
// the measured bound breakdown.
func (res *Result) Bounds() *table.Table {
	t := table.New("Bounds by rank", append([]table.Column{{Name: "rank", Unit: table.Index}}, boundColumns...)...)
	t.Note = res.EvidenceNote()
	for _, r := range res.Ranks {
		t.Add(boundCells(r.Bounds, r.Timeline.ID)...)
	}
	return t
}

// StepBounds returns the same breakdown as Bounds for each rank and step.
func (res *Result) StepBounds() *table.Table {
	t := table.New("Bounds by rank and step", append(steps.ByStep(boundColumns), steps.UsualColumn)...)
	for _, r := range res.Ranks {
		for w, window := range r.Timeline.Windows {
			t.Add(append(boundCells(r.Windows[w].Bounds, r.Timeline.ID, window.Number, window.Complete), window.Usual)...)
		}
	}
	return t
}

// NodeBounds returns the same breakdown as Bounds for each node of the rank
// tree, as the mean over the ranks present below it.
func (res *Result) NodeBounds() *table.Table {
	t := table.New("Bounds by tree node", append([]table.Column{
		{Name: "node", Help: "The node's path from the root."},
		{Name: "depth", Unit: table.Index, Help: "How far it lies below the root."},
		{Name: "present", Unit: table.Count, NoSum: true, Help: "Its ranks that are in the capture."},
	}, boundColumns...)...)
	t.Note = "Times are means over the ranks present, for the whole capture."
	sparse := res.placed.Layout.World-len(res.times.Ranks) > layout.MostListedChildren
	if sparse {
		t.Note += " Nodes with none are left out."
	}
	for depth, node := range res.placed.Tree.Nodes() {
		if sparse && len(node.Present) == 0 {
			continue
		}
		cells := []any{node.Path, depth, len(node.Present)}
		if len(node.Present) > 0 {
			cells = boundCells(res.meanBreakdown(node), cells...)
		}
		for len(cells) < 3+len(boundColumns) {
			cells = append(cells, table.Unknown[time.Duration]("none of its ranks is in the capture"))
		}
		t.Add(cells...)
	}
	return t
}

// meanBreakdown takes its four main parts from the tree, so that the two agree to the nanosecond.
func (res *Result) meanBreakdown(node *ranktree.Node) roofline.Breakdown {
	b, m := res.Breakdown(node.Present...), node.Metrics
	b.Communication, b.Copy, b.Free = m.Communication.Mean, m.Copy.Mean, m.Free.Mean
	return withComputing(b, m.Computing.Mean)
}

// Evidence returns each rank's computing time by what its bound rests on.
func (res *Result) Evidence() *table.Table {
	t := table.New("Evidence by rank",
		table.Column{Name: "rank", Unit: table.Index},
		table.Column{Name: "shapes", Unit: table.Duration, Help: "Judged from the operators' shapes."},
		table.Column{Name: "counters", Unit: table.Duration, Help: "Judged from the device's pipe counters."},
		table.Column{Name: "name", Unit: table.Duration, Help: "Guessed from the kernel's name."},
		table.Column{Name: "none", Unit: table.Duration, Help: "Not judged: the bound is unknown."},
		table.Column{Name: "computing", Unit: table.Duration, Help: "The sum of the four."},
		table.Column{Name: "borrowed", Unit: table.Duration, Help: "The part of shapes taken from the same kernel sequence elsewhere in the capture."},
	)
	t.Note = res.EvidenceNote()
	for _, r := range res.Ranks {
		c := r.Coverage
		t.Add(r.Timeline.ID, c.Shapes, c.Counters, c.Name, c.None, c.Total(), c.Borrowed)
	}
	return t
}
