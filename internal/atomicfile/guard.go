package atomicfile

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

// ErrProtected ends the error for an output that would replace an input.
var ErrProtected = errors.New("choose another output")

// A Guard is what Write knows of the program around it. The zero value protects nothing.
type Guard struct {
	// Inputs are never written over, by whatever name or link.
	Inputs []string
	// IsTrace, if set, is asked of every regular file that would be replaced.
	IsTrace func(path string) bool
	// Stdout, if set, takes what is written to "-", or to a path that leads to Stdout's own file.
	Stdout io.Writer
}

type guardKey struct{}

// WithGuard returns a context under which g applies, in place of any other.
func WithGuard(ctx context.Context, g Guard) context.Context {
	return context.WithValue(ctx, guardKey{}, g)
}

// GuardOf returns the guard that applies under ctx.
func GuardOf(ctx context.Context) Guard {
	g, _ := ctx.Value(guardKey{}).(Guard)
	return g
}

// IsStdout reports whether path stands for standard output.
func (g Guard) IsStdout(path string) bool {
	f, isFile := g.Stdout.(*os.File)
	if path == "-" || !isFile {
		return path == "-" && g.Stdout != nil
	}
	own, ownErr := f.Stat()
	target, err := os.Stat(path)
	return ownErr == nil && err == nil && os.SameFile(own, target)
}

// IsStream reports whether path is standard output, a pipe or a device.
func (g Guard) IsStream(path string) bool {
	info, err := os.Stat(path)
	return g.IsStdout(path) || err == nil && !info.Mode().IsRegular() && !info.IsDir()
}

func (g Guard) check(path string) error {
	target, err := os.Stat(path)
	if err != nil || !target.Mode().IsRegular() || path == "-" && g.Stdout != nil {
		return nil //nolint:nilerr // nothing is there to lose, and writing reports any other fault
	}
	if file, err := filepath.EvalSymlinks(path); err == nil && g.IsTrace != nil && g.IsTrace(file) {
		return fmt.Errorf("%s is one of the traces, and would be lost; %w", path, ErrProtected)
	}
	for _, input := range g.Inputs {
		if source, err := os.Stat(input); err == nil && os.SameFile(source, target) {
			return fmt.Errorf("%s is one of the inputs, and would be lost; %w", path, ErrProtected)
		}
	}
	return nil
}

// Prepare refuses the paths if Write would refuse any, so that a command can stop before its
// work and write none. Otherwise it removes what killed runs left of the same files.
func Prepare(ctx context.Context, paths ...string) error {
	names := map[string]map[string]bool{} // by folder
	for _, path := range paths {
		if err := GuardOf(ctx).check(path); err != nil {
			return err
		}
		if file, ok := replaceable(path); ok {
			dir := filepath.Dir(file)
			if names[dir] == nil {
				names[dir] = map[string]bool{}
			}
			names[dir][filepath.Base(file)] = true
		}
	}
	for dir, own := range names {
		Sweep(dir, func(name string) bool { return own[name] })
	}
	return nil
}
