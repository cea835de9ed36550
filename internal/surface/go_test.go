package surface

import (
	"fmt"
	"go/types"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"

	"github.com/rankbook/rankbook/internal/testenv"
)

func TestGoSurface(t *testing.T) {
	config := &packages.Config{Mode: packages.NeedName | packages.NeedTypes, Dir: testenv.Root(t)}
	all, err := packages.Load(config, "./...")
	if err != nil || packages.PrintErrors(all) > 0 {
		t.Fatalf("loading the packages: %v", err)
	}
	var lines []string
	for _, p := range all {
		if p.Name == "main" || strings.Contains(p.PkgPath, "/internal") {
			continue
		}
		for _, name := range p.Types.Scope().Names() {
			for _, line := range describe(p.Types.Scope().Lookup(name)) {
				// What names an internal type is plumbing between packages, out of other modules' reach.
				if !strings.Contains(line, "internal/") {
					lines = append(lines, qualify(p.Types)+": "+line)
				}
			}
		}
	}
	Check(t, "go", lines)
}

func qualify(p *types.Package) string {
	return strings.TrimPrefix(p.Path(), "github.com/rankbook/rankbook/")
}

// spell leaves out the names of parameters, which are free to change.
func spell(t types.Type) string {
	if f, ok := t.(*types.Signature); ok && f.TypeParams() == nil {
		unnamed := func(tuple *types.Tuple) *types.Tuple {
			var vars []*types.Var
			for v := range tuple.Variables() {
				vars = append(vars, types.NewParam(0, nil, "", v.Type()))
			}
			return types.NewTuple(vars...)
		}
		t = types.NewSignatureType(nil, nil, nil, unnamed(f.Params()), unnamed(f.Results()), f.Variadic())
	}
	return types.TypeString(t, qualify)
}

func describe(object types.Object) []string {
	if !object.Exported() {
		return nil
	}
	switch o := object.(type) {
	case *types.Const:
		return []string{fmt.Sprintf("const %s %s = %s", o.Name(), spell(o.Type()), o.Val())}
	case *types.TypeName:
		return describeType(o)
	}
	return []string{object.Name() + " " + spell(object.Type())}
}

func describeType(o *types.TypeName) []string {
	var lines []string
	if s, ok := o.Type().Underlying().(*types.Struct); ok {
		lines = append(lines, "type "+o.Name()+" struct")
		for f := range s.Fields() {
			if f.Exported() {
				lines = append(lines, o.Name()+"."+f.Name()+" "+spell(f.Type()))
			}
		}
	} else {
		// An interface is one line, since one more method breaks those who implement it.
		lines = append(lines, "type "+o.Name()+" "+spell(o.Type().Underlying()))
	}
	for m := range types.NewMethodSet(types.NewPointer(o.Type())).Methods() {
		if m.Obj().Exported() {
			lines = append(lines, o.Name()+"."+m.Obj().Name()+" "+spell(m.Type()))
		}
	}
	return lines
}
