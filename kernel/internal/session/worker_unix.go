//go:build unix

package session

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"syscall"
	"time"
	"unicode/utf8"

	"golang.org/x/sys/unix"

	"github.com/rankbook/rankbook/kernel/internal/link"
)

type pipe struct{ r, w *os.File }

func startWorker(program, dir, home string, out *outlet) (*worker, error) {
	var pipes [4]pipe
	var err error
	for i := range pipes {
		if err == nil {
			pipes[i].r, pipes[i].w, err = os.Pipe()
		}
	}
	commands, events, stdout, stderr := pipes[0], pipes[1], pipes[2], pipes[3]
	cmd := exec.Command(program)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, stdout.w, stderr.w
	cmd.Env = append(cmd.Environ(), "RANKBOOK_NOTEBOOK_DIR="+home)
	cmd.ExtraFiles = []*os.File{commands.r, events.w, stdout.r, stderr.r}
	// In a group of its own it hears no signal meant for the kernel, and its children can be ended with it.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err == nil {
		err = cmd.Start()
	}
	closeAll(commands.r, events.w, stdout.w, stderr.w)
	if err != nil {
		closeAll(commands.w, events.r, stdout.r, stderr.r)
		return nil, err
	}
	w := &worker{cmd: cmd, commands: commands.w, done: make(chan link.Event, 1), gone: make(chan struct{})}
	go func() {
		p := &pump{out: out, done: w.done, buffer: make([]byte, 64<<10)}
		w.report = p.run(events.r, stdout.r, stderr.r)
		w.kill()
		_ = cmd.Wait() // ProcessState says how it ended
		closeAll(commands.w, events.r, stdout.r, stderr.r)
		close(w.gone)
	}()
	return w, nil
}

func closeAll(files ...*os.File) {
	for _, f := range files {
		_ = f.Close()
	}
}

func (w *worker) kill() {
	if !w.dead() {
		_ = syscall.Kill(-w.cmd.Process.Pid, syscall.SIGKILL)
	}
}

// Printing is gathered for a moment, so that a loop of prints is a few messages.
const (
	gatherTime  = 40 * time.Millisecond
	gatherBytes = 256 << 10
	crashTime   = 2 * time.Second // for what looks like a crash, to see whether it is one
)

// pump reads the worker's three pipes in one goroutine, which with the worker's
// help (see package link) keeps their contents in order.
type pump struct {
	out    *outlet
	done   chan<- link.Event
	buffer []byte

	events []byte // the start of an event's line
	stream string // of pending
	text   []byte // printed and not yet passed on
	since  time.Time
}

// run returns when the worker has ended, with its crash report if it printed one.
func (p *pump) run(events, stdout, stderr *os.File) string {
	var fds []unix.PollFd
	for _, f := range []*os.File{events, stdout, stderr} {
		fd := int(f.Fd())
		_ = unix.SetNonblock(fd, true) // cannot fail on a pipe of our own
		fds = append(fds, unix.PollFd{Fd: int32(fd), Events: unix.POLLIN})
	}
	for alive := true; ; {
		timeout := -1
		if !alive {
			timeout = 0
		} else if len(p.text) > 0 {
			timeout = int(gatherTime.Milliseconds())
		}
		ready, err := unix.Poll(fds, timeout)
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if !alive && (ready <= 0 || len(p.text) >= gatherBytes) {
			return p.last()
		}
		// Events first: anything printed before one was read before it was sent.
		if alive = alive && p.readEvents(int(fds[0].Fd)); !alive {
			fds[0].Fd = -1
		}
		for i, name := range []string{"stdout", "stderr"} {
			if fd := &fds[1+i]; fd.Revents != 0 && !p.readStream(int(fd.Fd), name) {
				fd.Fd = -1
			}
		}
		if alive && p.due() {
			p.flush(false)
		}
	}
}

// read returns what a pipe holds now, and whether it is still open.
func (p *pump) read(fd int) ([]byte, bool) {
	for {
		n, err := unix.Read(fd, p.buffer)
		if !errors.Is(err, unix.EINTR) {
			return p.buffer[:max(n, 0)], n > 0 || errors.Is(err, unix.EAGAIN)
		}
	}
}

func (p *pump) readEvents(fd int) (open bool) {
	for {
		data, open := p.read(fd)
		if len(data) == 0 {
			return open
		}
		for line := range bytes.Lines(data) {
			if p.events = append(p.events, line...); line[len(line)-1] != '\n' {
				break
			}
			var event link.Event
			err := json.Unmarshal(p.events, &event)
			p.events = nil
			p.flush(true)
			switch {
			case err != nil:
				return false // a cell wrote to the worker's own descriptor
			case event.Kind == link.Done:
				select {
				case p.done <- event:
				default:
				}
			default:
				p.out.send(Output{Kind: event.Kind, Data: event.Data, Metadata: event.Metadata, Transient: event.Transient})
			}
		}
	}
}

func (p *pump) readStream(fd int, name string) (open bool) {
	data, open := p.read(fd)
	if len(data) > 0 {
		if name != p.stream {
			p.flush(true)
		}
		if len(p.text) == 0 {
			p.since = time.Now()
		}
		p.stream, p.text = name, append(p.text, data...)
	}
	return open
}

func (p *pump) due() bool {
	waited := time.Since(p.since)
	return len(p.text) >= gatherBytes || waited >= crashTime || waited >= gatherTime && p.crashAt() < 0
}

// crashAt returns where a crash report seems to begin in the pending text, or -1.
func (p *pump) crashAt() int {
	if p.stream == "stderr" {
		if at := crashStart.FindIndex(p.text); at != nil {
			return at[0]
		}
	}
	return -1
}

// flush passes on the pending text: all of it, or up to a character that is still arriving.
func (p *pump) flush(all bool) {
	n := len(p.text)
	for i := n - 1; !all && i >= max(0, n-utf8.UTFMax); i-- {
		if utf8.RuneStart(p.text[i]) {
			if !utf8.FullRune(p.text[i:]) {
				n = i
			}
			break
		}
	}
	if n > 0 {
		p.out.send(Output{Kind: Stream, Name: p.stream, Text: string(p.text[:n])})
	}
	p.text, p.since = p.text[:copy(p.text, p.text[n:])], time.Now()
}

func (p *pump) last() (report string) {
	if at := p.crashAt(); at >= 0 {
		report, p.text = string(p.text[at:]), p.text[:at]
	}
	p.flush(true)
	return report
}
