package kineto

// A list grows without moving what it holds. Growing a slice to millions of
// items would copy, and leave as garbage, several times its final size.
type list[T any] struct {
	full [][]T
	last []T
}

func (l *list[T]) add(v T) {
	if len(l.last) == cap(l.last) {
		if l.last != nil {
			l.full = append(l.full, l.last)
		}
		l.last = make([]T, 0, min(max(4, 2*cap(l.last)), 4096))
	}
	l.last = append(l.last, v)
}

// take returns the items as one slice, and empties the list.
func (l *list[T]) take() []T {
	n := len(l.last)
	for _, part := range l.full {
		n += len(part)
	}
	all := make([]T, 0, n)
	for _, part := range l.full {
		all = append(all, part...)
	}
	all = append(all, l.last...)
	*l = list[T]{}
	return all
}

// A table numbers distinct byte strings, and keeps a value made from each.
type table[T any] struct {
	values []T
	index  map[string]int32
}

func (t *table[T]) find(key []byte) (int32, bool) {
	i, ok := t.index[string(key)]
	return i, ok
}

func (t *table[T]) add(key string, v T) int32 {
	if t.index == nil {
		t.index = map[string]int32{}
	}
	i := int32(len(t.values))
	t.index[key], t.values = i, append(t.values, v)
	return i
}
