// Package environ finds a process's rank in the environment that a profiler
// stored. An environment can hold secrets, so only the variables named here are
// kept, and only if their values are small numbers.
package environ

import (
	"strconv"
	"strings"

	"github.com/rankbook/rankbook/analysis/internal/capture"
)

// launchers lists the variables of rank and world size, the innermost launcher's
// first: under "srun torchrun", every worker of a host has the same SLURM_PROCID.
var launchers = [...][2]string{
	{"RANK", "WORLD_SIZE"},
	{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
	{"PMI_RANK", "PMI_SIZE"},
	{"SLURM_PROCID", "SLURM_NTASKS"},
}

const visibleDevices = "CUDA_VISIBLE_DEVICES"

// Names lists the variables that are read, so that a query can leave the others in the file.
func Names() []string {
	names := []string{visibleDevices}
	for _, l := range launchers {
		names = append(names, l[:]...)
	}
	return names
}

// Variables holds what is kept of one environment. The zero value is empty.
type Variables struct {
	numbers map[string][]int
}

// Set notes a variable, if it is one of Names. The value may be in quotes.
func (v *Variables) Set(name, value string) {
	wanted := name == visibleDevices
	for _, l := range launchers {
		wanted = wanted || name == l[0] || name == l[1]
	}
	if !wanted {
		return
	}
	var numbers []int
	for word := range strings.SplitSeq(strings.Trim(value, `"`), ",") {
		n, err := strconv.ParseUint(strings.TrimSpace(word), 10, 24)
		if err != nil {
			return
		}
		numbers = append(numbers, int(n))
	}
	if v.numbers == nil {
		v.numbers = map[string][]int{}
	}
	v.numbers[name] = numbers
}

// Rank returns the process's rank, or capture.None, and the number of processes, or 0.
func (v *Variables) Rank() (rank, world int) {
	for _, l := range launchers {
		if own := v.numbers[l[0]]; len(own) == 1 {
			if size := v.numbers[l[1]]; len(size) == 1 && size[0] > own[0] {
				world = size[0]
			}
			return own[0], world
		}
	}
	return capture.None, 0
}

// Device returns the host's number for a device that the process numbers otherwise.
func (v *Variables) Device(own int) int {
	if visible := v.numbers[visibleDevices]; own >= 0 && own < len(visible) {
		return visible[own]
	}
	return own
}
