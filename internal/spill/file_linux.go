package spill

import (
	"os"

	"golang.org/x/sys/unix"
)

const (
	// chunk is how much is mapped at once, since a process may have only some 65,000 mappings.
	chunk = 256 << 20
	// spare is the room that is left to others on the disk.
	spare = 2 << 30
	// alignment suits any type, and keeps two slices off one cache line.
	alignment = 64
)

// A file has no name, so the system removes it however the process ends.
type file struct {
	dir    string
	f      *os.File
	failed bool
	end    int64  // of what is mapped
	free   []byte // the unused end of that
	pages  pages
}

// add returns size bytes that begin with content, or nil from the first failure on.
func (f *file) add(size int, content []byte) []byte {
	padded := (size + alignment - 1) / alignment * alignment
	if f.failed = f.failed || padded > len(f.free) && !f.grow((padded+chunk-1)/chunk*chunk); f.failed {
		return nil
	}
	// Writing is cheaper than a fault on every page.
	if _, err := f.f.WriteAt(content, f.end-int64(len(f.free))); err != nil {
		f.failed = true
		return nil
	}
	data := f.free[:size]
	f.free = f.free[padded:]
	return data
}

func (f *file) grow(size int) bool {
	var disk unix.Statfs_t
	// A file system that is itself in memory would save nothing.
	if unix.Statfs(f.dir, &disk) != nil || disk.Type == unix.TMPFS_MAGIC || float64(disk.Bavail)*float64(disk.Bsize) < float64(size)+spare {
		return false
	}
	if f.f == nil {
		var err error
		if f.f, err = os.OpenFile(f.dir, os.O_RDWR|unix.O_TMPFILE, 0o600); err != nil {
			return false
		}
	}
	// With the room set aside now, a disk that fills later cannot kill the process on a page fault.
	if unix.Fallocate(int(f.f.Fd()), 0, f.end, int64(size)) != nil {
		return false
	}
	data, err := unix.Mmap(int(f.f.Fd()), f.end, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return false
	}
	f.free, f.end = data, f.end+int64(size)
	f.pages.add(data)
	return true
}
