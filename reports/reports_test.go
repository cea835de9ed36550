package reports_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/xuri/excelize/v2"

	"github.com/rankbook/rankbook/analysis"
	"github.com/rankbook/rankbook/analysis/load"
	"github.com/rankbook/rankbook/analysis/synth"
	"github.com/rankbook/rankbook/internal/testenv"
	"github.com/rankbook/rankbook/internal/testjob"
	"github.com/rankbook/rankbook/internal/text"
	"github.com/rankbook/rankbook/reports"
)

func ExampleOptions_Write() {
	ctx := context.Background()
	job, err := load.Open(ctx, "traces")
	if err != nil {
		log.Fatal(err)
	}
	options := reports.Options{Formats: []reports.Format{reports.PDF}, Price: 2.5, Currency: "USD"}
	written, err := options.Write(ctx, job, "out")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(written)
}

var smallJob = synth.Config{DP: 2, PP: 2, Layers: 4, Faults: []synth.Fault{{Kind: synth.SlowRank, Rank: 3, Factor: 1.5}}}

func must[T any](v T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return v
	}
}

// write writes reports and returns their folder.
func write(t *testing.T, options reports.Options, job *analysis.Job) string {
	t.Helper()
	dir := t.TempDir()
	must(options.Write(t.Context(), job, dir))(t)
	return dir
}

// pdfText returns what pdftotext finds in a folder's report.
func pdfText(t *testing.T, dir string, flags ...string) string {
	t.Helper()
	flags = append(flags, filepath.Join(dir, "report.pdf"), "-")
	return string(must(exec.Command(testenv.Program(t, "pdftotext"), flags...).Output())(t))
}

// summaryNumber returns the number beside a label on the workbook's first sheet.
func summaryNumber(t *testing.T, book *excelize.File, label string) float64 {
	t.Helper()
	for _, row := range must(book.GetRows("Summary", excelize.Options{RawCellValue: true}))(t) {
		if len(row) > 1 && strings.HasPrefix(row[0], label) {
			return must(strconv.ParseFloat(row[1], 64))(t)
		}
	}
	t.Fatalf("the summary has no %q", label)
	return 0
}

func TestEveryReportGivesTheKeyFiguresOfTheJSON(t *testing.T) {
	job := testjob.New(t, smallJob)
	var doc struct {
		Step        struct{ Mean float64 }             `json:"step_ns"`
		Split       struct{ Total, Computing float64 } `json:"step_split_ns"`
		Utilization struct{ HFU float64 }
		Findings    []struct {
			Title  string
			Saving float64 `json:"saving_ns"`
		}
	}
	if err := json.Unmarshal(must(json.Marshal(job))(t), &doc); err != nil {
		t.Fatal(err)
	}
	dir := write(t, reports.Options{Price: 2}, job)
	page := string(must(os.ReadFile(filepath.Join(dir, "report.html")))(t))
	firstPage := pdfText(t, dir, "-l", "1")
	book := must(excelize.OpenFile(filepath.Join(dir, "report.xlsx")))(t)
	defer book.Close()

	computing := doc.Split.Computing / doc.Split.Total
	lost := (1 - computing) * 4 * 24
	for _, f := range []struct {
		key, label, shown string
		number            float64
	}{
		{"computing_share", "Time spent computing", text.Percent(computing), computing},
		{"peak_share", "Peak arithmetic used", text.Percent(doc.Utilization.HFU), doc.Utilization.HFU},
		{"step_time", "Time for one step", text.Duration(time.Duration(doc.Step.Mean)), doc.Step.Mean / 1e6},
		{"lost_device_hours", "Device-hours lost", text.Number(lost), lost},
		{"lost_money", "Cost of lost time", fmt.Sprintf("%.0f", 2*lost), 2 * lost},
		{"", doc.Findings[0].Title, text.Duration(time.Duration(doc.Findings[0].Saving)), doc.Findings[0].Saving / 1e6},
	} {
		inPage := page
		if f.key != "" {
			inPage = regexp.MustCompile(`(?s)data-figure="` + f.key + `".{0,900}`).FindString(page)
		}
		if !strings.Contains(inPage, f.shown) {
			t.Errorf("the HTML does not give %s as %s", f.label, f.shown)
		}
		if !strings.Contains(firstPage, f.shown) {
			t.Errorf("the PDF's first page does not give %s as %s", f.label, f.shown)
		}
		if got := summaryNumber(t, book, f.label); f.number <= 0 || math.Abs(got/f.number-1) > 1e-9 {
			t.Errorf("the workbook gives %s as %v, the JSON as %v", f.label, got, f.number)
		}
	}
	for name, words := range map[string]string{"HTML": page, "PDF": firstPage, "workbook": must(book.GetCellValue("Summary", "A2"))(t)} {
		if !strings.Contains(words, "Synthetic job") {
			t.Errorf("the %s is not labelled synthetic", name)
		}
	}
}

func TestAFixedDateGivesTheSameBytes(t *testing.T) {
	t.Setenv("SOURCE_DATE_EPOCH", "1700000000")
	first, second := write(t, reports.Options{}, testjob.New(t, smallJob)), write(t, reports.Options{}, testjob.New(t, smallJob))
	for _, name := range []string{"report.pdf", "report.html", "report.xlsx"} {
		if !bytes.Equal(must(os.ReadFile(filepath.Join(first, name)))(t), must(os.ReadFile(filepath.Join(second, name)))(t)) {
			t.Errorf("%s differs between two runs", name)
		}
	}
}

// oddNames are names that a trace may hold, and that must stay text.
var oddNames = []string{
	"=1+1", "@SUM(A1)", "</script><b>x", "__f__alert(1)__f__", "rocket 🚀", "矩阵乘法", "\x1b[2J", "(\\)", strings.Repeat("long", 10000),
}

func oddJob(t *testing.T) *analysis.Job {
	t.Helper()
	var events []string
	for i, name := range oddNames {
		events = append(events, fmt.Sprintf(`{"ph":"X","cat":"kernel","name":%s,"pid":0,"tid":7,"ts":%d,"dur":50}`,
			must(json.Marshal(name))(t), 1000+100*i))
	}
	path := filepath.Join(t.TempDir(), "trace.json")
	if err := os.WriteFile(path, []byte(`{"traceEvents":[`+strings.Join(events, ",")+`]}`), 0o644); err != nil {
		t.Fatal(err)
	}
	return must(load.Open(t.Context(), path))(t)
}

func TestNamesStayTextInTheWorkbook(t *testing.T) {
	dir := write(t, reports.Options{Formats: []reports.Format{reports.XLSX, reports.CSV}, Title: "=cmd & 🚀"}, oddJob(t))
	book := must(excelize.OpenFile(filepath.Join(dir, "report.xlsx")))(t)
	defer book.Close()
	found := false
	for n, row := range must(book.GetRows("Operators"))(t) {
		found = found || row[0] == "=1+1"
		if formula := must(book.GetCellFormula("Operators", fmt.Sprint("A", n+1)))(t); formula != "" {
			t.Errorf("row %d holds the formula %q", n+1, formula)
		}
	}
	if !found {
		t.Error("the kernel named =1+1 is not on the Operators sheet")
	}
	if csv := string(must(os.ReadFile(filepath.Join(dir, "operators.csv")))(t)); !strings.Contains(csv, "\n'=1+1,") {
		t.Error("the CSV does not guard the kernel named =1+1")
	}
}

func TestTheTreeFoldsInTheWorkbook(t *testing.T) {
	dir := write(t, reports.Options{Formats: []reports.Format{reports.XLSX}}, testjob.New(t, smallJob))
	book := must(excelize.OpenFile(filepath.Join(dir, "report.xlsx")))(t)
	defer book.Close()
	// ROOT, DP 0, PP 0, TP 0, PP 1, TP 0, DP 1.
	for i, want := range []uint8{0, 1, 2, 3, 2, 3, 1} {
		if got := must(book.GetRowOutlineLevel("Rank tree", i+2))(t); got != want {
			t.Errorf("row %d is at level %d, want %d", i+2, got, want)
		}
	}
}
