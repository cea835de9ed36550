// Package laxjson gets past the faults in JSON that profilers write and that people
// leave by editing. A scanner that needs speed takes the rules one at a time; any other decoder reads from [Repair].
package laxjson

import (
	"bytes"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// Flaws are departures from JSON that can be got past.
type Flaws uint8

// The flaws.
const (
	BareQuote Flaws = 1 << iota
	BareBackslash
	ControlCharacter
	EmptyValue
	BareWord // NaN, Infinity, N/A
	StrayComma
)

// String lists the flaws for a warning.
func (f Flaws) String() string {
	var found []string
	for i, name := range []string{
		"unescaped quotes", "unescaped backslashes", "raw control characters", "empty values", "words such as NaN or N/A for numbers", "stray commas",
	} {
		if f&(1<<i) != 0 {
			found = append(found, name)
		}
	}
	return strings.Join(found, "; ")
}

func isSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\t' || c == '\r' }

// isComment also takes a code fence for a comment. Both run to the end of the line.
func isComment(c byte) bool { return c == '/' || c == '#' || c == '`' }

var endsWord = func() (ends [256]bool) {
	for c := range ' ' + 1 {
		ends[c] = true
	}
	for _, c := range `,:"{}[]` {
		ends[c] = true
	}
	return ends
}()

// EndsWord reports whether c cannot be part of a number, a literal, or what a careless writer put in the place of one.
func EndsWord(c byte) bool { return endsWord[c] }

// IsBareWord reports whether a word is neither a number nor a literal.
func IsBareWord(w []byte) bool {
	return len(w) > 0 && w[len(w)-1]-'0' > 9 && string(w) != "true" && string(w) != "false" && string(w) != "null"
}

// Strings finds the end of a string whose writer may have escaped nothing: a quote ends it only where what follows fits.
type Strings struct {
	Closing  byte // what ends the object or array that it is in, or a colon if it is a member's name
	Final    bool // nothing follows the bytes at hand
	Comments bool // one may follow it
	Longest  int
	// Foreign, if not nil, reports whether text that begins at a quote cannot be part of
	// the string, which is then the remains of two things whose middle was lost.
	Foreign func([]byte) bool
}

// Outcome is what came of looking for a string's end.
type Outcome uint8

// The outcomes.
const (
	Ended  Outcome = iota
	RanOut         // the bytes ended first; more may tell
	Broken
)

// reach is how far past its first bare quote a string may run.
const reach = 16 << 10

// End returns the length, with its quotes, of the string that b begins with.
func (s Strings) End(b []byte) (n int, found Flaws, outcome Outcome) {
	limit := s.Longest
	for i := 1; i < len(b); i++ {
		if i > limit {
			return 0, found, Broken
		}
		escaped := b[i] == '\\'
		if escaped {
			i++
		}
		if i == len(b) || b[i] != '"' {
			continue
		}
		ends, reached := s.canFollow(b, i+1, escaped)
		switch {
		case reached >= len(b) && !s.Final:
			return 0, found, RanOut
		case ends || reached >= len(b) && !escaped:
			if escaped {
				found |= BareBackslash
			}
			return i + 1, found, Ended
		case !escaped && s.Foreign != nil && s.Foreign(b[i:]):
			return 0, found, Broken
		case !escaped:
			found |= BareQuote
			limit = min(limit, i+reach)
		}
	}
	return 0, found, RanOut
}

// canFollow reports whether b[i:] can follow the string, and how far it had to look.
// A quote after a backslash, as at the end of a Windows path, needs the stronger sign of a next member.
func (s Strings) canFollow(b []byte, i int, escaped bool) (ends bool, reached int) {
	next := func() byte {
		for inComment := false; i < len(b); i++ {
			c := b[i]
			if inComment = c != '\n' && (inComment || s.Comments && isComment(c)); !inComment && !isSpace(c) {
				i++
				return c
			}
		}
		return 0
	}
	among := func(set string) bool { return strings.IndexByte(set, next()) >= 0 }
	switch c := next(); {
	case s.Closing == ':':
		ends = !escaped && c == ':'
	case c == s.Closing:
		ends = !escaped && among(",]}")
	case c == ',' && s.Closing == ']':
		ends = !escaped && among(`"[]{-0123456789tfnNI`)
	case c == ',':
		if c = next(); c != '"' {
			return c == '}' && !escaped, i
		}
		const longestKey = 1 << 10
		for from := i; i < len(b) && (b[i] != '"' || b[i-1] == '\\') && i-from < longestKey; {
			i++
		}
		ends = among(`"`) && among(":")
	}
	return ends, i
}

// Unquote decodes what stands between a string's quotes.
func Unquote(b []byte) (s string, found Flaws) {
	s = string(b)
	for _, c := range b {
		if c < ' ' {
			found |= ControlCharacter
		}
	}
	if bytes.IndexByte(b, '\\') < 0 {
		return s, found
	}
	// One wrong escape shows that the writer escaped nothing, so that the \t of "lib\train.py" is no tab either.
	if plain, ok := unescape(s); ok {
		return plain, found
	}
	return s, found | BareBackslash
}

func unescape(s string) (string, bool) {
	hex := func(s string) (rune, bool) {
		if len(s) < 6 || s[:2] != `\u` {
			return 0, false
		}
		n, err := strconv.ParseUint(s[2:6], 16, 16)
		return rune(n), err == nil
	}
	var out []byte
	for {
		i := strings.IndexByte(s, '\\')
		if i < 0 {
			return string(append(out, s...)), true
		}
		if out, s = append(out, s[:i]...), s[i:]; len(s) < 2 {
			return "", false
		}
		if k := strings.IndexByte(`"\/bfnrt`, s[1]); k >= 0 {
			out, s = append(out, "\"\\/\b\f\n\r\t"[k]), s[2:]
			continue
		}
		r, ok := hex(s)
		if !ok {
			return "", false
		}
		s = s[6:]
		if low, ok := hex(s); ok && utf16.DecodeRune(r, low) != utf8.RuneError {
			r, s = utf16.DecodeRune(r, low), s[6:]
		}
		out = utf8.AppendRune(out, r)
	}
}
