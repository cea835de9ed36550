package html

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/performance"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/rankbook/rankbook/analysis"
	"github.com/rankbook/rankbook/analysis/load"
	"github.com/rankbook/rankbook/analysis/synth"
	"github.com/rankbook/rankbook/internal/browsertest"
	"github.com/rankbook/rankbook/internal/testenv"
	"github.com/rankbook/rankbook/internal/testjob"
	"github.com/rankbook/rankbook/internal/text"
	"github.com/rankbook/rankbook/reports/internal/content"
)

// Expressions about the page.
const (
	showing = `document.documentElement.dataset.showing`
	// undrawn lists the charts in view that have neither shapes nor a reason for having none.
	undrawn = `[...document.querySelectorAll(".chart")].filter((c) => c.checkVisibility() &&
		!(c.dataset.drawn === "empty" ? c.querySelector(".rb-empty").textContent : c.querySelectorAll(".rb-surface svg path").length > 2)).map((c) => c.textContent)`
	// misplaced lists the labels that leave their chart or run into another.
	misplaced = `[...document.querySelectorAll(".rb-surface svg")].flatMap((svg) => {
		const frame = svg.getBoundingClientRect();
		const labels = [...svg.querySelectorAll("text")].map((e) => ({text: e.textContent, box: e.getBoundingClientRect()})).filter((l) => l.box.width);
		const touch = (a, b) => a.left < b.right - 1 && b.left < a.right - 1 && a.top < b.bottom - 3 && b.top < a.bottom - 3;
		return labels.filter(({box}, i) => box.left < frame.left - 1 || box.right > frame.right + 1 || box.top < frame.top - 1 || box.bottom > frame.bottom + 1 ||
			labels.some((o, n) => n !== i && touch(box, o.box))).map((l) => svg.closest(".chart").firstChild.textContent + ": " + l.text);
	})`
	sideways = `document.documentElement.scrollWidth > document.documentElement.clientWidth`
)

func textOf(selector string) string {
	return fmt.Sprintf("document.querySelector(%q)?.textContent", selector)
}

func save(tb testing.TB, page string) string {
	tb.Helper()
	path := filepath.Join(tb.TempDir(), "report.html")
	if err := os.WriteFile(path, []byte(page), 0o600); err != nil {
		tb.Fatal(err)
	}
	return "file://" + filepath.ToSlash(path)
}

func wantDrawn(b *browsertest.Browser, scope string) {
	b.Want(showing, scope)
	b.Want(undrawn, "")
	b.Want(misplaced, "")
	b.Want(sideways, "false")
}

func TestExploring(t *testing.T) {
	job := slowRank(t)
	url := save(t, render(t, content.New(job, content.Settings{})))
	b := browsertest.Start(t)
	b.Open(url)
	wantDrawn(b, "all")
	b.Want(`["#bounds", "#ranks", "#communication", "#steps", "#idle", "#timeline", "#operators"].map((s) => document.querySelector(s + " .chart").dataset.drawn)`,
		"bars,heat,bars,bars,bars,lanes,points")

	t.Log("a finding leads to its rank, and the rest follows")
	b.Click(`.finding a[data-choose="rank-5"]`)
	wantDrawn(b, "rank-5")
	b.Want(`[location.hash, document.activeElement.id]`, "#bounds/rank-5,bounds")
	b.Want(textOf("#bounds .rb-title"), "Where rank 5's time goes, over the whole capture")
	b.Want(`[...document.querySelectorAll("#bounds tr[data-rank]:not([hidden])")].map((r) => r.dataset.rank)`, "5,5")
	b.Want(textOf("#communication td:nth-child(3)"), text.Duration(job.ProfileTime().Rank(5).PerStep.Costs[0].Total))
	b.Want(`document.querySelector(".tree [aria-current]").checkVisibility()`, "true")
	b.Want(`[...document.querySelectorAll(".timeline input:checked")].map((i) => i.value)`, "5")
	b.Text("history.back()")
	wantDrawn(b, "all")

	t.Log("a tree node, and a cell of the heat map")
	b.Click(`.tree [data-choose="replica-1"]`)
	wantDrawn(b, "replica-1")
	b.Want(textOf(".chosen p"), "Showing Replica 1 · ranks 2, 3, 6, 7")
	b.Click(`#ranks label:nth-of-type(3)`)
	b.Want(textOf("#ranks .options > :not([hidden]) .rb-title"), "Waiting for other ranks per step on each rank, by stage and replica")
	b.ClickAt("#ranks .options > :not([hidden]) .rb-plot", 0.95, 0.15)
	wantDrawn(b, "rank-3")
	b.Click(`.chosen a`)
	wantDrawn(b, "all")

	t.Log("the keyboard alone")
	b.Focus("#bounds .rb-plot")
	b.Press(kb.ArrowDown + kb.ArrowDown)
	b.Want(textOf("#bounds .rb-tip strong"), "Rank 1")
	b.Press(kb.Enter)
	b.Want(`[`+showing+`, document.activeElement.className]`, "rank-1,rb-plot")
	b.Focus(`[data-figure="step_time"] [data-help]`)
	b.Want(textOf("#help:not([hidden])")+`.includes("usual steps")`, "true")

	t.Log("the operator table sorts and searches, and the roofline names operators")
	b.Open(url + "#operators/stage-1")
	wantDrawn(b, "stage-1")
	const operators = `#operators table[aria-label="Operators"]`
	b.Click(operators + " th:nth-child(4) button")
	b.Want(`[...document.querySelectorAll('`+operators+` td:nth-child(4)')].map((c) => +c.dataset.v).every((v, i, all) => !i || v <= all[i - 1])`, "true")
	b.Focus(`#operators input[type=search]`)
	b.Press("GELU backward")
	b.Want(`[...document.querySelectorAll('`+operators+` tbody tr:not([hidden])')].map((r) => r.cells[0].firstChild.textContent.trim())`, "aten::gelu_backward")
	b.Focus("#operators .rb-plot")
	b.Press(kb.ArrowRight)
	b.Want(textOf("#operators .rb-tip")+`.match(/^aten::.*Achieved rate.*FLOP\/s/) !== null`, "true")

	t.Log("the timeline zooms until kernels have names")
	const named = `[...document.querySelectorAll(".timeline svg text")].filter((e) => e.textContent.startsWith("aten")).length`
	before := b.Text(named)
	b.Focus(".timeline .rb-plot")
	b.Press("+++")
	b.Want(named+" > "+before, "true")
	b.Press(kb.ArrowRight)
	b.Want(textOf(".timeline .rb-tip")+`.includes("Starts at")`, "true")
	b.Press("0")
	b.Want(named, before)

	t.Log("dark, narrow, and in print")
	const inkOfLabels = `document.querySelector("#bounds svg text").getAttribute("fill")`
	dark := emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: "dark"}}}
	if _, err := chromedp.Call(b.Context(), emulation.SetEmulatedMedia, dark); err != nil {
		t.Fatal(err)
	}
	b.Want(inkOfLabels, "#a0a9b8")
	b.Run(chromedp.EmulateViewport(360, 700))
	b.Want(`[...document.querySelectorAll(".rb-surface svg")].some((s) => s.clientWidth > 360)`, "false")
	wantDrawn(b, "stage-1")
	b.Text(`addEventListener("beforeprint", () => (window.printed = ` + inkOfLabels + `))`)
	pdf, err := chromedp.Run(b.Context(), chromedp.PrintToPDF())
	if err != nil {
		t.Fatal(err)
	}
	b.Want(`[printed, `+inkOfLabels+`]`, "#5b6575,#a0a9b8")
	toText := exec.Command(testenv.Program(t, "pdftotext"), "-", "-")
	toText.Stdin = bytes.NewReader(pdf)
	printed, err := toText.Output()
	for _, want := range []string{"Showing Stage 1", "Arithmetic intensity", "Seen in steps"} {
		if !bytes.Contains(printed, []byte(want)) {
			t.Errorf("the printed page lacks %q (%v)", want, err)
		}
	}
}

func TestNamesAppearAsText(t *testing.T) {
	job := hostileJob(t, 50_000)
	b := browsertest.Start(t)
	b.Open(save(t, render(t, content.New(job, content.Settings{Title: hostile}))) + "#/rank-1")
	wantDrawn(b, "rank-1")
	b.Want(textOf("h1"), hostile)
	b.Want(textOf(".chosen span")+`.includes("</script><!--<script><img")`, "true")
	b.Click(`#operators td [data-full]`)
	b.Want(textOf(`#operators td span`), hostile)
	b.Focus(`#operators td [data-full]`)
	b.Press(kb.Enter)
	b.Want(textOf(`#operators td span`)+`.length < `+fmt.Sprint(len([]rune(hostile))), "true")
	b.Click(`#operators td [data-full*="WWW"]`)
	b.Want(sideways, "false")
	for _, plot := range []string{"#operators .rb-plot", ".timeline .rb-plot", "#ranks .rb-plot"} {
		b.Focus(plot)
		b.Press(kb.ArrowRight)
		if !strings.HasPrefix(plot, ".timeline") {
			b.Press(kb.ArrowRight)
		}
		b.Want(textOf(plot+" .rb-tip")+`.includes("</script><!--<script><img")`, "true")
	}
	b.Want(`document.images.length`, "0")

	comparison, err := analysis.Compare(job, hostileJob(t, 0))
	if err != nil {
		t.Fatal(err)
	}
	var page strings.Builder
	if err := WriteComparison(t.Context(), &page, content.NewComparison(comparison, content.Settings{Title: hostile})); err != nil {
		t.Fatal(err)
	}
	b.Open(save(t, page.String()))
	wantDrawn(b, "all")
	b.Want(`[document.title, document.images.length]`, hostile+",0")
	b.Want(textOf("#operator svg")+`.includes("</script>")`, "true")
}

func TestPackedPartsUnfold(t *testing.T) {
	job := testjob.New(t, synth.Config{DP: 200, Layers: 1, Microbatches: 1, Steps: 1, Format: synth.Table})
	b := browsertest.Start(t)
	b.Open(save(t, render(t, content.New(job, content.Settings{}))) + "#/rank-151")
	wantDrawn(b, "rank-151")
	b.Want(`document.querySelectorAll("#bounds details:first-child > [data-packed]").length`, "1")
	b.Click("#bounds summary")
	b.Want(`[...document.querySelectorAll("#bounds [open] tr[data-rank]:not([hidden])")].map((r) => r.dataset.rank)`, "151")
	b.Click(`#ranks label:nth-of-type(2)`)
	b.Want(`document.querySelector("#ranks .options > :not([hidden]) .chart")?.dataset.drawn`, "heat")
	b.Want(textOf(".timeline .absent:not([hidden]) var"), "151")
}

func TestRealCaptures(t *testing.T) {
	b := browsertest.Start(t)
	for _, name := range []string{"kineto/h100-bert", "kineto/dlrm-8rank", "kineto/sampled-2of128", "ascend/pp2dp2-4rank", "table/stage-imbalance"} {
		job, err := load.Open(t.Context(), testenv.Shared(t, "traces/"+name))
		if err != nil {
			t.Fatal(err)
		}
		t.Log(name)
		b.Open(save(t, render(t, content.New(job, content.Settings{}))))
		wantDrawn(b, "all")
	}
}

// BenchmarkLargeJob writes the page of 1,024 ranks, and reports its size and the
// processor time that Chromium's main thread takes until every chart is drawn.
func BenchmarkLargeJob(b *testing.B) {
	r := content.New(testjob.New(b, synth.Config{TP: 8, DP: 16, PP: 8, Layers: 8, Microbatches: 8, Steps: 2, Noise: 0.02}), content.Settings{})
	var page string
	for b.Loop() {
		page = render(b, r)
	}
	b.ReportMetric(float64(len(page))/1e6, "MB")
	browser := browsertest.Start(b)
	if _, err := chromedp.Call(browser.Context(), performance.Enable, performance.EnableParams{TimeDomain: "threadTicks"}); err != nil {
		b.Fatal(err)
	}
	browser.Open(save(b, page))
	browser.Want(showing, "all")
	var opened float64
	if _, err := fmt.Sscan(browser.Text("performance.now()"), &opened); err != nil {
		b.Fatal(err)
	}
	b.ReportMetric(opened/1e3, "s-to-draw")
	result, err := chromedp.Call(browser.Context(), performance.GetMetrics, struct{}{})
	if err != nil {
		b.Fatal(err)
	}
	for _, m := range result.Metrics {
		if m.Name == "TaskDuration" {
			b.ReportMetric(m.Value, "cpu-s-to-draw")
		}
	}
	wantDrawn(browser, "all")
}
