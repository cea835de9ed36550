// Package diagnosis explains a job's account. It first compares ranks, stages and
// links, since a straggler's cost shows on the others as waiting. It then takes
// the account's lines family by family, and asks why each is as large as it is.
// A large line that is left over gets a finding too, which says what to record.
//
// A saving comes from a replay in which that one thing is fixed, and is never
// more than the lines that it would come out of.
package diagnosis

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/rankbook/rankbook/analysis/diagnose"
	"github.com/rankbook/rankbook/analysis/internal/match"
	"github.com/rankbook/rankbook/analysis/internal/replay"
	"github.com/rankbook/rankbook/analysis/internal/stage/account"
	"github.com/rankbook/rankbook/analysis/internal/stage/bounds"
	"github.com/rankbook/rankbook/analysis/internal/stage/comm"
	"github.com/rankbook/rankbook/analysis/internal/stage/layout"
	"github.com/rankbook/rankbook/analysis/internal/stage/memory"
	"github.com/rankbook/rankbook/analysis/internal/stage/steps"
	"github.com/rankbook/rankbook/analysis/internal/stage/waits"
	"github.com/rankbook/rankbook/analysis/internal/timeline"
	"github.com/rankbook/rankbook/analysis/profiletime"
	"github.com/rankbook/rankbook/analysis/ranktree"
	"github.com/rankbook/rankbook/analysis/roofline"
	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/analysis/trace"
	"github.com/rankbook/rankbook/internal/parallel"
	"github.com/rankbook/rankbook/internal/text"
)

// Input is what the earlier stages found. Ranks are named by their place in Steps.Ranks.
type Input struct {
	Steps   *steps.Result
	Placed  *layout.Placement
	Waits   *waits.Result
	Comm    *comm.Result
	Bounds  *bounds.Result
	Account *account.Result
	Memory  *memory.Result
}

// Options holds what the user knows beyond the capture.
type Options struct {
	OneOffEvery int // steps from one of each one-off to the next, or 0
}

// Result is a job's diagnosis.
type Result struct {
	Graph    *replay.Graph
	Findings []diagnose.Finding // largest saving first
	OneOffs  []diagnose.OneOff
	Replay   diagnose.Replay
	// AllClear is what to say in place of findings, if there are none.
	AllClear string

	job        *job
	stragglers replay.Scenario // fixes them all
}

// WithoutLateHosts returns the part of the stragglers' fix that shortens idle time.
func (r *Result) WithoutLateHosts() replay.Scenario {
	return replay.Scenario{Stall: r.stragglers.Stall}
}

// job is what the detectors share. They only read it.
type job struct {
	Input
	Matched       *match.Result
	Layout        *ranktree.Layout
	Communication *profiletime.Model
	Step          trace.Split
	Operators     []roofline.Operator
	// OperatorOf returns an event's place in Operators, or -1.
	OperatorOf func(rank, event int) int

	ranks  []*timeline.Rank
	graph  *replay.Graph
	lines  *account.Times // of the mean rank
	stages [][]int        // the ranks present on each stage
	// replayed counts the ranks in the replay, and together says that some of them wait for each other.
	replayed   int
	together   bool
	uses       framework
	kernels    func() *kernels
	comms      func() *comms
	keepingUp  func() *keepingUp
	spelledOut func() *spelledOut
	// replays gathers the scenarios that nearly every job needs, and the next two are among them.
	replays          *replay.Batch
	askForSlowdown   func() func() table.Maybe[float64]
	withoutTransfers func() replay.Result
	caveats          []string // that hold for every saving
}

func newJob(in Input) *job {
	j := &job{
		Input: in, Matched: in.Waits.Matched, Layout: in.Placed.Layout, Communication: in.Comm.Model, Step: in.Steps.Split,
		Operators: in.Bounds.Operators, OperatorOf: in.Bounds.OperatorFinder(),
		ranks: in.Steps.Ranks, graph: in.Waits.Graph, lines: &in.Account.Job, together: in.Waits.Graph.Joined(),
	}
	j.stages = make([][]int, j.Layout.PP)
	for i, r := range j.ranks {
		if r.UsualSteps() > 0 {
			j.stages[j.stageOf(i)] = append(j.stages[j.stageOf(i)], i)
		}
		if j.graph.Replayed(i) {
			j.replayed++
		}
	}
	j.uses = j.findFramework()
	j.kernels = sync.OnceValue(func() *kernels { return classifyKernels(j.ranks) })
	j.comms = sync.OnceValue(j.classifyComms)
	j.keepingUp = sync.OnceValue(j.withoutUnseenWaits)
	j.spelledOut = sync.OnceValue(j.findSpelledOut)
	j.replays = j.graph.NewBatch()
	j.askForSlowdown = sync.OnceValue(j.measureSlowdown)
	if j.withoutTransfers = func() replay.Result { return j.graph.Baseline }; len(j.graph.Ops) > 0 {
		j.withoutTransfers = j.replays.Add(j.scaleTransfers(func(int) float64 { return 0 }))
	}
	return j
}

// A detector looks for one kind of fault. It adds what it wants replayed to the job's
// batch, and its verdict, which is nil for none, is asked for once all have done so.
type (
	detector func() verdict
	verdict  func() []candidate
)

// atOnce makes a detector of a search that runs its own replays, each of which depends on the last.
func atOnce(find func() []candidate) detector {
	return func() verdict {
		found := find()
		return func() []candidate { return found }
	}
}

// Run finds what is wrong with a job.
func Run(ctx context.Context, in Input, options Options) (*Result, error) {
	j := newJob(in)
	result := &Result{job: j, Graph: j.graph, Replay: j.fit(), Findings: []diagnose.Finding{}, OneOffs: []diagnose.OneOff{}}
	if j.Step.Total <= 0 {
		result.AllClear = "No finding, since no step takes any time."
		return result, nil
	}
	j.caveats = result.Replay.Caveats

	detectors := []detector{atOnce(j.unevenComputing)}
	if j.graph.Baseline.Mean > 0 {
		detectors = append(detectors, func() verdict {
			slowdown := j.askForSlowdown()
			return func() []candidate { result.Replay.Slowdown = slowdown(); return nil }
		}, j.communication, atOnce(j.idleDevices), j.fusion, atOnce(j.unfusedAttention), atOnce(j.matmuls), atOnce(j.recomputation), atOnce(j.copies))
	}
	verdicts := make([]verdict, len(detectors))
	err := parallel.Each(ctx, len(detectors), func(i int) error {
		verdicts[i] = detectors[i]()
		return nil
	})
	if err != nil {
		return nil, err
	}
	var found []candidate
	for _, give := range verdicts {
		if give != nil {
			found = append(found, give()...)
		}
	}
	j.tellOfMasking(found)
	found = append(found, j.lateRanks(found)...)
	found = append(found, j.bubble(found)...)
	oneOffs, recurring := j.oneOffs(options.OneOffEvery)
	found = append(found, recurring...)
	found = append(found, j.leftOver(found, oneOffs)...)

	for _, c := range found {
		result.Findings = append(result.Findings, c.Finding)
		if c.Straggler && !c.Unpriced {
			result.stragglers = result.stragglers.And(c.fix)
		}
	}
	slices.SortStableFunc(result.Findings, func(a, b diagnose.Finding) int {
		return cmp.Or(cmp.Compare(b.Saving, a.Saving), cmp.Compare(b.Loss, a.Loss))
	})
	result.OneOffs, result.AllClear = append(result.OneOffs, oneOffs...), j.allClear()
	j.kernels = nil // four bytes an event, which no what-if needs
	return result, nil
}

// allClear words the absence of findings no more widely than the capture allows.
func (j *job) allClear() string {
	where := ""
	if len(j.ranks) < j.Layout.World {
		where = " on the ranks present"
	}
	lost := j.shareOf(j.Step.Total - j.Step.Computing - j.lines[account.Profiler])
	if lost >= thresholds.large {
		return fmt.Sprintf("No finding: %s of the step is not computing%s, spread over lines that are each too small to act on.", text.Percent(lost), where)
	}
	return "No finding: nothing stands out" + where + "."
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

// inStep reports whether an event belongs to a usual step, and which of the graph's.
func (j *job) inStep(rank, event int) (step int, ok bool) {
	step = j.graph.StepOf(rank, j.ranks[rank].WindowOf(event))
	return step, step >= 0
}
