package rocprof

import (
	"cmp"
	"strings"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/load/internal/link"
	"github.com/rankbook/rankbook/analysis/load/internal/nvtx"
	"github.com/rankbook/rankbook/analysis/trace"
)

// agent is a CPU or a GPU, as JSON and the database's extra data describe it.
type agent struct {
	ID       handle `json:"id"`
	Type     int    `json:"type"`
	Index    int    `json:"logical_node_type_id"` // among the GPUs
	Name     string `json:"name"`                 // such as "gfx942"
	Product  string `json:"product_name"`
	Units    int    `json:"cu_count"`
	Wave     int    `json:"wave_front_size"`
	Version  int    `json:"gfx_target_version"` // 90402 for gfx942
	Memories []struct {
		Bytes int64 `json:"size_in_bytes"`
	} `json:"mem_banks"`
}

const gpuAgent = 2

type handle struct {
	Handle int64 `json:"handle"`
}

// agents holds a process's agents by the number that its records use.
type agents map[int64]*agent

// device returns the index of the GPU that an agent is. Where agents are not listed, the agent's own number must do.
func (all agents) device(id int64) int64 {
	if a := all[id]; a != nil {
		return int64(a.Index)
	}
	return id
}

func (all agents) describe(index int) capture.Device {
	d := capture.Device{Index: index}
	for _, a := range all {
		if a.Type == gpuAgent && a.Index == index {
			d.Name, d.Units, d.WarpSize = cmp.Or(a.Product, a.Name), a.Units, a.Wave
			if d.Major, d.Minor = a.Version/10000, a.Version/100%100; len(a.Memories) > 0 {
				d.MemoryBytes = a.Memories[0].Bytes
			}
		}
	}
	return d
}

// kernel is what a kernel's name says.
type kernel struct {
	name link.Name
	kind trace.Kind
}

func (out *output) kernel(name string) kernel {
	name = cmp.Or(strings.TrimSuffix(strings.TrimSuffix(name, " [clone .kd]"), ".kd"), "(unnamed)")
	return kernel{out.Name(name), link.KernelKind(name)}
}

// blocks turns a grid of work items into one of workgroups, as other profilers give it.
func blocks(items, group [3]int64) (grid [3]int64) {
	for i := range grid {
		if items[i] > 0 && group[i] > 0 {
			grid[i] = (items[i]-1)/group[i] + 1
		}
	}
	return grid
}

// copyLane is the stream of copies, which engines of their own carry out. Kernels go
// by their queues, which count from 1: a process can have hundreds of streams of one kernel each.
const copyLane = 0

// addCopy adds a copy to the device that takes part in it, or that sends if two do.
func (out *output) addCopy(p *nvtx.Process, w nvtx.Work, direction string, from, to int64) {
	w.Kind, w.Stream, w.Device = trace.Copy, copyLane, from
	switch {
	case strings.HasSuffix(direction, "HOST_TO_HOST"):
		return
	case strings.HasSuffix(direction, "HOST_TO_DEVICE"):
		w.Name, w.Device = out.Name("Memcpy HtoD (Host -> Device)"), to
	case strings.HasSuffix(direction, "DEVICE_TO_HOST"):
		w.Name = out.Name("Memcpy DtoH (Device -> Host)")
	default:
		w.Name = out.Name("Memcpy DtoD (Device -> Device)")
	}
	p.Add(&w)
}

// addCall adds a host record, whose domain is such as "HIP_RUNTIME_API" or "MARKER_CORE_RANGE_API".
func (out *output) addCall(t *nvtx.Thread, domain, name string, start, end, correlation int64) {
	switch {
	case strings.HasPrefix(domain, "MARKER_CORE"):
		if end != start { // a mark is no range
			t.Range(start, end, name)
		}
	case strings.HasPrefix(domain, "HIP_COMPILER"), strings.HasPrefix(domain, "MARKER"): // bookkeeping around each launch
	case nvtx.IsNCCL(name):
		t.Range(start, end, name)
	default:
		t.Call(start, end, out.Name(name), correlation)
	}
}
