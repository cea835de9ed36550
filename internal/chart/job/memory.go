package job

import (
	"fmt"
	"slices"
	"time"

	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/internal/chart/model"
	"github.com/rankbook/rankbook/internal/chart/palette"
	"github.com/rankbook/rankbook/internal/text"
)

// mostMemoryLines is as many ranks as there are colours that can be told apart.
const mostMemoryLines = 8

// Memory draws allocated memory over time on the given ranks or, given none, on the fullest. One rank has its reserved memory too.
func (v *View) Memory(ranks []int) model.Figure {
	const title = "Device memory over time"
	var cut string
	if len(ranks) > mostMemoryLines {
		ranks, cut = ranks[:mostMemoryLines], fmt.Sprintf("Only the first %d ranks are drawn.", mostMemoryLines)
	}
	t := v.job.MemoryOverTime(ranks...)
	if t.Len() == 0 {
		return model.Empty(title, t.Note)
	}
	ranks = nil
	for row := range t.Rows() {
		ranks = append(ranks, row.Int("rank"))
	}
	ranks = slices.Compact(ranks)
	p := &model.Points{X: timeAxis("Time on the host"), Y: model.Axis{Title: "Memory", Unit: table.Bytes}}
	if len(ranks) > 1 {
		for i, rank := range ranks {
			category := palette.Category{Key: model.RankLink(rank), Label: fmt.Sprint("Rank ", rank), Color: palette.Series(i)}
			p.Sets = append(p.Sets, memoryLine(t.Where("rank", rank), "allocated", category))
		}
		return model.New("Allocated device memory over time", model.Sentences(cut, t.Note), p)
	}
	p.Sets = []model.Set{memoryLine(t, "allocated", palette.Category{Key: "allocated", Label: "Allocated", Color: palette.Series(0)})}
	if t.Row(0).Value("reserved").Known() {
		p.Sets = append(p.Sets, memoryLine(t, "reserved", palette.Category{Key: "reserved", Label: "Reserved", Color: palette.Series(1)}))
	}
	about := v.job.Memory().Where("rank", ranks[0]).Row(0)
	peak := "The peak is " + text.Bytes(about.Float("allocated"))
	if about.Value("headroom").Known() {
		capacity := about.Float("capacity")
		peak += fmt.Sprintf(", and %s of the device's %s stays free", text.Percent(about.Float("headroom_share")), text.Bytes(capacity))
		if about.Float("headroom_share") < 0.75 { // or else the lines would lie flat far below it
			end := t.Row(t.Len() - 1).Float("time")
			p.Guides = []model.Guide{{Label: "Capacity", Dashed: true, Points: []model.Point{{Y: capacity}, {X: end, Y: capacity}}}}
		}
	}
	return model.New(title+", on "+text.Ranks(ranks), model.Sentences(peak+".", cut, t.Note), p)
}

// memoryLine holds each value until the next, and leaves out the points along a level stretch.
func memoryLine(t *table.Table, column string, category palette.Category) model.Set {
	set := model.Set{Category: category, Joined: true}
	const dot = 0.4
	end := t.Row(t.Len() - 1).Float("time")
	for i := range t.Len() {
		row := t.Row(i)
		x, y := row.Float("time"), row.Float(column)
		if last := len(set.Points) - 1; last >= 0 {
			before := set.Points[last]
			if before.Y == y && i+1 < t.Len() {
				continue
			}
			if x-before.X > end/200 {
				set.Points = append(set.Points, model.Point{X: x, Y: before.Y, Radius: dot})
			}
		}
		tip := category.Label + model.TipLine("Memory", text.Bytes(y)) + model.TipLine("Time", text.Duration(time.Duration(x)))
		if row.Value("step").Known() {
			tip += model.TipLine("Step", row.Text("step"))
		}
		set.Points = append(set.Points, model.Point{X: x, Y: y, Radius: dot, Mark: model.Mark{Tip: tip}})
	}
	return set
}
