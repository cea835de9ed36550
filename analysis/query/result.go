package query

import (
	"encoding/hex"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/rankbook/rankbook/analysis/query/internal/engine"
	"github.com/rankbook/rankbook/analysis/table"
)

// collect runs the query into a table.
func (r *run) collect(columns []engine.Column) (*table.Table, error) {
	kinds := make([]seen, len(columns))
	var rows [][]any          // held until all are seen, as the values decide the columns' units
	names := map[string]any{} // a kernel's name is kept once, and not for each of its events
	err := r.db.Run(r.body, len(columns), r.args, func(row []any) {
		for i, cell := range row {
			switch v := cell.(type) {
			case nil:
				kinds[i].null = true
			case []byte:
				row[i], kinds[i].text = hex.EncodeToString(v), true
			case string:
				if names[v] == nil {
					names[v] = cell
				}
				row[i], kinds[i].text = names[v], true
			case int64:
				kinds[i].number, kinds[i].largest = true, max(kinds[i].largest, math.Abs(float64(v)))
			case float64:
				kinds[i].fraction = true
				kinds[i].number, kinds[i].largest = true, max(kinds[i].largest, math.Abs(v))
			}
		}
		rows = append(rows, slices.Clone(row))
	})
	if err != nil {
		return nil, err
	}
	headings := make([]string, len(columns))
	for i, c := range columns {
		headings[i] = c.Name
	}
	described := make([]table.Column, len(columns))
	for i, name := range engine.Unique(headings) {
		described[i] = r.describe(name, columns[i], kinds[i])
	}
	result := table.New("", described...)
	for i, row := range rows {
		result.Add(row...)
		rows[i] = nil
	}
	if why := r.whatIsAbsent(result.Len() == 0); why != "" {
		r.notes = slices.Insert(r.notes, 0, why)
	}
	result.Note = strings.Join(r.notes, " ")
	return result, nil
}

func cellOf(v any) table.Value {
	t := table.New("", table.Column{})
	t.Add(v)
	return t.Row(0).At(0)
}

// seen is what a column of a result held.
type seen struct {
	text, number, fraction, null bool
	largest                      float64
}

// unitInName matches a plain name that ends in a unit, but not "flops/duration_ns".
var unitInName = regexp.MustCompile(`^(?:(\w*?)_)?(per_ns|ns|bytes_per_s|flops_per_s|bytes|flops)$`)

// describe gives a column its unit, so that it is shown and drawn as what it is.
// Its name stays exactly the query's, in CSV and JSON too.
func (r *run) describe(name string, from engine.Column, held seen) table.Column {
	c := table.Column{Name: name, Title: name, Unit: table.Number}
	// Over eleven days in nanoseconds is a point in time, whose digits all matter.
	const longestDuration = 1e15
	if m := unitInName.FindStringSubmatch(name); m != nil {
		switch {
		case m[2] == "ns" && m[1] != "" && held.largest < longestDuration:
			c.Unit = table.Duration
		case m[2] == "ns":
			c.Unit = table.Index
		case m[2] == "bytes":
			c.Unit = table.Bytes
		case m[2] == "flops":
			c.Unit = table.Flops
		case m[2] == "bytes_per_s" && m[1] != "":
			c.Unit = table.ByteRate
		case m[2] == "flops_per_s" && m[1] != "":
			c.Unit = table.FlopRate
		}
	} else if strings.HasPrefix(strings.ToLower(name), "count(") {
		c.Unit = table.Count
	} else if held.largest >= longestDuration && !held.fraction {
		c.Unit = table.Index // as from max(start_ns)
	}
	if held.text && !held.number {
		c.Unit = table.Text
	}
	for _, t := range r.db.Tables {
		if at := slices.Index(t.Names, from.Origin); t.Name == from.Table && at >= 0 {
			origin := t.Columns[at]
			if origin.Name, origin.Title = name, name; origin.Key() == name {
				c = origin
			}
			if remedy := t.Remedies[from.Origin]; remedy != "" && held.null && !held.text && !held.number {
				r.note("No row has a known " + from.Origin + "; " + remedy + ".")
			}
		}
	}
	// The cells spell their unit, so the heading need not.
	if plain := (table.Column{Unit: c.Unit}).Key(); plain != "" {
		c.Title = strings.TrimSuffix(name, plain)
	}
	return c
}
