package diagnose

import (
	"fmt"
	"html"
	"slices"
	"strings"

	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/internal/text"
)

// shownRows is how many rows of an account or a sum are shown unasked.
const shownRows = 10

// A view is a few sentences and tables, shown alike in a terminal and a notebook.
type view struct {
	lead   string
	tables []*table.Table
	notes  []string
}

func (v view) String() string {
	parts := []string{text.Clean(v.lead)}
	for _, t := range v.tables {
		parts = append(parts, strings.TrimRight(t.Text(t.Len()), "\n"))
	}
	if len(v.notes) > 0 {
		notes := make([]string, len(v.notes))
		for i, note := range v.notes {
			notes[i] = "- " + text.Clean(note)
		}
		parts = append(parts, strings.Join(notes, "\n"))
	}
	return strings.Join(parts, "\n\n")
}

func (v view) HTML() string {
	var b strings.Builder
	b.WriteString("<p><b>" + html.EscapeString(v.lead) + "</b></p>")
	for _, t := range v.tables {
		b.WriteString(t.HTML())
	}
	if len(v.notes) > 0 {
		b.WriteString("<ul>")
		for _, note := range v.notes {
			b.WriteString("<li>" + html.EscapeString(note) + "</li>")
		}
		b.WriteString("</ul>")
	}
	return b.String()
}

func (f Finding) view() view {
	return view{lead: f.Text, notes: slices.Concat(f.Evidence, f.Caveats, []string{"Remedy: " + f.Remedy})}
}

// String returns the finding with its evidence, caveats and remedy.
func (f Finding) String() string { return f.view().String() }

// HTML is String for a notebook.
func (f Finding) HTML() string { return f.view().HTML() }

// String returns the figures as text.
func (r Replay) String() string { return r.Table().String() }

// HTML is String for a notebook.
func (r Replay) HTML() string { return r.Table().HTML() }

func (p *Path) view() view {
	return view{
		lead:   fmt.Sprintf("The critical path of step %d is %s long, in %s.", p.Step, text.Duration(p.Length), text.Plural(len(p.Segments), "segment")),
		tables: []*table.Table{p.ByRank().Head(shownRows), p.ByBound(), p.ByOperator().Head(shownRows)},
	}
}

// String returns the path's length and its largest sums.
func (p *Path) String() string { return p.view().String() }

// HTML is String for a notebook.
func (p *Path) HTML() string { return p.view().HTML() }

// String returns the first slices as text.
func (l *Timeline) String() string { return l.Table().String() }

// HTML is String for a notebook.
func (l *Timeline) HTML() string { return l.Table().HTML() }

func (c *Comparison) view() view {
	short := *c
	short.ByStage, short.ByOperator = largest(c.ByStage, "stage"), largest(c.ByOperator, "operator")
	runs := c.Table()
	runs.Note = ""
	if !c.Before.Synthetic && !c.After.Synthetic {
		runs = runs.Select("run", "step_time", "steps", "ranks", "layout", "device")
	}
	v := view{lead: c.Headline, tables: []*table.Table{runs, c.Lines()}, notes: c.Notes}
	if len(c.Savings) > 0 {
		v.tables = append(v.tables, c.Outcomes())
	}
	if slices.ContainsFunc(c.ByStage, func(p Part) bool { return strings.HasPrefix(p.Name, "stage") && p.Name != "stage 0" }) {
		v.tables = append(v.tables, short.Stages())
	}
	v.tables = append(v.tables, short.Operators())
	return v
}

// largest folds all but the first parts into one, so that the account still adds up.
func largest(parts []Part, noun string) []Part {
	if len(parts) <= shownRows+1 {
		return parts
	}
	rest := Part{Name: "(" + text.Plural(len(parts)-shownRows, "other "+noun) + ")"}
	for _, p := range parts[shownRows:] {
		rest.Before, rest.After, rest.Change = rest.Before+p.Before, rest.After+p.After, rest.Change+p.Change
	}
	return append(slices.Clone(parts[:shownRows]), rest)
}

// String returns the headline, the accounts with their small parts folded, and the notes.
func (c *Comparison) String() string { return c.view().String() }

// HTML is String for a notebook.
func (c *Comparison) HTML() string { return c.view().HTML() }
