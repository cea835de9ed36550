package capture

import (
	"cmp"
	"slices"
	"time"

	"github.com/rankbook/rankbook/analysis/trace"
)

// Flags are facts about how an event was launched.
type Flags uint8

// The flags.
const (
	Launched  Flags = 1 << iota // the launch was recorded, and Launch holds its time
	FromGraph                   // replayed by a CUDA or HIP graph
)

// Events holds device events in columns of equal length. Row describes them.
type Events struct {
	Start, Dur, Launch []time.Duration

	Name, Stream, Step, Call, Scope, Source, Comm, Detail []int32

	Thread []int16
	Kind   []trace.Kind
	Phase  []trace.Phase
	Flags  []Flags
}

// Row is one event. Start from NoRow.
type Row struct {
	Start, Dur time.Duration
	Launch     time.Duration // start of the host's launch call
	Name       int32         // index into Names
	Stream     int32
	Step       int32 // index into Steps of the step that launched it, or None
	Call       int32 // index into Calls of the innermost operator, or None
	Scope      int32 // index into Scopes of the innermost range, or None
	Source     int32 // index into Names of the innermost frame of the user's code, or None
	// Comm indexes Comms, or is None. A kernel launched inside a collective has
	// one even if it only copies; Kind says whether it communicates.
	Comm   int32
	Detail int32 // index into Details, or None
	Thread int16 // index into HostSide.Threads of the thread that launched it, or None
	// Kind is Communication from a reader only where the format says so.
	// Kernels known by name become so when a job applies its rules.
	Kind  trace.Kind
	Phase trace.Phase
	Flags Flags
}

// NoRow is an event of which nothing is known.
func NoRow() Row {
	return Row{Step: None, Call: None, Scope: None, Source: None, Comm: None, Detail: None, Thread: None}
}

// Len returns the number of events.
func (e *Events) Len() int { return len(e.Start) }

// End returns when event i finished.
func (e *Events) End(i int) time.Duration { return e.Start[i] + e.Dur[i] }

// Grow makes room for n more events.
func (e *Events) Grow(n int) {
	for _, c := range []*[]time.Duration{&e.Start, &e.Dur, &e.Launch} {
		*c = slices.Grow(*c, n)
	}
	for _, c := range []*[]int32{&e.Name, &e.Stream, &e.Step, &e.Call, &e.Scope, &e.Source, &e.Comm, &e.Detail} {
		*c = slices.Grow(*c, n)
	}
	e.Thread = slices.Grow(e.Thread, n)
	e.Kind, e.Phase, e.Flags = slices.Grow(e.Kind, n), slices.Grow(e.Phase, n), slices.Grow(e.Flags, n)
}

// Append adds an event at the end.
func (e *Events) Append(r Row) {
	e.Start = append(e.Start, r.Start)
	e.Dur = append(e.Dur, r.Dur)
	e.Launch = append(e.Launch, r.Launch)
	e.Name = append(e.Name, r.Name)
	e.Stream = append(e.Stream, r.Stream)
	e.Step = append(e.Step, r.Step)
	e.Call = append(e.Call, r.Call)
	e.Scope = append(e.Scope, r.Scope)
	e.Source = append(e.Source, r.Source)
	e.Comm = append(e.Comm, r.Comm)
	e.Detail = append(e.Detail, r.Detail)
	e.Thread = append(e.Thread, r.Thread)
	e.Kind = append(e.Kind, r.Kind)
	e.Phase = append(e.Phase, r.Phase)
	e.Flags = append(e.Flags, r.Flags)
}

// Row returns event i.
func (e *Events) Row(i int) Row {
	return Row{
		Start: e.Start[i], Dur: e.Dur[i], Launch: e.Launch[i],
		Name: e.Name[i], Stream: e.Stream[i], Step: e.Step[i], Call: e.Call[i],
		Scope: e.Scope[i], Source: e.Source[i], Comm: e.Comm[i], Detail: e.Detail[i],
		Thread: e.Thread[i], Kind: e.Kind[i], Phase: e.Phase[i], Flags: e.Flags[i],
	}
}

// Sort orders the events by start, keeping the order of ties, and gives back spare capacity.
func (e *Events) Sort() {
	order := make([]int32, e.Len())
	for i := range order {
		order[i] = int32(i)
	}
	if !slices.IsSorted(e.Start) {
		slices.SortFunc(order, func(a, b int32) int {
			return cmp.Or(cmp.Compare(e.Start[a], e.Start[b]), cmp.Compare(a, b))
		})
	}
	e.Keep(order)
}

// Keep leaves only the given events, in the given order. It makes new columns,
// one at a time, so a copy of e taken before stays whole.
func (e *Events) Keep(rows []int32) {
	for _, c := range []*[]time.Duration{&e.Start, &e.Dur, &e.Launch} {
		*c = pick(*c, rows)
	}
	for _, c := range []*[]int32{&e.Name, &e.Stream, &e.Step, &e.Call, &e.Scope, &e.Source, &e.Comm, &e.Detail} {
		*c = pick(*c, rows)
	}
	e.Thread = pick(e.Thread, rows)
	e.Kind, e.Phase, e.Flags = pick(e.Kind, rows), pick(e.Phase, rows), pick(e.Flags, rows)
}

func pick[T any](column []T, rows []int32) []T {
	out := make([]T, len(rows))
	for i, row := range rows {
		out[i] = column[row]
	}
	return out
}

// Interner numbers distinct values in the order in which it first sees them.
// The zero value is ready to use.
type Interner[T comparable] struct {
	Values []T
	index  map[T]int32
	recent []int32 // places in Values, by IndexNear's hints
}

// Index returns v's place in Values, adding it if need be.
func (n *Interner[T]) Index(v T) int32 {
	i, ok := n.index[v]
	if !ok {
		if n.index == nil {
			n.index = map[T]int32{}
		}
		i = int32(len(n.Values))
		n.index[v] = i
		n.Values = append(n.Values, v)
	}
	return i
}

// IndexNear is Index for a loop over events, in which hashing v would take most of the time.
// The hints are any two parts of v that tell most values apart.
func (n *Interner[T]) IndexNear(v T, hint, other int32) int32 {
	const bits = 10
	if n.recent == nil {
		n.recent = make([]int32, 1<<bits)
	}
	i := &n.recent[(uint32(hint)*0x9E3779B1+uint32(other)*0x85EBCA6B)>>(32-bits)]
	if int(*i) >= len(n.Values) || n.Values[*i] != v {
		*i = n.Index(v)
	}
	return *i
}
