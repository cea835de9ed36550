package html

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/rankbook/rankbook/analysis"
	"github.com/rankbook/rankbook/analysis/load"
	"github.com/rankbook/rankbook/analysis/synth"
	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/internal/chart/echarts"
	"github.com/rankbook/rankbook/internal/chart/palette"
	"github.com/rankbook/rankbook/internal/testjob"
	"github.com/rankbook/rankbook/reports/internal/content"
)

const hostile = `</script><!--<script><img src=x onerror=alert(1)>__f__alert(2)__f__ {a|b} "' & 😀`

// slowRank is a job of 8 ranks in which rank 5 holds up the rest.
func slowRank(tb testing.TB) *analysis.Job {
	return testjob.New(tb, synth.Config{TP: 2, DP: 2, PP: 2, Steps: 2, Faults: []synth.Fault{{Kind: synth.SlowRank, Rank: 5, Factor: 1.8}}})
}

// hostileJob has markup, separators and 10,000 characters wherever an event table can hold a name.
func hostileJob(tb testing.TB, slowdown int) *analysis.Job {
	tb.Helper()
	var b bytes.Buffer
	w := csv.NewWriter(&b)
	rows := [][]string{strings.Split("rank,step,name,kind,start_us,duration_us,collective,group,flops,bytes,host", ",")}
	for i := range 6 {
		rank, step := fmt.Sprint(i%2), fmt.Sprint(i/2)
		start, work := 100_000*(i/2), 4000+i%2*slowdown
		rows = append(rows,
			[]string{rank, step, hostile, "compute", fmt.Sprint(start), fmt.Sprint(work), "", "", "1e12", "1e9", hostile},
			[]string{rank, step, "\f\v" + strings.Repeat("W", 10_000), "compute", fmt.Sprint(start + work), "1000", "", "", "1e9", "1e9", hostile},
			[]string{rank, step, hostile + "2", "comm", fmt.Sprint(start + work + 1000), fmt.Sprint(99_000 - work), "all_reduce", "0 1", "", "", hostile})
	}
	if err := w.WriteAll(rows); err != nil {
		tb.Fatal(err)
	}
	job, err := load.Options{Options: analysis.Options{Device: "H100"}}.OpenFS(tb.Context(), fstest.MapFS{`<b>"&.csv`: {Data: b.Bytes()}})
	if err != nil {
		tb.Fatal(err)
	}
	return job
}

func render(tb testing.TB, r *content.Report) string {
	tb.Helper()
	var b strings.Builder
	if err := Write(tb.Context(), &b, r); err != nil {
		tb.Fatal(err)
	}
	return b.String()
}

func TestPageHoldsWhatTheReportSays(t *testing.T) {
	r := content.New(slowRank(t), content.Settings{Price: 2, Currency: "$", Date: time.Date(2026, 3, 9, 0, 0, 0, 0, time.UTC)})
	page := render(t, r)
	wanted := []string{r.Title, r.Verdict, r.RestsOn, content.SyntheticLabel, "9 March 2026", r.Findings[0].Remedy, r.Findings[0].Who, "Apache Software Foundation"}
	for _, f := range r.Figures {
		wanted = append(wanted, f.Value)
	}
	for _, f := range append(r.Basis, r.Glossary...) {
		wanted = append(wanted, f.Text)
	}
	for _, want := range wanted {
		if !strings.Contains(page, escape(want)) {
			t.Errorf("the page lacks %q", want)
		}
	}
	if render(t, r) != page {
		t.Error("a second page differs from the first")
	}
}

func TestScopes(t *testing.T) {
	var ids []string
	for _, s := range newExplorer(content.New(testjob.New(t, synth.Config{TP: 2, DP: 2, PP: 2, Steps: 1, Ranks: []int{0, 1, 2, 4, 5}}), content.Settings{})).scopes.list {
		if !strings.HasPrefix(s.ID, "finding") {
			ids = append(ids, fmt.Sprint(s.ID, s.Ranks))
		}
	}
	// Replica 1 has only rank 2, and stage 1 of replica 0 is all there is of that stage.
	want := "stage-0[0 1 2] stage-1[4 5] replica-0[0 1 4 5] replica-0-stage-0[0 1] rank-0[0] rank-1[1] rank-2[2] rank-4[4] rank-5[5]"
	if got := strings.Join(ids, " "); got != want {
		t.Errorf("scopes = %s\nwant %s", got, want)
	}
}

func TestNamesStayTextInEveryScope(t *testing.T) {
	page := render(t, content.New(hostileJob(t, 50_000), content.Settings{Title: hostile}))
	var p packed
	if err := json.Unmarshal([]byte(regexp.MustCompile(`id="scopes">(.*?)</script>`).FindStringSubmatch(page)[1]), &p); err != nil {
		t.Fatal(err)
	}
	z, err := gzip.NewReader(bytes.NewReader(p.Blocks[0]))
	if err != nil {
		t.Fatal(err)
	}
	block, err := io.ReadAll(z)
	if err != nil {
		t.Fatal(err)
	}
	panels := strings.Count(page, `<div class="panel scoped`)
	if f, v := bytes.Count(block, []byte("\f")), bytes.Count(block, []byte("\v")); f != panels || v != panels*len(p.Scopes) {
		t.Errorf("%d form feeds and %d vertical tabs part %d panels of %d scopes", f, v, panels, len(p.Scopes))
	}
	page = strings.Replace(page, strings.ReplaceAll(echarts.Script(), "\r\n", "\n"), "", 1)
	for _, markup := range []string{"<img", "<!--", `<b>"`, strings.Repeat("W", longestText+1)} {
		if strings.Contains(page, markup) || bytes.Contains(block, []byte(markup)) {
			t.Errorf("the page holds %.20q", markup)
		}
	}
}

func TestCollectivesFollowTheChosenRanks(t *testing.T) {
	e := newExplorer(content.New(testjob.New(t, synth.Config{TP: 2, DP: 2, Steps: 1}), content.Settings{}))
	got := string(e.collectives(scope{Ranks: []int{3}, rows: 100}))
	if !strings.Contains(got, "means over all of a group") {
		t.Error("the means of the groups are not marked")
	}
	for members, want := range map[string]bool{"2, 3": true, "1, 3": true, "0, 1": false, "0, 2": false} {
		if strings.Contains(got, ">"+members+"<") != want {
			t.Errorf("the group of ranks %s is shown for rank 3: %t", members, !want)
		}
	}
}

func TestGrid(t *testing.T) {
	rows := table.New("T",
		table.Column{Name: "rank", Unit: table.Index}, table.Column{Name: "time", Unit: table.Duration, Help: "How <long>."},
		table.Column{Name: "wait", Unit: table.Duration}, table.Column{Name: "blank"}, table.Column{Name: "kernel", Unit: table.Name})
	rows.Add(3, 1234567*time.Nanosecond, table.Unknown[int]("one member"), "", "void ns::fill<float>(float*)")
	rows.Add(4, table.Unknown[int]("lost"), nil, "", "k")
	rows.Add(5, 1, nil, "", "k")
	got := string(grid{Table: rows, limit: 2}.markup())
	for _, want := range []string{
		`<tr data-rank="3"><td data-v="3"><a href="#/rank-3">3</a><td data-v="1.235e06">1.23 ms<td class="w">`,
		`data-full="void ns::fill&lt;float&gt;(float*)">fill<`, `data-help="How &lt;long&gt;."`, `data-help="Unknown: lost">–`,
		"holds the first 2 of 3 rows", "Unknown in every row: Wait (one member).",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("%s\nlacks %s", got, want)
		}
	}
	if strings.Contains(got, "Blank") {
		t.Error("a blank column is shown")
	}
}

func TestComparisonBarsAddUp(t *testing.T) {
	c, err := analysis.Compare(testjob.New(t, synth.Config{Steps: 1}), testjob.New(t, synth.Config{TP: 2, Steps: 1}))
	if err != nil {
		t.Fatal(err)
	}
	bars := changeBars(c.ByOperator)
	sum := 0.0
	for i := range bars.Labels {
		sum += bars.Total(i)
	}
	if last := bars.Labels[len(bars.Labels)-1]; time.Duration(sum) != c.Change || !strings.HasSuffix(last, "others)") {
		t.Errorf("the bars add up to %v and end with %q; the change is %v", time.Duration(sum), last, c.Change)
	}
}

func TestStyleUsesThePalette(t *testing.T) {
	style, dark := asset("report.css"), palette.OnDark()
	for name, color := range map[string]palette.Color{"paper": palette.Paper, "ink": palette.Ink, "muted": palette.Muted, "rule": palette.Rule, "accent": palette.Accent} {
		var got []palette.Color
		for _, m := range regexp.MustCompile("--"+name+": (#[0-9a-f]+)").FindAllStringSubmatch(style, -1) {
			got = append(got, palette.Color(m[1]))
		}
		if want := []palette.Color{color, dark[color]}; !slices.Equal(got, want) {
			t.Errorf("--%s is %v, and %v in the palette", name, got, want)
		}
	}
}

func TestWriteStopsWhenCancelled(t *testing.T) {
	r := content.New(testjob.New(t, synth.Config{Steps: 1}), content.Settings{})
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := Write(ctx, io.Discard, r); !errors.Is(err, context.Canceled) {
		t.Errorf("Write = %v", err)
	}
}
