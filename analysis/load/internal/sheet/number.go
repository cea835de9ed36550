package sheet

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"golang.org/x/text/width"

	"github.com/rankbook/rankbook/analysis/load/internal/decimal"
	"github.com/rankbook/rankbook/internal/text"
)

// ErrEmpty is the error for a number that is not there.
var ErrEmpty = errors.New("is empty")

// Numbers is Column for a column of numbers, whose values then help to settle
// whether another column's 1,234 has a decimal mark or a thousands mark.
func (s *Reader) Numbers(names ...string) Column {
	c := s.Column(names...)
	if c != Absent {
		s.numbers = append(s.numbers, c)
	}
	return c
}

// evidence is what a column's values show of its decimal mark. Columns can
// differ: a spreadsheet leaves alone the cells that it takes for text.
type evidence struct {
	mark   byte // or 0
	isText bool // the value that showed it ends in a tab, which is how Ascend keeps it as text
}

// evidenceOf looks ahead in a column, once.
func (s *Reader) evidenceOf(c Column) evidence {
	e, known := s.evidence[c]
	if known {
		return e
	}
	for ahead := newCSV(bytes.NewReader(s.sample), s.separator); e.mark == 0; {
		row, err := ahead.Read()
		if err != nil {
			break
		}
		if cell := ungroup(cellOf(row, c)); numeric(cell) {
			e.mark, _ = markOf(cell)
			e.isText = strings.HasSuffix(row[c], "\t")
		}
	}
	s.evidence[c] = e
	return e
}

// settle returns the decimal mark for a value such as 1,234, or 0 if nothing shows it.
func (s *Reader) settle(c Column, cell string) byte {
	if mark := s.evidenceOf(c).mark; mark != 0 {
		return mark
	}
	var point, comma bool
	for _, other := range s.numbers {
		if e := s.evidenceOf(other); !e.isText || strings.Contains(cell, ".") {
			point, comma = point || e.mark == '.', comma || e.mark == ','
		}
	}
	switch {
	case comma && !point:
		return ','
	case point && !comma, !comma && s.separator != ';' && strings.Contains(cell, "."):
		return '.'
	}
	return 0
}

var groupMarks = strings.NewReplacer(" ", "", "\u00a0", "", "\u202f", "", "\u2009", "", "'", "", "’", "", "_", "", "\u2212", "-")

// ungroup drops the marks between groups of digits that can mean nothing else.
func ungroup(cell string) string {
	if numeric(cell) {
		return cell
	}
	cell = width.Narrow.String(cell)
	// Only groups of three count: "0 2" is a list, not the number 2.
	if parts := strings.Fields(cell); len(parts) > 1 {
		for _, part := range parts[1:] {
			if whole, _, _ := strings.Cut(strings.ReplaceAll(part, ",", "."), "."); len(whole) != 3 {
				return cell
			}
		}
	}
	return groupMarks.Replace(cell)
}

func numeric(cell string) bool {
	for i := range len(cell) {
		if c := cell[i]; (c < '0' || c > '9') && c != '.' && c != ',' && c != '-' && c != '+' && c != 'e' && c != 'E' {
			return false
		}
	}
	return cell != ""
}

// markOf returns the decimal mark that a number shows, or 0. A number such as
// 1,234 or 1.234 is ambiguous.
func markOf(cell string) (mark byte, ambiguous bool) {
	last := len(cell) - 1
	for last >= 0 && cell[last] != '.' && cell[last] != ',' {
		last--
	}
	if last < 0 {
		return 0, false
	}
	mark = cell[last]
	whole := cell[:last]
	for whole != "" && (whole[0] == '+' || whole[0] == '-') {
		whole = whole[1:]
	}
	switch {
	case strings.IndexByte(whole, mark) >= 0:
		return other(mark), false
	case strings.IndexByte(whole, other(mark)) >= 0:
		return mark, false
	case len(cell)-last == 4 && len(whole) >= 1 && len(whole) <= 3 && whole[0] != '0' && exponentAt(cell) < 0:
		return 0, true
	}
	return mark, false
}

// exponentAt returns the place of a number's first e or E, or -1. On cells this short, strings.IndexAny is several times slower.
func exponentAt(cell string) int {
	for i := range len(cell) {
		if cell[i]|0x20 == 'e' {
			return i
		}
	}
	return -1
}

func other(mark byte) byte { return '.' + ',' - mark }

// plain returns a cell spelt as Go spells a number.
func (s *Reader) plain(c Column) (string, error) {
	raw := cellOf(s.row, c)
	if raw == "" {
		return "", s.bad(c, ErrEmpty)
	}
	cell := ungroup(raw)
	if !numeric(cell) {
		return "", s.bad(c, errNumber)
	}
	mark, ambiguous := markOf(cell)
	switch {
	case ambiguous:
		if mark = s.settle(c, cell); mark == 0 {
			s.Fail(s.bad(c, errors.New("could have a decimal mark or a thousands mark; save the file with decimal points and no thousands marks")))
			return "", s.err
		}
	case mark == 0:
		return cell, nil
	}
	if mark == '.' && !strings.Contains(cell, ",") {
		return cell, nil
	}
	whole, fraction, hasFraction := strings.Cut(cell, string(mark))
	if groups := strings.Split(whole, string(other(mark))); len(groups) > 1 {
		for i, group := range groups[1:] {
			if len(group) != 3 && (len(group) != 2 || i == len(groups)-2) { // India groups by two, up to the last
				return "", s.bad(c, errNumber)
			}
		}
		whole = strings.Join(groups, "")
	}
	if hasFraction {
		return whole + "." + fraction, nil
	}
	return whole, nil
}

var errNumber = errors.New("is not a number")

func (s *Reader) bad(c Column, why error) error {
	if c == Absent {
		return why
	}
	if cell := cellOf(s.row, c); cell != "" {
		return fmt.Errorf("%s %q %w", strings.TrimSpace(s.header[c]), text.Truncate(cell, 40), why)
	}
	return fmt.Errorf("%s %w", strings.TrimSpace(s.header[c]), why)
}

// Float returns a cell's number.
func (s *Reader) Float(c Column) (float64, error) {
	cell, err := s.plain(c)
	if err != nil {
		return 0, err
	}
	v, err := strconv.ParseFloat(cell, 64)
	if err != nil {
		return 0, s.bad(c, errNumber)
	}
	return v, nil
}

// Int returns a cell's whole number.
func (s *Reader) Int(c Column) (int64, error) {
	if v, err := strconv.ParseInt(cellOf(s.row, c), 10, 64); err == nil {
		return v, nil
	}
	v, err := s.Float(c)
	if err == nil && (v != math.Trunc(v) || math.Abs(v) >= 1<<62) {
		return 0, s.bad(c, errors.New("is not a whole number"))
	}
	return int64(v), err
}

// Micros returns a cell of microseconds, exact to the nanosecond.
func (s *Reader) Micros(c Column) (time.Duration, error) {
	cell, err := s.plain(c)
	if err != nil {
		return 0, err
	}
	d, ok := ParseMicros(cell)
	if !ok {
		return 0, s.bad(c, errors.New("is not a possible time"))
	}
	return d, nil
}

// Span returns an event's start and duration, both in microseconds. It also
// watches for starts that lost their last digits, which Err then reports: a
// spreadsheet keeps 15 digits of a number, and a Unix time has 16 and more.
func (s *Reader) Span(startColumn, durationColumn Column) (start, duration time.Duration, err error) {
	if start, err = s.Micros(startColumn); err != nil {
		return 0, 0, err
	}
	if duration, err = s.Micros(durationColumn); err != nil {
		return 0, 0, err
	}
	const sixteenDigits, grain = 1e15 * time.Microsecond, 10 * time.Microsecond
	scientific := exponentAt(cellOf(s.row, startColumn)) >= 0
	switch {
	case start < sixteenDigits && !scientific:
	case scientific && start > 24*time.Hour && start%time.Second == 0 && duration%time.Second != 0 && len(cellOf(s.row, startColumn)) <= len("1.76425E+015"):
		s.Fail(s.bad(startColumn, errLostDigits))
		return 0, 0, s.err
	case start%grain != 0:
		s.fineStarts++
	case duration%grain != 0: // with a round duration, a round start may just be made up so
		if s.roundStarts++; s.roundStarts == 1 {
			s.firstRound = fmt.Errorf("line %d: %w", s.line, s.bad(startColumn, errLostDigits))
		}
	}
	return start, duration, nil
}

var errLostDigits = errors.New("has lost precision, as long numbers do in a spreadsheet; use the file as it was first written")

// MaxTime bounds times and durations, so that their sums cannot overflow. As a Unix time it is in 2116.
const MaxTime = time.Duration(1<<62 - 1)

// ParseMicros reads a decimal number of microseconds that is within MaxTime, to the nearest nanosecond.
func ParseMicros(s string) (time.Duration, bool) {
	if d, ok := decimal.Microseconds([]byte(s)); ok && d.Abs() < MaxTime {
		return d, true
	}
	return 0, false
}
