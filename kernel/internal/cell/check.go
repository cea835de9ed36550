package cell

import (
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// checked is a cell that has been through the type checker.
//
// Its statements are checked as a function's body, so that x := x + 1 reads the
// old x. Functions must see the variables that those declare, so the bodies of
// functions are checked in a second pass, with the variables in package scope.
type checked struct {
	*plan
	pkg   *types.Package
	info  *types.Info
	decls []*decl

	entries   map[types.Object]*entry // every notebook name that the cell can see
	declared  map[string]*entry       // by decls, and earlier variables that get a renewed type
	variables []variable              // by statements, in order

	closures []closure           // in force after the cell
	stores   map[*decl][]closure // by its functions, when they are called

	errors []types.Error
	unused map[token.Pos]bool // local variables that are never read
}

// variable is a name that exists once its statement has run.
type variable struct {
	*entry
	statement int
}

func (p *plan) check() (*checked, error) {
	k := &checked{
		plan: p, pkg: types.NewPackage(notebookPath, "main"), decls: p.active(),
		entries: map[types.Object]*entry{}, declared: map[string]*entry{}, unused: map[token.Pos]bool{}, stores: map[*decl][]closure{},
		info: &types.Info{
			Types: map[ast.Expr]types.TypeAndValue{}, Defs: map[*ast.Ident]types.Object{}, Uses: map[*ast.Ident]types.Object{},
			Selections: map[*ast.SelectorExpr]*types.Selection{}, Instances: map[*ast.Ident]types.Instance{}, Scopes: map[ast.Node]*types.Scope{},
		},
	}
	run, err := k.statementsFunction()
	if err != nil {
		return nil, err
	}
	packages := map[string]*types.Package{}
	config := &types.Config{Error: k.report, Importer: importerFunc(func(path string) (*types.Package, error) { return packages[path], nil })}
	checker := types.NewChecker(config, p.scope.fset, k.pkg, k.info)
	pass := func(files []*ast.File) error {
		var paths []string
		for _, file := range files {
			for _, spec := range file.Imports {
				path, _ := strconv.Unquote(spec.Path.Value)
				paths = append(paths, path)
			}
		}
		imported, err := p.importer(paths)
		for i, pkg := range imported {
			packages[paths[i]] = pkg
		}
		if err == nil {
			_ = checker.Files(files) // report has the errors
		}
		return err
	}

	first := []*ast.File{k.file(p.cell, p.imports, run)}
	for _, d := range k.decls {
		first = append(first, k.file(d.cell, k.importsOf(d), withoutBody(d.node)))
	}
	if err := pass(first); err != nil {
		return nil, err
	}
	k.enterDeclarations()
	k.enterVariables(run)
	var second []*ast.File
	for _, d := range k.decls {
		if f, ok := d.node.(*ast.FuncDecl); ok {
			body := *f
			body.Name = &ast.Ident{NamePos: f.Name.Pos(), Name: "_"}
			second = append(second, k.file(d.cell, k.importsOf(d), &body))
		}
	}
	return k, pass(second)
}

type importerFunc func(path string) (*types.Package, error)

func (f importerFunc) Import(path string) (*types.Package, error) { return f(path) }

func (k *checked) importsOf(d *decl) map[string]string {
	if d.cell == k.cell {
		return k.imports
	}
	return d.imports
}

func withoutBody(node ast.Decl) ast.Decl {
	f, ok := node.(*ast.FuncDecl)
	if !ok {
		return node
	}
	stub, at := *f, f.Body.Pos()
	stub.Body = &ast.BlockStmt{Lbrace: at, Rbrace: at, List: []ast.Stmt{&ast.ForStmt{For: at, Body: &ast.BlockStmt{Lbrace: at, Rbrace: at}}}}
	return &stub
}

// file returns a file of one declaration, which imports what that may name.
func (k *checked) file(c *Cell, imports map[string]string, node ast.Decl) *ast.File {
	file := &ast.File{Package: c.file.Package, Name: c.file.Name, FileStart: c.file.FileStart, FileEnd: c.file.FileEnd}
	named := qualifiers(node)
	for _, name := range slices.Sorted(maps.Keys(imports)) {
		path := imports[name]
		switch {
		case name[0] == '.':
			name = "."
		case named[name] == nil || k.pkg.Scope().Lookup(name) != nil || k.declares(name):
			continue
		}
		spec := &ast.ImportSpec{
			Name: &ast.Ident{NamePos: file.Package, Name: name},
			Path: &ast.BasicLit{ValuePos: file.Package, Kind: token.STRING, Value: strconv.Quote(path)},
		}
		file.Imports = append(file.Imports, spec)
		file.Decls = append(file.Decls, &ast.GenDecl{TokPos: file.Package, Tok: token.IMPORT, Specs: []ast.Spec{spec}})
	}
	file.Decls = append(file.Decls, node)
	return file
}

func (k *checked) declares(name string) bool {
	return slices.ContainsFunc(k.decls, func(d *decl) bool { return slices.Contains(d.names, name) })
}

// report keeps the errors that matter in a notebook.
func (k *checked) report(err error) {
	var fault types.Error
	if !errors.As(err, &fault) {
		return
	}
	switch {
	case strings.Contains(fault.Msg, "declared and not used") && !strings.HasPrefix(fault.Msg, "label "):
		k.unused[fault.Pos] = true
	// Here alone the checker tells cells apart. If the struct is a library's, the compiler will refuse it.
	case strings.HasPrefix(fault.Msg, "implicit assignment to unexported field"):
	case fault.Soft && strings.Contains(fault.Msg, " imported ") && strings.HasSuffix(fault.Msg, "and not used"):
	case strings.HasSuffix(fault.Msg, " is not used") && slices.ContainsFunc(k.cell.statements, func(s ast.Stmt) bool {
		e, ok := s.(*ast.ExprStmt)
		return ok && (e.Pos() == fault.Pos || ast.Unparen(e.X).Pos() == fault.Pos)
	}):
	case !slices.ContainsFunc(k.errors, func(e types.Error) bool { return e.Pos == fault.Pos && e.Msg == fault.Msg }):
		k.errors = append(k.errors, fault)
	}
}

// statementsFunction fills the package's scope with the notebook's names, and
// returns the function that holds the cell's statements. Two kinds of earlier
// variable become its parameters instead: one that the cell declares again, to
// leave the name free, and one whose type is renewed, to give it the new type.
func (k *checked) statementsFunction() (*ast.FuncDecl, error) {
	redeclared := map[string]ast.Stmt{}
	for _, s := range slices.Backward(k.cell.statements) {
		for _, id := range declared(s) {
			redeclared[id.Name] = s
		}
	}
	var parameters []string
	for _, name := range slices.Sorted(maps.Keys(k.scope.names)) {
		e := k.scope.names[name]
		_, isVariable := e.obj.(*types.Var)
		switch again := redeclared[name]; {
		case k.declares(name) || k.explicit[name]:
		case again != nil && (e.slot == 0 && e.code == "" || k.meansPackage(e, again)):
		case again != nil || isVariable && k.retypes(e.obj.Type()):
			parameters = append(parameters, name+" "+k.renewed(e.obj.Type()))
		default:
			k.pkg.Scope().Insert(e.obj)
			k.entries[e.obj] = e
		}
	}
	signature, err := parser.ParseExprFrom(k.scope.fset, k.cell.name, "func("+strings.Join(parameters, ", ")+") (nb_err error)", parser.SkipObjectResolution)
	if err != nil {
		return nil, err
	}
	from, to := k.cell.run.Body.Lbrace, k.cell.run.Body.Rbrace
	run := *k.cell.run
	run.Type, _ = signature.(*ast.FuncType)
	run.Body = &ast.BlockStmt{Lbrace: from, Rbrace: to, List: []ast.Stmt{
		&ast.BlockStmt{Lbrace: from, List: nested(k.cell.statements, to), Rbrace: to},
		&ast.ReturnStmt{Return: to},
	}}
	return &run, nil
}

// meansPackage lets plan := plan.New() run a second time, though plan is now a variable.
func (k *checked) meansPackage(e *entry, again ast.Stmt) bool {
	use := qualifiers(k.cell.run)[e.obj.Name()]
	if k.imports[e.obj.Name()] == "" || use == nil || use.Pos() > again.End() {
		return false
	}
	member, _, _ := types.LookupFieldOrMethod(e.obj.Type(), true, k.pkg, use.Sel.Name)
	return member == nil
}

// inherits reports whether a type is declared anew and its variables may follow it.
func (k *checked) inherits(name string) bool {
	old := k.scope.names[name]
	if old == nil || k.reshaped[name] {
		return false
	}
	obj, ok := old.obj.(*types.TypeName)
	return ok && !obj.IsAlias() && slices.ContainsFunc(k.decls, func(d *decl) bool { return d.isType() && d.key == name })
}

func (k *checked) isRenewed(t types.Type) bool {
	named, ok := t.(*types.Named)
	if !ok || !inNotebook(named.Obj().Pkg()) || !k.inherits(named.Obj().Name()) {
		return false
	}
	current, _ := k.scope.names[named.Obj().Name()].obj.(*types.TypeName)
	return k.scope.lineage[current] == k.scope.lineage[named.Obj()]
}

func (k *checked) retypes(t types.Type) bool {
	// An embedded field is named by its type, and renewed writes types under other names.
	return mentions(t, k.isRenewed) && !mentions(t, func(t types.Type) bool {
		s, ok := t.(*types.Struct)
		return ok && slices.ContainsFunc(slices.Collect(s.Fields()), (*types.Var).Embedded)
	})
}

// renewed writes t with the new versions of the notebook's types. Every other
// part is given a name in the package's scope, so that it needs no import.
func (k *checked) renewed(t types.Type) string {
	bind := func(t types.Type) string {
		name := fmt.Sprintf("nb_t%d", k.pkg.Scope().Len())
		k.pkg.Scope().Insert(types.NewTypeName(token.NoPos, k.pkg, name, t))
		return name
	}
	if !k.retypes(t) {
		return bind(t)
	}
	return speller{
		leaf: func(t types.Type) (string, bool) {
			if mentions(t, k.isRenewed) {
				return "", false
			}
			return bind(t), true
		},
		name: func(obj *types.TypeName) string {
			if k.isRenewed(obj.Type()) {
				return obj.Name()
			}
			return bind(obj.Type())
		},
	}.spell(t)
}

func (k *checked) enterDeclarations() {
	var functions []*entry
	for _, d := range k.decls {
		for _, name := range d.names {
			obj := k.pkg.Scope().Lookup(name)
			if obj == nil {
				continue
			}
			e := &entry{obj: obj}
			k.entries[obj], k.declared[name] = e, e
			switch obj := obj.(type) {
			case *types.TypeName:
				k.scope.lineage[obj] = k.scope.next()
				if k.inherits(name) {
					old, _ := k.scope.names[name].obj.(*types.TypeName)
					k.scope.lineage[obj] = k.scope.lineage[old]
				}
			case *types.Func:
				if obj.Signature().TypeParams().Len() == 0 {
					functions = append(functions, e)
				}
			}
		}
	}
	for _, e := range functions {
		e.slot = k.slotFor(e.obj, k.scope.names[e.obj.Name()])
	}
}

// slotFor returns the slot of the name's previous meaning, if the types agree.
func (k *checked) slotFor(obj types.Object, previous *entry) int {
	if previous != nil && previous.slot != 0 && k.scope.layoutKey(previous.obj.Type()) == k.scope.layoutKey(obj.Type()) {
		return previous.slot
	}
	return k.scope.next()
}

func (k *checked) enterVariables(run *ast.FuncDecl) {
	latest := map[string]*entry{}
	for _, field := range run.Type.Params.List {
		name := field.Names[0].Name
		old, obj := k.scope.names[name], k.info.Defs[field.Names[0]]
		e := &entry{obj: obj, slot: old.slot, code: old.code, cell: old.cell}
		k.entries[obj], latest[name] = e, e
		if _, ok := old.obj.(*types.Var); ok && k.retypes(old.obj.Type()) {
			k.declared[name] = e
		}
	}
	for i, s := range k.cell.statements {
		for _, id := range declared(s) {
			obj := k.info.Defs[id]
			if obj == nil {
				continue
			}
			if k.declares(id.Name) || k.pkg.Scope().Lookup(id.Name) != nil {
				k.errors = append(k.errors, types.Error{Pos: id.Pos(), Msg: id.Name + " is declared twice in this cell"})
			}
			previous := latest[id.Name]
			if previous == nil {
				previous = k.scope.names[id.Name]
			}
			e := &entry{obj: obj, slot: k.slotFor(obj, previous), cell: k.cell.name}
			k.entries[obj], latest[id.Name] = e, e
			k.variables = append(k.variables, variable{e, i})
		}
	}
	for _, e := range latest {
		k.pkg.Scope().Insert(e.obj)
	}
}

// final returns what a name means after the cell, if the cell changes that.
func (k *checked) final(name string) *entry {
	for _, v := range slices.Backward(k.variables) {
		if v.obj.Name() == name {
			return v.entry
		}
	}
	return k.declared[name]
}

// failure returns the cell's errors in the order of its text, or nil.
func (k *checked) failure() error {
	var faults Errors
	for _, fault := range k.errors {
		faults = append(faults, errorAt(k.scope.fset.Position(fault.Pos), k.explain(fault)))
	}
	if faults == nil {
		return nil
	}
	slices.SortStableFunc(faults, func(a, b Error) int { return a.Line - b.Line })
	return faults
}
