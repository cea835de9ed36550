package html

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/chromedp/chromedp/kb"

	"github.com/rankbook/rankbook/analysis"
	"github.com/rankbook/rankbook/analysis/load"
	"github.com/rankbook/rankbook/analysis/synth"
	"github.com/rankbook/rankbook/internal/browsertest"
	"github.com/rankbook/rankbook/internal/chart/model"
	"github.com/rankbook/rankbook/internal/chart/palette"
	"github.com/rankbook/rankbook/internal/testenv"
	"github.com/rankbook/rankbook/internal/testjob"
	"github.com/rankbook/rankbook/internal/text"
	"github.com/rankbook/rankbook/reports/internal/content"
)

const operatorRows = `#operators table[aria-label="Operators"] tbody tr`

func TestTheViewLivesInTheAddress(t *testing.T) {
	url := save(t, render(t, content.New(slowRank(t), content.Settings{})))
	b := browsertest.Start(t)
	const (
		metric = `document.querySelector("[name=metric]:checked").value`
		sorted = `[...document.querySelectorAll("#operators th[aria-sort]")].map((th) => th.textContent + " " + th.ariaSort)`
		search = `document.querySelector("#operators input[type=search]").value`
		tip    = `document.querySelector("#ranks .options > :not([hidden]) .rb-tip strong")?.textContent`
	)

	t.Log("a line of the account leads to its finding, ranks and operators")
	b.Open(url)
	b.Click(`#account [data-key="waiting for a slower rank"] summary`)
	b.Want(textOf(`#account [open] a[href="#finding-1"]`), "1. Rank 5 holds up the rest")
	b.Want(`location.hash`, "#account?open=waiting+for+a+slower+rank")
	b.Click(`#account [data-key="matrix kernels beyond the peak"] summary`)
	b.Click(`#account [open] [data-op]`)
	b.Want(textOf(operatorRows+`[aria-current] td`)+`.startsWith(`+textOf(`#account [open] [data-op]`)+`)`, "true")

	t.Log("a row finds its circle, and the circle its row")
	b.Click(operatorRows + ":nth-child(3) .locate")
	b.Want(textOf(operatorRows+":nth-child(3) td")+`.startsWith(`+textOf("#operators .rb-tip strong")+`)`, "true")
	b.Press(kb.Enter)
	b.Want(`document.querySelector('`+operatorRows+`[aria-current]').sectionRowIndex`, "2")
	b.Want(`[...document.querySelectorAll("#operators svg text")].some((e) => /^aten::.*: .*s$/.test(e.textContent))`, "true")

	t.Log("choosing a rank keeps the section, the order and the search, and so does a link")
	b.Open(url + "#ranks")
	b.Click(`#ranks label:has([value=wait])`)
	b.Click(`#operators table[aria-label="Operators"] th:nth-child(4) button`)
	b.Focus(`#operators input[type=search]`)
	b.Press("mm")
	before := b.Text(`history.length`)
	b.Focus("#scope")
	b.Press(kb.ArrowDown + kb.ArrowDown + kb.ArrowDown)
	b.Want(showing+` === document.getElementById("scope").value`, "true")
	b.Want(`history.length - `+before, "1")
	scope := b.Text(showing)
	for range 2 {
		b.Want(`[location.hash.split("?")[0], `+showing+`, `+metric+`, `+sorted+`, `+search+`]`, "#operators/"+scope+","+scope+",wait,Calls descending,mm")
		b.Open(url + b.Text(`location.hash`))
	}

	t.Log("a finding opens its own metric")
	b.Want(`document.activeElement.id`, "operators") // until then, the page may still scroll
	b.Click(`#finding-1 a[href^="#ranks"]`)
	b.Want(`[`+showing+`, `+metric+`]`, "rank-5,computing")
	b.Want(`[...document.querySelectorAll(".panel.scoped")].flatMap((p) => p.innerHTML.match(/.{0,30}as the mean over (the )?ranks.{0,30}/g) ?? [])`, "")

	t.Log("a rank that is not there")
	b.Open(url + "#bounds/rank-99")
	b.Want(`[`+showing+`, `+textOf(".notice:not([hidden]) b")+`]`, "all,rank 99")

	t.Log("Tab in the top bar leaves the page where it is")
	b.Open(url + "#steps")
	b.Want(`document.activeElement.id`, "steps")
	before = b.Text(`scrollY`)
	b.Focus("nav a")
	b.Press(kb.Tab + kb.Tab + kb.Tab)
	b.Want(`[document.activeElement.parentElement.tagName, scrollY]`, "NAV,"+before)

	t.Log("arrows go their own way on the heat map")
	b.Focus("#ranks .options > :not([hidden]) .rb-plot")
	b.Press(kb.ArrowDown)
	b.Want(tip, "Rank 0")
	b.Press(kb.ArrowRight)
	right := b.Text(tip)
	b.Press(kb.ArrowLeft)
	const outline = `document.querySelector("#ranks .options > :not([hidden]) .rb-outline").style`
	left := b.Text(outline + ".left")
	b.Press(kb.ArrowDown)
	b.Want(`[`+outline+`.left, ["Rank 0", "`+right+`"].includes(`+tip+`)]`, left+",false")

	t.Log("a zoomed timeline moves, and a link keeps it so")
	const zoom = `new URLSearchParams(location.hash.split("?")[1]).get("zoom")`
	const ticks = `[...document.querySelectorAll(".timeline svg text")].map((e) => e.textContent).filter((s) => /^[\d.,]+$/.test(s))`
	b.Focus(".timeline .rb-plot")
	b.Press("+")
	b.Want(zoom, "30_70")
	b.PressWithShift(kb.ArrowRight)
	b.Want(zoom, "50_90")
	before = b.Text(ticks)
	b.Open(url + b.Text(`location.hash`))
	b.Want(ticks, before)
}

// rawEvent is one event of a PyTorch trace. Times are in microseconds.
type rawEvent struct {
	Phase    string         `json:"ph"`
	Category string         `json:"cat"`
	Name     string         `json:"name"`
	Process  int            `json:"pid"`
	Thread   int            `json:"tid"`
	Start    int            `json:"ts"`
	Duration int            `json:"dur"`
	Args     map[string]int `json:"args,omitempty"`
}

// unevenTrace has five steps of unequal length. In each, the host pauses for 3 ms in a range of that name before the last kernel.
func unevenTrace(rank int, pause string) []rawEvent {
	var events []rawEvent
	now := 1_000_000
	for step, stretch := range []int{100, 108, 97, 112, 103} {
		start := now
		for i, name := range []string{"first", "second", "first", "third"} {
			if name == "third" {
				events, now = append(events, rawEvent{"X", "user_annotation", pause, 1, 1, now, 3000, nil}), now+3000
			}
			length, id := stretch*(40+17*i+23*rank*(i%2)), map[string]int{"correlation": len(events) + 1}
			events = append(events, rawEvent{"X", "cuda_runtime", "cudaLaunchKernel", 1, 1, now + 1, 3, id}, rawEvent{"X", "kernel", name, 0, 7, now + 5, length, id})
			now += length + 5
		}
		events = append(events, rawEvent{"X", "user_annotation", fmt.Sprint("ProfilerStep#", step), 1, 1, start, now - start, nil})
	}
	return events
}

func unevenJob(t *testing.T, pause string) *analysis.Job {
	t.Helper()
	files := fstest.MapFS{}
	for rank := range 2 {
		events, err := json.Marshal(unevenTrace(rank, pause))
		if err != nil {
			t.Fatal(err)
		}
		files[fmt.Sprintf("rank%d.json", rank)] = &fstest.MapFile{Data: fmt.Appendf(nil, `{"distributedInfo":{"rank":%d,"world_size":2},"traceEvents":%s}`, rank, events)}
	}
	job, err := load.Options{}.OpenFS(t.Context(), files)
	if err != nil {
		t.Fatal(err)
	}
	return job
}

func TestARanksOperatorsAreThoseOfItsTrace(t *testing.T) {
	url := save(t, render(t, content.New(unevenJob(t, hostile), content.Settings{})))
	b := browsertest.Start(t)
	for rank := range 2 {
		times, calls, steps := map[string]time.Duration{}, map[string]int{}, time.Duration(0)
		for _, e := range unevenTrace(rank, "") {
			if e.Category == "kernel" {
				times[e.Name], calls[e.Name] = times[e.Name]+time.Duration(e.Duration)*time.Microsecond, calls[e.Name]+1
			} else if strings.HasPrefix(e.Name, "ProfilerStep") {
				steps++
			}
		}
		var want []string
		for name, d := range times {
			want = append(want, fmt.Sprintf("%s %d %s", name, calls[name], text.Duration(d/steps)))
		}
		slices.Sort(want)
		b.Open(url + "#operators/" + model.RankLink(rank))
		wantDrawn(b, model.RankLink(rank))
		b.Want(`[...document.querySelectorAll('`+operatorRows+`')].map((row) => ["Operator", "Calls", "Per step"].map((title) =>
			row.cells[[...row.closest("table").tHead.rows[0].cells].findIndex((th) => th.textContent === title)].textContent).join(" ")).sort()`, strings.Join(want, ","))
	}

	t.Log("the host's span stands above the gap, as text")
	b.Want(`document.querySelector("#idle .spans [data-full]").dataset.full`, hostile)
	b.Focus(".timeline .rb-plot")
	b.Press(kb.ArrowRight)
	b.Want(textOf(".timeline .rb-tip")+`.match(/^<\/script><!--<script><img.*3\.00 ms.*rank 1 host/) !== null`, "true")
	b.Want(`document.images.length`, "0")
}

func TestTheTimelineWaitsAsLongAsTheAccount(t *testing.T) {
	job, err := load.Open(t.Context(), testenv.Shared(t, "traces/ascend/pp2dp2-4rank"))
	if err != nil {
		t.Fatal(err)
	}
	e := newExplorer(content.New(job, content.Settings{}))
	for _, rank := range job.Ranks() {
		var drawn, measured time.Duration
		for _, c := range e.model.Rank(rank).PerStep.Costs {
			measured += c.Wait.Value
		}
		lanes, ok := e.view.Timeline(job.TypicalStep(), []int{rank}, mostTimelineEvents).Plot.(*model.Lanes)
		if !ok {
			t.Fatalf("rank %d has no timeline", rank)
		}
		for _, lane := range lanes.Lanes {
			for _, s := range lane.Spans {
				if lanes.Kinds[s.Kind] == palette.Wait {
					drawn += s.Length
				}
			}
		}
		if (drawn - measured).Abs() > measured/100 {
			t.Errorf("rank %d waits %v on the timeline, and %v in the table", rank, drawn, measured)
		}
	}
}

func TestTheTimelineHoldsTheCriticalPath(t *testing.T) {
	for _, ranks := range []int{64, 200} {
		job := testjob.New(t, synth.Config{DP: ranks, Layers: 1, Microbatches: 1, Steps: 1, Noise: 0.05, Format: synth.Table})
		path, err := job.CriticalPath(job.TypicalStep())
		if err != nil {
			t.Fatal(err)
		}
		_, held := newExplorer(content.New(job, content.Settings{})).timelineRanks(path.Step, path)
		if want := map[int]int{64: 64, 200: mostTimelineRanks}[ranks]; len(held) != want {
			t.Errorf("of %d ranks the timeline holds %d, want %d", ranks, len(held), want)
		}
		for _, s := range path.Segments {
			if !slices.Contains(held, s.Rank) {
				t.Fatalf("of %d ranks the timeline lacks %d, which is on the critical path", ranks, s.Rank)
			}
		}
	}
}
