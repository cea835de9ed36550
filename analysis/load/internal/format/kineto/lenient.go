package kineto

import "bytes"

// mendReach is how far past its first bare quote a string may run.
const mendReach = 16 << 10

// lenientString passes over a string whose writer escaped nothing.
func (s *scanner) lenientString(closing byte) {
	b, limit := s.buf, s.pos+MaxString
	for i := s.pos + 1; i < len(b); i++ {
		if i > limit {
			s.fail(badSyntax)
			return
		}
		escaped := b[i] == '\\'
		if escaped {
			i++
		}
		if i == len(b) || b[i] != '"' {
			continue
		}
		ends, reached := endsString(b, i+1, closing, escaped)
		switch {
		case reached >= len(b) && !s.final:
			s.fail(ranOut)
			return
		case ends || reached >= len(b) && !escaped:
			if escaped {
				s.flaws |= bareBackslash
			}
			s.pos = i + 1
			return
		case !escaped && startsField(b[i:]): // not a name with quotes, but the remains of two events
			s.fail(badSyntax)
			return
		case !escaped:
			s.flaws |= bareQuote
			limit = min(limit, i+mendReach)
		}
	}
	s.fail(ranOut)
}

// endsString reports whether b[i:] can follow a string in a container that
// closing ends, and how far it had to look. A quote after a backslash, as at
// the end of a Windows path, needs the stronger sign of a next member.
func endsString(b []byte, i int, closing byte, escaped bool) (ends bool, reached int) {
	next := func() byte {
		if i = skipSpace(b, i); i >= len(b) {
			return 0
		}
		i++
		return b[i-1]
	}
	among := func(set string) bool { return bytes.IndexByte([]byte(set), next()) >= 0 }
	switch c := next(); {
	case c == closing:
		ends = !escaped && among(",]}")
	case c == ',' && closing == ']':
		ends = !escaped && among(`"[]{-0123456789tfn`)
	case c == ',':
		if c = next(); c == '"' {
			const longestKey = 256
			for from := i; i < len(b) && b[i] != '"' && i-from < longestKey; {
				i++
			}
			ends = among(`"`) && among(":")
		} else {
			ends = c == '}' && !escaped
		}
	}
	return ends, i
}

// startsField reports whether b begins with a member that only an event has.
func startsField(b []byte) bool {
	const longest = 32
	s := scanner{buf: b[:min(len(b), longest)]}
	f := eventField(s.key())
	return f != unused && f != fName
}

// startsEvent reports whether b, which begins with a brace, looks like an event and not like its args.
func startsEvent(b []byte) bool {
	s := scanner{buf: b, pos: 1}
	switch string(s.key()) {
	case "ph", "cat", "ts", "dur", "pid", "tid", "args":
		return true
	case "name": // also the one arg of a thread's or process's name
		s.value('}', MaxDepth)
		return s.peek() == ','
	}
	return false
}
