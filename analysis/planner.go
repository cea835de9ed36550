package analysis

import (
	"context"

	"github.com/rankbook/rankbook/analysis/internal/stage/plan/search"
	"github.com/rankbook/rankbook/analysis/plan"
)

// Plan says which layout to train a model in, on how many devices of which
// type, and whether it will fit. It needs no trace and no hardware; measured
// runs in the request sharpen it. Job.Plan starts from a trace.
func Plan(ctx context.Context, request plan.Request) (*plan.Result, error) {
	return search.Run(ctx, request, nil)
}
