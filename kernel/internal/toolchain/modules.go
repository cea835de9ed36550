package toolchain

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"
)

// ThirdParty reports whether an import path is neither Go's nor rankbook's.
func ThirdParty(path string) bool {
	host, _, _ := strings.Cut(path, "/")
	return strings.Contains(host, ".") && !strings.HasPrefix(path+"/", Module+"/")
}

// Fetch adds to the workspace the module that provides a package, given as a
// path or as path@version. It refuses one that would change the version of a
// module already required: a process can hold only one copy of a package.
func (w *Workspace) Fetch(ctx context.Context, query string) error {
	path, _, _ := strings.Cut(query, "@")
	if err := module.CheckImportPath(path); err != nil {
		return err
	}
	if !ThirdParty(path) {
		return fmt.Errorf("%s comes with the kernel and cannot be fetched", path)
	}
	trial, err := os.MkdirTemp(w.dir, "get-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(trial)
	if err := copyModuleFiles(trial, w.dir); err != nil {
		return err
	}
	if _, err := w.tools.run(ctx, w.tools.Go, "get", "-modfile="+filepath.Join(trial, "go.mod"), query); err != nil {
		return fmt.Errorf("cannot fetch %s: %w", query, err)
	}
	before, err := requirements(w.dir)
	if err != nil {
		return err
	}
	after, err := requirements(trial)
	if err != nil {
		return err
	}
	for _, pinned := range before {
		for _, wanted := range after {
			if wanted.Path == pinned.Path && wanted.Version != pinned.Version {
				return fmt.Errorf("cannot use %s: it needs %s %s, but this kernel is built with %s and can hold only one version; choose a version that fits, with %%require %s@VERSION",
					query, wanted.Path, wanted.Version, pinned.Version, path)
			}
		}
	}
	// Renaming, and the sums first, keeps the pair usable by a build that is under way.
	for _, name := range []string{"go.sum", "go.mod"} {
		if err := os.Rename(filepath.Join(trial, name), filepath.Join(w.dir, name)); err != nil {
			return err
		}
	}
	return nil
}

func requirements(dir string) ([]module.Version, error) {
	data, err := os.ReadFile(filepath.Join(dir, "go.mod"))
	if err != nil {
		return nil, err
	}
	file, err := modfile.ParseLax("go.mod", data, nil)
	if err != nil {
		return nil, err
	}
	var versions []module.Version
	for _, require := range file.Require {
		versions = append(versions, require.Mod)
	}
	return versions, nil
}

func copyModuleFiles(to, from string) error {
	for _, name := range []string{"go.mod", "go.sum"} {
		data, err := os.ReadFile(filepath.Join(from, name))
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(to, name), data, 0o600); err != nil {
			return err
		}
	}
	return nil
}
