package cell

import (
	"fmt"
	"go/types"
	"iter"
	"strconv"
	"strings"
)

// speller writes types as Go source. Unlike types.TypeString, it lets the caller
// replace any part.
type speller struct {
	name     func(*types.TypeName) string    // of a type declared in some package
	leaf     func(types.Type) (string, bool) // if set, may spell any type its own way
	method   func(*types.Func) string        // if set, renames an interface's methods
	embedded func(types.Type) string         // if set, spells an embedded field
}

func (s speller) spell(t types.Type) string {
	t = types.Unalias(t)
	if s.leaf != nil {
		if text, ok := s.leaf(t); ok {
			return text
		}
	}
	return s.structure(t)
}

// structure is spell without asking leaf about t itself.
func (s speller) structure(t types.Type) string {
	switch t := t.(type) {
	case *types.Basic:
		if t.Kind() == types.UnsafePointer {
			return "nb_unsafe.Pointer"
		}
		return types.Typ[t.Kind()].Name()
	case *types.Named:
		if t.Obj().Pkg() == nil {
			return t.Obj().Name()
		}
		return s.name(t.Obj()) + s.arguments(t.TypeArgs())
	case *types.TypeParam:
		return t.Obj().Name()
	case *types.Pointer:
		return "*" + s.spell(t.Elem())
	case *types.Slice:
		return "[]" + s.spell(t.Elem())
	case *types.Array:
		return fmt.Sprintf("[%d]%s", t.Len(), s.spell(t.Elem()))
	case *types.Map:
		return fmt.Sprintf("map[%s]%s", s.spell(t.Key()), s.spell(t.Elem()))
	case *types.Chan:
		word := map[types.ChanDir]string{types.SendRecv: "chan", types.SendOnly: "chan<-", types.RecvOnly: "<-chan"}[t.Dir()]
		return fmt.Sprintf("%s (%s)", word, s.spell(t.Elem()))
	case *types.Signature:
		return "func" + s.signature(t)
	case *types.Struct:
		return s.fields(t)
	case *types.Interface:
		return s.methods(t)
	case *types.Union:
		var terms []string
		for term := range t.Terms() {
			tilde := ""
			if term.Tilde() {
				tilde = "~"
			}
			terms = append(terms, tilde+s.spell(term.Type()))
		}
		return strings.Join(terms, "|")
	}
	return t.String()
}

func (s speller) list(all iter.Seq[types.Type]) []string {
	var texts []string
	for t := range all {
		texts = append(texts, s.spell(t))
	}
	return texts
}

func (s speller) arguments(list *types.TypeList) string {
	if list.Len() == 0 {
		return ""
	}
	return "[" + strings.Join(s.list(list.Types()), ", ") + "]"
}

// parameters returns a list of type parameters as declared, and as passed on.
func (s speller) parameters(list *types.TypeParamList) (declared, passed string) {
	if list.Len() == 0 {
		return "", ""
	}
	for p := range list.TypeParams() {
		declared += p.Obj().Name() + " " + s.spell(p.Constraint()) + ","
		passed += p.Obj().Name() + ","
	}
	return "[" + declared + "]", "[" + passed + "]"
}

func (s speller) signature(t *types.Signature) string {
	in := s.list(typesOf(t.Params().Variables()))
	if last := len(in) - 1; t.Variadic() {
		if slice, ok := t.Params().At(last).Type().(*types.Slice); ok {
			in[last] = "..." + s.spell(slice.Elem())
		}
	}
	return "(" + strings.Join(in, ", ") + ") (" + strings.Join(s.list(typesOf(t.Results().Variables())), ", ") + ")"
}

func (s speller) fields(t *types.Struct) string {
	fields := make([]string, t.NumFields())
	for i := range fields {
		if f := t.Field(i); f.Embedded() && s.embedded != nil {
			fields[i] = s.embedded(f.Type())
		} else {
			fields[i] = f.Name() + " " + s.spell(f.Type())
		}
		if tag := t.Tag(i); tag != "" {
			fields[i] += " " + strconv.Quote(tag)
		}
	}
	return "struct{" + strings.Join(fields, "; ") + "}"
}

func (s speller) methods(t *types.Interface) string {
	elements := s.list(t.EmbeddedTypes())
	for m := range t.ExplicitMethods() {
		name := m.Name()
		if s.method != nil {
			name = s.method(m)
		}
		elements = append(elements, name+s.signature(m.Signature()))
	}
	return "interface{" + strings.Join(elements, "; ") + "}"
}

func typesOf[T types.Object](objects iter.Seq[T]) iter.Seq[types.Type] {
	return func(yield func(types.Type) bool) {
		for obj := range objects {
			if !yield(obj.Type()) {
				return
			}
		}
	}
}

// mentions reports whether writing t out would involve a type for which is holds.
func mentions(t types.Type, is func(types.Type) bool) bool {
	found := false
	speller{
		name: func(*types.TypeName) string { return "" },
		leaf: func(t types.Type) (string, bool) {
			found = found || is(t)
			return "", found
		},
	}.spell(t)
	return found
}

func isLocal(obj types.Object) bool { return obj.Pkg() != nil && obj.Parent() != obj.Pkg().Scope() }

func typeParams(t types.Type) *types.TypeParamList {
	if t, ok := t.(interface{ TypeParams() *types.TypeParamList }); ok {
		return t.TypeParams()
	}
	return nil
}
