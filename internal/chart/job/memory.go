package job

import (
	"fmt"

	"github.com/rankbook/rankbook/analysis"
	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/internal/chart/model"
	"github.com/rankbook/rankbook/internal/chart/palette"
	"github.com/rankbook/rankbook/internal/measured"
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
	series, note := analysis.MemoryOf(v.job, ranks)
	if len(series) == 0 {
		return model.Empty(title, note)
	}
	allocated := func(s measured.MemorySample) int64 { return s.Allocated }
	p := &model.Points{X: timeAxis("Time on the host"), Y: model.Axis{Title: "Memory", Unit: table.Bytes}}
	if len(series) > 1 {
		for i, m := range series {
			category := palette.Category{Key: model.RankLink(m.Rank), Label: fmt.Sprint("Rank ", m.Rank), Color: palette.Series(i)}
			p.Sets = append(p.Sets, memoryLine(m.Samples, allocated, category))
		}
		return model.New("Allocated device memory over time", model.Sentences(cut, note), p)
	}
	m := series[0]
	p.Sets = []model.Set{memoryLine(m.Samples, allocated, palette.Category{Key: "allocated", Label: "Allocated", Color: palette.Series(0)})}
	if m.Samples[0].Reserved.Known {
		reserved := func(s measured.MemorySample) int64 { return s.Reserved.Value }
		p.Sets = append(p.Sets, memoryLine(m.Samples, reserved, palette.Category{Key: "reserved", Label: "Reserved", Color: palette.Series(1)}))
	}
	peak := "The peak is " + text.Bytes(float64(m.Peak))
	if capacity := float64(m.Capacity.Value); m.Headroom.Known && m.Headroom.Value >= 0 {
		free := float64(m.Headroom.Value) / capacity
		peak += fmt.Sprintf(", and %s of the device's %s stays free", text.Percent(free), text.Bytes(capacity))
		if free < 0.75 { // or else the lines would lie flat far below it
			end := float64(m.Samples[len(m.Samples)-1].Time)
			p.Guides = []model.Guide{{Label: "Capacity", Dashed: true, Points: []model.Point{{Y: capacity}, {X: end, Y: capacity}}}}
		}
	}
	return model.New(fmt.Sprintf("%s, on rank %d", title, m.Rank), model.Sentences(peak+".", cut, note), p)
}

// memoryLine holds each value until the next, and leaves out the points along a level stretch.
func memoryLine(samples []measured.MemorySample, bytes func(measured.MemorySample) int64, category palette.Category) model.Set {
	set := model.Set{Category: category, Joined: true}
	const dot = 0.4
	end := float64(samples[len(samples)-1].Time)
	for i, s := range samples {
		x, y := float64(s.Time), float64(bytes(s))
		if last := len(set.Points) - 1; last >= 0 {
			before := set.Points[last]
			if before.Y == y && i+1 < len(samples) {
				continue
			}
			if x-before.X > end/200 {
				set.Points = append(set.Points, model.Point{X: x, Y: before.Y, Radius: dot})
			}
		}
		tip := category.Label + model.TipLine("Memory", text.Bytes(y)) + model.TipLine("Time", text.Duration(s.Time))
		if s.Step.Known {
			tip += model.TipLine("Step", fmt.Sprint(s.Step.Value))
		}
		set.Points = append(set.Points, model.Point{X: x, Y: y, Radius: dot, Mark: model.Mark{Tip: tip}})
	}
	return set
}
