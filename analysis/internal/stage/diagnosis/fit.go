package diagnosis

import (
	"fmt"
	"math"
	"time"

	"github.com/rankbook/rankbook/analysis/diagnose"
	"github.com/rankbook/rankbook/analysis/internal/replay"
	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/internal/text"
)

const nothingToReplay = "no rank has the kernels of a usual step"

// fit says how closely the replay gives the measured step, and what it lacks.
func (j *job) fit() diagnose.Replay {
	g := j.graph
	fit := diagnose.Replay{Ranks: j.replayed, Steps: len(g.Steps), Caveats: []string{}}
	if g.Measured.Mean <= 0 {
		unknown := table.Unknown[time.Duration](nothingToReplay)
		fit.Measured, fit.Replayed = unknown, unknown
		fit.Error, fit.Slowdown = table.Unknown[float64](nothingToReplay), table.Unknown[float64](nothingToReplay)
		fit.Caveats = append(fit.Caveats, "Only computing times could be compared, since "+nothingToReplay+".")
		return fit
	}
	miss := float64(g.Baseline.Mean)/float64(g.Measured.Mean) - 1
	fit.Measured, fit.Replayed, fit.Error = table.Known(g.Measured.Mean), table.Known(g.Baseline.Mean), table.Known(miss)
	caveatf := func(format string, args ...any) { fit.Caveats = append(fit.Caveats, fmt.Sprintf(format, args...)) }
	if math.Abs(miss) > thresholds.goodFit {
		caveatf("The replay misses the measured step by %s, so a saving may be out by %s.",
			text.Percent(math.Abs(miss)), text.Duration((g.Baseline.Mean - g.Measured.Mean).Abs()))
	}
	if j.replayed < j.Layout.World {
		caveatf("The replay holds %s of %s: the others cannot be blamed, and a saving holds only if they keep up.",
			text.Integer(int64(j.replayed)), text.Plural(j.Layout.World, "rank"))
	}
	if g.Cycles > 0 {
		caveatf("The replay leaves %s unmatched to break a cycle, so savings that pass through them are too low.", text.Plural(g.Cycles, "operation"))
	}
	return fit
}

// measureSlowdown returns the step time with recorded durations over that with typical ones, without gaps.
func (j *job) measureSlowdown() func() table.Maybe[float64] {
	if !j.together {
		return func() table.Maybe[float64] {
			return table.Unknown[float64]("it needs the kernels of two ranks that communicate")
		}
	}
	doubtful := false
	for op := range j.graph.Ops {
		doubtful = doubtful || j.doubtful(op)
	}
	recorded := func() replay.Result { return j.graph.WithoutGaps }
	if doubtful {
		recorded = j.replays.Add(replay.Scenario{Tight: true, Transfer: func(op int, d time.Duration) time.Duration {
			if j.doubtful(op) { // its transfer may be a wait for ranks that are not seen
				return j.usualTransfer(op, d)
			}
			return d
		}})
	}
	typical := j.replays.Add(replay.Scenario{Tight: true, Work: j.kernels().typical, Transfer: j.usualTransfer})
	return func() table.Maybe[float64] {
		if typical().Mean <= 0 {
			return table.Unknown[float64]("the events take no time")
		}
		return table.Known(float64(recorded().Mean) / float64(typical().Mean))
	}
}

func (j *job) slowdown() table.Maybe[float64] { return j.askForSlowdown()() }

func (j *job) usualTransfer(op int, _ time.Duration) time.Duration {
	comms := j.comms()
	return comms.typical[comms.kindOf[op]]
}

// WhatIf returns the job's step time after a change.
func (r *Result) WhatIf(change diagnose.Change) table.Maybe[time.Duration] {
	j, factor := r.job, change.Communication
	switch {
	case factor < 0 || math.IsNaN(factor) || factor > 1e6:
		return table.Unknown[time.Duration]("the factor on communication must be above 0 and at most a million")
	case change == diagnose.Change{}:
		return table.Known(j.Step.Total)
	case j.graph.Baseline.Mean <= 0:
		return table.Unknown[time.Duration](nothingToReplay)
	case change.NoStragglers && !j.together && j.Layout.World > 1:
		return table.Unknown[time.Duration]("finding stragglers needs the kernels of two ranks that communicate")
	case factor == 0:
		factor = 1
	}
	var s replay.Scenario
	var unseen time.Duration // the part of the stragglers' cost that lies in waits for unseen ranks
	if change.NoStragglers {
		s = r.stragglers
		if j.keepingUp() != nil {
			unseen = j.stragglerSaving(s) - j.saving(s)
		}
	}
	if factor != 1 {
		s = s.And(j.scaleTransfers(func(int) float64 { return factor }))
	}
	saved := j.saving(s)
	if change.PerfectOverlap {
		hidden := j.graph.Baseline.Mean - j.withoutTransfers().Mean
		if s.Changes() {
			hidden = j.saving(s.And(j.scaleTransfers(func(int) float64 { return 0 })))
		}
		saved = max(saved, min(hidden, saved+j.cover()))
	}
	kept := 1 - float64(saved+unseen)/float64(j.graph.Baseline.Mean)
	// The two savings can overlap, so the second stops at the mean rank's computing.
	if unseen > 0 {
		kept = max(kept, min(1-float64(saved)/float64(j.graph.Baseline.Mean), float64(j.Step.Computing)/float64(j.Step.Total)))
	}
	return table.Known(max(0, time.Duration(math.Round(float64(j.Step.Total)*kept))))
}
