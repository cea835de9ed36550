package analysis

import (
	"context"

	"github.com/rankbook/rankbook/analysis/internal/capture"
)

type (
	topologyState        struct{}
	topologyDocument     struct{}
	topologyRankDocument struct{}
	topologyStepDocument struct{}
)

// communicationRules returns a function that gives a rank whose communication
// kernels are marked as such, leaving its argument as it was.
func (j *Job) communicationRules() (func(*capture.Rank) *capture.Rank, error) {
	return func(r *capture.Rank) *capture.Rank { return r }, nil
}

func (j *Job) analyseTopology(context.Context) error { return nil }

func (j *Job) describeTopology(*document) {}
