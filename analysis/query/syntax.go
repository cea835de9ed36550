package query

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/rankbook/rankbook/internal/text"
)

// Error is a mistake in a query.
type Error struct {
	// Line and Column count from 1, in characters. They are 0 for a fault that shows only as the query runs.
	Line, Column int
	Message      string
}

func (e *Error) Error() string {
	if e.Line == 0 {
		return e.Message
	}
	return fmt.Sprintf("line %d, column %d of the query: %s", e.Line, e.Column, e.Message)
}

// statement is a query's text, and where each of its tokens begins and ends.
type statement struct {
	body   string // without a closing semicolon and what follows it
	tokens [][]int
}

// tokenPattern is as much of SQL as it takes to tell words from strings and comments.
var tokenPattern = regexp.MustCompile(`(?s)--[^\n]*|/\*.*?(?:\*/|\z)|(?:'[^']*'?)+|(?:"[^"]*"?)+|` + "(?:`[^`]*`)+" + `|\[[^\]]*\]|[\w$\x{80}-\x{10FFFF}]+|\S`)

// mostQueryBytes keeps the search for a mistake's place quick.
const mostQueryBytes = 1 << 20

// parse accepts one statement that only reads. The engine would refuse any other too, but could not say why.
func parse(sql string) (*statement, error) {
	if len(sql) > mostQueryBytes {
		return nil, &Error{Message: "the query is over 1 MiB long; pass lists as a table"}
	}
	s := &statement{body: sql}
	if at := strings.IndexByte(sql, 0); at >= 0 {
		return nil, s.errorAt(at, "the query holds a zero byte; save it as UTF-8")
	}
	ended := false
	for _, token := range tokenPattern.FindAllStringIndex(sql, -1) {
		switch word := sql[token[0]:token[1]]; {
		case strings.HasPrefix(word, "--") || strings.HasPrefix(word, "/*"):
		case word == ";":
			ended = len(s.tokens) > 0
		case ended:
			return nil, s.errorAt(token[0], "a query is one statement; name earlier ones with WITH")
		default:
			s.tokens = append(s.tokens, token)
		}
	}
	if len(s.tokens) == 0 {
		return nil, &Error{Message: "the query is empty"}
	}
	if first := strings.TrimPrefix(s.word(0), "\uFEFF"); first != "" && !slices.Contains([]string{"SELECT", "WITH", "VALUES"}, strings.ToUpper(first)) {
		return nil, s.errorAt(s.tokens[0][0], fmt.Sprintf("a query only reads, and begins with SELECT or WITH, not %s", text.Quoted([]string{first})))
	}
	s.body = sql[:s.tokens[len(s.tokens)-1][1]]
	return s, nil
}

func (s *statement) word(i int) string { return s.body[s.tokens[i][0]:s.tokens[i][1]] }

func (s *statement) errorAt(offset int, message string) *Error {
	before := s.body[:offset]
	line := before[strings.LastIndexByte(before, '\n')+1:]
	return &Error{1 + strings.Count(before, "\n"), 1 + utf8.RuneCountInString(line), text.Clean(message)}
}

// SQLite's messages.
const incomplete = "incomplete input"

var (
	aboutSyntax = regexp.MustCompile(`(?s)^near ".*": syntax error$|^unrecognized token`)
	aboutName   = regexp.MustCompile(`^(no such column|no such table|no such function|ambiguous column name|misuse of aggregate|misuse of window function|` +
		`misuse of aggregate function|wrong number of arguments to function|cannot join using column):? "?(.*?)(?:" - should this be.*| - column not.*|\(\))?$`)
)

func isRefusal(message string) bool {
	return strings.Contains(message, "not authorized") || strings.Contains(message, "authorization denied") || strings.Contains(message, "may not be modified")
}

// explain adds to SQLite's message the place of the mistake, which the driver does not pass on, and the nearest names.
func (r *run) explain(message string) *Error {
	fails := func(query string) bool {
		_, err := r.db.Check(query)
		return err != nil && err.Error() == message
	}
	m := aboutName.FindStringSubmatch(message)
	switch {
	case message == incomplete:
		return r.errorAt(len(r.body), "the query ends too early")
	case isRefusal(message):
		return r.errorAt(r.tokens[0][0], "a query only reads the tables; it cannot change them or reach a file")
	case aboutSyntax.MatchString(message):
		// The parser stops at the first token that cannot be right, so every longer start of the query fails alike.
		at, _ := slices.BinarySearchFunc(r.tokens, 0, func(token []int, _ int) int {
			if fails(r.body[:token[1]]) {
				return 1
			}
			return -1
		})
		return r.errorAt(r.tokens[min(at, len(r.tokens)-1)][0], message)
	case m == nil:
		return r.errorAt(r.tokens[0][0], message)
	}
	name := m[2][strings.LastIndexByte(m[2], '.')+1:]
	// A name may stand in several places. SQLite takes it in any letter case, but
	// quotes it as written: the place at fault is the one whose case changes the message.
	const mostTried = 50
	at, tried := r.tokens[0][0], 0
	for i, token := range r.tokens {
		word := r.word(i)
		if strings.Trim(word, "\"`[]") != name || tried == mostTried {
			continue
		}
		other := strings.ToUpper(word)
		if other == word {
			other = strings.ToLower(word)
		}
		changes := !fails(r.body[:token[0]] + other + r.body[token[1]:])
		if tried++; tried == 1 || changes {
			at = token[0]
		}
		if changes {
			break
		}
	}
	if strings.Contains(message, "single-quotes") {
		return r.errorAt(at, "no such column: "+name+" (text goes in single quotes)"+r.suggest(m[1], name))
	}
	return r.errorAt(at, message+r.suggest(m[1], name))
}

func (r *run) suggest(fault, name string) string {
	const most = 3
	var names []string
	switch fault {
	case "no such column", "cannot join using column":
		for _, t := range r.db.Tables {
			names = append(names, t.Names...)
		}
		if slices.Contains(names, name) {
			return "; " + r.holders(name)
		}
	case "ambiguous column name":
		return "; put its table's name before it"
	case "no such table":
		for _, s := range r.sources {
			names = append(names, s.Name)
		}
		if r.Job == nil && len(r.Jobs) == 0 {
			return "; no job is loaded"
		}
	}
	if len(names) == 0 {
		return ""
	}
	return "; the nearest are " + strings.Join(text.Nearest(name, names, most), ", ")
}

// holders says which of the query's tables have a column.
func (r *run) holders(column string) string {
	var tables []string
	for _, t := range r.db.Tables {
		if slices.Contains(t.Names, column) {
			tables = append(tables, t.Name)
		}
	}
	return "it is a column of " + strings.Join(tables, " and ") + ", but not of what is selected from here"
}
