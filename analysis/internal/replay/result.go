package replay

import (
	"time"

	"github.com/rankbook/rankbook/analysis/internal/stats"
)

// Result is the step times of one run.
type Result struct {
	// Windows has the length of each window of each rank.
	Windows [][]time.Duration
	// Steps has, for each of Graph.Steps, the mean over ranks.
	Steps []time.Duration
	// Mean is the usual step of the mean rank.
	Mean time.Duration
	// Settled is Mean without the first step of each recording, on the ranks that
	// have another. That step holds waits for what ranks did before recording
	// began, such as fetching its batch, and no change to gaps reaches those.
	Settled time.Duration
}

func (g *Graph) result(lengths [][]time.Duration) Result {
	r := Result{Windows: lengths, Steps: make([]time.Duration, len(g.Steps))}
	samples := make([]time.Duration, len(g.Steps))
	var means, settled, all, later []time.Duration
	for i := range g.lanes {
		l := &g.lanes[i]
		all, later = all[:0], later[:0]
		for w, s := range l.step {
			if s == none || !l.replayed() {
				continue
			}
			r.Steps[s] += lengths[i][w]
			samples[s]++
			if all = append(all, lengths[i][w]); !l.OpensRecording(w) {
				later = append(later, lengths[i][w])
			}
		}
		if len(later) == 0 {
			later = append(later, all...)
		}
		if len(all) > 0 {
			means, settled = append(means, stats.Mean(all)), append(settled, stats.Mean(later))
		}
	}
	for s := range r.Steps {
		r.Steps[s] /= max(samples[s], 1)
	}
	r.Mean, r.Settled = stats.Mean(means), stats.Mean(settled)
	return r
}
