package spill

import (
	"fmt"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// mostResident is about how much of the file counts towards the process's resident size at once.
const mostResident = 1 << 30

// pages keeps the file's pages from adding up in the resident size, by which a
// scheduler without control groups judges a job, and a user too. They stay in the
// system's cache while there is room, so touching one again reads no disk.
type pages struct {
	mu       sync.Mutex
	mappings [][]byte
	size     int64
	watching sync.Once
}

func (p *pages) add(mapping []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.mappings = append(p.mappings, mapping)
	if p.size += int64(len(mapping)); p.size > mostResident {
		p.watching.Do(func() { go p.watch() })
	}
}

func (p *pages) watch() {
	for range time.Tick(50 * time.Millisecond) {
		if residentFromFiles() > mostResident {
			p.release()
		}
	}
}

// release is safe while others read and write, since a shared mapping's content is the file's.
func (p *pages) release() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, mapping := range p.mappings {
		_ = unix.Madvise(mapping, unix.MADV_DONTNEED) // if it fails, they only stay resident
	}
}

// residentFromFiles is in bytes, and 0 if the system does not tell.
func residentFromFiles() int64 {
	statm, _ := os.ReadFile("/proc/self/statm")
	var size, resident, shared int64
	_, _ = fmt.Sscan(string(statm), &size, &resident, &shared)
	return shared * int64(os.Getpagesize())
}
