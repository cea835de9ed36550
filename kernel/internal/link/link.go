// Package link holds what the kernel and its worker say to each other: lines of
// JSON over two pipes. Both are built from the same source, so it has no version.
//
// The worker's standard output and error are two more pipes. To keep all three
// kinds of output in order, the worker waits until the kernel has emptied those
// two before it sends an Event or changes from one to the other.
package link

import "encoding/json"

// The worker's extra file descriptors.
const (
	CommandsFD    = 3 + iota // it reads Commands
	EventsFD                 // it writes Events
	StdoutQueueFD            // the reading end of its standard output, only to see whether that is empty
	StderrQueueFD            // and of its standard error
)

// Command is an order to the worker.
type Command struct {
	Plugin    string `json:",omitempty"` // load this file and run its cell
	Interrupt bool   `json:",omitempty"`
}

// Kind says what an Event reports.
type Kind string

// The kinds of Event.
const (
	Display Kind = "display" // a new output
	Update  Kind = "update"  // new contents for the output with the same display id
	Clear   Kind = "clear"   // remove the cell's outputs
	Result  Kind = "result"  // the value of the cell's last expression
	Done    Kind = "done"    // the cell has ended
)

// Bundle is one thing to show, in several MIME types.
type Bundle = map[string]json.RawMessage

// Event is a report from the worker.
type Event struct {
	Kind Kind

	Data      Bundle `json:",omitempty"`
	Metadata  Bundle `json:",omitempty"`
	Transient Bundle `json:",omitempty"`

	Reached int      `json:",omitempty"` // how many of the cell's declarations took effect
	Failure *Failure `json:",omitempty"`
	Dir     string   `json:",omitempty"` // the working folder after the cell
}

// Failure is why a cell did not reach its end.
type Failure struct {
	Name    string
	Message string
	Stack   []Frame
	// Line and Column place a mistake in a cell of SQL, in characters from 1.
	Line, Column int `json:",omitempty"`
}

// Frame is one call on the way to a panic.
type Frame struct {
	Function, File string
	Line           int
}

// ProgressPrefix begins the display id of an output that only shows progress,
// and is not worth saving.
const ProgressPrefix = "rankbook-progress-"
