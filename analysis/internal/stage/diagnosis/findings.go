// Package diagnosis looks for what is wrong with a job. Each kind of finding has
// a detector, which first tests the measurements for a suspect and only then
// prices it, by a replay in which that one thing is mended.
package diagnosis

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/rankbook/rankbook/analysis/diagnose"
	"github.com/rankbook/rankbook/analysis/internal/match"
	"github.com/rankbook/rankbook/analysis/internal/replay"
	"github.com/rankbook/rankbook/analysis/internal/stage"
	"github.com/rankbook/rankbook/analysis/internal/stage/bounds"
	"github.com/rankbook/rankbook/analysis/internal/stage/comm"
	"github.com/rankbook/rankbook/analysis/internal/stage/layout"
	"github.com/rankbook/rankbook/analysis/internal/stage/steps"
	"github.com/rankbook/rankbook/analysis/internal/timeline"
	"github.com/rankbook/rankbook/analysis/profiletime"
	"github.com/rankbook/rankbook/analysis/ranktree"
	"github.com/rankbook/rankbook/analysis/roofline"
	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/analysis/trace"
	"github.com/rankbook/rankbook/internal/parallel"
	"github.com/rankbook/rankbook/internal/text"
)

// Input is what the other analyses have found. Ranks are named by their place in Matched.Ranks.
type Input struct {
	Matched       *match.Result
	Layout        *ranktree.Layout
	Communication *profiletime.Model
	// Step divides the job's step time.
	Step trace.Split

	Operators []roofline.Operator
	// OperatorOf returns an event's place in Operators, or -1.
	OperatorOf func(rank, event int) int

	// Unprofiled is the step time without the profiler, or 0, and Overhead the
	// part of free time that this puts down to the profiler.
	Unprofiled, Overhead time.Duration
	WithStack            bool
}

// Result is a job's diagnosis.
type Result struct {
	stage.Notes
	Graph    *replay.Graph
	Findings []diagnose.Finding // largest saving first
	Replay   diagnose.Replay

	// WhatIf returns the step time after a change. As a method, it would tie
	// every detector into the link of each notebook cell that holds a job.
	WhatIf func(diagnose.Change) table.Maybe[time.Duration]

	ranks      []*timeline.Rank
	stragglers replay.Scenario // mends them all
}

// job is what the detectors share. They only read it.
type job struct {
	Input
	ranks  []*timeline.Rank
	graph  *replay.Graph
	stages [][]int // the ranks present on each stage
	// replayed counts the ranks in the replay, and together says that some of them wait for each other.
	replayed  int
	together  bool
	kernels   func() *kernels
	comms     func() *comms
	keepingUp func() *keepingUp
	caveats   []string // that hold for every saving
}

// A candidate is a finding with the scenario that mends it.
type candidate struct {
	diagnose.Finding
	mend replay.Scenario
	// stacks says that recording Python stacks may be the whole cause.
	stacks bool
	// whole is what Share is a share of, where that is not the job's step time.
	whole time.Duration
}

// Run replays a job and finds what is wrong with it.
func Run(ctx context.Context, times *steps.Result, placed *layout.Placement, communication *comm.Result, roofs *bounds.Result) (*Result, error) {
	in := Input{
		Matched: communication.Matched, Layout: placed.Layout, Communication: communication.Model, Step: times.Split,
		Operators: roofs.Operators, OperatorOf: roofs.OperatorFinder(),
		Unprofiled: times.Unprofiled, Overhead: times.Overhead.PerStep.Value, WithStack: times.Overhead.WithStack,
	}
	graph, err := replay.Build(ctx, in.Matched.Ranks, operations(in.Matched))
	if err != nil {
		return nil, err
	}
	j := &job{Input: in, ranks: in.Matched.Ranks, graph: graph, together: graph.Joined(), stages: make([][]int, in.Layout.PP)}
	for i, r := range j.ranks {
		if r.CompleteSteps() > 0 {
			j.stages[j.stageOf(i)] = append(j.stages[j.stageOf(i)], i)
		}
		if graph.Replayed(i) {
			j.replayed++
		}
	}
	j.kernels = sync.OnceValue(func() *kernels { return classifyKernels(j.ranks) })
	j.comms = sync.OnceValue(j.classifyComms)
	j.keepingUp = sync.OnceValue(j.withoutUnseenWaits)
	result := &Result{ranks: j.ranks, Graph: graph, Replay: j.fit(), Findings: []diagnose.Finding{}}
	if n := graph.Cycles; n > 0 {
		result.Warnf("ranks wait for each other in a cycle, so the replay leaves %s unmatched and savings may be too low; check that the files come from one run",
			text.Plural(n, "operation"))
	}
	result.WhatIf = func(change diagnose.Change) table.Maybe[time.Duration] { return j.whatIf(result, change) }
	if in.Step.Total <= 0 {
		return result, nil
	}
	j.caveats = result.Replay.Caveats

	detectors := []func() []candidate{
		func() []candidate { result.Replay.Slowdown = j.slowdown(); return nil },
		j.unevenComputing, j.communication, j.hosts, j.bubble, j.fusion, j.slowMatmuls, j.unusualSteps,
	}
	if graph.Baseline.Mean <= 0 {
		detectors = []func() []candidate{j.unevenComputing}
	}
	found := make([][]candidate, len(detectors))
	err = parallel.Each(ctx, len(detectors), func(i int) error {
		found[i] = detectors[i]()
		return nil
	})
	if err != nil {
		return nil, err
	}
	for _, c := range slices.Concat(found...) {
		result.Findings = append(result.Findings, c.Finding)
		if c.Straggler && !c.Unpriced {
			result.stragglers = result.stragglers.And(c.mend)
		}
	}
	slices.SortStableFunc(result.Findings, func(a, b diagnose.Finding) int { return cmp.Compare(b.Saving, a.Saving) })
	j.kernels = nil // four bytes an event, which no what-if needs
	return result, nil
}

// operations yields the matched operations in order, so that the graph numbers them as the matching does.
func operations(m *match.Result) func(func(replay.Operation) bool) {
	return func(yield func(replay.Operation) bool) {
		var members []replay.Member
		for i := range m.Ops {
			op := &m.Ops[i]
			members = members[:0]
			for _, member := range m.Members(op) {
				members = append(members, replay.Member(member))
			}
			if !yield(replay.Operation{
				Members: members, Collective: op.Collective, Dimension: op.Dimension, Group: op.Group, Whole: op.Is(match.Complete),
			}) {
				return
			}
		}
	}
}

func (j *job) stageOf(rank int) int { return j.Layout.Coord(j.ranks[rank].ID).PP }

// ids returns the ids of some ranks, in order.
func (j *job) ids(ranks []int) []int {
	ids := make([]int, len(ranks))
	for i, r := range ranks {
		ids[i] = j.ranks[r].ID
	}
	slices.Sort(ids)
	return ids
}

// all returns every rank for which keep is true.
func (j *job) all(keep func(rank int) bool) []int {
	var ranks []int
	for i := range j.ranks {
		if keep(i) {
			ranks = append(ranks, i)
		}
	}
	return ranks
}

// commonStage returns the stage of a pipeline on which all the ranks lie, if there is one.
func (j *job) commonStage(ranks []int) table.Maybe[int] {
	if j.Layout.PP < 2 || slices.ContainsFunc(ranks, func(r int) bool { return j.stageOf(r) != j.stageOf(ranks[0]) }) {
		return table.Maybe[int]{}
	}
	return table.Known(j.stageOf(ranks[0]))
}

// inStep reports whether an event belongs to a complete step, and which of the graph's.
func (j *job) inStep(rank, event int) (step int, ok bool) {
	step = j.graph.StepOf(rank, j.ranks[rank].WindowOf(event))
	return step, step >= 0
}
