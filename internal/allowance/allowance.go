// Package allowance carries, in a context, the memory that a whole run of the command may use.
// A library shares its process with others, and so has none.
package allowance

import "context"

// Allowance is in bytes. The zero value sets no limit.
type Allowance struct {
	Limit int64
	// Reports says that reports are written after the analysis.
	Reports bool
}

type key struct{}

// With returns a context under which a applies.
func With(ctx context.Context, a Allowance) context.Context { return context.WithValue(ctx, key{}, a) }

// Of returns the allowance that applies under ctx.
func Of(ctx context.Context) Allowance {
	a, _ := ctx.Value(key{}).(Allowance)
	return a
}
