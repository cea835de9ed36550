// Package unpack undoes what happens to a text file on its way to us:
// compression with gzip, zstd or bzip2, and a byte-order mark, with the UTF-16 that it may announce. It goes by
// content and never by a file's name, and passes anything else through as it is.
package unpack

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/rankbook/rankbook/internal/text"
)

// Limits on one packed file. Real traces shrink 10 to 40 times.
const (
	MaxBytes = 256 << 30 // unpacked size
	MaxRatio = 800       // unpacked over packed size, once past ratioFrom

	ratioFrom  = 256 << 20
	maxLayers  = 3 // a browser or an upload may pack a packed file again
	zstdWindow = 128 << 20
)

var (
	// ErrTooLarge marks a stream that is past a limit.
	ErrTooLarge = errors.New("too large")
	// ErrDamaged marks a packed stream that is cut off or corrupt. All that
	// could be unpacked is delivered first. One that is merely cut off also
	// matches io.ErrUnexpectedEOF.
	ErrDamaged = errors.New("the compressed stream is damaged")
)

// Open returns r's content as plain bytes. A packed stream is unpacked on
// another goroutine, a little ahead of the caller. Close stops that, after
// which r is not read again; it does not close r.
func Open(r io.Reader) (io.ReadCloser, error) {
	src := &source{r: r}
	s := &stream{}
	in := bufio.NewReader(src)
	layers := 0
	for {
		head, err := in.Peek(8)
		if src.err != nil {
			s.release()
			return nil, src.err
		}
		open := unpacker(head)
		if open == nil {
			s.Reader = transform.NewReader(in, unicode.BOMOverride(transform.Nop))
			if err != nil && !errors.Is(err, io.EOF) { // Peek has consumed the error
				s.Reader = io.MultiReader(bytes.NewReader(head), failing{err})
			}
			break
		}
		if layers++; layers > maxLayers {
			s.release()
			return nil, fmt.Errorf("%w: it is compressed more than %d times over; unpack it first", ErrTooLarge, maxLayers)
		}
		out, err := open(bufio.NewReaderSize(in, 64<<10))
		if err != nil {
			s.release()
			return nil, src.explain(err)
		}
		s.layers = append(s.layers, out)
		in = bufio.NewReader(&limited{r: out, src: src})
	}
	if layers > 0 {
		a := &ahead{r: s.Reader}
		s.Reader, s.layers = a, append(s.layers, a)
	}
	return s, nil
}

func unpacker(head []byte) func(io.Reader) (io.ReadCloser, error) {
	// pzstd begins its files with a skippable frame.
	skippable := len(head) >= 4 && head[0]&0xf0 == 0x50 && string(head[1:4]) == "\x2a\x4d\x18"
	switch {
	case bytes.HasPrefix(head, []byte("\x1f\x8b")):
		return openGzip
	case bytes.HasPrefix(head, []byte("\x28\xb5\x2f\xfd")) || skippable:
		return openZstd
	case len(head) == 8 && string(head[:3]) == "BZh" && string(head[4:]) == "1AY&":
		return func(r io.Reader) (io.ReadCloser, error) { return io.NopCloser(bzip2.NewReader(r)), nil }
	}
	return nil
}

func openGzip(r io.Reader) (io.ReadCloser, error) {
	z, err := gzip.NewReader(r)
	return padded{z}, err
}

// padded passes over what follows the last whole gzip member, as gzip itself
// does: tapes and block copies pad files.
type padded struct{ *gzip.Reader }

func (p padded) Read(b []byte) (int, error) {
	n, err := p.Reader.Read(b)
	if errors.Is(err, gzip.ErrHeader) {
		err = io.EOF
	}
	return n, err
}

func openZstd(r io.Reader) (io.ReadCloser, error) {
	z, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(zstdWindow))
	if err != nil {
		return nil, err
	}
	return z.IOReadCloser(), nil
}

type stream struct {
	io.Reader
	layers []io.Closer // outermost first
}

func (s *stream) Close() error {
	s.release()
	return nil
}

func (s *stream) release() {
	for i := len(s.layers) - 1; i >= 0; i-- {
		_ = s.layers[i].Close() // only repeats an error that Read gave
	}
	s.layers = nil
}

// source counts the packed bytes, and remembers a failure of the file itself
// so that it is not taken for damage to the content.
type source struct {
	r   io.Reader
	n   int64
	err error
}

func (s *source) Read(b []byte) (int, error) {
	n, err := s.r.Read(b)
	s.n += int64(n)
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
		s.err = err
	}
	return n, err
}

func (s *source) explain(err error) error {
	switch {
	case s.err != nil:
		return s.err
	case errors.Is(err, ErrTooLarge), errors.Is(err, ErrDamaged):
		return err
	case errors.Is(err, zstd.ErrWindowSizeExceeded), errors.Is(err, zstd.ErrDecoderSizeExceeded):
		return fmt.Errorf("%w: its zstd window is over %s; unpack it first with zstd -d --long=31", ErrTooLarge, text.Bytes(zstdWindow))
	}
	return fmt.Errorf("%w (%w)", ErrDamaged, err)
}

// limited holds one layer's output to the limits.
type limited struct {
	r   io.Reader
	src *source
	n   int64
}

func (l *limited) Read(b []byte) (int, error) {
	switch {
	case l.n > MaxBytes:
		return 0, fmt.Errorf("%w: it unpacks to over %s; record fewer steps", ErrTooLarge, text.Bytes(MaxBytes))
	case l.n > ratioFrom && l.n/MaxRatio > l.src.n:
		return 0, fmt.Errorf("%w: it unpacks to over %d times its size, which no real capture does; if it is one, unpack it first", ErrTooLarge, MaxRatio)
	}
	n, err := l.r.Read(b)
	l.n += int64(n)
	if err != nil && !errors.Is(err, io.EOF) {
		err = l.src.explain(err)
	}
	return n, err
}

type failing struct{ err error }

func (f failing) Read([]byte) (int, error) { return 0, f.err }
