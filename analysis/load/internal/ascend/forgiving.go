package ascend

import (
	"bufio"
	"io"
)

// forgiving turns almost-JSON into JSON. Python writes NaN and Infinity, which
// become null; people who edit a file leave comments and trailing commas, which go.
type forgiving struct {
	in                *bufio.Reader
	out               []byte
	inString, escaped bool
	comma             bool // one is held back until what follows it is known
	skipping          func(byte) bool
}

func forgive(r io.Reader) io.Reader { return &forgiving{in: bufio.NewReader(r)} }

func (f *forgiving) Read(p []byte) (int, error) {
	for len(f.out) < len(p) {
		c, err := f.in.ReadByte()
		if err != nil && len(f.out) == 0 {
			return 0, err
		}
		if err != nil {
			f.in.Reset(failing{err})
			break
		}
		f.take(c)
	}
	n := copy(p, f.out)
	f.out = append(f.out[:0], f.out[n:]...)
	return n, nil
}

func (f *forgiving) take(c byte) {
	if f.skipping != nil && f.skipping(c) {
		return
	}
	f.skipping = nil
	if f.inString {
		f.inString, f.escaped = f.escaped || c != '"', !f.escaped && c == '\\'
		f.out = append(f.out, c)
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
	if f.comma && c != '}' && c != ']' {
		f.out = append(f.out, ',')
	}
	switch f.comma, f.inString = c == ',', c == '"'; {
	case c == ',':
	case c == '-' && f.next() == 'I':
	case c == 'N' || c == 'I':
		f.out, f.skipping = append(f.out, "null"...), func(c byte) bool { return c|0x20 >= 'a' && c|0x20 <= 'z' }
	default:
		f.out = append(f.out, c)
	}
}

func (f *forgiving) next() byte {
	ahead, err := f.in.Peek(1)
	if err != nil {
		f.in.Reset(failing{err}) // Peek has used the error up
		return 0
	}
	return ahead[0]
}

type failing struct{ err error }

func (f failing) Read([]byte) (int, error) { return 0, f.err }
