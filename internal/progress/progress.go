// Package progress carries a progress callback in a context, so that the
// command line and the notebook can show long work without each call naming it.
package progress

import "context"

// Update says how far one stage of the work has come.
type Update struct {
	Stage       string // such as "reading" or "analysing"
	Done, Total int64  // in any unit; Total is 0 when it is not known
}

type key struct{}

// With returns a context whose work reports to f, perhaps from several goroutines at once.
func With(ctx context.Context, f func(Update)) context.Context {
	return context.WithValue(ctx, key{}, f)
}

// Report tells the context's callback, if it has one.
func Report(ctx context.Context, stage string, done, total int64) {
	if f, ok := ctx.Value(key{}).(func(Update)); ok && f != nil {
		f(Update{stage, done, total})
	}
}
