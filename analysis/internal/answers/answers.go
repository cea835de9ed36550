// Package answers describes an analysed job in the public packages' types alone.
//
// A notebook cell is linked with every package that it imports, directly or not,
// and that is most of its time. So package analysis knows the stages only by
// this description, which package analyse fills in, and imports none of them.
package answers

import (
	"context"
	"io"
	"iter"
	"time"

	"github.com/rankbook/rankbook/analysis/device"
	"github.com/rankbook/rankbook/analysis/diagnose"
	"github.com/rankbook/rankbook/analysis/plan"
	"github.com/rankbook/rankbook/analysis/profiletime"
	"github.com/rankbook/rankbook/analysis/ranktree"
	"github.com/rankbook/rankbook/analysis/roofline"
	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/analysis/trace"
	"github.com/rankbook/rankbook/internal/measured"
)

// Job is an analysed job. Its values are the stages' own: copy what leaves the module.
type Job struct {
	Sources, Warnings, Assumptions []string

	StepTime    trace.StepTime
	StepSplit   trace.Split
	Overhead    table.Maybe[time.Duration] // of the profiler, in each step
	WithStack   bool
	Tree        *ranktree.Tree
	Comm        *profiletime.Model
	Utilization roofline.Utilization
	Findings    []diagnose.Finding
	OneOffs     []diagnose.OneOff
	Replay      diagnose.Replay
	Device      *device.Profile
	Devices     []*device.Profile // by Steps.Index

	Steps     Steps
	Layout    Layout
	Bounds    Bounds
	Serving   Serving
	Account   Account
	Diagnosis Diagnosis
	View      View
	OnRequest OnRequest
}

// Steps is the result of stage steps.
type Steps interface {
	IDs() []int
	Index(id int) (int, bool)
	Synthetic() bool
	Inputs() *table.Table
	Steps() *table.Table
	Times() *table.Table
}

// Layout is the result of stage layout.
type Layout interface {
	CopyLayout() *ranktree.Layout
	CopyTree() *ranktree.Tree
}

// Bounds is the result of stage bounds.
type Bounds interface {
	Breakdown(ranks ...int) roofline.Breakdown
	StepBreakdown() roofline.Breakdown
	Coverage(ranks ...int) roofline.Coverage
	OperatorsOf(ranks ...int) []roofline.Operator
	PhaseList(ranks []int) (phases []measured.Phase, note string)
	Classify(classifier string) (*table.Table, error)
	Bounds() *table.Table
	StepBounds() *table.Table
	NodeBounds() *table.Table
	Evidence() *table.Table
	DeviceTable() *table.Table
	OperatorTable(ranks ...int) *table.Table
	Phases(ranks ...int) *table.Table
	Annotations(ranks ...int) *table.Table
	SourceLines(ranks ...int) *table.Table
	FSDPGathers(ranks ...int) *table.Table
}

// Serving is the result of stage serving.
type Serving interface {
	Table() *table.Table
	StepTable() *table.Table
}

// Account is the result of stage account.
type Account interface {
	Of(ranks ...int) diagnose.Account
	ByRank() *table.Table
	ByNode() *table.Table
}

// Diagnosis is the result of stage diagnosis.
type Diagnosis interface {
	WhatIf(diagnose.Change) table.Maybe[time.Duration]
	Table() *table.Table
	OneOffTable() *table.Table
	ClockOffsets() *table.Table
}

// View is what package present makes of several stages' results.
type View interface {
	Summary(columns, lines int) string
	HTML() string
	JSON() ([]byte, error)
	Export(ctx context.Context, w io.Writer, ranks, steps []int) error
	TypicalStep() int
	CriticalPath(step int) (*diagnose.Path, error)
	Timeline(step int, ranks ...int) (*diagnose.Timeline, error)
	IdleByRank() map[int]measured.Idle
	Idle() *table.Table
	IdleBySpan(ranks []int) *table.Table
	Gaps(ranks []int) *table.Table
	Synchronizations(ranks []int) *table.Table
}

// OnRequest is what is worked out only when it is asked for.
type OnRequest interface {
	// Events yields a rank's events, or none if it is absent.
	Events(rank int) iter.Seq[trace.Event]
	// Verdicts yields the same with each one's verdict, for some ranks or all.
	Verdicts(ranks []int) iter.Seq2[trace.Event, *roofline.Verdict]
	Host(rank int) string
	StepList() []measured.Step
	CopyComm() *profiletime.Model

	Modules(ranks []int) *table.Table
	Sequences(ranks []int) *table.Table
	Memory() *table.Table
	MemoryOverTime(ranks []int) *table.Table
	MemoryAtPeak(ranks []int) *table.Table
	MemorySeries(ranks []int) (series []measured.Memory, note string)

	Compare(after *Job) (*diagnose.Comparison, error)
	Plan(context.Context, plan.Request) (*plan.Result, error)
	Project(target plan.Target, calibration []*Job) (*plan.Projection, error)
	Capacity(ctx context.Context, in plan.Inputs, calibration []*Job) (*plan.Capacity, error)
}
