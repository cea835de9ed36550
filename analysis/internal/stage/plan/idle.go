package plan

import (
	"time"

	"github.com/rankbook/rankbook/analysis/diagnose"
	"github.com/rankbook/rankbook/analysis/internal/idle"
	"github.com/rankbook/rankbook/analysis/internal/replay"
	"github.com/rankbook/rankbook/analysis/internal/results"
	"github.com/rankbook/rankbook/analysis/internal/stage/account"
	"github.com/rankbook/rankbook/analysis/internal/stage/plan/project"
)

// lateWaiting returns how long the mean rank waits in communication because
// other ranks idle: what a replay without gaps saves beyond the rank's own idle time.
func lateWaiting(j *results.Job) time.Duration {
	waiting, g, step := j.Account.Job.Sum(account.Bubble, account.SlowerRank), j.Waits.Graph, j.Steps.Split
	if waiting == 0 {
		return 0
	}
	var lost time.Duration
	if g.Baseline.Mean > 0 {
		lost = replay.Scale(step.Total, 1-float64(g.WithoutGaps.Mean)/float64(g.Baseline.Mean))
	}
	// A rank that has only a summary is not in the replay, but the others still cannot finish before it.
	for i, r := range j.Steps.Ranks {
		if !g.Replayed(i) {
			lost = max(lost, r.UsualStep().Free-j.Account.Ranks[i].Sum(account.Idle(idle.OtherRank), account.Idle(idle.OtherStage)))
		}
	}
	return max(0, min(waiting, lost-step.Free))
}

// saving replays a change, and tells what it saves of idle time from what it saves of work.
func saving(j *results.Job, m *project.Measured, change diagnose.Change) (project.Saving, bool) {
	after := j.Diagnosis.WhatIf(change)
	if !after.Known {
		return project.Saving{}, false
	}
	all, g := max(0, j.Steps.Time.Mean-after.Value), j.Waits.Graph
	var ofIdle time.Duration
	if hosts := j.Diagnosis.WithoutLateHosts(); change.NoStragglers && hosts.Stall != nil {
		ofIdle = replay.Scale(j.Steps.Time.Mean, float64(g.Baseline.Settled-g.Run(hosts).Settled)/float64(g.Baseline.Mean))
		// Slow kernels can mask a late host. What the working time has no room for must then be idle time too.
		room := m.Step.Total - m.Idle() - m.Step.Computing
		ofIdle = max(0, min(max(ofIdle, all-room), all, m.Idle()))
	}
	return project.Saving{Working: all - ofIdle, Idle: ofIdle}, true
}
