// Package toy is the least that a format takes: an example to start from, and a
// test that nothing outside a reader needs to know of it. It is not listed in the product.
//
// A file is the line "toy trace" and then, for each kernel, its device, its
// step, its start and duration in microseconds, and its name.
package toy

import (
	"bytes"
	"context"
	"fmt"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/load/internal/input"
	"github.com/rankbook/rankbook/analysis/load/internal/link"
	"github.com/rankbook/rankbook/analysis/load/internal/reader"
)

const header = "toy trace\n"

// Reader implements reader.Reader.
type Reader struct{}

// Format says what toy traces can record, and how to record more.
func (Reader) Format() capture.Format {
	return capture.Format{
		Name: "toy", Noun: "a toy trace", Features: capture.Kernels | capture.Launches | capture.Unranked,
		HowTo: capture.HowTo{Shapes: "wind the toy up with --shapes"},
	}
}

// Claim knows a file by its first line.
func (Reader) Claim(_ *input.File, head []byte) (reader.Claim, bool) {
	return reader.Claim{Rank: capture.None}, bytes.HasPrefix(head, []byte(header))
}

// Recordings makes one of each file.
func (r Reader) Recordings(claims []reader.Claim) []reader.Recording {
	return reader.EachAlone(claims, r.read)
}

func (r Reader) read(ctx context.Context, c reader.Claim, o reader.Options) ([]*capture.Rank, error) {
	data, err := c.File.ReadAll(ctx, 1<<20)
	if err != nil {
		return nil, err
	}
	p := new(link.Symbols).NewProcess()
	thread, id := p.NewThread(1), int64(0)
	for line := range bytes.Lines(data[len(header):]) {
		w := link.Work{Detail: capture.None}
		var step int
		var name string
		if _, err := fmt.Sscan(string(line), &w.Device, &step, &w.Start, &w.Dur, &name); err != nil {
			return nil, input.Damaged(err)
		}
		id++
		w.Start, w.Dur, w.Name, w.Correlation = w.Start*time.Microsecond, w.Dur*time.Microsecond, p.Name(name), id
		p.Add(w)
		// A toy launches each kernel as it starts.
		thread.Call(w.Start, w.Start+1, p.Name("toyLaunchKernel"), id)
		thread.Annotation(w.Start, w.Start+w.Dur, p.Signature(fmt.Sprint("ProfilerStep#", step), nil))
	}
	var ranks []*capture.Rank
	for _, use := range p.Devices() {
		rank := &capture.Rank{ID: capture.None, Format: r.Format(), Device: capture.Device{Name: "NVIDIA H100 80GB HBM3", Index: use.Device}}
		if err := p.Link(ctx, rank, use.Device, o); err != nil {
			return nil, err
		}
		ranks = append(ranks, rank)
	}
	return ranks, nil
}
