// Package atomicfile writes files whole or not at all, and never over an input.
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
//
// A link stays a link, and the file that it leads to is replaced. A pipe or a
// device is written to as it is. What the context's [Guard] protects is refused.
func Write(ctx context.Context, path string, fill func(io.Writer) error) error {
	if err := GuardOf(ctx).check(path); err != nil {
		return err
	}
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

func write(ctx context.Context, path string, fill func(io.Writer) error) error {
	if g := GuardOf(ctx); g.IsStdout(path) {
		return pour(ctx, g.Stdout, fill)
	}
	if file, ok := replaceable(path); ok {
		return replace(ctx, file, fill)
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_TRUNC, 0)
	if err != nil {
		return err
	}
	return errors.Join(pour(ctx, f, fill), f.Close())
}

// replaceable follows links to the regular file that path stands for, which need not exist yet.
func replaceable(path string) (file string, ok bool) {
	if info, err := os.Stat(path); err == nil {
		// The link of an open descriptor may lead to a file that has no name any more.
		file, err = filepath.EvalSymlinks(path)
		return file, err == nil && info.Mode().IsRegular()
	}
	const mostLinks = 40 // as in Linux; opening then reports the loop
	for range mostLinks {
		target, err := os.Readlink(path)
		if err != nil {
			return path, true
		}
		if dir, err := filepath.EvalSymlinks(filepath.Dir(path)); err == nil && !filepath.IsAbs(target) {
			target = filepath.Join(dir, target)
		}
		path = target
	}
	return "", false
}

func pour(ctx context.Context, to io.Writer, fill func(io.Writer) error) error {
	w := bufio.NewWriterSize(cancellable{ctx, to}, 1<<16)
	if err := fill(w); err != nil {
		return err
	}
	return w.Flush()
}

func replace(ctx context.Context, path string, fill func(io.Writer) error) (err error) {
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
	lock(f)
	if err := pour(ctx, f, fill); err != nil {
		return err
	}
	mode := fs.FileMode(0o644)
	if old, err := os.Stat(path); err == nil {
		mode = old.Mode().Perm() // a report that was made private stays so
	}
	// Some shared file systems have no modes; the file is whole all the same.
	_ = f.Chmod(mode)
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
