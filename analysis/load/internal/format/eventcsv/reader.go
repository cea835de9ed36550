package eventcsv

import (
	"context"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/load/internal/input"
	"github.com/rankbook/rankbook/analysis/load/internal/reader"
)

// Format describes event tables.
var Format = capture.Format{
	Name: "table", Noun: "an event table",
	Features: capture.Stated | capture.MarkedCommunication,
	HowTo: capture.HowTo{
		Shapes: "fill in the table's flops and bytes columns",
		Groups: "fill in the table's group column",
		Steps:  "fill in the table's step column",
	},
}

// Reader finds and reads event tables.
type Reader struct{}

// Format implements reader.Reader.
func (Reader) Format() capture.Format { return Format }

// Claim implements reader.Reader.
func (Reader) Claim(_ *input.File, head []byte) (reader.Claim, bool) {
	return reader.Claim{Rank: capture.None}, Sniff(head)
}

// Guess tells what a table lacks that has only some of the columns.
func (Reader) Guess(_ *input.File, head []byte, _ bool) (reader.Claim, bool) {
	problem := Mistitled(head)
	return reader.Claim{Problem: problem}, problem != nil
}

// Recordings implements reader.Reader.
func (Reader) Recordings(claims []reader.Claim) []reader.Recording {
	return reader.EachAlone(claims, func(ctx context.Context, c reader.Claim, _ reader.Options) ([]*capture.Rank, error) {
		r, err := c.File.Open(ctx)
		if err != nil {
			return nil, err
		}
		defer r.Close()
		return Read(r, c.File.Name)
	})
}
