package load

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/load/internal/format/kineto"
	"github.com/rankbook/rankbook/analysis/load/internal/input"
	"github.com/rankbook/rankbook/internal/text"
)

var (
	traceMember = regexp.MustCompile(`"(schemaVersion|deviceProperties|distributedInfo|baseTimeNanoseconds|traceEvents)"\s*:\s*[\[{\d]`)
	traceEvent  = regexp.MustCompile(`\{\s*"ph"\s*:\s*"X"\s*,\s*"cat"`)
)

// obscuredTrace returns how to read a PyTorch trace that its beginning does not
// show to be one, or nil. It is only for files that are expected to be traces.
func obscuredTrace(head []byte) *format {
	if bytes.HasPrefix(bytes.TrimSpace(head), []byte("{")) {
		if len(head) < input.HeadSize {
			return nil
		}
		return &format{read: readAfterLongMetadata}
	}
	if at := traceMember.FindIndex(head); at != nil && bytes.Contains(head, []byte(`"ph"`)) {
		return readFrom(at[0], "{")
	}
	if at := traceEvent.FindIndex(head); at != nil {
		return readFrom(at[0], `{"traceEvents":[`)
	}
	return nil
}

// readAfterLongMetadata reads a file that may be a trace, in which the user's own metadata fills the head.
func readAfterLongMetadata(ctx context.Context, f *input.File) ([]*capture.Rank, error) {
	ranks, err := readKineto(ctx, f)
	if errors.Is(err, kineto.ErrLimit) { // other JSON, such as an execution trace, is one huge value
		return nil, errNotTrace
	}
	return ranks, err
}

// readFrom reads a trace whose first bytes are lost or are a log's, and puts opening in their place.
func readFrom(offset int, opening string) *format {
	return &format{read: func(ctx context.Context, f *input.File) ([]*capture.Rank, error) {
		r, err := f.Open(ctx)
		if err != nil {
			return nil, err
		}
		defer r.Close()
		if _, err := io.CopyN(io.Discard, r, int64(offset)); err != nil {
			return nil, err
		}
		// Padding keeps true the offsets that warnings give.
		opening := opening + strings.Repeat(" ", max(0, offset-len(opening)))
		rank, err := kineto.Read(ctx, io.MultiReader(strings.NewReader(opening), r), f.Name)
		if err != nil {
			return nil, err
		}
		rank.Warnings = append(rank.Warnings, fmt.Sprintf("%s: its first %s could not be read, and any events or facts there are left out; copy it again",
			f.Name, text.Bytes(float64(offset))))
		return []*capture.Rank{rank}, nil
	}}
}
