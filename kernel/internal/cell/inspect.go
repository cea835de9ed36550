package cell

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/tools/go/types/typeutil"
)

// Help describes a name.
type Help struct {
	Declaration string // as Go
	Doc         string // its comment
	Members     string // the exported fields and the methods of its type, as Go
	Source      string // of a function
}

var providedDocs = map[string]string{
	"ctx":     "ctx is the running cell's context. An interrupt cancels it, and work that takes it shows its progress.",
	"Display": "Display shows a value at once, as the cell would show its last expression.",
}

// Inspect describes the name at a byte offset or, failing that, the function
// whose arguments the offset is in. It returns nil if there is neither.
func (s *Scope) Inspect(code string, offset int, importer Importer) *Help {
	if help := s.inspectWord(code, offset, importer); help != nil {
		return help
	}
	if offset > 0 && code[offset-1] == ')' {
		offset--
	}
	for _, x := range slices.Backward(scan("cell", code[:offset]).open) {
		// A command above the cursor would have moved the offsets; then there is no help.
		if x.tok == token.LPAREN && x.offset < len(code) && code[x.offset] == '(' {
			return s.inspectWord(code, x.offset, importer)
		}
	}
	return nil
}

func (s *Scope) inspectWord(code string, offset int, importer Importer) *Help {
	start, end := wordAt(code, offset)
	word := code[start:end]
	if !token.IsIdentifier(word) {
		return nil
	}
	at := s.analyse(code[:start], word, code[end:], importer)
	if at == nil {
		return nil
	}
	obj := at.info.ObjectOf(at.id)
	if name, ok := obj.(*types.PkgName); ok {
		return s.packageHelp(name.Imported())
	}
	if selector, ok := at.stack[len(at.stack)-1].(*ast.SelectorExpr); obj == nil && at.imports[word] != "" && (!ok || selector.Sel != at.id) {
		if imported, err := importer([]string{at.imports[word]}); err == nil {
			return s.packageHelp(imported[0])
		}
	}
	if obj == nil || obj.Type() == types.Typ[types.Invalid] && obj.Pkg() != nil {
		return nil
	}
	help := &Help{Declaration: describe(obj)}
	if e := at.entries[obj]; e != nil && e.code != "" {
		help.Doc = providedDocs[word]
	} else {
		help.Doc, help.Source = s.documentation(obj, at.cell)
	}
	switch obj := obj.(type) {
	case *types.TypeName:
		if _, ok := obj.Type().Underlying().(*types.Struct); ok {
			help.Declaration = "type " + types.TypeString(obj.Type(), packageName) + " struct"
		}
		help.Members = members(obj.Type())
	case *types.Var:
		help.Members = members(obj.Type())
		t := types.Unalias(obj.Type())
		if pointer, ok := t.(*types.Pointer); ok {
			t = pointer.Elem()
		}
		if named, ok := t.(*types.Named); ok && help.Doc == "" {
			help.Doc, _ = s.documentation(named.Obj(), at.cell)
		}
	}
	return help
}

func members(t types.Type) string {
	var lines []string
	for _, f := range fieldsOf(t) {
		if f.Exported() || inNotebook(f.Pkg()) {
			lines = append(lines, f.Name()+" "+types.TypeString(f.Type(), packageName))
		}
	}
	for _, selection := range typeutil.IntuitiveMethodSet(t, nil) {
		if m := selection.Obj(); m.Exported() || inNotebook(m.Pkg()) {
			lines = append(lines, m.Name()+match(m).Signature)
		}
	}
	return strings.Join(lines, "\n")
}

func (s *Scope) packageHelp(pkg *types.Package) *Help {
	help := &Help{Declaration: "package " + pkg.Name() + ` // import "` + pkg.Path() + `"`}
	dir := s.config.Dir(pkg.Path())
	entries, _ := os.ReadDir(dir) // no source, no comment
	for _, entry := range entries {
		if name := entry.Name(); strings.HasSuffix(name, ".go") && !strings.HasSuffix(name, "_test.go") {
			file, err := parser.ParseFile(token.NewFileSet(), filepath.Join(dir, name), nil, parser.PackageClauseOnly|parser.ParseComments)
			if err == nil && file.Name.Name == pkg.Name() && len(file.Doc.Text()) > len(help.Doc) {
				help.Doc = file.Doc.Text()
			}
		}
	}
	var lines []string
	for _, name := range pkg.Scope().Names() {
		switch obj := pkg.Scope().Lookup(name); {
		case !obj.Exported():
		case match(obj).Kind == "class":
			lines = append(lines, "type "+name)
		case match(obj).Kind == "function":
			lines = append(lines, "func "+name+match(obj).Signature)
		}
	}
	help.Members = strings.Join(lines, "\n")
	return help
}

// documentation returns an object's doc comment, and its source if it is a function.
func (s *Scope) documentation(obj types.Object, current *Cell) (doc, source string) {
	if inNotebook(obj.Pkg()) {
		cells := []*Cell{current}
		for _, d := range s.decls {
			cells = append(cells, d.cell)
		}
		for _, c := range cells {
			if c.file.FileStart <= obj.Pos() && obj.Pos() < c.file.FileEnd {
				return declaration(c.file, func(id *ast.Ident) bool { return id.Pos() == obj.Pos() }, c.between)
			}
		}
		return "", ""
	}
	// Compiled packages record the file and the line of what they declare.
	at := s.fset.Position(obj.Pos())
	name := filepath.Join(s.config.Dir("runtime"), "..", "builtin", "builtin.go")
	if obj.Pkg() != nil {
		name = filepath.Join(s.config.Dir(obj.Pkg().Path()), path.Base(at.Filename))
	}
	text, err := os.ReadFile(name)
	if err != nil {
		return "", ""
	}
	fset := token.NewFileSet()
	file, err := parser.ParseFile(fset, name, text, parser.ParseComments|parser.SkipObjectResolution)
	if err != nil {
		return "", ""
	}
	lines := fset.File(file.Pos())
	return declaration(file,
		func(id *ast.Ident) bool {
			return id.Name == obj.Name() && (obj.Pkg() == nil || lines.Line(id.Pos()) == at.Line)
		},
		func(from, to token.Pos) string { return string(text[lines.Offset(from):lines.Offset(to)]) })
}

func declaration(file *ast.File, is func(*ast.Ident) bool, between func(from, to token.Pos) string) (doc, source string) {
	found := false
	ast.PreorderStack(file, nil, func(n ast.Node, stack []ast.Node) bool {
		var names []*ast.Ident
		var comments []*ast.CommentGroup
		switch n := n.(type) {
		case *ast.FuncDecl:
			if names, comments = []*ast.Ident{n.Name}, []*ast.CommentGroup{n.Doc}; !found && is(n.Name) {
				source = between(n.Pos(), n.End())
			}
		case *ast.TypeSpec:
			names, comments = []*ast.Ident{n.Name}, []*ast.CommentGroup{n.Doc, n.Comment}
		case *ast.ValueSpec:
			names, comments = n.Names, []*ast.CommentGroup{n.Doc, n.Comment}
		case *ast.Field:
			names, comments = n.Names, []*ast.CommentGroup{n.Doc, n.Comment}
		}
		if !found && slices.ContainsFunc(names, is) {
			found = true
			if group, ok := stack[len(stack)-1].(*ast.GenDecl); ok {
				comments = append(comments, group.Doc)
			}
			for _, comment := range slices.Backward(comments) {
				if comment != nil {
					doc = comment.Text()
				}
			}
		}
		return !found
	})
	return doc, source
}

// Text returns the help as plain text. In detail, it includes a function's source.
func (h *Help) Text(detail bool) string {
	parts := []string{h.Declaration, strings.TrimSpace(h.Doc), h.Members}
	if detail {
		parts = append(parts, h.Source)
	}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "\n\n")
}
