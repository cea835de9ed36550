// Package measured holds, as plain values, those results that a job otherwise
// offers only as tables. Charts are drawn from these, so that rewording a column
// or a cell cannot change a chart. Being internal, they are not promised to other programs.
package measured

import (
	"time"

	"github.com/rankbook/rankbook/analysis/roofline"
	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/analysis/trace"
)

// Step is one step on one rank.
type Step struct {
	Rank, Number int
	// Complete says that it was recorded whole, and Usual that it is no one-off either.
	Complete, Usual bool
	Split           trace.Split
}

// Idle is a rank's free time over the whole capture, by cause. A cause that the
// capture cannot tell is unknown, and its time is in Unexplained.
type Idle struct {
	Input, Host, OtherStream, BetweenKernels, OtherRank, NotRecorded, Unexplained table.Maybe[time.Duration]
}

// Phase is one phase's part of a usual step.
type Phase struct {
	Name   string
	Bounds roofline.Breakdown
}

// Memory is one rank's device memory, in bytes.
type Memory struct {
	Rank               int
	Peak               int64
	Capacity, Headroom table.Maybe[int64]
	Samples            []MemorySample // in order of time; never empty
}

// MemorySample is the allocator's counters at one time.
type MemorySample struct {
	Time      time.Duration // from the rank's first sample
	Step      table.Maybe[int]
	Allocated int64
	Reserved  table.Maybe[int64]
}
