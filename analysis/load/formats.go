package load

import (
	"context"
	"errors"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/load/internal/format/ascend"
	"github.com/rankbook/rankbook/analysis/load/internal/format/eventcsv"
	"github.com/rankbook/rankbook/analysis/load/internal/format/kineto"
	"github.com/rankbook/rankbook/analysis/load/internal/input"
)

// format is a kind of file that stands alone. Ascend's files, which come in
// folders, are gathered in find.go.
type format struct {
	// sniff tells the format by the first input.HeadSize bytes of the content, unpacked.
	sniff func(head []byte) bool
	// rank returns the rank that head states, or None. It may be nil.
	rank func(head []byte) int
	// read returns the file's ranks. Its errors need not name the file.
	read func(ctx context.Context, f *input.File) ([]*capture.Rank, error)
}

// formats is in the order in which they are tried.
var formats = []format{
	{sniff: kineto.Sniff, rank: kinetoRank, read: readKineto},
	{sniff: eventcsv.Sniff, read: readEventTable},
}

// describe returns the description of the format that a digest names.
func describe(name string) capture.Format {
	for _, f := range []capture.Format{kineto.Format, ascend.Format, eventcsv.Format} {
		if f.Name == name {
			return f
		}
	}
	return capture.Format{Name: name, Noun: name}
}

// errNotTrace says that a file only began like a trace.
var errNotTrace = errors.New("it is not a trace that rankbook reads; " + whatIsRead)

const whatIsRead = "give PyTorch profiler traces (.json, .json.gz), Ascend profiler folders, an event table or digests"

func readKineto(ctx context.Context, f *input.File) ([]*capture.Rank, error) {
	r, err := f.Open(ctx)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	rank, err := kineto.Read(ctx, r, f.Name)
	if errors.Is(err, kineto.ErrNotTrace) {
		return nil, errNotTrace
	}
	if err != nil {
		return nil, err
	}
	return []*capture.Rank{rank}, nil
}

func readEventTable(ctx context.Context, f *input.File) ([]*capture.Rank, error) {
	r, err := f.Open(ctx)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return eventcsv.Read(r, f.Name)
}
