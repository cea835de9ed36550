package charts_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/rankbook/rankbook/analysis/synth"
	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/charts"
	"github.com/rankbook/rankbook/internal/browsertest"
	"github.com/rankbook/rankbook/internal/chart/echarts"
	"github.com/rankbook/rankbook/internal/chart/palette"
	"github.com/rankbook/rankbook/internal/testjob"
)

// The page is as much of Jupyter as a chart relies on: its base address, the kernelspec's files, and RequireJS.
func TestNotebookChartsFetchTheScriptOnce(t *testing.T) {
	t.Setenv("RANKBOOK_KERNELSPEC", "gophernotes")
	names := table.New(hostile, table.Column{Name: "name", Title: hostile}, table.Column{Name: "time", Unit: table.Duration})
	names.Add(hostile, 5)
	names.Add("unknown", nil)
	cells, drawable := "", 0
	for _, c := range append(allCharts(testjob.New(t, synth.Config{DP: 2, Steps: 1})), charts.Bars(names, "name", "time")) {
		if cells += c.HTML(); c.Figure().Plot != nil {
			drawable++
		}
	}
	var fetches atomic.Int32
	mux := http.NewServeMux()
	mux.HandleFunc("/{$}", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `<!DOCTYPE html><meta charset="utf-8"><link rel="icon" href="data:,">
			<script id="jupyter-config-data" type="application/json">{"baseUrl": "/user/"}</script>
			<script>function define() { throw new Error("ECharts went to RequireJS") }; define.amd = {}</script><body>%s`, cells)
	})
	mux.HandleFunc("/user/kernelspecs/gophernotes/"+echarts.FileName, func(w http.ResponseWriter, _ *http.Request) {
		fetches.Add(1)
		w.Header().Set("Content-Type", "text/javascript")
		_, _ = io.WriteString(w, echarts.Script())
	})
	mux.HandleFunc("/exported", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `<!DOCTYPE html><meta charset="utf-8"><link rel="icon" href="data:,"><body>%s`, cells)
	})
	server := httptest.NewServer(mux)
	defer server.Close()

	b := browsertest.Start(t)
	b.Open(server.URL + "/")
	b.Want(`document.querySelectorAll("[data-drawn] .rb-surface svg").length`, strconv.Itoa(drawable))
	b.Want(`[...document.querySelectorAll(".rb-title")].at(-1).textContent`, hostile)
	b.Want(`[document.images.length, typeof echarts]`, "0,undefined")
	if fetches.Load() != 1 {
		t.Errorf("the script was fetched %d times", fetches.Load())
	}

	// A theme's colours may arrive at any time, and with no announcement.
	const ink = `document.querySelector(".rb-chart").style.getPropertyValue("--rb-ink")`
	b.Want(ink, string(palette.Ink))
	b.Text(`document.body.style.color = "white"`)
	b.Want(ink, string(palette.OnDark()[palette.Ink]))
	b.Text(`[...document.querySelectorAll(".rb-chart")].at(-1).scrollIntoView()`)
	b.Want(`[...document.querySelectorAll(".rb-chart")].at(-1).style.getPropertyValue("--rb-ink")`, string(palette.OnDark()[palette.Ink]))

	// Outside Jupyter the charts stay pictures, and ask for nothing.
	b.Open(server.URL + "/exported")
	b.Want(`[...document.images].filter((i) => i.naturalWidth > 0).length`, strconv.Itoa(drawable))
}
