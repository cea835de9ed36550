package html

import (
	"fmt"
	"io"
	"math"
	"strings"

	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/charts"
	"github.com/rankbook/rankbook/internal/runs"
	"github.com/rankbook/rankbook/internal/text"
	"github.com/rankbook/rankbook/reports/internal/content"
)

// WriteRuns writes a table of many runs, which has at least one row, with its charts.
func WriteRuns(w io.Writer, t *table.Table, settings content.Settings) error {
	first, last := t.Row(0), t.Row(t.Len()-1)
	p := &page{
		Title: settings.Title, Footer: footer(settings),
		Verdict: fmt.Sprintf("A step takes %s in %s, and %s in %s.",
			text.Duration(first.Duration("step")), first.Text("run"), text.Duration(last.Duration("step")), last.Text("run")),
		Opening: []panel{whole(chart(charts.Runs(t).Figure())), whole(tabled(runs.Headline(t)))},
	}
	if p.Title == "" {
		p.Title = text.Plural(t.Len(), "run") + " side by side"
	}
	if strings.HasPrefix(t.Note, "Synthetic") {
		p.Synthetic = content.SyntheticLabel
	}
	plain := t.Head(math.MaxInt)
	plain.Note = "" // it stands under the first table
	p.Sections = []section{{ID: "mfu", Menu: "MFU", Title: "MFU", Panels: []panel{
		whole(chart(charts.Lines(plain, "run", "mfu").Titled("Model flops utilization of each run").Figure())),
	}}}
	if lines := runs.ByLine(t); lines.Len() > 0 {
		p.Sections = append(p.Sections, section{ID: "account", Menu: "Account", Title: "Account", Panels: []panel{whole(tabled(lines))}})
	}
	return p.write(w)
}
