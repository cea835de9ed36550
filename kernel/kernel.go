// Package kernel is rankbook's notebook kernel: real Go in Jupyter, with a loaded
// job that stays in memory between cells.
//
// [Install] registers it with Jupyter, which then starts [Serve]. [Run] runs a
// notebook on the same engine without Jupyter. Each cell is compiled as a plugin
// and loaded into a worker process, so all three need Go and a C compiler, on
// Linux or macOS.
//
// A cell has no use for this package; see package display for its side.
//
// The kernel speaks version 5.3 of Jupyter's protocol, only on the addresses in its connection
// file, and drops any message whose signature is wrong or repeated. A plugin must be built
// exactly like its host, so rankbook carries its own source and builds both from that. Package
// internal/cell explains how cells come to share their names.
//
// Nearly all of a cell's time is linking, and a cell's code is never unloaded. A loop pays for
// one test of the interrupt flag on each pass, and for storing each notebook variable that it
// assigns.
package kernel

import (
	"context"

	"github.com/rankbook/rankbook"
	"github.com/rankbook/rankbook/internal/version"
	"github.com/rankbook/rankbook/kernel/internal/server"
	"github.com/rankbook/rankbook/kernel/internal/session"
	"github.com/rankbook/rankbook/kernel/internal/toolchain"
	"github.com/rankbook/rankbook/kernel/internal/wire"
)

// ServeOptions adjust [Serve]. The zero value is ready to use.
type ServeOptions struct {
	// Logf is told of each message that is refused.
	Logf func(format string, args ...any)
	// Interrupts stop the running cell, as Jupyter's interrupt requests do.
	Interrupts <-chan struct{}
}

// Serve runs a kernel on the sockets that a connection file names, until Jupyter
// shuts it down or ctx ends.
func Serve(ctx context.Context, connectionFile string, options ServeOptions) error {
	if err := toolchain.Supported(); err != nil {
		return err
	}
	connection, err := wire.ReadConnection(connectionFile)
	if err != nil {
		return err
	}
	if options.Logf == nil {
		options.Logf = func(string, ...any) {}
	}
	return server.Serve(ctx, connection, server.Options{
		Session: session.Options{Source: rankbook.Source(), Preload: true},
		Version: version.Number, Logf: options.Logf, Interrupts: options.Interrupts,
	})
}
