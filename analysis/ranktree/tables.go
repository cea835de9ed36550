package ranktree

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/internal/text"
)

const meansNote = "Times cover the whole capture, as the mean over the ranks present."

var parts = []string{"computing", "communication", "copy", "free"}

// rankColumns follow whatever names a set of ranks.
func rankColumns() []table.Column {
	columns := []table.Column{
		{Name: "ranks"},
		{Name: "present", Unit: table.Count, NoSum: true, Help: "How many of the ranks are in the capture."},
		{Name: "missing", Unit: table.Count, NoSum: true, Help: "How many are not."},
	}
	for _, part := range append([]string{"total"}, parts...) {
		columns = append(columns, table.Column{Name: part, Unit: table.Duration, NoSum: true, Help: "The mean over the ranks present."})
	}
	for _, part := range parts {
		columns = append(columns,
			table.Column{Name: part + "_min", Unit: table.Duration, NoSum: true, Help: "The least on any of the ranks."},
			table.Column{Name: part + "_min_rank", Unit: table.Index, Help: "The rank with the least."},
			table.Column{Name: part + "_max", Unit: table.Duration, NoSum: true, Help: "The most on any of the ranks."},
			table.Column{Name: part + "_max_rank", Unit: table.Index, Help: "The rank with the most."})
	}
	return columns
}

func rankCells(ranks []int, present int, m *Metrics, before ...any) []any {
	cells := append(slices.Clip(before), rankList(ranks), present, len(ranks)-present)
	if m == nil {
		return append(cells, slices.Repeat([]any{table.Unknown[time.Duration]("not in the capture")}, 1+5*len(parts))...)
	}
	cells = append(cells, m.Total.Mean, m.Computing.Mean, m.Communication.Mean, m.Copy.Mean, m.Free.Mean)
	for _, s := range []Stat{m.Computing, m.Communication, m.Copy, m.Free} {
		cells = append(cells, s.Min, s.MinRank, s.Max, s.MaxRank)
	}
	return cells
}

// rankList returns "0-3, 8".
func rankList(ranks []int) string {
	_, list, _ := strings.Cut(text.Ranks(ranks), " ")
	return list
}

// Table returns a row for every node, each parent before its children.
func (t *Tree) Table() *table.Table {
	out := table.New("Rank tree: "+t.Layout.String(), append([]table.Column{
		{Name: "node", Help: "The node's path from the root."},
		{Name: "category", Help: "Its level: ROOT, DP, PP, CP or TP."},
		{Name: "depth", Unit: table.Index, Help: "How far it lies below the root."},
		{Name: "index", Unit: table.Index, Help: "Its place among its siblings."},
	}, rankColumns()...)...)
	for depth, n := range t.Nodes() {
		out.Add(rankCells(n.Ranks, len(n.Present), n.Metrics, n.Path, string(n.Category), depth, n.Index)...)
	}
	out.Note = meansNote
	return out
}

// RollUp gathers the ranks by their place along one axis, whatever their other
// coordinates: by PP (or "stage"), DP (or "replica"), CP, TP, EP, ExpertDP or
// Host. For anything else the table has no rows, and its note lists the axes.
func (t *Tree) RollUp(axis Axis) *table.Table {
	switch axis = Axis(strings.ToLower(string(axis))); axis {
	case "stage":
		axis = PP
	case "replica":
		axis = DP
	}
	out := table.New("Time by "+string(axis), append([]table.Column{axis.column()}, rankColumns()...)...)
	out.Note = meansNote
	add := func(key any, ranks []int) {
		present, metrics := t.measure(ranks)
		out.Add(rankCells(ranks, len(present), metrics, key)...)
	}
	switch {
	case axis == Host:
		hosts := map[string][]int{}
		for _, rank := range t.Root.Present {
			host := t.samples[rank].Host
			hosts[host] = append(hosts[host], rank)
		}
		for _, host := range slices.SortedFunc(maps.Keys(hosts), func(a, b string) int { return hosts[a][0] - hosts[b][0] }) {
			add(table.Maybe[string]{Value: host, Known: host != "", Reason: "the capture names no host"}, hosts[host])
		}
	case (Coord{}).Along(axis) < 0:
		out.Note = fmt.Sprintf("There is no roll-up by %q; choose dp, pp, cp, tp, ep, expert_dp or host.", axis)
	default:
		ranks := t.Root.Ranks
		if t.sparse() { // only the places that have a rank present
			held := map[int]bool{}
			for _, rank := range t.Root.Present {
				held[t.Layout.Coord(rank).Along(axis)] = true
			}
			ranks = slices.DeleteFunc(slices.Clone(ranks), func(rank int) bool { return !held[t.Layout.Coord(rank).Along(axis)] })
			out.Note += " Those with no rank present are left out."
		}
		slabs := make([][]int, t.Layout.Of(axis))
		for _, rank := range ranks {
			i := t.Layout.Coord(rank).Along(axis)
			slabs[i] = append(slabs[i], rank)
		}
		for i, ranks := range slabs {
			if len(ranks) > 0 {
				add(i, ranks)
			}
		}
	}
	return out
}
