// Package toolchain builds the kernel's worker and its cells with the user's Go
// and C compilers.
//
// The source embedded in rankbook is unpacked into a private cache, keyed by its
// hash. Libraries are built by the go command, with -trimpath so that a new
// version of rankbook recompiles only the packages that changed. A cell is
// compiled and linked by calling those two tools directly: that spares each cell
// the go command's scan of every dependency, and keeps cells out of Go's cache.
package toolchain

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"go/version"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"golang.org/x/mod/modfile"
)

// Parquet's lz4 assembly does not build in a plugin, hence noasm. The linker
// would read the libraries' debugging symbols for every cell, only to drop them.
var buildFlags = []string{"-trimpath", "-tags=noasm", "-gcflags=all=-dwarf=false"}

// Toolchain is a Go installation and rankbook's source, unpacked for it.
type Toolchain struct {
	Go      string // the go command
	Version string // such as go1.26.1
	CC      string // the C compiler, with any arguments

	cache   string
	source  string // the module's root
	worker  string
	toolDir string
	env     []string
	linking string // the C compiler's options for linking
}

// Supported explains why the kernel cannot run on this system, if it cannot.
func Supported() error {
	switch runtime.GOOS {
	case "linux", "darwin":
		return nil
	case "windows":
		return errors.New("notebooks need Go plugins, which Windows lacks; install WSL (wsl --install) and use rankbook's Linux build and Jupyter inside it. The other commands work here")
	}
	return fmt.Errorf("notebooks run on Linux and macOS, not on %s; the other commands work here", runtime.GOOS)
}

// Open finds the compilers, saying what is missing, and unpacks source.
func Open(ctx context.Context, source fs.FS) (*Toolchain, error) {
	if err := Supported(); err != nil {
		return nil, err
	}
	needed, err := neededVersion(source)
	if err != nil {
		return nil, err
	}
	t := &Toolchain{Go: findGo()}
	if t.Go == "" {
		return nil, fmt.Errorf("notebooks need Go, which is not on PATH; install %s or later from https://go.dev/dl", needed)
	}
	if t.cache, err = openCache(); err != nil {
		return nil, err
	}
	hash, err := hashSource(source)
	if err != nil {
		return nil, err
	}
	home := filepath.Join(t.cache, hash)
	t.source = filepath.Join(home, "source")
	if err = os.MkdirAll(home, 0o700); err == nil {
		err = unpack(source, t.source)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot fill the build cache: %w; make room, or set RANKBOOK_CACHE to another folder", err)
	}
	touch(home)
	prune(t.cache)
	if err := t.configure(ctx, needed); err != nil {
		return nil, err
	}
	return t, nil
}

func neededVersion(source fs.FS) (string, error) {
	data, err := fs.ReadFile(source, "go.mod")
	if err != nil {
		return "", err
	}
	file, err := modfile.ParseLax("go.mod", data, nil)
	if err != nil {
		return "", err
	}
	return "go" + file.Go.Version, nil
}

// findGo prefers the go command that the kernel was installed with, as Jupyter
// is often started with a shorter PATH than a terminal has.
func findGo() string {
	for _, name := range []string{os.Getenv("RANKBOOK_GO"), "go"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	return ""
}

// configure fixes every setting that could make two builds differ.
func (t *Toolchain) configure(ctx context.Context, needed string) error {
	t.env = append(os.Environ(), "GOFLAGS=-buildvcs=false", "GOWORK=off", "GO111MODULE=on", "CGO_ENABLED=1",
		"GOOS="+runtime.GOOS, "GOARCH="+runtime.GOARCH)
	// The tools read these from the environment alone; go env also knows Go's own settings file.
	passed := []string{"GOROOT", "GOEXPERIMENT", "GOAMD64", "GOARM64", "GOFIPS140"}
	out, err := t.run(ctx, t.Go, append([]string{"env", "-json", "GOVERSION", "GOTOOLDIR", "CC"}, passed...)...)
	var settings map[string]string
	if err == nil {
		err = json.Unmarshal(out, &settings)
	}
	if err != nil {
		return fmt.Errorf("%s does not work: %w; notebooks need %s or later", t.Go, err, needed)
	}
	t.Version, t.toolDir, t.CC = settings["GOVERSION"], settings["GOTOOLDIR"], settings["CC"]
	if release, _, _ := strings.Cut(t.Version, " "); version.IsValid(release) && version.Compare(release, needed) < 0 {
		return fmt.Errorf("notebooks need %s or later, and %s is %s; install it from https://go.dev/dl", needed, t.Go, release)
	}
	compiler, _, _ := strings.Cut(t.CC, " ")
	if _, err := exec.LookPath(compiler); err != nil {
		remedy := "install gcc (apt install gcc, or dnf install gcc), or set CC"
		if runtime.GOOS == "darwin" {
			remedy = "run xcode-select --install"
		}
		return fmt.Errorf("notebooks need a C compiler to link cells, and %q is not on PATH; %s", compiler, remedy)
	}
	t.linking = t.linkerOptions(ctx, compiler)
	identity := t.Version + t.CC
	for _, name := range passed {
		t.env = append(t.env, name+"="+settings[name])
		identity += "\n" + settings[name]
	}
	sum := sha256.Sum256([]byte(identity))
	t.worker = filepath.Join(filepath.Dir(t.source), fmt.Sprintf("worker-%x", sum[:6]))
	return nil
}

// HasWorker reports whether the worker is built already.
func (t *Toolchain) HasWorker() bool { return exists(t.worker) }

// Worker returns the path of the program that runs cells, building it if need be.
func (t *Toolchain) Worker(ctx context.Context) (string, error) {
	if t.HasWorker() {
		return t.worker, nil
	}
	part, err := os.MkdirTemp(t.cache, "part-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(part)
	built := filepath.Join(part, "worker")
	if _, err := t.goCommand(ctx, "build", "-o", built, workerPackage); err != nil {
		return "", fmt.Errorf("cannot build the kernel's worker: %w", err)
	}
	return t.worker, os.Rename(built, t.worker)
}

func (t *Toolchain) goCommand(ctx context.Context, verb string, args ...string) ([]byte, error) {
	return t.run(ctx, t.Go, append(append([]string{verb}, buildFlags...), args...)...)
}

// ToolError is what a compiler or the go command printed before it failed.
type ToolError struct{ Output string }

func (e *ToolError) Error() string { return e.Output }

func (t *Toolchain) run(ctx context.Context, program string, args ...string) ([]byte, error) {
	return t.runWith(ctx, nil, program, args...)
}

func (t *Toolchain) runWith(ctx context.Context, env []string, program string, args ...string) ([]byte, error) {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = t.source, slices.Concat(t.env, env), time.Second
	ownGroup(cmd)
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err := cmd.Run()
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case err == nil:
		return stdout.Bytes(), nil
	}
	if stderr.Len() == 0 {
		stderr = stdout // where the compiler reports
	}
	var said []string
	for line := range strings.Lines(stderr.String()) {
		if !strings.HasPrefix(line, "go: downloading ") {
			said = append(said, line)
		}
	}
	if len(said) == 0 {
		return nil, fmt.Errorf("%s: %w", filepath.Base(program), err)
	}
	return nil, &ToolError{strings.TrimSpace(strings.Join(said, ""))}
}
