package ascend

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/load/internal/alloc"
	"github.com/rankbook/rankbook/analysis/load/internal/input"
	"github.com/rankbook/rankbook/analysis/load/internal/sheet"
	"github.com/rankbook/rankbook/analysis/load/internal/sqlite"
)

// memory is what the allocators recorded.
type memory struct {
	// both holds the sums of PyTorch's allocator and the graph engine's; torch, where there are no sums, the first alone.
	both, torch []capture.MemorySample
	blocks      []block
}

// A block is one allocation.
type block struct {
	name       string
	bytes      int64
	start, end time.Duration // end is not positive if it was never released
}

// addMemory keeps the peaks and the samples. APP is the whole process, which other vendors' traces do not count either.
func (rec *record) addMemory(component string, s capture.MemorySample) {
	if strings.EqualFold(component, "APP") {
		return
	}
	m := &rec.rank.Memory
	m.Allocated, m.Reserved = max(m.Allocated, s.Allocated), max(m.Reserved, s.Reserved)
	switch {
	case !possible(s.Time, 0) || s.Allocated < 0 || s.Reserved < 0:
	case strings.HasSuffix(component, "+GE"):
		rec.memory.both, rec.memory.torch = append(rec.memory.both, s), nil
	case rec.memory.both == nil && (component == "PTA" || component == "MindSpore"):
		rec.memory.torch = append(rec.memory.torch, s)
	}
}

// size reads a cell that is in the given unit. It is empty where there is no such figure.
func size(s *sheet.Reader, c sheet.Column, unit float64) int64 {
	n, _ := s.Float(c)
	return int64(math.Round(min(max(0, n), 1<<40) * unit))
}

func (rec *record) readMemory(ctx context.Context, f *input.File) error {
	if rec.rank.Memory.Reserved > 0 {
		return nil
	}
	required := []string{"Component", "Total Allocated(MB)", "Total Reserved(MB)"}
	return rec.eachRow(ctx, f, required, func(s *sheet.Reader) func() error {
		component, allocated, reserved, when := s.Column(required[0]), s.Numbers(required[1]), s.Numbers(required[2]), s.Numbers("Timestamp(us)")
		return func() error {
			at, _ := s.Micros(when) // without its time, a row still counts for the peak
			rec.addMemory(s.Text(component), capture.MemorySample{Time: at, Allocated: size(s, allocated, 1<<20), Reserved: size(s, reserved, 1<<20)})
			return nil
		}
	})
}

func (rec *record) readBlocks(ctx context.Context, f *input.File) error {
	if len(rec.memory.blocks) > 0 || rec.rank.Memory.Allocated == 0 {
		return nil
	}
	required := []string{"Name", "Size(KB)", "Allocation Time(us)", "Release Time(us)"}
	return rec.eachRow(ctx, f, required, func(s *sheet.Reader) func() error {
		name, bytes, made, released := s.Column(required[0]), s.Numbers(required[1]), s.Numbers(required[2]), s.Numbers(required[3])
		return func() error {
			// Either time is empty if it lies outside the recording.
			start, _ := s.Micros(made)
			end, _ := s.Micros(released)
			rec.memory.blocks = append(rec.memory.blocks, block{strings.Clone(s.Text(name)), size(s, bytes, 1<<10), start, end})
			return nil
		}
	})
}

func (p *profile) readMemory() {
	var name, a, b, c int64
	p.db.Scan("MEMORY_RECORD", "", func() {
		p.addMemory(p.strings[name], capture.MemorySample{Time: time.Duration(a), Allocated: b, Reserved: c})
	},
		sqlite.Col("component", &name), sqlite.Col("timestamp|time_stamp", &a),
		sqlite.Col("totalAllocated|total_allocated", &b), sqlite.Col("totalReserved|total_reserved", &c))
	p.db.Scan("OP_MEMORY", "", func() {
		p.memory.blocks = append(p.memory.blocks, block{p.strings[name], a, time.Duration(b), time.Duration(c)})
	}, sqlite.Col("name", &name), sqlite.Col("size", &a), sqlite.Col("allocationTime|allocation_time", &b), sqlite.Col("releaseTime|release_time", &c))
}

// finishMemory thins the samples, and finds who held what at the peak.
func (rec *record) finishMemory() {
	samples := rec.memory.both
	if samples == nil {
		samples = rec.memory.torch
	}
	if len(samples) == 0 {
		return
	}
	slices.SortStableFunc(samples, func(a, b capture.MemorySample) int { return cmp.Compare(a.Time, b.Time) })
	series, peak := alloc.Series(len(samples), func(i int) capture.MemorySample { return samples[i] }, rec.rank.Steps)
	at := samples[peak].Time
	live := slices.DeleteFunc(rec.memory.blocks, func(b block) bool {
		return b.bytes <= 0 || b.start <= 0 || b.start > at || b.end > 0 && b.end <= at
	})
	// An allocation is placed among the host's ranges as a launch is.
	places := make([]*task, len(live))
	for i, b := range live {
		places[i] = &task{Row: capture.NoRow()}
		places[i].Launch = b.start
	}
	if rec.host != nil {
		rec.host.place(slices.Clone(places))
	}
	owners := make([]capture.Allocation, len(live))
	for i, b := range live {
		owners[i] = capture.Allocation{Bytes: b.bytes, Op: capture.None, Scope: places[i].Scope, Phase: places[i].Phase}
		if b.name != "" {
			owners[i].Op = rec.name(b.name)
		}
	}
	rec.rank.Memory.Samples, rec.rank.Memory.AtPeak = series.Samples, alloc.Sum(owners)
}
