package load

import (
	"context"
	"hash/maphash"
	"slices"
	"sync"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/trace"
	"github.com/rankbook/rankbook/internal/spill"
)

// sharing keeps one copy of what ranks have in common, which is much, as they
// run the same program. A world group's member list alone would otherwise take
// memory as the square of the world size. What is shared may be appended to,
// but never changed.
type sharing struct {
	mu       sync.Mutex
	names    map[string]string
	members  pool[int]
	calls    pool[capture.Call]
	forwards pool[capture.Forward]
	columns  pool[int32]
	threads  pool[int16]
	flags    pool[capture.Flags]
	inputs   pool[trace.Arg]
}

func (s *sharing) share(ctx context.Context, r *capture.Rank) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.names == nil {
		s.names = map[string]string{}
	}
	r.Texts(func(name *string) {
		if kept, ok := s.names[*name]; ok {
			*name = kept
		} else {
			s.names[*name] = *name
		}
	})
	for i := range r.Groups {
		shareEqual(ctx, &s.members, &r.Groups[i].Members)
	}
	for i := range r.Ops {
		op := &r.Ops[i]
		s.inputs.share(&op.Inputs, hashArguments(op.Inputs), func(a, b []trace.Arg) bool { return slices.EqualFunc(a, b, sameArgument) })
	}
	shareEqual(ctx, &s.calls, &r.Calls)
	shareEqual(ctx, &s.forwards, &r.Forwards)
	// The other columns follow the order in which streams happened to run.
	shareEqual(ctx, &s.columns, &r.Events.Source)
	shareEqual(ctx, &s.columns, &r.Events.Step)
	shareEqual(ctx, &s.threads, &r.Events.Thread)
	shareEqual(ctx, &s.flags, &r.Events.Flags)
}

// A pool holds one slice for each hash. A slice that differs from it is simply not shared.
type pool[T any] map[uint64][]T

func (p *pool[T]) share(list *[]T, hash uint64, equal func(a, b []T) bool) {
	if len(*list) == 0 {
		return
	}
	if *p == nil {
		*p = pool[T]{}
	}
	if kept, ok := (*p)[hash]; !ok {
		*list = slices.Clip(*list)
		(*p)[hash] = *list
	} else if equal(kept, *list) {
		*list = kept
	}
}

var hashSeed = maphash.MakeSeed()

// shareEqual hashes only a sample of a long list, since it compares all of it anyway.
func shareEqual[T comparable](ctx context.Context, p *pool[T], list *[]T) {
	const samples = 256
	hash := uint64(len(*list))
	for i := 0; i < len(*list); i += 1 + len(*list)/samples {
		hash = hash*31 + maphash.Comparable(hashSeed, (*list)[i])
	}
	if kept, ok := (*p)[hash]; ok && slices.Equal(kept, *list) {
		*list = kept
		return
	}
	spill.Move(ctx, list)
	p.share(list, hash, func(_, _ []T) bool { return false })
}

// spillColumns moves what grows with the length of a capture, and is not shared, off the heap.
func spillColumns(ctx context.Context, r *capture.Rank) {
	e := &r.Events
	for _, column := range []*[]time.Duration{&e.Start, &e.Dur, &e.Launch} {
		spill.Move(ctx, column)
	}
	for _, column := range []*[]int32{&e.Name, &e.Stream, &e.Call, &e.Scope, &e.Comm, &e.Detail} {
		spill.Move(ctx, column)
	}
	spill.Move(ctx, &e.Kind)
	spill.Move(ctx, &e.Phase)
	spill.Move(ctx, &r.Comms)
	spill.Move(ctx, &r.HostSide.Spans)
}

func hashArguments(args []trace.Arg) (hash uint64) {
	for _, a := range args {
		hash = hash*31 + maphash.Comparable(hashSeed, [...]string{a.Value, a.Recorded})
		for _, dims := range append([][]int64{a.Dims, a.Strides}, a.List...) {
			for _, d := range dims {
				hash = hash*31 + maphash.Comparable(hashSeed, d)
			}
		}
	}
	return hash
}

func sameArgument(a, b trace.Arg) bool {
	return a.Type == b.Type && a.Value == b.Value && a.Recorded == b.Recorded && a.Format == b.Format &&
		slices.Equal(a.Dims, b.Dims) && slices.Equal(a.Strides, b.Strides) && slices.EqualFunc(a.List, b.List, slices.Equal)
}
