package digest

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/parquet-go/parquet-go"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/trace"
)

// row is one device event. The columns' names are a promise to those who query
// digests. The zero value of an optional column is written as null.
type row struct {
	Format string `parquet:"rankbook_digest,dict,uncompressed"`

	Rank       *int32 `parquet:"rank,dict"`
	Step       *int64 `parquet:"step,dict"`
	Name       string `parquet:"name,dict"`
	Kind       string `parquet:"kind,dict"`
	Start      int64  `parquet:"start_ns,delta"`
	Duration   int64  `parquet:"duration_ns,delta"`
	Launch     int64  `parquet:"launch_ns,optional,delta"`
	Stream     int32  `parquet:"stream,dict"`
	Phase      string `parquet:"phase,optional,dict"`
	Operator   string `parquet:"operator,optional,dict"`
	Shapes     string `parquet:"shapes,optional,dict"`
	Annotation string `parquet:"annotation,optional,dict"`
	Source     string `parquet:"source,optional,dict"`
	Collective string `parquet:"collective,optional,dict"`
	Group      string `parquet:"process_group,optional,dict"`
	Bytes      *int64 `parquet:"bytes,dict"`

	NameID   int32 `parquet:"_name,plain"`
	StepID   int32 `parquet:"_step,plain"`
	CallID   int32 `parquet:"_call,delta"`
	ScopeID  int32 `parquet:"_scope,plain"`
	SourceID int32 `parquet:"_source,plain"`
	CommID   int32 `parquet:"_comm,plain"`
	DetailID int32 `parquet:"_detail,plain"`
	ThreadID int32 `parquet:"_thread,plain"`
	KindID   int32 `parquet:"_kind,plain"`
	PhaseID  int32 `parquet:"_phase,plain"`
	Flags    int32 `parquet:"_flags,plain"`
}

func writeRows(out *parquet.GenericWriter[row], r *capture.Rank, version int) error {
	shapes := make([]string, len(r.Ops))
	for i := range r.Ops {
		shapes[i] = r.Ops[i].Shapes()
	}
	common := row{Format: fmt.Sprint(marker, " ", version)}
	if r.ID != capture.None {
		common.Rank = new(int32(r.ID))
	}
	steps := make([]int64, len(r.Steps))
	for i, s := range r.Steps {
		steps[i] = int64(s.Number)
	}
	batch := make([]row, 0, 512)
	for i := range r.Events.Len() {
		e, w := r.Events.Row(i), common
		w.Start, w.Duration, w.Launch, w.Stream = int64(e.Start), int64(e.Dur), int64(e.Launch), e.Stream
		w.NameID, w.StepID, w.CallID, w.ScopeID, w.SourceID, w.CommID, w.DetailID = e.Name, e.Step, e.Call, e.Scope, e.Source, e.Comm, e.Detail
		w.ThreadID, w.KindID, w.PhaseID, w.Flags = int32(e.Thread), int32(e.Kind), int32(e.Phase), int32(e.Flags)
		if e.Step != capture.None {
			w.Step = &steps[e.Step]
		}
		if e.Call != capture.None {
			op := r.Calls[e.Call].Op
			w.Operator, w.Shapes = r.Ops[op].Name, shapes[op]
		}
		w.describe(r, e)
		if batch = append(batch, w); len(batch) == cap(batch) || i+1 == r.Events.Len() {
			if _, err := out.Write(batch); err != nil {
				return err
			}
			batch = batch[:0]
		}
	}
	return nil
}

// describe fills in the columns that spell out what the indexes point to.
func (w *row) describe(r *capture.Rank, e capture.Row) {
	// Whether a kernel computes or communicates is for a job's rules to say.
	if w.Name, w.Kind = r.Names[e.Name], "kernel"; e.Kind != trace.Compute {
		w.Kind = e.Kind.String()
	}
	if e.Phase != trace.UnknownPhase {
		w.Phase = e.Phase.String()
	}
	if s := r.Innermost(e.Scope, capture.AnnotationSpan); s != capture.None {
		w.Annotation = r.Scopes[s].Name
	}
	if e.Source != capture.None {
		w.Source = r.Names[e.Source]
	}
	if e.Detail != capture.None {
		if bytes := r.Details.At(e.Detail).Bytes; bytes > 0 {
			w.Bytes = new(bytes)
		}
	}
	if e.Comm == capture.None {
		return
	}
	c := &r.Comms[e.Comm]
	w.Collective = c.Collective.String()
	if c.Group != capture.None {
		w.Group = r.Groups[c.Group].Name
	}
	if w.Bytes == nil && c.In != capture.None {
		w.Bytes = &c.In
	}
}

// mostEvents keeps a footer's claim from asking for any amount of memory.
const mostEvents = 1 << 27

func readColumns(file *parquet.File, e *capture.Events, version int) error {
	if n := file.NumRows(); n < 0 || n > mostEvents {
		return fmt.Errorf("it claims %d events", n)
	}
	r := &columnReader{file: file, values: make([]parquet.Value, 1024)}
	readColumn(r, "start_ns", &e.Start)
	readColumn(r, "duration_ns", &e.Dur)
	readColumn(r, "launch_ns", &e.Launch)
	readColumn(r, "stream", &e.Stream)
	readColumn(r, "_name", &e.Name)
	readColumn(r, "_step", &e.Step)
	readColumn(r, "_call", &e.Call)
	readColumn(r, "_scope", &e.Scope)
	readColumn(r, "_source", &e.Source)
	readColumn(r, "_comm", &e.Comm)
	readColumn(r, "_detail", &e.Detail)
	readColumn(r, "_kind", &e.Kind)
	readColumn(r, "_phase", &e.Phase)
	readColumn(r, "_flags", &e.Flags)
	if version >= 2 {
		readColumn(r, "_thread", &e.Thread)
	} else if e.Len() > 0 {
		e.Thread = slices.Repeat([]int16{capture.None}, e.Len())
	}
	return r.err
}

type columnReader struct {
	file   *parquet.File
	values []parquet.Value
	err    error
}

// readColumn reads a column of integers, with zero for null.
func readColumn[T integer](r *columnReader, name string, into *[]T) {
	if r.err != nil || r.file.NumRows() == 0 {
		return
	}
	column := r.file.Root().Column(name)
	if column == nil {
		r.err = fmt.Errorf("it has no column %s", name)
		return
	}
	*into = make([]T, 0, r.file.NumRows())
	pages := column.Pages()
	defer pages.Close()
	for {
		page, err := pages.ReadPage()
		if err == nil {
			*into, err = appendPage(*into, page, r.values)
			parquet.Release(page)
		}
		if err != nil {
			if !errors.Is(err, io.EOF) {
				r.err = fmt.Errorf("column %s: %w", name, err)
			}
			return
		}
	}
}

func appendPage[T integer](to []T, page parquet.Page, scratch []parquet.Value) ([]T, error) {
	// With no nulls and no dictionary, a page's data is the column itself.
	if data := page.Data(); page.NumNulls() == 0 && page.Dictionary() == nil {
		switch page.Type().Kind() {
		case parquet.Int32:
			return appendAll(to, data.Int32()), nil
		case parquet.Int64:
			return appendAll(to, data.Int64()), nil
		}
	}
	for values := page.Values(); ; {
		n, err := values.ReadValues(scratch)
		for _, v := range scratch[:n] {
			to = append(to, T(v.Int64()))
		}
		if errors.Is(err, io.EOF) {
			return to, nil
		} else if err != nil {
			return nil, err
		}
	}
}

func appendAll[T, F integer](to []T, from []F) []T {
	to = slices.Grow(to, len(from))
	added := to[len(to) : len(to)+len(from)]
	for i, v := range from {
		added[i] = T(v)
	}
	return to[:len(to)+len(from)]
}
