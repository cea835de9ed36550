//go:build unix

package atomicfile

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func writeNew(w io.Writer) error {
	_, err := io.WriteString(w, "new")
	return err
}

func TestLinksAndPipesAreWrittenThrough(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, os.Mkdir("sub", 0o777), os.WriteFile("file", []byte("old and longer"), 0o600), os.Symlink("../file", "sub/link"),
		os.Symlink("../later/file", "sub/dangling"), os.Symlink("loop", "loop"), syscall.Mkfifo("pipe", 0o600), os.Symlink("pipe", "to-pipe"))
	for path, target := range map[string]string{"sub/link": "file", "sub/dangling": "later/file", "pipe": "pipe", "to-pipe": "pipe"} {
		before, _ := os.Lstat(path)
		read := make(chan []byte, 1)
		readTarget := func() { data, _ := os.ReadFile(target); read <- data }
		if target == "pipe" {
			go readTarget()
		}
		must(t, Write(t.Context(), path, writeNew))
		if after, _ := os.Lstat(path); !os.SameFile(before, after) {
			t.Fatalf("%s was replaced by a file of mode %v", path, after.Mode())
		}
		if target != "pipe" {
			readTarget()
		}
		if got := <-read; string(got) != "new" {
			t.Errorf("writing %s left %q in %s", path, got, target)
		}
	}
	if info, _ := os.Stat("file"); info.Mode() != 0o600 {
		t.Errorf("a private file became %v", info.Mode())
	}
	if err := Write(t.Context(), "loop", writeNew); !errors.Is(err, syscall.ELOOP) {
		t.Errorf("a link to itself gave %v", err)
	}
}

func TestStandardOutputKeepsWhatItHolds(t *testing.T) {
	t.Chdir(t.TempDir())
	log, err := os.Create("log")
	must(t, err, os.Symlink("log", "stdout"))
	defer log.Close()
	ctx := WithGuard(t.Context(), Guard{Stdout: log})
	must(t, Write(ctx, "-", writeNew), Write(ctx, "stdout", writeNew))
	if got, _ := os.ReadFile("log"); string(got) != "newnew" {
		t.Errorf("standard output holds %q", got)
	}
}

func TestInputsAreRefusedByAnyName(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, os.WriteFile("input", []byte("old"), 0o600), os.Symlink("input", "link"), os.Link("input", "twin"), os.Symlink(".", "here"))
	ctx := WithGuard(t.Context(), Guard{Inputs: []string{"input"}})
	for _, path := range []string{"input", "link", "twin", "here/input"} {
		if err := Write(ctx, path, writeNew); !errors.Is(err, ErrProtected) {
			t.Errorf("writing %s gave %v", path, err)
		}
	}
	if got, _ := os.ReadFile("input"); string(got) != "old" {
		t.Errorf("the input holds %q", got)
	}
}

func TestOnlyOurDeadLeftoversAreCleared(t *testing.T) {
	dir := t.TempDir()
	path, dead, foreign := filepath.Join(dir, "a.pdf"), filepath.Join(dir, ".a.pdf.123.part"), filepath.Join(dir, ".b.pdf.123.part")
	must(t, os.WriteFile(dead, nil, 0o600), os.WriteFile(foreign, nil, 0o600))
	// The write would fail if its own unfinished file were taken for a leftover.
	must(t, Write(t.Context(), path, func(io.Writer) error { return Prepare(t.Context(), path) }))
	if _, err := os.Stat(dead); !errors.Is(err, fs.ErrNotExist) {
		t.Error("the leftover is still there")
	}
	if _, err := os.Stat(foreign); err != nil {
		t.Error(err)
	}
}
