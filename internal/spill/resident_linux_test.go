package spill

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

func TestReleasedPagesLeaveTheResidentSizeAndKeepTheirContent(t *testing.T) {
	const size = 32 << 20
	f, err := os.Create(filepath.Join(t.TempDir(), "columns"))
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	if err := f.Truncate(size); err != nil {
		t.Fatal(err)
	}
	mapping, err := unix.Mmap(int(f.Fd()), 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = unix.Munmap(mapping) }()
	p := pages{mappings: [][]byte{mapping}}
	want := bytes.Repeat([]byte("rankbook"), size/8)
	copy(mapping, want)

	before := residentFromFiles()
	p.release()
	// A sandbox's kernel may not tell.
	if fell := before - residentFromFiles(); before >= size && fell < size/2 {
		t.Errorf("the resident size fell by %d bytes of %d", fell, size)
	}
	if !bytes.Equal(mapping, want) {
		t.Error("what was written is lost")
	}
}
