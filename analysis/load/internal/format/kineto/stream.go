package kineto

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/rankbook/rankbook/analysis/load/internal/unpack"
	"github.com/rankbook/rankbook/internal/text"
)

const windowSize = 256 << 10

// errEnded says that the input ended before the document did.
var errEnded = errors.New("the file ends early")

// A sink takes the parts of a trace. Their bytes are valid only during the call.
type sink interface {
	header(key string, value raw)
	event(e *event) flaws
}

// A document walks a trace through a window. It scans one unit at a time (an
// event, or a member of the top level) and, if the window ends first, moves
// the window on and scans that unit again. So the scanner never waits for input.
type document struct {
	ctx    context.Context
	r      io.Reader
	to     sink
	s      scanner
	passed int64 // bytes before the window
	damage

	sawHeader, sawEvents bool
}

// read feeds the whole trace to the sink. Damage that it can get past is noted and is no error.
func (d *document) read() error {
	err := d.top()
	if errors.Is(err, errEnded) {
		d.cutAt, d.cut = d.passed+int64(len(d.s.buf)), true
		return nil
	}
	if err != nil {
		return err
	}
	// Reading to the end also has a compressed stream's checksum verified. Padding there is no hole.
	zeros := d.zeros - countZeros(d.s.buf[d.s.pos:])
	err = d.seek(func(b []byte) bool { return b[0] > ' ' })
	d.zeros = zeros
	if err == nil {
		d.trailingAt = d.offset()
	} else if !errors.Is(err, errEnded) {
		return err
	}
	return nil
}

func countZeros(b []byte) int64 { return int64(bytes.Count(b, []byte{0})) }

func (d *document) offset() int64 { return d.passed + int64(d.s.pos) }

// fill drops what lies before the scanner and reads more.
func (d *document) fill() error {
	if err := d.ctx.Err(); err != nil {
		return err
	}
	s := &d.s
	rest, buf := s.buf[s.pos:], s.buf[:cap(s.buf)]
	if len(rest) >= MaxEvent {
		return d.pastLimit("an event or a top-level value", text.Bytes(MaxEvent))
	}
	if 2*len(rest) >= len(buf) {
		buf = make([]byte, min(max(windowSize, 4*len(rest)), MaxEvent))
	}
	d.passed += int64(s.pos)
	n := copy(buf, rest)
	// Doubling what is at hand keeps the rescans of a long unit linear.
	for enough := min(max(2*n+1, windowSize/4), len(buf)); n < enough && !s.final; {
		got, err := d.r.Read(buf[n:])
		d.zeros += countZeros(buf[n : n+got])
		n += got
		switch {
		case err == nil:
		case errors.Is(err, unpack.ErrDamaged), errors.Is(err, io.ErrUnexpectedEOF):
			d.packing, s.final = err, true
		case errors.Is(err, io.EOF):
			s.final = true
		default:
			return err
		}
	}
	s.buf, s.pos = buf[:n], 0
	return nil
}

func (d *document) pastLimit(what, limit string) error {
	return fmt.Errorf("%w: at byte %s, %s is over the limit of %s, which no profiler's output reaches; export the trace again",
		ErrLimit, text.Integer(d.offset()), what, limit)
}

// unit runs scan until it has had enough bytes, and once more leniently if they
// are not JSON. If that fails too, the scanner is left where it stood.
func (d *document) unit(scan func(*scanner)) (ok bool, err error) {
	s := &d.s
	s.lenient = false
	for {
		from := s.pos
		s.fault, s.flaws = noFault, 0
		if scan(s); s.fault == noFault {
			return true, nil
		}
		s.pos = from
		switch {
		case s.fault == tooDeep:
			return false, d.pastLimit("the nesting", text.Plural(MaxDepth, "level"))
		case s.fault == tooLong:
			return false, d.pastLimit("a string", text.Bytes(MaxString))
		case s.fault == ranOut && !s.final:
			if err := d.fill(); err != nil {
				return false, err
			}
		case !s.lenient:
			s.lenient = true
		case s.fault == ranOut:
			return false, errEnded
		default:
			return false, nil
		}
	}
}

// seek moves to the next place that passes the test, which sees a fair stretch of what follows.
func (d *document) seek(test func([]byte) bool) error {
	const stretch = 1 << 10
	for s := &d.s; ; s.pos++ {
		for len(s.buf)-s.pos < stretch && !s.final {
			if err := d.fill(); err != nil {
				return err
			}
		}
		if s.pos >= len(s.buf) {
			return errEnded
		}
		if test(s.buf[s.pos:min(s.pos+stretch, len(s.buf))]) {
			return nil
		}
	}
}

// next moves past white space and commas to the next byte, and returns it.
func (d *document) next() (byte, error) {
	for s := &d.s; ; {
		s.pos = skipSpace(s.buf, s.pos)
		switch {
		case s.pos < len(s.buf) && s.buf[s.pos] == ',':
			s.pos++
		case s.pos < len(s.buf):
			return s.buf[s.pos], nil
		case s.final:
			return 0, errEnded
		default:
			if err := d.fill(); err != nil {
				return 0, err
			}
		}
	}
}

func (d *document) top() error {
	c, err := d.next()
	switch {
	case err != nil:
		return err
	case c == '[':
		return d.events()
	case c != '{':
		return ErrNotTrace
	}
	d.s.pos++
	for {
		if c, err = d.next(); err != nil {
			return err
		}
		if c == '}' {
			d.s.pos++
			return nil
		}
		if err := d.member(); err != nil {
			return err
		}
	}
}

func (d *document) member() error {
	var key string
	var value raw
	var events bool
	ok, err := d.unit(func(s *scanner) {
		key = string(s.key())
		d.sawHeader = d.sawHeader || slices.Contains(headerKeys, key)
		if events = key == "traceEvents" && s.peek() == '['; events {
			return
		}
		from := s.value('}', 0)
		value = s.buf[from:s.pos]
		// A bare quote shows only in what follows the string that it cut short.
		if s.final && skipSpace(s.buf, s.pos) == len(s.buf) {
			return
		}
		if c := s.peek(); c != ',' && c != '}' {
			s.fail(badSyntax)
		}
	})
	switch {
	case err != nil:
		return err
	case !ok:
		return d.skipDamage(func(b []byte) bool {
			return b[0] == '"' && bytes.HasPrefix(b, []byte(`"traceEvents"`)) || startsHeader(b)
		})
	case events:
		d.sawEvents = true
		return d.events()
	}
	d.note(d.s.flaws)
	d.to.header(key, value)
	return nil
}

func (d *document) events() error {
	d.s.pos++
	var e event
	scan := e.scan
	for {
		c, err := d.next()
		if c == ']' {
			d.s.pos++
			return nil
		}
		ok := false
		if c == '{' {
			ok, err = d.unit(scan)
		}
		switch {
		case err != nil:
			return err
		case ok:
			d.whole++
			d.sawEvents = d.sawEvents || e.has(fPhase)
			d.note(d.s.flaws | d.to.event(&e))
		default:
			if err := d.skipDamage(func(b []byte) bool { return b[0] == '{' && startsEvent(b) || endsEvents(b) }); err != nil {
				return err
			}
		}
	}
}

// skipDamage gives up the unit at which the scanner stands, and moves to where reading can go on.
func (d *document) skipDamage(resumes func([]byte) bool) error {
	from := d.offset()
	if d.skips == MaxDamage {
		if !d.sawEvents {
			return ErrNotTrace
		}
		return d.pastLimit("the damage", text.Plural(MaxDamage, "place"))
	}
	d.s.pos++
	if err := d.seek(resumes); err != nil {
		return err
	}
	if d.skips++; d.skips == 1 {
		d.firstSkip = from
	}
	d.skipped += d.offset() - from
	return nil
}

// endsEvents reports whether b is the bracket after the last event, with a known member after it.
func endsEvents(b []byte) bool {
	if b[0] != ']' {
		return false
	}
	i := skipSpace(b, 1)
	return i < len(b) && b[i] == ',' && startsHeader(b[skipSpace(b, i+1):])
}

func startsHeader(b []byte) bool {
	if len(b) == 0 || b[0] != '"' {
		return false
	}
	for _, key := range headerKeys {
		if bytes.HasPrefix(b[1:], []byte(key)) {
			return true
		}
	}
	return false
}
