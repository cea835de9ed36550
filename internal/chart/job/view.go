// Package job turns a job's results into figures. Package charts offers
// them to notebooks and the PDF; the HTML report draws them for every set of
// ranks that a reader can choose, so a View asks the job for each result once.
//
// To add a chart:
//
//  1. Give View a method that returns model.New(title, note, ...) with Bars, Points, Heat or
//     Lanes. Colours and labels come from package palette.
//  2. Wrap it in charts/job.go. It then draws in notebooks, and as vectors for the PDF.
//  3. Add a panel in reports/internal/html/sections.go: whole(chart(f)), or scoped(...) to
//     follow the chosen ranks.
package job

import (
	"math"
	"slices"
	"sync"
	"time"

	"github.com/rankbook/rankbook/analysis"
	"github.com/rankbook/rankbook/analysis/profiletime"
	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/internal/chart/model"
	"github.com/rankbook/rankbook/internal/chart/palette"
	"github.com/rankbook/rankbook/internal/measured"
	"github.com/rankbook/rankbook/internal/text"
)

const (
	mostRows  = 24 // of bars that lie one under another; more stand upright
	nameWidth = 56
)

// View draws one job. Wherever it takes ranks, none means all that are present.
// It is safe to use from several goroutines.
type View struct {
	job        *analysis.Job
	ranks      []int
	comm       func() *profiletime.Model
	steps      func() map[int][]measured.Step
	bounds     func() map[int]bounds
	meanBounds func() []float64
	idle       func() map[int]measured.Idle
}

// New returns a view of the job. It does no work until it is asked for a figure.
func New(job *analysis.Job) *View {
	v := &View{
		job: job, ranks: job.Ranks(), comm: sync.OnceValue(job.ProfileTime),
		steps:  sync.OnceValue(func() map[int][]measured.Step { return stepsByRank(job) }),
		bounds: sync.OnceValue(func() map[int]bounds { return readBounds(job) }),
		idle:   sync.OnceValue(func() map[int]measured.Idle { return analysis.IdleOf(job) }),
	}
	v.meanBounds = sync.OnceValue(v.meanOfBounds)
	return v
}

// Host returns the name of a rank's host, safe and short to show, or "".
func (v *View) Host(rank int) string { return text.Truncate(text.Clean(v.job.HostOf(rank)), nameWidth) }

func (v *View) hostLine(rank int) string {
	if v.Host(rank) == "" {
		return ""
	}
	return model.TipLine("Host", v.Host(rank))
}

// present returns, in order and as a copy, those of the ranks that the capture holds, or why there are none.
func (v *View) present(ranks []int) (held []int, why string) {
	if len(ranks) == 0 {
		return slices.Clone(v.ranks), ""
	}
	held = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(ranks))), func(rank int) bool {
		_, ok := slices.BinarySearch(v.ranks, rank)
		return !ok
	})
	if len(held) == 0 {
		return nil, "The capture does not hold " + text.Ranks(ranks) + "; it has " + text.Ranks(v.ranks) + "."
	}
	return held, ""
}

func meanOver(ranks []int) string {
	if len(ranks) == 1 {
		return "on " + text.Ranks(ranks)
	}
	return "as the mean over " + text.Plural(len(ranks), "rank")
}

func timeAxis(title string) model.Axis { return model.Axis{Title: title, Unit: table.Duration} }

func orNaN(d table.Maybe[time.Duration]) float64 {
	if !d.Known {
		return math.NaN()
	}
	return float64(d.Value)
}

// stack returns stacked bars of time with a series for each category, and no bars yet.
func stack(categories ...palette.Category) *model.Bars {
	b := &model.Bars{Value: timeAxis("Time"), Stacked: true, Shares: true}
	for _, c := range categories {
		b.Series = append(b.Series, model.Series{Category: c})
	}
	return b
}

func addBar(b *model.Bars, label string, values ...float64) {
	b.Labels = append(b.Labels, label)
	for i, v := range values {
		b.Series[i].Values = append(b.Series[i].Values, v)
	}
}

// withoutEmptySeries keeps what is zero everywhere out of the legend.
func withoutEmptySeries(b *model.Bars) *model.Bars {
	used := slices.DeleteFunc(slices.Clone(b.Series), func(s model.Series) bool {
		return !slices.ContainsFunc(s.Values, func(v float64) bool { return v != 0 })
	})
	if len(used) > 0 {
		b.Series = used
	}
	return b
}
