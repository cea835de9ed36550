package job

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/rankbook/rankbook/analysis"
	"github.com/rankbook/rankbook/analysis/roofline"
	"github.com/rankbook/rankbook/internal/chart/model"
	"github.com/rankbook/rankbook/internal/chart/palette"
	"github.com/rankbook/rankbook/internal/text"
)

// mostRankBars is the number of ranks beyond which only percentiles and outliers get a bar.
const mostRankBars = 64

// bounds is a stretch of time by bound, and the part of each bound that was judged only by name.
type bounds struct{ all, guessed roofline.Breakdown }

// guessed adds up, by bound, the time of those operators that were judged only by name.
func guessed(operators []roofline.Operator) roofline.Breakdown {
	var b roofline.Breakdown
	for _, o := range operators {
		if o.Evidence != roofline.ByName {
			continue
		}
		switch o.Bound {
		case roofline.MMA:
			b.MMA += o.Computing
		case roofline.GP:
			b.GP += o.Computing
		case roofline.Memory:
			b.Memory += o.Computing
		}
	}
	return b
}

func readBounds(job *analysis.Job) map[int]bounds {
	all := map[int]bounds{}
	for _, rank := range job.Ranks() {
		b := bounds{all: job.Breakdown(rank)}
		if job.Coverage(rank).Name > 0 {
			b.guessed = guessed(job.OperatorList(rank))
		}
		all[rank] = b
	}
	return all
}

func boundStack() *model.Bars {
	return stack(palette.MMA, palette.MMA.Guessed(), palette.GP, palette.GP.Guessed(), palette.Memory, palette.Memory.Guessed(),
		palette.Unknown, palette.Communication, palette.Copy, palette.Free)
}

// values is in the order of boundStack.
func (b bounds) values() []float64 {
	a, g := b.all, b.guessed
	return []float64{
		float64(max(0, a.MMA-g.MMA)), float64(g.MMA), float64(max(0, a.GP-g.GP)), float64(g.GP), float64(max(0, a.Memory-g.Memory)), float64(g.Memory),
		float64(a.Unknown), float64(a.Communication), float64(a.Copy), float64(a.Free),
	}
}

// Bounds draws each rank's time by what limits it.
func (v *View) Bounds(ranks []int) model.Figure {
	title := "Where each rank's time goes, over the whole capture"
	ranks, why := v.present(ranks)
	if why != "" {
		return model.Empty(title, why)
	}
	b, note := boundStack(), ""
	b.Across, b.Upright = "Rank", len(ranks) > mostRows
	label := func(i int) string { return strconv.Itoa(ranks[i]) }
	places := make([]int, len(ranks))
	for i := range places {
		places[i] = i
	}
	if len(ranks) == 1 {
		title = fmt.Sprintf("Where rank %d's time goes, over the whole capture", ranks[0])
	}
	if len(ranks) > mostRankBars {
		// Ranks that wait for each other have the same total, so computing is what tells them apart.
		slices.SortStableFunc(ranks, func(a, b int) int { return cmp.Compare(v.bounds()[b].all.Computing(), v.bounds()[a].all.Computing()) })
		var names map[int]string
		places, names = percentiles(len(ranks))
		label = func(i int) string { return fmt.Sprintf("%s: rank %d", names[i], ranks[i]) }
		title = fmt.Sprintf("Where the time goes on %s, from the one that computes most to the one that computes least", text.Plural(len(ranks), "rank"))
		b.Across, b.Upright, note = "", false, "Each bar is one rank over the whole capture: the outliers at both ends, and percentiles between."
	}
	for _, i := range places {
		addBar(b, label(i), v.bounds()[ranks[i]].values()...)
		b.Links = append(b.Links, model.RankLink(ranks[i]))
		b.Details = append(b.Details, model.TipLine("Place", Place(v.job.Layout(), ranks[i]))+v.hostLine(ranks[i]))
	}
	if len(ranks) < len(v.ranks) && !b.Upright { // a few ranks mean little without the rest beside them
		addBar(b, "mean of all", v.meanBounds()...)
		b.Links, b.Details = append(b.Links, ""), append(b.Details, "")
	}
	return model.New(title, note, withoutEmptySeries(b))
}

// meanOfBounds is in the order of boundStack.
func (v *View) meanOfBounds() []float64 {
	mean := bounds{}.values()
	for _, rank := range v.ranks {
		for i, value := range v.bounds()[rank].values() {
			mean[i] += value / float64(len(v.ranks))
		}
	}
	return mean
}

// percentiles picks, among n things in descending order, the first and last few and some between.
func percentiles(n int) (places []int, names map[int]string) {
	names = map[int]string{0: "most", 1: "2nd most", 2: "3rd most", n - 3: "3rd least", n - 2: "2nd least", n - 1: "least"}
	for _, p := range []float64{99, 90, 75, 50, 25, 10, 1} {
		if place := int(math.Round((1 - p/100) * float64(n-1))); names[place] == "" {
			names[place] = cmp.Or(map[float64]string{50: "median", 1: "1st percentile"}[p], fmt.Sprintf("%.0fth percentile", p))
		}
	}
	for place := range names {
		places = append(places, place)
	}
	slices.Sort(places)
	return places, names
}

// Phases draws each phase of the ranks' usual step by what limits it.
func (v *View) Phases(ranks []int) model.Figure {
	const title = "Each phase of one step by what limits it"
	ranks, why := v.present(ranks)
	if why != "" {
		return model.Empty(title, why)
	}
	phases, note := analysis.PhasesOf(v.job, ranks)
	if len(phases) == 0 {
		return model.Empty(title, note)
	}
	b := stack(palette.MMA, palette.GP, palette.Memory, palette.Unknown, palette.Communication)
	b.Value.Title, b.Shares = "Time per step", false
	for _, p := range phases {
		t := p.Bounds
		addBar(b, p.Name, float64(t.MMA), float64(t.GP), float64(t.Memory), float64(t.Unknown), float64(t.Communication))
	}
	return model.New(title, model.Sentences(note, v.guessNote(ranks)), withoutEmptySeries(b))
}

// guessNote is for charts that cannot hatch what was judged by name.
func (v *View) guessNote(ranks []int) string {
	c := v.job.Coverage(ranks...)
	if c.Name <= c.Total()/20 {
		return ""
	}
	return "For " + text.Percent(float64(c.Name)/float64(c.Total())) + " of computing time the bound is a guess from the kernel's name."
}
