package session

import (
	"encoding/json"
	"fmt"
	"strings"
	"sync"

	"github.com/rankbook/rankbook/kernel/internal/link"
)

// Stream is the Kind of an Output that was printed.
const Stream link.Kind = "stream"

// Output is something that a cell shows.
type Output struct {
	Kind link.Kind

	Name, Text                string // of a Stream: stdout or stderr, and what was printed
	Data, Metadata, Transient link.Bundle
}

// DisplayID returns the name by which the output can be updated, if it has one.
func (o Output) DisplayID() (id string) {
	_ = json.Unmarshal(o.Transient["display_id"], &id)
	return id
}

// What one cell may show. More would stall the browser, and bloat the notebook.
const (
	maxPrinted   = 8 << 20
	maxDisplayed = 256 << 20
	maxOutputs   = 10_000
	keptTail     = 4 << 10 // of printing that is left out, since the end says how things went
)

// outlet passes outputs to the latest cell's receiver, one at a time and within limits.
type outlet struct {
	mu      sync.Mutex
	receive func(Output)

	printed, displayed, outputs int
	droppedBytes, droppedShows  int
	tail                        Output
}

func (o *outlet) begin(receive func(Output)) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.receive, o.tail = receive, Output{}
	o.printed, o.displayed, o.outputs, o.droppedBytes, o.droppedShows = 0, 0, 0, 0, 0
}

func (o *outlet) receiver() func(Output) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.receive
}

// send passes on what the worker shows.
func (o *outlet) send(out Output) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.printed += len(out.Text)
	switch out.Kind {
	case Stream, link.Display:
		o.outputs++
		for _, form := range out.Data {
			o.displayed += len(form)
		}
	default:
		o.receive(out)
		return
	}
	if o.outputs <= maxOutputs && (out.Kind == Stream && o.printed <= maxPrinted || out.Kind != Stream && o.displayed <= maxDisplayed) {
		o.receive(out)
		return
	}
	if o.droppedBytes+o.droppedShows == 0 {
		o.say("stderr", "\nThis cell shows too much, so the rest is left out. It is still running.\n")
	}
	if out.Kind != Stream {
		o.droppedShows++
		return
	}
	o.droppedBytes += len(out.Text)
	text := o.tail.Text + out.Text
	if len(text) > keptTail {
		text = text[len(text)-keptTail:]
		text = strings.ToValidUTF8(text[strings.IndexByte(text[:keptTail/2], '\n')+1:], "")
	}
	o.tail, o.tail.Text = out, text
}

// finish accounts for what was left out.
func (o *outlet) finish() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.droppedShows > 0 {
		o.say("stderr", fmt.Sprintf("Left out: %d displays.\n", o.droppedShows))
	}
	if o.droppedBytes > 0 {
		o.say("stderr", fmt.Sprintf("Left out: %d bytes of output. It ended:\n", o.droppedBytes-len(o.tail.Text)))
		o.receive(o.tail)
	}
}

func (o *outlet) say(stream, text string) { o.receive(Output{Kind: Stream, Name: stream, Text: text}) }

// print and note are the kernel's own words, to which no limit applies.
func (o *outlet) print(text string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.say("stdout", text)
}

func (o *outlet) note(format string, args ...any) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.say("stderr", fmt.Sprintf(format, args...)+"\n")
}

// status shows, or updates, a line that is not worth saving.
func (o *outlet) status(id, text string, update bool) {
	out := Output{Kind: link.Display, Data: link.Bundle{"text/plain": Quote(text)}, Transient: link.Bundle{"display_id": Quote(id)}}
	if update {
		out.Kind = link.Update
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.receive(out)
}

// Quote returns text as JSON, the form that it has in a bundle.
func Quote(text string) json.RawMessage {
	quoted, _ := json.Marshal(text) // a string always encodes
	return quoted
}
