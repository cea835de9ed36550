package cell

import (
	"go/ast"
	"go/token"
	"go/types"
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/tools/go/types/typeutil"
)

// Match is one way to complete a name.
type Match struct {
	Text      string
	Kind      string // in JupyterLab's words, for its icon
	Signature string
}

// cursorName stands for the word at the cursor while a cell is analysed.
const cursorName = "nb_cursor"

var (
	keywords = strings.Fields(`break case chan const continue default defer else fallthrough for func go goto if import
		interface map range return select struct switch type var`)
	commands = []string{"cd", "go111module", "help", "require", "tables", "who"}
)

func isWordRune(r rune) bool { return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) }

// wordAt returns the bounds of the identifier that touches a byte offset.
func wordAt(code string, offset int) (start, end int) {
	return len(strings.TrimRightFunc(code[:offset], isWordRune)), len(code) - len(strings.TrimLeftFunc(code[offset:], isWordRune))
}

// site is a cell that is being written, checked with a name at the cursor.
type site struct {
	*checked
	id    *ast.Ident
	stack []ast.Node // from the declaration down to the name's parent
}

// analyse checks before+word+after. Where that does not parse it drops the rest
// of the cell and closes what is open, as a half-written cell needs.
func (s *Scope) analyse(before, word, after string, importer Importer) *site {
	l := scan("cell", before+word)
	closing := make([]string, len(l.open))
	for i, x := range slices.Backward(l.open) {
		closing[len(l.open)-1-i] = closers[x.tok].String()
	}
	endings := []string{after}
	for i := range len(closing) + 1 {
		// The header of an if or a for needs its block, at whatever depth it is.
		endings = append(endings, strings.Join(closing[:i], "")+" {}"+strings.Join(closing[i:], ""))
	}
	endings = slices.Insert(endings, 1, strings.Join(closing, ""), ":"+strings.Join(closing, ""), "()"+strings.Join(closing, ""))
	line, column := 1+strings.Count(before, "\n"), len(before)-strings.LastIndexByte(before, '\n')
	for _, ending := range endings {
		c, err := parse(s.fset, "cell", before+word+ending)
		if err != nil {
			continue
		}
		k, err := s.check(c, importer)
		if err != nil {
			return nil
		}
		var found *site
		ast.PreorderStack(c.file, nil, func(n ast.Node, stack []ast.Node) bool {
			if id, ok := n.(*ast.Ident); ok && id.Name == word {
				if at := s.fset.Position(id.Pos()); at.Line == line && at.Column == column {
					found = &site{k, id, slices.Clone(stack)}
				}
			}
			return found == nil
		})
		return found
	}
	return nil
}

// Complete returns the names that could stand at a byte offset, and the offset
// of the text that they would replace.
func (s *Scope) Complete(code string, offset int, importer Importer) (matches []Match, start int) {
	start, end := wordAt(code, offset)
	prefix := code[start:offset]
	if first, _ := utf8.DecodeRuneInString(prefix); unicode.IsDigit(first) {
		return nil, start
	}
	if strings.TrimSpace(code[strings.LastIndexByte(code[:start], '\n')+1:start]) == "%" {
		matches = plainMatches(commands, "magic")
	} else if at := s.analyse(code[:start], cursorName, code[end:], importer); at != nil {
		matches = at.candidates()
	}
	matches = slices.DeleteFunc(matches, func(m Match) bool {
		return !strings.HasPrefix(m.Text, prefix) || strings.HasPrefix(m.Text, "nb_") || m.Text == "_"
	})
	slices.SortStableFunc(matches, func(a, b Match) int { return strings.Compare(a.Text, b.Text) })
	return slices.CompactFunc(matches, func(a, b Match) bool { return a.Text == b.Text }), start
}

func plainMatches(words []string, kind string) []Match {
	matches := make([]Match, len(words))
	for i, word := range words {
		matches[i] = Match{Text: word, Kind: kind}
	}
	return matches
}

// candidates lists the innermost meaning of a name first.
func (at *site) candidates() []Match {
	var matches []Match
	add := func(obj types.Object) {
		if obj.Exported() || obj.Pkg() == nil || inNotebook(obj.Pkg()) {
			matches = append(matches, match(obj))
		}
	}
	parent := at.stack[len(at.stack)-1]
	if selector, ok := parent.(*ast.SelectorExpr); ok && selector.Sel == at.id {
		for _, obj := range at.members(selector.X) {
			add(obj)
		}
		return matches
	}
	if pair, ok := parent.(*ast.KeyValueExpr); ok && pair.Key == at.id {
		parent = at.stack[len(at.stack)-2]
	}
	if literal, ok := parent.(*ast.CompositeLit); ok && literal.Type != at.id && at.info.TypeOf(literal) != nil {
		for _, f := range fieldsOf(at.info.TypeOf(literal)) {
			add(f)
		}
	}
	var scopes []*types.Scope
	for n, scope := range at.info.Scopes {
		if _, isFile := n.(*ast.File); !isFile && scope.Contains(at.id.Pos()) {
			scopes = append(scopes, scope)
		}
	}
	slices.SortFunc(scopes, func(a, b *types.Scope) int { return int(b.Pos() - a.Pos()) })
	for _, scope := range append(scopes, at.pkg.Scope(), types.Universe) {
		for _, name := range scope.Names() {
			if obj := scope.Lookup(name); !slices.Contains(scopes, scope) || obj.Pos() < at.id.Pos() {
				add(obj)
			}
		}
	}
	packages := slices.DeleteFunc(slices.Collect(maps.Keys(at.imports)), func(name string) bool { return name[0] == '.' })
	return slices.Concat(matches, plainMatches(packages, "module"), plainMatches(keywords, "keyword"))
}

func (at *site) members(x ast.Expr) []types.Object {
	var members []types.Object
	if id, ok := x.(*ast.Ident); ok {
		if name, ok := at.info.Uses[id].(*types.PkgName); ok {
			for _, member := range name.Imported().Scope().Names() {
				members = append(members, name.Imported().Scope().Lookup(member))
			}
			return members
		}
	}
	t := at.info.TypeOf(x)
	if t == nil {
		return nil
	}
	for _, f := range fieldsOf(t) {
		members = append(members, f)
	}
	for _, selection := range typeutil.IntuitiveMethodSet(t, nil) {
		members = append(members, selection.Obj())
	}
	return members
}

func match(obj types.Object) Match {
	m := Match{Text: obj.Name(), Kind: "instance"}
	switch obj := obj.(type) {
	case *types.TypeName:
		return Match{Text: obj.Name(), Kind: "class"}
	case *types.Builtin:
		return Match{Text: obj.Name(), Kind: "function"}
	case *types.Func:
		m.Kind = "function"
	case *types.Var:
		if obj.IsField() {
			m.Kind = "property"
		}
	}
	m.Signature = strings.TrimPrefix(types.TypeString(obj.Type(), packageName), token.FUNC.String())
	return m
}

// PathBefore returns what may be the start of a file's path at the end of code:
// the contents of a string still open, or the last word of a command.
func PathBefore(code string) (string, bool) {
	line := strings.TrimLeft(code[strings.LastIndexByte(code, '\n')+1:], " \t")
	if strings.HasPrefix(line, "$") || strings.HasPrefix(line, "%cd ") {
		return line[strings.LastIndexAny(line, " $")+1:], true
	}
	// A quote more would close an open string, and makes an error of anything else.
	l := scan("cell", line+`"`)
	if n := len(l.lexemes); n > 1 && l.lexemes[n-2].tok == token.STRING && len(l.lexemes[n-2].lit) > 1 && l.lexemes[n-2].lit[0] == '"' {
		text := l.lexemes[n-2].lit
		return text[1 : len(text)-1], true
	}
	return "", false
}
