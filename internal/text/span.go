package text

import (
	"path"
	"strings"
)

// Span returns the name of a host's span, safe to show and at most limit cells wide.
// A Python frame loses its folders, which would push the file and the function out of sight.
func Span(name string, limit int) string {
	if file, function, ok := strings.Cut(name, "): "); ok {
		name = path.Base(file) + "): " + function
	}
	return Truncate(Clean(name), limit)
}
