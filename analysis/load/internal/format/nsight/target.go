package nsight

import (
	"strings"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/load/internal/environ"
	"github.com/rankbook/rankbook/analysis/load/internal/link"
	"github.com/rankbook/rankbook/analysis/load/internal/sqlite"
)

// readTarget says where each process ran, on what, and as which rank. It comes last, since it ends the adding of events.
func (f *file) readTarget() {
	f.nameThreads()
	host, variables := f.readEnvironment()
	gpus, visible, base := f.readGPUs(), f.readVisible(), f.readBase()
	working := len(f.Workers())
	for _, p := range f.Processes() {
		r := &p.Template
		r.Format, r.Host, p.Base = Format, host, base
		// The environment is the launched command's. If that started workers, it only orders the files.
		if r.ID, r.World = variables.Rank(); working > 1 {
			r.World = 0
		}
		if rank, ok := f.mpiRanks[r.Process.ID]; ok && rank != r.ID && (r.ID == capture.None || working > 1) {
			r.ID, r.World = rank, 0
		}
		p.Describe = func(own int) capture.Device {
			index, ok := visible[[2]int64{r.Process.ID, int64(own)}]
			if !ok {
				index = variables.Device(own)
			}
			d, ok := gpus[index]
			if !ok { // a container may list only the devices that it was given
				d = gpus[own]
			}
			d.Index = index
			return d
		}
	}
}

// nameThreads passes over the threads without events, which are those of the whole machine.
func (f *file) nameThreads() {
	if !f.db.Has("ThreadNames", "nameId", "globalTid") {
		return
	}
	var thread int64
	var name string
	f.db.Each("SELECT "+f.db.Integer("ThreadNames", "globalTid")+", "+f.db.Column("StringIds", "TEXT", "''", "value")+" FROM ThreadNames JOIN StringIds ON StringIds.id = nameId",
		[]any{&thread, &name}, func() { f.process(thread).NameThread(thread&0xffffff, name) })
}

func (f *file) readEnvironment() (host string, variables *environ.Variables) {
	variables = new(environ.Variables)
	set := func(assignment string) {
		name, value, _ := strings.Cut(assignment, "=")
		variables.Set(name, value)
	}
	var name, value string
	if f.db.Has("TARGET_INFO_SYSTEM_ENV", "name") {
		f.db.Scan("TARGET_INFO_SYSTEM_ENV", "WHERE name IN ('Hostname', 'DeviceEnvironment')", func() {
			if name == "Hostname" {
				host = value
				return
			}
			for assignment := range strings.SplitSeq(value, ";") {
				set(assignment)
			}
		}, sqlite.Col("name", &name), sqlite.Col("value", &value))
	}
	if f.db.Has("META_DATA_CAPTURE", "name", "value") {
		wanted := "WHERE name LIKE '%ENVIRONMENT_VARIABLE' AND substr(value, 1, instr(value, '=') - 1) IN ('" + strings.Join(environ.Names(), "', '") + "')"
		f.db.Scan("META_DATA_CAPTURE", wanted, func() { set(value) }, sqlite.Col("value", &value))
	}
	return host, variables
}

func (f *file) readGPUs() map[int]capture.Device {
	gpus := map[int]capture.Device{}
	var id, units, memory, major, minor, warp int64
	var name string
	f.db.Scan("TARGET_INFO_GPU", "", func() {
		known := func(n int64) int { return int(max(0, n)) }
		gpus[int(id)] = capture.Device{Name: name, MemoryBytes: max(0, memory), Units: known(units), Major: known(major), Minor: known(minor), WarpSize: known(warp)}
	}, sqlite.Col("id", &id), sqlite.Col("name", &name), sqlite.Col("smCount", &units), sqlite.Col("totalMemory", &memory),
		sqlite.Col("computeMajor", &major), sqlite.Col("computeMinor", &minor), sqlite.Col("threadsPerWarp", &warp))
	return gpus
}

// readVisible returns the host's number for a device, by the process and its own number for it.
func (f *file) readVisible() map[[2]int64]int {
	visible := map[[2]int64]int{}
	var process, own, gpu int64
	f.db.Scan("TARGET_INFO_CUDA_DEVICE", "", func() { visible[[2]int64{process, own}] = int(max(capture.None, gpu)) },
		sqlite.Col("pid", &process), sqlite.Col("cudaId", &own), sqlite.Col("gpuId", &gpu))
	return visible
}

// readBase returns the time from which events count. An export can be told to give Unix times, which then need none.
func (f *file) readBase() time.Duration {
	const longestSession = 365 * 24 * time.Hour
	var base, start, own int64
	f.db.Scan("TARGET_INFO_SESSION_START_TIME", "LIMIT 1", func() {}, sqlite.Col("utcEpochNs", &base))
	for _, table := range []string{kernels, graphs, copies, memsets} {
		if start <= 0 {
			f.db.Scan(table, "LIMIT 16", func() { start = max(start, own) }, sqlite.Col("start", &own))
		}
	}
	if base < 0 || base > int64(link.Latest) || start > int64(longestSession) {
		return 0
	}
	return time.Duration(base)
}
