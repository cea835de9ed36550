package cell

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/types/typeutil"
)

// Package is a Go package of one generated file.
type Package struct {
	Path    string
	Source  []byte
	Imports []string // the libraries that it imports; not other cells
}

// Program is a cell ready to be built and run.
type Program struct {
	// Packages are to be compiled in order, and the last linked as a plugin.
	// There are none if the cell only imports, or repeats itself.
	Packages []Package
	// Notes tell the user about earlier declarations that could not follow a change.
	Notes []string

	checked  *checked
	library  *output
	structs  []hoisted // declared by this cell
	linksSQL bool
	err      error
}

// Compile checks and rewrites a cell. Faults in the cell are returned as [Errors].
func (s *Scope) Compile(c *Cell, importer Importer) (*Program, error) {
	k, err := s.check(c, importer)
	if err != nil {
		return nil, err
	}
	if err := k.failure(); err != nil {
		return nil, err
	}
	k.closures = k.closuresAfter()
	p := &Program{Notes: append(k.notes(), k.staleNotes()...), checked: k}
	if len(k.decls)+len(c.statements)+len(k.blank) == 0 {
		return p, nil
	}
	n := s.next()
	p.library = p.newOutput(fmt.Sprintf("%slibrary%d", generatedPrefix, n))
	plugin := p.newOutput(fmt.Sprintf("%scell%d", generatedPrefix, n))
	s.libraries[k.pkg] = p.library.path

	for _, d := range k.decls {
		p.library.prepare(d.node)
	}
	plugin.cell = c
	for _, statement := range c.statements {
		plugin.prepare(statement)
		plugin.keepIfInterrupted(statement)
	}
	for _, d := range k.decls {
		p.library.writeDecl(d)
	}
	plugin.writeStatements()
	if p.library.body.Len() > 0 {
		p.Packages = append(p.Packages, p.library.finish(nil))
	}
	if p.linksSQL = plugin.queries && !s.sqlLinked; p.linksSQL {
		k.blank = append(k.blank, s.config.SQL)
	}
	p.Packages = append(p.Packages, plugin.finish(k.blank))
	return p, p.err
}

// Commit adds the cell's names to the scope, once the worker has loaded it.
// Of its variables it adds those that the worker says it reached.
func (p *Program) Commit(reached int) {
	k, s := p.checked, p.checked.scope
	s.imports, s.sqlLinked = k.imports, s.sqlLinked || p.linksSQL
	k.commitClosures()
	// A function whose turn did not come has kept its old form.
	k.decls = slices.DeleteFunc(k.decls, func(d *decl) bool {
		late := k.awaits(d) >= reached
		if late {
			delete(k.declared, d.key)
		}
		return late
	})
	s.structs = append(s.structs, p.structs...)
	for name := range k.explicit {
		if e := s.names[name]; e != nil && e.code == "" {
			delete(s.names, name)
		}
	}
	for name, e := range k.declared {
		s.names[name] = e
	}
	for _, v := range k.variables {
		if v.statement < reached {
			s.names[v.obj.Name()] = v.entry
		} else {
			s.unreached[v.entry] = true
		}
	}
	// What does not compile with a variable's latest form is not tried again in every cell.
	for d := range k.behind {
		for name, used := range d.uses {
			if s.names[name] != nil {
				delete(s.unreached, used)
			}
		}
	}
	repeated := func(d *decl) bool { return d.owner != "" && !k.renew[d.owner] }
	s.decls = slices.DeleteFunc(slices.Clone(s.decls), func(d *decl) bool {
		if d.owner != "" && s.names[d.owner] != nil {
			if _, stillType := s.names[d.owner].obj.(*types.TypeName); !stillType {
				return true
			}
		}
		return k.replaced(d) && !repeated(d) || d.isMethod() && k.behind[d] != ""
	})
	for _, d := range k.decls {
		if d.cell == k.cell {
			d.imports = k.imports
			s.decls = append(s.decls, d)
		}
		d.uses = k.usesOf(d.node)
	}
}

func (p *Program) fail(at token.Pos, format string, args ...any) {
	if p.err == nil {
		p.err = Errors{errorAt(p.checked.scope.fset.Position(at), fmt.Sprintf(format, args...))}
	}
}

func (o *output) writeDecl(d *decl) {
	o.cell, o.function = d.cell, nil
	var text string
	switch node := d.node.(type) {
	case *ast.FuncDecl:
		o.function = o.info.Defs[node.Name]
		text = o.text(node)
	case *ast.GenDecl:
		if text = o.text(node); d.isType() {
			text = "type " + text
		}
	}
	fmt.Fprintf(&o.body, "%s%s\n", o.directive(d.node.Pos()), text)
	if e := o.declared[d.key]; d.isType() && e != nil && !e.obj.Exported() {
		declared, passed := o.speller().parameters(typeParams(e.obj.Type()))
		fmt.Fprintf(&o.body, "type %s%s = %s%s\n", exported(d.key), declared, d.key, passed)
	}
}

func (o *output) writeStatements() {
	o.cell = o.checked.cell
	var lines []string
	setFunctions := func(after int) {
		for _, d := range o.decls {
			if e := o.declared[d.key]; e != nil && e.slot != 0 && o.awaits(d) == after {
				o.at = d.node.Pos()
				lines = append(lines, fmt.Sprintf("*%s = %s", o.slot(e), o.qualified(e.obj)))
			}
		}
	}
	setFunctions(-1)
	for i, s := range o.cell.statements {
		o.at = s.Pos()
		lines = append(lines, o.directive(s.Pos())+o.statement(s, i == len(o.cell.statements)-1))
		if declared(s) != nil {
			setFunctions(i)
			lines = append(lines, fmt.Sprintf("nb_rt.Host.Reached(%d)", i+1))
		}
		for _, e := range o.uncheckedErrors(s, o.cell.statements[i+1:]) {
			lines = append(lines, fmt.Sprintf("nb_rt.Host.Unchecked(%q, *%s)", e.obj.Name(), o.slot(e)))
		}
	}
	fmt.Fprintf(&o.body, "func init() { nb_rt.Host.Start(nb_run) }\nfunc nb_run() (nb_err error) {\n%s\nreturn\n}\n", strings.Join(lines, "\n"))
}

// statement rewrites one of the cell's own statements, in which a declaration
// becomes an assignment to a slot.
func (o *output) statement(s ast.Stmt, last bool) string {
	switch s := s.(type) {
	case *ast.AssignStmt:
		if s.Tok == token.DEFINE {
			return o.span(s.Pos(), s.TokPos, nodes(s.Lhs)) + " =" + o.span(s.TokPos+2, s.End(), nodes(s.Rhs))
		}
	case *ast.DeclStmt:
		var lines []string
		for _, spec := range valueSpecs(s) {
			if n := len(spec.Values); n > 0 {
				lines = append(lines, o.directive(spec.Pos())+o.span(spec.Pos(), spec.Names[len(spec.Names)-1].End(), nodes(spec.Names))+
					" = "+o.directive(spec.Values[0].Pos())+o.span(spec.Values[0].Pos(), spec.End(), nodes(spec.Values)))
				if n == 1 && o.info.Types[spec.Values[0]].IsNil() && spec.Names[0].Name == "_" {
					lines = lines[:len(lines)-1] // _ = nil has no type
				}
				continue
			}
			for _, name := range spec.Names {
				if e := o.entries[o.info.Defs[name]]; e != nil {
					lines = append(lines, "nb_rt.Zero("+o.slot(e)+")")
				}
			}
		}
		return strings.Join(lines, "\n")
	case *ast.ExprStmt:
		return o.expression(s.X, last && !o.cell.quiet)
	}
	return o.text(s)
}

// expression rewrites an expression that stands alone, and shows the last.
func (o *output) expression(e ast.Expr, show bool) string {
	value, text := o.info.Types[e], o.text(e)
	results, isTuple := value.Type.(*types.Tuple)
	if value.IsVoid() || isTuple && results.Len() == 0 {
		return text
	}
	last := value.Type
	if isTuple {
		last = results.At(results.Len() - 1).Type()
	}
	call, isCall := ast.Unparen(e).(*ast.CallExpr)
	name := ""
	if isCall {
		if f, ok := typeutil.Callee(o.info, call).(*types.Func); ok {
			name = f.FullName()
		}
	}
	// Nobody prints in order to learn how many bytes that took.
	prints := strings.HasPrefix(name, "fmt.Print") || strings.HasPrefix(name, "fmt.Fprint") || strings.HasPrefix(name, "(*os.File).Write")
	makesError := name == "fmt.Errorf" || strings.HasPrefix(name, "errors.")
	switch {
	case show && !prints && isCall && !makesError && types.Identical(last, errorType):
		return "return nb_rt.ShowOrFail(" + text + ")"
	case show && !prints:
		return "nb_rt.Show(" + text + ")"
	case isTuple:
		return text
	case value.IsNil():
		return ""
	}
	return "_ = " + text
}

// uncheckedErrors returns the error variables that s sets from a call and that
// nothing later in the cell reads. Go would refuse those as unused; a notebook
// allows them, and would otherwise fail a cell later for no visible reason.
func (o *output) uncheckedErrors(s ast.Stmt, later []ast.Stmt) []*entry {
	assign, ok := s.(*ast.AssignStmt)
	if !ok || len(assign.Lhs) < 2 {
		return nil
	}
	var found []*entry
	for _, e := range o.assigned(assign) {
		if e.slot != 0 && types.Identical(e.obj.Type(), errorType) && !slices.ContainsFunc(later, func(s ast.Stmt) bool { return o.reads(s, e) }) {
			found = append(found, e)
		}
	}
	return found
}

func (o *output) reads(s ast.Stmt, e *entry) bool {
	within := []ast.Node{s}
	if assign, ok := s.(*ast.AssignStmt); ok {
		within = nodes(assign.Rhs)
	}
	for _, node := range within {
		for n := range ast.Preorder(node) {
			if id, ok := n.(*ast.Ident); ok && o.info.Uses[id] == e.obj {
				return true
			}
		}
	}
	return false
}
