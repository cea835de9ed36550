package analysis

import "github.com/rankbook/rankbook/internal/measured"

// StepsOf returns what Job.Steps shows, for package charts.
func StepsOf(j *Job) []measured.Step { return j.answers.OnRequest.StepList() }

// IdleOf returns the causes that Job.Idle shows, by rank, for package charts.
func IdleOf(j *Job) map[int]measured.Idle { return j.answers.View.IdleByRank() }

// PhasesOf returns what Job.Phases shows, and its note, for package charts.
func PhasesOf(j *Job, ranks []int) (phases []measured.Phase, note string) {
	return j.answers.Bounds.PhaseList(ranks)
}

// HostOf returns the name of a rank's host, or "" if that is not known.
func (j *Job) HostOf(rank int) string { return j.answers.OnRequest.Host(rank) }

// MemoryOf returns what Job.MemoryOverTime shows, and its note, for package charts.
func MemoryOf(j *Job, ranks []int) (series []measured.Memory, note string) {
	return j.answers.OnRequest.MemorySeries(ranks)
}
