package html

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rankbook/rankbook/analysis/profiletime"
	"github.com/rankbook/rankbook/analysis/roofline"
	"github.com/rankbook/rankbook/analysis/trace"
	jobchart "github.com/rankbook/rankbook/internal/chart/job"
	"github.com/rankbook/rankbook/internal/chart/model"
	"github.com/rankbook/rankbook/internal/text"
)

// mostListed is the length of the lists under a line of the account.
const mostListed = 5

// ledger draws the account, each line of which opens to its findings, ranks and operators.
type ledger struct {
	explorer
	byRank map[int]map[string]time.Duration
}

func (e explorer) account() section {
	l := ledger{e, map[int]map[string]time.Duration{}}
	for _, rank := range e.job.Ranks() {
		l.byRank[rank] = map[string]time.Duration{}
		for _, line := range e.job.Account(rank) {
			l.byRank[rank][line.Name] = line.Time
		}
	}
	s := section{
		ID: accountID, Menu: "Account", Title: "From the hardware's peak down to useful work",
		Lead:   "The lines add up to one usual step. Choose one to see its findings, ranks and operators.",
		Panels: []panel{scoped(l.draw)},
	}
	var oneOffs []string
	for _, o := range e.job.OneOffList() {
		oneOffs = append(oneOffs, o.String())
	}
	if len(oneOffs) > 0 {
		s.Panels = append(s.Panels, whole(list("One-offs, which no figure for a step includes", oneOffs)))
	}
	return s
}

func (l ledger) draw(s scope) markup {
	account := l.job.Account(s.Ranks...)
	drops := jobchart.Waterfall(account)
	if len(drops) == 0 {
		return nothing("No usual step", "These ranks have no whole step in the capture. Record at least three steps, after a few of warm-up.")
	}
	times, total := map[string]time.Duration{}, time.Duration(0)
	for _, line := range account {
		times[line.Name] = line.Time
	}
	for _, d := range drops {
		total += d.Time
	}
	var b strings.Builder
	cells := func(label markup, class string, d, below time.Duration) {
		share := float64(d) / float64(total)
		fmt.Fprintf(&b, `<span>%s</span><span class="split"><i class="k-%s" style="margin-left:%.1f%%;width:%.1f%%"></i></span><span>%s</span><span>%s</span>`,
			label, class, 100*float64(below)/float64(total), 100*share, text.Duration(d), text.Percent(share))
	}
	b.WriteString(`<div class="tree account"><div class="row use">`)
	cells(markup("One step "+escape(s.whose())), "step", total, 0)
	b.WriteString("</div>")
	operators, left := l.job.OperatorList(s.Ranks...), total
	for _, d := range drops {
		b.WriteString(`<div class="row use">`)
		cells(markup(escape(d.Label)), d.Key, d.Time, left-d.Time)
		b.WriteString("</div>")
		for _, line := range slices.SortedStableFunc(slices.Values(d.Lines), func(a, b string) int { return cmp.Compare(times[b], times[a]) }) {
			left -= times[line]
			fmt.Fprintf(&b, `<details data-key="%s"><summary class="row" style="--depth:1">`, escape(line))
			cells(markup(escape(line)), d.Key, times[line], left)
			b.WriteString(`</summary><div class="about">` + l.findingsOf(line, s) + l.ranksOf(line, s))
			switch d.Use {
			case jobchart.Idling:
				b.WriteString(l.spansOf(line, s))
			case jobchart.Waiting, jobchart.MovingData:
				b.WriteString(l.collectivesOf(line, s))
			default:
				b.WriteString(operatorsOf(line, operators, times[jobchart.FlopsLine] > 0))
			}
			b.WriteString("</div></details>")
		}
	}
	note := account.Table().Note
	if times[jobchart.FlopsLine] == 0 {
		note = "Useful work is not known: " + account[0].Note + "."
	}
	return markup(b.String() + `</div><p class="note">` + escape(model.Sentences(note, l.report.WaterfallNote)) + "</p>")
}

// listing returns a titled list of items, or what stands in their place, and then a link onwards.
func listing(title string, items []string, otherwise, onwards string) string {
	if len(items) == 0 {
		return "<div><h4>" + title + `</h4><p class="empty">` + otherwise + "</p>" + onwards + "</div>"
	}
	return "<div><h4>" + title + "</h4><ul>" + strings.Join(items, "") + "</ul>" + onwards + "</div>"
}

func item(label, value string) string { return "<li><span>" + label + "</span><b>" + value + "</b>" }

func (l ledger) findingsOf(line string, s scope) string {
	var items []string
	for i, f := range l.report.Findings {
		if slices.Contains(f.Lines, line) && (f.Straggler || s.meets(f.Ranks)) {
			worth := ""
			if f.Saving > 0 {
				worth = "saves " + f.Worth
			}
			items = append(items, item(fmt.Sprintf(`<a href="#finding-%d">%[1]d. %s</a>`, i+1, escape(f.Title)), escape(worth)))
		}
	}
	return listing("Findings", items, "None is about this line.", "")
}

func (l ledger) ranksOf(line string, s scope) string {
	ranks := slices.Clone(s.Ranks)
	if s.isJob() {
		ranks = l.job.Ranks()
	}
	ranks = slices.DeleteFunc(ranks, func(rank int) bool { return len(l.byRank[rank]) == 0 })
	if len(ranks) < 2 {
		return ""
	}
	slices.SortStableFunc(ranks, func(a, b int) int { return cmp.Compare(l.byRank[b][line], l.byRank[a][line]) })
	title := "Ranks"
	if len(ranks) > mostListed { // a rank that waits least is often the one waited for
		title, ranks = "Ranks with the most, and with the least", append(ranks[:mostListed-1], ranks[len(ranks)-1])
	}
	var items []string
	for _, rank := range ranks {
		items = append(items, item(fmt.Sprintf(`<a href="#/%s">Rank %d</a>`, model.RankLink(rank), rank), text.Duration(l.byRank[rank][line])))
	}
	return listing(title, items, "", "")
}

// spansOf lists the host's spans that findings give as the causes of a line.
func (l ledger) spansOf(line string, s scope) string {
	var items []string
	for _, f := range l.report.Findings {
		if !slices.Contains(f.Lines, line) || !s.meets(f.Ranks) {
			continue
		}
		for _, c := range f.Causes[:min(len(f.Causes), mostListed-len(items))] {
			items = append(items, item(escape(text.Span(c.Name, shortName))+" <small>"+text.Ranks(f.Ranks)+"</small>", text.Duration(c.Time)))
		}
	}
	return listing("Host spans that its findings name, in a step", items, "No finding names a span.", `<a href="#`+idleID+`">All idle time by host span</a>`)
}

func (l ledger) collectivesOf(line string, s scope) string {
	if line == "exposed copies" {
		return listing("Operations", nil, "Copies have a lane of their own on the timeline.", `<a href="#`+timelineID+`">Timeline</a>`)
	}
	use, _ := jobchart.UseOf(line)
	cost := func(c profiletime.Collective) time.Duration {
		switch {
		case use == jobchart.Waiting && (c.Dimension == trace.PP) == (line == jobchart.BubbleLine) && !strings.HasSuffix(line, "unrecorded"):
			return c.Wait.Value
		case use == jobchart.MovingData && slices.Contains(strings.Fields(line), c.Dimension.String()):
			return c.Transfer
		}
		return 0
	}
	all := slices.DeleteFunc(slices.Clone(l.collectivesIn(s)), func(c profiletime.Collective) bool { return cost(c) == 0 })
	slices.SortStableFunc(all, func(a, b profiletime.Collective) int { return cmp.Compare(cost(b), cost(a)) })
	var items []string
	for _, c := range all[:min(len(all), mostListed, s.rows/3)] {
		label := c.Kind.String()
		if c.Bytes.Known {
			label += " of " + text.Bytes(float64(c.Bytes.Value))
		}
		if len(c.Members) > 0 {
			label += " <small>" + text.Ranks(c.Members) + "</small>"
		}
		items = append(items, item(label, text.Duration(cost(c))))
	}
	return listing("Operations, per member over the whole capture", items, "No recorded operation holds this time.", `<a href="#`+communicationID+`">Communication</a>`)
}

// operatorsOf lists the longest operators of a line of computing. counted says whether the model's flops are known.
func operatorsOf(line string, operators []roofline.Operator, counted bool) string {
	var items []string
	for _, o := range operators {
		own := jobchart.UncountedLine
		switch matrix := o.Work.MatrixFlops > 0 && o.Bound != roofline.Memory; {
		case line == jobchart.FlopsLine && o.Work.MatrixFlops > 0:
			own = line
		case matrix && counted:
			own = jobchart.BeyondPeakLine
		case !matrix && (o.Bound == roofline.Memory || o.Bound == roofline.GP):
			own = jobchart.MemoryLine
		}
		if own == line && o.PerStep > 0 && len(items) < mostListed {
			label := fmt.Sprintf(`<a href="#%s" data-op="%s">%s</a>`, operatorsID, jobchart.OperatorLink(o.Name, o.Shapes, o.Kernel), escape(text.Short(o.Name, longestSmall)))
			items = append(items, item(label+" <small>"+escape(text.Truncate(o.Shapes, longestSmall))+"</small>", text.Duration(o.PerStep)))
		}
	}
	otherwise := "No operator was recorded for it."
	if line == jobchart.RecomputedLine {
		otherwise = "These are the forward pass's operators, run again."
	}
	return listing("Operators, with their whole time in a step", items, otherwise, `<a href="#`+operatorsID+`">All operators</a>`)
}
