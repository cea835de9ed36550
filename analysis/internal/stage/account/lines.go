package account

import (
	"time"

	"github.com/rankbook/rankbook/analysis/internal/idle"
	"github.com/rankbook/rankbook/analysis/trace"
)

// Line is a line of the account.
type Line uint8

const dimensions = Line(trace.MC2) + 1

// The lines, in the order in which they are shown.
const (
	Flops Line = iota
	Recomputation
	BeyondPeak
	MemoryAndVector
	Uncounted

	transfers    // one for each dimension
	Bubble       = transfers + dimensions
	SlowerRank   = Bubble + 1
	unknownWaits = SlowerRank + 1 // one for each dimension

	Copies = unknownWaits + dimensions

	idleCauses = Copies + 1 // one for each cause
	Profiler   = idleCauses + Line(idle.Causes)

	LineCount = Profiler + 1
)

// Transfer returns the line of a dimension's exposed transfers.
func Transfer(d trace.Dimension) Line { return transfers + Line(d) }

// UnknownWait returns the line of a dimension's exposed communication that may be transfer or waiting.
func UnknownWait(d trace.Dimension) Line { return unknownWaits + Line(d) }

// Idle returns the line of a cause of idling.
func Idle(c idle.Cause) Line { return idleCauses + Line(c) }

// Cause returns the cause of idling that a line stands for, if it stands for one.
func (l Line) Cause() (idle.Cause, bool) {
	return idle.Cause(l - idleCauses), l >= idleCauses && l < Profiler
}

// Waiting lists the lines in which a rank is known to wait for another.
func Waiting() []Line { return []Line{Bubble, SlowerRank, Idle(idle.OtherRank), Idle(idle.OtherStage)} }

// The parts of a step, as trace.Split names them in JSON.
const (
	Computing     = "computing"
	Communication = "communication"
	Copy          = "copy"
	Free          = "free"
)

// Part returns the part of a step that holds the line.
func (l Line) Part() string {
	switch {
	case l < transfers:
		return Computing
	case l < Copies:
		return Communication
	case l == Copies:
		return Copy
	}
	return Free
}

var idleNames = [idle.Causes]string{
	idle.Input:          "input",
	idle.Allocator:      "host: allocator",
	idle.StartUp:        "host: start-up",
	idle.Collection:     "host: garbage collection",
	idle.Sync:           "host: after a synchronisation",
	idle.BetweenSteps:   "pause between steps",
	idle.Launching:      "host: small launches",
	idle.HostCode:       "host: other work",
	idle.HostCollective: "host: collectives",
	idle.OtherRank:      "waiting for another rank, unrecorded",
	idle.OtherStage:     "waiting in the pipeline, unrecorded",
	idle.BetweenKernels: "between kernels",
	idle.Missing:        "work that was not recorded",
	idle.Unexplained:    "unexplained",
}

// String returns the line's name. Scripts rely on these names.
func (l Line) String() string {
	switch {
	case l < transfers:
		return [...]string{"model flops at peak", "recomputation", "matrix kernels beyond the peak", "memory-bound and vector work", "computing that cannot be counted"}[l]
	case l < Bubble:
		return "exposed " + trace.Dimension(l-transfers).String() + " transfer"
	case l == Bubble:
		return "waiting in the pipeline (bubble)"
	case l == SlowerRank:
		return "waiting for a slower rank"
	case l < Copies:
		return trace.Dimension(l-unknownWaits).String() + " communication, wait unknown"
	case l == Copies:
		return "exposed copies"
	case l == Profiler:
		return "the profiler's own cost"
	}
	return idleNames[l-idleCauses]
}

// Times holds a time for each line.
type Times [LineCount]time.Duration

// Sum adds up some lines.
func (t *Times) Sum(lines ...Line) (sum time.Duration) {
	for _, l := range lines {
		sum += t[l]
	}
	return sum
}

// move moves up to d into one line, from the others in turn, and returns how much that was.
func (t *Times) move(d time.Duration, to Line, from ...Line) (moved time.Duration) {
	for _, l := range from {
		part := min(d-moved, t[l])
		t[l], t[to], moved = t[l]-part, t[to]+part, moved+part
	}
	return moved
}

// mean returns the mean of some times, whose parts are those of split. Each
// part's largest line takes up the few nanoseconds that division loses.
func mean(all []*Times, split trace.Split) (m Times) {
	for _, t := range all {
		for l, d := range t {
			m[l] += d
		}
	}
	for _, part := range []struct {
		first, end, otherwise Line
		total                 time.Duration
	}{
		{0, transfers, Uncounted, split.Computing}, {transfers, Copies, UnknownWait(trace.Other), split.Communication},
		{Copies, idleCauses, Copies, split.Copy}, {idleCauses, LineCount, Idle(idle.Unexplained), split.Free},
	} {
		largest, rest := part.otherwise, part.total
		for l := part.first; l < part.end; l++ {
			m[l] /= time.Duration(max(len(all), 1))
			rest -= m[l]
		}
		for l := part.first; l < part.end; l++ {
			if m[l] > m[largest] {
				largest = l
			}
		}
		m[largest] += rest
	}
	return m
}
