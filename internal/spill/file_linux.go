package spill

import (
	"os"
	"syscall"
)

const (
	// chunk is how much is mapped at once, since a process may have only some 65,000 mappings.
	chunk = 256 << 20
	// spare is the room that is left to others on the disk.
	spare = 2 << 30
	// alignment suits any type, and keeps two slices off one cache line.
	alignment = 64
)

// These are O_TMPFILE and TMPFS_MAGIC. Package unix has them, but every notebook cell would take longer to link.
const (
	unnamed = 0o20000000 | syscall.O_DIRECTORY
	tmpfs   = 0x01021994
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
	var disk syscall.Statfs_t
	// A file system that is itself in memory would save nothing.
	if syscall.Statfs(f.dir, &disk) != nil || disk.Type == tmpfs || float64(disk.Bavail)*float64(disk.Bsize) < float64(size)+spare {
		return false
	}
	if f.f == nil {
		var err error
		if f.f, err = os.OpenFile(f.dir, os.O_RDWR|unnamed, 0o600); err != nil {
			return false
		}
	}
	// With the room set aside now, a disk that fills later cannot kill the process on a page fault.
	if syscall.Fallocate(int(f.f.Fd()), 0, f.end, int64(size)) != nil {
		return false
	}
	data, err := syscall.Mmap(int(f.f.Fd()), f.end, size, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_SHARED)
	if err != nil {
		return false
	}
	f.free, f.end = data, f.end+int64(size)
	f.pages.add(data)
	return true
}
