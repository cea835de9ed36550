// Package rt is what compiled cells call at run time. It is linked into every
// cell, so it stays small and leaves the work to the worker, through Host.
package rt

import (
	"context"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	// Unless this package is linked, the linker leaves out the initialisers of
	// global maps that a plugin does not use. A library is initialised once, by the
	// first cell that has it, so a later cell would find those maps empty.
	_ "plugin"
)

// Worker is the process that runs cells.
type Worker interface {
	// Start is called by a cell while it is loaded, with its statements.
	Start(run func() error)
	// Context returns the place that holds the latest cell's context.
	Context() *context.Context
	// Reached records that the cell's first n declarations have taken effect.
	Reached(n int)
	// Stop panics if the calling goroutine belongs to an interrupted cell.
	Stop()
	// Guard returns f made safe to run in a goroutine of its own.
	Guard(f func()) func()
	Sleep(d time.Duration)
	Exit(code int)
	// Turn is called before a write to standard output (1) or error (2).
	Turn(stream int)
	Result(values []any)
	Display(value any) error
	Shell(command string) error
	Chdir(dir string) error
	// Unchecked reports an error that the cell stored and never looked at.
	Unchecked(name string, err error)
}

// Host is set before any cell is loaded.
var Host Worker

// SQL is set by package sqlcell. The variables are the notebook's, as names and values in turn.
var SQL struct {
	Query, Tables func(text string, variables ...any) any
}

// Failure is a panic that ends a cell with a message, and no stack below the cell's own.
type Failure struct {
	Name, Message string
	Line, Column  int // in the cell, in characters, or 0
}

// Loaded returns a job or a table, unless it is nil. The cell is the one that declared it.
// It must stay small enough to be inlined, for the reason that Made gives.
func Loaded[T any](name, why, cell string, v *T) *T {
	if v == nil {
		notLoaded(name, why, cell)
	}
	return v
}

//go:noinline
func notLoaded(name, why, cell string) {
	panic(Failure{Name: "Error", Message: name + " is nil, as " + why + "; see the error of " + cell + ", correct that cell and run it again"})
}

// Uninterrupted returns a call's results, unless an interrupt made it fail.
func Uninterrupted[T any](v T, err error) (T, error) {
	if err != nil && Pending() {
		Host.Stop()
	}
	return v, err
}

// Interrupted is 1 from an interrupt until the cell ends.
var Interrupted atomic.Uint32

// Pending is what loops test. The compiler inlines it, as it would not
// Interrupted.Load in a cell that does not import sync/atomic itself.
func Pending() bool { return Interrupted.Load() != 0 }

var (
	slotsMu sync.Mutex
	slots   = map[int]unsafe.Pointer{}
)

// Slot returns the storage of a notebook's variable or function, making it on
// first use. The second argument only gives the type. Keeping these here, and
// not in the cell that declared them, lets a later cell use a variable without
// linking everything that the first one imported.
func Slot[T any](id int, _ *T) *T {
	slotsMu.Lock()
	defer slotsMu.Unlock()
	if slots[id] == nil {
		slots[id] = unsafe.Pointer(new(T))
	}
	return (*T)(slots[id])
}

// Made is Slot for storage that an earlier cell has made. Once it is inlined,
// the cell holds no description of T. A plugin that holds one is linked with
// every method of T and of all that T refers to, which for a job is all of its results.
func Made[T any](id int, _ *T) *T { return (*T)(made(id)) }

func made(id int) unsafe.Pointer {
	slotsMu.Lock()
	defer slotsMu.Unlock()
	return slots[id]
}

// New returns a new value of the type that its argument points to.
func New[T any](*T) *T { return new(T) }

// Zero resets a variable that is declared again without a value.
func Zero[T any](p *T) { *p = *new(T) }

// Ptr returns the address of a copy of v.
func Ptr[T any](v T) *T { return &v }

// As returns v as another type of the same layout.
func As[To, From any](v From) To { return *(*To)(unsafe.Pointer(&v)) }

// Show displays the values of a cell's last expression.
func Show(values ...any) { Host.Result(values) }

// ShowOrFail is Show for a call whose last result is an error.
func ShowOrFail(values ...any) error {
	last := len(values) - 1
	if err, _ := values[last].(error); err != nil {
		return err
	}
	Host.Result(values[:last])
	return nil
}

// Display is the notebook's Display function.
func Display(value any) error { return Host.Display(value) }

// Sleep stands in for time.Sleep, which no interrupt could end.
func Sleep(d time.Duration) { Host.Sleep(d) }

// Exit stands in for os.Exit, and ends only the cell.
func Exit(code int) { Host.Exit(code) }

// Fatal turns log.Print into a log.Fatal that ends only the cell.
func Fatal(printer func(...any)) func(...any) {
	return func(args ...any) {
		Before(2, printer)(args...)
		Exit(1)
	}
}

// Fatalf is Fatal for log.Printf.
func Fatalf(printer func(string, ...any)) func(string, ...any) {
	return func(format string, args ...any) {
		Before(2, printer)(format, args...)
		Exit(1)
	}
}

// Before returns v, having announced a write to the given stream.
func Before[T any](stream int, v T) T {
	Host.Turn(stream)
	return v
}

// To returns w, having announced a write to it if it is a standard stream.
func To[W io.Writer](w W) W {
	switch file, _ := any(w).(*os.File); file {
	case os.Stdout:
		Host.Turn(1)
	case os.Stderr:
		Host.Turn(2)
	}
	return w
}
