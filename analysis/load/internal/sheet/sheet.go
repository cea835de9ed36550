// Package sheet reads CSV, including CSV that has passed through a
// spreadsheet: another separator, decimal commas, grouped digits, a title above
// the header, another letter case or order of columns, and empty rows. Where a
// number is ambiguous it says so and does not guess.
//
// A Reader is used like a bufio.Scanner.
package sheet

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/width"

	"github.com/rankbook/rankbook/internal/text"
)

const (
	// MaxRow is the limit on the bytes in one row.
	MaxRow = 1 << 20
	// maxTitle is how many lines may stand above the header.
	maxTitle = 50
	// sampleSize is how much is looked at to find the header and the decimal mark.
	sampleSize = 256 << 10
)

// Column is a column's place in a row, or Absent.
type Column int

// Absent stands for a column that the file does not have. Its cells are empty.
const Absent Column = -1

// Reader reads the rows below a header.
type Reader struct {
	// Title holds the lines above the header.
	Title []string
	// AnyTimer says that the times may come from a coarse timer, so that starts
	// which are all round to 10 µs earn a warning and are not refused.
	AnyTimer bool

	source    *lines
	csv       *csv.Reader
	separator rune
	header    []string
	keys      []string
	sample    []byte // the first rows
	row       []string
	line      int
	numbers   []Column
	evidence  map[Column]evidence
	err       error

	cutShort   bool
	setAside   int
	firstAside string
	rows       int

	fineStarts, roundStarts int
	firstRound              error
}

// key reduces a column's name to what survives retyping: "Start Time(µs)" is "starttimeus".
func key(name string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == 'µ' || r == 'μ':
			return 'u'
		case unicode.IsLetter(r) || unicode.IsDigit(r):
			return unicode.ToLower(r)
		}
		return -1
	}, width.Fold.String(name))
}

type header struct {
	separator rune
	names     []string
	title     []string
	end       int      // where the rows begin
	missing   []string // of the required columns
}

// findHeader returns the line that has most of the required columns.
func findHeader(sample []byte, required []string, mostTitle int) header {
	best := header{missing: required}
	var title []string
	for start := 0; start < len(sample) && len(title) <= mostTitle; {
		line, _, _ := bytes.Cut(sample[start:], []byte("\n"))
		start = min(len(sample), start+len(line)+1)
		for _, separator := range ",;\t|" {
			if !bytes.ContainsRune(line, separator) || len(line) > 16<<10 {
				continue
			}
			names, _ := newCSV(bytes.NewReader(line), separator).Read() // what is not CSV has no columns
			keys := keysOf(names)
			missing := slices.DeleteFunc(slices.Clone(required), func(name string) bool { return slices.Contains(keys, key(name)) })
			if len(missing) < len(best.missing) {
				best = header{separator, names, title, start, missing}
			}
		}
		if len(best.missing) == 0 {
			break
		}
		title = append(title, string(line))
	}
	return best
}

func keysOf(names []string) []string {
	keys := make([]string, len(names))
	for i, name := range names {
		keys[i] = key(name)
	}
	return keys
}

func newCSV(r io.Reader, separator rune) *csv.Reader {
	c := csv.NewReader(r)
	c.Comma, c.LazyQuotes, c.FieldsPerRecord, c.ReuseRecord = separator, true, -1, true
	c.TrimLeadingSpace = separator != '\t'
	return c
}

// Missing returns those of the named columns that the text beginning with head lacks.
func Missing(head []byte, columns ...string) []string {
	head = head[:min(len(head), 32<<10)]
	if bytes.IndexByte(head[:min(len(head), 64)], 0) >= 0 {
		return columns // it is not text
	}
	head, _ = io.ReadAll(&lines{r: bytes.NewReader(head)})
	return findHeader(head, columns, maxTitle).missing
}

// HeaderTooLow returns an error if the text beginning with head has the columns, but below more lines than are allowed.
func HeaderTooLow(head []byte, columns ...string) error {
	const furthest = 2000 // lines; every file of no known format is searched so far
	if bytes.IndexByte(head[:min(len(head), 64)], 0) >= 0 {
		return nil
	}
	head, _ = io.ReadAll(&lines{r: bytes.NewReader(head)})
	if letters := key(string(head)); slices.ContainsFunc(columns, func(name string) bool { return !strings.Contains(letters, key(name)) }) {
		return nil
	}
	if h := findHeader(head, columns, furthest); len(h.missing) == 0 && len(h.title) > maxTitle {
		return fmt.Errorf("it has %d lines above its header, and the limit is %d; remove them", len(h.title), maxTitle)
	}
	return nil
}

// New finds the header, which must have the required columns.
func New(r io.Reader, required ...string) (*Reader, error) {
	source := &lines{r: r}
	buffered := bufio.NewReaderSize(source, sampleSize)
	sample, _ := buffered.Peek(sampleSize) // source keeps the error
	h := findHeader(sample, required, maxTitle)
	switch {
	case len(h.missing) == 0:
	case source.err != nil && !errors.Is(source.err, io.EOF):
		return nil, source.err
	case len(bytes.TrimSpace(sample)) == 0:
		return nil, errors.New("it is empty; copy or export it again")
	default:
		return nil, cmp.Or(HeaderTooLow(sample, required...),
			fmt.Errorf("it has no column %s; its header must name %s", strings.Join(h.missing, " or "), strings.Join(required, ", ")))
	}
	s := &Reader{Title: h.title, source: source, separator: h.separator, header: h.names, keys: keysOf(h.names), evidence: map[Column]evidence{}}
	s.sample = slices.Clone(sample[h.end:max(h.end, bytes.LastIndexByte(sample, '\n'))])
	if len(sample) < sampleSize {
		s.sample = slices.Clone(sample[h.end:])
	}
	_, _ = buffered.Discard(h.end) // it was peeked at
	s.csv = newCSV(buffered, h.separator)
	return s, nil
}

// Column returns the first of the named columns that the file has.
func (s *Reader) Column(names ...string) Column {
	for _, name := range names {
		k := key(name)
		if i := slices.Index(s.keys, k); i >= 0 {
			if slices.Contains(s.keys[i+1:], k) && s.err == nil {
				s.err = fmt.Errorf("it has two columns named %s; remove one", name)
			}
			return Column(i)
		}
	}
	return Absent
}

// Next moves to the next row that holds anything. After the last, see Err.
func (s *Reader) Next() bool {
	for s.err == nil {
		s.source.sinceRow = 0
		row, err := s.csv.Read()
		if errors.Is(err, io.EOF) {
			return false
		}
		if errors.Is(err, io.ErrUnexpectedEOF) {
			s.cutShort = true
			return false
		}
		if err != nil {
			s.err = err
			return false
		}
		s.row = row
		s.line, _ = s.csv.FieldPos(0)
		s.line += len(s.Title) + 1
		filled := len(row)
		for filled > 0 && strings.TrimSpace(row[filled-1]) == "" {
			filled--
		}
		switch {
		case filled == 0 || strings.HasPrefix(row[0], "#") && filled == 1 || s.isHeader():
		case filled > len(s.header):
			s.Fail(fmt.Errorf("it has %d cells and the header %d; put quotes round cells that hold %q", filled, len(s.header), s.separator))
		case len(row) < len(s.header) && s.atRaggedEnd():
			s.cutShort = true
		case s.spansLines() && slices.ContainsFunc(row, s.holdsRows):
			s.Fail(errors.New("a quote is never closed, and swallows the rows below; close or remove it"))
		case s.rows <= 1 && s.contradictsUnits():
		default:
			s.rows++
			return true
		}
	}
	return false
}

// spansLines tells whether any cell of the row holds an end of line.
func (s *Reader) spansLines() bool {
	last := len(s.row) - 1
	first, _ := s.csv.FieldPos(0)
	final, _ := s.csv.FieldPos(last)
	return first != final || strings.Contains(s.row[last], "\n")
}

// holdsRows tells whether a cell has swallowed the lines below it.
func (s *Reader) holdsRows(cell string) bool {
	_, below, several := strings.Cut(cell, "\n")
	return several && strings.Count(below, string(s.separator)) >= len(s.header)/2
}

// atRaggedEnd tells whether the row is the last, and has no end of line.
func (s *Reader) atRaggedEnd() bool {
	return s.source.err != nil && s.source.last != '\n' && s.line == s.source.count+1
}

// isHeader spots the header over again, as in files that were joined.
func (s *Reader) isHeader() bool {
	last := min(len(s.row), len(s.header)) - 1
	return last > 0 && s.row[last] == s.header[last] && slices.Equal(keysOf(s.row), s.keys)
}

// Text returns a cell without the spaces around it. "N/A" is empty. The string
// shares memory with its row: clone one that is kept.
func (s *Reader) Text(c Column) string {
	return cellOf(s.row, c)
}

func cellOf(row []string, c Column) string {
	if c == Absent || int(c) >= len(row) {
		return ""
	}
	cell := strings.TrimSpace(row[c])
	if strings.HasPrefix(cell, `="`) { // how a spreadsheet is told to keep a cell as text
		cell = strings.TrimSpace(strings.Trim(cell[1:], `"`))
	}
	if strings.EqualFold(cell, "N/A") || cell == "#N/A" {
		return ""
	}
	return cell
}

// Fail ends the reading because of the current row.
func (s *Reader) Fail(err error) {
	if s.err == nil {
		s.err = fmt.Errorf("line %d: %w", s.line, err)
	}
}

// SetAside notes that the current row cannot be used. Nothing is lost with a
// row that has no digits, such as one of units, or with a row of totals.
func (s *Reader) SetAside(why error) {
	if !slices.ContainsFunc(s.row, func(cell string) bool { return strings.ContainsFunc(cell, unicode.IsDigit) }) || s.IsTotal() {
		s.rows--
		return
	}
	if s.setAside++; s.setAside == 1 {
		s.firstAside = fmt.Sprintf("line %d: %v", s.line, why)
	}
}

// IsTotal tells whether the current row's first word is one that heads a row of totals.
func (s *Reader) IsTotal() bool {
	first := s.row[slices.IndexFunc(s.row, func(cell string) bool { return strings.TrimSpace(cell) != "" })]
	return slices.Contains([]string{"total", "totals", "grandtotal", "subtotal", "sum", "summe", "gesamt", "合计", "总计", "汇总"}, key(first))
}

// Err returns what ended the reading early, or made every row useless.
func (s *Reader) Err() error {
	if s.err == nil && s.coarseStarts() && !s.AnyTimer {
		return s.firstRound
	}
	if s.err == nil && s.setAside > 0 && s.setAside >= s.rows {
		return fmt.Errorf("no row can be used; %s", s.firstAside)
	}
	return s.err
}

func (s *Reader) coarseStarts() bool { return s.roundStarts >= 5 && s.fineStarts == 0 }

// Warnings tells what was lost in reading the named file.
func (s *Reader) Warnings(name string) []string {
	var warnings []string
	if s.cutShort {
		warnings = append(warnings, fmt.Sprintf("%s is cut short after %s, and the rest is lost; copy it again", name, text.Plural(s.rows, "row")))
	}
	if s.coarseStarts() {
		warnings = append(warnings, name+": every start is a multiple of 10 µs, so shorter gaps and overlaps mean nothing; "+
			"if its timer is finer, a spreadsheet has cut the last digit, so use the file as it was first written")
	}
	if s.setAside > 0 {
		warnings = append(warnings, fmt.Sprintf("%s: %s of %s set aside, first %s", name, text.Integer(int64(s.setAside)), text.Plural(s.rows, "row"), s.firstAside))
	}
	return warnings
}

// lines ends every line with a line feed, counts them, and enforces MaxRow.
type lines struct {
	r        io.Reader
	err      error
	last     byte // the last byte given out
	afterCR  bool
	count    int
	sinceRow int
}

func (l *lines) Read(p []byte) (int, error) {
	if l.err == nil && l.sinceRow > MaxRow+sampleSize {
		l.err = fmt.Errorf("a row is longer than the limit of %d MiB; look for a quote that is never closed", MaxRow>>20)
	}
	if l.err != nil {
		return 0, l.err
	}
	n, err := l.r.Read(p)
	l.sinceRow += n
	if l.afterCR || bytes.IndexByte(p[:n], '\r') >= 0 {
		kept := p[:0]
		for _, c := range p[:n] {
			switch {
			case c == '\r':
				kept = append(kept, '\n')
			case c != '\n' || !l.afterCR:
				kept = append(kept, c)
			}
			l.afterCR = c == '\r'
		}
		n = len(kept)
	}
	if n > 0 {
		l.last = p[n-1]
		l.count += bytes.Count(p[:n], []byte("\n"))
	}
	l.err = err
	return n, err
}
