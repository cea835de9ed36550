// Package reader is the interface between the search for files and the formats.
//
// Reading has three stages. Every file is shown to each [Reader] in turn, until
// one claims it. A reader then gathers its claims into recordings: sets of files
// that are read in one piece. Last, the recordings are read in parallel, and
// each gives one rank for each device in it.
//
// A reader need not number its ranks, nor look for mistimed and repeated
// events: package load does both, in the same way for every format (see package screen).
package reader

import (
	"context"
	"errors"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/load/internal/input"
)

// A Reader reads one format. It may also be a [Companion], a [Skipper], a [Guesser] or a [Reconciler].
type Reader interface {
	// Format describes what the reader puts in its ranks. A reader of stored
	// captures, whose ranks name the format that they were recorded in, returns the zero value.
	Format() capture.Format
	// Claim reports whether a file is of this format. head is its first
	// input.HeadSize bytes, unpacked, and is nil for an archive. Files are claimed in parallel.
	Claim(f *input.File, head []byte) (Claim, bool)
	// Recordings gathers the claims of one search or archive, which come in order
	// of name. A file that it leaves out, such as a copy in another form, is passed over.
	Recordings(claims []Claim) []Recording
}

// A Claim is what a reader can tell of a file from its name and beginning.
type Claim struct {
	File *input.File // filled in by the search
	// Role is the reader's own note of what the file is, such as which part of a recording.
	Role int
	// Offset is where the content begins, if something else comes first.
	Offset int
	// Rank is the one process's rank that the file states, or capture.None. With it,
	// the files of ranks that were not asked for are never read.
	Rank int
	// Problem says, with the remedy, why a file that is nearly of this format
	// cannot be read. It is told if the user named the file or nothing else is found.
	Problem error
}

// A Recording is input that is read in one piece and needs no other.
type Recording struct {
	Name  string // as messages name it
	Files []*input.File
	Rank  int // as in Claim
	// Read returns a rank for each device that has events, with its Format set.
	// ID is the process's rank in its job, or None if the files do not state it.
	// Ranks may share an ID; Host, Process and Device.Index then order them.
	// Errors give the remedy and need not name the file. Warnings must name it.
	Read func(context.Context, Options) ([]*capture.Rank, error)
	// Origin is nil unless the recording is a stored copy of another. Read fills it in.
	Origin *Origin
}

// Options says how much to keep.
type Options struct {
	AllHostSpans bool // not only those that explain the device's time
}

// Origin is what a stored copy remembers of the search that found its original.
type Origin struct {
	Key    string // identifies the original; known before reading, unless the copy was renamed
	Source string // its name
	Rank   int    // its rank, or None, even if it could not be read
	// Expected lists the job's ranks where no world size tells, so that a missing copy can be noticed.
	Expected []Run
	Notes    []string // warnings about the search
	Lacks    string   // what the copy leaves out that a new one would hold, and the remedy
}

// A Run is the ranks from First to Last.
type Run struct{ First, Last int }

// ErrNotTrace says that a file only began like a recording. It is passed over unless the user named it.
var ErrNotTrace = errors.New("it is not a trace that rankbook reads")

// EachAlone implements Recordings for a format whose files stand alone.
func EachAlone(claims []Claim, read func(context.Context, Claim, Options) ([]*capture.Rank, error)) []Recording {
	all := make([]Recording, len(claims))
	for i, c := range claims {
		all[i] = Recording{Name: c.File.Name, Files: []*input.File{c.File}, Rank: c.Rank,
			Read: func(ctx context.Context, o Options) ([]*capture.Rank, error) { return read(ctx, c, o) }}
	}
	return all
}

// A Companion finds the other files of a recording of which the user named one.
type Companion interface {
	// Companions is called for each file on disk that the user named, or whose folder they named.
	Companions(f *input.File, search *input.Search) []*input.File
}

// A Skipper keeps the search out of folders that hold nothing to read.
type Skipper interface {
	// Skip returns what to tell a user who has nothing else, or "" to search the folder.
	Skip(folder string) string
}

// A Guesser has a second look at a file that no reader claimed.
type Guesser interface {
	// Guess is like Claim. expected says that the user named the file, or that it is named like a trace.
	Guess(f *input.File, head []byte, expected bool) (Claim, bool)
}

// A Reconciler completes each rank with what only the job's other ranks recorded.
type Reconciler interface {
	Reconcile(ranks []*capture.Rank)
}
