// Package eventcsv reads the event table: CSV with one event a row and any
// number of ranks, for timers that are not a profiler.
//
//	rank,step,name,kind,start_us,duration_us,collective,group
//	0,23,forward-compute,compute,48944,63459,,
//	0,23,forward-send,comm,112404,380,send,0 2
package eventcsv

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strings"

	"golang.org/x/text/width"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/load/internal/input"
	"github.com/rankbook/rankbook/analysis/load/internal/screen"
	"github.com/rankbook/rankbook/analysis/load/internal/sheet"
	"github.com/rankbook/rankbook/analysis/trace"
	"github.com/rankbook/rankbook/internal/text"
)

var required = []string{"rank", "name", "kind", "start_us", "duration_us"}

// Sniff reports whether a file that begins with head is an event table. One
// that lacks a column counts, so that Read can say which.
func Sniff(head []byte) bool {
	missing := sheet.Missing(head, required...)
	return len(missing) <= 1
}

// Mistitled says what a CSV file lacks that has some of an event table's columns, or returns nil.
func Mistitled(head []byte) error {
	missing := sheet.Missing(head, required...)
	if len(missing) == 0 || len(missing) > len(required)/2 {
		return sheet.HeaderTooLow(head, required...)
	}
	return fmt.Errorf("it has no column %s; an event table's header must name %s, with times in microseconds", strings.Join(missing, " or "), strings.Join(required, ", "))
}

type parser struct {
	*sheet.Reader
	rank, step, name, kind, start, duration, collective, group sheet.Column
	stream, dimension, bytes, flops, host                      sheet.Column

	ranks  map[int]*builder
	groups map[string]*group // by the cell's text
}

type builder struct {
	capture.Rank
	names   map[string]int32
	steps   capture.Interner[int]
	streams capture.Interner[string]
	groups  capture.Interner[*group]
	comms   capture.Interner[capture.Comm]
	details capture.Interner[capture.Detail]
}

// Read returns the table's ranks, in order. The name is for warnings.
func Read(r io.Reader, name string) ([]*capture.Rank, error) {
	s, err := sheet.New(r, required...)
	if err != nil {
		return nil, err
	}
	s.AnyTimer = true
	t := &parser{
		Reader: s, ranks: map[int]*builder{}, groups: map[string]*group{},
		start: s.Numbers("start_us"), duration: s.Numbers("duration_us"), bytes: s.Numbers("bytes"), flops: s.Numbers("flops"),
		rank: s.Column("rank"), step: s.Column("step"), name: s.Column("name"), kind: s.Column("kind"),
		collective: s.Column("collective"), group: s.Column("group"),
		stream: s.Column("stream"), dimension: s.Column("dimension"), host: s.Column("host"),
	}
	for t.Next() {
		if err := t.addRow(); err != nil {
			t.SetAside(err)
		}
	}
	if err := t.Err(); err != nil {
		return nil, err
	}
	if len(t.ranks) == 0 {
		return nil, errors.New("the event table has no events; add a row for each below the header")
	}
	synthetic := slices.ContainsFunc(s.Title, func(line string) bool { return strings.Contains(line, "# rankbook synthetic") })
	var ranks []*capture.Rank
	var tally screen.Tally
	for _, id := range slices.Sorted(maps.Keys(t.ranks)) {
		rank := t.ranks[id].finish()
		tally.Rank(rank) // first, as a stray row would make steps seem to overlap
		if a, b, found := stepsAtOnce(rank); found {
			return nil, fmt.Errorf("steps %d and %d of rank %d run at the same time; count start_us from one moment for all of a rank's steps, not from each step's start", a, b, id)
		}
		rank.Files, rank.Synthetic = []string{name}, synthetic
		ranks = append(ranks, rank)
	}
	ranks[0].Warnings = append(s.Warnings(name), tally.Warnings(name)...)
	return ranks, nil
}

// stepsAtOnce finds two steps whose computing covers mostly the same time, as when a timer starts again in each.
func stepsAtOnce(r *capture.Rank) (a, b int, found bool) {
	spans, seen := make([]capture.Span, len(r.Steps)), make([]bool, len(r.Steps))
	for i, step := range r.Events.Step {
		if step == capture.None || r.Events.Kind[i] != trace.Compute {
			continue
		}
		if !seen[step] {
			seen[step], spans[step] = true, capture.Span{Start: r.Events.Start[i], End: r.Events.Start[i]}
		}
		spans[step].End = max(spans[step].End, r.Events.End(i))
	}
	for i := 1; i < len(spans); i++ {
		x, y := spans[i-1], spans[i]
		shorter := min(x.End-x.Start, y.End-y.Start)
		if seen[i-1] && seen[i] && (y.Start-x.Start).Abs() < shorter/10 {
			return r.Steps[i-1].Number, r.Steps[i].Number, true
		}
	}
	return 0, 0, false
}

// addRow returns why a row is set aside. What would mislead about many rows,
// such as a word that is not known, ends the reading instead.
func (t *parser) addRow() error {
	id, err := t.Int(t.rank)
	if err != nil {
		return err
	}
	if id < 0 || id >= input.MaxRanks {
		t.Fail(fmt.Errorf("rank %d is outside the limits; number the ranks from 0 to at most %d", id, input.MaxRanks-1))
		return nil
	}
	row := capture.NoRow()
	if row.Start, row.Dur, err = t.Span(t.start, t.duration); err != nil {
		return err
	}
	if row.Dur < 0 || row.Start+row.Dur > sheet.MaxTime || row.Start < -sheet.MaxTime/2 {
		return errors.New("its time is impossible")
	}
	step, stepErr := t.Int(t.step)
	bytes, bytesErr := t.Int(t.bytes)
	flops, flopsErr := t.Float(t.flops)
	for _, err := range []error{stepErr, bytesErr, flopsErr} {
		if err != nil && !errors.Is(err, sheet.ErrEmpty) {
			return err
		}
	}
	if bytes < 0 || flops < 0 || step > math.MaxInt32 {
		return errors.New("its step, bytes or flops are impossible")
	}
	var known bool
	if row.Kind, known = kinds[word(t.Text(t.kind))]; !known {
		t.Fail(fmt.Errorf("kind %q is not known; use compute, comm or copy", text.Truncate(t.Text(t.kind), 40)))
		return nil
	}

	b := t.ranks[int(id)]
	if b == nil {
		b = &builder{names: map[string]int32{}}
		b.ID, b.Format, b.Device.Index = int(id), Format, capture.None
		t.ranks[b.ID] = b
	}
	if b.Host == "" {
		b.Host = strings.Clone(t.Text(t.host))
	}
	name := cmp.Or(t.Text(t.name), "(unnamed)")
	row.Name, row.Phase, row.Stream = b.name(name), phaseOf(name), t.streamOf(b, row.Kind)
	if stepErr == nil && step >= 0 {
		row.Step = b.steps.Index(int(step))
	}
	fused := row.Kind == trace.Compute && word(t.Text(t.dimension)) == trace.MC2.String()
	if row.Kind == trace.Communication || fused {
		sent := bytes
		if bytesErr != nil || fused {
			sent = capture.None
		}
		comm, err := t.comm(b, sent)
		if err != nil {
			t.Fail(err)
			return nil
		}
		comm.Fused = fused
		row.Comm = b.comms.Index(comm)
	}
	if row.Kind != trace.Communication && (bytes > 0 || flops > 0) {
		row.Detail = b.details.Index(capture.Detail{Bytes: bytes, Flops: flops})
	}
	b.Events.Append(row)
	return nil
}

var kinds = map[string]trace.Kind{
	"compute": trace.Compute, "comm": trace.Communication, "communication": trace.Communication, "copy": trace.Copy,
}

var separators = strings.NewReplacer("_", "", "-", "", " ", "")

// word makes "All-Reduce" and "all_reduce" the same.
func word(s string) string { return separators.Replace(strings.ToLower(width.Fold.String(s))) }

// streamOf numbers the streams. Without the column, each kind of event has its own.
func (t *parser) streamOf(b *builder, kind trace.Kind) int32 {
	label := t.Text(t.stream)
	if label == "" {
		return int32(kind)
	}
	if strings.Trim(label, "0123456789.") == "" {
		if n, err := t.Int(t.stream); err == nil && n < firstNamedStream {
			return int32(n)
		}
	}
	return firstNamedStream + b.streams.Index(strings.Clone(label))
}

const firstNamedStream = 1 << 20

// phaseOf takes the phase from a name that states it.
func phaseOf(name string) trace.Phase {
	name = strings.ToLower(name)
	switch {
	case strings.HasPrefix(name, "recompute"):
		return trace.Recompute
	case strings.HasPrefix(name, "backward"):
		return trace.Backward
	case strings.HasPrefix(name, "forward") && !strings.Contains(name, "backward"):
		return trace.Forward
	case strings.HasPrefix(name, "optimizer"):
		return trace.Optimizer
	}
	return trace.UnknownPhase
}

func (b *builder) name(name string) int32 {
	i, ok := b.names[name]
	if !ok {
		name, i = strings.Clone(name), int32(len(b.Names))
		b.names[name], b.Names = i, append(b.Names, name)
	}
	return i
}

func (b *builder) finish() *capture.Rank {
	r := b.Rank
	r.Events.Sort()
	var order capture.Interner[int32] // steps go in order of time, which need not be that of the rows
	for i, step := range r.Events.Step {
		if step != capture.None {
			r.Events.Step[i] = order.Index(step)
		}
	}
	for _, step := range order.Values {
		r.Steps = append(r.Steps, capture.Step{Number: b.steps.Values[step]})
	}
	for _, g := range b.groups.Values {
		r.Groups = append(r.Groups, capture.Group{Name: g.name, Size: len(g.members), Members: g.members})
	}
	r.Comms, r.Details = b.comms.Values, capture.PackDetails(b.details.Values)
	return &r
}
