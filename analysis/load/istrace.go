package load

import (
	"context"
	"errors"
	"os"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/load/internal/format/kineto"
	"github.com/rankbook/rankbook/analysis/load/internal/input"
	"github.com/rankbook/rankbook/analysis/load/internal/reader"
)

// IsTrace reports whether the file at path holds, or may hold, a profiler's output: a trace
// or a part of one, sound or damaged, a digest or an archive. What rankbook reports is none.
func IsTrace(path string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() == 0 {
		return false
	}
	ctx := context.Background()
	files, err := new(input.Search).Path(ctx, path)
	if err != nil {
		return false
	}
	f := files[0]
	switch id := identify(ctx, f, allReaders()); {
	case id.reader != capture.None || id.archive:
		return true
	case errors.Is(id.problem, kineto.ErrExported) || errors.Is(id.problem, reader.ErrNotTrace):
		return false
	default:
		return id.unreadable || id.damaged && namedLikeTrace(f)
	}
}
