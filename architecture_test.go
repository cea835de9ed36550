package rankbook_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestArchitectureListsEveryPackage(t *testing.T) {
	page, err := os.ReadFile("docs/architecture.md")
	if err != nil {
		t.Fatal(err)
	}
	missing := map[string]bool{}
	for _, root := range []string{"analysis", "charts", "cmd", "internal", "kernel", "reports", "tools"} {
		err := filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
			dir := filepath.Dir(path)
			if name := filepath.Base(dir) + "`"; strings.HasSuffix(path, ".go") && !strings.Contains(dir, "testdata") &&
				!strings.Contains(string(page), "`"+name) && !strings.Contains(string(page), "/"+name) {
				missing[dir] = true
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	if len(missing) > 0 {
		t.Errorf("docs/architecture.md lacks %v", missing)
	}
}
