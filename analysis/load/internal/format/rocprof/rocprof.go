// Package rocprof reads the output of AMD's rocprofv3, in its three forms: the
// rocpd database (rocpd.go), JSON (json.go) and CSV (csv.go). Each holds the same
// records of one process, which package nvtx ties together.
package rocprof

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/load/internal/input"
	"github.com/rankbook/rankbook/analysis/load/internal/nvtx"
	"github.com/rankbook/rankbook/analysis/load/internal/reader"
	"github.com/rankbook/rankbook/analysis/load/internal/sqlite"
	"github.com/rankbook/rankbook/internal/text"
)

// Format describes rocprofv3's output.
var Format = capture.Format{
	Name: "rocprof", Noun: "rocprofv3 output",
	Features: capture.Kernels | capture.Unranked | capture.Launches | capture.Operators | capture.Shapes | capture.HostSpans,
	HowTo: capture.HowTo{
		Operators: "for PyTorch, run the steps inside torch.autograd.profiler.emit_nvtx(record_shapes=True), with rocprofv3 --runtime-trace",
		Shapes:    "for PyTorch, run the steps inside torch.autograd.profiler.emit_nvtx(record_shapes=True), with rocprofv3 --runtime-trace",
		Graphs:    "include one step without graphs",
		Groups:    "record with PyTorch's profiler, since rocprofv3 does not name them",
		Steps:     "put a ROCTx range around each iteration, record with rocprofv3 --runtime-trace, and give the range's name with --step-name",
		HostSpans: "record with rocprofv3 --runtime-trace",
	},
}

// Reader implements reader.Reader.
type Reader struct{}

// The roles of files. Where a process has several of the first three, the first is read: it holds the most.
const (
	database = iota
	document
	kernelTable
	copyTable
	callTable
	agentTable
)

// endings gives how rocprofv3 ends the files' names. The rest is the same for one
// process, and so is what a browser adds before the extension, such as " (1)".
var endings = []struct {
	ending, extension string
	role              int
}{
	{"results", ".db", database}, {"results", ".json", document}, {"kernel_trace", ".csv", kernelTable}, {"memory_copy_trace", ".csv", copyTable},
	{"hip_api_trace", ".csv", callTable}, {"marker_api_trace", ".csv", callTable}, {"rccl_api_trace", ".csv", callTable}, {"agent_info", ".csv", agentTable},
}

// process returns what the files of f's process have in common, and the role that f's name suggests.
func process(f *input.File) (prefix string, role int, ok bool) {
	for _, e := range endings {
		stem, fits := strings.CutSuffix(f.Base(), e.extension)
		if before, after, ok := strings.Cut(stem, e.ending); ok && fits {
			return path.Dir(f.Path) + "/" + before + after, e.role, true
		}
	}
	return f.Path, 0, false
}

// Format returns Format.
func (Reader) Format() capture.Format { return Format }

// Claim goes by content, and for the table of agents also by name.
func (Reader) Claim(f *input.File, head []byte) (reader.Claim, bool) {
	_, role, named := process(f)
	c := reader.Claim{Rank: capture.None}
	beginning := head[:min(len(head), 4<<10)]
	// A header may have been retyped, as "KERNEL NAME".
	plain := strings.ReplaceAll(strings.ToLower(string(beginning)), " ", "_")
	has := func(words ...string) bool {
		return !slices.ContainsFunc(words, func(w string) bool { return !strings.Contains(plain, strings.ToLower(w)) })
	}
	switch {
	case bytes.HasPrefix(head, []byte(sqlite.Magic)):
		return c, sqlite.HasTable(f, head, "rocpd_")
	case bytes.HasPrefix(bytes.TrimSpace(beginning), []byte("{")):
		c.Role = document
		return c, has(`"` + topKey + `"`)
	case has("Kernel_Name", "Start_Timestamp", "End_Timestamp", "Agent_Id") && !has("Counter_Name"):
		c.Role = kernelTable
		return c, true
	case !named && has("Domain", "Function", "Correlation_Id", "Start_Timestamp"):
		c.Role = callTable
		return c, true
	case !named && has("Direction", "Source_Agent_Id", "Start_Timestamp"):
		c.Role = copyTable
		return c, true
	}
	c.Role = role
	return c, named && (role == agentTable && has("Node_Id") || role >= kernelTable && role <= callTable && has("Start_Timestamp") && !has("Counter_Name"))
}

// Companions finds the other tables of a process.
func (Reader) Companions(f *input.File, search *input.Search) []*input.File {
	prefix, role, ok := process(f)
	if !ok || role < kernelTable {
		return nil
	}
	return search.Beside(filepath.Dir(f.Disk), func(other *input.File) bool {
		own, role, ok := process(other)
		return ok && role >= kernelTable && own == prefix
	})
}

// Recordings makes one of each process's files.
func (Reader) Recordings(claims []reader.Claim) (all []reader.Recording) {
	var prefixes capture.Interner[string]
	var processes [][]reader.Claim
	folders := map[string][]*input.File{} // with their tables of kernels
	for _, c := range claims {
		tables := folders[path.Dir(c.File.Path)]
		if c.Role == kernelTable {
			tables = append(tables, c.File)
		}
		folders[path.Dir(c.File.Path)] = tables
	}
	for _, c := range claims {
		prefix, _, named := process(c.File)
		// Where a name is lost, a table goes with the only kernels beside it.
		if tables := folders[path.Dir(c.File.Path)]; len(tables) == 1 && c.Role > kernelTable {
			if own, _, kernelsNamed := process(tables[0]); !named || !kernelsNamed {
				prefix = own
			}
		}
		i := int(prefixes.Index(prefix))
		if i == len(processes) {
			processes = append(processes, nil)
		}
		processes[i] = append(processes[i], c)
	}
	for _, own := range processes {
		slices.SortStableFunc(own, func(a, b reader.Claim) int { return a.Role - b.Role })
		// A table may lie beside its packed copy.
		if own = slices.CompactFunc(own, func(a, b reader.Claim) bool { return a.File.Base() == b.File.Base() }); own[0].Role < kernelTable {
			own = own[:1]
		}
		// A launcher that only starts workers leaves its agents too.
		if _, _, named := process(own[0].File); named && own[0].Role > kernelTable && !own[0].File.Named && len(processes) > 1 {
			continue
		}
		rec := reader.Recording{Name: own[0].File.Name, Rank: capture.None}
		for _, c := range own {
			rec.Files = append(rec.Files, c.File)
		}
		rec.Read = func(ctx context.Context, o reader.Options) ([]*capture.Rank, error) {
			ranks, err := read(ctx, own, o)
			for _, r := range ranks {
				if own[0].Role == kernelTable {
					placeByName(r, own[0].File, len(folders) > 1)
				}
			}
			return ranks, err
		}
		all = append(all, rec)
	}
	return all
}

// placeByName supplies what tables do not say. Unless told otherwise, rocprofv3 writes HOST/PID_kernel_trace.csv.
func placeByName(r *capture.Rank, f *input.File, severalFolders bool) {
	number, _, _ := strings.Cut(f.Base(), "_")
	if id, err := strconv.ParseInt(number, 10, 32); err == nil && r.Process.ID == 0 {
		r.Process.ID = id
	}
	if severalFolders {
		r.Host = path.Base(path.Dir(f.Path))
	}
}

// output is what is being read of one process or, from a merged file, of several.
type output struct {
	nvtx.Recording
	name     string
	warnings []string
	cutShort bool
	unnamed  int // kernels whose symbol is missing
}

func (out *output) warnf(format string, args ...any) {
	out.warnings = append(out.warnings, fmt.Sprintf(format, args...))
}

func read(ctx context.Context, files []reader.Claim, o reader.Options) ([]*capture.Rank, error) {
	out := &output{name: files[0].File.Name}
	var err error
	switch files[0].Role {
	case database:
		err = out.readDatabase(ctx, files[0].File)
	case document:
		err = out.readJSON(ctx, files[0].File)
	default:
		err = out.readTables(ctx, files)
	}
	if err := cmp.Or(ctx.Err(), err); err != nil {
		return nil, err
	}
	ranks, err := out.Ranks(ctx, out.name, o)
	switch {
	case err != nil:
		return nil, err
	case len(ranks) == 0 && out.cutShort:
		return nil, errors.New("it is damaged or cut short before its first kernel; copy it again, and check that the profiler finished writing")
	case len(ranks) == 0:
		return nil, errors.New("it has no device events; record with rocprofv3 --runtime-trace or --kernel-trace")
	}
	if out.unnamed > 0 {
		out.warnf("%s lacks the names of %s, which count as computing though they may copy or communicate; give the file as rocprofv3 wrote it", out.name, text.Plural(out.unnamed, "kernel"))
	}
	for _, r := range ranks {
		r.Format = Format
	}
	ranks[0].Warnings = append(ranks[0].Warnings, out.warnings...)
	return ranks, nil
}
