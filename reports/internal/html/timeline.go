package html

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rankbook/rankbook/analysis/diagnose"
	"github.com/rankbook/rankbook/analysis/ranktree"
	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/internal/chart/model"
	"github.com/rankbook/rankbook/internal/chart/svg"
)

const (
	// The timeline holds every rank of a job of up to allTimelineRanks, if their events fit, and otherwise mostTimelineRanks.
	allTimelineRanks   = 128
	mostTimelineRanks  = 32
	mostTimelineEvents = 100_000
)

func (e explorer) timeline() section {
	step := e.job.TypicalStep()
	s := section{
		ID: timelineID, Menu: "Timeline", Title: "One step and its critical path",
		Lead: "The critical path is the chain of work, across ranks, that decided when the step ended. Shortening anything else gains nothing.",
	}
	path, err := e.job.CriticalPath(step)
	picked, held := e.timelineRanks(step, path)
	s.Panels = []panel{timelinePanel(e.view.Timeline(step, held, mostTimelineEvents), step, picked, held)}
	if err != nil {
		s.Panels = append(s.Panels, whole(nothing("Critical path", "There is none: "+err.Error()+".")))
		return s
	}
	// The path runs through the whole job, so its table by rank must not follow the choice of ranks.
	unfiltered := func(t *table.Table) markup { return grid{Table: t, limit: jobRows, whole: true}.markup() }
	s.Panels = append(s.Panels,
		whole(unfiltered(path.ByBound()), unfiltered(path.ByRank())).half(),
		whole(unfiltered(path.ByOperator())).half(),
	)
	return s
}

// timelineRanks returns the few ranks that matter most to the step, and those together with as many others
// as the file has room for: first those on the critical path and those that findings blame. The path may be nil.
func (e explorer) timelineRanks(step int, path *diagnose.Path) (picked, held []int) {
	line, err := e.job.Timeline(step)
	if err != nil || len(line.Slices) == 0 {
		return nil, nil
	}
	ranks, room := e.job.Ranks(), mostTimelineEvents*len(line.Ranks)/len(line.Slices)
	if len(ranks) <= min(room, allTimelineRanks) {
		return line.Ranks, ranks
	}
	held = slices.Clone(line.Ranks)
	hold := func(room int, wanted ...int) {
		for _, rank := range wanted {
			if _, present := slices.BinarySearch(ranks, rank); present && len(held) < room && !slices.Contains(held, rank) {
				held = append(held, rank)
			}
		}
	}
	// These are held even if short events must then be merged.
	for _, f := range e.report.Findings {
		if f.Straggler {
			hold(mostTimelineRanks/4, f.Ranks[:min(2, len(f.Ranks))]...)
		}
	}
	if path != nil {
		for row := range path.ByRank().Rows() {
			hold(mostTimelineRanks*3/4, row.Int("rank"))
		}
	}
	room = min(room, mostTimelineRanks)
	hold(room, e.job.Layout().Group(ranktree.PP, held[0])...) // one whole pipeline
	for n := range room {
		hold(room, ranks[n*len(ranks)/room])
	}
	slices.Sort(held)
	return line.Ranks, held
}

func timelinePanel(f model.Figure, step int, picked, held []int) panel {
	lanes, ok := f.Plot.(*model.Lanes)
	if !ok {
		return whole(chart(f))
	}
	var b strings.Builder
	b.WriteString(`<div class="choices needs-script" role="group" aria-label="Ranks on the timeline">Ranks`)
	for _, rank := range held {
		if slices.ContainsFunc(lanes.Lanes, func(l model.Lane) bool { return l.Link == model.RankLink(rank) }) {
			fmt.Fprintf(&b, `<label class="control"><input type="checkbox" value="%d" autocomplete="off"%s>%[1]d</label>`, rank, checked(slices.Contains(picked, rank)))
		}
	}
	b.WriteString("</div>")
	fmt.Fprintf(&b, `<p class="caution absent" hidden>This file holds no timeline of the chosen ranks, so others are shown. `+
		`<code>rankbook export PATH --steps %d --ranks <var></var> -o step.json</code> writes theirs for Perfetto.</p>`, step)
	// The picture for viewers without scripts has only the ranks that start ticked.
	few, picture := *lanes, f
	few.Lanes = slices.DeleteFunc(slices.Clone(few.Lanes), func(l model.Lane) bool {
		return !slices.ContainsFunc(picked, func(rank int) bool { return l.Link == model.RankLink(rank) })
	})
	picture.Plot = &few
	p := following(markup(b.String()), scriptedChart(f, "<noscript>"+svg.Render(picture)+"</noscript>"),
		`<p class="note needs-script on-screen">To zoom, hold Ctrl and turn the wheel, pinch, or press + and −. To move, drag, or hold Shift and press ← or →.</p>`)
	p.Class = "timeline"
	return p
}
