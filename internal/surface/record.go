// Package surface guards what programs and scripts may rely on. Each part of
// the public surface is a list of lines kept in the module's api folder. Tests
// fail when a line goes or changes, and when a new one is not yet recorded.
package surface

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rankbook/rankbook/internal/testenv"
)

// Check compares the lines with the record api/NAME.txt. With
// RANKBOOK_RECORD_SURFACE set it adds new lines to the record; it never takes any away.
func Check(t *testing.T, name string, lines []string) {
	t.Helper()
	path := filepath.Join(testenv.Root(t), "api", name+".txt")
	data, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		t.Fatal(err)
	}
	recorded := strings.FieldsFunc(string(data), func(r rune) bool { return r == '\n' || r == '\r' })
	for _, line := range without(recorded, lines) {
		t.Errorf("promised in api/%s.txt, but gone or changed: %s", name, line)
	}
	added := without(lines, recorded)
	if len(added) == 0 {
		return
	}
	if os.Getenv("RANKBOOK_RECORD_SURFACE") == "" {
		t.Errorf("not in api/%s.txt; run 'make surface' to promise these for good:\n%s", name, strings.Join(added, "\n"))
		return
	}
	all := slices.Sorted(slices.Values(slices.Concat(recorded, added)))
	if err := os.WriteFile(path, []byte(strings.Join(all, "\n")+"\n"), 0o644); err != nil {
		t.Fatal(err)
	}
}

// without returns the distinct lines of a that b lacks, in order.
func without(a, b []string) []string {
	b = slices.Sorted(slices.Values(b))
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(a))), func(line string) bool {
		_, found := slices.BinarySearch(b, line)
		return found
	})
}
