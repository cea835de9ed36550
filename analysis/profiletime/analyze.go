package profiletime

import (
	"context"

	"github.com/rankbook/rankbook/analysis/internal/match"
	"github.com/rankbook/rankbook/analysis/ranktree"
)

// Input is what a job hands to New.
type Input struct {
	Matched *match.Result
	Tree    *ranktree.Tree
}

// New builds a job's model. Other code asks the job for it.
func New(_ context.Context, in Input) (*Model, error) {
	return &Model{tree: in.Tree}, nil
}
