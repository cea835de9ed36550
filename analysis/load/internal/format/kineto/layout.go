package kineto

import "encoding/binary"

// A layout remembers how one file spells the members of an object, and which
// tends to follow which. Half a trace is such text as `, "dur": `, the same in
// every event, and comparing it with what came last time is several times
// cheaper than scanning it. A wrong guess costs only the scan.
type layout struct {
	opening joint
	joints  map[string]*joint
	stray   joint // stands for any that is not worth remembering
}

// A joint is the text from the end of one value, or the opening brace, to the start of the next.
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
	for _, next := range &j.next {
		if next == nil {
			break
		}
		differs := func(i int) uint64 { return binary.LittleEndian.Uint64(rest[8*i:8*i+8])&next.mask[i] ^ next.head[i] }
		if differs(0)|differs(1)|differs(2)|differs(3) != 0 {
			continue
		}
		if n := len(next.text); n <= headSize || string(rest[:n]) == next.text {
			s.pos += n
			return next
		}
	}
	return nil
}

// learn scans what comes after j. It returns nil at the object's end.
func (l *layout) learn(j *joint, s *scanner, classify func([]byte) field) *joint {
	from := s.pos
	if !s.more(j == &l.opening, '}') {
		return nil
	}
	key := s.key()
	if s.peek(); s.fault != noFault {
		return nil
	}
	text := s.buf[from:s.pos]
	next := l.joints[string(text)]
	if next == nil {
		if len(text) > longestJoint || len(l.joints) == mostJoints {
			l.stray.field = classify(key)
			return &l.stray
		}
		next = &joint{text: string(text), field: classify(key)}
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
