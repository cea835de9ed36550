package xplane

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"sync"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/rankbook/rankbook/analysis/load/internal/input"
	"github.com/rankbook/rankbook/analysis/load/internal/link"
	"github.com/rankbook/rankbook/analysis/load/internal/unpack"
	"github.com/rankbook/rankbook/internal/text"
)

// The fields of an XSpace and its parts.
const (
	spacePlane, spaceError, spaceWarning, spaceHost                   = 1, 2, 3, 4
	planeName, planeLine, planeEventType, planeStatType, planeStat    = 2, 3, 4, 5, 6
	lineID, lineName, lineStart, lineEvent                            = 1, 2, 3, 4
	eventType, eventOffset, eventDuration, eventStat                  = 1, 2, 3, 4
	typeName, typeDisplayName, typeStat                               = 2, 4, 5
	statType, statReal, statUnsigned, statSigned, statText, statBytes = 1, 2, 3, 4, 5, 6
	statReference                                                     = 7
	entryKey, entryValue                                              = 1, 2
)

// metadata is what a plane's events refer to by number.
type metadata struct {
	name   string
	events map[uint64]*event // their names and stats
	stats  map[uint64]statName
	own    stats // the plane's
}

type statName struct {
	text []byte
	stat stat
}

// readSpace reads the file twice, so that it never holds a plane's events: their
// names follow them, and the programs and the clock's zero may follow the plane.
func (p *profile) readSpace(ctx context.Context) error {
	var planes []*metadata
	offset, err := p.pass(ctx, func(s *stream, id protowire.Number, end int64) error {
		if id != spacePlane {
			return p.readNote(s, id, end)
		}
		if len(planes) == MaxPlanes {
			return fmt.Errorf("%w: it has more than %s; copy it again, since it may be damaged", input.ErrLimit, text.Plural(MaxPlanes, "plane"))
		}
		m, err := readMetadata(s, end)
		if err == nil {
			planes = append(planes, m)
			p.describe(m)
		}
		return err
	})
	if pastLimit(err) {
		return err
	}
	if p.damaged = err != nil; p.damaged {
		p.warnf("it is damaged or cut short after %s, and any device or host events that were not whole by then are left out; copy it again", text.Bytes(float64(offset)))
	}
	_, err = p.pass(ctx, func(s *stream, id protowire.Number, end int64) error {
		if len(planes) == 0 {
			return errDone
		}
		if id != spacePlane {
			return nil
		}
		m := planes[0]
		planes[0], planes = nil, planes[1:]
		err := s.each(end, func(id protowire.Number, _ uint64, end int64) error {
			if id != planeLine {
				return nil
			}
			return p.readLine(s, end, m)
		})
		if errors.Is(err, errMalformed) { // the plane's own length was sound, so the next can be found
			p.damaged, err = true, nil
			p.warnf("the events of %s are damaged, and some are left out; copy it again", text.Truncate(m.name, 40))
		}
		return err
	})
	if errors.Is(err, errDone) || p.damaged && !pastLimit(err) {
		return nil
	}
	return err
}

var errDone = errors.New("all whole planes are read")

func pastLimit(err error) bool {
	return errors.Is(err, input.ErrLimit) || errors.Is(err, unpack.ErrTooLarge)
}

// pass visits the fields of the file's one message, and returns how far it came.
func (p *profile) pass(ctx context.Context, visit func(s *stream, id protowire.Number, end int64) error) (int64, error) {
	r, err := p.file.Open(ctx)
	if err != nil {
		return 0, err
	}
	defer r.Close()
	s := newStream(r)
	err = s.each(toEOF, func(id protowire.Number, _ uint64, end int64) error { return visit(s, id, end) })
	return s.offset, err
}

func (p *profile) readNote(s *stream, id protowire.Number, end int64) error {
	if id != spaceHost && id != spaceError && id != spaceWarning {
		return nil
	}
	note, err := s.value(end)
	const mostNotes = 5
	if err == nil && id == spaceHost && len(note) > 0 {
		p.host = text.Truncate(string(note), 255)
	} else if err == nil && len(note) > 0 && len(p.warnings) < mostNotes {
		p.warnf("the profiler reported %q", text.Truncate(string(note), 200))
	}
	return err
}

func readMetadata(s *stream, end int64) (*metadata, error) {
	m := &metadata{events: map[uint64]*event{}, stats: map[uint64]statName{}}
	var eventTypes, own [][]byte // until the stats' names are known
	err := s.each(end, func(id protowire.Number, _ uint64, end int64) error {
		if id != planeName && id != planeEventType && id != planeStatType && id != planeStat {
			return nil
		}
		b, err := s.value(end)
		switch id {
		case planeName:
			m.name = string(b)
		case planeEventType:
			eventTypes = append(eventTypes, bytes.Clone(b))
		case planeStat:
			own = append(own, bytes.Clone(b))
		case planeStatType:
			name := append([]byte{}, child(child(b, entryValue).bytes, typeName).bytes...)
			m.stats[child(b, entryKey).number] = statName{name, statNamed(name)}
		}
		return err
	})
	for _, b := range own {
		m.own = m.appendStat(m.own, b)
	}
	for _, entry := range eventTypes {
		e := &event{}
		var long []byte
		for f := range fields(child(entry, entryValue).bytes) {
			switch f.id {
			case typeName:
				long = f.bytes
			case typeDisplayName:
				e.name = f.bytes
			case typeStat:
				e.stats = m.appendStat(e.stats, f.bytes)
			}
		}
		if len(e.name) == 0 {
			e.name = long
		} else {
			e.stats = append(e.stats, value{stat: longName, text: long})
		}
		m.events[child(entry, entryKey).number] = e
	}
	return m, err
}

func (m *metadata) appendStat(to stats, message []byte) stats {
	var v value
	for f := range fields(message) {
		switch f.id {
		case statType:
			if v.stat = m.stats[f.number].stat; v.stat == unread {
				return to
			}
		case statReal:
			v.real = math.Float64frombits(f.number)
		case statUnsigned, statSigned:
			v.number = int64(f.number)
		case statText, statBytes:
			v.text = f.bytes
		case statReference:
			v.text = m.stats[f.number].text
		}
	}
	return append(to, v)
}

// describe takes what a plane says apart from its events.
func (p *profile) describe(m *metadata) {
	if base := time.Duration(m.own.number(startTime)); base > 0 && base < link.Latest {
		p.process.Base = base
	}
	if d := p.deviceNamed(m.name); d != nil {
		d.describe(m.own)
	}
	for _, e := range m.events {
		// Its name is such as "jit_step(15)".
		if message := e.stats.text(programProto); message != nil {
			id, _ := strconv.ParseUint(string(bytes.Trim(e.name[bytes.LastIndexByte(e.name, '(')+1:], ")")), 10, 64)
			p.programs[int64(id)] = sync.OnceValue(func() *module { return parseModule(message) })
		}
	}
}

func (p *profile) readLine(s *stream, end int64, m *metadata) error {
	var id, start int64
	var name string
	var add func(*event)
	var e event
	return s.each(end, func(field protowire.Number, number uint64, end int64) error {
		switch field {
		case lineID:
			id = int64(number)
		case lineStart:
			start = int64(number)
		case lineName:
			b, err := s.value(end)
			name = string(b)
			return err
		case lineEvent:
			if add == nil {
				add = p.line(m.name, name, id)
			}
			b, err := s.value(end)
			if err != nil {
				return err
			}
			if !m.decode(&e, b, start) {
				return errMalformed
			}
			add(&e)
		}
		return nil
	})
}

func (m *metadata) decode(e *event, message []byte, lineStart int64) bool {
	var kind *event
	var offset, duration int64
	e.name, e.stats = nil, e.stats[:0]
	for len(message) > 0 {
		f, rest, ok := nextField(message)
		if !ok {
			return false
		}
		switch message = rest; f.id {
		case eventType:
			kind = m.events[f.number]
		case eventOffset:
			offset = int64(f.number)
		case eventDuration:
			duration = int64(f.number)
		case eventStat:
			e.stats = m.appendStat(e.stats, f.bytes)
		}
	}
	if kind = cmp.Or(kind, m.events[0]); kind != nil {
		e.name, e.stats = kind.name, append(e.stats, kind.stats...)
	}
	e.setTimes(lineStart, offset, duration)
	return true
}

// setTimes takes nanoseconds and, counting from them, picoseconds. The start and
// the end are rounded down separately, so that events which touch still do.
func (e *event) setTimes(nanoseconds, offset, duration int64) {
	floor := func(picoseconds int64) int64 { return (picoseconds - (picoseconds%1000+1000)%1000) / 1000 }
	e.start, e.end = time.Duration(nanoseconds+floor(offset)), time.Duration(nanoseconds+floor(offset+duration))
	if duration < 0 || offset+duration < offset {
		e.end = e.start - 1
	}
}
