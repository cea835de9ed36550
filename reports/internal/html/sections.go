package html

import (
	"github.com/rankbook/rankbook/analysis"
	"github.com/rankbook/rankbook/analysis/profiletime"
	"github.com/rankbook/rankbook/analysis/ranktree"
	"github.com/rankbook/rankbook/analysis/table"
	jobchart "github.com/rankbook/rankbook/internal/chart/job"
	"github.com/rankbook/rankbook/reports/internal/content"
)

// The sections' ids, which findings link to.
const (
	accountID       = "account"
	idleID          = "idle"
	findingsID      = "findings"
	boundsID        = "bounds"
	ranksID         = "ranks"
	communicationID = "communication"
	stepsID         = "steps"
	timelineID      = "timeline"
	operatorsID     = "operators"
	basisID         = "basis"
)

// explorer lays out the sections in which a job is explored.
type explorer struct {
	report *content.Report
	job    *analysis.Job
	view   *jobchart.View
	scopes *scopes
	model  *profiletime.Model
	// collectivesOfRank holds places in model.Collectives.
	collectivesOfRank map[int][]int
}

func newExplorer(r *content.Report) explorer {
	view, model := jobchart.New(r.Job), r.Job.ProfileTime()
	return explorer{r, r.Job, view, newScopes(r, view), model, collectivesByRank(model.Collectives, r.Job.Ranks())}
}

// scopedIfSmall returns a panel that follows the chosen ranks, unless so many can be chosen that the file would grow too large.
func (e explorer) scopedIfSmall(draw func(scope) markup) panel {
	const mostScopes = 100
	if len(e.scopes.list) > mostScopes {
		return whole(draw(wholeJob))
	}
	return scoped(draw)
}

func (e explorer) sections() []section {
	return []section{e.bounds(), e.ranks(), e.communication(), e.steps(), e.idle(), e.timeline(), e.operators(), e.structure()}
}

func (e explorer) bounds() section {
	lead := "Each kernel's time goes to the resource that limits it."
	if len(e.job.Ranks()) > 1 {
		lead += " Ranks that wait for a slow one show more communication; the slow one shows more computing."
	}
	return section{
		ID: boundsID, Menu: "Bounds", Title: "Bounds by rank", Lead: lead,
		Panels: []panel{
			scoped(func(s scope) markup { return s.chart(e.view.Bounds(s.Ranks)) }),
			following(foldedTable(e.job.Bounds()), foldedTable(e.job.Evidence())),
		},
	}
}

func (e explorer) ranks() section {
	s := section{ID: ranksID, Menu: "Ranks", Title: "Ranks by stage and replica", Lead: "The layout is " + e.job.Layout().String() + "."}
	if e.job.Layout().World == 1 {
		s.Lead, s.Panels = "", []panel{whole(nothing("One rank", "The job has a single rank, so there are no stages or replicas to compare."))}
		return s
	}
	var maps []option
	for _, m := range jobchart.Metrics() {
		maps = append(maps, option{m.Key, m.Label, e.view.HeatMap(m.Key)})
	}
	help := map[string]string{}
	for _, c := range e.job.Times().Columns() {
		help[c.Name] = c.Help
	}
	s.Panels = []panel{following(chartChoice("metric", "Colour by", maps)), following(rankTree(e.job.Tree(), e.scopes, help))}
	var rollUps []markup
	for _, by := range []struct {
		axis ranktree.Axis
		name string
	}{{ranktree.PP, "stage"}, {ranktree.DP, "replica"}, {ranktree.Host, "host"}} {
		if t := e.job.RollUp(by.axis); t.Len() > 1 && t.Len() < e.job.Layout().World {
			t = only(t, t.Columns()[0].Name, "ranks", "missing", "total", "computing", "communication", "copy", "free", "computing_max", "computing_max_rank")
			t.Title = "Time by " + by.name
			rollUps = append(rollUps, foldedTable(t))
		}
	}
	s.Panels = append(s.Panels, whole(rollUps...))
	return s
}

func (e explorer) steps() section {
	return section{
		ID: stepsID, Menu: "Steps", Title: "Steps",
		Panels: []panel{
			scoped(func(s scope) markup { return s.chart(e.view.Steps(s.Ranks)) }),
			whole(e.serving()),
		},
	}
}

// serving stays folded unless the job is an inference server.
func (e explorer) serving() markup {
	f := e.view.Serving()
	if f.Plot == nil {
		return folded("Prefill against decode", markup(`<p class="empty">`+escape(f.Note)+"</p>"))
	}
	return chart(f) + tabled(only(e.job.Serving(), "kind", "steps", "requests", "tokens", "context", "time", "median", "per_token", "tokens_per_s", "bandwidth_share", "bytes_known"))
}

func (e explorer) operators() section {
	return section{
		ID: operatorsID, Menu: "Operators", Title: "Operators",
		Lead: "An operator under the slope is limited by memory, and one under a level roof by arithmetic. Its distance below is what tuning could gain. Choose a circle to find its row, or a row's ring to find its circle.",
		Panels: []panel{
			whole(record(e.job.Utilization().Table())),
			scoped(func(s scope) markup { return s.chart(e.view.Roofline(s.Ranks, min(300, 2*s.rows))) }),
			scoped(e.operatorTable),
			scoped(e.phases),
			scoped(func(s scope) markup {
				return s.foldedTable(e.job.Annotations(s.Ranks...)) + s.foldedTable(e.job.SourceLines(s.Ranks...))
			}),
		},
	}
}

func (e explorer) phases(s scope) markup {
	t := e.job.Phases(s.Ranks...)
	if t.Len() == 0 {
		return tabled(t)
	}
	return s.chart(e.view.Phases(s.Ranks)) + folded("The same as a table", grid{Table: t, bare: true}.markup())
}

func (e explorer) operatorTable(s scope) markup {
	t := only(e.job.Operators(s.Ranks...), "operator", "shapes", "bound", "evidence", "calls", "per_step", "share",
		"efficiency", "gain", "arithmetic", "bandwidth", "flag", "kernel")
	link := func(row table.Row) string {
		return jobchart.OperatorLink(row.Text("operator"), row.Text("shapes"), row.Text("kernel"))
	}
	return grid{Table: t, limit: s.rows, search: true, link: link, small: "kernel", under: map[string]string{"operator": "shapes", "efficiency": "flag"}}.markup()
}
