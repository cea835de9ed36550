// Package runs lays many runs side by side: step time, MFU and the account's lines.
//
// A run is always read from its JSON, whether that was saved by `rankbook analyze
// --json` or made just now. So traces and their saved output give the same row,
// and ten runs never need ten jobs in memory.
package runs

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/analysis/trace"
	"github.com/rankbook/rankbook/internal/text"
)

// Run is the part of a job's JSON that the table shows.
type Run struct {
	Name string `json:"-"`

	Schema      int
	Synthetic   bool
	HasSteps    *bool        `json:"has_steps"` // absent from the JSON of earlier releases
	Split       *trace.Split `json:"step_split_ns"`
	Device      struct{ Name string }
	Layout      struct{ World int }
	Utilization struct {
		MFU, HFU   *float64
		KnownShare *float64 `json:"known_matrix_share"`
	}
	Account  []Line // absent from the JSON of releases that had none
	Warnings []string
}

// Line is one line of a run's account.
type Line struct {
	Line, Part string
	Note       string        // with no time, why the line is unknown
	Time       time.Duration `json:"ns"`
}

// schema is the version of the JSON that this package reads.
const schema = 1

// Read reads a run from a job's JSON.
func Read(name string, r io.Reader) (Run, error) {
	run := Run{Name: name}
	err := json.NewDecoder(r).Decode(&run)
	switch {
	case err != nil:
		return run, fmt.Errorf("its JSON is damaged (%w); save it again with 'rankbook analyze --json'", err)
	case run.Schema > schema:
		return run, fmt.Errorf("it has schema %d, from a later rankbook; upgrade this one", run.Schema)
	case run.Split == nil || run.Split.Total < 0:
		return run, errors.New("it is not what 'rankbook analyze --json' prints; give that, or the run's traces")
	}
	return run, nil
}

// Parts names the columns that add up to the step, which the account's lines follow.
func Parts() []string { return []string{"computing", "communication", "copy", "free"} }

// Table returns a row for each run, in the order given.
func Table(runs []Run) *table.Table {
	columns := []table.Column{
		{Name: "run"},
		{Name: "device"},
		{Name: "ranks", Unit: table.Count, NoSum: true, Help: "In the job, recorded or not."},
		{Name: "step", Unit: table.Duration, NoSum: true, Help: "The mean rank's usual step."},
		{Name: "change", Unit: table.Share, Help: "In step time, since the first run."},
		{Name: "mfu", Title: "MFU", Unit: table.Share, Help: "The model's flops over the step and the devices' peak."},
		{Name: "hfu", Title: "HFU", Unit: table.Share, Help: "The same for all matrix flops that ran, recomputation included."},
	}
	for _, part := range Parts() {
		columns = append(columns, table.Column{Name: part, Unit: table.Duration, NoSum: true, Help: "A part of the step."})
	}
	lines := allLines(runs)
	for _, l := range lines {
		columns = append(columns, table.Column{Name: columnName(l, columns), Title: l.Line, Unit: table.Duration, NoSum: true, Help: "A line of the account, within " + l.Part + "."})
	}
	t := table.New("Runs", columns...)
	names := shortNames(runs)
	for i, r := range runs {
		s, hfu := r.Split, maybe(r.Utilization.HFU, "the run's flops or its device's peak are not known")
		mfu := maybe(r.Utilization.MFU, cmp.Or(hfu.Reason, "the capture does not show what is recomputation; give --model-flops"))
		change := table.Known(float64(s.Total)/float64(runs[0].Split.Total) - 1)
		if i > 0 && (r.stepless() || runs[0].stepless()) {
			change = table.Unknown[float64]("a run without steps lasts as long as it was recorded")
		}
		cells := []any{names[i], r.Device.Name, r.Layout.World, s.Total, change, mfu, hfu, s.Computing, s.Communication, s.Copy, s.Free}
		for _, l := range lines {
			cells = append(cells, r.timeOf(l.Line))
		}
		t.Add(cells...)
	}
	t.Note = note(runs, names)
	if slices.ContainsFunc(runs, func(r Run) bool {
		u := r.Utilization
		return u.HFU != nil && u.KnownShare != nil && *u.KnownShare < 0.99
	}) {
		t.Note = strings.TrimSpace(t.Note + " Where some matrix work could not be counted, MFU and HFU are lower bounds.")
	}
	return t
}

func (r Run) stepless() bool { return r.HasSteps != nil && !*r.HasSteps }

func maybe(figure *float64, why string) table.Maybe[float64] {
	if figure == nil {
		return table.Unknown[float64](why)
	}
	return table.Known(*figure)
}

// timeOf is zero for a line that the account lacks, since an account is whole.
func (r Run) timeOf(line string) table.Maybe[time.Duration] {
	if r.Account == nil {
		return table.Unknown[time.Duration]("the run was saved by a release without the account")
	}
	if at := slices.IndexFunc(r.Account, func(l Line) bool { return l.Line == line }); at >= 0 {
		l := r.Account[at]
		return table.Maybe[time.Duration]{Value: l.Time, Known: l.Time != 0 || l.Note == "", Reason: l.Note}
	}
	return table.Known[time.Duration](0)
}

// allLines lists, part by part, the lines that take time in any run.
func allLines(runs []Run) []Line {
	var lines []Line
	for _, r := range runs {
		for _, l := range r.Account {
			if l.Time != 0 && !slices.ContainsFunc(lines, func(seen Line) bool { return seen.Line == l.Line }) {
				lines = append(lines, l)
			}
		}
	}
	slices.SortStableFunc(lines, func(a, b Line) int { return slices.Index(Parts(), a.Part) - slices.Index(Parts(), b.Part) })
	return lines
}

func columnName(l Line, taken []table.Column) string {
	name := strings.Trim(regexp.MustCompile(`[^a-z0-9]+`).ReplaceAllString(strings.ToLower(l.Line), "_"), "_")
	for name == "" || slices.ContainsFunc(taken, func(c table.Column) bool { return c.Name == name }) {
		name += "_line"
	}
	return name
}

// shortNames leaves out the folders that all runs share, and numbers a name that repeats.
func shortNames(runs []Run) []string {
	names := make([]string, len(runs))
	for i, r := range runs {
		names[i] = filepath.ToSlash(filepath.Clean(cmp.Or(r.Name, "run")))
	}
	for len(names) > 0 {
		folder, _, nested := strings.Cut(names[0], "/")
		if !nested || slices.ContainsFunc(names, func(name string) bool { return !strings.HasPrefix(name, folder+"/") }) {
			break
		}
		for i := range names {
			names[i] = names[i][len(folder)+1:]
		}
	}
	seen := map[string]int{}
	for i, name := range names {
		if seen[name]++; seen[name] > 1 {
			names[i] = fmt.Sprintf("%s (%d)", name, seen[name])
		}
	}
	return names
}

func note(runs []Run, names []string) string {
	var sentences []string
	about := func(lead string, is func(Run) bool) {
		var which []string
		for i, r := range runs {
			if is(r) {
				which = append(which, names[i])
			}
		}
		if len(which) > 0 {
			sentences = append(sentences, lead+text.Truncate(strings.Join(which, ", "), 200)+".")
		}
	}
	about("Synthetic: ", func(r Run) bool { return r.Synthetic })
	about("Without steps, so that the step is as long as the recording: ", Run.stepless)
	about("With warnings, which 'rankbook analyze' shows: ", func(r Run) bool { return len(r.Warnings) > 0 })
	// The account came with the usual step, so its absence marks the earlier definition.
	if slices.ContainsFunc(runs, func(r Run) bool { return r.Account != nil }) {
		about("Saved by a release that set no one-off steps aside: ", func(r Run) bool { return r.Account == nil })
	}
	if slices.ContainsFunc(runs, func(r Run) bool { return r.Device != runs[0].Device || r.Layout != runs[0].Layout }) {
		sentences = append(sentences, "The runs differ in device or size, so a step may not be the same work.")
	}
	return strings.Join(sentences, " ")
}

// ByLine turns a Table's lines of the account into rows, with a column for each
// run, which suits a terminal and a page. It has no rows if no run has an account.
func ByLine(t *table.Table) *table.Table {
	columns := []table.Column{{Name: "line"}}
	for row := range t.Rows() {
		columns = append(columns, table.Column{Name: row.Text("run"), Title: row.Text("run"), Unit: table.Duration})
	}
	out := table.New("The account of a step", columns...)
	for _, c := range Lines(t) {
		cells := []any{c.Title}
		for row := range t.Rows() {
			cells = append(cells, row.Value(c.Name))
		}
		out.Add(cells...)
	}
	return out
}

// Lines returns those of a Table's columns that are lines of the account.
func Lines(t *table.Table) []table.Column {
	columns := t.Columns()
	return columns[1+slices.IndexFunc(columns, func(c table.Column) bool { return c.Name == "free" }):]
}

// Headline returns a Table without the account's lines.
func Headline(t *table.Table) *table.Table {
	var names []string
	for _, c := range t.Columns()[:len(t.Columns())-len(Lines(t))] {
		names = append(names, c.Name)
	}
	return t.Select(names...)
}
