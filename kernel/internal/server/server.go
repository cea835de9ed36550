// Package server answers Jupyter's requests for one session.
//
// Shell requests are handled one at a time, in order. Control requests and
// heartbeats are answered from their own connections' goroutines, and so also
// while a cell runs.
package server

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"

	"github.com/go-zeromq/zmq4"

	"github.com/rankbook/rankbook/kernel/internal/session"
	"github.com/rankbook/rankbook/kernel/internal/socket"
	"github.com/rankbook/rankbook/kernel/internal/wire"
)

// Options are what a kernel needs beside its connection file.
type Options struct {
	Session    session.Options
	Version    string
	Logf       func(format string, args ...any) // for messages that are refused
	Interrupts <-chan struct{}                  // those that come as signals
}

type server struct {
	Options
	codec   *wire.Codec
	iopub   *socket.Socket
	session *session.Session
	stop    context.CancelFunc

	queue      chan *request
	interrupts chan struct{}
	controls   sync.RWMutex // read-held while a control request is answered

	// Used by the shell's goroutine alone.
	count    int
	history  []past
	aborting int // how many queued requests came before the last failure
}

type request struct {
	*wire.Message
	from *socket.Peer
}

// Serve runs a kernel until it is told to shut down, or ctx ends.
func Serve(ctx context.Context, c wire.Connection, options Options) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	s := &server{Options: options, codec: wire.NewCodec(c), stop: stop, queue: make(chan *request, 4096), interrupts: make(chan struct{}, 2)}

	var sockets []*socket.Socket
	defer func() {
		for _, open := range sockets {
			open.Close()
		}
	}()
	for _, port := range []struct {
		number  int
		kind    zmq4.SocketType
		receive func(*socket.Peer, [][]byte)
	}{
		{c.IOPub, zmq4.Pub, nil}, // first, as answering on the others publishes
		{c.Heartbeat, zmq4.Rep, (*socket.Peer).Reply},
		{c.Stdin, zmq4.Router, nil},
		{c.Control, zmq4.Router, s.verified("control", s.control)},
		{c.Shell, zmq4.Router, s.verified("shell", func(r *request) {
			select {
			case s.queue <- r:
			case <-ctx.Done():
			}
		})},
	} {
		network, address := c.Address(port.number)
		open, err := socket.Listen(port.kind, network, address, port.receive)
		if err != nil {
			return fmt.Errorf("cannot listen where the connection file says: %w", err)
		}
		if sockets = append(sockets, open); s.iopub == nil {
			s.iopub = open
		}
	}

	s.session = session.New(options.Session)
	defer s.session.Close()
	go s.forwardInterrupts(ctx)
	s.status(nil, "starting")
	for ctx.Err() == nil {
		select {
		case r := <-s.queue:
			s.shell(ctx, r)
		case <-ctx.Done():
		}
	}
	// The answer to a shutdown request must be queued before the sockets close.
	s.controls.Lock()
	defer s.controls.Unlock()
	return nil
}

func (s *server) verified(channel string, handle func(*request)) func(*socket.Peer, [][]byte) {
	return func(from *socket.Peer, frames [][]byte) {
		m, err := s.codec.Decode(frames)
		if err != nil {
			s.Logf("refused a message on the %s channel: %v", channel, err)
			return
		}
		handle(&request{m, from})
	}
}

func (s *server) forwardInterrupts(ctx context.Context) {
	for {
		select {
		case <-s.Interrupts:
			s.interrupt()
		case <-ctx.Done():
			return
		}
	}
}

func (s *server) interrupt() {
	select {
	case s.interrupts <- struct{}{}:
	default:
	}
}

func (s *server) shell(ctx context.Context, r *request) {
	// An interrupt that came while nothing ran is not meant for this request.
	for len(s.interrupts) > 0 {
		<-s.interrupts
	}
	aborted := s.aborting > 0
	s.aborting = max(0, s.aborting-1)
	s.status(r, "busy")
	defer s.status(r, "idle")
	switch r.Header.Type {
	case "execute_request":
		if aborted {
			s.reply(r, executeReply{Status: "aborted", Count: s.count})
			return
		}
		answer(s, r, executeRequest{StoreHistory: true, StopOnError: true}, func(c executeRequest) any { return s.execute(ctx, r, c) })
	case "complete_request":
		answer(s, r, cursorRequest{}, func(c cursorRequest) any { return s.complete(ctx, c) })
	case "inspect_request":
		answer(s, r, cursorRequest{}, func(c cursorRequest) any { return s.inspect(ctx, c) })
	case "is_complete_request":
		answer(s, r, cursorRequest{}, isComplete)
	case "history_request":
		answer(s, r, historyRequest{}, s.recall)
	case "comm_info_request":
		s.reply(r, commInfoReply{Status: "ok"})
	case "comm_open":
		// The kernel has no targets, and the protocol asks it to close at once what it cannot open.
		var comm commMessage
		if json.Unmarshal(r.Content, &comm) == nil {
			s.publish(r, "comm_close", comm)
		}
	case "comm_msg", "comm_close":
	default:
		s.common(r)
	}
}

func (s *server) control(r *request) {
	s.controls.RLock()
	defer s.controls.RUnlock()
	s.status(r, "busy")
	defer s.status(r, "idle")
	s.common(r)
}

// common answers the requests that may come on either channel.
func (s *server) common(r *request) {
	switch kind := r.Header.Type; kind {
	case "kernel_info_request":
		s.reply(r, kernelInfo(s.Version))
	case "interrupt_request":
		s.interrupt()
		s.reply(r, statusReply{"ok"})
	case "shutdown_request":
		// Jupyter restarts a kernel by starting another process.
		answer(s, r, shutdown{}, func(c shutdown) any {
			c.Status = "ok"
			s.publish(r, "shutdown_reply", c)
			s.stop()
			return c
		})
	default:
		s.refuse(r, fmt.Sprintf("this kernel does not take %.80q on this channel", kind))
	}
}

// answer decodes a request's content over its defaults, and sends the handler's reply.
func answer[Content any](s *server, r *request, content Content, handle func(Content) any) {
	if err := json.Unmarshal(r.Content, &content); err != nil {
		s.refuse(r, fmt.Sprintf("the content of %s is malformed: %v", r.Header.Type, err))
		return
	}
	s.reply(r, handle(content))
}

func (s *server) refuse(r *request, why string) {
	s.Logf("refused a message: %s", why)
	if strings.HasSuffix(r.Header.Type, "_request") {
		s.reply(r, errorReply{Status: "error", Failure: &session.Failure{Name: "BadRequest", Value: why, Traceback: []string{why}}})
	}
}

func (s *server) reply(r *request, content any) {
	kind := strings.TrimSuffix(r.Header.Type, "_request") + "_reply"
	frames, err := s.codec.Encode(r.Routing, kind, r.Message, content)
	if err != nil {
		s.Logf("cannot send %s: %v", kind, err)
		return
	}
	r.from.Reply(frames)
}

func (s *server) publish(cause *request, kind string, content any) {
	var parent *wire.Message
	if cause != nil {
		parent = cause.Message
	}
	frames, err := s.codec.Encode([][]byte{[]byte(kind)}, kind, parent, content)
	if err != nil {
		s.Logf("cannot send %s: %v", kind, err)
		return
	}
	s.iopub.Publish(frames)
}

func (s *server) status(cause *request, state string) { s.publish(cause, "status", status{state}) }
