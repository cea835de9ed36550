package capture

import (
	"time"

	"github.com/rankbook/rankbook/analysis/trace"
)

// Memory is what the framework's allocator held on the device, in bytes. Zero values were not recorded.
type Memory struct {
	Allocated, Reserved int64 // the peaks
	// Samples is in order of time, on the host's clock. A long recording is thinned,
	// keeping the highest and the lowest sample of each stretch, and the last before each step begins and ends.
	Samples []MemorySample
	// AtPeak lists, largest first, the allocations that were made during the recording and live when
	// most was allocated. What they leave of the peak was allocated before recording began.
	AtPeak []Allocation
}

// MemorySample is the allocator's counters just after an allocation or a release.
type MemorySample struct {
	Time                time.Duration
	Allocated, Reserved int64
}

// Allocation is the blocks of device memory that have one owner.
type Allocation struct {
	Bytes int64
	Count int32
	Op    int32 // index into Rank.Names of the operator that asked for it, or None
	Scope int32 // index into Rank.Scopes, or None; in the backward pass, that of the forward operator
	Phase trace.Phase
}
