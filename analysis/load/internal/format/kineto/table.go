package kineto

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
