package ascend

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
)

// forgiving turns almost-JSON into JSON. Python writes NaN and Infinity, which
// become null; people who edit a file leave comments and trailing commas, which go. Names
// may hold quotes, backslashes and control characters that were not escaped,
// and a value may be left out.
type forgiving struct {
	in                *bufio.Reader
	out               []byte
	inString, escaped bool
	comma             bool // one is held back until what follows it is known
	colon             bool // the last thing given out, so that a value is due
	skipping          func(byte) bool
}

func forgive(r io.Reader) io.Reader { return &forgiving{in: bufio.NewReader(&sticky{r: r})} }

func (f *forgiving) Read(p []byte) (int, error) {
	for len(f.out) < len(p) {
		c, err := f.in.ReadByte()
		if err != nil && len(f.out) == 0 {
			return 0, err
		}
		if err != nil {
			break
		}
		if f.take(c); f.skipping == nil && !f.escaped && !f.comma && !f.colon {
			f.passRun()
		}
	}
	n := copy(p, f.out)
	f.out = append(f.out[:0], f.out[n:]...)
	return n, nil //nolint:nilerr // the next call gives the error
}

// passRun gives out at once the text or digits that follow, which take would leave as they are.
func (f *forgiving) passRun() {
	ahead, n := f.peek(f.in.Buffered()), 0
	for ; n < len(ahead); n++ {
		if c := ahead[n]; (c < '0' || c > '9') && c != '.' && (!f.inString || c < ' ' || c == '"' || c == '\\') {
			break
		}
	}
	f.out = append(f.out, ahead[:n]...)
	_, _ = f.in.Discard(n) // they are in the buffer
}

func (f *forgiving) take(c byte) {
	if f.skipping != nil && f.skipping(c) {
		return
	}
	f.skipping = nil
	if f.inString {
		f.takeInString(c)
		return
	}
	switch c {
	case ' ', '\t', '\r', '\n':
		f.out = append(f.out, c)
		return
	case '/', '#', '`':
		f.skipping = func(c byte) bool { return c != '\n' }
		return
	}
	if f.colon && (c == ',' || c == '}') {
		f.out = append(f.out, "null"...)
	}
	f.colon = c == ':'
	if f.comma && c != '}' && c != ']' {
		f.out = append(f.out, ',')
	}
	switch f.comma, f.inString = c == ',', c == '"'; {
	case c == ',':
	case c == '-' && f.next() == 'I':
	case c == 'N' || c == 'I':
		f.out, f.skipping = append(f.out, "null"...), func(c byte) bool { return c|0x20 >= 'a' && c|0x20 <= 'z' || c == '/' }
	default:
		f.out = append(f.out, c)
	}
}

func (f *forgiving) takeInString(c byte) {
	switch {
	case f.escaped:
		f.escaped = false
	case c < ' ':
		f.out = fmt.Appendf(f.out, `\u%04x`, c)
		return
	case c == '\\':
		if f.escaped = escape.Match(f.peek(len("u0000"))); !f.escaped {
			f.out = append(f.out, '\\')
		}
	case c == '"':
		if f.inString = !endsString(f.peek(lookAhead)); f.inString {
			f.out = append(f.out, '\\')
		}
	}
	f.out = append(f.out, c)
}

const lookAhead = 256

var escape = regexp.MustCompile(`^(["\\/bfnrt]|u[0-9a-fA-F]{4})`)

// endsString tells whether rest can follow a string.
func endsString(rest []byte) bool {
	next := func() byte {
		if rest = trimSpace(rest); len(rest) == 0 {
			return 0
		}
		c := rest[0]
		rest = rest[1:]
		return c
	}
	among := func(set string) bool {
		c := next()
		return c == 0 || strings.IndexByte(set, c) >= 0
	}
	word := func() bool {
		rest = trimSpace(rest)
		return len(rest) > 0 && rest[0] >= 'A' && slices.ContainsFunc([]string{"true", "false", "null", "NaN", "N/A", "Inf"}, func(w string) bool {
			return bytes.HasPrefix(rest, []byte(w))
		})
	}
	switch next() {
	case 0, '/', '#':
		return true
	case ':':
		return word() || among(`"{[},-0123456789/#`)
	case ',':
		return word() || among(`"{[]}-0123456789/#`)
	case '}', ']':
		return among(",}]/#`")
	}
	return false
}

// trimSpace is bytes.TrimLeft for JSON's white space, without building the set of bytes on every call.
func trimSpace(b []byte) []byte {
	for len(b) > 0 && (b[0] == ' ' || b[0] == '\t' || b[0] == '\r' || b[0] == '\n') {
		b = b[1:]
	}
	return b
}

// peek returns up to n of the bytes to come.
func (f *forgiving) peek(n int) []byte {
	ahead, _ := f.in.Peek(n) // the error comes again, since the source keeps it
	return ahead
}

func (f *forgiving) next() byte {
	if ahead := f.peek(1); len(ahead) > 0 {
		return ahead[0]
	}
	return 0
}

// sticky gives its first error again and again.
type sticky struct {
	r   io.Reader
	err error
}

func (s *sticky) Read(p []byte) (n int, err error) {
	if s.err == nil {
		n, s.err = s.r.Read(p)
	}
	return n, s.err
}
