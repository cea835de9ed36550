// Package input finds files and opens them, wherever they lie: on disk, in an
// fs.FS, or inside an archive. Nothing is ever unpacked to disk, so an archive
// cannot write anywhere. It knows no trace format.
package input

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/rankbook/rankbook/analysis/load/internal/unpack"
)

// Limits, all far above real use. Package unpack has those on unpacked size.
const (
	MaxEntries = 1_000_000 // files in one archive
	MaxRanks   = 1 << 20   // the world size
)

// ErrLimit marks a refusal because of a limit.
var ErrLimit = errors.New("over a limit")

// File is one file that can be read any number of times.
type File struct {
	// Name is how messages name it. Inside an archive it goes on from the
	// archive's own name, as in "run.zip/rank0.json".
	Name string
	// Path is Name with forward slashes and, on disk, made absolute.
	Path     string
	Disk     string // its path for the operating system, if it has one
	Size     int64  // as stored
	Modified time.Time
	Named    bool // the user named this very file

	open func() (io.ReadCloser, error)
}

// FromBytes returns a file held in memory.
func FromBytes(name string, data []byte) *File {
	return &File{Name: name, Path: name, Size: int64(len(data)), open: func() (io.ReadCloser, error) {
		return newMemoryFile(data), nil
	}}
}

// Base returns the last part of the name in lower case, less any ending that only tells of compression.
func (f *File) Base() string {
	base := strings.ToLower(path.Base(f.Path))
	for _, ending := range []string{".gz", ".zst", ".zstd", ".bz2"} {
		base = strings.TrimSuffix(base, ending)
	}
	return base
}

type counterKey struct{}

// WithCounter returns a context under which every read of stored bytes is told to count.
func WithCounter(ctx context.Context, count func(n int)) context.Context {
	return context.WithValue(ctx, counterKey{}, count)
}

// Raw opens the bytes as they are stored. Reading fails once ctx ends.
func (f *File) Raw(ctx context.Context) (io.ReadCloser, error) {
	r, err := f.open()
	if err != nil {
		return nil, Plain(err)
	}
	count, _ := ctx.Value(counterKey{}).(func(int))
	return &watched{ReadCloser: r, ctx: ctx, count: count}, nil
}

// Open opens the content, unpacked and as UTF-8.
func (f *File) Open(ctx context.Context) (io.ReadCloser, error) {
	raw, err := f.Raw(ctx)
	if err != nil {
		return nil, err
	}
	r, err := unpack.Open(raw)
	if err != nil {
		_ = raw.Close()
		return nil, err
	}
	return &unpacked{watched{ReadCloser: r, ctx: ctx}, raw}, nil
}

// ReadAll returns the whole content, which may not be longer than limit.
func (f *File) ReadAll(ctx context.Context, limit int64) ([]byte, error) {
	if f.Size > limit {
		return nil, errTooMuchToHold(limit)
	}
	r, err := f.Open(ctx)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return readAtMost(r, limit)
}

// readAtMost reads in pieces, so that refusing takes no more memory than the limit.
func readAtMost(r io.Reader, limit int64) ([]byte, error) {
	var pieces [][]byte
	for total := int64(0); ; {
		piece, n := make([]byte, min(max(total, 4<<10), 16<<20)), 0
		var err error
		for n < len(piece) && err == nil {
			var got int
			got, err = r.Read(piece[n:])
			n += got
		}
		pieces = append(pieces, piece[:n])
		switch total += int64(n); {
		case total > limit:
			return nil, errTooMuchToHold(limit)
		case errors.Is(err, io.EOF):
			return slices.Concat(pieces...), nil
		case err != nil:
			return slices.Concat(pieces...), err
		}
	}
}

func errTooMuchToHold(limit int64) error {
	return fmt.Errorf("%w: it is larger than the %d MiB that can be held in memory; unpack or save it to disk and name it there", ErrLimit, limit>>20)
}

// StartsWith tells whether the file, as it is stored, begins with magic.
func (f *File) StartsWith(magic string) bool {
	r, err := f.open()
	if err != nil {
		return false
	}
	defer r.Close()
	first := make([]byte, len(magic))
	_, err = io.ReadFull(r, first)
	return err == nil && string(first) == magic
}

// HeadSize is how much of a file's content decides its format.
const HeadSize = 256 << 10

// Head returns the first HeadSize bytes of the content, or as many as could be read.
func (f *File) Head(ctx context.Context) ([]byte, error) {
	r, err := f.Open(ctx)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return io.ReadAll(io.LimitReader(r, HeadSize))
}

// Plain drops the operation and the path from an error of the file system,
// since messages name the file themselves.
func Plain(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

// Damaged words an error of reading with its remedy, unless it has one. It returns nil for nil.
func Damaged(err error) error {
	switch {
	case err == nil || errors.Is(err, ErrLimit) || errors.Is(err, unpack.ErrTooLarge):
		return err
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("%w; ask for the right to read it", err)
	case errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF):
		return errors.New("it is empty or cut short; copy it again")
	}
	return fmt.Errorf("it is damaged (%w); copy it again", err)
}

type watched struct {
	io.ReadCloser
	ctx   context.Context
	count func(int)
}

func (w *watched) Read(p []byte) (int, error) {
	if err := w.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := w.ReadCloser.Read(p)
	if w.count != nil {
		w.count(n)
	}
	return n, err
}

// unpacked is a file's content. It watches the context too, since a few stored bytes can unpack to many.
type unpacked struct {
	watched
	raw io.Closer
}

func (u *unpacked) Close() error { return errors.Join(u.watched.Close(), u.raw.Close()) }
