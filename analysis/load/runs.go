package load

import (
	"errors"
	"fmt"
	"math"
	"os"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"golang.org/x/text/width"

	"github.com/rankbook/rankbook/analysis/load/internal/sheet"
	"github.com/rankbook/rankbook/analysis/plan"
	"github.com/rankbook/rankbook/internal/text"
)

// mostRuns is far more than anyone measures, and keeps a fit to seconds.
const mostRuns = 10_000

// Runs reads measured runs from a CSV file, for plan.Request. docs/planning.md lists the columns.
func Runs(path string) ([]plan.Run, error) { return readRuns(path, true) }

// Layouts reads the layouts to estimate from a CSV file like that of Runs, whose results it ignores.
func Layouts(path string) ([]plan.Layout, error) {
	runs, err := readRuns(path, false)
	var layouts []plan.Layout
	for _, r := range runs {
		layouts = append(layouts, r.Layout)
	}
	return layouts, err
}

func readRuns(path string, measured bool) ([]plan.Run, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the CSV file: %w", err)
	}
	defer f.Close()
	// What changes a step's time or memory greatly is never taken by default.
	required := []string{"sequence", "global_batch", "micro_batch", "tp", "pp", "dp", "zero"}
	if measured {
		required = append(required, "step_s")
	}
	s, err := sheet.New(transform.NewReader(f, unicode.BOMOverride(transform.Nop)), required...)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	rows := newRunRows(s, measured)
	var runs []plan.Run
	for s.Next() {
		if rows.isRemark() {
			continue
		}
		run, err := rows.read()
		if err == nil && len(runs) == mostRuns {
			err = fmt.Errorf("there are more rows than the limit of %s; keep those that matter", text.Integer(mostRuns))
		}
		if err != nil {
			s.Fail(err)
		}
		runs = append(runs, run)
	}
	switch warnings := s.Warnings(path); {
	case s.Err() != nil:
		return nil, fmt.Errorf("%s: %w", path, s.Err())
	case len(warnings) > 0: // answers go by row, so none may be lost
		return nil, errors.New(warnings[0])
	case len(runs) == 0:
		return nil, fmt.Errorf("%s has no rows below its header; add one for each run", path)
	}
	return runs, nil
}

// runRows reads the rows of a file of runs.
type runRows struct {
	*sheet.Reader
	measured                                     bool
	sizes                                        []sizeColumn
	device, sequenceParallel, recompute, outcome sheet.Column
	step, memory                                 sheet.Column
}

type sizeColumn struct {
	name   string
	column sheet.Column
	field  func(*plan.Layout) *int
	// An optional size may be left empty. Only a stage of ZeRO may be 0.
	optional bool
}

func newRunRows(s *sheet.Reader, measured bool) *runRows {
	r := &runRows{
		Reader: s, measured: measured, device: s.Column("device"), sequenceParallel: s.Column("sequence_parallel"),
		recompute: s.Column("recompute"), outcome: s.Column("outcome"), step: s.Numbers("step_s"), memory: s.Numbers("memory_gib"),
		sizes: []sizeColumn{
			{name: "devices", field: func(l *plan.Layout) *int { return &l.Devices }, optional: true},
			{name: "sequence", field: func(l *plan.Layout) *int { return &l.Sequence }},
			{name: "global_batch", field: func(l *plan.Layout) *int { return &l.GlobalBatch }},
			{name: "micro_batch", field: func(l *plan.Layout) *int { return &l.MicroBatch }},
			{name: "tp", field: func(l *plan.Layout) *int { return &l.TP }},
			{name: "pp", field: func(l *plan.Layout) *int { return &l.PP }},
			{name: "dp", field: func(l *plan.Layout) *int { return &l.DP }},
			{name: "zero", field: func(l *plan.Layout) *int { return &l.ZeRO }},
			{name: "cp", field: func(l *plan.Layout) *int { return &l.CP }, optional: true},
			{name: "ep", field: func(l *plan.Layout) *int { return &l.EP }, optional: true},
			{name: "virtual_stages", field: func(l *plan.Layout) *int { return &l.VirtualStages }, optional: true},
		},
	}
	for i := range r.sizes {
		r.sizes[i].column = s.Numbers(r.sizes[i].name)
	}
	s.Numbers("mfu") // it is not used, but shows the decimal mark
	return r
}

// isRemark reports a row of totals, or one such as a note or a row of units, with no digit in any size.
func (r *runRows) isRemark() bool {
	for _, s := range r.sizes {
		if s.name != "devices" && strings.ContainsAny(r.Text(s.column), "0123456789") {
			return r.IsTotal()
		}
	}
	return true
}

func (r *runRows) read() (run plan.Run, err error) {
	l := plan.Layout{Device: strings.Clone(r.Text(r.device)), SequenceParallel: true}
	for _, s := range r.sizes {
		n, err := r.Int(s.column)
		switch {
		case s.optional && errors.Is(err, sheet.ErrEmpty):
		case err != nil:
			return run, fmt.Errorf("%w; give a whole number", err)
		case n < 1 && s.name != "zero":
			return run, fmt.Errorf("%s is %d; give 1 or more", s.name, n)
		}
		*s.field(&l) = int(n)
	}
	if cell := r.Text(r.sequenceParallel); cell != "" {
		var ok bool
		if l.SequenceParallel, ok = yesOrNo(cell); !ok {
			return run, fmt.Errorf("sequence_parallel is %q; give yes or no", text.Truncate(cell, 40))
		}
	}
	l.Recompute = plan.Recompute(strings.Clone(strings.ToLower(r.Text(r.recompute))))
	if on, ok := yesOrNo(string(l.Recompute)); ok {
		l.Recompute = map[bool]plan.Recompute{true: plan.RecomputeFull, false: plan.RecomputeNone}[on]
	}
	if run.Layout, err = l.Complete(); err != nil || !r.measured {
		return run, err
	}

	switch outcome := r.Text(r.outcome); strings.Join(strings.Fields(strings.NewReplacer("-", " ", "_", " ", ".", " ").Replace(strings.ToLower(width.Fold.String(outcome)))), " ") {
	case "out of memory", "oom":
		run.OutOfMemory = true
		return run, nil
	case "ran", "ok", "":
	default:
		return run, fmt.Errorf(`outcome is %q; give "ran" or "out of memory", and leave out runs that failed otherwise`, text.Truncate(outcome, 40))
	}
	seconds, err := r.Float(r.step)
	if err != nil {
		return run, fmt.Errorf(`%w; give the seconds of one step, or the outcome "out of memory"`, err)
	}
	if !(seconds >= 1e-6 && seconds <= 1e6) {
		return run, fmt.Errorf("step_s is %v; give the seconds of one step", seconds)
	}
	gib, err := r.Float(r.memory)
	switch {
	case errors.Is(err, sheet.ErrEmpty):
	case err != nil:
		return run, fmt.Errorf("%w; give GiB, or leave it empty", err)
	case !(gib > 0 && gib <= 1e6):
		return run, fmt.Errorf("memory_gib is %v; give the peak in GiB, or leave it empty", gib)
	}
	run.Step, run.Memory = time.Duration(math.Round(seconds*1e9)), int64(math.Round(gib*(1<<30)))
	return run, nil
}

func yesOrNo(cell string) (value, ok bool) {
	switch strings.ToLower(cell) {
	case "yes", "y", "true", "on", "1":
		return true, true
	case "no", "n", "false", "off", "0":
		return false, true
	}
	return false, false
}
