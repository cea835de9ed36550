package cell

import (
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/scanner"
	"go/token"
	"slices"
	"strings"
)

// Cell is a parsed cell.
type Cell struct {
	Commands []Command

	name       string
	text       string // of the Go file that the cell was parsed as
	file       *ast.File
	lines      *token.File
	imports    []*ast.ImportSpec
	decls      []*decl
	run        *ast.FuncDecl // holds the statements
	statements []ast.Stmt
	quiet      bool
}

// decl is a type, a group of constants, a function or a method.
type decl struct {
	cell  *Cell
	node  ast.Decl
	names []string // what it adds to the notebook's scope; nothing, for a method
	key   string   // the first name, or Type.method
	owner string   // the type that it declares or is a method of

	// Set when it is compiled.
	imports map[string]string
	uses    map[string]*entry
	stores  []closure // when it is called
}

// group names what is compiled together: a type goes with its methods.
func (d *decl) group() string {
	if d.owner != "" {
		return d.owner
	}
	return d.key
}

func (d *decl) isMethod() bool { return len(d.names) == 0 && d.owner != "" }
func (d *decl) isType() bool   { return len(d.names) > 0 && d.owner != "" }
func (d *decl) text() string   { return d.cell.between(d.node.Pos(), d.node.End()) }

func (c *Cell) between(from, to token.Pos) string {
	return c.text[c.lines.Offset(from):c.lines.Offset(to)]
}

// Parse reads a cell. Its name, such as In[3], stands for its file in messages.
func (s *Scope) Parse(name, code string) (*Cell, error) { return parse(s.fset, name, s.asGo(code)) }

func parse(fset *token.FileSet, name, code string) (*Cell, error) {
	l := scan(name, code)
	if len(l.errors) > 0 {
		return nil, l.errors[:1]
	}
	if len(l.open) > 0 {
		x := l.open[len(l.open)-1]
		before := l.code[:x.offset]
		return nil, Errors{{name, 1 + strings.Count(before, "\n"), x.offset - strings.LastIndexByte(before, '\n'), fmt.Sprintf("this %s is never closed", x.tok)}}
	}
	if !l.endsStatement() {
		last := l.lexemes[len(l.lexemes)-1]
		before := l.code[:last.offset]
		return nil, Errors{{name, 1 + strings.Count(before, "\n"), last.offset - strings.LastIndexByte(before, '\n'), fmt.Sprintf("the cell ends too early, after %s", last.tok)}}
	}
	s := l.sections()
	c := &Cell{Commands: l.commands, name: name, quiet: s.quiet}
	c.text = fmt.Sprintf("package main\n//line %[1]s:1:1\n%[2]s\n//line %[1]s:1:1\n%[3]s\nfunc _() {\n//line %[1]s:1:1\n%[4]s\n}\n",
		name, s.imports, s.declarations, s.statements)
	var err error
	c.file, err = parser.ParseFile(fset, name, c.text, parser.ParseComments|parser.SkipObjectResolution)
	if list := (scanner.ErrorList{}); errors.As(err, &list) {
		// Later syntax errors mostly follow from the first in the text.
		first := slices.MinFunc(list, func(a, b *scanner.Error) int { return a.Pos.Offset - b.Pos.Offset })
		return nil, Errors{errorAt(first.Pos, first.Msg)}
	}
	last := len(c.file.Decls) - 1
	c.lines, c.imports = fset.File(c.file.Pos()), c.file.Imports
	if c.run, _ = c.file.Decls[last].(*ast.FuncDecl); c.run == nil || c.run.Body == nil {
		return nil, Errors{{name, 1, 1, "the cell ends inside a declaration"}}
	}
	for _, node := range c.file.Decls[:last] {
		if message := c.addDecl(node); message != "" {
			return nil, Errors{errorAt(fset.Position(node.Pos()), message)}
		}
	}
	c.statements = slices.DeleteFunc(slices.Clone(c.run.Body.List), func(s ast.Stmt) bool {
		_, empty := s.(*ast.EmptyStmt)
		return empty
	})
	// A whole program, pasted in, is meant to be run.
	if s.hasPackage && len(c.variables()) == len(c.statements) && slices.ContainsFunc(c.decls, func(d *decl) bool { return d.key == "main" }) &&
		!strings.HasSuffix(code, callMain) {
		return parse(fset, name, code+callMain)
	}
	return c, nil
}

const callMain = "\nmain()"

// variables returns the statements that declare variables.
func (c *Cell) variables() []ast.Stmt {
	return slices.DeleteFunc(slices.Clone(c.statements), func(s ast.Stmt) bool { return declared(s) == nil })
}

// addDecl returns what is wrong with the declaration, if anything is.
func (c *Cell) addDecl(node ast.Decl) string {
	switch node := node.(type) {
	case *ast.FuncDecl:
		name := node.Name.Name
		switch {
		case node.Body == nil:
			return "missing function body"
		case node.Recv == nil && name == "init":
			return "a notebook has no init; write its statements in the cell itself"
		case node.Recv == nil:
			c.decls = append(c.decls, &decl{cell: c, node: node, names: []string{name}, key: name})
		case receiverName(node) == "":
			return "a method needs one receiver, of a type declared in this notebook"
		default:
			c.decls = append(c.decls, &decl{cell: c, node: node, key: receiverName(node) + "." + name, owner: receiverName(node)})
		}
	case *ast.GenDecl:
		var constants []string
		for _, spec := range node.Specs {
			switch spec := spec.(type) {
			case *ast.TypeSpec:
				one := &ast.GenDecl{Doc: node.Doc, TokPos: spec.Pos(), Tok: token.TYPE, Specs: []ast.Spec{spec}}
				name := spec.Name.Name
				c.decls = append(c.decls, &decl{cell: c, node: one, names: []string{name}, key: name, owner: name})
			case *ast.ValueSpec:
				for _, name := range spec.Names {
					constants = append(constants, name.Name)
				}
			}
		}
		if len(constants) > 0 {
			c.decls = append(c.decls, &decl{cell: c, node: node, names: constants, key: strings.Join(constants, ",")})
		}
	}
	return ""
}

func receiverName(f *ast.FuncDecl) string {
	if len(f.Recv.List) != 1 {
		return ""
	}
	for t := f.Recv.List[0].Type; ; {
		switch x := ast.Unparen(t).(type) {
		case *ast.Ident:
			return x.Name
		case *ast.StarExpr:
			t = x.X
		case *ast.IndexExpr:
			t = x.X
		case *ast.IndexListExpr:
			t = x.X
		default:
			return ""
		}
	}
}

// declared returns the names on the left of := or in a var statement, but not _.
func declared(s ast.Stmt) []*ast.Ident {
	var names []*ast.Ident
	add := func(e ast.Expr) {
		if id, ok := e.(*ast.Ident); ok && id.Name != "_" {
			names = append(names, id)
		}
	}
	switch s := s.(type) {
	case *ast.AssignStmt:
		if s.Tok == token.DEFINE {
			for _, e := range s.Lhs {
				add(e)
			}
		}
	case *ast.DeclStmt:
		for _, spec := range valueSpecs(s) {
			for _, name := range spec.Names {
				add(name)
			}
		}
	}
	return names
}

func valueSpecs(s *ast.DeclStmt) []*ast.ValueSpec {
	var specs []*ast.ValueSpec
	if d, ok := s.Decl.(*ast.GenDecl); ok && d.Tok == token.VAR {
		for _, spec := range d.Specs {
			if spec, ok := spec.(*ast.ValueSpec); ok {
				specs = append(specs, spec)
			}
		}
	}
	return specs
}

// nested returns the statements with a new block opened wherever Go would refuse
// a variable as declared already. A cell may repeat itself as two cells may.
func nested(statements []ast.Stmt, end token.Pos) []ast.Stmt {
	seen := map[string]bool{}
	for i, s := range statements {
		names, old := declared(s), 0
		for _, id := range names {
			if seen[id.Name] {
				old++
			}
		}
		if _, isVar := s.(*ast.DeclStmt); old > 0 && (isVar || old == len(names)) {
			return append(statements[:i:i], &ast.BlockStmt{Lbrace: s.Pos(), List: nested(statements[i:], end), Rbrace: end})
		}
		for _, id := range names {
			seen[id.Name] = true
		}
	}
	return statements
}

// Settings returns the variables and constants that code declares. Code that
// does not parse declares none.
func Settings(code string) (names []string) {
	c, err := parse(token.NewFileSet(), "cell", code)
	if err != nil {
		return nil
	}
	for _, d := range c.decls {
		if group, ok := d.node.(*ast.GenDecl); ok && group.Tok == token.CONST {
			names = append(names, d.names...)
		}
	}
	for _, s := range c.statements {
		for _, id := range declared(s) {
			names = append(names, id.Name)
		}
	}
	return names
}

// Uses counts the times that code has the given identifier.
func Uses(code, name string) int {
	return len(slices.DeleteFunc(scan("cell", code).lexemes, func(x lexeme) bool { return x.tok != token.IDENT || x.lit != name }))
}
