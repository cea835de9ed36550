package replay

import "sync"

// A Batch gathers scenarios from several callers, so that one run serves them all.
type Batch struct {
	graph   *Graph
	mu      sync.Mutex
	pending []Scenario
	results []Result
}

// NewBatch returns an empty batch.
func (g *Graph) NewBatch() *Batch { return &Batch{graph: g} }

// Add returns a function that gives the scenario's result. The first such call runs all that have been added by then.
func (b *Batch) Add(s Scenario) func() Result {
	b.mu.Lock()
	defer b.mu.Unlock()
	place := len(b.results) + len(b.pending)
	b.pending = append(b.pending, s)
	return func() Result {
		b.mu.Lock()
		defer b.mu.Unlock()
		if place >= len(b.results) {
			b.results, b.pending = append(b.results, b.graph.RunAll(b.pending...)...), nil
		}
		return b.results[place]
	}
}
