package job

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/rankbook/rankbook/analysis/ranktree"
	"github.com/rankbook/rankbook/internal/chart/model"
	"github.com/rankbook/rankbook/internal/text"
)

// Metric is a time by which a heat map can colour the ranks: the mean over a rank's usual steps.
type Metric struct {
	Key, Label string
	of         func(v *View, rank int, steps stepSummary) float64
}

// Metrics lists what a heat map can show.
func Metrics() []Metric {
	return []Metric{
		{"computing", "Computing", func(_ *View, _ int, s stepSummary) float64 { return s.mean(s.sum.Computing) }},
		{"communication", "Exposed communication", func(_ *View, _ int, s stepSummary) float64 { return s.mean(s.sum.Communication) }},
		{"wait", "Waiting for other ranks", (*View).exposedWait},
		{"copy", "Copies", func(_ *View, _ int, s stepSummary) float64 { return s.mean(s.sum.Copy) }},
		{"free", "Free time", func(_ *View, _ int, s stepSummary) float64 { return s.mean(s.sum.Free) }},
		{"total", "Total time", func(_ *View, _ int, s stepSummary) float64 { return s.mean(s.sum.Total) }},
	}
}

// exposedWait adds up the dimensions whose wait is known. It is unknown if the rank communicates and none is.
func (v *View) exposedWait(rank int, _ stepSummary) float64 {
	r := v.comm().Rank(rank)
	if r == nil {
		return math.NaN()
	}
	sum, known := 0.0, len(r.PerStep.Costs) == 0
	for _, c := range r.PerStep.Costs {
		if c.ExposedWait.Known {
			sum, known = sum+float64(c.ExposedWait.Value), true
		}
	}
	if !known {
		return math.NaN()
	}
	return sum
}

// HeatMap draws every rank at its stage and replica, coloured by the metric with that key.
func (v *View) HeatMap(key string) model.Figure {
	i := slices.IndexFunc(Metrics(), func(m Metric) bool { return m.Key == key })
	if i < 0 {
		var keys []string
		for _, m := range Metrics() {
			keys = append(keys, m.Key)
		}
		return model.Empty("Ranks by stage and replica", fmt.Sprintf("There is no metric %q; choose from %s.", key, strings.Join(keys, ", ")))
	}
	metric, layout := Metrics()[i], v.job.Layout()
	title := metric.Label + " per step on each rank, by stage and replica"
	g := newGrid(layout, v.ranks)
	h := &model.Heat{Columns: g.columns, Rows: g.rows, Value: timeAxis(metric.Label)}
	var known, unknown, missing int
	largest := 0.0
	for rank := range layout.World {
		at := layout.Coord(rank)
		cell, shown := g.place(at)
		if !shown {
			continue
		}
		cell.Value, cell.Name = math.NaN(), "rank "+strconv.Itoa(rank)
		cell.Tip = "Rank " + strconv.Itoa(rank) + model.TipLine("Place", Place(layout, rank))
		if steps, present := v.steps()[rank]; !present {
			cell.Tip += "\nNot in the capture"
			missing++
		} else {
			cell.Value, cell.Link = metric.of(v, rank, summarise(usualOnly(steps))), model.RankLink(rank)
			cell.Tip += v.hostLine(rank) + model.TipLine(metric.Label, h.Value.Format(cell.Value))
			if model.Finite(cell.Value) {
				known, largest = known+1, max(largest, cell.Value)
			} else {
				unknown++
			}
		}
		h.Cells = append(h.Cells, cell)
	}
	switch {
	case known == 0:
		return model.Empty(title, "This is unknown on every rank: it takes the traces of at least two members of a group.")
	case largest == 0:
		return model.Empty(title, "This is zero on every rank.")
	case missing > 0 && unknown > 0:
		h.Missing = "not in the capture, or unknown"
	case missing > 0:
		h.Missing = "not in the capture"
	default:
		h.Missing = "unknown"
	}
	return model.New(title, g.note, h)
}

// Place says where a rank sits, as in "replica 1, stage 0, tp 3".
func Place(layout *ranktree.Layout, rank int) string {
	at := layout.Coord(rank)
	place := fmt.Sprintf("replica %d, stage %d", at.DP, at.PP)
	if layout.CP > 1 {
		place += fmt.Sprintf(", cp %d", at.CP)
	}
	if layout.TP > 1 {
		place += fmt.Sprintf(", tp %d", at.TP)
	}
	return place
}

// grid places ranks on a heat map. The ranks of one stage of one replica form a
// block. Replicas run across and stages down; too many replicas for one row wrap.
type grid struct {
	columns, rows model.Bands
	note          string
	replicas      map[int]int // the place of each that is shown
	tp, wraps     int
}

func newGrid(layout *ranktree.Layout, present []int) grid {
	const (
		mostAcross = 64
		aspect     = 4 // columns to a row, for square cells on a page
	)
	g := grid{tp: layout.TP, wraps: 1, replicas: map[int]int{}}
	replicas := make([]int, layout.DP)
	for i := range replicas {
		replicas[i] = i
	}
	var recorded []int
	for _, rank := range present {
		recorded = append(recorded, layout.Coord(rank).DP)
	}
	slices.Sort(recorded)
	var notes []string
	if recorded = slices.Compact(recorded); layout.World > mostAcross && len(recorded) <= min(mostAcross, layout.DP/2) {
		replicas = recorded
		notes = append(notes, fmt.Sprintf("Left out: %s with no rank in the capture.", text.Plural(layout.DP-len(recorded), "replica")))
	}
	for i, replica := range replicas {
		g.replicas[replica] = i
	}

	block, across := layout.TP*layout.CP, len(replicas)
	g.columns, g.rows = model.Bands{Title: "Replica (dp)", Size: 1}, model.Bands{Title: "Stage (pp)"}
	if across > mostAcross && across > aspect*block*layout.PP {
		for across = mostAcross / 2; across*across < layout.World*aspect && across < 2*mostAcross; {
			across *= 2
		}
		across = min(across, len(replicas))
		g.wraps = (len(replicas) + across - 1) / across
	}
	skew := func(size int) float64 {
		return math.Abs(math.Log(float64(across*size) / float64(layout.PP*g.wraps*block/size) / aspect))
	}
	for size := 2; size <= block && g.wraps == 1; size++ {
		if block%size == 0 && skew(size) < skew(g.columns.Size)+1e-9 {
			g.columns.Size = size
		}
	}
	g.rows.Size = block / g.columns.Size
	for _, replica := range replicas[:across] {
		g.columns.Labels = append(g.columns.Labels, strconv.Itoa(replica))
	}
	for row := range layout.PP * g.wraps {
		label := strconv.Itoa(row)
		if g.wraps > 1 {
			label = fmt.Sprintf("stage %d, +%d", row/g.wraps, row%g.wraps*across)
			g.columns.Title, g.rows.Title = "Replica (dp): add the number beside the row", ""
		}
		g.rows.Labels = append(g.rows.Labels, label)
	}
	if len(g.rows.Labels) == 1 {
		g.rows.Title, g.rows.Labels[0] = "", "Stage 0"
	}
	if block > 1 {
		notes = append(notes, fmt.Sprintf("Each block holds the %d ranks that share one stage of one replica.", block))
	}
	g.note = model.Sentences(notes...)
	return g
}

func (g grid) place(at ranktree.Coord) (cell model.Cell, shown bool) {
	replica, shown := g.replicas[at.DP]
	across, within := len(g.columns.Labels), at.CP*g.tp+at.TP
	return model.Cell{
		Column: replica%across*g.columns.Size + within%g.columns.Size,
		Row:    (at.PP*g.wraps+replica/across)*g.rows.Size + within/g.columns.Size,
	}, shown
}
