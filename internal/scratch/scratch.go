// Package scratch lends the buffers that the work on one rank needs and then drops. Made
// anew for every rank, they would be most of what a large job allocates, clears and collects.
package scratch

import (
	"slices"
	"sync"
)

// Pool holds buffers of one type. The zero value is ready, and the garbage collector empties it.
type Pool[T any] struct{ pool sync.Pool }

// Get returns an empty list with room for at least n values. What lies beyond its length is not cleared.
func (p *Pool[T]) Get(n int) []T {
	if list, ok := p.pool.Get().(*[]T); ok {
		return slices.Grow((*list)[:0], n)
	}
	return make([]T, 0, n)
}

// Put takes back a list that nothing refers to any longer.
func (p *Pool[T]) Put(list []T) { p.pool.Put(&list) }
