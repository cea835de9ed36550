// Package content decides what a report says, and in what order. The HTML, PDF
// and Excel packages only lay it out, so all three give the same figures in
// the same words.
package content

import (
	"path/filepath"
	"strings"
	"time"

	"github.com/rankbook/rankbook/analysis"
	"github.com/rankbook/rankbook/analysis/plan"
	jobchart "github.com/rankbook/rankbook/internal/chart/job"
	"github.com/rankbook/rankbook/internal/text"
)

// SyntheticLabel stands at the top of every report of a generated job.
const SyntheticLabel = "Synthetic job: these figures come from a simulation, not from real hardware."

// Settings is what the user adds to a job's own facts.
type Settings struct {
	Title    string
	Date     time.Time
	Price    float64 // of one device for one hour; 0 when not given
	Currency string

	Letter     bool   // the paper, or else A4
	Logo, Font string // paths, for the PDF
}

// Report is what the reports of one job say. Tables and charts come from Job.
type Report struct {
	Job *analysis.Job
	Settings
	Subtitle  string
	Synthetic bool

	// Verdict, Figures, Waterfall, Actions, OneOffs and RestsOn stand alone, in plain words.
	Verdict string
	Figures []Figure
	// Waterfall is the account from the hardware's peak down, and WaterfallNote what to know about it.
	Waterfall     []jobchart.Drop
	WaterfallNote string
	// Parts is a step by what limits it, and PartsNote what to know about that.
	Parts     []Part
	PartsNote string
	// Findings begins with the cause of the largest loss. Actions is its first few.
	// ActionsNote follows them, or stands in their place.
	Findings, Actions []Finding
	ActionsNote       string
	OneOffs           []OneOff
	RestsOn           string

	// Capacity is the plan and its scenarios. Where there is none, NoCapacity says why.
	Capacity   *plan.Capacity
	NoCapacity string
	// Fixed is the plan for InputsAfterFixes, where there are such.
	Fixed *plan.Capacity

	Basis       []Fact
	Assumptions []string
	Warnings    []string
	Glossary    []Fact

	step step
}

// Fact is a labelled piece of text.
type Fact struct{ Label, Text string }

// New works out what the reports of a job say.
func New(job *analysis.Job, settings Settings) *Report {
	if settings.Title == "" {
		settings.Title = "Where the time goes: " + name(job.Sources(), job.Synthetic())
	}
	r := &Report{
		Job: job, Settings: settings, Synthetic: job.Synthetic(),
		Subtitle:    text.Plural(job.Layout().World, "accelerator"),
		Assumptions: job.Assumptions(), Warnings: job.Warnings(), Glossary: glossary,
	}
	if device := job.Device(); device.Known() {
		r.Subtitle += " (" + device.Name + ")"
	}
	step := unprofiledStep(job)
	r.step = step
	r.Waterfall, r.WaterfallNote = jobchart.Waterfall(job.Account()), step.idleNote()
	r.addFindings()
	r.OneOffs = r.oneOffs()
	r.Verdict = r.verdict(step) + r.longOneOff(step)
	r.Figures = r.figures(step)
	r.Parts, r.PartsNote = r.parts(step)
	r.RestsOn = r.restsOn()
	r.Basis = r.basis()
	return r
}

// name returns what to call a job, without giving away the folders above it.
func name(sources []string, synthetic bool) string {
	if len(sources) == 0 {
		if synthetic {
			return "a synthetic job"
		}
		return "a training job"
	}
	path := sources[0]
	if len(sources) > 1 {
		path = filepath.Dir(path)
	}
	if full, err := filepath.Abs(path); err == nil {
		path = full
	}
	base := filepath.Base(path)
	for _, ending := range []string{".gz", ".zst", ".tgz", ".tar", ".zip", ".json", ".csv", ".trace", ".pt"} {
		base = strings.TrimSuffix(base, ending)
	}
	return base
}
