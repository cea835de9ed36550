package cell

import (
	"errors"
	"fmt"
	"go/scanner"
	"go/token"
	"strconv"
	"strings"
)

// Error is a fault at a place in a cell. Line and Column count from 1, and are 0
// where they are not known.
type Error struct {
	Cell         string
	Line, Column int
	Message      string
}

// Errors is why a cell does not compile.
type Errors []Error

func (e Errors) Error() string {
	lines := make([]string, len(e))
	for i, fault := range e {
		lines[i] = fmt.Sprintf("%s:%d:%d: %s", fault.Cell, fault.Line, fault.Column, fault.Message)
	}
	return strings.Join(lines, "\n")
}

func errorAt(at token.Position, message string) Error {
	return Error{at.Filename, at.Line, at.Column, message}
}

// Command is a line such as "%help" that the kernel carries out before the cell
// is compiled. Shell commands and %cd are statements, and run in their turn.
type Command struct{ Name, Argument string }

type lexeme struct {
	tok    token.Token
	offset int
	lit    string
	depth  int // of brackets around it
}

// layout is a cell's text, scanned.
type layout struct {
	code     string // with commands replaced, line for line
	commands []Command
	lexemes  []lexeme
	open     []lexeme // brackets left open
	errors   Errors
	cut      bool // it ends inside a raw string or a comment
}

var closers = map[token.Token]token.Token{token.LPAREN: token.RPAREN, token.LBRACK: token.RBRACK, token.LBRACE: token.RBRACE}

// scan reads the code's tokens. A command is not Go, and may hold a stray quote,
// so scanning starts afresh after each.
func scan(name, code string) *layout {
	l := &layout{code: strings.ReplaceAll(strings.ReplaceAll(code, "\r\n", "\n"), "\r", " ")}
	for from := 0; from >= 0; {
		from = l.scanFrom(name, from)
	}
	return l
}

// scanFrom returns the offset of the first command, having replaced it, or -1 at the end.
func (l *layout) scanFrom(name string, from int) int {
	fail := func(offset int, message string) {
		before := l.code[:offset]
		l.errors = append(l.errors, Error{name, 1 + strings.Count(before, "\n"), offset - strings.LastIndexByte(before, '\n'), message})
	}
	var s scanner.Scanner
	file := token.NewFileSet().AddFile(name, -1, len(l.code)-from)
	s.Init(file, []byte(l.code[from:]), func(at token.Position, message string) {
		if message == "raw string literal not terminated" || message == "comment not terminated" {
			l.cut = true
		}
		if !strings.HasSuffix(message, "'$'") {
			fail(from+at.Offset, message)
		}
	}, 0)
	for {
		pos, tok, lit := s.Scan()
		x := lexeme{tok, from + file.Offset(pos), lit, len(l.open)}
		switch {
		case tok == token.EOF:
			return -1
		case (tok == token.REM || lit == "$") && l.beginsCommand(x.offset):
			line, _, _ := strings.Cut(l.code[x.offset:], "\n")
			statement, err := l.command(line)
			if err != nil {
				fail(x.offset, err.Error())
			}
			l.code = l.code[:x.offset] + statement + l.code[x.offset+len(line):]
			return x.offset
		case tok == token.ILLEGAL && lit == "$":
			fail(x.offset, "a shell command must be on a line of its own, outside any brackets")
		case closers[tok] != 0:
			l.open = append(l.open, x)
		case tok == token.RPAREN || tok == token.RBRACK || tok == token.RBRACE:
			if x.depth == 0 || closers[l.open[x.depth-1].tok] != tok {
				fail(x.offset, "unexpected "+tok.String())
				return -1
			}
			x.depth--
			l.open = l.open[:x.depth]
		}
		l.lexemes = append(l.lexemes, x)
	}
}

func (l *layout) beginsCommand(offset int) bool {
	indent := l.code[strings.LastIndexByte(l.code[:offset], '\n')+1 : offset]
	return len(l.open) == 0 && l.endsStatement() && strings.TrimSpace(indent) == ""
}

func (l *layout) endsStatement() bool {
	return len(l.lexemes) == 0 || l.lexemes[len(l.lexemes)-1].tok == token.SEMICOLON
}

// command returns the statement that stands for a command, if any does.
func (l *layout) command(line string) (string, error) {
	call := func(function, argument string) string {
		return fmt.Sprintf("if nb_err := %s(%q); nb_err != nil { return nb_err }", function, argument)
	}
	if line[0] == '$' {
		return call("nb_shell", strings.TrimSpace(line[1:])), nil
	}
	name, argument, _ := strings.Cut(strings.TrimSpace(strings.ReplaceAll(line[1:], "\t", " ")), " ")
	argument = strings.TrimSpace(argument)
	switch name {
	case "cd":
		if unquoted, err := strconv.Unquote(argument); err == nil {
			argument = unquoted
		}
		return call("nb_cd", argument), nil
	case "tables":
		return fmt.Sprintf("Display(nb_tables(%q));", argument), nil
	case "sql", "%sql":
		return "", errors.New("a query is a cell of its own, whose first line is %%sql")
	case "go111module":
		return "", nil
	case "help", "require", "who":
		l.commands = append(l.commands, Command{name, argument})
		return "", nil
	}
	return "", fmt.Errorf("unknown command %%%s; %%help lists them", name)
}

// sections is a cell's text three times over, each with the other two's parts
// blanked, so that everything stays at its line and column.
type sections struct {
	imports, declarations, statements []byte
	hasPackage                        bool
	quiet                             bool // it ends in a semicolon, which hides the last value
}

func (l *layout) sections() sections {
	blank := func(text []byte) []byte {
		for i, c := range text {
			if c != '\n' {
				text[i] = ' '
			}
		}
		return text
	}
	s := sections{imports: blank([]byte(l.code)), declarations: blank([]byte(l.code)), statements: []byte(l.code)}
	from, first := 0, 0
	take := func(item []lexeme, to int) {
		switch {
		case item[0].tok == token.PACKAGE:
			s.hasPackage = true
		case item[0].tok == token.IMPORT:
			copy(s.imports[from:], l.code[from:to])
		case item[0].tok == token.TYPE || item[0].tok == token.CONST || declaresFunction(item):
			copy(s.declarations[from:], l.code[from:to])
		default:
			return
		}
		blank(s.statements[from:to])
	}
	for i, x := range l.lexemes {
		if x.tok == token.SEMICOLON && x.depth == 0 {
			to := min(x.offset+1, len(l.code))
			take(l.lexemes[first:i+1], to)
			from, first, s.quiet = to, i+1, x.lit == ";"
		}
	}
	if first < len(l.lexemes) {
		take(l.lexemes[first:], len(l.code))
	}
	return s
}

// declaresFunction tells "func f(" and "func (t T) m(" from a function literal.
func declaresFunction(item []lexeme) bool {
	var outer []token.Token
	for _, x := range item {
		if x.depth == 0 {
			outer = append(outer, x.tok)
		}
	}
	outer = append(outer, make([]token.Token, 5)...)
	return outer[0] == token.FUNC &&
		(outer[1] == token.IDENT || outer[1] == token.LPAREN && outer[3] == token.IDENT && outer[4] == token.LPAREN)
}

// Completeness says whether code is "complete", "incomplete" or "invalid" as
// far as its syntax goes, and how to indent the next line of incomplete code.
func Completeness(code string) (status, indent string) {
	l := scan("cell", code)
	switch {
	case IsSQL(code):
		return "complete", ""
	case l.cut:
		return "incomplete", ""
	case len(l.errors) > 0:
		return "invalid", ""
	case len(l.open) > 0 || !l.endsStatement():
		return "incomplete", strings.Repeat("\t", len(l.open))
	}
	if _, err := parse(token.NewFileSet(), "cell", code); err != nil {
		return "invalid", ""
	}
	return "complete", ""
}
