// Package socket is the listening side of ZeroMQ's ROUTER, PUB and REP sockets,
// as far as a kernel needs them.
//
// The zmq4 library speaks the protocol on each connection. Its own sockets are
// not used, because in them one peer can stop all the others: by connecting and
// staying silent, or by subscribing and not reading. Here each peer has its own
// goroutines and its own bounded queue.
package socket

import (
	"errors"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/go-zeromq/zmq4"
	"github.com/go-zeromq/zmq4/security/null"
)

const (
	handshakeTime = 30 * time.Second
	queueBytes    = 32 << 20
	queueLength   = 1024
	// stallTime is how long a sender waits for a peer whose queue is full, before dropping it.
	stallTime = 5 * time.Second
)

// Socket is a port and the peers connected to it.
type Socket struct {
	kind     zmq4.SocketType
	listener net.Listener
	receive  func(from *Peer, frames [][]byte)

	mu     sync.Mutex
	peers  []*Peer
	closed bool
}

// Peer is one client's connection.
type Peer struct {
	socket   *Socket
	conn     net.Conn
	identity string // guarded by the socket's mutex, as is ready
	ready    bool

	queue chan [][]byte
	gone  chan struct{}
	drop  func()

	mu      sync.Mutex
	pending int           // bytes queued or being written
	written chan struct{} // signals that pending has fallen
}

// Listen opens a socket. Receive is called for each message, from the goroutine
// of the peer that sent it, and may be nil.
func Listen(kind zmq4.SocketType, network, address string, receive func(from *Peer, frames [][]byte)) (*Socket, error) {
	listener, err := net.Listen(network, address)
	if err != nil {
		return nil, err
	}
	s := &Socket{kind: kind, listener: listener, receive: receive}
	go s.accept()
	return s, nil
}

// Addr returns where the socket listens.
func (s *Socket) Addr() net.Addr { return s.listener.Addr() }

func (s *Socket) accept() {
	for {
		conn, err := s.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			time.Sleep(50 * time.Millisecond) // out of descriptors, for now
			continue
		}
		p := &Peer{socket: s, conn: conn, queue: make(chan [][]byte, queueLength), gone: make(chan struct{}), written: make(chan struct{}, 1)}
		p.drop = sync.OnceFunc(func() {
			close(p.gone)
			_ = conn.Close()
			s.mu.Lock()
			defer s.mu.Unlock()
			s.peers = slices.DeleteFunc(s.peers, func(other *Peer) bool { return other == p })
		})
		s.mu.Lock()
		s.peers = append(s.peers, p)
		closed := s.closed
		s.mu.Unlock()
		if closed {
			p.drop()
		}
		go p.serve()
	}
}

func (p *Peer) serve() {
	defer p.drop()
	// zmq4 panics on some malformed handshakes, which must cost only this connection.
	defer func() { _ = recover() }()
	_ = p.conn.SetDeadline(time.Now().Add(handshakeTime))
	conn, err := zmq4.Open(&bounded{Conn: p.conn, skip: greetingBytes}, null.Security(), p.socket.kind, nil, true, nil)
	if err != nil {
		return
	}
	_ = p.conn.SetDeadline(time.Time{})
	p.socket.mu.Lock()
	p.identity, p.ready = conn.Peer.Meta["Identity"], true
	p.socket.mu.Unlock()
	go p.write(conn)
	for {
		message, err := conn.RecvMsg()
		if err != nil {
			return
		}
		if message.Type != zmq4.CmdMsg && p.socket.receive != nil {
			p.socket.receive(p, message.Frames)
		}
	}
}

func (p *Peer) write(conn *zmq4.Conn) {
	defer p.drop()
	for {
		select {
		case <-p.gone:
			return
		case frames := <-p.queue:
			if conn.SendMsg(zmq4.NewMsgFrom(frames...)) != nil {
				return
			}
			p.account(-size(frames))
			select {
			case p.written <- struct{}{}:
			default:
			}
		}
	}
}

func size(frames [][]byte) (n int) {
	for _, frame := range frames {
		n += len(frame) + 1
	}
	return n
}

func (p *Peer) account(change int) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.pending += change
	return p.pending
}

// send queues a message. A slow peer slows the sender; a stalled one is dropped,
// and being ZeroMQ will connect again when it wakes.
func (p *Peer) send(frames [][]byte) {
	for p.account(0) > queueBytes || len(p.queue) == queueLength {
		select {
		case <-p.written:
		case <-p.gone:
			return
		case <-time.After(stallTime):
			p.drop()
		}
	}
	p.account(size(frames))
	select {
	case p.queue <- frames:
	case <-p.gone:
	}
}

// Reply sends to the peer or, if it has since connected again under the same
// identity, as Jupyter's server does when a page is reloaded, to that connection.
func (p *Peer) Reply(frames [][]byte) {
	to := p
	p.socket.mu.Lock()
	for _, other := range p.socket.peers {
		if p.identity != "" && other.identity == p.identity {
			to = other
		}
	}
	p.socket.mu.Unlock()
	to.send(frames)
}

// Publish sends to every peer. A subscriber discards the topics that it did not ask for.
func (s *Socket) Publish(frames [][]byte) {
	s.mu.Lock()
	peers := slices.DeleteFunc(slices.Clone(s.peers), func(p *Peer) bool { return !p.ready })
	s.mu.Unlock()
	for _, p := range peers {
		p.send(frames)
	}
}

// Close stops listening, gives queued messages a moment to leave, and drops the peers.
func (s *Socket) Close() {
	_ = s.listener.Close()
	s.mu.Lock()
	peers := slices.Clone(s.peers)
	s.closed = true
	s.mu.Unlock()
	deadline := time.Now().Add(time.Second)
	for _, p := range peers {
		for p.account(0) > 0 && time.Now().Before(deadline) {
			time.Sleep(time.Millisecond)
		}
		p.drop()
	}
}
