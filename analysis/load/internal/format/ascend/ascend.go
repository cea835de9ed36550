// Package ascend reads what the torch_npu profiler writes for one rank.
//
// A rank is a folder of files that overlap, any of which can be missing. The
// kernels come from the best source there is: kernel_details.csv, the SQLite
// database, or the timeline. The other files add what that source lacks. With
// no kernels at all, the vendor's step summary and the list of communication
// operations stand in.
//
// The files give:
//
//   - kernel_details.csv: kernels and communication operations; from Level1, operator types,
//     shapes and pipe counters. The extra rows for a collective's AivKernel or AicpuKernel task
//     are dropped.
//   - ascend_pytorch_profiler_N.db: the same where there is no CSV; copies, launches, phases,
//     host spans, message sizes, groups, the host's name and memory.
//   - trace_view.json: copies, launches, phases, host spans and message sizes where there is no
//     database; kernels where there is nothing else.
//   - step_trace_time.csv: the time split of a rank with no kernels; otherwise a check that no
//     kernel or operation is missing.
//   - communication.json and communication_matrix.json: each operation's group, the bytes on
//     its links and the peer of a send; the operations of a rank with no kernels. analysis.db
//     holds the same as these two and the summary.
//   - profiler_metadata.json: the layout, and the groups' names and members.
//     profiler_info_N.json gives the rank.
//   - memory_record.csv and operator_memory.csv: the allocator's memory over time, and who
//     holds it.
//
// What is not recorded is worked out, and named among the assumptions:
//
//   - Cube cores are the largest block count of a cube kernel, and the clock is cycles over
//     time. No file names the chip beyond its family.
//   - With no database or timeline, a message's size follows from the bytes on the rank's
//     links, assuming an algorithm that moves no more than it must. It is unknown below 64 KiB.
//   - With no metadata, a group's size is the furthest member that any link reaches, which can
//     be too low for a group that spans hosts.
//   - With no Step Id column and no host side, the step is the summary's, if it has one.
//     Several count as one, with a warning.
//   - With no host side, phases come from gradient and optimizer kernels, and the work between
//     two of the same phase. The rest is unknown.
package ascend

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path"
	"regexp"
	"strings"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/load/internal/input"
	"github.com/rankbook/rankbook/analysis/load/internal/reader"
	"github.com/rankbook/rankbook/analysis/load/internal/sheet"
	"github.com/rankbook/rankbook/analysis/load/internal/sqlite"
)

// Part is the role of one file in a rank's folder.
type Part uint8

// The parts.
const (
	NoPart        Part = iota
	Info               // profiler_info_N.json
	Metadata           // profiler_metadata.json
	Kernels            // kernel_details.csv
	Database           // ascend_pytorch_profiler_N.db
	Timeline           // trace_view.json
	StepTimes          // step_trace_time.csv
	Communication      // communication.json
	Analysis           // analysis.db
	Matrix             // communication_matrix.json
	Memory             // memory_record.csv
	Blocks             // operator_memory.csv
	parts
)

// Files holds a rank's files by part.
type Files [parts]*input.File

// OutputFolder is the folder, inside a rank's own, that holds most of its files.
const OutputFolder = "ASCEND_PROFILER_OUTPUT"

var (
	partNames = map[string]Part{
		"profiler_metadata.json": Metadata, "kernel_details.csv": Kernels, "trace_view.json": Timeline,
		"step_trace_time.csv": StepTimes, "communication.json": Communication, "analysis.db": Analysis,
		"communication_matrix.json": Matrix, "memory_record.csv": Memory, "operator_memory.csv": Blocks,
	}
	infoName     = regexp.MustCompile(`^profiler_info(?:_(\d{1,9}))?\.json$`)
	databaseName = regexp.MustCompile(`^ascend_(?:pytorch|mindspore)_profiler(?:_(\d{1,9}))?\.db$`)
	rawFolder    = regexp.MustCompile(`^PROF_\d+_\d+_\w+$`)
)

// PartOf returns the part that a file has by its name.
func PartOf(f *input.File) Part {
	switch base := f.Base(); {
	case infoName.MatchString(base):
		return Info
	case databaseName.MatchString(base):
		return Database
	default:
		return partNames[base]
	}
}

// Sniff returns the part of a renamed file that begins with head.
func Sniff(head []byte) Part {
	has := func(s string) bool { return bytes.Contains(head, []byte(s)) }
	switch text := bytes.TrimSpace(head); {
	case bytes.HasPrefix(head, []byte(sqlite.Magic)):
		if has("COMPUTE_TASK_INFO") {
			return Database
		}
	case bytes.HasPrefix(text, []byte("[")):
		if has(`"Ascend Hardware"`) || has(`"torch_to_npu"`) || has(`"Fwd thread id"`) && stringTime.Match(head) {
			return Timeline
		}
	case bytes.HasPrefix(text, []byte("{")):
	case len(sheet.Missing(head, kernelColumns...)) == 0 && len(sheet.Missing(head, "Wait Time(us)", "Accelerator Core")) < 2:
		return Kernels
	case len(sheet.Missing(head, stepColumns...)) == 0 && len(sheet.Missing(head, "Index", "Type")) > 0: // those two mark a table of a whole cluster
		return StepTimes
	}
	return NoPart
}

var stringTime = regexp.MustCompile(`"ts":\s*"\d`)

// Raw tells whether a folder holds only the profiler's raw data, or the output of the vendor's cluster tool.
func Raw(folder string) bool {
	base := path.Base(folder)
	return base == "FRAMEWORK" || base == "cluster_analysis_output" || rawFolder.MatchString(base)
}

// Folder returns the Path of the rank's folder that f belongs to.
func Folder(f *input.File) string {
	dir := path.Dir(f.Path)
	if strings.EqualFold(path.Base(dir), OutputFolder) {
		return path.Dir(dir)
	}
	return dir
}

// Timed reports whether any of the files could tell of the rank's time.
func (f *Files) Timed() bool {
	return f[Kernels] != nil || f[Database] != nil || f[Timeline] != nil || f[StepTimes] != nil || f[Analysis] != nil
}

// Read reads one rank. Its ID is None if no file gives it.
func Read(ctx context.Context, files *Files, o reader.Options) (*capture.Rank, error) {
	rec := newRecord()
	var failures []string
	// attempt reads one file. A file that fails costs only what it would have told.
	attempt := func(part Part, read func(context.Context, *input.File) error) {
		f := files[part]
		if f == nil || ctx.Err() != nil {
			return
		}
		hadTasks := len(rec.tasks) > 0
		if err := read(ctx, f); err != nil {
			if !hadTasks {
				rec.dropTasks()
			}
			failures = append(failures, fmt.Sprintf("%s: %v", path.Base(f.Path), err))
			rec.warnf("%s could not be used, so the rank is read from its other files: %v", f.Name, err)
		}
	}
	attempt(Info, rec.readInfo)
	attempt(Metadata, rec.readMetadata)
	attempt(Kernels, rec.readKernels)
	attempt(Database, rec.readDatabase)
	attempt(Timeline, rec.readTimeline)
	attempt(StepTimes, rec.readStepTimes)
	attempt(Communication, rec.readCommunication)
	attempt(Analysis, rec.readAnalysis)
	attempt(Matrix, rec.readMatrix)
	attempt(Memory, rec.readMemory)
	attempt(Blocks, rec.readBlocks)
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	switch {
	case rec.hasKernels || len(rec.summary) > 0:
	case len(failures) > 0:
		return nil, errors.New(strings.Join(failures, "; "))
	case len(rec.rank.Warnings) > 0 && files.Timed():
		return nil, errors.New(strings.Join(rec.rank.Warnings, "; "))
	case !files.Timed():
		return nil, errors.New("it has no kernel_details.csv, database or step_trace_time.csv; " +
			"copy its " + OutputFolder + " folder too, or make that with torch_npu.profiler.profiler.analyse")
	default:
		return nil, errors.New("it has no device events; profile with ProfilerActivity.NPU among the activities")
	}
	if rec.rank.ID == capture.None {
		rec.rank.ID = files.RankByName()
	}
	for _, f := range files {
		if f != nil && rec.rank.Files == nil {
			rec.rank.Files = []string{FolderName(f)}
		}
	}
	return rec.finish(o), nil
}

// FolderName returns how messages name the rank's folder that f belongs to.
func FolderName(f *input.File) string {
	if PartOf(f) == NoPart {
		return f.Name
	}
	up := func(name string) string { return name[:max(0, strings.LastIndexAny(name, `/\`))] }
	name := up(f.Name)
	if Folder(f) != path.Dir(f.Path) {
		name = up(name)
	}
	if name == "" {
		return Folder(f)
	}
	return name
}
