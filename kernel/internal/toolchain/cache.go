package toolchain

import (
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// keepUnused is how long the files of another version of rankbook, or of a
// kernel that was killed, stay in the cache after their last use.
const keepUnused = 30 * 24 * time.Hour

// CacheDir returns the folder that holds the unpacked source and the worker.
func CacheDir() (string, error) {
	if dir := os.Getenv("RANKBOOK_CACHE"); dir != "" {
		return filepath.Abs(filepath.Join(dir, "kernel"))
	}
	dir, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("no folder for the kernel's build cache: %w; set RANKBOOK_CACHE to one", err)
	}
	return filepath.Join(dir, "rankbook", "kernel"), nil
}

// openCache makes the cache folder. The kernel runs what it finds there, so
// nobody else may be able to write to it.
func openCache() (string, error) {
	dir, err := CacheDir()
	if err != nil {
		return "", err
	}
	if err = os.MkdirAll(dir, 0o700); err == nil {
		err = makePrivate(dir)
	}
	if err != nil {
		return "", fmt.Errorf("cannot use the build cache %s: %w; set RANKBOOK_CACHE to a folder of your own", dir, err)
	}
	return dir, nil
}

func touch(dir string) {
	now := time.Now()
	_ = os.Chtimes(dir, now, now)
}

// prune is housekeeping: what it cannot remove costs only disk space.
func prune(cache string) {
	entries, _ := os.ReadDir(cache)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > keepUnused {
			_ = os.RemoveAll(filepath.Join(cache, entry.Name()))
		}
	}
}
