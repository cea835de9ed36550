package profiletime

import (
	"context"

	"github.com/rankbook/rankbook/analysis/device"
	"github.com/rankbook/rankbook/analysis/internal/match"
	"github.com/rankbook/rankbook/analysis/ranktree"
	"github.com/rankbook/rankbook/internal/parallel"
	"github.com/rankbook/rankbook/internal/text"
)

// Input is what a job hands to New.
type Input struct {
	Matched *match.Result
	Tree    *ranktree.Tree
	Devices []*device.Profile // of each rank of Matched
}

// New builds a job's model, and lists what it assumed. Other code asks the job for the model.
func New(ctx context.Context, in Input) (m *Model, assumptions []string, err error) {
	m = &Model{tree: in.Tree, Ranks: make([]Rank, len(in.Matched.Ranks))}
	matmuls := newMatmulTimes(in.Matched)
	sources := make([]matmulSources, len(m.Ranks))
	err = parallel.Each(ctx, len(m.Ranks), func(n int) error {
		r := newMeter(in, n, matmuls)
		m.Ranks[n] = r.measure()
		sources[n] = r.sources
		return nil
	})
	if err != nil {
		return nil, nil, err
	}
	m.PerStep = m.Mean(in.Tree.Root.Present)
	m.Pipeline = findPipeline(in.Matched, in.Tree.Layout)
	m.Collectives = listCollectives(in)
	assumptions = describeSources(sources)
	var unlisted []int
	for i := range m.Ranks {
		if m.Ranks[i].unlisted {
			unlisted = append(unlisted, m.Ranks[i].ID)
		}
	}
	if len(unlisted) > 0 {
		assumptions = append(assumptions, "No communication operations were recorded on "+text.Ranks(unlisted)+", which the dimensions' costs leave out.")
	}
	return m, assumptions, nil
}
