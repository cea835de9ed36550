// Package rankbook carries the module's own source. A Go plugin must be built
// exactly like the program that loads it, so the notebook kernel builds both its
// worker and its cells from this copy, on the user's machine.
//
// To analyse traces, start from package analysis/load.
package rankbook

import (
	"embed"
	"io/fs"
)

// A folder's pattern cannot leave out its tests; the kernel does when it unpacks them.
//
//go:embed go.mod go.sum analysis charts internal reports
//go:embed kernel/display kernel/internal/link kernel/internal/outlet kernel/internal/rt kernel/internal/sqlcell kernel/internal/worker
var source embed.FS

// Source returns go.mod, go.sum and the packages that a notebook can import.
// It is for the kernel: which files it holds may change in any release.
func Source() fs.FS { return source }
