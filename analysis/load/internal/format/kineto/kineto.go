// Package kineto reads the traces of PyTorch's profiler, from NVIDIA and AMD devices.
//
// A trace is Chrome trace JSON, often hundreds of megabytes of it, unsorted and
// not always valid. It is read in two passes. The first streams the text
// (stream.go, scan.go) and keeps a few numbers for each event that matters
// (collect.go). The second, in package link, ties each device event to what the
// host was doing. Only what device work leads to is decoded and kept.
//
// The scanner is our own because a JSON library stops at the first fault, and
// real traces have many: see lenient.go and damage.go.
package kineto

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/load/internal/reader"
	"github.com/rankbook/rankbook/analysis/load/internal/screen"
	"github.com/rankbook/rankbook/internal/text"
)

// Limits on one trace, all far above what a profiler writes.
const (
	MaxDepth  = 200      // levels of nesting in a value
	MaxString = 16 << 20 // bytes in a string
	MaxEvent  = 64 << 20 // bytes in an event, or in a top-level value other than the events
	MaxDamage = 10_000   // places that cannot be read

	maxRanks = 1 << 20 // in a group whose members are worked out and not listed
)

// Errors that Read wraps.
var (
	ErrNotTrace       = errors.New("not a PyTorch profiler trace")
	ErrNoDeviceEvents = errors.New("the trace has no device events")
	ErrLimit          = errors.New("past a limit")
)

// Sniff reports whether a file that begins with head, once unpacked, may be a
// trace. The head should be long: a user's own metadata may come first.
func Sniff(head []byte) bool {
	head = head[skipSpace(head, 0):]
	has := func(key string) bool { return bytes.Contains(head, []byte(`"`+key+`"`)) }
	switch {
	case bytes.HasPrefix(head, []byte("{")):
		return has("traceEvents") || has("deviceProperties") || has("distributedInfo") || has("baseTimeNanoseconds")
	case bytes.HasPrefix(head, []byte("[")):
		return has("ph") && has("pid")
	}
	return false
}

// Read reads one trace from r, which gives unpacked UTF-8, and returns a rank for
// each device. Errors and warnings begin with name; the first rank has the warnings.
func Read(ctx context.Context, r io.Reader, name string, o reader.Options) ([]*capture.Rank, error) {
	c := newCollector()
	d := document{ctx: ctx, r: r, to: c}
	shown := text.Clean(name)
	if err := d.read(); err != nil {
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if errors.Is(err, ErrNotTrace) {
			return nil, notTrace(shown)
		}
		return nil, fmt.Errorf("%s: %w", shown, err)
	}
	if cutInHeader := d.cut && d.sawHeader; !d.sawEvents && !cutInHeader {
		return nil, notTrace(shown)
	}
	ranks, err := c.finish(ctx, o)
	if err != nil {
		return nil, err
	}
	if len(ranks) == 0 {
		if c.foreign != "" {
			return nil, fmt.Errorf("%s: it is a trace of %s, which rankbook does not support; give its times as an event table", shown, c.foreign)
		}
		why := "profile with activities=[ProfilerActivity.CPU, ProfilerActivity.CUDA]"
		switch {
		case d.cut:
			why = d.ending() + "; copy or record it again"
		case d.packing != nil:
			why = d.packing.Error() + "; copy it again"
		case d.skips > 0:
			why = "parts of it cannot be read; copy or record it again"
		case c.impossible > 0:
			why = "all have impossible times; record it again"
		}
		return nil, fmt.Errorf("%s: %w: %s", shown, ErrNoDeviceEvents, why)
	}
	for _, r := range ranks {
		r.Files = []string{name}
	}
	first := ranks[0]
	for _, w := range append(d.warnings(), c.warnings...) {
		first.Warnings = append(first.Warnings, shown+": "+w)
	}
	first.Warnings = append(first.Warnings, screen.Tally{Mistimed: c.impossible}.Warnings(shown)...)
	return ranks, nil
}

func notTrace(name string) error {
	return fmt.Errorf("%s: %w: it has no traceEvents; give the file that export_chrome_trace or tensorboard_trace_handler wrote", name, ErrNotTrace)
}
