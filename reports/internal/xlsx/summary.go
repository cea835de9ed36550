package xlsx

import (
	"slices"
	"strings"

	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/internal/text"
	"github.com/rankbook/rankbook/reports/internal/content"
)

var (
	leadStyle  = style{bold: true, size: 12, wrap: true}
	labelStyle = style{bold: true, wrap: true, ruled: true}
	entryStyle = style{wrap: true, ruled: true}
)

func (s *proseSheet) opening(title string, synthetic bool) {
	s.across(text.Truncate(title, 300), titleStyle)
	if synthetic {
		s.across(content.SyntheticLabel, style{bold: true, color: alarm, wrap: true})
	}
}

func (s *proseSheet) list(title string, items []string) {
	if len(items) > 0 {
		s.section(title)
	}
	for _, item := range items {
		s.across(item, entryStyle)
	}
}

// number returns a ruled cell that holds a value in its unit.
func number(unit table.Unit, v table.Maybe[float64]) cell {
	m := measures[unit]
	if !v.Known {
		return cell{value: text.Unknown, style: style{align: "right", color: faint, ruled: true}}
	}
	return cell{value: v.Value / m.divisor, style: style{format: m.format, align: "right", ruled: true}}
}

func (b *book) writeSummary(r *content.Report) {
	s := b.addProse(content.SummarySheet, 44, 14, 14, 78)
	remark := style{wrap: true, ruled: true, align: "left", indent: 1}
	s.opening(r.Title, r.Synthetic)
	s.across(r.Subtitle, noteStyle)
	s.across(r.Verdict, leadStyle)

	s.section("Key figures")
	for _, f := range r.Figures {
		label := heading(table.Column{Title: f.Label, Unit: f.Unit})
		s.line(cell{label, labelStyle, 1}, number(f.Unit, f.Number), cell{f.Shown() + " (" + f.Note + ")", remark, 2})
	}

	s.section("Findings")
	if findings := r.Job.Diagnosis(); len(findings) > 0 {
		s.header("Finding", "Saving (ms)", "Share of step", "What was found, and what to try")
		for _, f := range findings {
			s.line(cell{f.Title, labelStyle, 1}, number(table.Duration, table.Maybe[float64]{Value: float64(f.Saving), Known: f.Saving > 0}),
				number(table.Share, table.Maybe[float64]{Value: f.Share, Known: f.Saving > 0}), cell{f.Text + " " + f.Remedy, remark, 1})
		}
	}
	if r.ActionsNote != "" {
		s.across(r.ActionsNote, noteStyle)
	}

	s.section("Where the time of one step goes")
	s.header("Use", "Time (ms)", "Share of step")
	top := s.row + 1
	for _, p := range r.Parts {
		s.line(cell{p.Label, entryStyle, 1}, number(table.Duration, table.Known(float64(p.Time))), number(table.Share, table.Known(p.Share)))
	}
	s.partsChart(r.Parts, top)
	if r.PartsNote != "" {
		s.across(r.PartsNote, noteStyle)
	}

	s.section("What this rests on")
	for _, f := range r.Basis {
		s.line(cell{f.Label, labelStyle, 1}, cell{f.Text, entryStyle, 3})
	}
	s.list("Warnings", r.Warnings)
	s.list("Assumptions", r.Assumptions)
}

const definitionsSheet = "Definitions"

// writeDefinitions explains the terms, then each sheet: its note, its columns, and what its dashes mean.
func (b *book) writeDefinitions(glossary []content.Fact, sheets []dataSheet) {
	s := b.addProse(definitionsSheet, 26, 34, 100)
	s.header("Sheet", "Column or term", "Definition")
	define := func(sheet, term, definition string) {
		if definition != "" {
			s.line(cell{sheet, entryStyle, 1}, cell{term, labelStyle, 1}, cell{definition, entryStyle, 1})
		}
	}
	for _, f := range glossary {
		define("All", f.Label, f.Text)
	}
	for _, sheet := range sheets {
		define(sheet.name, "The sheet", strings.TrimSpace(strings.TrimSuffix(sheet.table.Title, ".")+". "+sheet.table.Note))
		for _, f := range sheet.fields() {
			definition := f.Help
			if reasons := unknownBecause(sheet.table, f.source); len(reasons) > 0 {
				definition += " A dash is unknown: " + strings.Join(reasons, "; ") + "."
			}
			define(sheet.name, heading(f.Column), strings.TrimSpace(definition))
		}
	}
}

func unknownBecause(t *table.Table, column int) []string {
	const most = 4
	var reasons []string
	for row := range t.Rows() {
		if reason := row.At(column).Reason(); reason != "" && len(reasons) < most && !slices.Contains(reasons, reason) {
			reasons = append(reasons, reason)
		}
	}
	return reasons
}
