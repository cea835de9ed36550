package session

import (
	"context"
	"fmt"
	"go/types"
	"os"
	"runtime"
	"slices"
	"time"

	"golang.org/x/mod/module"
	"golang.org/x/tools/go/gcexportdata"

	"github.com/rankbook/rankbook/kernel/internal/cell"
	"github.com/rankbook/rankbook/kernel/internal/toolchain"
)

// notPackages are words that mean something else to the go command.
var notPackages = []string{"C", "all", "cmd", "main", "std", "tool", "work"}

// importer builds packages as cells need them. Only running a cell fetches a
// module; typing in one does not.
func (s *Session) importer(ctx context.Context, fetch bool) cell.Importer {
	return func(paths []string) ([]*types.Package, error) {
		for _, path := range paths {
			if slices.Contains(notPackages, path) || module.CheckImportPath(path) != nil {
				return nil, fmt.Errorf("%q is not the path of a package that a cell can import", path)
			}
		}
		err := s.workspace.Build(ctx, paths...)
		if i := slices.IndexFunc(paths, s.unfetched); err != nil && fetch && i >= 0 {
			if err = s.workspace.Fetch(ctx, paths[i]); err == nil {
				err = s.workspace.Build(ctx, paths...)
			}
		}
		if err != nil {
			return nil, err
		}
		imported := make([]*types.Package, len(paths))
		for i, path := range paths {
			if imported[i], err = s.readTypes(path); err != nil {
				return nil, err
			}
		}
		return imported, nil
	}
}

func (s *Session) unfetched(path string) bool {
	_, built := s.workspace.Library(path)
	return !built && toolchain.ThirdParty(path)
}

func (s *Session) readTypes(path string) (*types.Package, error) {
	if path == "unsafe" {
		return types.Unsafe, nil
	}
	if pkg := s.packages[path]; pkg != nil && pkg.Complete() {
		return pkg, nil
	}
	library, ok := s.workspace.Library(path)
	if !ok {
		return nil, fmt.Errorf("package %s has no Go files for this system", path)
	}
	file, err := os.Open(library.Export)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var pkg *types.Package
	// Unlike go/importer, this also reads what a somewhat newer Go has compiled.
	data, err := gcexportdata.NewReader(file) //nolint:staticcheck // archives are supported until Go 1.29
	if err == nil {
		pkg, err = gcexportdata.Read(data, s.fset, s.packages, path)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the types of %s: %w; rankbook was built with %s, so build it again with the Go that is installed", path, err, runtime.Version())
	}
	return pkg, nil
}

// askTimeout bounds an editor's question, which holds up the cells behind it.
const askTimeout = 10 * time.Second

// ask runs a question about half-written code, which at worst has no answer.
func (s *Session) ask(ctx context.Context, question func(cell.Importer)) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	defer func() { _ = recover() }()
	if s.Ready(ctx) == nil {
		question(s.importer(ctx, false))
	}
}

// Inspect describes the name at a byte offset in code, or returns nil.
func (s *Session) Inspect(ctx context.Context, code string, offset int) (help *cell.Help) {
	s.ask(ctx, func(importer cell.Importer) { help = s.scope.Inspect(code, offset, importer) })
	return help
}

// Lookup returns what a name means in the notebook, or nil.
func (s *Session) Lookup(name string) types.Object { return s.scope.Lookup(name) }

// Build compiles packages ahead of the cells that will name them.
func (s *Session) Build(ctx context.Context, paths ...string) error {
	if err := s.Ready(ctx); err != nil {
		return err
	}
	return s.workspace.Build(ctx, paths...)
}
