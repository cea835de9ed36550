package unpack

import (
	"io"
	"io/fs"
	"sync"
)

const (
	blockSize   = 256 << 10
	blocksAhead = 8
	// aheadFrom spares the many callers who look only at a file's head.
	aheadFrom = 512 << 10
)

var blockPool = sync.Pool{New: func() any { return new([blockSize]byte) }}

type block struct {
	store *[blockSize]byte
	data  []byte // what is left to hand out
	err   error  // what follows it
}

// ahead reads on its own goroutine, so that unpacking and parsing each have a core.
type ahead struct {
	r       io.Reader
	direct  int // bytes read before the goroutine started
	blocks  chan block
	stop    chan struct{}
	current block
}

func (a *ahead) produce() {
	defer close(a.blocks)
	for {
		b := block{store: blockPool.Get().(*[blockSize]byte)}
		n := 0
		for n < blockSize && b.err == nil {
			select {
			case <-a.stop:
				return
			default:
			}
			var got int
			got, b.err = a.r.Read(b.store[n:])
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
	if a.blocks == nil && a.current.err == nil {
		if a.direct < aheadFrom {
			var n int
			n, a.current.err = a.r.Read(p)
			a.direct += n
			return n, a.current.err
		}
		a.blocks, a.stop = make(chan block, blocksAhead), make(chan struct{})
		go a.produce()
	}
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
	if a.blocks != nil {
		close(a.stop)
		for b := range a.blocks {
			b.recycle()
		}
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
