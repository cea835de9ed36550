package reports_test

import (
	"bytes"
	"encoding/xml"
	"image"
	"image/png"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/rankbook/rankbook/analysis"
	"github.com/rankbook/rankbook/analysis/load"
	"github.com/rankbook/rankbook/analysis/plan"
	"github.com/rankbook/rankbook/analysis/synth"
	"github.com/rankbook/rankbook/internal/testenv"
	"github.com/rankbook/rankbook/internal/testjob"
	"github.com/rankbook/rankbook/internal/text"
	"github.com/rankbook/rankbook/reports"
)

var onlyPDF = []reports.Format{reports.PDF}

// checkPages fails on what gofpdf lets pass: words on top of each other or off the page.
func checkPages(t *testing.T, path string, least, most int) {
	t.Helper()
	type word struct {
		Left   float64 `xml:"xMin,attr"`
		Top    float64 `xml:"yMin,attr"`
		Right  float64 `xml:"xMax,attr"`
		Bottom float64 `xml:"yMax,attr"`
		Text   string  `xml:",chardata"`
	}
	var doc struct {
		Pages []struct {
			Width  float64 `xml:"width,attr"`
			Height float64 `xml:"height,attr"`
			Words  []word  `xml:"word"`
		} `xml:"body>doc>page"`
	}
	if err := xml.Unmarshal(must(exec.Command(testenv.Program(t, "pdftotext"), "-bbox", path, "-").Output())(t), &doc); err != nil {
		t.Fatal(err)
	}
	if n := len(doc.Pages); n < least || n > most {
		t.Errorf("the PDF has %d pages", n)
	}
	const margin, slack = 20, 2.5
	for n, page := range doc.Pages {
		for i, a := range page.Words {
			if a.Left < margin || a.Top < margin || a.Right > page.Width-margin || a.Bottom > page.Height-margin {
				t.Errorf("page %d: %q is in the margin", n+1, a.Text)
			}
			for _, b := range page.Words[:i] {
				if min(a.Right, b.Right)-max(a.Left, b.Left) > slack && min(a.Bottom, b.Bottom)-max(a.Top, b.Top) > slack {
					t.Errorf("page %d: %q overlaps %q", n+1, a.Text, b.Text)
				}
			}
		}
	}
}

func TestPagesAreCleanAndThePlainPageIsPlain(t *testing.T) {
	jobs := map[string]func(*testing.T) *analysis.Job{
		"odd names": oddJob,
		"one rank":  func(t *testing.T) *analysis.Job { return testjob.New(t, synth.Config{Layers: 2}) },
		"every dimension": func(t *testing.T) *analysis.Job {
			return testjob.New(t, synth.Config{TP: 2, CP: 2, DP: 2, PP: 2, EP: 2, Layers: 2, Microbatches: 2, Steps: 2})
		},
		"some of 4,096 ranks": func(t *testing.T) *analysis.Job {
			config := synth.Config{TP: 8, DP: 256, PP: 2, Layers: 2, Microbatches: 2, Steps: 1, Format: synth.Table}
			for rank := 0; rank < 4096; rank += 41 {
				config.Ranks = append(config.Ranks, rank)
			}
			return testjob.New(t, config)
		},
	}
	for _, set := range []string{"kineto/dlrm-8rank", "kineto/h100-bert", "ascend/pp2dp2-4rank", "table/stage-imbalance"} {
		jobs[set] = func(t *testing.T) *analysis.Job {
			return must(load.Open(t.Context(), testenv.Shared(t, "traces/"+set)))(t)
		}
	}
	jargon := regexp.MustCompile(`(?i)\b(tp|dp|pp|cp|ep|mma|gp|hfu|mfu|nccl|kernels?|aten|all.reduce|nan)\b`)
	for name, open := range jobs {
		t.Run(name, func(t *testing.T) {
			// Letter is the shorter paper, and a price and a long title make the first page fullest.
			options := reports.Options{Formats: onlyPDF, Paper: "Letter", Price: 2.5, Currency: "USD", Title: strings.Repeat("A long title ", 30)}
			dir := write(t, options, open(t))
			checkPages(t, filepath.Join(dir, "report.pdf"), 2, 8)
			first := pdfText(t, dir, "-l", "1")
			// The program's own names are quoted, and settings are as they must be typed.
			if word := jargon.FindString(regexp.MustCompile(`“[^”]*”|--\S+`).ReplaceAllString(first, "")); word != "" {
				t.Errorf("the first page says %q", word)
			}
			if !strings.Contains(first, "All this rests on") {
				t.Error("the first page does not say what it rests on")
			}
		})
	}
}

func TestTheFullestFirstPageKeepsItsGoalAndItsFoot(t *testing.T) {
	job := testjob.New(t, synth.Config{DP: 2, PP: 2, Layers: 2, Microbatches: 2, Steps: 2, Format: synth.Table, Faults: []synth.Fault{{Kind: synth.SlowRank, Rank: 1, Factor: 2}}})
	dir := write(t, reports.Options{
		Formats: onlyPDF, Paper: "Letter", Price: 2, Title: strings.Repeat("A long title ", 30), Date: time.Date(2026, 3, 9, 0, 0, 0, 0, time.UTC),
		Plan: plan.Inputs{TokensPerStep: 1e5, TotalTokens: 2e12, Days: 10, Target: plan.Target{GrowBatch: true}},
	}, job)
	checkPages(t, filepath.Join(dir, "report.pdf"), 2, 8)
	first := pdfText(t, dir, "-l", "1")
	for _, want := range []string{"Goal: 2 trillion tokens in 10 days", "After the fixes", "Finishes", "Total cost", "worth $", "Rank 1 ", "Who", "How", "All this rests on"} {
		if !strings.Contains(first, want) {
			t.Errorf("the first page lacks %q:\n%s", want, first)
		}
	}
}

func TestAFullPageKeepsItsRemedies(t *testing.T) {
	for set, want := range map[string]string{"kineto/torchrec-allocator": "expandable_segments", "ascend/pp2dp2-4rank": "Move 5 layers"} {
		testenv.Slow(t)
		dir := write(t, reports.Options{Formats: onlyPDF, Paper: "Letter", Price: 2, Plan: plan.Inputs{SamplesPerStep: 4096, TotalSamples: 1e11, Days: 20}},
			must(load.Open(t.Context(), testenv.Shared(t, "traces/"+set)))(t))
		checkPages(t, filepath.Join(dir, "report.pdf"), 2, 8)
		if first := pdfText(t, dir, "-l", "1"); !strings.Contains(first, want) || !strings.Contains(first, "How") {
			t.Errorf("%s: the first page lacks %q or the first action's how:\n%s", set, want, first)
		}
	}
}

func TestAJobWithoutCommunicationSaysSo(t *testing.T) {
	dir := write(t, reports.Options{Formats: onlyPDF}, testjob.New(t, synth.Config{Layers: 1, Steps: 1}))
	if !strings.Contains(pdfText(t, dir), "No communication was recorded") {
		t.Error("the section on communication is empty")
	}
}

func TestAComparisonIsOnePage(t *testing.T) {
	config := synth.Config{TP: 2, DP: 2, Layers: 2, Steps: 2, Format: synth.Table}
	after := testjob.New(t, config)
	config.Faults = []synth.Fault{{Kind: synth.SlowRank, Rank: 1, Factor: 2}}
	for name, before := range map[string]*analysis.Job{"Estimated": testjob.New(t, config), "Nothing changed": after, "What changed": oddJob(t)} {
		dir, c := t.TempDir(), must(analysis.Compare(before, after))(t)
		must(reports.Options{Formats: onlyPDF, Paper: "Letter"}.WriteComparison(t.Context(), c, dir))(t)
		path := filepath.Join(dir, "compare.pdf")
		checkPages(t, path, 1, 1)
		page := string(must(exec.Command(testenv.Program(t, "pdftotext"), path, "-").Output())(t))
		wanted := []string{name, "Synthetic job", text.Duration(c.Before.StepTime), text.Duration(c.After.StepTime), "usual step"}
		if name == "Estimated" {
			wanted = append(wanted, text.Duration(c.Savings[0].Estimated.Value), text.Duration(c.Savings[0].Real), "gone")
		}
		for _, want := range wanted {
			if !strings.Contains(page, want) {
				t.Errorf("%s: the page lacks %q", name, want)
			}
		}
	}
}

func TestChineseAndEmojiInATitle(t *testing.T) {
	if fonts, _ := filepath.Glob("/usr/share/fonts/*/*/wqy-*"); len(fonts) == 0 {
		testenv.Missing(t, "no Chinese font is installed (fonts-wqy-microhei)")
	}
	dir := write(t, reports.Options{Formats: onlyPDF, Title: "训练任务 🚀 review"}, oddJob(t))
	if first := pdfText(t, dir, "-l", "1"); !strings.Contains(first, "训练任务") || !strings.Contains(first, "[U+1F680]") {
		t.Errorf("the first page begins %.80q", first)
	}
}

func TestLogo(t *testing.T) {
	var picture bytes.Buffer
	// gofpdf alone would refuse 16 bits a channel.
	if err := png.Encode(&picture, image.NewNRGBA64(image.Rect(0, 0, 300, 40))); err != nil {
		t.Fatal(err)
	}
	logo := filepath.Join(t.TempDir(), "logo.png")
	if err := os.WriteFile(logo, picture.Bytes(), 0o644); err != nil {
		t.Fatal(err)
	}
	dir := write(t, reports.Options{Formats: onlyPDF, Logo: logo}, oddJob(t))
	data := must(os.ReadFile(filepath.Join(dir, "report.pdf")))(t)
	for _, part := range []string{"/Subtype /Image", "/Outlines"} {
		if !bytes.Contains(data, []byte(part)) {
			t.Errorf("the PDF has no %s", part)
		}
	}
}
