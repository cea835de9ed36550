package plan

import (
	"github.com/rankbook/rankbook/analysis/device"
	"github.com/rankbook/rankbook/analysis/internal/results"
	"github.com/rankbook/rankbook/analysis/internal/timeline"
	"github.com/rankbook/rankbook/analysis/table"
)

// Memory returns each rank's peak use of device memory, and the room left.
func Memory(j *results.Job) *table.Table {
	t := table.New("Device memory by rank",
		table.Column{Name: "rank", Unit: table.Index},
		table.Column{Name: "allocated", Title: "Peak allocated", Unit: table.Bytes, NoSum: true, Help: "The most that tensors held at once."},
		table.Column{Name: "reserved", Title: "Peak reserved", Unit: table.Bytes, NoSum: true, Help: "The most that the framework's allocator held at once."},
		table.Column{Name: "capacity", Unit: table.Bytes, NoSum: true, Help: "The device's memory as recorded, or else as its profile gives it."},
		table.Column{Name: "headroom", Unit: table.Bytes, NoSum: true, Help: "Capacity less the larger peak. The driver and communication buffers take some of it."},
		table.Column{Name: "headroom_share", Unit: table.Share, Help: "Headroom over capacity."},
	)
	for n, r := range j.Steps.Ranks {
		t.Add(memoryCells(r, j.Bounds.Devices.OfRank[n])...)
	}
	return t
}

func memoryCells(r *timeline.Rank, profile *device.Profile) []any {
	const unrecorded, unsized = "memory was not recorded (profile_memory=True records it)", "the device's memory size is not known"
	size := func(bytes int64, reason string) table.Maybe[int64] {
		return table.Maybe[int64]{Value: bytes, Known: bytes > 0, Reason: reason}
	}
	peak, capacity := max(r.Memory.Allocated, r.Memory.Reserved), r.Device.MemoryBytes
	if capacity == 0 {
		capacity = int64(profile.MemoryBytes)
	}
	headroom := table.Maybe[int64]{Value: capacity - peak, Known: peak > 0 && capacity > 0, Reason: unrecorded}
	if peak > 0 {
		headroom.Reason = unsized
	}
	share := table.Maybe[float64]{Value: float64(headroom.Value) / float64(capacity), Known: headroom.Known, Reason: headroom.Reason}
	return []any{r.ID, size(r.Memory.Allocated, unrecorded), size(r.Memory.Reserved, unrecorded), size(capacity, unsized), headroom, share}
}
