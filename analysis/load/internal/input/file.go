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
	"strings"
	"time"

	"github.com/rankbook/rankbook/analysis/load/internal/unpack"
)

// Limits, all far above real use. The manual's page on formats lists them.
const (
	MaxUnpacked = 256 << 30 // bytes in one file once unpacked
	MaxEntries  = 1_000_000 // files in one archive
	MaxRanks    = 1 << 20   // the world size
	// MaxRatio bounds how many times over a file may grow as it is unpacked,
	// once it is past ratioFloor. Traces grow 10 to 50 times.
	MaxRatio   = 500
	ratioFloor = 256 << 20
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
	head *head // set when the beginning was seen in passing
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
	for _, ending := range []string{".gz", ".zst", ".zstd"} {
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
	return &bounded{r: r, raw: raw, ctx: ctx, left: unpackedLimit(f.Size)}, nil
}

// ReadAll returns the whole content, which may not be longer than limit.
func (f *File) ReadAll(ctx context.Context, limit int64) ([]byte, error) {
	r, err := f.Open(ctx)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return readAtMost(r, limit)
}

func readAtMost(r io.Reader, limit int64) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, limit+1))
	if int64(len(data)) > limit {
		return nil, fmt.Errorf("%w: it is larger than the %d MiB that can be held in memory; unpack it and name the folder", ErrLimit, limit>>20)
	}
	return data, err
}

func unpackedLimit(stored int64) int64 {
	return min(MaxUnpacked, max(ratioFloor, min(stored, MaxUnpacked)*MaxRatio))
}

// HeadSize is how much of a file's content decides its format.
const HeadSize = 256 << 10

type head struct {
	data []byte
	err  error
}

// Head returns the first HeadSize bytes of the content, or as many as could be read.
func (f *File) Head(ctx context.Context) ([]byte, error) {
	if h := f.head; h != nil {
		return h.data, h.err
	}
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

type bounded struct {
	r, raw io.ReadCloser
	ctx    context.Context
	left   int64
}

func (b *bounded) Read(p []byte) (int, error) {
	if err := b.ctx.Err(); err != nil {
		return 0, err
	}
	if b.left < 0 {
		return 0, errTooLarge
	}
	n, err := b.r.Read(p)
	b.left -= int64(n)
	return n, err
}

func (b *bounded) Close() error { return errors.Join(b.r.Close(), b.raw.Close()) }

var errTooLarge = fmt.Errorf("%w: it unpacks to more than %d GiB, or to more than %d times its size, as no real trace does; if it is one, unpack it first",
	ErrLimit, MaxUnpacked>>30, MaxRatio)
