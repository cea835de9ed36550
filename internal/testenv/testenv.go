// Package testenv finds what tests need from outside the module: the reference
// captures and other programs. A test skips when one is absent, unless
// RANKBOOK_REQUIRE_ALL is set, as it is in CI.
package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Missing skips the test for the given reason, or fails it where nothing may be skipped.
func Missing(tb testing.TB, format string, args ...any) {
	tb.Helper()
	if os.Getenv("RANKBOOK_REQUIRE_ALL") != "" {
		tb.Fatalf(format, args...)
	}
	tb.Skipf(format, args...)
}

// Root returns the folder that holds go.mod.
func Root(tb testing.TB) string {
	tb.Helper()
	dir, err := os.Getwd()
	if err != nil {
		tb.Fatal(err)
	}
	for {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
		parent := filepath.Dir(dir)
		if parent == dir {
			tb.Fatal("no go.mod above the test's folder")
		}
		dir = parent
	}
}

// Shared returns the path of a file or folder among the reference captures,
// which lie in a folder named shared beside the checkout.
func Shared(tb testing.TB, path string) string {
	tb.Helper()
	full := filepath.Join(Root(tb), "..", "shared", filepath.FromSlash(path))
	if _, err := os.Stat(full); err != nil {
		Missing(tb, "the reference file ../shared/%s is absent", path)
	}
	return full
}

// Slow skips the test under -short, which is what make test-fast runs.
func Slow(tb testing.TB) {
	tb.Helper()
	if testing.Short() {
		tb.Skip("too slow for -short")
	}
}

// Program returns the path of the first of the named programs that is installed.
// Starting a compiler, a browser or an office suite is Slow.
func Program(tb testing.TB, names ...string) string {
	tb.Helper()
	Slow(tb)
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	Missing(tb, "%s is not installed", names[0])
	return ""
}
