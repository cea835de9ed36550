package kineto

import "github.com/rankbook/rankbook/analysis/load/internal/laxjson"

// lenientString passes over a string whose writer escaped nothing.
func (s *scanner) lenientString(closing byte) {
	rules := laxjson.Strings{Closing: closing, Final: s.final, Longest: MaxString, Foreign: startsField}
	n, found, outcome := rules.End(s.buf[s.pos:])
	switch s.flaws |= found; outcome {
	case laxjson.Ended:
		s.pos += n
	case laxjson.RanOut:
		s.fail(ranOut)
	case laxjson.Broken:
		s.fail(badSyntax)
	}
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
