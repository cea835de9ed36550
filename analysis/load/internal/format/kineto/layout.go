package kineto

import (
	"encoding/binary"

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

// follow moves past a joint that has come after j before, if one comes now.
func (j *joint) follow(s *scanner) *joint {
	rest := s.buf[s.pos:]
	if len(rest) < longestJoint {
		return nil
	}
	head := (*[headSize]byte)(rest)
	a, b, c, d := binary.LittleEndian.Uint64(head[:]), binary.LittleEndian.Uint64(head[8:]), binary.LittleEndian.Uint64(head[16:]), binary.LittleEndian.Uint64(head[24:])
	for _, next := range &j.next {
		if next == nil {
			break
		}
		if (a&next.mask[0]^next.head[0])|(b&next.mask[1]^next.head[1])|(c&next.mask[2]^next.head[2])|(d&next.mask[3]^next.head[3]) != 0 {
			continue
		}
		if n := len(next.text); n <= headSize || string(rest[:n]) == next.text {
			s.pos += n
			return next
		}
	}
	return nil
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
