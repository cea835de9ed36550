package cell

import (
	"fmt"
	"go/constant"
	"go/token"
	"go/types"
	"maps"
	"path"
	"slices"
	"strings"
)

// notebookPath is the path that every cell is type-checked under. Sharing one
// makes the checker let a cell use the lower-case fields and methods of another.
const notebookPath = "main"

// Importer returns the packages with the given import paths, in that order.
type Importer func(paths []string) ([]*types.Package, error)

// Config is what a notebook starts with.
type Config struct {
	Files    *token.FileSet    // shared with the Importer
	Runtime  string            // the import path of package rt
	SQL      string            // and of package sqlcell
	Table    string            // and of package table
	Packages []string          // import paths that need no import, beside the common standard ones
	Renamed  map[string]string // import paths that stand for others
	// Dir returns the folder of an imported package's source, for its doc comments.
	Dir func(path string) string
}

// Standard lists the standard packages that need no import.
var Standard = strings.Fields(`bufio bytes cmp context encoding/csv encoding/json errors fmt image image/color image/png io
	io/fs iter log maps math math/big math/bits math/rand os os/exec path/filepath reflect regexp runtime slices sort strconv
	strings sync sync/atomic text/tabwriter time unicode unicode/utf8`)

// Scope is what a notebook's cells have declared so far.
type Scope struct {
	config  Config
	fset    *token.FileSet
	names   map[string]*entry
	decls   []*decl           // those in force, in order
	imports map[string]string // name to path; a dot import is "." + path

	serial    int                       // numbers slots, lineages and packages
	libraries map[*types.Package]string // the import path of each cell's declarations
	lineage   map[*types.TypeName]int   // shared by versions of a type that have one layout
	shared    map[int]bool              // slots that code other than a cell's statements may write
	structs   []hoisted
	witnesses []*witness
	closures  []closure
	unreached map[*entry]bool // variables whose statements did not run
	sqlLinked bool            // the worker has package sqlcell
}

// entry is the meaning of one name.
type entry struct {
	obj  types.Object
	slot int    // of a variable, or of a function that is not generic
	code string // stands for a name that the kernel provides
	cell string // that declares a variable
}

// NewScope returns the scope of a notebook in which nothing has run.
func NewScope(config Config) *Scope {
	s := &Scope{
		config: config, fset: config.Files, names: map[string]*entry{}, imports: map[string]string{},
		libraries: map[*types.Package]string{}, lineage: map[*types.TypeName]int{}, shared: map[int]bool{}, unreached: map[*entry]bool{},
	}
	for _, p := range slices.Concat(Standard, config.Packages) {
		s.imports[path.Base(p)] = p
	}
	return s
}

// provide declares the kernel's own names, the first time that a cell is checked.
func (s *Scope) provide(importer Importer) error {
	if len(s.names) > 0 {
		return nil
	}
	imported, err := importer([]string{"context"})
	if err != nil {
		return err
	}
	pkg := types.NewPackage(notebookPath, "main")
	anyType, stringType := types.Universe.Lookup("any").Type(), types.Typ[types.String]
	function := func(name, argument string, of, result types.Type, code string) {
		in := types.NewTuple(types.NewParam(token.NoPos, pkg, argument, of))
		out := types.NewTuple(types.NewParam(token.NoPos, pkg, "", result))
		s.names[name] = &entry{obj: types.NewFunc(token.NoPos, pkg, name, types.NewSignatureType(nil, nil, nil, in, out, false)), code: code}
	}
	function("Display", "value", anyType, errorType, "nb_rt.Display")
	function("nb_shell", "command", stringType, errorType, "nb_rt.Host.Shell")
	function("nb_cd", "dir", stringType, errorType, "nb_rt.Host.Chdir")
	function("nb_query", "sql", stringType, anyType, "nb_rt.SQL.Query")
	function("nb_tables", "names", stringType, anyType, "nb_rt.SQL.Tables")
	ctx := types.NewVar(token.NoPos, pkg, "ctx", imported[0].Scope().Lookup("Context").Type())
	s.names["ctx"] = &entry{obj: ctx, code: "(*nb_rt.Host.Context())"}
	return nil
}

var errorType = types.Universe.Lookup("error").Type()

func (s *Scope) next() int {
	s.serial++
	return s.serial
}

// Names describes what the notebook has declared, one name a line.
func (s *Scope) Names() []string {
	var lines []string
	for _, name := range slices.Sorted(maps.Keys(s.names)) {
		if e := s.names[name]; e.code == "" {
			lines = append(lines, describe(e.obj))
		}
	}
	return lines
}

// Lookup returns what a name means in the notebook, or nil.
func (s *Scope) Lookup(name string) types.Object {
	if e := s.names[name]; e != nil {
		return e.obj
	}
	return nil
}

// TypeName writes a type as a cell would.
func TypeName(t types.Type) string { return types.TypeString(t, packageName) }

func describe(obj types.Object) string { return types.ObjectString(obj, packageName) }

func packageName(p *types.Package) string {
	if inNotebook(p) {
		return ""
	}
	return p.Name()
}

func inNotebook(p *types.Package) bool { return p != nil && p.Path() == notebookPath }

// same reports whether code compiled against one meaning is right for the other.
func same(a, b *entry) bool {
	switch {
	case a == b:
		return true
	case a == nil || b == nil || !types.Identical(a.obj.Type(), b.obj.Type()):
		return false
	case a.slot != 0:
		return a.slot == b.slot
	}
	x, xOK := a.obj.(*types.Const)
	y, yOK := b.obj.(*types.Const)
	return xOK && yOK && x.Val().Kind() != constant.Unknown && x.Val().ExactString() == y.Val().ExactString()
}

// layoutKey is equal for two types if a value of one can be read as the other:
// they are identical but for the versions of the notebook's types in them.
func (s *Scope) layoutKey(t types.Type) string {
	return speller{name: func(obj *types.TypeName) string {
		if inNotebook(obj.Pkg()) {
			return fmt.Sprintf("#%d", s.lineage[obj])
		}
		return obj.Pkg().Path() + "." + obj.Name()
	}, leaf: func(t types.Type) (string, bool) {
		if p, ok := t.(*types.TypeParam); ok {
			return fmt.Sprintf("$%d", p.Index()), true
		}
		return "", false
	}}.spell(t)
}
