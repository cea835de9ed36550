package load

import (
	"fmt"
	"strings"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/load/internal/format/ascend"
	"github.com/rankbook/rankbook/analysis/load/internal/format/digest"
	"github.com/rankbook/rankbook/analysis/load/internal/format/eventcsv"
	"github.com/rankbook/rankbook/analysis/load/internal/format/kineto"
	"github.com/rankbook/rankbook/analysis/load/internal/format/nsight"
	"github.com/rankbook/rankbook/analysis/load/internal/format/rocprof"
	"github.com/rankbook/rankbook/analysis/load/internal/format/xplane"
	"github.com/rankbook/rankbook/analysis/load/internal/reader"
)

// readers lists the formats, in the order in which they are shown each file.
var readers = []reader.Reader{
	nsight.Reader{},
	rocprof.Reader{},
	xplane.Reader{},
	ascend.Reader{},
	kineto.Reader{},
	eventcsv.Reader{},
}

// allReaders puts digests first, which may be of any format.
func allReaders() []reader.Reader {
	return append([]reader.Reader{digest.Reader{Describe: describe}}, readers...)
}

// describe returns the description of the format that a digest names.
func describe(name string) capture.Format {
	for _, r := range readers {
		if f := r.Format(); f.Name == name {
			return f
		}
	}
	return capture.Format{Name: name, Noun: name, Features: capture.Kernels}
}

// whatIsRead is the remedy for input that is of no known format.
func whatIsRead() string {
	var nouns []string
	for _, r := range readers {
		nouns = append(nouns, r.Format().Noun)
	}
	return "give " + strings.Join(nouns, ", ") + " or digests"
}

func errNotTrace() error { return fmt.Errorf("%w; %s", reader.ErrNotTrace, whatIsRead()) }
