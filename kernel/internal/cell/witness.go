package cell

import (
	"fmt"
	"go/ast"
	"go/types"
	"slices"
	"strings"
)

// A variable may have a type that its library does not export, as after
// order := binary.LittleEndian. No other package can write that type, but the
// compiler can infer it from an expression that has it. A witness is such an
// expression, found by searching outwards from what the cell names. It is made of
// generic functions that return nil pointers, so evaluating it does nothing.

// witness is a way to write an expression of type *t.
type witness struct {
	t types.Type

	// It starts from a package-level object, or from t itself if that can be written,
	root      types.Object
	arguments *types.TypeList
	// or it is a field or method of another witness, or else a part of that one's structure.
	from   *witness
	member types.Object
}

// maxWitnesses bounds a search, which a large library could keep going for long.
const maxWitnesses = 20_000

// hidden reports whether t itself cannot be written outside its library.
func hidden(t types.Type) bool {
	private := func(obj types.Object) bool { return obj.Pkg() != nil && !inNotebook(obj.Pkg()) && !obj.Exported() }
	switch t := t.(type) {
	case *types.Named:
		return private(t.Obj())
	case *types.Struct:
		return slices.ContainsFunc(slices.Collect(t.Fields()), func(f *types.Var) bool { return private(f) })
	case *types.Interface:
		return slices.ContainsFunc(slices.Collect(t.ExplicitMethods()), func(m *types.Func) bool { return private(m) })
	}
	return false
}

// pattern spells types with a type parameter in the place of each hidden one.
type pattern struct {
	speller
	holes []types.Type
}

func (o *output) newPattern() *pattern {
	p := &pattern{speller: o.speller()}
	plain := p.leaf
	p.leaf = func(t types.Type) (string, bool) {
		if !hidden(t) {
			return plain(t)
		}
		i := slices.IndexFunc(p.holes, func(hole types.Type) bool { return types.Identical(hole, t) })
		if i < 0 {
			i, p.holes = len(p.holes), append(p.holes, t)
		}
		return fmt.Sprintf("nb_T%d", i), true
	}
	return p
}

func (p *pattern) holeParameters() string {
	text := ""
	for i, hole := range p.holes {
		constraint := "interface{}"
		if types.Comparable(hole) {
			constraint = "comparable"
		}
		text += fmt.Sprintf("nb_T%d %s,", i, constraint)
	}
	return text
}

// helper declares a function that returns nil, and returns its name.
func (o *output) helper(typeParameters, parameters, result string) string {
	name := fmt.Sprintf("nb_h%d", o.scope.next())
	fmt.Fprintf(&o.helpers, "func %s[%s](%s) *%s { return nil }\n", name, typeParameters, parameters, result)
	return name
}

// pointerTo returns a harmless expression of type *t.
func (o *output) pointerTo(t types.Type) string {
	p := o.newPattern()
	text := p.spell(t)
	if len(p.holes) == 0 {
		return "(*" + text + ")(nil)"
	}
	var parameters, arguments []string
	for i, hole := range p.holes {
		w := o.findWitness(hole)
		if w == nil {
			o.program.fail(o.at, "a later cell could not name %s, which its package does not export; declare the variable with an interface type, or inside a block", types.TypeString(hole, packageName))
			return "nil"
		}
		parameters, arguments = append(parameters, fmt.Sprintf("*nb_T%d", i)), append(arguments, o.witnessText(w))
	}
	return o.helper(p.holeParameters(), strings.Join(parameters, ", "), text) + "(" + strings.Join(arguments, ", ") + ")"
}

func (o *output) witnessText(w *witness) string {
	switch w.root.(type) {
	case *types.TypeName:
		return "(*" + o.qualified(w.root) + ")(nil)"
	case *types.Var:
		return "&" + o.qualified(w.root)
	case *types.Func, *types.Const:
		return "nb_rt.Ptr(" + o.qualified(w.root) + o.speller().arguments(w.arguments) + ")"
	}
	if w.from == nil {
		return o.pointerTo(w.t)
	}
	from, p := o.witnessText(w.from), o.newPattern()
	var constraint string
	switch member := w.member.(type) {
	case *types.Var:
		return "&nb_rt.New(" + from + ")." + member.Name()
	case *types.Func:
		constraint = "interface{" + member.Name() + p.signature(member.Signature()) + "}"
		if !types.IsInterface(w.from.t) {
			from = "nb_rt.Ptr(" + from + ")" // a pointer has all the methods
		}
	default:
		constraint = "interface{~" + p.structure(w.from.t.Underlying()) + "}"
	}
	result := p.spell(w.t)
	return o.helper("nb_X "+constraint+","+p.holeParameters(), "*nb_X", result) + "(" + from + ")"
}

// findWitness searches breadth first, and remembers what it finds for later cells.
func (o *output) findWitness(target types.Type) *witness {
	queue := slices.Concat(o.scope.witnesses, o.roots())
	seen := map[string]bool{}
	for i := 0; i < len(queue) && i < maxWitnesses; i++ {
		w := queue[i]
		if types.Identical(w.t, target) {
			if !slices.Contains(o.scope.witnesses, w) {
				o.scope.witnesses = append(o.scope.witnesses, w)
			}
			return w
		}
		if key := o.scope.layoutKey(w.t); !seen[key] {
			seen[key] = true
			queue = append(queue, w.steps()...)
		}
	}
	return nil
}

// roots returns what the cell names in libraries, and the types of its expressions.
func (o *output) roots() []*witness {
	var named, typed []*witness
	unwritable := func(t types.Type) bool {
		_, parameter := t.(*types.TypeParam)
		n, isNamed := t.(*types.Named)
		return hidden(t) || parameter || isNamed && isLocal(n.Obj())
	}
	for n := range ast.Preorder(o.checked.cell.run) {
		e, _ := n.(ast.Expr)
		if value := o.info.Types[e]; value.IsValue() && value.Value == nil && !value.IsNil() && !mentions(value.Type, unwritable) {
			if _, isTuple := value.Type.(*types.Tuple); !isTuple && typeParams(value.Type).Len() == 0 || isInstance(value.Type) {
				typed = append(typed, &witness{t: value.Type})
			}
		}
		id, _ := n.(*ast.Ident)
		obj := o.info.Uses[id]
		if obj == nil || obj.Pkg() == nil || inNotebook(obj.Pkg()) || isLocal(obj) || obj.Pkg() == types.Unsafe {
			continue
		}
		instance := o.info.Instances[id]
		if _, isFunction := obj.(*types.Func); isFunction && instance.Type != nil {
			if !slices.ContainsFunc(slices.Collect(instance.TypeArgs.Types()), func(t types.Type) bool { return mentions(t, unwritable) }) {
				named = append(named, &witness{t: instance.Type, root: obj, arguments: instance.TypeArgs})
			}
		} else if instance.Type == nil {
			named = append(named, &witness{t: obj.Type(), root: obj})
		}
	}
	return append(named, typed...)
}

func isInstance(t types.Type) bool {
	named, ok := t.(*types.Named)
	return ok && named.TypeArgs().Len() > 0
}

// steps returns the witnesses that can be had from w in one move.
func (w *witness) steps() []*witness {
	var next []*witness
	parts := func(member types.Object, within ...types.Type) {
		for _, t := range within {
			next = append(next, &witness{t: t, from: w, member: member})
		}
	}
	ofSignature := func(t *types.Signature) []types.Type {
		return slices.Concat(slices.Collect(typesOf(t.Results().Variables())), slices.Collect(typesOf(t.Params().Variables())))
	}
	receiver := types.Type(types.NewPointer(w.t))
	switch t := w.t.Underlying().(type) {
	case *types.Map:
		parts(nil, t.Key(), t.Elem())
	case interface{ Elem() types.Type }:
		parts(nil, t.Elem())
	case *types.Signature:
		parts(nil, ofSignature(t)...)
	case *types.Interface:
		receiver = w.t
	case *types.Struct:
		for _, f := range fieldsOf(w.t) {
			// Selecting through an embedded pointer would dereference nil.
			if _, _, indirect := types.LookupFieldOrMethod(w.t, true, f.Pkg(), f.Name()); f.Exported() && !indirect {
				parts(f, f.Type())
			}
		}
	}
	for selection := range types.NewMethodSet(receiver).Methods() {
		if m, ok := selection.Obj().(*types.Func); ok && m.Exported() {
			parts(m, ofSignature(m.Signature())...)
		}
	}
	return next
}

// fieldsOf returns the fields that can be selected from a value of type t,
// promoted ones too.
func fieldsOf(t types.Type) []*types.Var {
	var fields []*types.Var
	seen := map[*types.Struct]bool{}
	for queue := []types.Type{t}; len(queue) > 0 && len(seen) < 100; queue = queue[1:] {
		inner := queue[0].Underlying()
		if pointer, ok := inner.(*types.Pointer); ok {
			inner = pointer.Elem().Underlying()
		}
		s, ok := inner.(*types.Struct)
		if !ok || seen[s] {
			continue
		}
		seen[s] = true
		for f := range s.Fields() {
			if found, _, _ := types.LookupFieldOrMethod(t, true, f.Pkg(), f.Name()); found == f {
				fields = append(fields, f)
			}
			if f.Embedded() {
				queue = append(queue, f.Type())
			}
		}
	}
	return fields
}
