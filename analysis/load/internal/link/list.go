package link

import "slices"

const chunk = 1 << 12

// A list grows without moving what it holds. Growing a slice to millions of
// items would copy, and leave as garbage, several times its final size.
type list[T any] struct {
	chunks [][]T // all but the last are full
	n      int
}

func (l *list[T]) add(v T) {
	switch {
	case l.n == 0:
		l.chunks = [][]T{nil} // most lists stay short, so the first chunk grows as needed
	case l.n%chunk == 0:
		l.chunks = append(l.chunks, make([]T, 0, chunk))
	}
	last := &l.chunks[l.n/chunk]
	*last = append(*last, v)
	l.n++
}

// sorted empties the list and returns its items in order of key, then of tie if
// that is not nil, and then as they were added.
func (l *list[T]) sorted(key func(*T) int64, tie func(a, b T) int) []T {
	keys := make([]int64, 0, l.n)
	for _, part := range l.chunks {
		for i := range part {
			keys = append(keys, key(&part[i]))
		}
	}
	order, all := mergeOrder(keys), make([]T, l.n)
	for i, from := range order {
		all[i] = l.chunks[from/chunk][from%chunk]
	}
	*l = list[T]{}
	breakTies(all, key, tie)
	return all
}

// sortInPlace is sorted for a slice.
func sortInPlace[T any](all []T, key func(*T) int64, tie func(a, b T) int) {
	keys := make([]int64, len(all))
	for i := range all {
		keys[i] = key(&all[i])
	}
	order := mergeOrder(keys)
	for first := range order {
		displaced, to := all[first], first
		for int(order[to]) != first { // round the cycle, marking each place as done
			from := int(order[to])
			all[to], order[to], to = all[from], int32(to), from
		}
		all[to], order[to] = displaced, int32(to)
	}
	breakTies(all, key, tie)
}

func breakTies[T any](all []T, key func(*T) int64, tie func(a, b T) int) {
	for from := 0; tie != nil && from < len(all); {
		to := from + 1
		for to < len(all) && key(&all[to]) == key(&all[from]) {
			to++
		}
		if to-from > 1 {
			slices.SortStableFunc(all[from:to], tie)
		}
		from = to
	}
}

// mergeOrder returns the indexes of keys in stable ascending order. A trace is
// a few stretches that are each in order, so merging those takes a pass or two,
// where the standard sort costs as much as on a shuffle.
func mergeOrder(keys []int64) []int32 {
	order, bounds := make([]int32, len(keys)), []int32{0}
	for i := range keys {
		if order[i] = int32(i); i > 0 && keys[i] < keys[i-1] {
			bounds = append(bounds, int32(i))
		}
	}
	if len(bounds) == 1 {
		return order
	}
	spare := make([]int32, len(keys))
	for end := int32(len(keys)); len(bounds) > 1; order, spare = spare, order {
		runs := len(bounds)
		bounds = append(bounds, end, end)
		for r := 0; r < runs; r += 2 {
			a, b, out := order[bounds[r]:bounds[r+1]], order[bounds[r+1]:bounds[r+2]], spare[bounds[r]:]
			for ; len(a) > 0 && len(b) > 0; out = out[1:] {
				if keys[b[0]] < keys[a[0]] {
					out[0], b = b[0], b[1:]
				} else {
					out[0], a = a[0], a[1:]
				}
			}
			copy(out[copy(out, a):], b)
			bounds[r/2] = bounds[r]
		}
		bounds = bounds[:(runs+1)/2]
	}
	return order
}
