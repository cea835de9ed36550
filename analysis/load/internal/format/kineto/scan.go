package kineto

import (
	"encoding/binary"
	"math/bits"

	"github.com/rankbook/rankbook/analysis/load/internal/laxjson"
)

// fault is why a scan stopped early.
type fault uint8

const (
	noFault fault = iota
	ranOut        // the bytes ended; more may complete it
	badSyntax
	tooDeep
	tooLong
)

type flaws = laxjson.Flaws

// A scanner finds the bounds of JSON values in bytes that are all in memory,
// and decodes nothing. After a fault it stands at the end, so that every loop
// over it stops and the caller need check only once.
type scanner struct {
	buf   []byte
	pos   int
	final bool // nothing follows buf
	// lenient makes a quote end a string only where what follows fits. It is
	// for a second attempt at something that is not JSON.
	lenient bool
	fault   fault
	flaws   flaws
}

func (s *scanner) fail(f fault) {
	if s.fault == noFault {
		s.fault = f
	}
	s.pos = len(s.buf)
}

func isSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\t' || c == '\r' }

func skipSpace(b []byte, i int) int {
	for i < len(b) && b[i] <= ' ' && isSpace(b[i]) {
		i++
	}
	return i
}

// peek moves to the next byte that is not white space and returns it.
func (s *scanner) peek() byte {
	s.pos = skipSpace(s.buf, s.pos)
	if s.pos < len(s.buf) {
		return s.buf[s.pos]
	}
	s.fail(ranOut)
	return 0
}

// more moves to the next item of an object or array, or past its closing byte.
func (s *scanner) more(first bool, closing byte) bool {
	c := s.peek()
	if !first && c != closing {
		if c != ',' {
			s.fail(badSyntax)
			return false
		}
		s.pos++
		if c = s.peek(); c == closing {
			s.flaws |= laxjson.StrayComma
		}
	}
	if c == closing {
		s.pos++
		return false
	}
	return s.fault == noFault
}

// key reads a member's name, as it is spelt, and the colon after it.
func (s *scanner) key() []byte {
	if s.peek() != '"' {
		s.fail(badSyntax)
		return nil
	}
	from := s.pos + 1
	s.strictString()
	to := s.pos - 1
	if s.peek() != ':' {
		s.fail(badSyntax)
		return nil
	}
	s.pos++
	return s.buf[from:to]
}

// value passes over one value inside a container that closing ends, and returns where it began.
func (s *scanner) value(closing byte, depth int) (from int) {
	c := s.peek()
	from = s.pos
	switch {
	case c == '"' && s.lenient:
		s.lenientString(closing)
	case c == '"':
		s.strictString()
	case c != '{' && c != '[':
		s.word()
	case depth >= MaxDepth:
		s.fail(tooDeep)
	default:
		s.pos++
		inner := c + 2 // } follows { as ] follows [
		for first := true; s.more(first, inner); first = false {
			if c == '{' {
				s.key()
			}
			s.value(inner, depth+1)
		}
	}
	return from
}

const (
	lowBits  = 0x0101010101010101
	highBits = 0x8080808080808080
)

// special marks the first quote or backslash among eight bytes; later marks may be false.
func special(w uint64) uint64 {
	q, b := w^(lowBits*'"'), w^(lowBits*'\\')
	return ((q-lowBits)&^q | (b-lowBits)&^b) & highBits
}

func (s *scanner) strictString() {
	b, i := s.buf, s.pos+1
	for i < len(b) {
		if i+8 <= len(b) {
			m := special(binary.LittleEndian.Uint64(b[i:]))
			if m == 0 {
				i += 8
				continue
			}
			i += bits.TrailingZeros64(m) / 8
		}
		if b[i] == '"' {
			break
		}
		if b[i] == '\\' {
			i++
		}
		i++
	}
	switch {
	case i-s.pos > MaxString:
		s.fail(tooLong)
	case i >= len(b):
		s.fail(ranOut)
	default:
		s.pos = i + 1
	}
}

// word passes over a number, a literal, or what a careless writer put in the place of one.
func (s *scanner) word() {
	b, i := s.buf, s.pos
	for i < len(b) && !laxjson.EndsWord(b[i]) {
		i++
	}
	if i == len(b) {
		s.fail(ranOut)
		return
	}
	w := b[s.pos:i]
	s.pos = i
	switch {
	case len(w) == 0:
		s.flaws |= laxjson.EmptyValue
	case !isDigit(w[len(w)-1]) && laxjson.IsBareWord(w):
		s.flaws |= laxjson.BareWord
	}
}

// leadingDigits counts the digits with which eight bytes begin.
func leadingDigits(w uint64) int {
	w ^= lowBits * '0'
	return bits.TrailingZeros64((w+lowBits*(0x80-10)|w)&highBits) / 8
}

func isDigit(c byte) bool { return c-'0' <= 9 }
