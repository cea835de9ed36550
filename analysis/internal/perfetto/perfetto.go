// Package perfetto streams slices of time as a trace in Chrome's JSON format, which Perfetto opens.
package perfetto

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"time"
)

// Slice is one bar on a track of the current process.
type Slice struct {
	Track, Name, Category string
	Start, Duration       time.Duration
	Args                  Args
}

// Args is what Perfetto shows of a selected slice.
type Args struct {
	Rank     int           `json:"rank"`
	Operator string        `json:"operator,omitempty"`
	Wait     time.Duration `json:"wait_ns,omitempty"`
	Critical bool          `json:"critical,omitempty"`
}

// Metadata describes the whole trace.
type Metadata struct {
	// Origin is the time on the common clock that the trace calls zero. Close fills it in.
	Origin    time.Duration `json:"origin_ns"`
	Synthetic bool          `json:"synthetic"`
	Note      string        `json:"note,omitempty"`
}

// Writer writes one trace. Close returns the first error.
type Writer struct {
	out     *bufio.Writer
	origin  time.Duration
	started bool
	pid     int
	rows    []row // of the current process
	err     error
}

// A row is a thread to Perfetto, which drops slices that overlap without
// nesting. So a track takes as many rows as it has slices at once.
type row struct {
	track string
	free  time.Duration
}

type event[A any] struct {
	Phase    string      `json:"ph"`
	Name     string      `json:"name"`
	Category string      `json:"cat,omitempty"`
	PID      int         `json:"pid"`
	TID      int         `json:"tid"`
	Start    json.Number `json:"ts,omitempty"`
	Duration json.Number `json:"dur,omitempty"`
	Args     A           `json:"args"`
}

type label struct {
	Name string `json:"name"`
}

type order struct {
	Index int `json:"sort_index"`
}

// NewWriter begins a trace whose times count from origin.
func NewWriter(w io.Writer, origin time.Duration) *Writer {
	t := &Writer{out: bufio.NewWriterSize(w, 1<<16), origin: origin}
	t.text(`{"displayTimeUnit":"ms","otherData":{"written_by":"rankbook export"},"traceEvents":[`)
	return t
}

// Process begins the process that the next slices belong to. Processes are shown in order of id.
func (w *Writer) Process(id int, name string) {
	// Perfetto keeps pid 0 and tid 0 for the kernel's idle task.
	w.pid, w.rows = id+1, w.rows[:0]
	w.event(event[label]{Phase: "M", Name: "process_name", PID: w.pid, Args: label{name}})
	w.event(event[order]{Phase: "M", Name: "process_sort_index", PID: w.pid, Args: order{id}})
}

// Slice adds a slice. Those of one track should come in order of start.
func (w *Writer) Slice(s Slice) {
	n := slices.IndexFunc(w.rows, func(r row) bool { return r.track == s.Track && r.free <= s.Start })
	if n < 0 {
		n, w.rows = len(w.rows), append(w.rows, row{track: s.Track})
		w.event(event[label]{Phase: "M", Name: "thread_name", PID: w.pid, TID: n + 1, Args: label{s.Track}})
	}
	w.rows[n].free = s.Start + s.Duration
	w.event(event[Args]{"X", s.Name, s.Category, w.pid, n + 1, micros(s.Start - w.origin), micros(s.Duration), s.Args})
}

// Close ends the trace.
func (w *Writer) Close(m Metadata) error {
	m.Origin = w.origin
	w.text("\n],\"otherData\":")
	w.value(m)
	w.text("}\n")
	if w.err != nil {
		return w.err
	}
	return w.out.Flush()
}

func micros(d time.Duration) json.Number {
	d = max(d, 0)
	return json.Number(fmt.Sprintf("%d.%03d", d/time.Microsecond, d%time.Microsecond))
}

func (w *Writer) event(e any) {
	if w.started {
		w.text(",")
	}
	w.started = true
	w.text("\n")
	w.value(e)
}

func (w *Writer) value(v any) {
	if w.err != nil {
		return
	}
	var data []byte
	if data, w.err = json.Marshal(v); w.err == nil {
		_, w.err = w.out.Write(data)
	}
}

func (w *Writer) text(s string) {
	if w.err == nil {
		_, w.err = w.out.WriteString(s)
	}
}
