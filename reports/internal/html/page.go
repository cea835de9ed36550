package html

import (
	"context"
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"encoding/json"
	"html/template"
	"io"
	"strings"
	"sync"

	"github.com/rankbook/rankbook/internal/chart/echarts"
	"github.com/rankbook/rankbook/internal/text"
	"github.com/rankbook/rankbook/reports/internal/content"
)

//go:embed assets
var assets embed.FS

// page is what the template lays out: a job's report or a comparison.
type page struct {
	Title, Subtitle, Verdict, Footer string
	Synthetic                        string // the label, if the data is
	RestsOn                          string
	Flawed                           bool // whether there are warnings
	Figures                          []content.Figure
	Opening                          []panel
	Sections                         []section

	OnlyRank    string // the link of a job's one rank, which stands for the whole job
	ScopeGroups []scopeGroup
	Packed      template.JS
}

// drawScopes fills the scoped panels in for the whole job, and packs their other versions.
func (p *page) drawScopes(ctx context.Context, all *scopes) error {
	var draws []func(scope) markup
	for _, s := range p.Sections {
		for i, panel := range s.Panels {
			if panel.draw != nil {
				s.Panels[i].Content = panel.draw(wholeJob)
				draws = append(draws, panel.draw)
			}
		}
	}
	if len(all.list) == 0 {
		return ctx.Err()
	}
	packed, err := all.pack(ctx, draws)
	if err != nil {
		return err
	}
	data, err := json.Marshal(packed)
	p.ScopeGroups, p.Packed = all.groups(), template.JS(data)
	return err
}

func asset(name string) string {
	data, err := assets.ReadFile("assets/" + name)
	if err != nil {
		panic(err) // the names are constants
	}
	return string(data)
}

// Style returns the style sheet.
func (*page) Style() template.CSS { return template.CSS(asset("report.css") + keyStyle()) }

// FirstScript runs before anything is shown, so that a dark page does not flash white.
func (*page) FirstScript() template.JS {
	return `document.documentElement.className = "scripted";` +
		`document.documentElement.dataset.theme = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";`
}

// Script returns the chart script and the page's own.
func (*page) Script() template.JS { return wholeScript() }

var wholeScript = sync.OnceValue(func() template.JS {
	script := echarts.Script() + "(function () {\n"
	for _, name := range []string{"page.js", "tables.js", "charts.js", "choose.js"} {
		script += asset(name)
	}
	// A browser reads line ends as "\n" before it checks the script against the policy.
	return template.JS(strings.ReplaceAll(script, "\r\n", "\n") + "})();\n")
})

// Policy lets the page run its own two scripts and load nothing, whatever a trace holds.
func (p *page) Policy() string {
	policy := "default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src"
	for _, script := range []template.JS{p.FirstScript(), p.Script()} {
		sum := sha256.Sum256([]byte(script))
		policy += " 'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
	}
	return policy
}

func (p *page) write(w io.Writer) error {
	t, err := template.New("page").Funcs(template.FuncMap{
		"clean":   func(s string) string { return text.Truncate(text.Clean(s), longestText) },
		"defined": defined,
		"prose":   func(s string) markup { return markup(prose(s)) },
	}).Parse(asset("page.html"))
	if err != nil {
		return err
	}
	return t.Execute(w, p)
}
