package atomicfile

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

var unfinishedName = regexp.MustCompile(`^\.(.+)\.\d+\.part$`)

// Unfinished recognises a file that Write is writing, or was when its process
// was killed, and returns the name that it would have had.
func Unfinished(name string) (whole string, unfinished bool) {
	if strings.HasSuffix(name, ".part") {
		if m := unfinishedName.FindStringSubmatch(name); m != nil {
			return m[1], true
		}
	}
	return name, false
}

// Sweep removes from dir the unfinished files whose whole names are ours, unless a process is still writing them.
func Sweep(dir string, ours func(name string) bool) {
	entries, _ := os.ReadDir(dir) // leftovers do no harm, so nothing here is worth failing for
	for _, entry := range entries {
		whole, unfinished := Unfinished(entry.Name())
		if path := filepath.Join(dir, entry.Name()); unfinished && entry.Type().IsRegular() && ours(whole) && !inUse(path) {
			_ = os.Remove(path)
		}
	}
}

func inUse(path string) bool {
	f, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return true
	}
	defer f.Close()
	return !lock(f)
}
