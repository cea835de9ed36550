package nsight

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/rankbook/rankbook/analysis/load/internal/link"
	"github.com/rankbook/rankbook/analysis/load/internal/nvtx"
	"github.com/rankbook/rankbook/analysis/load/internal/sqlite"
	"github.com/rankbook/rankbook/analysis/trace"
)

const (
	kernels = "CUPTI_ACTIVITY_KIND_KERNEL"
	copies  = "CUPTI_ACTIVITY_KIND_MEMCPY"
	memsets = "CUPTI_ACTIVITY_KIND_MEMSET"
	graphs  = "CUPTI_ACTIVITY_KIND_GRAPH_TRACE"
	runtime = "CUPTI_ACTIVITY_KIND_RUNTIME"
	ranges  = "NVTX_EVENTS"

	graphPrefix = "CUDA graph "
)

// A global id holds a thread in its low 24 bits, and its process in the next 24.
func (f *file) process(global int64) *nvtx.Process { return f.Process(global >> 24 & 0xffffff) }
func (f *file) thread(global int64) *nvtx.Thread   { return f.process(global).Thread(global & 0xffffff) }

// names returns a function from the ids in one column to their texts. It reads
// only those: with PyTorch's ranges, the table of strings has a row for each event.
func (f *file) names(table, column string, tidy func(string) string) func(id int64) link.Name {
	known := map[int64]link.Name{}
	if f.db.Has(table, column) {
		var id int64
		var value string
		f.db.Scan("StringIds", fmt.Sprintf("WHERE id IN (SELECT %s FROM %s)", column, table), func() { known[id] = f.Name(tidy(value)) },
			sqlite.Col("id", &id), sqlite.Col("value", &value))
	}
	unnamed := f.Name("(unnamed)")
	return func(id int64) link.Name {
		if name, ok := known[id]; ok {
			return name
		}
		return unnamed
	}
}

func (f *file) readWork() {
	var w nvtx.Work
	var process, node int64
	scan := func(table string, kind trace.Kind, name func() link.Name, more ...sqlite.Field) {
		w = nvtx.Work{Kind: kind}
		f.db.Scan(table, "", func() {
			w.Name, w.FromGraph = name(), node > 0 || table == graphs
			f.process(process).Add(&w)
		}, append(more, sqlite.Col("start", &w.Start), sqlite.Col("end", &w.End), sqlite.Col("deviceId", &w.Device), sqlite.Col("streamId", &w.Stream),
			sqlite.Col("correlationId", &w.Correlation), sqlite.Col("globalPid", &process), sqlite.Col("graphNodeId", &node))...)
	}
	var id int64
	column := "demangledName"
	if !f.db.Has(kernels, column) {
		column = "shortName"
	}
	kernel := f.names(kernels, column, strings.TrimSpace)
	scan(kernels, trace.Compute, func() link.Name { return kernel(id) },
		sqlite.Col(column, &id), sqlite.Col("gridX", &w.Grid[0]), sqlite.Col("gridY", &w.Grid[1]), sqlite.Col("gridZ", &w.Grid[2]))

	var from, to int64
	scan(copies, trace.Copy, func() link.Name { return f.Name(copyName(id, from, to)) },
		sqlite.Col("copyKind", &id), sqlite.Col("srcKind", &from), sqlite.Col("dstKind", &to), sqlite.Col("bytes", &w.Bytes))
	scan(memsets, trace.Memset, func() link.Name { return f.Name("Memset (Device)") }, sqlite.Col("bytes", &w.Bytes))
	scan(graphs, trace.Compute, func() link.Name {
		f.graphs++
		return f.Name(graphPrefix + strconv.FormatInt(id, 10))
	}, sqlite.Col("graphId", &id))
}

// copyName names a copy as PyTorch's profiler does, which is how findings and users know it.
func copyName(kind, from, to int64) string {
	pick := func(i int64, names ...string) string {
		if i < 0 || i >= int64(len(names)) {
			return "Unknown"
		}
		return names[i]
	}
	memory := func(i int64) string {
		return pick(i, "Pageable", "Pinned", "Device", "Array", "Managed", "Device", "Managed")
	}
	direction := pick(kind, "Unknown", "HtoD", "DtoH", "HtoA", "AtoH", "AtoA", "AtoD", "DtoA", "DtoD", "HtoH", "PtoP", "HtoD", "DtoH", "DtoD")
	if kind > 10 {
		return "Memcpy " + direction + " (unified memory)"
	}
	return "Memcpy " + direction + " (" + memory(from) + " -> " + memory(to) + ")"
}

// readCalls reads the runtime's calls, and what else holds a thread up.
func (f *file) readCalls() {
	var start, end, thread, id, correlation int64
	for _, table := range []string{runtime, "PROFILER_OVERHEAD"} {
		name := f.names(table, "nameId", withoutVersion)
		f.db.Scan(table, "", func() { f.thread(thread).Call(start, end, name(id), correlation) },
			sqlite.Col("start", &start), sqlite.Col("end", &end), sqlite.Col("globalTid", &thread), sqlite.Col("nameId", &id), sqlite.Col("correlationId", &correlation))
	}
	for _, table := range []string{"MPI_P2P_EVENTS", "MPI_COLLECTIVES_EVENTS", "MPI_START_WAIT_EVENTS"} {
		name := f.names(table, "textId", strings.TrimSpace)
		f.db.Scan(table, "", func() { f.thread(thread).Call(start, end, name(id), 0) },
			sqlite.Col("start", &start), sqlite.Col("end", &end), sqlite.Col("globalTid", &thread), sqlite.Col("textId", &id))
	}
}

// withoutVersion turns "cudaLaunchKernel_v7000" into "cudaLaunchKernel".
func withoutVersion(name string) string {
	if bare := strings.TrimRight(name, "0123456789"); bare != name && strings.HasSuffix(bare, "_v") {
		return bare[:len(bare)-2]
	}
	return name
}

// NVTX's types of event.
const (
	threadName    = 39
	pushPopRange  = 59
	startEndRange = 60
)

func (f *file) readRanges() {
	if !f.db.Has(ranges) {
		return
	}
	schemas := f.readSchemas()
	text, joined := f.db.Column(ranges, "TEXT", "''", "text"), ""
	if f.db.Has(ranges, "text", "textId") {
		text, joined = "coalesce(CAST(coalesce(text, value) AS TEXT), '')", " LEFT JOIN StringIds ON StringIds.id = textId"
	}
	payload := "''"
	if f.db.Has(ranges, "binaryData") && len(schemas) > 0 {
		payload = "coalesce(hex(substr(CAST(binaryData AS BLOB), 1, 512)), '')"
	}
	var start, end, kind, thread int64
	var name, data string
	query := "SELECT " + text + ", " + payload
	for _, column := range []string{"start", "end", "eventType", "globalTid"} {
		query += ", " + f.db.Integer(ranges, column)
	}
	f.mpiRanks = map[int64]int{}
	f.db.Each(query+" FROM "+ranges+joined, []any{&name, &data, &start, &end, &kind, &thread}, func() {
		switch {
		case kind == threadName:
			if number, ok := strings.CutPrefix(name, "MPI Rank "); ok {
				if rank, err := strconv.ParseUint(number, 10, 24); err == nil {
					f.mpiRanks[f.process(thread).Template.Process.ID] = int(rank)
				}
			}
		case kind != pushPopRange && kind != startEndRange || end == -1: // a range may be open when recording ends
		case data != "" && nvtx.IsNCCL(name):
			f.thread(thread).NCCL(nvtx.Call{Start: start, End: end, Name: name, Arguments: schemas.decode(data)})
		default:
			f.thread(thread).Range(start, end, name)
		}
	})
}
