package session_test

import (
	"archive/zip"
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// publish adds version 1.0.0 of a module of one file to a module proxy in a folder.
func publish(t *testing.T, proxy, path, requires, source string) {
	t.Helper()
	mod := "module " + path + "\ngo 1.22\n" + requires
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	for name, contents := range map[string]string{"go.mod": mod, "code.go": source} {
		f, err := w.Create(path + "@v1.0.0/" + name)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := f.Write([]byte(contents)); err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	dir := filepath.Join(proxy, path, "@v")
	if err := os.MkdirAll(dir, 0o755); err != nil {
		t.Fatal(err)
	}
	for name, contents := range map[string]string{"list": "v1.0.0\n", "v1.0.0.info": `{"Version":"v1.0.0"}`, "v1.0.0.mod": mod, "v1.0.0.zip": archive.String()} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(contents), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

const hiding = `package hiding

type thing struct{ N int }

func (t *thing) Next() *other { return &other{t.N + 1} }

type other struct{ N int }

type Box struct{ Things map[string]thing }

func Make() (*thing, error) { return &thing{1}, nil }

func NewBox() Box { return Box{map[string]thing{"a": {5}}} }

func Plain() struct{ n int } { return struct{ n int }{7} }

type wrapped[T any] struct{ V T }

func Wrap[T any](v T) wrapped[T] { return wrapped[T]{v} }
`

func TestThirdPartyImports(t *testing.T) {
	// The modules come from a folder, and what rankbook requires from the module cache.
	cache, err := exec.Command("go", "env", "GOMODCACHE").Output()
	if err != nil {
		t.Fatal(err)
	}
	proxy, modules := t.TempDir(), t.TempDir()
	publish(t, proxy, "example.test/hiding", "", hiding)
	publish(t, proxy, "example.test/demanding", "require golang.org/x/sys v1.0.0\n", "package demanding\n")
	publish(t, proxy, "golang.org/x/sys", "", "package sys\n")
	t.Setenv("GOPROXY", "file://"+proxy+",file://"+filepath.Join(strings.TrimSpace(string(cache)), "cache", "download"))
	t.Setenv("GOSUMDB", "off")
	// A cache of its own keeps the made-up modules out of the user's.
	t.Setenv("GOMODCACHE", modules)
	t.Cleanup(func() {
		if out, err := exec.Command("go", "clean", "-modcache").CombinedOutput(); err != nil {
			t.Errorf("%v: %s", err, out)
		}
	})

	n := open(t)
	n.expect(`import "example.test/hiding"
		thing, err := hiding.Make()
		all := []any{err}
		things := hiding.NewBox().Things
		plain, wrapped := hiding.Plain(), hiding.Wrap("w")`, "")
	n.expect("next := thing.Next()\nbyName := slices.Collect(maps.Values(things))", "")
	n.expect("fmt.Println(thing.N, next.N, byName[0].N, plain, wrapped.V)", "1 2 5 {7} w\n")
	n.expect(`import "example.test/demanding"`, "!CompileError …it needs golang.org/x/sys v1.0.0, but this kernel is built with v0.…")
	n.expect(`import "example.test/absent"`, "!CompileError …cannot fetch example.test/absent…")
	n.expect("%require example.test/hiding@v1.0.0\nnext.N", "=2")
}
