// Package load opens the profiler output of a job.
//
//	job, err := load.Open(ctx, "traces")
//
// A path is a file, a folder, which is searched to any depth, or a .zip or
// .tar.gz archive, which is read where it lies. The formats are PyTorch
// profiler traces, the output of Nsight Systems, XLA, rocprofv3 and Ascend's
// profiler, event tables and digests; they are told by content, and other files
// are passed over. Ranks are read in parallel, and each is reduced to its
// device events as soon as it is read.
//
// Damage costs as little as it can. A rank that cannot be read is marked
// missing, and the job's Warnings say what was lost.
package load

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/rankbook/rankbook/analysis"
	"github.com/rankbook/rankbook/analysis/device"
	"github.com/rankbook/rankbook/analysis/internal/analyse"
	"github.com/rankbook/rankbook/internal/spill"
	"github.com/rankbook/rankbook/internal/text"
)

// Options says what to read and how to analyse it. The zero value reads
// everything and finds out all it can from the traces.
type Options struct {
	analysis.Options

	// Ranks keeps only these ranks. The others' files are not read if that can be helped.
	Ranks []int
	// Jobs is the number of ranks read at once. Zero is one for each core.
	Jobs int
	// Memory bounds, in bytes, the working memory of the ranks being read at
	// once; one is always read, however large. Zero is 2 GiB.
	Memory int64
	// Strict makes any warning about the job an error.
	Strict bool
	// AllHostSpans keeps every range that the host recorded, which can take twenty times
	// the memory. Otherwise only those that explain the device's idle time are kept,
	// and the first query of the table host reads the traces again for the rest.
	AllHostSpans bool
}

// Open reads and analyses the job whose traces are at the given paths.
func Open(ctx context.Context, paths ...string) (*analysis.Job, error) {
	return Options{}.Open(ctx, paths...)
}

// Open reads and analyses the job whose traces are at the given paths.
func (o Options) Open(ctx context.Context, paths ...string) (*analysis.Job, error) {
	found, err := findPaths(ctx, paths)
	if err != nil {
		return nil, oneLine(err)
	}
	absolute := make([]string, len(paths)) // the working folder may have changed by the second reading
	for i, path := range paths {
		if absolute[i] = path; path != DemoPath {
			absolute[i], _ = filepath.Abs(path)
		}
	}
	return o.open(ctx, found, func(ctx context.Context) (*listing, error) { return findPaths(ctx, absolute) })
}

// unnamedSource stands for an fs.FS in messages and in the titles of reports.
const unnamedSource = "the given files"

// OpenFS reads and analyses the job whose traces are anywhere in fsys.
func (o Options) OpenFS(ctx context.Context, fsys fs.FS) (*analysis.Job, error) {
	found, err := findFS(ctx, fsys, unnamedSource)
	if err != nil {
		return nil, oneLine(err)
	}
	return o.open(ctx, found, func(ctx context.Context) (*listing, error) { return findFS(ctx, fsys, unnamedSource) })
}

func (o Options) open(ctx context.Context, found *listing, findAgain func(context.Context) (*listing, error)) (*analysis.Job, error) {
	if o.Device != "" { // a slip in its name or file must not cost the minutes that reading takes
		if _, err := device.Lookup(o.Device); err != nil {
			found.close()
			return nil, err
		}
	}
	go device.All() // so that the catalogue is parsed by the time that the traces are
	set, err := o.readSet(ctx, found)
	found.close()
	if err != nil {
		return nil, oneLine(err)
	}
	o.offerAllSpans(set, findAgain)
	spill.Settle(ctx)
	job, err := analyse.Run(ctx, set, o.Options)
	if err != nil {
		return nil, err
	}
	if warnings := job.Warnings(); o.Strict && len(warnings) > 0 {
		return nil, strictRefusal(warnings)
	}
	return job, nil
}

func strictRefusal(warnings []string) error {
	return oneLine(fmt.Errorf("strict mode refuses a job with %s; fix the input or leave strict mode off. The first: %s",
		text.Plural(len(warnings), "warning"), warnings[0]))
}

// oneLine keeps what an error quotes from a file, or from a file's name, from steering a terminal.
func oneLine(err error) error {
	if clean := text.Clean(err.Error()); clean != err.Error() {
		return errors.New(clean)
	}
	return err
}
