package socket

import (
	"encoding/binary"
	"errors"
	"net"
)

const (
	greetingBytes = 64
	maxMessage    = 64 << 20
	maxFrames     = 4096

	flagMore = 1
	flagLong = 2
)

var errTooLarge = errors.New("message too large")

// bounded follows the frames that a peer sends, and fails on a message too large
// to be meant. zmq4 allocates whatever length a frame claims, before any
// signature could be checked, and Go cannot recover from running out of memory.
type bounded struct {
	net.Conn
	skip   uint64 // bytes until the next frame's header
	header []byte
	total  uint64 // of the message so far
	frames int
}

func (b *bounded) Read(p []byte) (int, error) {
	n, err := b.Conn.Read(p)
	for data := p[:n]; len(data) > 0; {
		if b.skip > 0 {
			passed := min(b.skip, uint64(len(data)))
			b.skip, data = b.skip-passed, data[passed:]
			continue
		}
		b.header, data = append(b.header, data[0]), data[1:]
		switch flags := b.header[0]; {
		case flags&flagLong == 0 && len(b.header) == 2:
			b.skip = uint64(b.header[1])
		case len(b.header) == 9:
			b.skip = binary.BigEndian.Uint64(b.header[1:])
		default:
			continue
		}
		if b.frames++; b.skip > maxMessage-b.total || b.frames > maxFrames {
			return 0, errTooLarge
		}
		if b.total += b.skip; b.header[0]&flagMore == 0 {
			b.total, b.frames = 0, 0
		}
		b.header = b.header[:0]
	}
	return n, err
}
