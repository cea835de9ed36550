package cell

import (
	"fmt"
	"go/ast"
	"go/types"
	"maps"
	"slices"
	"strings"
)

// No code may go on reading an earlier variable or constant in silence. What is
// declared is compiled again (plan.go). This file deals with the rest: what no
// longer compiles, and functions kept as values, which cannot be (closure.go).

// usesOf returns the notebook's names that stand in some code.
func (k *checked) usesOf(node ast.Node) map[string]*entry {
	uses := map[string]*entry{}
	for n := range ast.Preorder(node) {
		if id, ok := n.(*ast.Ident); ok && k.entries[k.info.Uses[id]] != nil {
			uses[id.Name] = k.entries[k.info.Uses[id]]
		}
	}
	return uses
}

// meaning returns what a name stands for once the cell has run.
func (k *checked) meaning(name string) *entry {
	if e := k.final(name); e != nil {
		return e
	}
	return k.scope.names[name]
}

// outdatedAmong names those of the uses that are no longer what their names mean.
func (k *checked) outdatedAmong(uses map[string]*entry) (names []string) {
	for _, name := range slices.Sorted(maps.Keys(uses)) {
		used, now := uses[name], k.meaning(name)
		// A type that has only gained a method leaves its variables in their slots.
		if now != nil && used.code == "" && !same(used, now) && (used.slot == 0 || used.slot != now.slot) && !k.oneLineage(used, now) {
			names = append(names, name)
		}
	}
	return names
}

func (k *checked) oneLineage(a, b *entry) bool {
	x, xOK := a.obj.(*types.TypeName)
	y, yOK := b.obj.(*types.TypeName)
	return xOK && yOK && k.scope.lineage[x] == k.scope.lineage[y]
}

// staleNotes tells of earlier code that keeps an old meaning: when the cell
// makes it so, and again whenever a cell uses that code.
func (k *checked) staleNotes() []string {
	used := map[string]*entry{}
	for _, s := range k.cell.statements {
		maps.Copy(used, k.usesOf(s))
	}
	for _, d := range k.decls {
		if d.cell == k.cell {
			maps.Copy(used, k.usesOf(d.node))
		}
	}
	for size := 0; size < len(used); {
		size = len(used)
		for _, d := range k.scope.decls {
			if used[d.group()] != nil && !k.replaced(d) {
				maps.Copy(used, d.uses)
			}
		}
	}
	var notes []string
	for _, d := range k.scope.decls {
		if used[d.key] == nil || k.renew[d.group()] || k.replaced(d) {
			continue
		}
		if names := k.outdatedAmong(d.uses); len(names) > 0 {
			notes = append(notes, fmt.Sprintf("%s still uses the earlier %s; change it in %s, and run that cell again", d.key, strings.Join(names, " and "), d.cell.name))
		}
		for _, name := range slices.Sorted(maps.Keys(d.uses)) {
			if e := d.uses[name]; k.scope.unreached[e] && k.meaning(name) == nil {
				notes = append(notes, fmt.Sprintf("%s uses %s, which is zero since %s stopped before setting it; run that cell again", d.key, name, e.cell))
			}
		}
	}
	for _, c := range k.closures {
		names := k.outdatedIn(c)
		if len(names) == 0 || c.told && used[c.holder] == nil {
			continue
		}
		what := "a stored function"
		if c.holder != "" {
			what = "the function in " + c.holder
		}
		notes = append(notes, fmt.Sprintf("%s still uses the earlier %s; run %s again", what, strings.Join(names, " and "), c.cell))
	}
	return notes
}

// explain returns a type checker's message with a hint, if a variable on its
// line still has an earlier version of a type: "cannot use Hist as Hist".
func (k *checked) explain(fault types.Error) string {
	at, hints := k.scope.fset.Position(fault.Pos), map[string]bool{}
	for id, obj := range k.info.Uses {
		e, place := k.entries[obj], k.scope.fset.Position(id.Pos())
		if e == nil || e.cell == "" || place.Line != at.Line || place.Filename != at.Filename {
			continue
		}
		mentions(obj.Type(), func(t types.Type) bool {
			if named, ok := t.(*types.Named); ok && inNotebook(named.Obj().Pkg()) {
				name := named.Obj().Name()
				if now := k.meaning(name); now != nil && strings.Contains(fault.Msg, name) && !k.oneLineage(&entry{obj: named.Obj()}, now) {
					hints[fmt.Sprintf("; %s was made with an earlier %s, so run %s again", id.Name, name, e.cell)] = true
				}
			}
			return false
		})
	}
	return fault.Msg + strings.Join(slices.Sorted(maps.Keys(hints)), "")
}

// awaits returns the statement after which an earlier function takes its new
// form: the last that declares a new variable which it reads. Until then it must
// read the old one, as in limit := float64(current()). It is -1 for at once.
func (k *checked) awaits(d *decl) int {
	last := -1
	if e, old := k.declared[d.key], k.scope.names[d.key]; d.cell == k.cell || e == nil || old == nil || e.slot == 0 || e.slot != old.slot {
		return last
	}
	uses := k.usesOf(d.node)
	for _, v := range k.variables {
		if name := v.obj.Name(); uses[name] == v.entry && d.uses[name] != nil && d.uses[name].slot != v.slot {
			last = v.statement
		}
	}
	return last
}

// postponed reports whether a function has its old form for a part of the cell.
func (k *checked) postponed(e *entry) bool {
	return slices.ContainsFunc(k.decls, func(d *decl) bool { return d.key == e.obj.Name() && k.awaits(d) >= 0 })
}
