package socket

import (
	"io"
	"net"
	"testing"
	"time"

	"github.com/go-zeromq/zmq4"
	"github.com/go-zeromq/zmq4/security/null"
)

func listen(t *testing.T, kind zmq4.SocketType, receive func(*Peer, [][]byte)) *Socket {
	s, err := Listen(kind, "tcp", "127.0.0.1:0", receive)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return s
}

func dial(t *testing.T, s *Socket) net.Conn {
	conn, err := net.Dial("tcp", s.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(time.Minute))
	return conn
}

func join(t *testing.T, s *Socket, kind zmq4.SocketType, identity string) *zmq4.Conn {
	conn, err := zmq4.Open(dial(t, s), null.Security(), kind, zmq4.SocketIdentity(identity), false, nil)
	if err != nil {
		t.Fatal(err)
	}
	return conn
}

func echo(t *testing.T, conn *zmq4.Conn, text string) {
	t.Helper()
	if err := conn.SendMsg(zmq4.NewMsgString(text)); err != nil {
		t.Fatal(err)
	}
	if got, err := conn.RecvMsg(); err != nil || string(got.Bytes()) != text {
		t.Fatalf("got %v, %v, want %q", got, err, text)
	}
}

func TestBadPeersCostOnlyThemselves(t *testing.T) {
	s := listen(t, zmq4.Router, (*Peer).Reply)
	dial(t, s) // and never speak

	huge := join(t, s, zmq4.Dealer, "")
	if _, err := huge.Write([]byte{flagLong, 0, 0, 0x10, 0, 0, 0, 0, 0}); err != nil {
		t.Fatal(err)
	}
	if _, err := huge.RecvMsg(); err == nil {
		t.Error("a frame of 16 TiB was not refused")
	}

	garbage := dial(t, s)
	if _, err := garbage.Write(make([]byte, greetingBytes)); err != nil {
		t.Fatal(err)
	}
	if _, err := io.ReadAll(garbage); err != nil {
		t.Errorf("a peer that speaks no ZeroMQ was not dropped: %v", err)
	}

	echo(t, join(t, s, zmq4.Dealer, ""), "still here")
}

func TestReplyFollowsAnIdentity(t *testing.T) {
	peers := make(chan *Peer, 2)
	s := listen(t, zmq4.Router, func(from *Peer, frames [][]byte) {
		peers <- from
		from.Reply(frames)
	})
	first := join(t, s, zmq4.Dealer, "tab")
	echo(t, first, "before the reload")
	first.Close()
	second := join(t, s, zmq4.Dealer, "tab")
	echo(t, second, "after it")
	(<-peers).Reply([][]byte{[]byte("late")})
	if got, err := second.RecvMsg(); err != nil || string(got.Bytes()) != "late" {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestStalledSubscriberIsDropped(t *testing.T) {
	heard := make(chan struct{})
	s := listen(t, zmq4.Pub, func(*Peer, [][]byte) { heard <- struct{}{} })
	var reader *zmq4.Conn
	for range 2 { // the first never reads
		reader = join(t, s, zmq4.Sub, "")
		if err := reader.SendMsg(zmq4.NewMsg([]byte{1})); err != nil {
			t.Fatal(err)
		}
		<-heard
	}
	const messages = 2 * queueBytes >> 20
	go func() {
		for range messages {
			s.Publish([][]byte{make([]byte, 1<<20)})
		}
	}()
	for i := range messages {
		if _, err := reader.RecvMsg(); err != nil {
			t.Fatalf("message %d: %v", i, err)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.peers) != 1 {
		t.Errorf("%d peers are left, want 1", len(s.peers))
	}
}
