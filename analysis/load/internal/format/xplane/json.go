package xplane

import (
	"bytes"
	"context"
	"math"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/rankbook/rankbook/analysis/load/internal/jsonwalk"
	"github.com/rankbook/rankbook/internal/text"
)

// exportLimit is the number of events after which XLA's export drops the rest, unless told otherwise.
const exportLimit = 1_000_000

// An exportReader reads the Chrome trace that XLA makes of a profile. Its
// processes are the planes and its threads the lines, and their names come first.
type exportReader struct {
	*profile
	d      *jsonwalk.Decoder
	planes map[int64]string
	names  map[[2]int64]string
	lines  map[[2]int64]func(*event)
	events int

	event event
	texts []byte // holds the event's
}

func (p *profile) readExport(ctx context.Context) error {
	r, err := p.file.Open(ctx)
	if err != nil {
		return err
	}
	defer r.Close()
	x := &exportReader{profile: p, d: jsonwalk.New(r), planes: map[int64]string{}, names: map[[2]int64]string{}, lines: map[[2]int64]func(*event){}}
	err = x.d.Members(func(key []byte) error {
		if string(key) != "traceEvents" {
			return x.d.Skip()
		}
		return x.d.Elements(x.readEvent)
	})
	if pastLimit(err) {
		return err
	}
	if p.damaged = err != nil; p.damaged {
		p.warnf("%s; copy it again", x.d.Loss())
	}
	if x.events == exportLimit {
		p.warnf("it has just the %s at which XLA stops exporting, so the end of the recording is probably missing; give the xplane.pb", text.Plural(exportLimit, "event"))
	}
	return nil
}

// text reads a string, or any other value as it is written.
func (x *exportReader) text() ([]byte, error) {
	raw, err := x.d.ReadValue()
	from := len(x.texts)
	switch {
	case err != nil:
		return nil, err
	case raw.Kind() != '"':
		x.texts = append(x.texts, raw...)
	case bytes.IndexByte(raw, '\\') < 0:
		x.texts = append(x.texts, raw[1:len(raw)-1]...)
	default:
		x.texts, _ = jsontext.AppendUnquote(x.texts, raw) // it has only replaced what is not UTF-8
	}
	return x.texts[from:len(x.texts):len(x.texts)], nil
}

func (x *exportReader) readEvent() error {
	e := &x.event
	e.name, e.stats, x.texts = nil, e.stats[:0], x.texts[:0]
	var phase, process, thread, start, duration []byte
	err := x.d.Members(func(key []byte) (err error) {
		switch string(key) {
		case "ph":
			phase, err = x.text()
		case "pid":
			process, err = x.text()
		case "tid":
			thread, err = x.text()
		case "ts":
			start, err = x.text()
		case "dur":
			duration, err = x.text()
		case "name":
			e.name, err = x.text()
		case "args":
			err = x.d.Members(x.readStat)
		default:
			err = x.d.Skip()
		}
		return err
	})
	if err != nil {
		return err
	}
	var line [2]int64
	line[0], _ = strconv.ParseInt(string(process), 10, 64)
	line[1], _ = strconv.ParseInt(string(thread), 10, 64)
	switch {
	case string(phase) == "X":
		add := x.lines[line]
		if add == nil {
			add = x.line(x.planes[line[0]], x.names[line], line[1])
			x.lines[line] = add
		}
		x.events++
		setMicroseconds(e, start, duration)
		add(e)
	case string(e.name) == "process_name":
		x.planes[line[0]] = string(e.stats.text(scopePath))
	case string(e.name) == "thread_name":
		x.names[line] = string(e.stats.text(scopePath))
	}
	return nil
}

func (x *exportReader) readStat(key []byte) error {
	k := statNamed(key)
	if k == unread || x.event.stats.has(k) {
		return x.d.Skip()
	}
	text, err := x.text()
	x.event.stats = append(x.event.stats, value{stat: k, text: text})
	return err
}

// setMicroseconds recovers the picoseconds that XLA divided by a million and wrote with all a float's digits.
func setMicroseconds(e *event, start, duration []byte) {
	from, err := strconv.ParseFloat(string(start), 64)
	length, _ := strconv.ParseFloat(string(duration), 64)
	if err != nil || !(math.Abs(from) < 4e15 && math.Abs(length) < 1e12) {
		e.start, e.end = 0, -1
		return
	}
	whole := math.Floor(from)
	e.setTimes(int64(whole)*1000, int64(math.Round((from-whole)*1e6)), int64(math.Round(length*1e6)))
}
