package kineto

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/load/internal/input"
	"github.com/rankbook/rankbook/analysis/load/internal/reader"
	"github.com/rankbook/rankbook/internal/text"
)

// Format describes the PyTorch profiler's traces.
var Format = capture.Format{
	Name: "kineto", Noun: "a PyTorch trace",
	Features: capture.Kernels | capture.Launches | capture.Operators | capture.Shapes | capture.HostSpans | capture.MemoryCounters,
	HowTo: capture.HowTo{
		Operators: "profile CPU activity too, with record_shapes=True",
		Shapes:    "profile with record_shapes=True",
		Graphs:    "include one step without graphs, with record_shapes=True",
		Groups:    "record with a recent PyTorch, which names the groups",
		Steps:     "give the profiler a schedule and call its step() after each iteration",
		HostSpans: "profile CPU activity too",
		Stacks:    "profile with with_stack=True",
		Memory:    "profile with profile_memory=True",
	},
}

// Reader finds and reads traces.
type Reader struct{}

// Format implements reader.Reader.
func (Reader) Format() capture.Format { return Format }

// The roles of a claim: how the trace begins.
const (
	asWritten    = iota
	longMetadata // the user's own metadata fills the head, so it may be no trace at all
	atMember     // its first bytes are lost or are a log's, up to a member of the top level
	atEvent      // likewise, up to an event
)

var (
	statedRank  = regexp.MustCompile(`"distributedInfo"\s*:\s*\{[^{}]*?"rank"\s*:\s*(\d{1,9})\s*[,}]`)
	traceMember = regexp.MustCompile(`"(schemaVersion|deviceProperties|distributedInfo|baseTimeNanoseconds|traceEvents)"\s*:\s*[\[{\d]`)
	traceEvent  = regexp.MustCompile(`\{\s*"ph"\s*:\s*"X"\s*,\s*"cat"`)
)

// ErrExported is the problem of a timeline that rankbook wrote itself.
var ErrExported = errors.New("it was written by rankbook export, for a timeline viewer; give the traces that it was made from")

// Claim implements reader.Reader.
func (Reader) Claim(_ *input.File, head []byte) (reader.Claim, bool) {
	// People save our own timeline beside the traces.
	if bytes.Contains(head[:min(len(head), 256)], []byte(`"written_by":"rankbook export"`)) {
		return reader.Claim{Problem: ErrExported}, true
	}
	if !Sniff(head) {
		return reader.Claim{}, false
	}
	return reader.Claim{Rank: reader.FirstNumber(statedRank, string(head))}, true
}

// Guess claims a trace that its beginning does not show to be one.
func (Reader) Guess(_ *input.File, head []byte, expected bool) (c reader.Claim, ok bool) {
	if !expected {
		return c, false
	}
	c.Rank = reader.FirstNumber(statedRank, string(head))
	if bytes.HasPrefix(bytes.TrimSpace(head), []byte("{")) {
		c.Role, ok = longMetadata, len(head) >= input.HeadSize
	} else if at := traceMember.FindIndex(head); at != nil && bytes.Contains(head, []byte(`"ph"`)) {
		c.Role, c.Offset, ok = atMember, at[0], true
	} else if at := traceEvent.FindIndex(head); at != nil {
		c.Role, c.Offset, ok = atEvent, at[0], true
	}
	return c, ok
}

// Recordings implements reader.Reader.
func (Reader) Recordings(claims []reader.Claim) []reader.Recording {
	return reader.EachAlone(claims, readFile)
}

func readFile(ctx context.Context, c reader.Claim, o reader.Options) ([]*capture.Rank, error) {
	file, err := c.File.Open(ctx)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	r := io.Reader(file)
	opening := map[int]string{atMember: "{", atEvent: `{"traceEvents":[`}[c.Role]
	if opening != "" {
		if _, err := io.CopyN(io.Discard, file, int64(c.Offset)); err != nil {
			return nil, err
		}
		// Padding keeps true the offsets that warnings give.
		r = io.MultiReader(strings.NewReader(opening+strings.Repeat(" ", max(0, c.Offset-len(opening)))), file)
	}
	ranks, err := Read(ctx, r, c.File.Name, o)
	switch {
	case errors.Is(err, ErrNotTrace), c.Role == longMetadata && errors.Is(err, ErrLimit): // other JSON, such as an execution trace, is one huge value
		return nil, reader.ErrNotTrace
	case err != nil:
		return nil, err
	case opening != "":
		ranks[0].Warnings = append(ranks[0].Warnings, fmt.Sprintf("%s: its first %s could not be read, and any events or facts there are left out; copy it again",
			c.File.Name, text.Bytes(float64(c.Offset))))
	}
	return ranks, nil
}
