package cell

import (
	"go/ast"
	"go/types"
	"maps"
	"slices"
	"strings"

	"golang.org/x/tools/go/types/typeutil"
)

// Code that is kept as a value stays as it was, whatever is declared again, so
// the user must be told when it falls behind. This file follows such code from
// where it is written to where it is kept: in a variable of the notebook's, or
// registered with a library. What is only passed to a call, as to Filter, is done with when that returns.

// code is the notebook's code within a value: function literals, declared functions, and methods behind an interface.
type code struct {
	uses map[string]*entry // what it names
	held map[string]string // the text, by name, of the functions and variables that it was taken from
	// passed says that it also holds what the caller passed, inside a declared function.
	passed bool
}

func (c *code) add(other code) {
	c.uses, c.held, c.passed = merged(c.uses, other.uses), merged(c.held, other.held), c.passed || other.passed
}

// merged changes neither map, since closures share them.
func merged[V any](a, b map[string]V) map[string]V {
	all := map[string]V{}
	maps.Copy(all, a)
	maps.Copy(all, b)
	return all
}

// A closure is one storing of a value. With no code, it only takes the place of an earlier one.
type closure struct {
	code
	cell   string
	holder string // the variable that has it, or "" if it is registered
	place  string // as written: the holder, a part of it, or the registering call up to its key
	text   string // of the value
	adds   bool   // to what the place had, as in all = append(all, f)
	told   bool   // a note has said that it is behind
}

func (c closure) replaces(old closure) bool {
	if c.adds {
		return c.place == old.place && c.text == old.text
	}
	return c.place == old.place || c.place == old.holder
}

// A tracer follows code through statements, in the order in which they are written.
type tracer struct {
	*checked
	source   *Cell
	closures []closure // in force
	stored   []closure // by the statements
	locals   map[types.Object]code
}

// closuresAfter returns those that are in force once the cell has run. It also works out what each of its functions stores.
func (k *checked) closuresAfter() []closure {
	traced := func(source *Cell, all ...ast.Node) *tracer {
		t := &tracer{checked: k, source: source, closures: slices.Clone(k.scope.closures), locals: map[types.Object]code{}}
		t.trace(all...)
		return t
	}
	for _, d := range k.decls {
		if f, ok := d.node.(*ast.FuncDecl); ok {
			k.stores[d] = nil // for its calls of itself
			k.stores[d] = traced(d.cell, f.Body).stored
		}
	}
	return traced(k.cell, nodes(k.cell.statements)...).closures
}

func (t *tracer) trace(all ...ast.Node) {
	var deferred []*ast.CallExpr
	for _, node := range all {
		ast.Inspect(node, func(n ast.Node) bool {
			switch n := n.(type) {
			case *ast.DeferStmt:
				deferred = append(deferred, n.Call)
				return false
			case *ast.GoStmt:
				t.store(closure{code: t.codeIn(n.Call, false), place: t.textOf(n)})
			case *ast.AssignStmt:
				t.assign(nodes(n.Lhs), n.Rhs)
			case *ast.ValueSpec:
				t.assign(nodes(n.Names), n.Values)
			case *ast.CallExpr:
				t.call(n)
			}
			return true
		})
	}
	for _, call := range slices.Backward(deferred) {
		t.trace(call)
	}
}

func (t *tracer) textOf(n ast.Node) string { return t.source.between(n.Pos(), n.End()) }

func (t *tracer) store(c closure) {
	c.cell = t.cell.name
	t.stored = append(slices.DeleteFunc(t.stored, c.replaces), c)
	if t.closures = slices.DeleteFunc(t.closures, c.replaces); len(c.uses)+len(c.held) > 0 || c.text != "" && c.holder != "" {
		t.closures = append(t.closures, c)
	}
}

func (t *tracer) assign(targets []ast.Node, values []ast.Expr) {
	for i, target := range targets {
		var root types.Object
		for n := range ast.Preorder(target) {
			if id, ok := n.(*ast.Ident); ok && root == nil {
				root = t.info.ObjectOf(id)
			}
		}
		kind := t.info.TypeOf(target.(ast.Expr))
		if root == nil || kind == nil {
			continue
		}
		c := closure{holder: root.Name(), place: t.textOf(target)}
		if len(values) > 0 {
			value, boxes := values[min(i, len(values)-1)], holds(kind, hasMethods)
			if boxes || holds(kind, isSignature) || len(values) == len(targets) && holds(t.info.TypeOf(value), isSignature) {
				c.code, c.text, c.adds = t.codeIn(value, boxes), t.textOf(value), t.usesOf(value)[c.holder] != nil
				delete(c.held, c.holder)
			}
		}
		if t.entries[root] != nil {
			t.store(c)
		} else {
			c.add(t.locals[root])
			t.locals[root] = c.code
		}
	}
}

func (t *tracer) call(call *ast.CallExpr) {
	callee := typeutil.Callee(t.info, call)
	arguments := func() (all code) {
		for _, argument := range call.Args {
			all.add(t.codeIn(argument, true))
		}
		return all
	}
	if d := t.declOf(callee); d != nil {
		stores, own := t.stores[d]
		if !own {
			stores = d.stores
		}
		for _, c := range stores {
			if passed := c.passed; len(c.uses)+len(c.held) > 0 || passed {
				c.passed = false
				if c.add(t.codeOf(d)); passed {
					c.add(arguments())
					c.text, c.adds = t.textOf(call), true // each call may fill another place
				}
			}
			t.store(c)
		}
	} else if callee != nil && strings.HasPrefix(callee.Name(), "Register") && len(call.Args) > 0 {
		t.store(closure{code: arguments(), place: callee.Name() + " " + t.textOf(call.Args[0])})
	}
}

// codeIn returns the code that an expression's value may hold. With boxes, that includes its parts' methods.
func (t *tracer) codeIn(value ast.Expr, boxes bool) (c code) {
	called := calledIn(value)
	ast.Inspect(value, func(n ast.Node) bool {
		if literal, ok := n.(*ast.FuncLit); ok {
			c.add(code{uses: t.usesOf(literal)})
			return false // it reads variables, and calls functions, as they are when it runs
		}
		if e, ok := n.(ast.Expr); ok && boxes && t.info.Types[e].IsValue() {
			for method := range types.NewMethodSet(t.info.TypeOf(e)).Methods() {
				c.add(t.codeOf(t.declOf(method.Obj())))
			}
		}
		id, ok := n.(*ast.Ident)
		if !ok {
			return true
		}
		switch obj := t.info.Uses[id].(type) {
		case *types.Func:
			returnsCode := slices.ContainsFunc(slices.Collect(obj.Signature().Results().Variables()), func(v *types.Var) bool { return holds(v.Type(), isSignature) })
			if !called[id] || returnsCode {
				c.add(t.codeOf(t.declOf(obj)))
			}
		case *types.Var:
			if t.entries[obj] == nil {
				c.add(t.locals[obj])
				c.passed = c.passed || obj.Kind() == types.ParamVar && (holds(obj.Type(), isSignature) || holds(obj.Type(), hasMethods))
			} else if !called[id] {
				c.add(codeOfVariable(t.closures, id.Name))
			}
		}
		return true
	})
	return c
}

func (t *tracer) codeOf(d *decl) code {
	if d == nil {
		return code{}
	}
	c := code{uses: d.uses, held: map[string]string{d.key: d.text()}}
	if slices.Contains(t.decls, d) {
		c.uses = t.usesOf(d.node)
	}
	return c
}

func codeOfVariable(closures []closure, name string) (c code) {
	for _, stored := range closures {
		if stored.holder == name {
			if c.add(stored.code); stored.place == name && !stored.adds {
				c.held[name] = stored.text
			}
		}
	}
	return c
}

func isSignature(t types.Type) bool {
	_, is := t.Underlying().(*types.Signature)
	return is
}

func hasMethods(t types.Type) bool {
	methods, is := t.Underlying().(*types.Interface)
	return is && methods.NumMethods() > 0 && !types.Identical(t, errorType)
}

// holds reports whether a type or a part of it passes a test. It looks inside the notebook's
// own types, and one level into a library's, which is as far as a struct of callbacks goes.
func holds(t types.Type, test func(types.Type) bool) bool {
	seen := map[types.Type]bool{}
	var passes func(types.Type) bool
	passes = func(t types.Type) bool {
		named, ok := t.(*types.Named)
		if !ok || !inNotebook(named.Obj().Pkg()) || seen[named.Origin()] {
			return test(t)
		}
		seen[named.Origin()] = true
		return mentions(t.Underlying(), passes)
	}
	return t != nil && !types.Identical(t, errorType) && mentions(t.Underlying(), passes)
}

// calledIn returns the names in some code that are called on the spot.
func calledIn(node ast.Node) map[*ast.Ident]bool {
	called := map[*ast.Ident]bool{}
	for n := range ast.Preorder(node) {
		if call, ok := n.(*ast.CallExpr); ok {
			f := ast.Unparen(call.Fun)
			switch instance := f.(type) {
			case *ast.IndexExpr:
				f = instance.X
			case *ast.IndexListExpr:
				f = instance.X
			}
			if selector, ok := f.(*ast.SelectorExpr); ok {
				f = selector.Sel
			}
			if id, ok := f.(*ast.Ident); ok {
				called[id] = true
			}
		}
	}
	return called
}

// declOf returns the declaration in force of one of the notebook's functions or methods, or nil for any other object.
func (k *checked) declOf(obj types.Object) *decl {
	f, ok := obj.(*types.Func)
	if !ok || !inNotebook(f.Pkg()) {
		return nil
	}
	key := f.Name()
	if receiver := f.Signature().Recv(); receiver != nil {
		t := receiver.Type()
		if pointer, ok := t.(*types.Pointer); ok {
			t = pointer.Elem()
		}
		named, ok := types.Unalias(t).(*types.Named)
		if !ok {
			return nil
		}
		key = named.Obj().Name() + "." + key
	}
	return k.inForce(key)
}

func (k *checked) inForce(key string) *decl {
	if i := slices.IndexFunc(k.decls, func(d *decl) bool { return d.key == key }); i >= 0 {
		return k.decls[i]
	}
	return k.scope.find(key)
}

// outdatedIn names what stored code has an earlier form of, once the cell has run.
func (k *checked) outdatedIn(c closure) []string {
	names := k.outdatedAmong(c.uses)
	for name, text := range c.held {
		var now string
		if d := k.inForce(name); d != nil {
			now = d.text()
		} else if c.holder == "" { // one variable's copy of another is meant to stay as it is
			now = codeOfVariable(k.closures, name).held[name]
		}
		if now != "" && now != text {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// commitClosures records what the cell has stored, and what its functions would.
func (k *checked) commitClosures() {
	for i, c := range k.closures {
		k.closures[i].told = len(k.outdatedIn(c)) > 0
	}
	k.scope.closures = k.closures
	for d, stores := range k.stores {
		d.stores = stores
	}
}
