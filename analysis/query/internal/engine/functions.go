package engine

import (
	"database/sql/driver"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"sync/atomic"

	"modernc.org/sqlite"
)

func registerFunctions(d *sqlite.Driver) error {
	aggregate := func(name string, args int32, share func([]driver.Value) (float64, error)) error {
		return d.RegisterFunction(name, &sqlite.FunctionImpl{NArgs: args, Deterministic: true,
			MakeAggregate: func(sqlite.FunctionContext) (sqlite.AggregateFunction, error) {
				return &percentile{name: name, shareOf: share}, nil
			}})
	}
	return errors.Join(
		aggregate("median", 1, func([]driver.Value) (float64, error) { return 0.5, nil }),
		aggregate("percentile", 2, func(args []driver.Value) (float64, error) {
			// Other databases take a fraction here, and their 0.99 would give next to the least value.
			if p, ok := number(args[1]); ok && (p == 0 || p >= 1 && p <= 100) {
				return p / 100, nil
			}
			return 0, fmt.Errorf("percentile takes 0, or 1 to 100, and not %v: the 99th is percentile(x, 99), or percentile_cont(x, 0.99)", args[1])
		}),
		aggregate("percentile_cont", 2, func(args []driver.Value) (float64, error) {
			if p, ok := number(args[1]); ok && p >= 0 && p <= 1 {
				return p, nil
			}
			return 0, fmt.Errorf("percentile_cont takes a fraction from 0 to 1, and not %v", args[1])
		}),
		d.RegisterDeterministicScalarFunction("regexp", 2, matches),
	)
}

// percentile passes over nulls, and interpolates between the two nearest values.
type percentile struct {
	name    string
	shareOf func([]driver.Value) (float64, error)
	share   float64
	values  []float64
	// sorted says that a result has been asked for. A window asks at every row, so from then on they are kept in order.
	sorted bool
}

func (p *percentile) Step(_ *sqlite.FunctionContext, args []driver.Value) (err error) {
	if p.share, err = p.shareOf(args); err != nil || args[0] == nil {
		return err
	}
	v, ok := number(args[0])
	if !ok {
		return fmt.Errorf("%s takes numbers, and got text", p.name)
	}
	at := len(p.values)
	if p.sorted {
		at, _ = slices.BinarySearch(p.values, v)
	}
	p.values = slices.Insert(p.values, at, v)
	return nil
}

func (p *percentile) WindowInverse(_ *sqlite.FunctionContext, args []driver.Value) error {
	if v, ok := number(args[0]); ok {
		p.sort()
		if at, found := slices.BinarySearch(p.values, v); found {
			p.values = slices.Delete(p.values, at, at+1)
		}
	}
	return nil
}

func (p *percentile) sort() {
	if !p.sorted {
		slices.Sort(p.values)
		p.sorted = true
	}
}

func (p *percentile) WindowValue(*sqlite.FunctionContext) (driver.Value, error) {
	if len(p.values) == 0 {
		return nil, nil
	}
	p.sort()
	whole, part := math.Modf(p.share * float64(len(p.values)-1))
	low := p.values[int(whole)]
	if part == 0 {
		return low, nil
	}
	return low + part*(p.values[int(whole)+1]-low), nil
}

func (p *percentile) Final(*sqlite.FunctionContext) {}

// recentPatterns saves compiling a pattern for every row. A query has a few at most.
var recentPatterns atomic.Pointer[[]*regexp.Regexp]

// matches is SQL's "text REGEXP pattern", in Go's syntax.
func matches(_ *sqlite.FunctionContext, args []driver.Value) (driver.Value, error) {
	if args[0] == nil || args[1] == nil {
		return nil, nil
	}
	const kept = 32
	pattern := fmt.Sprint(args[0])
	var recent []*regexp.Regexp
	if stored := recentPatterns.Load(); stored != nil {
		recent = *stored
	}
	at := slices.IndexFunc(recent, func(r *regexp.Regexp) bool { return r.String() == pattern })
	if at < 0 {
		compiled, err := regexp.Compile(pattern)
		if err != nil {
			return nil, err
		}
		at, recent = 0, append([]*regexp.Regexp{compiled}, recent[:min(len(recent), kept)]...)
		recentPatterns.Store(&recent)
	}
	return recent[at].MatchString(fmt.Sprint(args[1])), nil
}
