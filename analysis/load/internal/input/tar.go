package input

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/klauspost/compress/s2"

	"github.com/rankbook/rankbook/analysis/load/internal/unpack"
	"github.com/rankbook/rankbook/internal/progress"
)

// A packed tar archive can be read only from its start. The pass that lists it
// keeps its files in memory, lightly packed, as far as holdBudget goes, which
// is the whole of most archives. The rest are read by cursors that move forward
// through the archive, so that the work stays linear in its size.
var holdBudget int64 = 256 << 20

const (
	maxHeldEntry = 64 << 20
	maxCursors   = 32
)

func (s *Search) tar(ctx context.Context, f *File) (files []*File, cutShort bool, err error) {
	var done int64
	r, err := f.Open(WithCounter(ctx, func(n int) {
		if done += int64(n); done>>22 != (done-int64(n))>>22 {
			progress.Report(ctx, "searching", done, f.Size)
		}
	}))
	if err != nil {
		return nil, false, err
	}
	defer r.Close()
	pool := &cursors{ctx: ctx, archive: f}
	s.closers = append(s.closers, pool)
	byName := map[string]*File{}
	archive := tar.NewReader(r)
	for index, names := 0, 0; ; index++ {
		header, err := archive.Next()
		switch {
		case errors.Is(err, io.EOF):
			// Only reading to the end has the checksum tested.
			_, err = io.Copy(io.Discard, r)
			return files, err != nil, nil
		case errors.Is(err, unpack.ErrTooLarge):
			return nil, false, fmt.Errorf("%w: %w", ErrLimit, err)
		case index == entryLimit || names > maxListing:
			return nil, false, errTooMany
		case err != nil && !errors.Is(err, tar.ErrInsecurePath) && len(files) > 0:
			return files, true, nil
		case err != nil && !errors.Is(err, tar.ErrInsecurePath): // no path is ever written to
			return nil, false, fmt.Errorf("the archive is damaged or cut short (%w); copy it again", err)
		}
		names += len(header.Name)
		file := s.archived(f, header.Name, header.Size)
		if file != nil && header.Typeflag == tar.TypeLink && byName[header.Linkname] != nil {
			same := byName[header.Linkname]
			file.Size, file.open = same.Size, same.open
			files = append(files, file)
		}
		if file == nil || header.Typeflag != tar.TypeReg {
			continue
		}
		if header.Size > unpack.MaxBytes {
			return nil, false, errTooLarge
		}
		if !s.hold(file, archive) {
			file.open = func() (io.ReadCloser, error) { return pool.open(index) }
		}
		files, byName[header.Name] = append(files, file), file
	}
}

// hold keeps the file in memory if there is room.
func (s *Search) hold(f *File, content io.Reader) bool {
	if f.Size > maxHeldEntry || s.held >= holdBudget {
		return false
	}
	data := make([]byte, f.Size)
	n, _ := io.ReadFull(content, data) // the archive's next header fails in the same way
	packed := bytes.Clone(s2.Encode(nil, data[:n]))
	s.held += int64(len(packed))
	f.Size = int64(n)
	f.open = func() (io.ReadCloser, error) {
		data, err := s2.Decode(nil, packed)
		return newMemoryFile(data), err
	}
	return true
}

// cursors are the open readings of one archive that are not in use.
type cursors struct {
	ctx     context.Context
	archive *File

	mu   sync.Mutex
	idle []*cursor
}

type cursor struct {
	*tar.Reader
	source io.Closer
	next   int // the index of the entry that Next gives
	pool   *cursors
}

// take returns the idle cursor that is nearest before the entry, or nil.
func (p *cursors) take(index int) *cursor {
	p.mu.Lock()
	defer p.mu.Unlock()
	best := -1
	for i, c := range p.idle {
		if c.next <= index && (best < 0 || c.next > p.idle[best].next) {
			best = i
		}
	}
	if best < 0 {
		return nil
	}
	c := p.idle[best]
	p.idle = append(p.idle[:best], p.idle[best+1:]...)
	return c
}

func (p *cursors) open(index int) (io.ReadCloser, error) {
	c := p.take(index)
	if c == nil {
		r, err := p.archive.Open(p.ctx)
		if err != nil {
			return nil, err
		}
		c = &cursor{Reader: tar.NewReader(r), source: r, pool: p}
	}
	for ; c.next <= index; c.next++ {
		if _, err := c.Next(); err != nil && !errors.Is(err, tar.ErrInsecurePath) {
			_ = c.source.Close() // it was only read
			return nil, err
		}
	}
	return c, nil
}

// Close hands the cursor back.
func (c *cursor) Close() error {
	p := c.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.idle = append(p.idle, c); len(p.idle) > maxCursors {
		oldest := p.idle[0]
		p.idle = p.idle[1:]
		return oldest.source.Close()
	}
	return nil
}

func (p *cursors) Close() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, c := range p.idle {
		_ = c.source.Close() // it was only read
	}
	p.idle = nil
	return nil
}
