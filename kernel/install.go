package kernel

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/rankbook/rankbook"
	"github.com/rankbook/rankbook/internal/atomicfile"
	"github.com/rankbook/rankbook/internal/chart/echarts"
	"github.com/rankbook/rankbook/internal/progress"
	"github.com/rankbook/rankbook/internal/version"
	"github.com/rankbook/rankbook/kernel/internal/cell"
	"github.com/rankbook/rankbook/kernel/internal/session"
	"github.com/rankbook/rankbook/kernel/internal/toolchain"
)

//go:embed logo.svg
var logo string

// InstallOptions say where the kernel is registered. The zero value registers it
// as "rankbook", for the current user.
type InstallOptions struct {
	Name        string // by which notebooks ask for it
	DisplayName string // in Jupyter's menus
	Prefix      string // of a Python or conda environment, or /usr/local, in place of the user's folder
	Force       bool   // replace another program's kernel of the same name
	Program     string // the rankbook binary to install; the running program by default
}

// kernelspec is kernel.json.
type kernelspec struct {
	Argv          []string          `json:"argv"`
	DisplayName   string            `json:"display_name"`
	Language      string            `json:"language"`
	InterruptMode string            `json:"interrupt_mode"`
	Env           map[string]string `json:"env"`
	Metadata      struct {
		Rankbook string `json:"rankbook"` // the version, which also marks the folder as rankbook's
	} `json:"metadata"`
}

// Check reports whether the options are well formed.
func (o InstallOptions) Check() error {
	name := o.name()
	if strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789._-") != "" || name[0] == '.' {
		return fmt.Errorf("the kernel's name %q may have only letters, digits, '.', '_' and '-', and not begin with '.'", o.Name)
	}
	return nil
}

// Jupyter looks kernels up in lower case.
func (o InstallOptions) name() string { return strings.ToLower(cmp.Or(o.Name, "rankbook")) }

func (o InstallOptions) dir() (string, error) {
	if err := errors.Join(toolchain.Supported(), o.Check()); err != nil {
		return "", err
	}
	data := os.Getenv("JUPYTER_DATA_DIR")
	switch home, err := os.UserHomeDir(); {
	case o.Prefix != "":
		data = filepath.Join(o.Prefix, "share", "jupyter")
	case data != "":
	case err != nil:
		return "", fmt.Errorf("cannot find Jupyter's folder: %w; set JUPYTER_DATA_DIR, or give a prefix", err)
	case runtime.GOOS == "darwin":
		data = filepath.Join(home, "Library", "Jupyter")
	default:
		data = filepath.Join(cmp.Or(os.Getenv("XDG_DATA_HOME"), filepath.Join(home, ".local", "share")), "jupyter")
	}
	return filepath.Abs(filepath.Join(data, "kernels", o.name()))
}

// occupant reports whether dir holds a kernel, and whether that is rankbook's.
func occupant(dir string) (present, ours bool) {
	data, err := os.ReadFile(filepath.Join(dir, "kernel.json"))
	var spec kernelspec
	return !errors.Is(err, fs.ErrNotExist), json.Unmarshal(data, &spec) == nil && spec.Metadata.Rankbook != ""
}

// Install builds what cells need, proves that one runs, and registers the kernel
// with Jupyter. It returns the kernel's folder, which holds a copy of the program,
// so that the kernel does not depend on where that was run from.
func Install(ctx context.Context, o InstallOptions) (string, error) {
	dir, err := o.dir()
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return "", fmt.Errorf("cannot install the kernel: %w; choose a prefix that you can write to", err)
	}
	if present, ours := occupant(dir); present && !ours && !o.Force {
		return "", fmt.Errorf("%s holds another program's kernel; choose another name, or replace it with --force", dir)
	}
	tools, err := toolchain.Open(ctx, rankbook.Source())
	if err != nil {
		return "", err
	}
	if err := warmUp(ctx); err != nil {
		return "", err
	}
	spec := kernelspec{
		Argv:        []string{filepath.Join(dir, "rankbook"), "kernel", "serve", "{connection_file}"},
		DisplayName: cmp.Or(o.DisplayName, "Go ("+o.name()+")"), Language: "go", InterruptMode: "message",
		Env: map[string]string{"RANKBOOK_KERNELSPEC": o.name(), "RANKBOOK_GO": tools.Go},
	}
	spec.Metadata.Rankbook = version.Number
	// A cache is private, and a prefix may serve several users.
	if cache := os.Getenv("RANKBOOK_CACHE"); cache != "" && o.Prefix == "" {
		if spec.Env["RANKBOOK_CACHE"], err = filepath.Abs(cache); err != nil {
			return "", err
		}
	}
	return dir, writeKernelspec(ctx, dir, o.Program, spec)
}

// warmUp compiles every package that needs no import, and loads them all in one cell.
func warmUp(ctx context.Context) error {
	s := session.New(session.Options{Source: rankbook.Source()})
	defer s.Close()
	public := toolchain.PublicPackages(rankbook.Source())
	paths := slices.Concat(cell.Standard, public)
	// Nearly all the time goes to the worker and to rankbook's own packages.
	total := int64(len(public) + 3)
	progress.Report(ctx, "building the worker", 0, total)
	if err := s.Ready(ctx); err != nil {
		return err
	}
	importAll := func(name string, paths ...string) error {
		var code strings.Builder
		for _, path := range paths {
			fmt.Fprintf(&code, "import %s %q\n", name, path)
		}
		if failure := s.Execute(ctx, session.Request{Name: "In[1]", Code: code.String(), Output: func(session.Output) {}}); failure != nil {
			return cmp.Or(ctx.Err(), fmt.Errorf("cannot build the notebook's packages: %s", failure.Value))
		}
		return nil
	}
	progress.Report(ctx, "compiling Go's library", 1, total)
	if err := s.Build(ctx, cell.Standard...); err != nil {
		return fmt.Errorf("cannot build the notebook's packages: %w", err)
	}
	for i, path := range public {
		progress.Report(ctx, "compiling "+strings.TrimPrefix(path, toolchain.Module+"/"), int64(2+i), total)
		if err := importAll("", path); err != nil {
			return err
		}
	}
	progress.Report(ctx, "trying a cell", total-1, total)
	return importAll("_", paths...)
}

// writeKernelspec writes kernel.json last: until then Jupyter sees no new kernel.
func writeKernelspec(ctx context.Context, dir, program string, spec kernelspec) (err error) {
	if program == "" {
		if program, err = os.Executable(); err != nil {
			return err
		}
	}
	binary, err := os.Open(program)
	if err != nil {
		return err
	}
	defer binary.Close()
	description, err := json.MarshalIndent(spec, "", " ")
	if err != nil {
		return err
	}
	write := func(name string, contents io.Reader) {
		if err == nil {
			err = atomicfile.Write(ctx, filepath.Join(dir, name), func(w io.Writer) error {
				_, err := io.Copy(w, contents)
				return err
			})
		}
	}
	write("rankbook", binary)
	if err == nil {
		err = os.Chmod(spec.Argv[0], 0o755)
	}
	write(echarts.FileName, strings.NewReader(echarts.Script()))
	write("logo-svg.svg", strings.NewReader(logo))
	write("kernel.json", strings.NewReader(string(description)+"\n"))
	return err
}

// Uninstall removes a kernel that [Install] registered with the same Name and
// Prefix, and returns the folder that it was in. It removes no other program's.
func Uninstall(o InstallOptions) (string, error) {
	dir, err := o.dir()
	if err != nil {
		return "", err
	}
	switch present, ours := occupant(dir); {
	case !present:
		return "", fmt.Errorf("no kernel is installed in %s; give the name and prefix that it was installed with (jupyter kernelspec list shows them)", dir)
	case !ours:
		return "", fmt.Errorf("%s holds another program's kernel; remove it with jupyter kernelspec remove %s", dir, o.name())
	}
	return dir, os.RemoveAll(dir)
}

// RemoveCache removes the worker and the source that it was built from, and
// returns their folder. The next kernel to start builds them again.
func RemoveCache() (string, error) {
	dir, err := toolchain.CacheDir()
	if err != nil {
		return "", err
	}
	return dir, os.RemoveAll(dir)
}
