package steps

import (
	"github.com/rankbook/rankbook/analysis/internal/batch"
	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/internal/findsteps"
)

// findSteps returns the ranks with the steps that the user named, or else those
// that the job or its serving engine marked, or else those that can be inferred.
func (s *Result) findSteps(ranks []*capture.Rank, name string) (_ []*capture.Rank, err error) {
	var found findsteps.Result
	if name == "" {
		served := make([]*capture.Rank, len(ranks))
		for i, r := range ranks {
			served[i] = batch.AsSteps(r)
		}
		found = findsteps.Infer(served)
	} else if found, err = findsteps.ByName(ranks, name); err != nil {
		return nil, err
	}
	if s.Inferred = found.Inferred; found.Note != "" {
		s.Assumef("%s", found.Note)
	}
	if found.Refusal != "" {
		s.whyUnmarked = ". None are inferred, since " + found.Refusal
		if how := ranks[0].Format.HowTo.Steps; how != "" {
			s.whyUnmarked += "; to mark them, " + how
		}
	}
	if found.Inferred {
		return found.Ranks, nil
	}
	if found = findsteps.SetAsideTails(found.Ranks); found.Note != "" {
		s.Assumef("%s", found.Note)
	}
	return found.Ranks, nil
}
