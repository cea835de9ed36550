package html

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rankbook/rankbook/analysis/ranktree"
	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/internal/chart/model"
)

const (
	mostTimelineRanks  = 32
	mostTimelineEvents = 100_000
)

func (e explorer) timeline() section {
	step := e.job.TypicalStep()
	s := section{
		ID: timelineID, Menu: "Timeline", Title: "One step and its critical path",
		Lead: "The critical path is the chain of work, across ranks, that decided when the step ended. Shortening anything else gains nothing.",
	}
	picked, held := e.timelineRanks(step)
	s.Panels = []panel{timelinePanel(e.view.Timeline(step, held, mostTimelineEvents), step, picked, held)}
	path, err := e.job.CriticalPath(step)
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

// timelineRanks returns the few ranks that matter most to the step, and those
// together with as many others as the file has room for: the ranks that findings blame first.
func (e explorer) timelineRanks(step int) (picked, held []int) {
	line, err := e.job.Timeline(step)
	if err != nil || len(line.Slices) == 0 {
		return nil, nil
	}
	room := min(mostTimelineRanks, mostTimelineEvents*len(line.Ranks)/len(line.Slices))
	held = slices.Clone(line.Ranks)
	var wanted []int
	for _, f := range e.job.Diagnosis() {
		if f.Straggler {
			wanted = append(wanted, f.Ranks[:min(2, len(f.Ranks))]...)
		}
	}
	wanted = append(wanted, e.job.Layout().Group(ranktree.PP, append(wanted, held...)[0])...) // one whole pipeline
	if ranks := e.job.Ranks(); len(ranks) <= room {
		wanted = ranks
	}
	for _, rank := range wanted {
		if len(held) < room && !slices.Contains(held, rank) && e.scopes.idOf([]int{rank}) != "" {
			held = append(held, rank)
		}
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
	p := following(markup(b.String()), chart(f),
		`<p class="note needs-script on-screen">To zoom, hold Ctrl and turn the wheel, pinch, or press + and −. Drag to move.</p>`)
	p.Class = "timeline"
	return p
}
