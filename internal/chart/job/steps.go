package job

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/analysis/trace"
	"github.com/rankbook/rankbook/internal/chart/model"
	"github.com/rankbook/rankbook/internal/chart/palette"
	"github.com/rankbook/rankbook/internal/text"
)

// mostStepBars is the number of steps beyond which bars give way to lines.
const mostStepBars = 128

// stepSample is one step on one rank.
type stepSample struct {
	rank, step int
	complete   bool
	split      trace.Split
}

func readSteps(t *table.Table) map[int][]stepSample {
	steps := map[int][]stepSample{}
	for row := range t.Rows() {
		s := stepSample{rank: row.Int("rank"), step: row.Int("step"), complete: row.Text("complete") == "yes", split: trace.Split{
			Total: row.Duration("total"), Computing: row.Duration("computing"), Communication: row.Duration("communication"),
			Copy: row.Duration("copy"), Free: row.Duration("free"),
		}}
		steps[s.rank] = append(steps[s.rank], s)
	}
	return steps
}

// stepSummary is some samples taken together.
type stepSummary struct {
	sum               trace.Split
	count             int
	shortest, longest stepSample
}

// summarise takes the complete samples, or all of them if none is complete.
func summarise(samples []stepSample) stepSummary {
	anyComplete := slices.ContainsFunc(samples, func(s stepSample) bool { return s.complete })
	var all stepSummary
	for _, s := range samples {
		if s.complete != anyComplete {
			continue
		}
		if all.count == 0 || s.split.Total < all.shortest.split.Total {
			all.shortest = s
		}
		if all.count == 0 || s.split.Total > all.longest.split.Total {
			all.longest = s
		}
		all.sum, all.count = all.sum.Add(s.split), all.count+1
	}
	return all
}

func (s stepSummary) mean(sum time.Duration) float64 { return float64(sum) / float64(s.count) }

func (s stepSummary) spread() string {
	if s.count < 2 {
		return ""
	}
	return model.TipLine(fmt.Sprintf("Shortest, on rank %d", s.shortest.rank), text.Duration(s.shortest.split.Total)) +
		model.TipLine(fmt.Sprintf("Longest, on rank %d", s.longest.rank), text.Duration(s.longest.split.Total))
}

// Steps draws the length of each step, and how it was spent.
func (v *View) Steps(ranks []int) model.Figure {
	const title = "Length of each step"
	ranks, why := v.present(ranks)
	if why != "" {
		return model.Empty(title, why)
	}
	byStep := map[int][]stepSample{}
	for _, rank := range ranks {
		for _, s := range v.steps()[rank] {
			byStep[s.step] = append(byStep[s.step], s)
		}
	}
	var steps []stepSummary
	for _, number := range slices.Sorted(maps.Keys(byStep)) {
		steps = append(steps, summarise(byStep[number]))
	}
	job := v.job.StepTime()
	note := fmt.Sprintf("The job's step time is %s: the mean over ranks and %s.", text.Duration(job.Mean), text.Plural(job.Count, "usual step"))
	if slices.ContainsFunc(steps, func(s stepSummary) bool { return !s.longest.complete }) {
		note += " Steps marked * were not recorded whole and do not count towards it."
	}
	if len(steps) > mostStepBars {
		return model.New(title+", "+meanOver(ranks), note, stepLines(steps, job.Mean))
	}
	return model.New(title+" and how it was spent, "+meanOver(ranks), note, stepBars(steps))
}

func stepBars(steps []stepSummary) *model.Bars {
	b := stack(palette.Computing, palette.Communication, palette.Copy, palette.Free)
	b.Across, b.Upright = "Step", len(steps) > mostRows
	for _, s := range steps {
		label := strconv.Itoa(s.longest.step)
		if s.longest.step == trace.LeadIn {
			label = "lead-in"
		}
		if !s.longest.complete {
			label += "*"
		}
		b.Details = append(b.Details, s.spread()+model.TipLine("Ranks", text.Integer(int64(s.count))))
		addBar(b, label, s.mean(s.sum.Computing), s.mean(s.sum.Communication), s.mean(s.sum.Copy), s.mean(s.sum.Free))
	}
	return withoutEmptySeries(b)
}

func stepLines(steps []stepSummary, median time.Duration) *model.Points {
	line := model.Set{Category: palette.Category{Label: "Step time", Color: palette.Accent}, Joined: true}
	for _, s := range steps {
		if s.longest.complete {
			pt := model.Point{X: float64(s.longest.step), Y: s.mean(s.sum.Total)}
			pt.Tip = "Step " + strconv.Itoa(s.longest.step) + model.TipLine("Length", text.Duration(time.Duration(pt.Y))) + s.spread()
			line.Points = append(line.Points, pt)
		}
	}
	ends := []model.Point{{X: float64(steps[0].longest.step), Y: float64(median)}, {X: float64(steps[len(steps)-1].longest.step), Y: float64(median)}}
	return &model.Points{
		X: model.Axis{Title: "Step", Unit: table.Index}, Y: timeAxis("Time"),
		Sets: []model.Set{line}, Guides: []model.Guide{{Points: ends, Dashed: true}},
	}
}
