package cell

import (
	"go/ast"
	"go/types"
	"maps"
	"slices"
	"strings"

	"golang.org/x/tools/go/types/typeutil"
)

// closure is a statement that has stored code for later: a function literal, a
// declared function or method, or a value with methods. That code stays as it
// was, whatever is declared again, so the user must be told when it falls behind.
type closure struct {
	cell, text string
	holder     string            // the variable that has it, if one does
	uses       map[string]*entry // what the code names
	held       map[string]string // the text of the declarations that it is, by key
}

// closureOf returns what a statement keeps, or nil. A function that is
// only passed to a call, as to Filter, is done with when that returns.
func (k *checked) closureOf(s ast.Stmt) *closure {
	c := &closure{cell: k.cell.name, text: k.cell.between(s.Pos(), s.End()), uses: map[string]*entry{}, held: map[string]string{}}
	_, kept := s.(*ast.GoStmt)
	targets, values := nodes(declared(s)), []ast.Expr(nil)
	switch s := s.(type) {
	case *ast.AssignStmt:
		targets, values = nodes(s.Lhs), s.Rhs
	case *ast.DeclStmt:
		for _, spec := range valueSpecs(s) {
			values = append(values, spec.Values...)
		}
	}
	for i, target := range targets {
		t := k.info.TypeOf(target.(ast.Expr))
		if t == nil {
			continue
		}
		methods, _ := t.Underlying().(*types.Interface)
		boxed := methods != nil && methods.NumMethods() > 0 && len(values) == len(targets) && k.holdMethods(c, values[i])
		if kept = kept || holdsFunction(t); boxed || holdsFunction(t) {
			for n := range ast.Preorder(target) {
				if id, ok := n.(*ast.Ident); ok && c.holder == "" {
					c.holder = id.Name
				}
			}
		}
	}
	for n := range ast.Preorder(s) {
		if call, ok := n.(*ast.CallExpr); ok && k.keepsArguments(call) {
			kept = true
			for _, argument := range call.Args {
				k.holdMethods(c, argument)
			}
		}
	}
	if kept {
		k.holdFunctions(c, s)
	}
	if len(c.uses)+len(c.held) == 0 {
		return nil
	}
	return c
}

// holdsFunction looks one level into a named type, which is as far as a struct of callbacks goes.
func holdsFunction(t types.Type) bool {
	return mentions(t.Underlying(), func(t types.Type) bool {
		_, is := t.Underlying().(*types.Signature)
		return is
	})
}

// keepsArguments reports whether a call registers something, or is of a
// function of the notebook's that does more with a function than to call it.
func (k *checked) keepsArguments(call *ast.CallExpr) bool {
	callee := typeutil.Callee(k.info, call)
	if callee == nil || strings.HasPrefix(callee.Name(), "Register") {
		return callee != nil
	}
	d := k.declOf(callee)
	if d == nil {
		return false
	}
	called := calledIn(d.node)
	for parameter := range callee.(*types.Func).Signature().Params().Variables() {
		if !holdsFunction(parameter.Type()) {
			continue
		}
		for n := range ast.Preorder(d.node.(*ast.FuncDecl).Body) {
			if id, ok := n.(*ast.Ident); ok && id.Name == parameter.Name() && !called[id] {
				return true
			}
		}
	}
	return false
}

// holdFunctions adds the functions that are values in a statement, and those that its calls may return.
func (k *checked) holdFunctions(c *closure, s ast.Stmt) {
	called := calledIn(s)
	for n := range ast.Preorder(s) {
		switch n := n.(type) {
		case *ast.FuncLit:
			maps.Copy(c.uses, k.usesOf(n))
		case *ast.Ident:
			if d := k.declOf(k.info.Uses[n]); d != nil && (!called[n] || holdsFunctions(k.info.Uses[n].(*types.Func).Signature().Results())) {
				k.hold(c, d)
			}
		}
	}
}

func holdsFunctions(results *types.Tuple) bool {
	return slices.ContainsFunc(slices.Collect(results.Variables()), func(v *types.Var) bool { return holdsFunction(v.Type()) })
}

// holdMethods adds those of a value that goes into an interface, and reports whether the notebook declares any.
func (k *checked) holdMethods(c *closure, value ast.Expr) (some bool) {
	if t := k.info.TypeOf(value); t != nil {
		for method := range types.NewMethodSet(t).Methods() {
			if d := k.declOf(method.Obj()); d != nil {
				k.hold(c, d)
				some = true
			}
		}
	}
	return some
}

func (k *checked) hold(c *closure, d *decl) {
	if c.held[d.key] = d.text(); slices.Contains(k.decls, d) {
		maps.Copy(c.uses, k.usesOf(d.node))
	} else {
		maps.Copy(c.uses, d.uses)
	}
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
	if d := k.inForce(key); d != nil {
		if _, ok := d.node.(*ast.FuncDecl); ok {
			return d
		}
	}
	return nil
}

func (k *checked) inForce(key string) *decl {
	if i := slices.IndexFunc(k.decls, func(d *decl) bool { return d.key == key }); i >= 0 {
		return k.decls[i]
	}
	return k.scope.find(key)
}

// outdatedIn names what stored code has an earlier form of.
func (k *checked) outdatedIn(c *closure) []string {
	names := k.outdatedAmong(c.uses)
	for key, text := range c.held {
		if d := k.inForce(key); d != nil && d.text() != text {
			names = append(names, key)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// supersedes reports whether a statement of the cell stores a closure anew.
func (k *checked) supersedes(s ast.Stmt, c *closure) bool {
	if assign, ok := s.(*ast.AssignStmt); ok && c.holder != "" && len(assign.Lhs) == 1 {
		// fs = append(fs, f) keeps what was there.
		if id, ok := assign.Lhs[0].(*ast.Ident); ok && id.Name == c.holder && k.usesOf(assign.Rhs[0])[c.holder] == nil {
			return true
		}
	}
	return k.cell.between(s.Pos(), s.End()) == c.text || slices.ContainsFunc(declared(s), func(id *ast.Ident) bool { return id.Name == c.holder })
}

// commitClosures records those of the statements that ran.
func (k *checked) commitClosures() {
	// One that no variable holds has been told of, and no later cell can be seen to call it.
	k.scope.closures = slices.DeleteFunc(k.scope.closures, func(old *closure) bool { return old.holder == "" && len(k.outdatedIn(old)) > 0 })
	for _, s := range k.cell.statements {
		k.scope.closures = slices.DeleteFunc(k.scope.closures, func(old *closure) bool { return k.supersedes(s, old) })
		if c := k.closureOf(s); c != nil {
			k.scope.closures = append(k.scope.closures, c)
		}
	}
}
