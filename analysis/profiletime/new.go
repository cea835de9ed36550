package profiletime

import (
	"context"
	"errors"
	"slices"

	"github.com/rankbook/rankbook/analysis/device"
	"github.com/rankbook/rankbook/analysis/ranktree"
	"github.com/rankbook/rankbook/internal/text"
)

// Input is what was measured of a job's communication.
type Input struct {
	Tree *ranktree.Tree
	// Devices is not used: Collectives already hold the links' figures.
	Devices []*device.Profile
	// Ranks holds each rank's whole capture and its steps, in order of rank.
	Ranks []Rank
	// Usual holds, beside Ranks, the steps that a rank's PerStep is the mean of.
	Usual       [][]Profile
	Collectives []Collective
	Pipeline    Pipeline
	// Unlisted holds the ranks that are known to communicate, but not in which operations.
	Unlisted []int
}

// New makes a model of a copy of the measurements, with their means, and lists
// what it assumed. Other code asks the job for the model.
func New(ctx context.Context, in Input) (m *Model, assumptions []string, err error) {
	if in.Tree == nil || len(in.Usual) != len(in.Ranks) {
		return nil, nil, errors.New("a model needs a rank tree and each rank's usual steps; get the model from Job.ProfileTime")
	}
	m = &Model{tree: in.Tree, Ranks: slices.Clone(in.Ranks), Collectives: slices.Clone(in.Collectives), Pipeline: in.Pipeline}
	for i := range m.Collectives {
		m.Collectives[i].Members = slices.Clone(m.Collectives[i].Members)
	}
	for i := range m.Ranks {
		r := &m.Ranks[i]
		r.Capture, r.Steps, r.unlisted = r.Capture.completed(), slices.Clone(r.Steps), slices.Contains(in.Unlisted, r.ID)
		for s := range r.Steps {
			r.Steps[s].Profile = r.Steps[s].completed()
		}
		var usual []*Profile
		for s := range in.Usual[i] {
			usual = append(usual, &in.Usual[i][s])
		}
		r.PerStep, r.unlisted = mean(usual), r.unlisted || len(usual) == 0
	}
	m.PerStep = m.Mean(in.Tree.Root.Present)
	if len(in.Unlisted) > 0 {
		assumptions = []string{"No communication operations were recorded on " + text.Ranks(in.Unlisted) + ", which the dimensions' costs leave out."}
	}
	return m, assumptions, ctx.Err()
}

// completed returns a copy with the figures that follow from the others.
func (p Profile) completed() Profile {
	p.Costs = slices.Clone(p.Costs)
	p.setHiddenShare()
	return p
}
