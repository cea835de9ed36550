// Package parallel spreads independent pieces of work, usually ranks, over the cores.
package parallel

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"strings"

	"golang.org/x/sync/errgroup"
)

// Each calls f for 0 to n-1. It stops at the first error or when ctx ends. A
// panic in f becomes an error: on a goroutine of its own, nobody else could
// catch it, and it would end the process, with a notebook's variables.
func Each(ctx context.Context, n int, f func(i int) error) error {
	g, running := errgroup.WithContext(ctx)
	g.SetLimit(runtime.GOMAXPROCS(0))
	for i := 0; i < n && running.Err() == nil; i++ {
		g.Go(func() (err error) {
			defer Recover(&err)
			return f(i)
		})
	}
	if err := g.Wait(); err != nil {
		return err
	}
	return ctx.Err()
}

// Map returns f of 0 to n-1, for work that is short and cannot fail. A panic in
// f is raised again on the caller's goroutine.
func Map[T any](n int, f func(i int) T) []T {
	results := make([]T, n)
	err := Each(context.Background(), n, func(i int) error {
		results[i] = f(i)
		return nil
	})
	if err != nil {
		panic(err)
	}
	return results
}

// Do is Map for a few different pieces of work.
func Do(pieces ...func()) {
	Map(len(pieces), func(i int) struct{} {
		pieces[i]()
		return struct{}{}
	})
}

// Recover turns a panic into an error that asks for a report. It must be deferred.
func Recover(err *error) {
	p := recover()
	if p == nil {
		return
	}
	if inner, ok := p.(error); ok && errors.Is(inner, errFault) {
		*err = inner
		return
	}
	*err = fmt.Errorf("%w (%v, at %s); please report it, with the traces if you can share them", errFault, p, origin())
}

var errFault = errors.New("the analysis met a fault in rankbook")

// origin returns the file and line of the code that panicked.
func origin() string {
	callers := make([]uintptr, 16)
	frames := runtime.CallersFrames(callers[:runtime.Callers(3, callers)])
	for {
		frame, more := frames.Next()
		if !more || !strings.HasPrefix(frame.Function, "runtime.") {
			return fmt.Sprintf("%s:%d", filepath.Base(frame.File), frame.Line)
		}
	}
}
