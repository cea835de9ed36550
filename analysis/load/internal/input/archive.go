package input

import (
	"archive/zip"
	"bytes"
	"compress/bzip2"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/zstd"

	"github.com/rankbook/rankbook/analysis/load/internal/unpack"
	"github.com/rankbook/rankbook/internal/text"
)

func isZip(head []byte) bool {
	return bytes.HasPrefix(head, []byte("PK\x03\x04")) || bytes.HasPrefix(head, []byte("PK\x05\x06"))
}

func isTar(head []byte) bool { return len(head) >= 262 && string(head[257:262]) == "ustar" }

// IsArchive tells whether a file whose content begins with head is a zip or tar archive.
func IsArchive(head []byte) bool { return isZip(head) || isTar(head) }

// ErrUnpackFirst ends the error for a file that is whole, but packed in a way that is not read.
var ErrUnpackFirst = errors.New("unpack it first")

const zipBzip2 = 12

// OtherPacking says why a file cannot be read that is packed in a way we do not undo, or returns nil.
func OtherPacking(head []byte) error {
	for _, p := range []struct{ magic, name string }{
		{"\xfd7zXZ\x00", "xz"}, {"7z\xbc\xaf\x27\x1c", "7-Zip"}, {"Rar!\x1a\x07", "RAR"}, {"\x04\x22\x4d\x18", "LZ4"},
	} {
		if bytes.HasPrefix(head, []byte(p.magic)) {
			return fmt.Errorf("it is packed with %s, which rankbook does not read; %w", p.name, ErrUnpackFirst)
		}
	}
	return nil
}

var errTooMany = fmt.Errorf("%w: it has more than %s entries, or %s of their names; pack only the traces", ErrLimit, text.Integer(MaxEntries), text.Bytes(maxListing))

var errTooLarge = fmt.Errorf("%w: a file in it is larger than %s, or it unpacks to over %d times its size, which no real capture does; if it is one, unpack it first",
	ErrLimit, text.Bytes(unpack.MaxBytes), unpack.MaxRatio)

// Archive lists the files in an archive, and says whether it ends too soon. Links in it are not followed.
func (s *Search) Archive(ctx context.Context, f *File) (files []*File, cutShort bool, err error) {
	if head, _ := f.Head(ctx); isTar(head) { // IsArchive has seen the same head
		return s.tar(ctx, f)
	}
	files, err = s.zip(ctx, f)
	return files, false, err
}

// archived starts a File for what an archive holds under the given name, or returns nil if that is of no use.
func (s *Search) archived(archive *File, name string, size int64) *File {
	name = path.Clean("/" + strings.ReplaceAll(name, `\`, "/"))[1:]
	if name == "" || len(name) > maxName || s.unwanted(archive, name) {
		return nil
	}
	return &File{Name: archive.Name + "/" + name, Path: archive.Path + "/" + name, Size: size, Modified: archive.Modified}
}

const (
	maxName = 4096
	// maxListing bounds the bytes that list one archive's entries.
	maxListing = MaxEntries * 256
	// maxHeldZips bounds the zip archives that must be held in memory to be read out of order, all together.
	maxHeldZips = 4 << 30
)

// entryLimit is MaxEntries, except in tests.
var entryLimit = MaxEntries

// readerAt opens a zip archive for reading in any order. It holds it in memory unless it is stored as it is.
func (s *Search) readerAt(ctx context.Context, f *File) (r io.ReaderAt, size int64, closer io.Closer, err error) {
	raw, err := f.open()
	if err != nil {
		return nil, 0, nil, Plain(err)
	}
	if at, ok := raw.(io.ReaderAt); ok {
		const magic = "PK"
		first := make([]byte, len(magic))
		if _, err := at.ReadAt(first, 0); err == nil && string(first) == magic {
			return at, f.Size, raw, nil
		}
	}
	_ = raw.Close() // it was only read
	data, err := f.ReadAll(ctx, maxHeldZips-s.heldZips)
	if errors.Is(err, ErrLimit) {
		err = fmt.Errorf("%w: zip archives inside others are held in memory, up to %s in all; unpack the outer one", ErrLimit, text.Bytes(maxHeldZips))
	}
	s.heldZips += int64(len(data))
	held := newMemoryFile(data)
	return held, int64(len(data)), held, err
}

func (s *Search) zip(ctx context.Context, f *File) ([]*File, error) {
	at, size, closer, err := s.readerAt(ctx, f)
	if err != nil {
		return nil, err
	}
	s.closers = append(s.closers, closer)
	// The directory is read whole, so a bound on its bytes is what bounds memory.
	directory := &rationed{at: at, left: maxListing}
	z, err := zip.NewReader(directory, size)
	switch {
	case errors.Is(err, ErrLimit) || z != nil && len(z.File) > entryLimit:
		return nil, errTooMany
	case err != nil && !errors.Is(err, zip.ErrInsecurePath): // no path is ever written to
		return nil, fmt.Errorf("the archive is damaged or cut short (%w); copy it again", err)
	}
	directory.left = -1
	z.RegisterDecompressor(zip.Deflate, flate.NewReader)
	z.RegisterDecompressor(zstd.ZipMethodWinZip, zstd.ZipDecompressor())
	z.RegisterDecompressor(zipBzip2, func(r io.Reader) io.ReadCloser { return io.NopCloser(bzip2.NewReader(r)) })
	var files []*File
	var total int64
	for _, entry := range z.File {
		file := s.archived(f, entry.Name, int64(min(entry.UncompressedSize64, unpack.MaxBytes+1)))
		if file == nil || !entry.Mode().IsRegular() {
			continue
		}
		if total += file.Size; file.Size > unpack.MaxBytes || total > 256<<20 && total/unpack.MaxRatio > size {
			return nil, errTooLarge
		}
		file.open = func() (io.ReadCloser, error) {
			if entry.Flags&1 != 0 {
				return nil, fmt.Errorf("the archive has a password; %w", ErrUnpackFirst)
			}
			r, err := entry.Open()
			if errors.Is(err, zip.ErrAlgorithm) {
				return nil, fmt.Errorf("the archive is packed by a method that rankbook does not read, such as LZMA or Deflate64; %w", ErrUnpackFirst)
			}
			return r, err
		}
		files = append(files, file)
	}
	slices.SortStableFunc(files, func(a, b *File) int { return strings.Compare(a.Path, b.Path) })
	return files, nil
}

// rationed gives out only so many bytes, or any number when left is negative.
type rationed struct {
	at   io.ReaderAt
	left int64
}

func (r *rationed) ReadAt(p []byte, offset int64) (int, error) {
	if r.left >= 0 {
		if r.left < int64(len(p)) {
			return 0, ErrLimit
		}
		r.left -= int64(len(p))
	}
	return r.at.ReadAt(p, offset)
}
