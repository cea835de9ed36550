package kernel_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rankbook/rankbook/internal/testenv"
	"github.com/rankbook/rankbook/kernel/internal/toolchain"
)

// scratch holds the one installation that the tests of this package share.
var scratch string

func TestMain(m *testing.M) {
	var err error
	if scratch, err = os.MkdirTemp("", "rankbook-kernel-test-"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer os.RemoveAll(scratch)
	m.Run()
}

// command runs a program as a user would whose Jupyter folders and kernel cache
// start empty, and who has no network.
func command(ctx context.Context, dir, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.WaitDelay = dir, 20*time.Second
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	cmd.Env = append(cmd.Environ(), "GOPROXY=off", "RANKBOOK_CACHE="+filepath.Join(scratch, "cache"))
	for _, name := range []string{"JUPYTER_DATA_DIR", "JUPYTER_CONFIG_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR"} {
		cmd.Env = append(cmd.Env, name+"="+filepath.Join(scratch, name))
	}
	return cmd
}

func succeed(cmd *exec.Cmd) error {
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, out)
	}
	return nil
}

var installation struct {
	sync.Once
	err error
}

// installed builds rankbook in a copy of the checkout, deletes that, installs
// the kernel, and deletes the binary too. It returns the copy that Jupyter has.
func installed(t *testing.T) string {
	t.Helper()
	if err := toolchain.Supported(); err != nil {
		t.Skip(err)
	}
	testenv.Program(t, "gcc", "clang", "cc")
	root := testenv.Root(t)
	installation.Do(func() {
		checkout, binary := filepath.Join(scratch, "checkout"), filepath.Join(scratch, "rankbook")
		for _, step := range []func() error{
			func() error { return copyCheckout(checkout, root) },
			func() error {
				return succeed(command(context.Background(), checkout, "go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", binary, "./cmd/rankbook"))
			},
			func() error { return os.RemoveAll(checkout) },
			func() error { return succeed(command(context.Background(), scratch, binary, "kernel", "install")) },
			func() error { return os.Remove(binary) },
		} {
			if installation.err = step(); installation.err != nil {
				return
			}
		}
	})
	if installation.err != nil {
		t.Fatal(installation.err)
	}
	return filepath.Join(scratch, "JUPYTER_DATA_DIR", "kernels", "rankbook", "rankbook")
}

func copyCheckout(to, from string) error {
	err := os.MkdirAll(to, 0o755)
	for name := range strings.FieldsSeq("analysis charts cmd internal kernel reports") {
		err = errors.Join(err, os.CopyFS(filepath.Join(to, name), os.DirFS(filepath.Join(from, name))))
	}
	for name := range strings.FieldsSeq("go.mod go.sum source.go") {
		data, readErr := os.ReadFile(filepath.Join(from, name))
		err = errors.Join(err, readErr, os.WriteFile(filepath.Join(to, name), data, 0o644))
	}
	return err
}

// rankbook runs the installed program in dir, and checks its exit code and what it says.
func rankbook(t *testing.T, dir string, code int, says string, args ...string) {
	t.Helper()
	cmd := command(t.Context(), dir, installed(t), args...)
	out, _ := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != code || !bytes.Contains(out, []byte(says)) {
		t.Fatalf("rankbook %s: exit code %d, want %d and %q:\n%s", strings.Join(args, " "), cmd.ProcessState.ExitCode(), code, says, out)
	}
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func write(t *testing.T, path, contents string) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(contents), 0o644)); err != nil {
		t.Fatal(err)
	}
}

func TestInstallUnderAnotherName(t *testing.T) {
	t.Parallel()
	prefix := t.TempDir()
	dir := filepath.Join(prefix, "share", "jupyter", "kernels", "gophernotes")
	write(t, filepath.Join(dir, "kernel.json"), `{"argv": ["gophernotes"]}`)
	place := []string{"--prefix", prefix, "--name", "gophernotes"}
	rankbook(t, prefix, 1, "another program's kernel", append([]string{"kernel", "install"}, place...)...)
	rankbook(t, prefix, 1, "another program's kernel", append([]string{"kernel", "uninstall"}, place...)...)
	rankbook(t, prefix, 2, "may have only letters", "kernel", "uninstall", "--name", "../x")

	rankbook(t, prefix, 0, dir, append([]string{"kernel", "install", "--force"}, place...)...)
	if spec := read(t, dir, "kernel.json"); !strings.Contains(spec, `"RANKBOOK_KERNELSPEC": "gophernotes"`) || !strings.Contains(spec, filepath.Join(dir, "rankbook")) {
		t.Errorf("kernel.json is %s", spec)
	}
	rankbook(t, prefix, 0, "Removed", append([]string{"kernel", "uninstall"}, place...)...)
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("uninstall left %s: %v", dir, err)
	}
	rankbook(t, prefix, 1, "no kernel is installed", append([]string{"kernel", "uninstall"}, place...)...)
}

func TestBadConnectionFile(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	write(t, filepath.Join(dir, "kernel.json"), `{"transport": "tcp"}`)
	rankbook(t, dir, 1, "cannot use the connection file kernel.json: it has no ip", "kernel", "serve", "kernel.json")
	rankbook(t, dir, 1, "absent.json: no such file", "kernel", "serve", "absent.json")
}
