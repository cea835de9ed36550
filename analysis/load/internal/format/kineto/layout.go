package kineto

import (
	"encoding/binary"
	"math/bits"

	"github.com/rankbook/rankbook/analysis/load/internal/laxjson"
)

// A layout remembers how one file spells the members of an object, and which
// tends to follow which. Half a trace is such text as `, "dur": `, the same in
// every event, and comparing it with what came last time is several times
// cheaper than scanning it. A wrong guess costs only the scan.
type layout struct {
	opening joint
	joints  map[string]*joint
	stray   joint // stands for any that is not worth remembering
}

// A joint is the text from the end of one value, or the opening brace, to the start of the next or past the closing brace.
type joint struct {
	text       string
	head, mask [4]uint64 // its first bytes, and which of them it has
	field      field
	next       [4]*joint // the latest learnt first
}

const (
	mostJoints   = 1 << 10
	longestJoint = 128
	headSize     = 32
)

// follow moves past the members that are spelt as before and hold a plain number or a short
// string, as most do. It returns the last joint that it passed, and whether that one's value is
// still to be read. Reading spends a third of its time here, so all is written out in one loop.
func (e *event) follow(s *scanner, at *joint) (last *joint, beforeValue bool) {
	const sight = 256 // a joint and the values that are read here lie within this many bytes
	buf, pos := s.buf, s.pos
members:
	for len(buf)-pos >= sight+8 {
		ahead := (*[sight + 8]byte)(buf[pos:])
		eight := func(i int) uint64 { return binary.LittleEndian.Uint64(ahead[i&(sight-1):]) }
		var next *joint
		a, b, c, d := eight(0), eight(8), eight(16), eight(24)
		for i := 0; ; i++ {
			if i == len(at.next) || at.next[i] == nil {
				break members
			}
			next = at.next[i]
			if (a&next.mask[0]^next.head[0])|(b&next.mask[1]^next.head[1])|(c&next.mask[2]^next.head[2])|(d&next.mask[3]^next.head[3]) == 0 &&
				(len(next.text) <= headSize || string(ahead[:len(next.text)]) == next.text) {
				break
			}
		}
		from := len(next.text)
		at = next
		switch first := ahead[from]; {
		case at.field == objectEnd:
		case isDigit(first):
			for i := from; i < sight; {
				n := leadingDigits(eight(i))
				if i += n; n == 8 {
					continue
				}
				if ahead[i] == '.' {
					i++
					continue
				}
				if !laxjson.EndsWord(ahead[i]) || ahead[i-1] == '.' {
					break
				}
				e.set(at.field, pos+from, pos+i)
				pos += i
				continue members
			}
		case first == '"' && !s.lenient:
			for i := from + 1; i < sight; i += 8 {
				if m := special(eight(i)); m != 0 {
					if i += bits.TrailingZeros64(m) / 8; ahead[i] != '"' {
						break
					}
					e.set(at.field, pos+from, pos+i+1)
					pos += i + 1
					continue members
				}
			}
		}
		s.pos = pos + from
		return at, true
	}
	s.pos = pos
	return at, false
}

// learn scans what comes after j. It may return nil at the object's end.
func (l *layout) learn(j *joint, s *scanner, classify func([]byte) field) *joint {
	from, field := s.pos, objectEnd
	if s.more(j == &l.opening, '}') {
		field = classify(s.key())
		s.peek()
	}
	// A stray comma is a flaw to be noted each time.
	if s.fault != noFault || field == objectEnd && s.flaws&laxjson.StrayComma != 0 {
		return nil
	}
	text := s.buf[from:s.pos]
	next := l.joints[string(text)]
	if next == nil {
		if len(text) > longestJoint || len(l.joints) == mostJoints {
			l.stray.field = field
			return &l.stray
		}
		next = &joint{text: string(text), field: field}
		for i, c := range text[:min(len(text), headSize)] {
			next.head[i/8] |= uint64(c) << (i % 8 * 8)
			next.mask[i/8] |= 0xff << (i % 8 * 8)
		}
		if l.joints == nil {
			l.joints = map[string]*joint{}
		}
		l.joints[next.text] = next
	}
	copy(j.next[1:], j.next[:])
	j.next[0] = next
	return next
}
