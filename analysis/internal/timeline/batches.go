package timeline

import (
	"github.com/rankbook/rankbook/analysis/internal/batch"
	"github.com/rankbook/rankbook/analysis/internal/capture"
)

// Batch returns what an inference server worked on in window w. It is zero for any other job.
func (r *Rank) Batch(w int) batch.Batch {
	if r.batches == nil {
		return batch.Batch{}
	}
	return r.batches[w]
}

// readBatches gives each window the batch of the engine step that launched its
// work. One that holds the work of different batches has none.
func (r *Rank) readBatches() {
	batches := batch.OfScopes(r.Scopes)
	if batches == nil || len(r.Windows) == 0 {
		return
	}
	r.batches = make([]batch.Batch, len(r.Windows))
	several := make([]bool, len(r.Windows))
	for i, scope := range r.Events.Scope {
		if scope == capture.None || batches[scope].Kind == batch.None {
			continue
		}
		w := r.WindowOf(i)
		several[w] = several[w] || r.batches[w].Kind != batch.None && r.batches[w] != batches[scope]
		if r.batches[w] = batches[scope]; several[w] {
			r.batches[w] = batch.Batch{}
		}
	}
}

// Class is the same for the windows that should take equally long. In training
// that is all of them. A server's decode steps are one class, and its other steps differ with their tokens.
func (r *Rank) Class(w int) batch.Batch {
	b := r.Batch(w)
	if b.Kind == batch.Decode {
		b.Tokens = 0
	}
	return batch.Batch{Kind: b.Kind, Tokens: b.Tokens}
}
