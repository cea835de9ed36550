package diagnose

import (
	"time"

	"github.com/rankbook/rankbook/analysis/table"
)

// Comparison accounts for the change in step time between two runs. Each list
// of parts is a whole account: its Before, After and Change add up exactly to
// the step times and their difference. Parts come largest change first.
type Comparison struct {
	Schema int `json:"schema"`
	Before Run `json:"before"`
	After  Run `json:"after"`
	// Change is the step time after less that before, and Share that over the step time before.
	Change time.Duration `json:"change_ns"`
	Share  float64       `json:"change_share"`
	// UnequalWork says that a run has no steps and that the two do not show
	// the same amount of work. The change then does not show which is faster.
	UnequalWork bool `json:"unequal_work"`
	// Headline says in a sentence or two what changed, and mainly through what.
	Headline string `json:"headline"`

	// ByLine sets the two runs' accounts against each other.
	ByLine      []Part `json:"by_line"`
	ByBound     []Part `json:"by_bound"`
	ByDimension []Part `json:"by_dimension"`
	ByStage     []Part `json:"by_stage"`
	ByOperator  []Part `json:"by_operator"`

	// Savings follows up each finding of the run before.
	Savings []Outcome `json:"savings"`

	// Notes says what makes the runs hard to compare, a sentence each.
	Notes []string `json:"notes"`
}

// Run describes one side of a comparison.
type Run struct {
	Sources   []string      `json:"sources"`
	Device    string        `json:"device"`
	Layout    string        `json:"layout"`
	World     int           `json:"world"`
	Ranks     int           `json:"ranks"` // present in the capture
	Steps     int           `json:"steps"`
	StepTime  time.Duration `json:"step_ns"`
	Synthetic bool          `json:"synthetic"`
}

// Part is one line of an account: its share of each run's step time.
type Part struct {
	Name   string        `json:"name"`
	Before time.Duration `json:"before_ns"`
	After  time.Duration `json:"after_ns"`
	Change time.Duration `json:"change_ns"`
}

// Table returns the two runs, a row each, under the headline.
func (c *Comparison) Table() *table.Table {
	t := table.New("Runs compared",
		table.Column{Name: "run"},
		table.Column{Name: "step_time", Unit: table.Duration, NoSum: true, Help: "The usual step of the mean rank."},
		table.Column{Name: "steps", Unit: table.Count, NoSum: true},
		table.Column{Name: "ranks", Unit: table.Count, NoSum: true, Help: "Ranks present in the capture."},
		table.Column{Name: "layout"},
		table.Column{Name: "device"},
		table.Column{Name: "synthetic"},
	)
	t.Note = c.Headline
	for i, r := range []Run{c.Before, c.After} {
		t.Add([]string{"before", "after"}[i], r.StepTime, r.Steps, r.Ranks, r.Layout, r.Device, r.Synthetic)
	}
	return t
}

// Lines returns the change by the lines of the two runs' accounts.
func (c *Comparison) Lines() *table.Table { return c.account(table.Column{Name: "line"}, c.ByLine, "") }

// Outcome is a finding of the run before, with what became of it.
type Outcome struct {
	Kind  Kind     `json:"kind"`
	Title string   `json:"title"`
	Lines []string `json:"lines"`
	// Estimated is the finding's saving, and Real how much its lines of the account shrank.
	Estimated table.Maybe[time.Duration] `json:"estimated_ns"`
	Real      time.Duration              `json:"real_ns"`
	// Remains says that the run after has a finding of that kind about those lines.
	Remains bool `json:"remains"`
}

// Outcomes returns Savings as a table.
func (c *Comparison) Outcomes() *table.Table {
	t := table.New("Estimated and real savings",
		table.Column{Name: "kind"},
		table.Column{Name: "finding", Unit: table.Name},
		table.Column{Name: "estimated", Unit: table.Duration, NoSum: true, Help: "The saving a step that the run before was given."},
		table.Column{Name: "real", Unit: table.Duration, NoSum: true, Help: "How much the finding's lines of the account shrank, for whatever reason."},
		table.Column{Name: "remains", Help: "Whether the run after still has the finding."},
	)
	for _, o := range c.Savings {
		t.Add(string(o.Kind), o.Title, o.Estimated, o.Real, o.Remains)
	}
	if t.Len() == 0 {
		t.Note = "The run before has no finding."
	}
	return t
}

// Bounds returns the account by what limits the work.
func (c *Comparison) Bounds() *table.Table {
	return c.account(table.Column{Name: "bound"}, c.ByBound, "")
}

// Dimensions returns the account with exposed communication split by dimension.
func (c *Comparison) Dimensions() *table.Table {
	return c.account(table.Column{Name: "dimension"}, c.ByDimension, "A dimension's time is its exposed communication.")
}

// Stages returns the account with computing split by pipeline stage.
func (c *Comparison) Stages() *table.Table {
	return c.account(table.Column{Name: "stage"}, c.ByStage, "A stage's time is its ranks' part of the mean rank's computing.")
}

// Operators returns the account with computing split by operator.
func (c *Comparison) Operators() *table.Table {
	return c.account(table.Column{Name: "operator", Unit: table.Name}, c.ByOperator, "")
}

func (c *Comparison) account(by table.Column, parts []Part, note string) *table.Table {
	t := table.New("Change in step time by "+by.Name, by,
		table.Column{Name: "before", Unit: table.Duration, Help: "Its part of the step time before."},
		table.Column{Name: "after", Unit: table.Duration, Help: "Its part of the step time after."},
		table.Column{Name: "change", Unit: table.Duration, Help: "After less before. The column adds up to the change in step time."},
		table.Column{Name: "share", Title: "of step", Unit: table.Share, Help: "The change as a share of the step time before."},
	)
	t.Note = note
	for _, p := range parts {
		t.Add(p.Name, p.Before, p.After, p.Change, float64(p.Change)/float64(c.Before.StepTime))
	}
	return t
}
