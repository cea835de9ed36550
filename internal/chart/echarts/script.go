package echarts

import (
	"embed"
	"encoding/json"
	"strings"

	"github.com/rankbook/rankbook/internal/chart/palette"
)

// FileName is the script's name in a kernelspec's folder, from which Jupyter serves it.
const FileName = "rankbook-charts.js"

// Marker occurs in any HTML that needs the script.
const Marker = "data-rankbook-chart"

//go:embed library runtime
var files embed.FS

func read(name string) string {
	data, err := files.ReadFile(name)
	if err != nil {
		panic(err) // the names are constants
	}
	return string(data)
}

// Script returns the whole script, about 1 MB, safe to put inside a script
// element. It defines window.rankbookCharts, unless that exists already, and
// draws every notebook chart that is waiting on the page.
func Script() string {
	type theme struct {
		Paper, Ink, Muted, Rule, Accent, Chosen palette.Color
		OnDark                                  map[palette.Color]palette.Color
	}
	colors, _ := json.Marshal(theme{palette.Paper, palette.Ink, palette.Muted, palette.Rule, palette.Accent, palette.Chosen, palette.OnDark()})
	style, _ := json.Marshal(read("runtime/chart.css"))

	var b strings.Builder
	b.WriteString("/*\n" + read("library/NOTICE") + "\n" + read("library/LICENSE") + "\n" + read("library/LICENSE-d3") + "*/\n")
	b.WriteString("if (!window.rankbookCharts) (function () {\n")
	// Given exports and module of its own, ECharts leaves RequireJS and any other copy on the page alone.
	b.WriteString("const echarts = {};\n(function (exports, module, define) {\n" + read("library/echarts.min.js") + "\n})(echarts, {});\n")
	b.WriteString("const PALETTE = " + string(colors) + ";\nconst STYLE = " + string(style) + ";\n")
	for _, name := range []string{"common", "bars", "points", "heat", "lanes", "chart", "page"} {
		b.WriteString(read("runtime/" + name + ".js"))
	}
	b.WriteString("})();\n")
	return b.String()
}

// Loader returns the few lines that go with each chart in a notebook. They use
// the script if the page has it, and otherwise ask Jupyter for the copy in the
// folder of the named kernelspec.
func Loader(kernelspec string) string {
	name, _ := json.Marshal(kernelspec)
	return "(" + read("runtime/loader.js") + ")(" + string(name) + `,"` + FileName + `")`
}
