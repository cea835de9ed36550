package diagnose

import (
	"strings"
	"time"

	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/internal/text"
)

// Account divides a usual step, from the work that the model needs down to the
// measured time. Its lines add up to the step exactly. The first is always the
// model's flops at the device's peak, which over the total is MFU; any other line that takes no time is left out.
type Account []Line

// Line is one use of a step's time.
type Line struct {
	// Name is unique within an account.
	Name string `json:"line"`
	// Part is "computing", "communication", "copy" or "free": the part of a trace.Split that holds the line.
	Part string        `json:"part"`
	Time time.Duration `json:"ns"`
	// Note says what the figure assumes or, where it is 0, why it is not known.
	Note string `json:"note,omitempty"`
}

// Total returns the step time.
func (a Account) Total() (total time.Duration) {
	for _, line := range a {
		total += line.Time
	}
	return total
}

// Table returns a row for each line.
func (a Account) Table() *table.Table {
	t := table.New("Account of one step",
		table.Column{Name: "line"},
		table.Column{Name: "part"},
		table.Column{Name: "time", Unit: table.Duration, Help: "Its time in a usual step. The column adds up to the step time."},
		table.Column{Name: "share", Title: "Share of step", Unit: table.Share, Help: "That of the first line is MFU."},
	)
	total := float64(a.Total())
	for _, line := range a {
		if line.Time == 0 && line.Note != "" {
			unknown := table.Unknown[time.Duration](line.Note)
			t.Add(line.Name, line.Part, unknown, unknown)
			continue
		}
		t.Add(line.Name, line.Part, line.Time, float64(line.Time)/total)
		t.Note = strings.TrimSpace(t.Note + " " + line.Note)
	}
	if len(a) == 0 {
		t.Note = "None of these ranks has a usual step in the capture."
	}
	return t
}

// String returns the table as text.
func (a Account) String() string { return a.Table().Text(len(a)) }

// HTML is String for a notebook.
func (a Account) HTML() string { return a.Table().HTML() }

// Cause is a span of the host's, or an operator, that explains some of a loss.
type Cause struct {
	Name string `json:"name"`
	// Kind is "annotation", "module", "operator", "runtime call", "Python frame", "kernel" or "span".
	Kind string `json:"kind"`
	// Within names the spans around it, outermost first.
	Within []string `json:"within"`
	// Time is the mean over the ranks that it is given for, and Least and Most its range over them.
	Time  time.Duration `json:"ns"`
	Least time.Duration `json:"least_ns"`
	Most  time.Duration `json:"most_ns"`
}

// OneOff is time that was set aside from the usual step, such as a checkpoint,
// a warm-up or the wait for ranks that began to record later. A capture cannot
// tell how often it comes, so it has no saving unless Options.OneOffEvery says.
type OneOff struct {
	Step int `json:"step"`
	// Ranks are those on which the cause lies. Others may have waited for them.
	Ranks []int `json:"ranks"`
	// Time is the most that it added to a rank's step.
	Time time.Duration `json:"ns"`
	// Cause says in a few words what took the time, and Causes names the host's spans.
	Cause  string  `json:"cause"`
	Causes []Cause `json:"causes"`
	// Text says all that in a sentence.
	Text   string `json:"text"`
	Remedy string `json:"remedy"`
	// StartSkew says that it is only the wait for ranks that began to record later, which the job itself never has.
	StartSkew bool `json:"start_skew"`
}

// String returns the sentence and the remedy.
func (o OneOff) String() string { return text.Clean(o.Text + " " + o.Remedy) }
