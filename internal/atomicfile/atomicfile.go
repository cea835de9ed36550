// Package atomicfile writes files whole or not at all.
package atomicfile

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
)

// pending holds the temporary files being written, for Abandon.
var pending sync.Map

// Write calls fill on a hidden file beside path and renames it into place once
// it is complete. On any failure, or when ctx ends, path is left as it was.
// Missing folders are made.
func Write(ctx context.Context, path string, fill func(io.Writer) error) error {
	err := write(ctx, path, fill)
	if err == nil || ctx.Err() != nil {
		return err
	}
	var pathErr *fs.PathError
	var linkErr *os.LinkError
	switch {
	case errors.As(err, &pathErr):
		err = pathErr.Err
	case errors.As(err, &linkErr):
		err = linkErr.Err
	default:
		return fmt.Errorf("cannot write %s: %w", path, err)
	}
	return fmt.Errorf("cannot write %s: %w; choose a place that you can write to and that has room", path, err)
}

func write(ctx context.Context, path string, fill func(io.Writer) error) (err error) {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	f, err := os.CreateTemp(dir, "."+filepath.Base(path)+".*.part")
	if err != nil {
		return err
	}
	pending.Store(f.Name(), struct{}{})
	defer func() {
		if err != nil {
			_ = f.Close()
			_ = os.Remove(f.Name())
		}
		pending.Delete(f.Name())
	}()
	w := bufio.NewWriterSize(cancellable{ctx, f}, 1<<16)
	if err := fill(w); err != nil {
		return err
	}
	if err := w.Flush(); err != nil {
		return err
	}
	// Some shared file systems have no modes; the file is whole all the same.
	_ = f.Chmod(0o644)
	// A full disk may show only here on a network file system.
	if err := errors.Join(f.Sync(), f.Close(), ctx.Err()); err != nil {
		return err
	}
	return os.Rename(f.Name(), path)
}

// Abandon removes the files still being written. It is for a process that is
// about to exit without waiting for its writers.
func Abandon() {
	for name := range pending.Range {
		if name, ok := name.(string); ok {
			_ = os.Remove(name)
		}
	}
}

type cancellable struct {
	ctx context.Context
	w   io.Writer
}

func (c cancellable) Write(p []byte) (int, error) {
	if err := c.ctx.Err(); err != nil {
		return 0, err
	}
	return c.w.Write(p)
}
