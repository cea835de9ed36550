package cell

import (
	"fmt"
	"go/ast"
	"go/types"
	"slices"
	"strings"
)

// A lower-case field belongs to the package in which its struct is written. Two
// things follow. The same struct written in two packages is two types, so each
// is written once, as an alias in the first cell's library (it is hoisted). And
// other packages cannot name the field, so they view the value as a mirror: a
// struct of their own with the same fields, and so the same layout.

// hoisted is the one declaration of a struct that has lower-case fields.
type hoisted struct {
	t          *types.Struct
	home, name string
}

func hoistable(t *types.Struct) bool {
	private := func(f *types.Var) bool { return !f.Exported() && inNotebook(f.Pkg()) }
	return slices.ContainsFunc(slices.Collect(t.Fields()), private) && !mentions(t, func(t types.Type) bool {
		switch t := t.(type) {
		case *types.TypeParam:
			return true
		case *types.Named:
			return isLocal(t.Obj())
		}
		return false
	})
}

func (o *output) hoist(t *types.Struct) hoisted {
	for _, h := range slices.Concat(o.scope.structs, o.program.structs) {
		if types.Identical(h.t, t) {
			return h
		}
	}
	library := o.program.library
	h := hoisted{t, library.path, fmt.Sprintf("Nb_struct%d", o.scope.next())}
	o.program.structs = append(o.program.structs, h)
	library.at = o.at
	text := library.speller().structure(t)
	fmt.Fprintf(&library.body, "type %s = %s\n", h.name, text)
	return h
}

// claimFields notes the fields of a struct in the source, if they will be this package's.
func (o *output) claimFields(n *ast.StructType) {
	o.at = n.Pos()
	if t, ok := o.info.TypeOf(n).(*types.Struct); ok && (!hoistable(t) || o.hoist(t).home == o.path) {
		for f := range t.Fields() {
			o.native[f] = true
		}
	}
}

func (o *output) foreign(f *types.Var) bool {
	return !f.Exported() && inNotebook(f.Pkg()) && !o.native[f.Origin()]
}

// mirror returns a struct type of this package with the layout of t.
func (o *output) mirror(t *types.Struct) string {
	var fields []string
	for f := range t.Fields() {
		fields = append(fields, f.Name()+" "+o.spell(f.Type()))
	}
	return "struct{" + strings.Join(fields, "; ") + "}"
}

// foreignField selects a field step by step, through any embedded structs.
func (o *output) foreignField(n *ast.SelectorExpr, selection *types.Selection) string {
	text, t, addressable := o.text(n.X), selection.Recv(), o.info.Types[n.X].Addressable()
	o.at = n.Pos()
	for _, i := range selection.Index() {
		pointer, indirect := t.Underlying().(*types.Pointer)
		if indirect {
			t, addressable = pointer.Elem(), true
		}
		s, _ := t.Underlying().(*types.Struct)
		f := s.Field(i)
		switch {
		case !o.foreign(f):
		case indirect:
			text = fmt.Sprintf("(*%s)(nb_unsafe.Pointer(%s))", o.mirror(s), text)
		case addressable:
			text = fmt.Sprintf("(*%s)(nb_unsafe.Pointer(&%s))", o.mirror(s), text)
		default:
			text = fmt.Sprintf("nb_rt.As[%s](%s)", o.mirror(s), text)
		}
		text, t = text+"."+f.Name(), f.Type()
	}
	return text
}

// literalType returns the type of a composite literal, which for an element of
// []*T{{...}} is a pointer.
func (o *output) literalType(n *ast.CompositeLit) (t types.Type, isAddress bool) {
	t = o.info.TypeOf(n)
	if pointer, ok := t.Underlying().(*types.Pointer); ok {
		return pointer.Elem(), true
	}
	return t, false
}

func (o *output) needsMirror(n *ast.CompositeLit) bool {
	t, _ := o.literalType(n)
	s, ok := t.Underlying().(*types.Struct)
	return ok && len(n.Elts) > 0 && slices.ContainsFunc(slices.Collect(s.Fields()), o.foreign)
}

func (o *output) literal(n *ast.CompositeLit) string {
	if !o.needsMirror(n) {
		// Hoisting may turn the type into a name, and "if T{" does not parse.
		if _, anonymous := n.Type.(*ast.StructType); anonymous {
			return "(" + o.copy(n) + ")"
		}
		return o.copy(n)
	}
	t, isAddress := o.literalType(n)
	s, _ := t.Underlying().(*types.Struct)
	elements := o.directive(n.Lbrace) + o.span(n.Lbrace, n.End(), nodes(n.Elts))
	o.at = n.Pos()
	text := fmt.Sprintf("nb_rt.As[%s](%s%s)", o.spell(t), o.mirror(s), elements)
	if isAddress {
		return "nb_rt.Ptr(" + text + ")"
	}
	return text
}

// call rewrites a conversion between structs whose lower-case fields may belong
// to different packages, as they do if one is generic or their tags differ.
func (o *output) call(n *ast.CallExpr) string {
	if to := o.info.Types[n.Fun]; to.IsType() && len(n.Args) == 1 {
		s, isStruct := to.Type.Underlying().(*types.Struct)
		_, fromStruct := o.info.TypeOf(n.Args[0]).Underlying().(*types.Struct)
		if isStruct && fromStruct && slices.ContainsFunc(slices.Collect(s.Fields()), func(f *types.Var) bool { return !f.Exported() && inNotebook(f.Pkg()) }) {
			return "nb_rt.As[" + o.text(n.Fun) + "](" + o.text(n.Args[0]) + ")"
		}
	}
	return o.copy(n)
}

// embeddedField spells an embedded field, whose type must go by the field's name.
func (o *output) embeddedField(t types.Type) string {
	switch t := t.(type) {
	case *types.Pointer:
		return "*" + o.embeddedField(t.Elem())
	case interface {
		Obj() *types.TypeName
		TypeArgs() *types.TypeList
	}:
		return o.embeddedName(t.Obj()) + o.speller().arguments(t.TypeArgs())
	}
	return t.String()
}

func (o *output) embeddedName(obj *types.TypeName) string {
	if obj.Pkg() == nil || isLocal(obj) {
		return obj.Name()
	}
	name := o.qualified(obj)
	if obj.Exported() || name == obj.Name() {
		return name
	}
	if !o.embedded[obj.Name()] {
		o.embedded[obj.Name()] = true
		declared, passed := o.speller().parameters(typeParams(obj.Type()))
		fmt.Fprintf(&o.helpers, "type %s%s = %s%s\n", obj.Name(), declared, name, passed)
	}
	return obj.Name()
}
