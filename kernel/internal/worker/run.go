//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"plugin"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/rankbook/rankbook/internal/notice"
	"github.com/rankbook/rankbook/internal/progress"
	"github.com/rankbook/rankbook/kernel/internal/link"
	"github.com/rankbook/rankbook/kernel/internal/rt"
)

// run is one execution of a cell.
type run struct {
	ctx     context.Context // what the cell calls ctx, and may assign to
	stopped <-chan struct{}
	cancel  context.CancelFunc
	bar     *bar

	statements func() error
	reached    int

	mu      sync.Mutex
	ended   bool
	failure *link.Failure
}

// Panics by which a cell's goroutines are unwound.
type (
	stopped struct{}
	exited  int
)

const modulePath = "github.com/rankbook/rankbook"

var interrupted = &link.Failure{Name: "Interrupted", Message: "the cell was interrupted; variables are kept"}

// newRun's context outlives the cell, for the goroutines that it leaves running.
func (w *worker) newRun(ctx context.Context) *run {
	r := &run{bar: &bar{out: w.output}}
	ctx, r.cancel = context.WithCancel(ctx)
	r.ctx, r.stopped = progress.With(ctx, r.bar.update), ctx.Done()
	w.beginCell()
	w.latest.Store(r)
	return r
}

// fail stops a cell that is still running, and reports whether it was.
func (r *run) fail(failure *link.Failure) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ended {
		return false
	}
	if r.failure == nil {
		r.failure = failure
	}
	r.cancel()
	rt.Interrupted.Store(1)
	return true
}

func (w *worker) interrupt() {
	if r := w.latest.Load(); r != nil {
		r.fail(interrupted)
	}
}

func (w *worker) execute(r *run, file string) {
	id := goroutineID()
	w.owners.Store(id, r)
	var failure *link.Failure
	defer func() {
		if value := recover(); value != nil {
			failure = describePanic(value)
		}
		w.owners.Delete(id)
		w.finish(r, failure)
	}()
	// This stands if the cell calls runtime.Goexit.
	failure = &link.Failure{Name: "Exit", Message: "the cell's goroutine exited"}
	_, err := plugin.Open(file)
	_ = os.Remove(file)
	if err != nil {
		failure = &link.Failure{Name: "LoadError", Message: err.Error()}
		return
	}
	if err := r.statements(); err != nil {
		failure = &link.Failure{Name: "Error", Message: errorText(err)}
		return
	}
	failure = nil
}

func (w *worker) finish(r *run, failure *link.Failure) {
	if rt.Interrupted.Load() != 0 {
		w.awaitGoroutines(r)
	}
	r.mu.Lock()
	r.ended = true
	if r.failure != nil {
		failure = r.failure
	}
	rt.Interrupted.Store(0)
	r.mu.Unlock()
	r.bar.finish()
	dir, _ := os.Getwd()
	w.emit(link.Event{Kind: link.Done, Reached: r.reached, Failure: failure, Dir: dir})
}

// awaitGoroutines gives an interrupted cell's goroutines a moment to see the
// interrupt, which is withdrawn when the cell ends.
func (w *worker) awaitGoroutines(r *run) {
	for range 100 {
		alive := false
		w.owners.Range(func(_, owner any) bool {
			alive = owner == r
			return !alive
		})
		if !alive {
			return
		}
		time.Sleep(5 * time.Millisecond)
	}
}

// describePanic must be called while the panic's stack still stands. It returns
// nil for a clean os.Exit.
func describePanic(value any) *link.Failure {
	switch value := value.(type) {
	case stopped:
		return interrupted
	case exited:
		if value == 0 {
			return nil
		}
		return &link.Failure{Name: "Exit", Message: fmt.Sprintf("the cell exited with status %d; variables are kept", value)}
	}
	failure := &link.Failure{Name: "Panic", Message: fmt.Sprint(value)}
	if f, ok := value.(rt.Failure); ok {
		failure = &link.Failure{Name: f.Name, Message: f.Message, Line: f.Line, Column: f.Column}
	}
	callers := make([]uintptr, 100)
	frames := runtime.CallersFrames(callers[:runtime.Callers(3, callers)])
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		if !strings.HasPrefix(frame.Function, "runtime.") && !strings.Contains(frame.File, "/kernel/internal/") {
			failure.Stack = append(failure.Stack, link.Frame{Function: frame.Function, File: frame.File, Line: frame.Line})
		}
	}
	// The facade holds no pointer that can be nil, but for the jobs that it is given.
	if _, fault := value.(runtime.Error); fault && len(failure.Stack) > 0 && strings.Contains(failure.Message, "nil pointer") &&
		strings.HasPrefix(failure.Stack[0].Function, modulePath+"/analysis.") {
		failure.Name, failure.Message = "Error", "a job is nil, as when it failed to load; check the error of the call that opened it"
	}
	return failure
}

// errorText names options in place of flags, unless the error quotes a shell command.
func errorText(err error) string {
	if strings.HasPrefix(err.Error(), "$") {
		return err.Error()
	}
	return notice.Reword(err.Error())
}

// owner returns the run that the calling goroutine belongs to. A goroutine that
// a library started has none, since nothing would catch a panic in it. But
// rankbook's own catch theirs, so a user's estimator on one can be stopped.
func (w *worker) owner() *run {
	if owner, ok := w.owners.Load(goroutineID()); ok {
		r, _ := owner.(*run)
		return r
	}
	callers := make([]uintptr, 64)
	for runtime.Callers(2, callers) == len(callers) { // the frame that tells is the outermost
		callers = make([]uintptr, 4*len(callers))
	}
	frames := runtime.CallersFrames(callers[:runtime.Callers(2, callers)])
	for more := true; more; {
		var frame runtime.Frame
		if frame, more = frames.Next(); strings.HasPrefix(frame.Function, modulePath+"/internal/parallel.") {
			return w.latest.Load()
		}
	}
	return nil
}

func (w *worker) Start(statements func() error) { w.latest.Load().statements = statements }
func (w *worker) Context() *context.Context     { return &w.latest.Load().ctx }
func (w *worker) Reached(n int)                 { w.latest.Load().reached = n }

func (w *worker) Stop() {
	if r := w.owner(); r != nil {
		select {
		case <-r.stopped:
			panic(stopped{})
		default:
		}
	}
}

func (w *worker) Sleep(d time.Duration) {
	r := w.owner()
	if r == nil {
		time.Sleep(d)
		return
	}
	select {
	case <-r.stopped:
		panic(stopped{})
	case <-time.After(d):
	}
}

func (w *worker) Exit(code int) {
	if w.owner() == nil {
		os.Exit(code)
	}
	panic(exited(code))
}

func (w *worker) Guard(f func()) func() {
	r := w.latest.Load()
	return func() {
		id := goroutineID()
		w.owners.Store(id, r)
		defer w.owners.Delete(id)
		defer func() {
			value := recover()
			if value == nil {
				return
			}
			failure := describePanic(value)
			if failure == nil || failure == interrupted {
				return
			}
			failure.Message += " (in a goroutine)"
			if !r.fail(failure) {
				w.warn("a goroutine of an earlier cell ended: %s: %s%s", strings.ToLower(failure.Name), failure.Message, where(failure))
			}
		}()
		f()
	}
}

func where(failure *link.Failure) string {
	for _, frame := range failure.Stack {
		if name := filepath.Base(frame.File); strings.HasPrefix(name, "In[") {
			return fmt.Sprintf(", at %s:%d", name, frame.Line)
		}
	}
	return ""
}

func (w *worker) Unchecked(name string, err error) {
	if err != nil && rt.Interrupted.Load() == 0 {
		w.warn("%s is not nil: %s", name, errorText(err))
	}
}

func (w *worker) Shell(command string) error {
	r := w.latest.Load()
	cmd := exec.Command("/bin/sh", "-c", command)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	w.Turn(0)
	defer w.Turn(0)
	if err := cmd.Start(); err != nil {
		return err
	}
	done := make(chan struct{})
	defer close(done)
	go func() {
		select {
		case <-r.stopped:
			_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		case <-done:
		}
	}()
	if err := cmd.Wait(); err != nil {
		return fmt.Errorf("$%s: %w", command, err)
	}
	return nil
}

func (w *worker) Chdir(dir string) error {
	if dir == "" || dir == "~" || strings.HasPrefix(dir, "~/") {
		home, err := os.UserHomeDir()
		if err != nil {
			return err
		}
		dir = filepath.Join(home, strings.TrimPrefix(dir, "~"))
	}
	if err := os.Chdir(dir); err != nil {
		return fmt.Errorf("%%cd %s: %w", dir, errors.Unwrap(err))
	}
	return nil
}
