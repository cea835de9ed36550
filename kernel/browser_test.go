package kernel_test

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/rankbook/rankbook/internal/browsertest"
	"github.com/rankbook/rankbook/internal/chart/palette"
	"github.com/rankbook/rankbook/internal/testenv"
)

// chartsDrawn counts the charts that their script has drawn, and that take up room.
const chartsDrawn = `[...document.querySelectorAll("[data-rankbook-chart][data-drawn] svg")]
	.filter((svg) => svg.querySelector("path") && svg.getBoundingClientRect().height > 100).length`

var chartCells = []string{"job, err := load.Open(ctx, load.DemoPath)\ncharts.Steps(job)", "charts.Roofline(job)"}

// jupyterLab starts a server in dir, and returns its address and token.
func jupyterLab(t *testing.T, dir string) (address, token string) {
	token = rand.Text()
	ctx, stop := context.WithCancel(context.Background())
	lab := command(ctx, dir, python(t, "jupyterlab"), "-m", "jupyterlab", "--no-browser", "--allow-root", "-y",
		"--ip=127.0.0.1", "--port=0", "--IdentityProvider.token="+token, "--expose-app-in-browser",
		"--LabApp.news_url=None", "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate", "--LabApp.extension_manager=readonly")
	var log strings.Builder
	lab.Stdout, lab.Stderr = &log, &log
	if err := lab.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		stop()
		_ = lab.Wait()
		if t.Failed() {
			t.Log(log.String())
		}
	})
	record := filepath.Join(scratch, "JUPYTER_RUNTIME_DIR", fmt.Sprintf("jpserver-%d.json", lab.Process.Pid))
	for deadline := time.Now().Add(3 * time.Minute); time.Now().Before(deadline); time.Sleep(200 * time.Millisecond) {
		var server struct{ Port int }
		if data, err := os.ReadFile(record); err == nil && json.Unmarshal(data, &server) == nil && server.Port != 0 {
			return fmt.Sprintf("http://127.0.0.1:%d", server.Port), token
		}
	}
	t.Fatal("JupyterLab did not start")
	return "", ""
}

// JupyterLab logs as it works, which package browsertest would take for faults.
func TestChartsInJupyterLab(t *testing.T) {
	t.Parallel()
	browser := testenv.Program(t, "chromium", "chromium-browser", "google-chrome")
	python(t, "jupyterlab")
	installed(t)
	dir := notebook(t, chartCells...)
	address, token := jupyterLab(t, dir)

	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute)
	defer cancel()
	ctx, closeBrowser := chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(browser), chromedp.WindowSize(1400, 1600), chromedp.DisableGPU, chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))...)
	defer closeBrowser()
	ctx, closeTab := chromedp.NewContext(ctx)
	defer closeTab()
	evaluate := func(script string) (string, error) {
		return chromedp.Run(ctx, chromedp.Evaluate[string]("(async () => String(await ("+script+")))()", chromedp.EvalAwaitPromise))
	}
	do := func(script string) {
		t.Helper()
		if _, err := evaluate(script); err != nil {
			t.Fatalf("%s: %v", script, err)
		}
	}
	await := func(script, want string) {
		t.Helper()
		for deadline := time.Now().Add(4 * time.Minute); ; time.Sleep(250 * time.Millisecond) {
			got, err := evaluate(script)
			if got == want {
				return
			}
			if time.Now().After(deadline) {
				page, _ := evaluate("document.body.innerText")
				t.Fatalf("%s is %q (%v), want %q; the page says:\n%s", script, got, err, want, page)
			}
		}
	}
	const panel = `[...jupyterapp.shell.widgets("main")].find((w) => w.sessionContext)`
	open := func() {
		t.Helper()
		if err := chromedp.Do(ctx, chromedp.Navigate("about:blank"), chromedp.Navigate(address+"/lab/tree/in.ipynb?token="+token)); err != nil {
			t.Fatal(err)
		}
		await(panel+".sessionContext.session.kernel.connectionStatus", "connected")
	}

	open()
	do(`jupyterapp.commands.execute("notebook:run-all-cells")`)
	await(chartsDrawn, "2")

	// JupyterLab announces a theme before its colours have loaded.
	do(`jupyterapp.commands.execute("apputils:change-theme", {theme: "JupyterLab Dark"})`)
	await(`document.querySelector(".rb-chart").style.getPropertyValue("--rb-ink")`, string(palette.OnDark()[palette.Ink]))

	// No chart may depend on another cell's output.
	do(panel + ".content.widgets[0].model.clearExecution()")
	do(panel + ".context.save()")
	open()
	await(chartsDrawn, "1")
	if size := len(read(t, dir, "in.ipynb")); size > 300_000 {
		t.Errorf("a notebook with one chart has %d bytes: the chart library is in it", size)
	}
}

func TestChartsInAPage(t *testing.T) {
	t.Parallel()
	dir := notebook(t, chartCells...)
	rankbook(t, dir, 0, "", "run", "in.ipynb", "-o", "out.html")
	b := browsertest.Start(t)
	b.Open((&url.URL{Scheme: "file", Path: filepath.Join(dir, "out.html")}).String())
	b.Want(chartsDrawn, "2")
}
