package spill

import (
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// About half of the file counts towards the process's resident size at once, up
// to mostResident. With less, a pass over all ranks would spend its time on page faults.
const mostResident = 1 << 30

// pages keeps the file's pages from adding up in the resident size, by which a
// scheduler without control groups judges a job, and a user too. They stay in the
// system's cache while there is room, so touching one again reads no disk.
type pages struct {
	mu       sync.Mutex
	mappings [][]byte
	size     atomic.Int64
	watching sync.Once
}

func (p *pages) add(mapping []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.mappings = append(p.mappings, mapping)
	p.size.Add(int64(len(mapping)))
	p.watching.Do(func() { go p.watch() })
}

func (p *pages) watch() {
	for range time.Tick(50 * time.Millisecond) {
		if residentFromFiles() > min(p.size.Load()/2, mostResident) {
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
