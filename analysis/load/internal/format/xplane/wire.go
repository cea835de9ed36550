package xplane

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/rankbook/rankbook/analysis/load/internal/input"
	"github.com/rankbook/rankbook/internal/text"
)

// Limits on one profile, all far above what XLA writes.
const (
	MaxValue   = 512 << 20 // bytes in one event or one item of metadata, such as a compiled program
	MaxDepth   = 32        // levels of tuples in a shape, and of computations that call each other
	MaxDevices = 1 << 20   // in one instruction's replica groups
	MaxPlanes  = 1 << 12   // devices and hosts in one file
)

var errMalformed = errors.New("its content is malformed")

// field is one field of a protocol buffer: a number of any width, or bytes.
type field struct {
	id     protowire.Number
	number uint64
	bytes  []byte // nil for a number
}

// fields yields a message's fields as far as they are well formed. Groups, the
// only part of the wire format that nests by itself, are not: XLA writes none.
func fields(message []byte) iter.Seq[field] {
	return func(yield func(field) bool) {
		for f, rest, ok := nextField(message); ok && yield(f); {
			f, rest, ok = nextField(rest)
		}
	}
}

func nextField(b []byte) (f field, rest []byte, ok bool) {
	id, wire, n := protowire.ConsumeTag(b)
	if n < 0 {
		return f, nil, false
	}
	f.id, b = id, b[n:]
	switch wire {
	case protowire.VarintType:
		f.number, n = protowire.ConsumeVarint(b)
	case protowire.Fixed64Type:
		f.number, n = protowire.ConsumeFixed64(b)
	case protowire.Fixed32Type:
		_, n = protowire.ConsumeFixed32(b)
	case protowire.BytesType:
		f.bytes, n = protowire.ConsumeBytes(b)
	default:
		n = -1
	}
	if n < 0 {
		return f, nil, false
	}
	return f, b[n:], true
}

// child returns a message's first field with that id.
func child(message []byte, id protowire.Number) field {
	for f := range fields(message) {
		if f.id == id {
			return f
		}
	}
	return field{}
}

// appendNumbers adds the values of a repeated field, packed or not.
func (f field) appendNumbers(to []int64) []int64 {
	if f.bytes == nil {
		return append(to, int64(f.number))
	}
	for b := f.bytes; len(b) > 0; {
		v, n := protowire.ConsumeVarint(b)
		if n < 0 {
			break
		}
		to, b = append(to, int64(v)), b[n:]
	}
	return to
}

// A stream reads messages that are too long to hold, one field at a time.
type stream struct {
	r      *bufio.Reader
	offset int64
	long   bytes.Buffer
}

func newStream(r io.Reader) *stream { return &stream{r: bufio.NewReaderSize(r, 256<<10)} }

// toEOF is the end of the outermost message, which has no length.
const toEOF = 1 << 62

// each visits the fields up to the offset end. A number comes with its value,
// and anything else with the offset at which it ends; what visit leaves of it is skipped.
func (s *stream) each(end int64, visit func(id protowire.Number, number uint64, end int64) error) error {
	for s.offset < end {
		head, err := s.r.Peek(20) // a tag and a number
		if len(head) == 0 && end == toEOF && errors.Is(err, io.EOF) {
			return nil
		}
		id, wire, n := protowire.ConsumeTag(head)
		number, size, length := uint64(0), 0, uint64(0)
		switch {
		case n < 0:
		case wire == protowire.VarintType:
			number, size = protowire.ConsumeVarint(head[n:])
		case wire == protowire.BytesType:
			length, size = protowire.ConsumeVarint(head[n:])
		case wire == protowire.Fixed64Type:
			length = 8
		case wire == protowire.Fixed32Type:
			length = 4
		default:
			return errMalformed
		}
		if (n < 0 || size < 0) && err != nil {
			return cutShort(err)
		}
		if left := end - s.offset - int64(n+size); n < 0 || size < 0 || left < 0 || length > uint64(left) {
			return errMalformed
		}
		if err := s.skip(s.offset + int64(n+size)); err != nil {
			return err
		}
		fieldEnd := s.offset + int64(length)
		if err := visit(id, number, fieldEnd); err != nil {
			return err
		}
		if err := s.skip(fieldEnd); err != nil {
			return err
		}
	}
	return nil
}

func (s *stream) skip(to int64) error {
	for s.offset < to {
		n, err := s.r.Discard(int(min(to-s.offset, 1<<30)))
		if s.offset += int64(n); err != nil {
			return cutShort(err)
		}
	}
	return nil
}

// value returns the bytes up to the offset end. They hold until the next read.
func (s *stream) value(end int64) ([]byte, error) {
	n := end - s.offset
	if n > MaxValue {
		return nil, fmt.Errorf("%w: one of its values is longer than %s; copy it again, since it may be damaged", input.ErrLimit, text.Bytes(MaxValue))
	}
	if n <= int64(s.r.Size()) {
		b, err := s.r.Peek(int(n))
		return b, cutShort(err)
	}
	// The buffer grows as bytes arrive, so a false length costs no memory.
	s.long.Reset()
	got, err := io.CopyN(&s.long, s.r, n)
	s.offset += got
	return s.long.Bytes(), cutShort(err)
}

func cutShort(err error) error {
	if err == io.EOF { //nolint:errorlint // readers return it bare
		return io.ErrUnexpectedEOF
	}
	return err
}
