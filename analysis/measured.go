package analysis

import (
	"github.com/rankbook/rankbook/analysis/internal/present"
	"github.com/rankbook/rankbook/analysis/internal/stage/memory"
	"github.com/rankbook/rankbook/internal/measured"
)

// StepsOf returns what Job.Steps shows, for package charts.
func StepsOf(j *Job) []measured.Step {
	var steps []measured.Step
	for _, r := range j.results.Steps.Ranks {
		for _, w := range r.Windows {
			steps = append(steps, measured.Step{Rank: r.ID, Number: w.Number, Complete: w.Complete, Usual: w.Usual, Split: w.Split})
		}
	}
	return steps
}

// IdleOf returns the causes that Job.Idle shows, by rank, for package charts.
func IdleOf(j *Job) map[int]measured.Idle { return present.Of(j.results).IdleByRank() }

// PhasesOf returns what Job.Phases shows, and its note, for package charts.
func PhasesOf(j *Job, ranks []int) (phases []measured.Phase, note string) {
	return j.results.Bounds.PhaseList(ranks)
}

// HostOf returns the name of a rank's host, or "" if that is not known.
func (j *Job) HostOf(rank int) string {
	if n, ok := j.results.Steps.Index(rank); ok {
		return j.results.Steps.Ranks[n].Host
	}
	return ""
}

// MemoryOf returns what Job.MemoryOverTime shows, and its note, for package charts.
func MemoryOf(j *Job, ranks []int) (series []measured.Memory, note string) {
	return memory.Series(j.results.Memory, ranks)
}
