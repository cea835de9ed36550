package digest

import (
	"encoding/binary"
	"math"
)

// A codec goes either way, so that one walk over a rank both writes and reads
// it and the two cannot drift apart. Writing changes nothing that it is given.
type codec struct {
	reading bool
	version int
	buf     []byte // what has been written, or is being read
	at      int    // how much of it has been read
	failed  bool
}

type integer interface {
	~uint8 | ~int16 | ~int32 | ~int64 | ~int
}

func (c *codec) fail() { c.failed, c.at = true, len(c.buf) }

func number[T integer](c *codec, v *T) {
	if !c.reading {
		c.buf = binary.AppendVarint(c.buf, int64(*v))
		return
	}
	*v = T(c.next())
}

// next reads a varint.
func (c *codec) next() int64 {
	n, at := varint(c.buf, c.at)
	if c.at = at; at > len(c.buf) {
		c.fail()
	}
	return n
}

// varint returns the number at a place and the place after it, which is beyond buf if there is none.
// It is written out because a digest has millions, and binary.Varint takes twice as long.
func varint(buf []byte, at int) (int64, int) {
	var u uint64
	for shift := uint(0); at < len(buf) && shift < 64; shift += 7 {
		b := buf[at]
		at++
		if u |= uint64(b&0x7f) << shift; b < 0x80 {
			return int64(u>>1) ^ -int64(u&1), at
		}
	}
	return 0, len(buf) + 1
}

func numbers[T integer](c *codec, all ...*T) {
	for _, v := range all {
		number(c, v)
	}
}

// offset stores v as its difference from base, which packs far better where the two move together.
func offset[T integer](c *codec, v *T, base T) {
	if c.reading {
		*v = base + T(c.next())
	} else {
		c.buf = binary.AppendVarint(c.buf, int64(*v-base))
	}
}

func (c *codec) float(v *float64) {
	bits := int64(math.Float64bits(*v))
	if number(c, &bits); c.reading {
		*v = math.Float64frombits(uint64(bits))
	}
}

func (c *codec) flags(all ...*bool) {
	for _, v := range all {
		switch {
		case c.reading:
			*v = c.next() != 0
		case *v:
			c.buf = binary.AppendVarint(c.buf, 1)
		default:
			c.buf = binary.AppendVarint(c.buf, 0)
		}
	}
}

// length stores a count of things that take at least a byte each.
func (c *codec) length(n int) int {
	if number(c, &n); c.reading && (n < -1 || n > len(c.buf)-c.at) {
		c.fail()
	}
	if c.failed {
		return -1
	}
	return n
}

func text[T ~string](c *codec, v *T) {
	n := max(0, c.length(len(*v)))
	if c.reading {
		*v, c.at = T(c.buf[c.at:c.at+n]), c.at+n
	} else {
		c.buf = append(c.buf, *v...)
	}
}

// list keeps nil and empty apart, since nil often means "not recorded".
func list[T any](c *codec, v *[]T, each func(*codec, *T)) {
	n := len(*v)
	if *v == nil {
		n = -1
	}
	if n = c.length(n); c.reading && n >= 0 {
		*v = make([]T, n)
	}
	for i := range *v {
		each(c, &(*v)[i])
	}
}

func optional[T any](c *codec, v **T, each func(*codec, *T)) {
	present := *v != nil
	if c.flags(&present); !present {
		return
	}
	if c.reading {
		*v = new(T)
	}
	each(c, *v)
}
