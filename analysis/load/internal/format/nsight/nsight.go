// Package nsight reads the SQLite export of NVIDIA's Nsight Systems.
//
// One file holds every process that the profiled command started, and each
// device on which a process ran kernels is a rank. The tables have no indexes, so
// each is scanned once (events.go), and package nvtx ties the rows together. The
// file also holds the environment and the machine's process list, of which only
// the variables of rank and device are read (target.go).
package nsight

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/load/internal/input"
	"github.com/rankbook/rankbook/analysis/load/internal/nvtx"
	"github.com/rankbook/rankbook/analysis/load/internal/reader"
	"github.com/rankbook/rankbook/analysis/load/internal/sqlite"
	"github.com/rankbook/rankbook/internal/text"
)

// Format describes Nsight Systems' exports.
var Format = capture.Format{
	Name: "nsight", Noun: "an Nsight Systems export",
	Features: capture.Kernels | capture.Unranked | capture.Launches | capture.Operators | capture.Shapes | capture.HostSpans,
	HowTo: capture.HowTo{
		Operators: "for PyTorch, run the steps inside torch.autograd.profiler.emit_nvtx(record_shapes=True), with nsys profile --trace=cuda,nvtx",
		Shapes:    "for PyTorch, run the steps inside torch.autograd.profiler.emit_nvtx(record_shapes=True)",
		Graphs:    "record with nsys profile --cuda-graph-trace=node, and include one step without graphs",
		Groups:    "record every rank with --trace=cuda,nvtx and a recent NCCL, and export with --include-blobs=true",
		Steps:     "put an NVTX range around each iteration, and give its name with --step-name",
		HostSpans: "record with nsys profile --trace=cuda,nvtx",
	},
}

// Reader implements reader.Reader.
type Reader struct{}

// The roles of files.
const (
	export = iota
	report // a .nsys-rep, whose content only NVIDIA's tools can read
)

const reportMagic = "NVIDIA Tegra Profiler Report"

// Format returns Format.
func (Reader) Format() capture.Format { return Format }

// Claim takes exports, and reports so that it can say how to export them.
func (Reader) Claim(f *input.File, head []byte) (reader.Claim, bool) {
	if bytes.HasPrefix(head, []byte(reportMagic)) {
		return reader.Claim{Role: report, Rank: capture.None}, true
	}
	return reader.Claim{Role: export, Rank: capture.None}, sqlite.HasTable(f, head, "StringIds")
}

func stem(f *input.File) string {
	return path.Join(path.Dir(f.Path), strings.TrimSuffix(f.Base(), path.Ext(f.Base())))
}

// Companions finds the export beside a report.
func (Reader) Companions(f *input.File, search *input.Search) []*input.File {
	if !f.StartsWith(reportMagic) {
		return nil
	}
	return search.Beside(filepath.Dir(f.Disk), func(other *input.File) bool {
		return stem(other) == stem(f) && path.Ext(other.Base()) == ".sqlite"
	})
}

// Recordings passes over each report that has its export.
func (Reader) Recordings(claims []reader.Claim) []reader.Recording {
	exported := map[string]bool{}
	for _, c := range claims {
		exported[stem(c.File)] = exported[stem(c.File)] || c.Role == export
	}
	return reader.EachAlone(slices.DeleteFunc(slices.Clone(claims), func(c reader.Claim) bool { return c.Role == report && exported[stem(c.File)] }), read)
}

// Reconcile finds the members of NCCL's communicators.
func (Reader) Reconcile(ranks []*capture.Rank) { nvtx.Reconcile(ranks) }

func read(ctx context.Context, c reader.Claim, o reader.Options) ([]*capture.Rank, error) {
	if c.Role == report {
		return nil, exportFirst(c.File)
	}
	db, err := sqlite.Open(ctx, c.File)
	if err != nil {
		return nil, err
	}
	f := &file{db: db}
	f.readWork()
	f.readCalls()
	f.readRanges()
	f.readTarget()
	why := f.whyNoWork()
	if err := db.Close(); err != nil {
		return nil, err
	}
	ranks, err := f.Ranks(ctx, c.File.Name, o)
	if err != nil {
		return nil, err
	}
	if len(ranks) == 0 {
		return nil, why
	}
	ranks[0].Warnings = append(ranks[0].Warnings, db.Warnings...)
	f.warnOfGraphs(c.File.Name, ranks)
	return ranks, nil
}

// file is an export that is being read.
type file struct {
	nvtx.Recording
	db     *sqlite.DB
	graphs int // rows that stand for a whole graph
	// mpiRanks holds, by process, the rank that MPI's tracer named its thread after.
	mpiRanks map[int64]int
}

func exportFirst(f *input.File) error {
	quote := func(s string) string {
		if strings.Trim(s, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_./+-") == "" && s[0] != '-' {
			return s
		}
		return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
	}
	name, first := f.Name, ""
	if f.Disk == "" || !f.StartsWith(reportMagic) {
		name, first = strings.TrimSuffix(path.Base(f.Path), ".gz"), "unpack it and "
	}
	return fmt.Errorf("it is an Nsight Systems report, which only NVIDIA's tools can read; %sexport it with: nsys export --type sqlite --include-blobs=true --output %s %s",
		first, quote(strings.TrimSuffix(name, path.Ext(name))+".sqlite"), quote(name))
}

// whyNoWork returns the error for a file without CUDA's events.
func (f *file) whyNoWork() error {
	for _, other := range [][2]string{{"VULKAN_WORKLOAD", "Vulkan"}, {"DX12_WORKLOAD", "DirectX"}, {"OPENGL_WORKLOAD", "OpenGL"}} {
		found := false
		f.db.Scan(other[0], "LIMIT 1", func() { found = true }, sqlite.Col("start", new(int64)))
		if found {
			return fmt.Errorf("its device work is %s's, which rankbook does not support; give a recording of CUDA", other[1])
		}
	}
	return errors.New("it has no device events; record with nsys profile --trace=cuda,nvtx, and check that the capture range was reached")
}

func (f *file) warnOfGraphs(name string, ranks []*capture.Rank) {
	if f.graphs == 0 {
		return
	}
	var hidden, all float64
	for _, r := range ranks {
		for i, dur := range r.Events.Dur {
			if all += float64(dur); strings.HasPrefix(r.Name(i), graphPrefix) {
				hidden += float64(dur)
			}
		}
	}
	ranks[0].Warnings = append(ranks[0].Warnings, fmt.Sprintf(
		"%s: %s of the device's busy time is in CUDA graphs that were recorded whole; it counts as computing, though it may hold communication and idle time; record with nsys profile --cuda-graph-trace=node to see their kernels",
		name, text.Percent(hidden/max(all, 1))))
}
