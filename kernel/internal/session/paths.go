package session

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/rankbook/rankbook/kernel/internal/cell"
)

// completePath returns the files that begin as typed does, and how many bytes
// of typed their names replace.
func completePath(workDir, typed string) (matches []cell.Match, replaced int) {
	dir, prefix := filepath.Split(typed)
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(workDir, dir, ".")
	}
	entries, _ := os.ReadDir(dir) // most strings are not paths
	for _, entry := range entries {
		name := entry.Name()
		if !strings.HasPrefix(name, prefix) || prefix == "" && strings.HasPrefix(name, ".") {
			continue
		}
		if entry.IsDir() {
			name += "/"
		}
		matches = append(matches, cell.Match{Text: name, Kind: "path"})
	}
	return matches, len(prefix)
}
