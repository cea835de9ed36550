package unpack

import (
	"io"
	"io/fs"
	"sync"
)

const (
	blockSize   = 256 << 10
	blocksAhead = 8
)

var blockPool = sync.Pool{New: func() any { return new([blockSize]byte) }}

type block struct {
	store *[blockSize]byte
	data  []byte // what is left to hand out
	err   error  // what follows it
}

// ahead reads on its own goroutine, so that unpacking and parsing each have a core.
type ahead struct {
	blocks  chan block
	stop    chan struct{}
	current block
}

func readAhead(r io.Reader) *ahead {
	a := &ahead{blocks: make(chan block, blocksAhead), stop: make(chan struct{})}
	go a.produce(r)
	return a
}

func (a *ahead) produce(r io.Reader) {
	defer close(a.blocks)
	// Small blocks come first, since many callers only look at the head.
	for size := 32 << 10; ; size = min(2*size, blockSize) {
		b := block{store: blockPool.Get().(*[blockSize]byte)}
		n := 0
		for n < size && b.err == nil {
			select {
			case <-a.stop:
				return
			default:
			}
			var got int
			got, b.err = r.Read(b.store[n:size])
			n += got
		}
		b.data = b.store[:n]
		a.blocks <- b
		if b.err != nil {
			return
		}
	}
}

func (a *ahead) Read(p []byte) (int, error) {
	for len(a.current.data) == 0 {
		if a.current.err != nil {
			return 0, a.current.err
		}
		a.current.recycle()
		a.current = <-a.blocks
	}
	n := copy(p, a.current.data)
	a.current.data = a.current.data[n:]
	return n, nil
}

// Close returns once the goroutine has stopped reading.
func (a *ahead) Close() error {
	close(a.stop)
	for b := range a.blocks {
		b.recycle()
	}
	a.current.recycle()
	a.current = block{err: fs.ErrClosed}
	return nil
}

func (b block) recycle() {
	if b.store != nil {
		blockPool.Put(b.store)
	}
}
