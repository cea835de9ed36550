package toolchain

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
)

// Workspace is one notebook's build folder: its go.mod, which grows with the
// modules that cells import, and the packages compiled from its cells.
type Workspace struct {
	tools     *Toolchain
	dir       string
	linkFlags []string

	mu        sync.Mutex
	libraries map[string]Library
	cells     map[string]string // import path to archive
}

// Library is a package compiled for use in plugins.
type Library struct {
	ImportPath string
	Export     string // its archive, which also holds its types
	Dir        string // its source
	Error      *struct{ Err string }
	DepsErrors []struct{ Err string }
}

// NewWorkspace makes an empty workspace, which Close removes.
func (t *Toolchain) NewWorkspace() (*Workspace, error) {
	dir, err := os.MkdirTemp(t.cache, "session-")
	if err != nil {
		return nil, err
	}
	w := &Workspace{tools: t, dir: dir, libraries: map[string]Library{}, cells: map[string]string{}}
	w.linkFlags, err = t.linkFlags(dir)
	if err := errors.Join(err, copyModuleFiles(dir, t.source)); err != nil {
		w.Close()
		return nil, err
	}
	return w, nil
}

// Close removes the workspace's files.
func (w *Workspace) Close() { _ = os.RemoveAll(w.dir) }

// Library returns a package that Build has built.
func (w *Workspace) Library(path string) (Library, bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	library, ok := w.libraries[path]
	return library, ok
}

// Build compiles the packages and what they import, where that has not been
// done. It may be called while a cell is being compiled.
func (w *Workspace) Build(ctx context.Context, paths ...string) error {
	missing := slices.DeleteFunc(slices.Clone(paths), func(path string) bool {
		_, ok := w.Library(path)
		return ok || path == "unsafe"
	})
	if len(missing) == 0 {
		return nil
	}
	return w.list(ctx, missing)
}

func (w *Workspace) list(ctx context.Context, paths []string) error {
	args := []string{"-e", "-buildmode=plugin", "-export", "-deps", "-modfile=" + filepath.Join(w.dir, "go.mod"),
		"-json=ImportPath,Export,Dir,Error,DepsErrors", "--", "runtime/cgo", RuntimePackage}
	out, err := w.tools.goCommand(ctx, "list", append(args, paths...)...)
	if err != nil {
		return err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	var failure error
	for decoder := json.NewDecoder(bytes.NewReader(out)); decoder.More(); {
		var library Library
		if err := decoder.Decode(&library); err != nil {
			return err
		}
		switch {
		case library.Error != nil && failure == nil:
			failure = &ToolError{strings.TrimSpace(library.Error.Err)}
		case library.Export != "" && len(library.DepsErrors) == 0:
			w.libraries[library.ImportPath] = library
		}
	}
	return failure
}

// Refresh builds again any library whose archive has left Go's cache, which Go
// trims by itself under a notebook that stays open for days.
func (w *Workspace) Refresh(ctx context.Context) error {
	touch(w.dir)
	touch(filepath.Dir(w.tools.source))
	var gone []string
	w.mu.Lock()
	for path, library := range w.libraries {
		if !exists(library.Export) && !strings.HasPrefix(path, "vendor/") {
			gone = append(gone, path)
		}
	}
	w.mu.Unlock()
	if len(gone) == 0 {
		return nil
	}
	return w.list(ctx, gone)
}

// Compile compiles a package of one file, which later ones may import.
func (w *Workspace) Compile(ctx context.Context, importPath string, source []byte) error {
	base := filepath.Join(w.dir, path.Base(importPath))
	defer os.Remove(base + ".go")
	config, err := w.writeImportConfig()
	if err := errors.Join(err, os.WriteFile(base+".go", source, 0o600)); err != nil {
		return err
	}
	_, err = w.tool(ctx, "compile", "-o", base+".a", "-p", importPath, "-importcfg", config, "-trimpath", w.dir,
		"-complete", "-dynlink", "-dwarf=false", "-nolocalimports", fmt.Sprint("-c=", min(runtime.GOMAXPROCS(0), 4)), "-pack", base+".go")
	if err == nil {
		w.mu.Lock()
		w.cells[importPath] = base + ".a"
		w.mu.Unlock()
	}
	return err
}

// Link makes a plugin of a main package just compiled, and returns its file,
// which the caller removes.
func (w *Workspace) Link(ctx context.Context, importPath string) (string, error) {
	base := filepath.Join(w.dir, path.Base(importPath))
	defer os.Remove(base + ".a")
	config, err := w.writeImportConfig()
	w.mu.Lock()
	delete(w.cells, importPath)
	w.mu.Unlock()
	if err != nil {
		return "", err
	}
	// The linker leaves its temporary files behind when it is interrupted.
	scratch, err := os.MkdirTemp(w.dir, "link-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(scratch)
	_, err = w.tool(ctx, "link", slices.Concat(w.linkFlags,
		[]string{"-o", base + ".so", "-importcfg", config, "-buildmode=plugin", "-pluginpath", importPath, "-tmpdir", scratch, base + ".a"})...)
	return base + ".so", err
}

// tool runs the compiler or the linker. Each lives for a fraction of a second,
// a good part of which would go to collecting garbage.
func (w *Workspace) tool(ctx context.Context, name string, args ...string) ([]byte, error) {
	return w.tools.runWith(ctx, []string{"GOGC=off", "GOMEMLIMIT=1GiB"}, filepath.Join(w.tools.toolDir, name), args...)
}

func (w *Workspace) writeImportConfig() (string, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	var config bytes.Buffer
	for _, path := range slices.Sorted(maps.Keys(w.libraries)) {
		fmt.Fprintf(&config, "packagefile %s=%s\n", path, w.libraries[path].Export)
	}
	for _, path := range slices.Sorted(maps.Keys(w.cells)) {
		fmt.Fprintf(&config, "packagefile %s=%s\n", path, w.cells[path])
	}
	name := filepath.Join(w.dir, "importcfg")
	return name, os.WriteFile(name, config.Bytes(), 0o600)
}
