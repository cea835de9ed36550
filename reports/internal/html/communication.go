package html

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rankbook/rankbook/analysis/profiletime"
	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/analysis/trace"
	jobchart "github.com/rankbook/rankbook/internal/chart/job"
	"github.com/rankbook/rankbook/internal/text"
)

// communicationOf returns the job's model as it would be with only the scope's ranks.
func (e explorer) communicationOf(s scope) *profiletime.Model {
	if s.isJob() {
		return e.model
	}
	model := *e.model
	model.PerStep = model.Mean(s.Ranks)
	return &model
}

func (e explorer) communication() section {
	s := section{
		ID: communicationID, Menu: "Communication", Title: "Communication",
		Lead:   "A faster network shortens transfers. Waiting shrinks only when the last rank to arrive comes sooner. What is hidden under computing costs nothing.",
		Panels: []panel{scoped(func(s scope) markup { return s.chart(e.view.Communication(s.Ranks)) })},
	}
	if len(e.model.Collectives) == 0 && e.job.Communication().Len() == 0 {
		s.Lead = ""
		return s
	}
	s.Panels = append(s.Panels,
		scoped(func(s scope) markup { return tabled(e.communicationOf(s).Table()) }),
		scoped(func(s scope) markup { return figuresOfDimensions(e.communicationOf(s).Figures()) }),
		scoped(e.collectives),
	)
	if e.job.FSDPGathers().Len() > 0 {
		s.Panels = append(s.Panels, scoped(func(s scope) markup { return s.foldedTable(e.job.FSDPGathers(s.Ranks...)) }))
	}
	return s
}

// figuresOfDimensions sets each dimension's figures in a list of its own.
func figuresOfDimensions(t *table.Table) markup {
	if t.Len() == 0 {
		return ""
	}
	var b strings.Builder
	b.WriteString("<h3>" + escape(t.Title) + `</h3><div class="lists">`)
	for group := range t.GroupBy("dimension").Rows() {
		b.WriteString("<dl><dt>" + escape(dimensionName(group.Text("dimension"))) + "</dt>")
		for row := range t.Where("dimension", group.Text("dimension")).Rows() {
			unit, v := table.Duration, row.Value("time")
			if v.Known() && !v.IsNumber() {
				unit, v = table.Share, row.Value("share")
			}
			help := row.Text("definition")
			if upstream := row.Text("upstream_name"); upstream != "" {
				help += " In MindSpeed: " + upstream + "."
			}
			b.WriteString(string("<dd>" + defined(capital(row.Text("figure")), help) + "<b>" + figure(unit, v) + "</b></dd>"))
		}
		b.WriteString("</dl>")
	}
	return markup(b.String() + `</div><p class="note">` + escape(t.Note) + "</p>")
}

func dimensionName(key string) string {
	for _, d := range trace.Dimensions() {
		if d.String() == key {
			return jobchart.DimensionName(d)
		}
	}
	return key
}

// anyRank stands for the members of a collective where they were not recorded.
const anyRank = -1

// collectivesByRank lists, for each rank present, the places of the collectives that it takes part in.
func collectivesByRank(all []profiletime.Collective, present []int) map[int][]int {
	places := map[int][]int{}
	for i, c := range all {
		if len(c.Members) == 0 {
			places[anyRank] = append(places[anyRank], i)
		}
		for _, rank := range c.Members {
			if _, ok := slices.BinarySearch(present, rank); ok {
				places[rank] = append(places[rank], i)
			}
		}
	}
	return places
}

// collectivesIn returns the collectives that the scope's ranks take part in. Do not change them.
func (e explorer) collectivesIn(s scope) []profiletime.Collective {
	if s.isJob() {
		return e.model.Collectives
	}
	places := slices.Clone(e.collectivesOfRank[anyRank])
	for _, rank := range s.Ranks {
		places = append(places, e.collectivesOfRank[rank]...)
	}
	slices.Sort(places)
	var chosen []profiletime.Collective
	for _, i := range slices.Compact(places) {
		chosen = append(chosen, e.model.Collectives[i])
	}
	return chosen
}

func (e explorer) collectives(s scope) markup {
	const mostCollectives = 200
	model, chosen := *e.model, e.collectivesIn(s)
	model.Collectives = chosen[:min(len(chosen), s.rows, mostCollectives)]
	more := len(chosen) - len(model.Collectives)
	t := only(model.CollectivesTable(), "group", "ranks", "dimension", "kind", "bytes", "count", "total", "transfer", "wait",
		"algorithm_bandwidth", "bus_bandwidth", "link", "peak_share", "partial")
	if t.Len() == 0 {
		t.Note = "No collective is known to include these ranks."
	}
	if more > 0 {
		t.Note += fmt.Sprintf(" Left out: %s with less time.", text.Plural(more, "row"))
	}
	shown := grid{Table: t, small: "group"}
	if !s.isJob() {
		shown.caution = "These are the groups that the chosen ranks are in. Times are means over all of a group's members, not those ranks' own: the tables above have theirs."
	}
	return shown.markup()
}
