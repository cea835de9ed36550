package cell

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// generatedPrefix begins the import path of every package made from a cell.
const generatedPrefix = "notebook/"

var generatedNames = regexp.MustCompile(generatedPrefix + `(library|cell)\d+\.|nb_p\d+\.|Nb_`)

// Tidy removes generated names from a compiler's message or a function's name.
func Tidy(text string) string {
	return strings.ReplaceAll(generatedNames.ReplaceAllString(text, ""), "nb_run", "cell")
}

// output is a package being generated.
type output struct {
	*checked
	program *Program
	path    string
	body    strings.Builder
	helpers strings.Builder // declarations that the body turns out to need

	aliases  map[string]string // import path to name
	slots    map[*entry]string
	embedded map[string]bool     // other packages' types that have their own name here
	native   map[*types.Var]bool // lower-case fields that belong to this package

	edits
	cell     *Cell        // whose text is being rewritten
	at       token.Pos    // about where, for errors
	function types.Object // the function being rewritten
	queries  bool         // the cell runs SQL
	shadows  map[*entry]bool
	inLoop   bool // of the cell's statements, outside any function literal
}

func (p *Program) newOutput(path string) *output {
	return &output{
		checked: p.checked, program: p, path: path,
		aliases: map[string]string{p.checked.scope.config.Runtime: "nb_rt", "unsafe": "nb_unsafe"},
		slots:   map[*entry]string{}, embedded: map[string]bool{}, native: map[*types.Var]bool{},
		edits: edits{before: map[ast.Node]string{}, after: map[ast.Node]string{}, opening: map[ast.Node]string{}},
	}
}

func (o *output) finish(blank []string) Package {
	pkg := Package{Path: o.path, Imports: slices.Clone(blank)}
	body := o.helpers.String() + o.body.String()
	var head strings.Builder
	if o == o.program.library {
		head.WriteString("package notebook\n") // as %T shows it
	} else {
		head.WriteString("package main\n")
	}
	for _, path := range blank {
		fmt.Fprintf(&head, "import _ %q\n", path)
	}
	for _, path := range slices.Sorted(maps.Keys(o.aliases)) {
		if name := o.aliases[path]; strings.Contains(body, name+".") {
			fmt.Fprintf(&head, "import %s %q\n", name, path)
			if !strings.HasPrefix(path, generatedPrefix) {
				pkg.Imports = append(pkg.Imports, path)
			}
		}
	}
	// These two are used even if only a string in the cell spells their names.
	for name, use := range map[string]string{"nb_rt.": "var _ nb_rt.Worker\n", "nb_unsafe.": "var _ nb_unsafe.Pointer\n"} {
		if strings.Contains(body, name) {
			body += use
		}
	}
	pkg.Source = []byte(head.String() + body)
	return pkg
}

func exported(name string) string {
	if token.IsExported(name) || name == "_" {
		return name
	}
	return "Nb_" + name
}

// from returns the prefix by which this package names what another declares.
func (o *output) from(path string) string {
	if path == o.path {
		return ""
	}
	if o.aliases[path] == "" {
		o.aliases[path] = fmt.Sprintf("nb_p%d", len(o.aliases))
	}
	return o.aliases[path] + "."
}

// qualified returns this package's name for a package-level object.
func (o *output) qualified(obj types.Object) string {
	if !inNotebook(obj.Pkg()) {
		return o.from(obj.Pkg().Path()) + obj.Name()
	}
	home := o.scope.libraries[obj.Pkg()]
	// A type is declared under its own name, which %T shows.
	if _, isType := obj.(*types.TypeName); isType && home == o.path {
		return obj.Name()
	}
	return o.from(home) + exported(obj.Name())
}

func methodName(m *types.Func) string {
	if inNotebook(m.Pkg()) {
		return exported(m.Name())
	}
	return m.Name()
}

// slot returns the name of the pointer to a variable's or function's storage.
func (o *output) slot(e *entry) string {
	if o.slots[e] == "" {
		o.slots[e] = fmt.Sprintf("nb_s%d", len(o.slots))
		find, pointer := "Slot", o.pointerTo(e.obj.Type())
		// A variable is in scope only once the statement that stores it has run.
		if old := o.scope.names[e.obj.Name()]; old != nil && old.slot == e.slot {
			if _, variable := old.obj.(*types.Var); variable {
				find = "Made"
			}
		}
		fmt.Fprintf(&o.helpers, "var %s = nb_rt.%s(%d, %s)\n", o.slots[e], find, e.slot, pointer)
	}
	return o.slots[e]
}

// speller writes types as this package must.
func (o *output) speller() speller {
	s := speller{method: methodName}
	s.name = func(obj *types.TypeName) string {
		if isLocal(obj) {
			return obj.Name()
		}
		return o.qualified(obj)
	}
	s.embedded = o.embeddedField
	s.leaf = func(t types.Type) (string, bool) {
		if hidden(t) {
			o.program.fail(o.at, "%s is not exported, and a notebook cannot keep it inside a struct of its own; store it as an interface", types.TypeString(t, packageName))
		}
		if t, ok := t.(*types.Struct); ok && hoistable(t) {
			h := o.hoist(t)
			return o.from(h.home) + h.name, true
		}
		return "", false
	}
	return s
}

func (o *output) spell(t types.Type) string { return o.speller().spell(t) }

// directive makes the compiler place what follows where the cell has it.
func (o *output) directive(pos token.Pos) string {
	at := o.scope.fset.Position(pos)
	return fmt.Sprintf("/*line %s:%d:%d*/", at.Filename, max(at.Line, 1), max(at.Column, 1))
}
