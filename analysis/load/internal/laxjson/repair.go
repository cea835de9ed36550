package laxjson

import (
	"bytes"
	"io"

	"github.com/go-json-experiment/json/jsontext"
)

// Repair turns almost-JSON into JSON, for a decoder that stops at the first fault.
// Strings are read as by StringEnd and Unquote. Words such as NaN and values that
// were left out become null. Comments, code fences and trailing commas go. Any other fault stays.
func Repair(r io.Reader) io.Reader { return &repairer{r: r} }

type repairer struct {
	r        io.Reader
	err      error  // r's
	in, out  []byte // yet to be repaired; yet to be read
	window   []byte // where in lies
	closings []byte // of the open objects and arrays
	last     byte   // the first byte of the last token
}

// longestToken is where the repairer stops waiting for a token's end, and leaves it to the decoder's own limits.
const longestToken = 16 << 20

func (r *repairer) Read(p []byte) (int, error) {
	for len(r.out) < len(p) && (len(r.in) > 0 || r.err == nil) {
		if n := r.token(r.err != nil || len(r.in) >= longestToken); n > 0 {
			r.in = r.in[n:]
		} else if len(r.out) > 0 {
			break
		} else {
			r.fill()
		}
	}
	if len(r.out) == 0 {
		return 0, r.err
	}
	n := copy(p, r.out)
	if n == len(r.out) {
		r.out = r.out[:0]
	} else {
		r.out = r.out[n:]
	}
	return n, nil
}

// fill at least doubles what is at hand, which keeps the rescans of a long token linear.
func (r *repairer) fill() {
	n := len(r.in)
	if len(r.window) <= 2*n {
		r.window = make([]byte, max(32<<10, 4*n))
	}
	copy(r.window, r.in)
	for enough := 2*n + 1; n < enough && r.err == nil; {
		var got int
		got, r.err = r.r.Read(r.window[n:])
		n += got
	}
	r.in = r.window[:n]
}

// token repairs the next token and returns its length, or 0 if more input must come first.
func (r *repairer) token(final bool) int {
	b := r.in
	if len(b) == 0 {
		return 0
	}
	c, n := b[0], 1
	switch {
	case isSpace(c):
		for n < len(b) && isSpace(b[n]) {
			n++
		}
		r.out = append(r.out, b[:n]...)
		return n
	case isComment(c):
		if n = bytes.IndexByte(b, '\n'); n < 0 && final {
			return len(b)
		}
		return max(0, n)
	}
	token := b[:1]
	if c == '"' {
		token, n = r.text(final)
	} else if !EndsWord(c) {
		token, n = word(b, final)
	}
	if n == 0 {
		return 0
	}
	closes := c == '}' || c == ']'
	if r.last == ':' && (c == ',' || closes) {
		r.out = append(r.out, "null"...)
	} else if r.last == ',' && !closes { // held back until now
		r.out = append(r.out, ',')
	}
	switch r.last = c; {
	case c == ',':
		return n
	case c == '{' || c == '[':
		r.closings = append(r.closings, c+2) // } follows { as ] follows [
	case closes && len(r.closings) > 0:
		r.closings = r.closings[:len(r.closings)-1]
	}
	r.out = append(r.out, token...)
	return n
}

func word(b []byte, final bool) (token []byte, n int) {
	for n < len(b) && !EndsWord(b[n]) && b[n] != '#' && !bytes.HasPrefix(b[n:], []byte("//")) {
		n++
	}
	switch w := b[:n]; {
	case n == len(b) && !final:
		return nil, 0
	case n < len(b) && IsBareWord(w):
		return []byte("null"), n
	}
	return b[:n], n
}

func (r *repairer) text(final bool) (token []byte, n int) {
	s := Strings{Final: final, Comments: true, Longest: longestToken, Closing: '}'}
	if len(r.closings) > 0 {
		if s.Closing = r.closings[len(r.closings)-1]; s.Closing == '}' && r.last != ':' {
			s.Closing = ':'
		}
	}
	n, flaws, outcome := s.End(r.in)
	switch {
	case outcome == RanOut && !final:
		return nil, 0
	case outcome != Ended:
		return r.in, len(r.in)
	}
	token = r.in[:n]
	if flaws == 0 && !bytes.ContainsFunc(token, func(c rune) bool { return c < ' ' || c == '\\' }) {
		return token, n
	}
	plain, _ := Unquote(token[1 : n-1])
	token, _ = jsontext.AppendQuote(nil, plain) // its only error is for bytes that are not UTF-8, which it replaces
	return token, n
}
