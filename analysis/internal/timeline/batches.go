package timeline

import (
	"time"

	"github.com/rankbook/rankbook/analysis/internal/batch"
	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/trace"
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

// leastWait is longer than an engine takes to sample and schedule between two steps.
const leastWait = 10 * time.Millisecond

// setAsideWaits gives a window of its own to each long stretch in which the host
// is in no engine step and the device runs nothing. One between two decode
// steps stays in its step: it delays answers, and shows against the other such steps.
func (r *Rank) setAsideWaits() {
	if r.batches == nil {
		return
	}
	waits := map[int]time.Duration{}
	for g := range r.Gaps {
		w := g.Window
		if g.End-g.Start < leastWait || g.End != r.Windows[w].End || r.EndsRecording(w) {
			continue
		}
		before, after := r.batches[w].Kind, r.batches[w+1].Kind
		if before == batch.None || after == batch.None || before == batch.Decode && r.Answers(w+1) {
			continue
		}
		if wait := min(g.End, r.HostMark(w+1).Start) - max(g.Start, r.HostMark(w).End); wait >= leastWait {
			waits[w] = wait
		}
	}
	var windows []Window
	var batches []batch.Batch
	moved := make([]int, len(r.Windows))
	for w, window := range r.Windows {
		moved[w] = len(windows)
		window.End -= waits[w]
		windows, batches = append(windows, window), append(batches, r.batches[w])
		if waits[w] > 0 {
			windows = append(windows, Window{Number: trace.LeadIn, Start: window.End, End: window.End + waits[w], Waiting: true})
			batches = append(batches, batch.Batch{})
		}
	}
	for step, w := range r.windowOfStep {
		if w != capture.None {
			r.windowOfStep[step] = moved[w]
		}
	}
	r.Windows, r.batches = windows, batches
}

// Answers reports whether window w adds to the answers of requests that were under way before it.
func (r *Rank) Answers(w int) bool {
	kind := r.Batch(w).Kind
	return kind == batch.Decode || kind == batch.Mixed
}
