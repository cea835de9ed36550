package job

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/rankbook/rankbook/analysis/diagnose"
	"github.com/rankbook/rankbook/internal/chart/model"
	"github.com/rankbook/rankbook/internal/chart/palette"
	"github.com/rankbook/rankbook/internal/text"
)

// Use is a few lines of the account that a manager need not tell apart.
type Use int

// The uses, from the hardware's peak down.
const (
	Idling Use = iota
	Waiting
	MovingData
	OtherComputing
	BelowPeak
	UsefulWork
	uses
)

// Lines of the account that reports treat apart. Their names are promised to scripts.
const (
	FlopsLine      = "model flops at peak"
	BeyondPeakLine = "matrix kernels beyond the peak"
	RecomputedLine = "recomputation"
	MemoryLine     = "memory-bound and vector work"
	UncountedLine  = "computing that cannot be counted"
	BubbleLine     = "waiting in the pipeline (bubble)"
	MissingLine    = "work that was not recorded"
	StartUpLine    = "host: start-up"
	ProfilerLine   = "the profiler's own cost"
)

// Lost reports whether the accelerator computes nothing in it.
func (u Use) Lost() bool { return u < OtherComputing }

// Category returns its label and colour.
func (u Use) Category() palette.Category {
	return [uses]palette.Category{
		{Key: "idling", Label: "Standing idle", Color: palette.Free.Color.Mix(palette.Muted, 0.35)},
		{Key: "waiting", Label: "Waiting for each other", Color: palette.Wait.Color},
		{Key: "moving", Label: "Moving data", Color: palette.Transfer.Color},
		{Key: "supporting", Label: "Supporting computing", Color: palette.Memory.Color},
		{Key: "below_peak", Label: "Arithmetic below full speed", Color: palette.GP.Color},
		{Key: "useful", Label: "Useful work", Color: palette.MMA.Color},
	}[u]
}

// UseOf returns the use that holds a line of the account, and what the line is in words that can follow a share.
func UseOf(line string) (Use, string) {
	switch line {
	case FlopsLine:
		return UsefulWork, "the model's main arithmetic, at full speed"
	case BeyondPeakLine:
		return BelowPeak, "no program avoids all of this"
	case RecomputedLine:
		return OtherComputing, "done twice to save memory"
	case MemoryLine:
		return OtherComputing, "limited mostly by memory speed"
	case UncountedLine:
		return OtherComputing, "not recorded in detail"
	case BubbleLine, "waiting in the pipeline, unrecorded":
		return Waiting, "for their turn in the pipeline"
	case "waiting for a slower rank", "waiting for another rank, unrecorded":
		return Waiting, "for a slower accelerator"
	case "exposed copies":
		return MovingData, "in copies"
	case "input":
		return Idling, "for lack of input data"
	case "pause between steps":
		return Idling, "between steps"
	case "between kernels":
		return Idling, "between small operations"
	case StartUpLine:
		return Idling, "while the program starts up"
	case MissingLine:
		return Idling, "in work that was not recorded"
	case ProfilerLine:
		return Idling, "because of the recording"
	}
	switch {
	case strings.HasPrefix(line, "host: "):
		return Idling, "waiting for the program"
	case strings.HasSuffix(line, " transfer"):
		return MovingData, "between accelerators"
	case strings.HasSuffix(line, "wait unknown"):
		return MovingData, "in exchanges that may include waiting"
	}
	return Idling, "for an unknown reason"
}

// Drop is one step of the waterfall.
type Drop struct {
	Use Use
	palette.Category
	// Detail says in a few words what it mostly is.
	Detail string
	Lines  []string
	Time   time.Duration
	// Share is its share of the step, and Below that of the drops after it.
	Share, Below float64
	// Unrecorded says that most of it is a gap in the recording, and no known loss.
	Unrecorded bool
}

// Waterfall gathers an account into its uses, and leaves out those that take no time and the profiler's own cost.
// Where the model's flops are not known, it ends with the computing that holds them.
func Waterfall(account diagnose.Account) []Drop {
	type part struct {
		words string
		time  time.Duration
	}
	var (
		drops [uses]Drop
		parts [uses][]part
		total time.Duration
	)
	counted := slices.ContainsFunc(account, func(l diagnose.Line) bool { return l.Name == FlopsLine && l.Time > 0 })
	for _, line := range account {
		if line.Name == ProfilerLine || line.Time == 0 {
			continue
		}
		use, words := UseOf(line.Name)
		if !counted && line.Name == UncountedLine {
			use, words = UsefulWork, "the recording cannot show how efficient it is"
		}
		drops[use].Time, drops[use].Lines, total = drops[use].Time+line.Time, append(drops[use].Lines, line.Name), total+line.Time
		i := slices.IndexFunc(parts[use], func(p part) bool { return p.words == words })
		if i < 0 {
			i, parts[use] = len(parts[use]), append(parts[use], part{words: words})
		}
		parts[use][i].time += line.Time
	}
	var shown []Drop
	share, left := func(d time.Duration) float64 { return float64(d) / float64(total) }, total
	for use, d := range drops {
		if d.Time == 0 {
			continue
		}
		left -= d.Time
		d.Use, d.Category, d.Share, d.Below = Use(use), Use(use).Category(), share(d.Time), share(left)
		own := parts[use]
		slices.SortStableFunc(own, func(a, b part) int { return cmp.Compare(b.time, a.time) })
		switch d.Detail = own[0].words; {
		case 4*own[0].time < 3*d.Time:
			d.Detail = text.Percent(share(own[0].time)) + " " + own[0].words + ", " + text.Percent(share(own[1].time)) + " " + own[1].words
		case 20*own[0].time < 19*d.Time:
			d.Detail = "mostly " + d.Detail
		}
		if _, missing := UseOf(MissingLine); own[0].words == missing {
			d.Label, d.Unrecorded = "Nothing shown in the recording", true
		} else if d.Use == UsefulWork && !counted {
			d.Label = "Main computing"
		}
		shown = append(shown, d)
	}
	return shown
}

// Account draws the ranks' usual step as a waterfall, from the hardware's peak down to useful work.
func (v *View) Account(ranks []int) model.Figure {
	const title = "From the hardware's peak down to useful work"
	ranks, why := v.present(ranks)
	if why != "" {
		return model.Empty(title, why)
	}
	account := v.job.Account(ranks...)
	drops := Waterfall(account)
	if len(drops) == 0 {
		return model.Empty(title, "The capture holds no usual step of "+text.Ranks(ranks)+".")
	}
	b := &model.Bars{Value: timeAxis("Time in a usual step"), Stacked: true, Labels: []string{"The whole step"}, Details: []string{""}, Offsets: []float64{0}}
	b.Series = []model.Series{{Category: palette.Category{Color: palette.Muted}, Values: make([]float64, len(drops)+1)}}
	whole := float64(drops[0].Time) / drops[0].Share
	b.Series[0].Values[0] = whole
	for i, d := range drops {
		series := model.Series{Category: palette.Category{Color: d.Color}, Values: make([]float64, len(drops)+1)}
		series.Values[i+1] = float64(d.Time)
		b.Series, b.Labels, b.Offsets = append(b.Series, series), append(b.Labels, d.Label), append(b.Offsets, d.Below*whole)
		b.Details = append(b.Details, model.TipLine("Share of step", text.Percent(d.Share))+"\n"+d.Detail)
	}
	return model.New(title+", "+meanOver(ranks), account.Table().Note, b)
}
