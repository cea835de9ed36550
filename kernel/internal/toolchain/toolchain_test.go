package toolchain

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rankbook/rankbook"
	"github.com/rankbook/rankbook/internal/testenv"
)

func ownCache(t *testing.T) string {
	if err := Supported(); err != nil {
		t.Skip(err)
	}
	dir := t.TempDir()
	t.Setenv("RANKBOOK_CACHE", dir)
	t.Setenv("RANKBOOK_GO", "")
	return filepath.Join(dir, "kernel")
}

func TestUnpackedSource(t *testing.T) {
	cache := ownCache(t)
	testenv.Program(t, "gcc", "clang")
	stale, long := filepath.Join(cache, "old-version"), time.Now().Add(-2*keepUnused)
	if err := os.MkdirAll(stale, 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.Chtimes(stale, long, long); err != nil {
		t.Fatal(err)
	}
	tools, err := Open(t.Context(), rankbook.Source())
	if err != nil {
		t.Fatal(err)
	}
	if info, err := os.Stat(cache); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("the cache is not private: %v, %v", info, err)
	}
	if exists(stale) {
		t.Error("an old version was left in the cache")
	}
	err = filepath.WalkDir(tools.source, func(path string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(path, "_test.go") || filepath.Base(path) == "testdata" {
			t.Errorf("%s was unpacked", path)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	// Listing fails if a package, or a file that one embeds, was left out.
	if _, err := tools.goCommand(t.Context(), "list", "-deps", "-json=EmbedFiles", "./..."); err != nil {
		t.Error(err)
	}
}

func TestEveryPublicPackageIsEmbedded(t *testing.T) {
	list := exec.Command("go", "list", "-f", `{{if and .GoFiles (ne .Name "main")}}{{.ImportPath}}{{end}}`, "./...")
	list.Dir = testenv.Root(t)
	out, err := list.Output()
	if err != nil {
		t.Fatal(err)
	}
	want := slices.DeleteFunc(strings.Fields(string(out)), func(path string) bool {
		return path == Module || path == Module+"/kernel" || strings.Contains(path, "/internal") || strings.HasPrefix(path, Module+"/tools/")
	})
	if got := PublicPackages(rankbook.Source()); !slices.Equal(got, want) {
		t.Errorf("source.go embeds %v, and the module has %v", got, want)
	}
}

func TestSaysWhatIsMissing(t *testing.T) {
	for _, c := range []struct{ variable, value, want string }{
		{"PATH", "", "need Go, which is not on PATH; install go1."},
		{"CC", "absent-cc", `need a C compiler to link cells, and "absent-cc" is not on PATH`},
		{"RANKBOOK_CACHE", os.DevNull, "set RANKBOOK_CACHE to a folder of your own"},
	} {
		t.Run(c.variable, func(t *testing.T) {
			ownCache(t)
			t.Setenv(c.variable, c.value)
			if _, err := Open(t.Context(), rankbook.Source()); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want %q", err, c.want)
			}
		})
	}
}
