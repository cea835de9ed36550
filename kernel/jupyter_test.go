package kernel_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/rankbook/rankbook/internal/testenv"
)

// python returns the interpreter that Jupyter is installed for, if it has the module.
func python(t *testing.T, module string) string {
	t.Helper()
	beside := filepath.Join(filepath.Dir(testenv.Program(t, "jupyter")), "python")
	program := testenv.Program(t, beside, "python3")
	if succeed(command(t.Context(), scratch, program, "-c", "import "+module)) != nil {
		testenv.Missing(t, "the Python package %s is not installed", module)
	}
	return program
}

func TestProtocol(t *testing.T) {
	t.Parallel()
	program := python(t, "jupyter_kernel_test")
	installed(t)
	script := filepath.Join(testenv.Root(t), "kernel", "testdata", "protocol.py")
	if err := succeed(command(t.Context(), t.TempDir(), program, script)); err != nil {
		t.Error(err)
	}
}

func TestNotebooks(t *testing.T) {
	t.Parallel()
	program := python(t, "nbconvert")
	paths, _ := filepath.Glob(filepath.Join(testenv.Root(t), "notebooks", "*.ipynb"))
	if len(paths) < 4 {
		t.Fatalf("found only %v", paths)
	}
	for _, path := range paths {
		name := filepath.Base(path)
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			installed(t)
			source, dir := read(t, path), t.TempDir()
			if strings.Contains(source, `"output_type"`) || !strings.Contains(source, `"parameters"`) {
				t.Error("a notebook is stored without outputs, and has a cell tagged parameters")
			}
			write(t, filepath.Join(dir, name), source)
			if err := succeed(command(t.Context(), dir, program, "-m", "nbconvert", "--to", "notebook", "--execute", "--inplace", name)); err != nil {
				t.Fatal(err)
			}
			executed := read(t, dir, name)
			if strings.Contains(executed, `"stderr"`) || !strings.Contains(executed, "<table") {
				t.Errorf("the notebook warns, or shows no table:\n%.4000s", outputs(t, dir, name))
			}
		})
	}
}

func TestNotebookOnRealTraces(t *testing.T) {
	t.Parallel()
	traces, dir := testenv.Shared(t, "traces/ascend/pp2dp2-4rank"), t.TempDir()
	first := filepath.Join(testenv.Root(t), "notebooks", "01-first-look.ipynb")
	// The path is the caller's, though the cells run in the notebook's folder.
	rankbook(t, filepath.Dir(traces), 0, "", "run", first, "-p", "traces=./pp2dp2-4rank", "-o", filepath.Join(dir, "out.ipynb"))
	if got := outputs(t, dir, "out.ipynb"); !strings.Contains(got, "4 ranks") || strings.Contains(strings.ToLower(got), "synthetic") {
		t.Errorf("the notebook did not read the capture:\n%.2000s", got)
	}
	validate := "import nbformat; nbformat.validate(nbformat.read('out.ipynb', 4))"
	if err := succeed(command(t.Context(), dir, python(t, "nbformat"), "-W", "error", "-c", validate)); err != nil {
		t.Error(err)
	}
}
