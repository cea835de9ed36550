package kineto

import (
	"iter"
	"time"

	"github.com/rankbook/rankbook/analysis/load/internal/decimal"
	"github.com/rankbook/rankbook/analysis/load/internal/laxjson"
)

// raw is the text of one JSON value that a scanner has passed over. It is
// empty when the value is absent.
type raw []byte

// bare returns a string without its quotes and still escaped, or any other value as it is.
func (v raw) bare() []byte {
	if len(v) >= 2 && v[0] == '"' {
		return v[1 : len(v)-1]
	}
	return v
}

// text decodes a string. Any other value but null gives its own spelling.
func (v raw) text() string {
	s, _ := v.decode()
	return s
}

func (v raw) decode() (s string, found flaws) {
	if string(v) == "null" {
		return "", 0
	}
	return laxjson.Unquote(v.bare())
}

// integer reads a number, which may be quoted or written as a float.
func (v raw) integer() (int64, bool) { return decimal.Scaled(v.bare(), 0) }

// or returns the value as an integer, or otherwise when it is none.
func (v raw) or(otherwise int64) int64 {
	if len(v) == 0 {
		return otherwise
	}
	if n, ok := v.integer(); ok {
		return n
	}
	return otherwise
}

// small returns an integer from 0 to limit, or otherwise when the value is not one.
func (v raw) small(limit, otherwise int) int {
	if n, ok := v.integer(); ok && n >= 0 && n <= int64(limit) {
		return int(n)
	}
	return otherwise
}

func (v raw) truth() bool { return string(v.bare()) == "true" || v.or(0) != 0 }

// microseconds reads a time exactly: a float64 cannot hold an epoch time to the nanosecond.
func (v raw) microseconds() (time.Duration, bool) { return decimal.Microseconds(v.bare()) }

// items yields the members of an object, or with empty names the elements of
// an array, according to opening. Any other value has none.
func (v raw) items(opening byte, yield func(name []byte, item raw) bool) {
	if len(v) == 0 || v[0] != opening {
		return
	}
	s := scanner{buf: v, final: true}
	s.value(0, 0)
	s = scanner{buf: v, pos: 1, final: true, lenient: s.fault != noFault || s.pos < len(v)}
	closing := opening + 2
	for first := true; s.more(first, closing); first = false {
		var name []byte
		if opening == '{' {
			name = s.key()
		}
		from := s.value(closing, 0)
		if s.fault != noFault || !yield(name, v[from:s.pos]) {
			return
		}
	}
}

func (v raw) members() iter.Seq2[string, raw] {
	return func(yield func(string, raw) bool) {
		v.items('{', func(name []byte, item raw) bool { return yield(string(name), item) })
	}
}

func (v raw) elements() iter.Seq[raw] {
	return func(yield func(raw) bool) {
		v.items('[', func(_ []byte, item raw) bool { return yield(item) })
	}
}

func (v raw) isArray() bool { return len(v) > 0 && v[0] == '[' }

// integers reads an array of numbers. It fails if anything else is in it.
func (v raw) integers() (list []int64, ok bool) {
	for item := range v.elements() {
		n, ok := item.integer()
		if !ok {
			return nil, false
		}
		list = append(list, n)
	}
	return list, v.isArray()
}
