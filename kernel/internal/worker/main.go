//go:build unix

// Command worker loads a notebook's cells as plugins and runs them. It holds the
// notebook's variables, and is a process of its own so that a crash costs those
// and not the kernel. The kernel builds it on the user's machine.
//
// It links none of rankbook's analyses: each arrives with the first cell that
// names it. It is started by package session, and speaks as package link says.
package main

import (
	"context"
	"encoding/json"
	"os"
	"os/signal"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/rankbook/rankbook/internal/notice"
	"github.com/rankbook/rankbook/kernel/internal/link"
	"github.com/rankbook/rankbook/kernel/internal/outlet"
	"github.com/rankbook/rankbook/kernel/internal/rt"
)

// worker is the rt.Host of every cell.
type worker struct {
	*output
	latest atomic.Pointer[run]
	owners sync.Map // goroutine number to the *run that it belongs to
}

func main() {
	for fd := link.CommandsFD; fd <= link.StderrQueueFD; fd++ {
		syscall.CloseOnExec(fd)
	}
	w := &worker{output: newOutput()}
	rt.Host, outlet.Send = w, w.send
	notice.Listen(w.notice)

	// A cell that signals its own process is interrupted, as Ctrl-C would.
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt)
	go func() {
		for range signals {
			w.interrupt()
		}
	}()

	commands := json.NewDecoder(os.NewFile(link.CommandsFD, "commands"))
	for {
		var command link.Command
		if commands.Decode(&command) != nil {
			break
		}
		if command.Interrupt {
			w.interrupt()
			continue
		}
		r := w.newRun(context.Background())
		go w.execute(r, command.Plugin)
	}
	// The kernel has gone: leave nothing that cells started. It made this process a group's leader.
	if syscall.Getpgrp() == os.Getpid() {
		_ = syscall.Kill(-os.Getpid(), syscall.SIGKILL)
	}
}

// goroutineID reads the calling goroutine's number from "goroutine 12 [running]:".
func goroutineID() (id uint64) {
	var buffer [40]byte
	for _, c := range buffer[len("goroutine "):runtime.Stack(buffer[:], false)] {
		if c < '0' || c > '9' {
			break
		}
		id = id*10 + uint64(c-'0')
	}
	return id
}
