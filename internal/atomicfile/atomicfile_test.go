package atomicfile

import (
	"context"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func TestAFailedWriteLeavesTheOldFileAndNothingElse(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "report.pdf")
	if err := os.WriteFile(path, []byte("old"), 0o644); err != nil {
		t.Fatal(err)
	}
	err := Write(t.Context(), path, func(w io.Writer) error {
		_, _ = w.Write(make([]byte, 1<<20))
		return &fs.PathError{Op: "write", Path: "hidden", Err: syscall.ENOSPC}
	})
	if err == nil || !strings.Contains(err.Error(), path) || !strings.Contains(err.Error(), "room") {
		t.Errorf("a full disk gave %v", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	if err := Write(ctx, path, func(io.Writer) error { cancel(); return nil }); err == nil {
		t.Error("an interrupted write gave no error")
	}
	entries, _ := os.ReadDir(dir)
	if kept, _ := os.ReadFile(path); string(kept) != "old" || len(entries) != 1 {
		t.Errorf("the folder holds %v and the file %q", entries, kept)
	}
}
