package job

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/rankbook/rankbook/analysis"
	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/analysis/trace"
	"github.com/rankbook/rankbook/internal/chart/model"
	"github.com/rankbook/rankbook/internal/chart/palette"
	"github.com/rankbook/rankbook/internal/measured"
	"github.com/rankbook/rankbook/internal/text"
)

// mostStepBars is the number of steps beyond which bars give way to lines.
const mostStepBars = 128

func stepsByRank(job *analysis.Job) map[int][]measured.Step {
	steps := map[int][]measured.Step{}
	for _, s := range analysis.StepsOf(job) {
		steps[s.Rank] = append(steps[s.Rank], s)
	}
	return steps
}

// usualOnly leaves out the one-offs, unless no step would remain.
func usualOnly(steps []measured.Step) []measured.Step {
	if usual := slices.DeleteFunc(slices.Clone(steps), func(s measured.Step) bool { return !s.Usual }); len(usual) > 0 {
		return usual
	}
	return steps
}

// stepSummary is some samples taken together.
type stepSummary struct {
	sum               trace.Split
	count             int
	shortest, longest measured.Step
}

// summarise takes the complete samples, or all of them if none is complete.
func summarise(samples []measured.Step) stepSummary {
	anyComplete := slices.ContainsFunc(samples, func(s measured.Step) bool { return s.Complete })
	var all stepSummary
	for _, s := range samples {
		if s.Complete != anyComplete {
			continue
		}
		if all.count == 0 || s.Split.Total < all.shortest.Split.Total {
			all.shortest = s
		}
		if all.count == 0 || s.Split.Total > all.longest.Split.Total {
			all.longest = s
		}
		all.sum, all.count = all.sum.Add(s.Split), all.count+1
	}
	return all
}

func (s stepSummary) mean(sum time.Duration) float64 { return float64(sum) / float64(s.count) }

func (s stepSummary) oneOff() bool { return s.longest.Complete && !s.longest.Usual }

func (s stepSummary) spread() string {
	if s.count < 2 {
		return ""
	}
	return model.TipLine(fmt.Sprintf("Shortest, on rank %d", s.shortest.Rank), text.Duration(s.shortest.Split.Total)) +
		model.TipLine(fmt.Sprintf("Longest, on rank %d", s.longest.Rank), text.Duration(s.longest.Split.Total))
}

// Steps draws the length of each step, and how it was spent.
func (v *View) Steps(ranks []int) model.Figure {
	const title = "Length of each step"
	ranks, why := v.present(ranks)
	if why != "" {
		return model.Empty(title, why)
	}
	byStep := map[int][]measured.Step{}
	for _, rank := range ranks {
		for _, s := range v.steps()[rank] {
			byStep[s.Number] = append(byStep[s.Number], s)
		}
	}
	var steps []stepSummary
	for _, number := range slices.Sorted(maps.Keys(byStep)) {
		steps = append(steps, summarise(byStep[number]))
	}
	job := v.job.StepTime()
	note := fmt.Sprintf("The job's step time is %s: the mean over ranks and %s.", text.Duration(job.Mean), text.Plural(job.Count, "usual step"))
	if slices.ContainsFunc(steps, func(s stepSummary) bool { return !s.longest.Complete }) {
		note += " Steps marked * were not recorded whole and do not count towards it."
	}
	if len(steps) <= mostStepBars && slices.ContainsFunc(steps, stepSummary.oneOff) {
		note += " Those marked † are one-offs, and are set aside."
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
		label := strconv.Itoa(s.longest.Number)
		if s.longest.Number == trace.LeadIn {
			label = "lead-in"
		}
		if !s.longest.Complete {
			label += "*"
		} else if s.oneOff() {
			label += "†"
		}
		b.Details = append(b.Details, s.spread()+model.TipLine("Ranks", text.Integer(int64(s.count))))
		addBar(b, label, s.mean(s.sum.Computing), s.mean(s.sum.Communication), s.mean(s.sum.Copy), s.mean(s.sum.Free))
	}
	return withoutEmptySeries(b)
}

func stepLines(steps []stepSummary, median time.Duration) *model.Points {
	line := model.Set{Category: palette.Category{Label: "Step time", Color: palette.Accent}, Joined: true}
	for _, s := range steps {
		if s.longest.Complete {
			pt := model.Point{X: float64(s.longest.Number), Y: s.mean(s.sum.Total)}
			pt.Tip = "Step " + strconv.Itoa(s.longest.Number) + model.TipLine("Length", text.Duration(time.Duration(pt.Y))) + s.spread()
			line.Points = append(line.Points, pt)
		}
	}
	ends := []model.Point{{X: float64(steps[0].longest.Number), Y: float64(median)}, {X: float64(steps[len(steps)-1].longest.Number), Y: float64(median)}}
	return &model.Points{
		X: model.Axis{Title: "Step", Unit: table.Index}, Y: timeAxis("Time"),
		Sets: []model.Set{line}, Guides: []model.Guide{{Points: ends, Dashed: true}},
	}
}
