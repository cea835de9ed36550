package toolchain

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// Module is the import path of rankbook.
const Module = "github.com/rankbook/rankbook"

// Import paths of the packages that cells are built against.
const (
	RuntimePackage = Module + "/kernel/internal/rt"
	SQLPackage     = Module + "/kernel/internal/sqlcell"
	DisplayPackage = Module + "/kernel/display"
	workerPackage  = Module + "/kernel/internal/worker"
)

// walkSource visits the files that a build needs, in a fixed order.
func walkSource(source fs.FS, visit func(name string) error) error {
	return fs.WalkDir(source, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && entry.Name() == "testdata":
			return fs.SkipDir
		case entry.IsDir() || strings.HasSuffix(name, "_test.go"):
			return nil
		}
		return visit(name)
	})
}

func hashSource(source fs.FS) (string, error) {
	sum := sha256.New()
	err := walkSource(source, func(name string) error {
		data, err := fs.ReadFile(source, name)
		fmt.Fprintf(sum, "%s %d\n", name, len(data))
		sum.Write(data)
		return err
	})
	return hex.EncodeToString(sum.Sum(nil)[:10]), err
}

// unpack copies the source to dir, whole or not at all, unless it is there.
func unpack(source fs.FS, dir string) error {
	if exists(dir) {
		return nil
	}
	part, err := os.MkdirTemp(filepath.Dir(dir), "part-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(part)
	err = walkSource(source, func(name string) error {
		data, err := fs.ReadFile(source, name)
		if err != nil {
			return err
		}
		target := filepath.Join(part, filepath.FromSlash(name))
		if err := os.MkdirAll(filepath.Dir(target), 0o700); err != nil {
			return err
		}
		return os.WriteFile(target, data, 0o600)
	})
	if err != nil {
		return err
	}
	// Another kernel may have unpacked the same files meanwhile.
	if err := os.Rename(part, dir); err != nil && !exists(dir) {
		return err
	}
	return nil
}

// PublicPackages returns the import paths of the packages in source that are
// not internal, in order.
func PublicPackages(source fs.FS) []string {
	var paths []string
	// Embedded files cannot fail to be listed.
	_ = walkSource(source, func(name string) error {
		dir := path.Dir(name)
		if path.Ext(name) == ".go" && !slices.Contains(strings.Split(dir, "/"), "internal") {
			paths = append(paths, Module+"/"+dir)
		}
		return nil
	})
	slices.Sort(paths)
	return slices.Compact(paths)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
