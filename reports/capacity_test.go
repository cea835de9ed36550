package reports_test

import (
	"archive/zip"
	"encoding/xml"
	"fmt"
	"io/fs"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/xuri/excelize/v2"

	"github.com/rankbook/rankbook/analysis/plan"
	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/internal/testenv"
	"github.com/rankbook/rankbook/internal/testjob"
	"github.com/rankbook/rankbook/reports"
)

var (
	planStart    = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	workbookOnly = reports.Options{Formats: []reports.Format{reports.XLSX}, Date: planStart}
	raw          = excelize.Options{RawCellValue: true}
)

// planCases gives plans for a job of that step time, at a million tokens a step.
func planCases(step time.Duration) map[string]plan.Inputs {
	rate := 1e6 / step.Seconds()
	prices := map[string]float64{"H100 SXM": 2.5, "B200": 4, "A100 SXM 40GB": 0.01}
	return map[string]plan.Inputs{
		"nothing":      {},
		"no step size": {TotalTokens: 1e12, Days: 30, Prices: prices},
		"deadline": {
			TokensPerStep: 1e6, TotalTokens: 11 * rate * 30 * 86400, Days: 45, Deadline: planStart.AddDate(0, 0, 30), Prices: prices,
			Checkpoints: 0.02, Evaluation: 0.01, Restarts: 0.05, Target: plan.Target{Device: "B200", GrowBatch: true},
		},
		"too close":    {TokensPerStep: 1e6, TotalTokens: 1e12, Prices: map[string]float64{"B200": 4, "MI355X": 4, "H100 SXM": 40}},
		"a clear win":  {TokensPerStep: 1e6, TotalTokens: 1e12, Prices: map[string]float64{"B200": 1, "H100 SXM": 4}},
		"fixed batch":  {TokensPerStep: 1e6, TotalTokens: 1e12, Throughput: 1.3 * rate, Target: plan.Target{Device: "MI300X"}},
		"out of reach": {TokensPerStep: 1e6, TotalTokens: 1e12, Throughput: 1e4 * rate, Prices: prices},
	}
}

// namedCell returns the sheet and the first cell that a name refers to.
func namedCell(t *testing.T, book *excelize.File, name string) (sheet, cell string) {
	t.Helper()
	for _, n := range book.GetDefinedName() {
		if n.Name == name {
			sheet, cells, _ := strings.Cut(strings.NewReplacer("'", "", "$", "").Replace(n.RefersTo), "!")
			cell, _, _ = strings.Cut(cells, ":")
			return sheet, cell
		}
	}
	t.Fatalf("no cell is named %s", name)
	return "", ""
}

// typeIn fills in the input cells as a planner would.
func typeIn(t *testing.T, book *excelize.File, in plan.Inputs) {
	t.Helper()
	set := func(sheet, cell string, value any) {
		if err := book.SetCellValue(sheet, cell, value); err != nil {
			t.Fatal(err)
		}
	}
	for name, value := range map[string]any{
		"tokens_per_step": in.TokensPerStep, "total_tokens": in.TotalTokens, "target_throughput": in.Throughput, "deadline_days": in.Days,
		"deadline_date": in.Deadline, "checkpoints": in.Checkpoints, "evaluation": in.Evaluation, "restarts": in.Restarts,
		"target_device": in.Target.Device, "global_batch": map[bool]string{true: "grows"}[in.Target.GrowBatch],
	} {
		if value != 0.0 && value != "" && value != (time.Time{}) {
			sheet, cell := namedCell(t, book, name)
			set(sheet, cell, value)
		}
	}
	sheet, first := namedCell(t, book, "price_devices")
	column, row, _ := excelize.CellNameToCoordinates(first)
	for ; ; row++ {
		device := must(book.GetCellValue(sheet, must(excelize.CoordinatesToCellName(column, row))(t)))(t)
		if device == "" {
			return
		}
		if price, ok := in.Prices[device]; ok {
			set(sheet, must(excelize.CoordinatesToCellName(column+1, row))(t), price)
		}
	}
}

// agrees reports whether a cell holds the figure, or words in place of one that is unknown.
func agrees(cell string, want float64, known bool) bool {
	got, err := strconv.ParseFloat(cell, 64)
	if !known {
		return err != nil && cell != ""
	}
	return err == nil && math.Abs(got-want) <= 1e-9*math.Abs(want)
}

func checkPlan(t *testing.T, path string, want *plan.Capacity) {
	t.Helper()
	checkFormulas(t, path)
	book := must(excelize.OpenFile(path))(t)
	defer book.Close()
	check := func(name string, want float64, known bool) {
		t.Helper()
		sheet, cell := namedCell(t, book, "plan_"+name)
		if got := must(book.GetCellValue(sheet, cell, raw))(t); !agrees(got, want, known) {
			t.Errorf("%s is %q, want %v (known: %v)", name, got, want, known)
		}
	}
	p := want.Plan
	check("goal", want.Goal.Value, want.Goal.Known)
	check("replicas", float64(p.Projection.To.DP), true)
	check("devices", float64(p.Devices), true)
	check("nodes", float64(p.Nodes.Value), p.Nodes.Known)
	check("devices_paid_for", float64(p.Paid), true)
	check("safe_devices", float64(want.SafeDevices.Value), want.SafeDevices.Known)
	check("cost_per_day", p.CostPerDay.Value, p.CostPerDay.Known)
	check("lost_time_cost", p.LostCost.Value, p.LostCost.Known)
	check("pause_cost", p.PauseCost.Value, p.PauseCost.Known)
	for name, span := range map[string]table.Maybe[plan.Span]{"speed": table.Known(p.Speed), "throughput": p.Throughput, "days": p.Days, "cost": p.Cost} {
		check(name+"_low", span.Value.Low, span.Known)
		check(name, span.Value.Expected, span.Known)
		check(name+"_high", span.Value.High, span.Known)
	}
	opening, _, _ := strings.Cut(want.Verdict, ")")
	if got := must(book.GetCellValue("Capacity plan", "A3"))(t); !strings.HasPrefix(got, opening) {
		t.Errorf("the workbook says %q, and the Go code %q", got, want.Verdict)
	}

	checkRecommendation(t, book, want)

	rows, scenarios := must(book.GetRows("Scenarios", raw))(t), want.ScenarioTable()
	if len(rows) != 1+scenarios.Len() {
		t.Fatalf("there are %d scenarios, want %d", len(rows)-1, scenarios.Len())
	}
	// Prices move a device up the list.
	byName := map[string][]string{}
	for _, row := range rows {
		byName[row[0]] = row
	}
	for row := range scenarios.Rows() {
		for i, column := range scenarios.Columns() {
			got, value := byName[row.Text("scenario")][i], row.At(i)
			ok := agrees(got, value.Float(), value.Known())
			switch {
			case column.Unit == table.Duration:
				ok = agrees(got, value.Float()/1e6, true)
			case column.Unit == table.Bytes:
				ok = agrees(got, value.Float()/(1<<20), value.Known())
			case column.Unit == table.Text && value.Known():
				ok = got == value.String() || got == "none" && value.String() == ""
			}
			if !ok {
				t.Errorf("%s: %s is %q, want %q", row.Text("scenario"), column.Name, got, value)
			}
		}
	}
}

// checkRecommendation compares the sheet that the workbook opens on with the plan.
func checkRecommendation(t *testing.T, book *excelize.File, want *plan.Capacity) {
	t.Helper()
	if got := book.GetSheetList()[:5]; !slices.Equal(got, []string{"Recommendation", "Capacity plan", "Layouts", "Scenarios", "Summary"}) || book.GetActiveSheetIndex() != 0 {
		t.Errorf("the workbook opens on sheet %d of %q", book.GetActiveSheetIndex(), got)
	}
	rows, checked := must(book.GetRows("Recommendation", raw))(t), 0
	device, settings := "–", "–"
	for _, s := range want.Scenarios {
		if s.Recommended {
			device, settings = s.Projection.To.Device, s.Megatron
		}
		at := slices.IndexFunc(rows, func(row []string) bool { return len(row) > 12 && row[0] == s.Projection.To.Device })
		if at < 0 || !s.BestOnDevice {
			continue
		}
		row, cost := rows[at], s.Cost.Value
		if checked++; !agrees(row[1], float64(s.Devices), true) || row[2] != s.Projection.Replica() ||
			!agrees(row[5], cost.Low, s.Cost.Known) || !agrees(row[6], cost.Expected, s.Cost.Known) || !agrees(row[7], cost.High, s.Cost.Known) ||
			!agrees(row[11], s.BreakEven.Value, s.BreakEven.Known) || (row[12] == "RECOMMENDED") != s.Recommended || (row[12] == "too close to call") != s.TooClose {
			t.Errorf("the best on a device is %q, want %q with %d devices at %v", row, s.Name, s.Devices, s.Cost)
		}
		if serial, err := strconv.ParseFloat(row[9], 64); s.Finish.Known && (err != nil || must(excelize.ExcelDateToTime(math.Floor(serial), false))(t).Format(time.DateOnly) != s.Finish.Value.Expected) {
			t.Errorf("%s finishes on day %s, want %v", row[0], row[9], s.Finish)
		}
	}
	if checked == 0 {
		t.Error("no device has a best layout")
	}
	value := func(name string) string {
		sheet, cell := namedCell(t, book, name)
		return must(book.GetCellValue(sheet, cell))(t)
	}
	if got := value("recommended_device"); got != device {
		t.Errorf("the recommended device is %q, want %q", got, device)
	}
	// A workbook holds the settings only of the devices that were featured when it was written.
	if len(want.Layouts) > 0 && value("recommended_megatron") != settings && slices.ContainsFunc(rows, func(row []string) bool { return len(row) > 12 && row[0] == device }) {
		t.Errorf("the settings are %q, want %q", value("recommended_megatron"), settings)
	}
}

// checkFormulas fails on a cell that holds an error, or a formula without its value.
func checkFormulas(t *testing.T, path string) {
	t.Helper()
	archive := must(zip.OpenReader(path))(t)
	defer archive.Close()
	formulas := 0
	for _, name := range must(fs.Glob(archive, "xl/worksheets/*.xml"))(t) {
		data := must(fs.ReadFile(archive, name))(t)
		if strings.Contains(string(data), ` t="e"`) {
			t.Errorf("%s holds an error", name)
		}
		if !strings.Contains(string(data), "</f>") {
			continue
		}
		var sheet struct {
			Cells []struct {
				At      string `xml:"r,attr"`
				Formula string `xml:"f"`
				Value   string `xml:"v"`
			} `xml:"sheetData>row>c"`
		}
		if err := xml.Unmarshal(data, &sheet); err != nil {
			t.Fatal(err)
		}
		for _, c := range sheet.Cells {
			if c.Formula == "" {
				continue
			}
			if formulas++; c.Value == "" || len(c.Formula) > 8192 {
				t.Errorf("%s %s has no value, or too long a formula for Excel: %s", name, c.At, c.Formula)
			}
		}
	}
	if formulas == 0 {
		t.Error("there are no formulas")
	}
}

func TestTheWorkbookIsStoredWithThePlansFigures(t *testing.T) {
	testenv.Slow(t)
	job := testjob.New(t, smallJob)
	cases := planCases(job.StepTime().Median)
	cases["other layout"] = plan.Inputs{SamplesPerStep: 64, TotalSamples: 1e9, Days: 20, Price: 2, Target: plan.Target{TP: 2, DevicesPerNode: 6, GrowBatch: true}}
	for name, in := range cases {
		t.Run(name, func(t *testing.T) {
			options := workbookOnly
			in.Start = planStart
			options.Plan = in
			checkPlan(t, filepath.Join(write(t, options, job), "report.xlsx"), must(job.Capacity(t.Context(), in))(t))
		})
	}
	t.Run("unknown device", func(t *testing.T) {
		odd := oddJob(t)
		checkPlan(t, filepath.Join(write(t, workbookOnly, odd), "report.xlsx"), must(odd.Capacity(t.Context(), plan.Inputs{}))(t))
	})
}

func TestLibreOfficeRecalculatesThePlan(t *testing.T) {
	soffice := testenv.Program(t, "soffice", "libreoffice")
	job, dir := testjob.New(t, smallJob), t.TempDir()
	blank, cases := filepath.Join(write(t, workbookOnly, job), "report.xlsx"), planCases(job.StepTime().Median)
	// Each case takes LibreOffice seconds, and the stored values cover these.
	for _, name := range []string{"nothing", "no step size", "a clear win"} {
		delete(cases, name)
	}
	args := []string{"-env:UserInstallation=file://" + filepath.ToSlash(dir) + "/profile", "--headless", "--convert-to", "xlsx", "--outdir", filepath.Join(dir, "done")}
	for name, in := range cases {
		book := must(excelize.OpenFile(blank))(t)
		typeIn(t, book, in)
		args = append(args, filepath.Join(dir, name+".xlsx"))
		// Without their stored values, every formula must be worked out.
		for _, err := range []error{book.UpdateLinkedValue(), book.SaveAs(args[len(args)-1]), book.Close()} {
			if err != nil {
				t.Fatal(err)
			}
		}
	}
	if out, err := exec.CommandContext(t.Context(), soffice, args...).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	for name, in := range cases {
		t.Run(name, func(t *testing.T) {
			in.Start = planStart
			checkPlan(t, filepath.Join(dir, "done", name+".xlsx"), must(job.Capacity(t.Context(), in))(t))
		})
	}
}

func TestEveryReportGivesThePlan(t *testing.T) {
	job := testjob.New(t, smallJob)
	in := planCases(job.StepTime().Median)["deadline"]
	in.Start = planStart
	want := must(job.Capacity(t.Context(), in))(t)
	dir := write(t, reports.Options{Formats: []reports.Format{reports.HTML, reports.PDF, reports.CSV}, Plan: in}, job)
	checkPages(t, filepath.Join(dir, "report.pdf"), 2, 8)
	read := func(name string) string { return string(must(os.ReadFile(filepath.Join(dir, name)))(t)) }
	sized := fmt.Sprintf("The goal takes %d x B200", want.Plan.Devices)
	for _, c := range []struct{ name, got, want string }{
		{"the PDF", pdfText(t, dir), sized},
		{"the HTML", read("report.html"), sized},
		{"summary.csv", read("summary.csv"), sized},
		{"capacity-plan.csv", read("capacity-plan.csv"), fmt.Sprintf("\nDevices,,%d,,\n", want.Plan.Devices)},
		{"scenarios.csv", read("scenarios.csv"), "\nTwice the network,"},
		{"sizes.csv", read("sizes.csv"), ",B200,grows,"},
		{"memory.csv", read("memory.csv"), "headroom"},
	} {
		if !strings.Contains(c.got, c.want) {
			t.Errorf("%s lacks %q", c.name, c.want)
		}
	}
}
