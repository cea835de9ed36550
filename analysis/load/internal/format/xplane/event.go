package xplane

import (
	"strconv"
	"time"
)

// An event is one of either form. Its bytes hold only until the next is read.
type event struct {
	// name is the short one. On a TPU the whole instruction is under the stat longName.
	name       []byte
	start, end time.Duration
	stats      stats
}

// A stat is one of those that are read. All others are skipped, the environment's among them.
type stat uint8

const (
	unread stat = iota
	// What an operation is. Events that agree in these did the same.
	longName
	category
	frameworkOp
	scopePath
	instructionName
	program
	source
	flops
	modelFlops
	bytesAccessed
	// What one event did.
	correlation
	run
	ordinal
	stepNumber
	stepGroup
	copyDetails
	memsetDetails
	kernelDetails
	// An allocation.
	allocator
	allocatorDevice
	allocated
	reserved
	// A plane's.
	deviceType
	vendor
	cores
	memorySize
	capabilityMajor
	capabilityMinor
	peakTeraflops
	peakGigabytes
	startTime
	programProto
)

func statNamed(name []byte) stat {
	switch string(name) {
	case "long_name":
		return longName
	case "hlo_category":
		return category
	case "tf_op":
		return frameworkOp
	case "name":
		return scopePath
	case "hlo_op":
		return instructionName
	case "program_id":
		return program
	case "source":
		return source
	case "flops":
		return flops
	case "model_flops":
		return modelFlops
	case "bytes_accessed":
		return bytesAccessed
	case "correlation_id":
		return correlation
	case "run_id":
		return run
	case "device_ordinal":
		return ordinal
	case "step_num":
		return stepNumber
	case "group_id":
		return stepGroup
	case "memcpy_details":
		return copyDetails
	case "memset_details":
		return memsetDetails
	case "kernel_details":
		return kernelDetails
	case "allocator_name":
		return allocator
	case "index_on_host":
		return allocatorDevice
	case "bytes_allocated":
		return allocated
	case "bytes_reserved":
		return reserved
	case "device_type_string":
		return deviceType
	case "device_vendor":
		return vendor
	case "core_count":
		return cores
	case "memory_size":
		return memorySize
	case "compute_cap_major":
		return capabilityMajor
	case "compute_cap_minor":
		return capabilityMinor
	case "peak_teraflops_per_second":
		return peakTeraflops
	case "peak_hbm_bw_gigabytes_per_second":
		return peakGigabytes
	case "profile_start_time":
		return startTime
	case "Hlo Proto":
		return programProto
	}
	return unread
}

// value is a stat's. The export gives numbers as text too.
type value struct {
	stat   stat
	text   []byte
	number int64
	real   float64
}

// stats is a short list. Of two values of one stat, the first counts.
type stats []value

func (s stats) find(k stat) *value {
	for i := range s {
		if s[i].stat == k {
			return &s[i]
		}
	}
	return nil
}

func (s stats) has(k stat) bool { return s.find(k) != nil }

func (s stats) text(k stat) []byte {
	if v := s.find(k); v != nil {
		return v.text
	}
	return nil
}

// number returns a whole number, or 0. Ids use all 64 bits.
func (s stats) number(k stat) int64 {
	v := s.find(k)
	if v == nil {
		return 0
	}
	if v.text == nil {
		return v.number
	}
	if n, err := strconv.ParseUint(string(v.text), 10, 64); err == nil {
		return int64(n)
	}
	n, _ := strconv.ParseInt(string(v.text), 10, 64)
	return n
}

// amount returns a quantity, or 0 for one that cannot be.
func (s stats) amount(k stat) float64 {
	n := float64(s.number(k))
	if v := s.find(k); v != nil && v.real != 0 {
		n = v.real
	}
	if !(n > 0 && n < 1e19) {
		return 0
	}
	return n
}
