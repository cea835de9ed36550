package cell

import (
	"fmt"
	"go/ast"
	"go/types"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// plan decides which declarations are compiled with a cell.
//
// Earlier ones are carried along when something that they use changes, so that a
// function sees a redefined type or constant, or a variable of another type. The cell's own types are left out
// when they repeat what is in force, so that running a cell again does not
// strand the values that exist. Whether something changed is known only after
// checking, so a plan is checked and revised until it stands. Its sets only
// grow, which is why that ends.
type plan struct {
	scope    *Scope
	cell     *Cell
	importer Importer
	imports  map[string]string // the scope's, and the cell's
	explicit map[string]bool   // names that the cell imports
	blank    []string          // paths imported for their side effects

	taken    map[string]bool  // names and method keys that the cell declares
	renew    map[string]bool  // groups to compile, beside the cell's functions and constants
	behind   map[*decl]string // carried declarations that no longer compile, and why
	reshaped map[string]bool  // types whose earlier values do not fit the new declaration
}

// check returns the type-checked cell, whose errors the caller looks at.
func (s *Scope) check(c *Cell, importer Importer) (*checked, error) {
	if err := s.provide(importer); err != nil {
		return nil, err
	}
	p := &plan{
		scope: s, cell: c, importer: importer, imports: maps.Clone(s.imports), explicit: map[string]bool{},
		taken: map[string]bool{}, renew: map[string]bool{}, behind: map[*decl]string{}, reshaped: map[string]bool{},
	}
	if err := p.addImports(); err != nil {
		return nil, err
	}
	p.begin()
	for {
		k, err := p.check()
		if err != nil || !p.revise(k) {
			return k, err
		}
	}
}

func (p *plan) addImports() error {
	for _, spec := range p.cell.imports {
		path, _ := strconv.Unquote(spec.Path.Value)
		if other, ok := p.scope.config.Renamed[path]; ok {
			path = other
		}
		if slices.Contains(strings.Split(path, "/"), "internal") {
			return Errors{errorAt(p.scope.fset.Position(spec.Path.Pos()), "use of internal package "+path+" not allowed")}
		}
		imported, err := p.importer([]string{path})
		if err != nil {
			return Errors{errorAt(p.scope.fset.Position(spec.Path.Pos()), err.Error())}
		}
		name := imported[0].Name()
		if spec.Name != nil {
			name = spec.Name.Name
		}
		switch name {
		case "_":
			p.blank = append(p.blank, path)
		case ".":
			p.imports["."+path] = path
		default:
			p.imports[name], p.explicit[name], p.taken[name] = path, true, true
		}
	}
	return nil
}

func (p *plan) begin() {
	for _, s := range p.cell.statements {
		for _, id := range declared(s) {
			p.taken[id.Name] = true
		}
	}
	for _, d := range p.cell.decls {
		if p.taken[d.key] && d.owner != "" {
			p.renew[d.owner] = true // declared twice, which the checker must see
		}
		p.taken[d.key] = true
		for _, name := range d.names {
			p.taken[name] = true
		}
		if old := p.scope.find(d.key); d.owner != "" && (old == nil || old.owner != d.owner || old.text() != d.text() || !p.sameImports(old)) {
			p.renew[d.owner] = true
		}
	}
	for _, d := range p.scope.decls {
		if p.dropped(d) {
			p.renew[d.owner] = true
		}
	}
}

func (p *plan) sameImports(d *decl) bool {
	for name := range qualifiers(d.node) {
		if d.imports[name] != p.imports[name] {
			return false
		}
	}
	return true
}

func (s *Scope) find(key string) *decl {
	if i := slices.IndexFunc(s.decls, func(d *decl) bool { return d.key == key }); i >= 0 {
		return s.decls[i]
	}
	return nil
}

// dropped reports whether d is a method that goes with the type that the cell
// replaces: one that was written beside that type, and is no longer.
func (p *plan) dropped(d *decl) bool {
	if !d.isMethod() || !p.taken[d.owner] || p.taken[d.key] {
		return false
	}
	old := p.scope.find(d.owner)
	stillType := slices.ContainsFunc(p.cell.decls, func(own *decl) bool { return own.isType() && own.key == d.owner })
	return !stillType || old == nil || old.cell == d.cell
}

// replaced reports whether the cell puts something in the place of an earlier declaration.
func (p *plan) replaced(d *decl) bool {
	return p.taken[d.key] || p.dropped(d) || slices.ContainsFunc(d.names, func(name string) bool { return name != "_" && p.taken[name] })
}

// active returns the declarations to compile, the carried ones first.
func (p *plan) active() []*decl {
	var decls []*decl
	for _, d := range p.scope.decls {
		if p.renew[d.group()] && !p.replaced(d) && !p.leftBehind(d) {
			decls = append(decls, d)
		}
	}
	for _, d := range p.cell.decls {
		if d.owner == "" || p.renew[d.owner] {
			decls = append(decls, d)
		}
	}
	return decls
}

func (p *plan) leftBehind(d *decl) bool {
	return p.behind[d] != "" || d.isMethod() && !p.taken[d.owner] && p.behind[p.scope.find(d.owner)] != ""
}

// revise reports whether the check showed that the plan must change.
func (p *plan) revise(k *checked) bool {
	changed := false
	for name, e := range k.declared {
		if obj, ok := e.obj.(*types.TypeName); ok && k.inherits(name) && !p.scope.sameLayout(p.scope.names[name].obj, obj) {
			p.reshaped[name], changed = true, true
		}
	}
	if changed {
		return true
	}
	for _, d := range p.scope.decls {
		repeated := d.owner != "" && p.taken[d.key]
		if !p.renew[d.group()] && (repeated || !p.replaced(d)) && k.outdates(d, repeated) {
			p.renew[d.group()], changed = true, true
		}
	}
	if changed {
		return true
	}
	// A type that fails takes others with it, so its faults are dealt with first.
	for _, wantType := range []bool{true, false} {
		for _, fault := range k.errors {
			for _, d := range k.decls {
				if d.cell != p.cell && d.isType() == wantType && d.node.Pos() <= fault.Pos && fault.Pos <= d.node.End() && p.behind[d] == "" {
					p.behind[d], changed = k.explain(fault), true
				}
			}
		}
		if changed {
			return true
		}
	}
	return false
}

// outdates reports whether d uses something that now means something else.
func (k *checked) outdates(d *decl, runAgain bool) bool {
	for name, used := range d.uses {
		now := k.final(name)
		// A cell that failed may have left d with a variable that it never came to declare.
		if now == nil && (runAgain || k.scope.unreached[used]) {
			now = k.scope.names[name]
		}
		if now != nil && !same(used, now) {
			return true
		}
	}
	return false
}

func (s *Scope) sameLayout(a, b types.Object) bool {
	x, xOK := a.Type().(*types.Named)
	y, yOK := b.Type().(*types.Named)
	return xOK && yOK && x.TypeParams().Len() == y.TypeParams().Len() && s.layoutKey(x.Underlying()) == s.layoutKey(y.Underlying())
}

// notes says which earlier declarations still use what the cell replaces.
func (p *plan) notes() []string {
	var notes []string
	for _, d := range p.scope.decls {
		why := p.behind[d]
		switch {
		case why == "":
		case d.isMethod():
			notes = append(notes, fmt.Sprintf("method %s, from %s, is dropped, as it no longer compiles: %s", d.key, d.cell.name, why))
		default:
			notes = append(notes, fmt.Sprintf("%s, from %s, keeps to the earlier definitions, as it does not compile with these: %s", d.key, d.cell.name, why))
		}
	}
	return notes
}

// qualifiers returns each name that stands before a dot, with its first such use.
func qualifiers(nodes ...ast.Node) map[string]*ast.SelectorExpr {
	names := map[string]*ast.SelectorExpr{}
	for _, node := range nodes {
		for n := range ast.Preorder(node) {
			if selector, ok := n.(*ast.SelectorExpr); ok {
				if id, ok := selector.X.(*ast.Ident); ok && names[id.Name] == nil {
					names[id.Name] = selector
				}
			}
		}
	}
	return names
}
