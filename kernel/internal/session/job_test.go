package session_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/rankbook/rankbook/kernel/internal/link"
	"github.com/rankbook/rankbook/kernel/internal/session"
)

// forms returns the MIME types of the outcome's last output.
func (o *outcome) forms() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	var types []string
	for _, out := range o.outputs {
		if out.Kind == link.Result {
			for mimeType := range out.Data {
				types = append(types, mimeType)
			}
		}
	}
	slices.Sort(types)
	return strings.Join(types, " ")
}

func TestJobInCells(t *testing.T) {
	t.Parallel()
	n := open(t)
	// The first cell to link a library initialises it, though it uses next to none of it.
	n.expect("load.DemoPath", "=:demo:")
	loaded := n.expect("job, err := load.Open(ctx, load.DemoPath)\nlen(job.Ranks())", "=16")
	bar := slices.DeleteFunc(loaded.outputs, func(out session.Output) bool { return out.Data["text/html"] == nil })
	if len(bar) == 0 || bar[0].Kind != link.Display || !strings.Contains(form(bar[0], "text/html"), "<progress") {
		t.Errorf("loading showed no progress bar: %v", bar)
	}

	for code, want := range map[string]string{
		"job":                  "text/html text/plain",
		"job.Bounds()":         "text/html text/plain",
		"job.Tree()":           "text/html text/plain",
		"charts.Roofline(job)": "image/svg+xml text/html text/plain",
	} {
		if o := n.run(code); o.forms() != want {
			t.Errorf("%s is shown as %q, want %q: %.200s", code, o.forms(), want, o)
		}
	}
	n.expect("ranks := map[int]bool{}\nfor e := range job.Events(3) { ranks[e.Rank] = true }\nranks", "=map[3:true]")
	n.expect(`roofline.RegisterClassifier("all", func(operators []roofline.Operator) []roofline.Part {
			return []roofline.Part{{Name: "answer", Time: 42 * time.Second}}
		})
		again, err := job.Reanalyze(ctx, job.Options())
		if err != nil { return err }
		parts, _ := again.Classify("all")
		parts.Row(0).Duration("answer")`, "=42s")

	n.interruptAt("again")
	n.expect("fmt.Println(\"again\")\n<-ctx.Done()\nother, err := load.Open(ctx, load.DemoPath)", "again\n!Interrupted …")
	n.expect("fmt.Println(len(job.Ranks()), other == nil, err)", "16 true …context canceled\n")
	n.interruptAt()

	n.expect("other.Bounds()", "!Error Error: other is nil, as no job was loaded into it; see the error of In[…")
	n.expect("for _, j := range []*analysis.Job{other} { j.Bounds() }", "!Error Error: a job is nil, as when it failed to load…")
	n.expect("%%sql\nSELECT * FROM other_events", "!SQLError …other is nil, as no job was loaded into it…")
	n.expect("job.Project(plan.Target{}, nil)", "!Error Error: a calibration job is nil…")
	estimator := func(bytes string) string {
		return "(*trace.Op) (roofline.Work, bool) { return roofline.Work{Bytes: " + bytes + "}, true }\n"
	}
	n.expect("key := roofline.Key{Operator: \"none\"}\nmine := func"+estimator("1"), "")
	n.expect("roofline.RegisterEstimator(key, mine)", "")
	n.expect("mine := func"+estimator("2"), "<Note: a stored function still uses the earlier mine; run In[…] again\n>")
	n.expect("func named"+estimator("3")+"func install() { roofline.RegisterEstimator(key, named) }\ninstall()", "")
	n.expect("func named"+estimator("4"), "<Note: a stored function still uses the earlier named; run In[…] again\n>")
	n.expect("roofline.RegisterEstimator(key, named)\ndefer roofline.RegisterEstimator(key, nil)", "")
	n.expect("func named"+estimator("5"), "")
	n.expect("none, err := job.Classify(\"absent\")\nnone.Head(1)", "…absent…!Error Error: none is nil, as no table was put in it…")
	n.expect("job.Operators(99).Len() + job.Operators().Where(\"bound\", \"Memory\").Len()", "<Warning: The capture does not hold rank 99…Warning: …did you mean \"memory\"?\n>=0")
	n.expect("job.Utilization()", "=…Options.TokensPerStep…")
	n.interruptAt("spinning")
	n.expect(`key, once := roofline.Key{Operator: "aten::mm"}, sync.OnceFunc(func() { fmt.Println("spinning") })
		roofline.RegisterEstimator(key, func(*trace.Op) (roofline.Work, bool) { once(); for {} })
		defer roofline.RegisterEstimator(key, nil)
		job, err := job.Reanalyze(ctx, job.Options())`, "…!Interrupted Interrupted: the cell was interrupted; variables are kept")

	t.Run("SQL", func(*testing.T) {
		n.expect("least := 14\nmine := job.Times()", "")
		n.expect("%%sql late\nSELECT rank FROM mine JOIN bounds USING (rank) WHERE rank > :least", "=rank\n  15\n…The job is synthetic…")
		n.expect("%%sql SELECT count(*) AS n FROM late, again_times", "= n\n16\n…")
		n.expect("%%sql\nSELECT 'é', nme\nFROM events", "!SQLError SQLError: In[…]:2:13: no such column: nme; the nearest are name…\n    SELECT 'é', nme\n                ^")
		n.expect("late.Row(0).Int(\"rank\")\n%tables", "[display late …rank\nmine …\nevents …rank, step, name…]")
		n.interruptAt("endless")
		n.expect("go func() { time.Sleep(3 * time.Second); fmt.Println(\"endless\") }()", "")
		n.expect("%%sql\nWITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT max(i) FROM n", "endless\n!Interrupted …")
	})

	t.Run("completion", func(t *testing.T) {
		for code, want := range map[string]string{
			"job.Boun|":                                 "Bounds",
			"job.Bounds().Sort|":                        "Sort SortDesc",
			"x := charts.Roof|(job)":                    "Roofline",
			"for e := range job.Events() {\n\te.Dur|":   "Duration",
			"for _, r := range job.Ran|":                "Ranks",
			"load.Options{Stri|":                        "Strict",
			"fmt.Println(\"é\", agai|":                  "again",
			"profilet|":                                 "profiletime",
			"type row struct{ size int }\nrow{}.s|":     "size",
			"func f(count int) {\n\tcou|\n\tcourt := 1": "count",
			"job.ste|":                                  "",
			"job.Operators().Where(\"b|":                "bound bytes bandwidth borrowed",
			"t := job.Steps()\ncharts.Bars(t.Filter(func(table.Row) bool { panic(1) }), \"rank\", \"co|\")": "complete computing communication copy",
			"job.Operators().Where(\"bound\", \"mem|":                                                       "memory",
			"mine.Group(\"rank\").Aggregate(table.Mean(\"fr|":                                               "free",
			"%%sql\nSELECT dur| FROM events":                                                                "duration_ns",
			"%he|":                                                                                          "help",
		} {
			at := strings.Index(code, "|")
			matches, start := n.Complete(t.Context(), strings.Replace(code, "|", "", 1), at)
			var got []string
			for _, m := range matches {
				if got = append(got, m.Text); !strings.HasPrefix(m.Text, code[start:at]) {
					t.Errorf("%q: %s does not complete %q", code, m.Text, code[start:at])
				}
			}
			if strings.Join(got, " ") != want {
				t.Errorf("%q: got %q, want %q", code, got, want)
			}
		}
		n.expect("$mkdir -p traces/run1", "")
		code := `load.Open(ctx, "traces/r`
		if matches, start := n.Complete(t.Context(), code, len(code)); len(matches) != 1 || code[:start]+matches[0].Text != code+"un1/" {
			t.Errorf("the path completes to %v from %d", matches, start)
		}
	})

	t.Run("inspection", func(t *testing.T) {
		n.expect("// half halves.\nfunc half(x float64) float64 { return x / 2 }", "")
		for code, want := range map[string]string{
			"job.Bou|nds()":           "func (*analysis.Job).Bounds() *table.Table\n\nBounds returns…",
			"load.Open(ctx, |":        "func load.Open(ctx context.Context, paths ...string)…\n\nOpen reads…",
			"strings.Cut|":            "func strings.Cut(…Cut slices s…",
			"job|":                    "var job *analysis.Job\n\nJob is…Bounds() *table.Table…",
			"charts|":                 "package charts …Package charts…func Roofline(…",
			"trace.Event{}.Launched|": "field Launched bool\n\nLaunched says…",
			"half|(1)":                "func half(x float64) float64\n\nhalf halves.",
			"ct|x":                    "var ctx context.Context\n\nctx is the running cell's…",
			"len|":                    "builtin len\n\nThe len built-in…",
			"nothing|":                "",
		} {
			got := ""
			if help := n.Inspect(t.Context(), strings.Replace(code, "|", "", 1), strings.Index(code, "|")); help != nil {
				got = help.Text(false)
			}
			if !fits(got, want) {
				t.Errorf("%q: got %.300q, want %q", code, got, want)
			}
		}
	})
}

func TestGophernotesSurface(t *testing.T) {
	t.Parallel()
	n := open(t)
	n.expect(`import "display"
		type card struct{}
		func (card) HTML() string { return "<b>card</b>" }
		func (card) PNG() []byte { return []byte{1} }
		func (card) JSON() map[string]interface{} { return map[string]interface{}{"a": 1} }
		Display(display.Markdown("*hi*"))`, "[display *hi*]")
	for code, want := range map[string]string{
		"card{}":                                "application/json image/png text/html text/plain",
		"image.NewGray(image.Rect(0, 0, 2, 2))": "image/png text/plain",
		`"<b>only a string</b>"`:                "text/plain",
	} {
		if o := n.run(code); o.forms() != want {
			t.Errorf("%s is shown as %q, want %q: %.200s", code, o.forms(), want, o)
		}
	}
}
