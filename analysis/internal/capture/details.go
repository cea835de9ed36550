package capture

import (
	"encoding/binary"
	"math"
	"slices"
	"time"
)

// Detail holds what only some events have. Events may share one. Zero values were not recorded.
type Detail struct {
	Bytes int64    // moved by a copy or a memset, or stated by an event table
	Flops float64  // stated by an event table
	Grid  [3]int32 // the launch grid, or Ascend's block count
	Core  string   // Ascend's kind of core, such as "AI_CORE" or "MIX_AIV"
	Pipes Pipes
}

// Pipes holds how long each of an Ascend core's pipes was busy during one
// kernel. Pipes run side by side, so the times do not add up to the kernel's.
type Pipes struct {
	Cube, Vector time.Duration // the whole time on each kind of core

	CubeMatrix, CubeLoad, CubeMove, CubeStore, CubeScalar time.Duration // mac, mte2, mte1, fixpipe, scalar
	VectorMath, VectorLoad, VectorStore, VectorScalar     time.Duration // vec, mte2, mte3, scalar
}

// Details is a list of Detail, packed: on Ascend every kernel has counters of its
// own, which as plain values would outweigh all else that is kept of it. The zero value is empty.
type Details struct {
	cores []string
	// packed holds, for each, a mask of the numbers that are not zero and then those numbers, all as varints.
	packed []byte
	starts []int
}

// numbers holds a Detail's fields in the order in which they are packed.
type numbers [17]int64

// PackDetails packs a list without loss.
func PackDetails(list []Detail) Details {
	var l Details
	l.Append(list...)
	l.packed = slices.Clone(l.packed) // without the room left to grow
	return l
}

// Append adds items to the end of the list.
func (l *Details) Append(list ...Detail) {
	var cores Interner[string]
	for _, core := range l.cores {
		cores.Index(core)
	}
	l.starts = slices.Grow(l.starts, len(list))
	for i := range list {
		d, p := &list[i], &list[i].Pipes
		all := numbers{
			int64(d.Grid[0]), int64(d.Grid[1]), int64(d.Grid[2]), d.Bytes, int64(math.Float64bits(d.Flops)), int64(cores.Index(d.Core)),
			int64(p.Cube), int64(p.CubeMatrix), int64(p.CubeLoad), int64(p.CubeMove), int64(p.CubeStore), int64(p.CubeScalar),
			int64(p.Vector), int64(p.VectorMath), int64(p.VectorLoad), int64(p.VectorStore), int64(p.VectorScalar),
		}
		var mask uint64
		for k, n := range all {
			if n != 0 {
				mask |= 1 << k
			}
		}
		l.starts, l.packed = append(l.starts, len(l.packed)), binary.AppendUvarint(l.packed, mask)
		for _, n := range all {
			if n != 0 {
				l.packed = binary.AppendUvarint(l.packed, uint64(n))
			}
		}
	}
	l.cores = cores.Values
}

// Clip returns the list in a form that another holder of it can append to.
func (l *Details) Clip() Details {
	return Details{l.cores, slices.Clip(l.packed), slices.Clip(l.starts)}
}

// Len returns the length of the list.
func (l *Details) Len() int { return len(l.starts) }

// At returns item i.
func (l *Details) At(i int32) Detail {
	rest := l.packed[l.starts[i]:]
	next := func() uint64 {
		n, size := binary.Uvarint(rest)
		rest = rest[size:]
		return n
	}
	var n numbers
	for k, mask := 0, next(); mask != 0; k, mask = k+1, mask>>1 {
		if mask&1 != 0 {
			n[k] = int64(next())
		}
	}
	t := func(k int) time.Duration { return time.Duration(n[k]) }
	return Detail{
		Grid: [3]int32{int32(n[0]), int32(n[1]), int32(n[2])}, Bytes: n[3], Flops: math.Float64frombits(uint64(n[4])), Core: l.cores[n[5]],
		Pipes: Pipes{
			Cube: t(6), CubeMatrix: t(7), CubeLoad: t(8), CubeMove: t(9), CubeStore: t(10), CubeScalar: t(11),
			Vector: t(12), VectorMath: t(13), VectorLoad: t(14), VectorStore: t(15), VectorScalar: t(16),
		},
	}
}

// Unpack returns the whole list, or nil if it is empty.
func (l *Details) Unpack() []Detail {
	list := slices.Grow([]Detail(nil), l.Len())
	for i := range int32(l.Len()) {
		list = append(list, l.At(i))
	}
	return list
}
