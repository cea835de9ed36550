package kernel_test

import (
	"archive/zip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/rankbook/rankbook/internal/testenv"
	"github.com/rankbook/rankbook/kernel/internal/ipynb"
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

func examples(t *testing.T) []string {
	t.Helper()
	paths, _ := filepath.Glob(filepath.Join(testenv.Root(t), "notebooks", "*.ipynb"))
	if len(paths) < 8 {
		t.Fatalf("found only %v", paths)
	}
	return paths
}

// Each example is followed by a copy of itself, as Run All twice would run it.
func TestNotebooksGiveTheSameOutputTwice(t *testing.T) {
	t.Parallel()
	program := python(t, "nbconvert")
	for _, path := range examples(t) {
		name := filepath.Base(path)
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			installed(t)
			source, dir := read(t, path), t.TempDir()
			if strings.Contains(source, `"output_type"`) || !strings.Contains(source, `"parameters"`) {
				t.Error("a notebook is stored without outputs, and has a cell tagged parameters")
			}
			twice, err := ipynb.Read(path)
			if err != nil {
				t.Fatal(err)
			}
			for _, c := range twice.Cells {
				again := *c
				again.ID += "-again"
				twice.Cells = append(twice.Cells, &again)
			}
			var doubled strings.Builder
			if err := twice.Write(&doubled); err != nil {
				t.Fatal(err)
			}
			write(t, filepath.Join(dir, name), doubled.String())
			if err := succeed(command(t.Context(), dir, program, "-m", "nbconvert", "--to", "notebook", "--execute", "--inplace", name)); err != nil {
				t.Fatal(err)
			}
			executed, shown := read(t, dir, name), outputs(t, dir, name)
			if strings.Contains(executed, `"stderr"`) || !strings.Contains(executed, "<table") {
				t.Errorf("the notebook warns, or shows no table:\n%.4000s", shown)
			}
			if first, second := shown[:len(shown)/2], shown[len(shown)/2+1:]; first != second {
				t.Errorf("the second run differs:\n%s", cmp.Diff(first, second))
			}
		})
	}
}

// These captures lack much: shapes, kernels on some ranks, a second rank. No
// example may fail on them, or show an empty table without saying why.
func TestNotebooksOnRealTraces(t *testing.T) {
	t.Parallel()
	for _, path := range examples(t) {
		name, kineto := filepath.Base(path), "kineto/dlrm-8rank"
		if strings.HasPrefix(name, "03") {
			kineto = "kineto/h100-qwen" // it has shapes
		}
		for _, capture := range []string{kineto, "ascend/pp2dp2-4rank"} {
			t.Run(name+"/"+filepath.Base(capture), func(t *testing.T) {
				t.Parallel()
				traces, dir := testenv.Shared(t, "traces/"+capture), t.TempDir()
				source := read(t, path)
				write(t, filepath.Join(dir, name), source)
				// The path is the caller's, though the cells run in the notebook's folder.
				relative := "./" + filepath.Base(traces)
				parameters := []string{"-p", "traces=" + relative}
				if strings.Contains(source, "before, after :=") {
					parameters = []string{"-p", "before=" + relative, "-p", "after=" + relative}
				}
				rankbook(t, filepath.Dir(traces), 0, "", append([]string{"run", filepath.Join(dir, name), "-o", filepath.Join(dir, "out.ipynb")}, parameters...)...)
				if got := outputs(t, dir, "out.ipynb"); strings.Contains(got, "No rows.") || strings.Contains(strings.ToLower(got), "synthetic") {
					t.Errorf("the notebook did not read the capture, or a table is empty for no reason:\n%.6000s", got)
				}
				validate := "import nbformat; nbformat.validate(nbformat.read('out.ipynb', 4))"
				if err := succeed(command(t.Context(), dir, python(t, "nbformat"), "-W", "error", "-c", validate)); err != nil {
					t.Error(err)
				}
			})
		}
	}
}

// released.zip holds the examples as the first release shipped them.
func TestReleasedNotebooksRunUnchanged(t *testing.T) {
	t.Parallel()
	released, err := zip.OpenReader(filepath.Join("testdata", "released.zip"))
	if err != nil {
		t.Fatal(err)
	}
	defer released.Close()
	dir := t.TempDir()
	if err := os.CopyFS(dir, released); err != nil {
		t.Fatal(err)
	}
	for _, file := range released.File {
		name := file.Name
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			rankbook(t, dir, 0, "", "run", name, "-o", filepath.Join(t.TempDir(), "out.ipynb"))
		})
	}
}
