package digest

import (
	"encoding/base64"
	"errors"
	"sync"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/load/internal/reader"
	"github.com/rankbook/rankbook/analysis/trace"
)

var (
	packer   = sync.OnceValues(func() (*zstd.Encoder, error) { return zstd.NewWriter(nil, zstd.WithLowerEncoderMem(true)) })
	unpacker = sync.OnceValues(func() (*zstd.Decoder, error) { return zstd.NewReader(nil, zstd.WithDecoderMaxMemory(MaxBytes)) })
)

// packTables gives text, because Parquet's metadata must be UTF-8.
func packTables(d *Digest, version int) (string, error) {
	z, err := packer()
	if err != nil {
		return "", err
	}
	c := &codec{version: version}
	walk(c, d)
	return base64.StdEncoding.EncodeToString(z.EncodeAll(c.buf, nil)), nil
}

func unpackTables(packed string, version int) (*Digest, error) {
	z, err := unpacker()
	if err != nil {
		return nil, err
	}
	data, err := base64.StdEncoding.DecodeString(packed)
	if err != nil {
		return nil, err
	}
	if data, err = z.DecodeAll(data, nil); err != nil {
		return nil, err
	}
	return decodeTables(data, version)
}

func decodeTables(data []byte, version int) (*Digest, error) {
	d, c := &Digest{Rank: new(capture.Rank)}, &codec{reading: true, version: version, buf: data}
	if walk(c, d); c.failed || c.at < len(c.buf) {
		return nil, errors.New("its tables are malformed")
	}
	return d, nil
}

// walk visits everything but the events, and its order is the format. To store
// more, raise Version and visit the new fields only for digests of that version
// or later; the numbers behind trace's constants are stored too, and may not change.
func walk(c *codec, d *Digest) {
	text(c, &d.Source)
	text(c, &d.Key)
	text(c, &d.Fingerprint)
	number(c, &d.Parts)
	list(c, &d.Expected, func(c *codec, r *reader.Run) { numbers(c, &r.First, &r.Last) })
	text(c, &d.Unreadable)
	list(c, &d.Notes, text)

	r := d.Rank
	numbers(c, &r.ID, &r.World)
	text(c, &r.Host)
	list(c, &r.Files, text)
	text(c, &r.Format.Name)
	c.flags(&r.Synthetic, &r.WithStack)
	device(c, &r.Device)
	optional(c, &r.Declared, func(c *codec, l *capture.Declared) {
		numbers(c, &l.TP, &l.CP, &l.DP, &l.PP, &l.EP)
		text(c, &l.Order)
	})
	list(c, &r.Groups, group)
	list(c, &r.Steps, func(c *codec, s *capture.Step) {
		number(c, &s.Number)
		span(c, &s.Host)
	})
	list(c, &r.Names, text)
	list(c, &r.Ops, func(c *codec, op *trace.Op) {
		text(c, &op.Name)
		list(c, &op.Inputs, argument)
		list(c, &op.Outputs, argument)
	})
	calls(c, &r.Calls)
	var previous int32
	list(c, &r.Forwards, func(c *codec, f *capture.Forward) {
		offset(c, &f.Call, previous)
		number(c, &f.Op)
		previous = f.Call
	})
	list(c, &r.Scopes, func(c *codec, s *capture.Scope) {
		text(c, &s.Name)
		number(c, &s.Parent)
	})
	list(c, &r.Comms, comm)
	details := r.Details.Unpack()
	if list(c, &details, detail); c.reading {
		r.Details = capture.PackDetails(details)
	}
	list(c, &r.Spans, span)
	list(c, &r.Summary, func(c *codec, s *capture.StepSummary) {
		number(c, &s.Step)
		t := &s.Split
		numbers(c, &t.Total, &t.Computing, &t.Communication, &t.Copy, &t.Free, &t.Overlapped)
	})
	list(c, &r.Loading, span)
	numbers(c, &r.Memory.Allocated, &r.Memory.Reserved)
	list(c, &r.Warnings, text)
	if c.version < 2 {
		for i := 0; c.reading && i < len(r.Forwards); i++ {
			r.Forwards[i].Scope = capture.None
		}
		return
	}
	number(c, &r.Process.ID)
	text(c, &r.Process.Name)
	for i := range r.Scopes {
		number(c, &r.Scopes[i].Kind)
	}
	for i := range r.Forwards {
		number(c, &r.Forwards[i].Scope)
	}
	for i := range r.Ops {
		cost := &r.Ops[i].Cost
		stated := *cost != trace.Cost{}
		if c.flags(&stated); stated {
			c.float(&cost.MatrixFlops)
			c.float(&cost.VectorOps)
			c.float(&cost.Bytes)
			number(c, &cost.Type)
		}
	}
	for i := range r.Steps {
		c.flags(&r.Steps[i].CutShort)
	}
	c.float(&r.Device.PeakFlops)
	c.float(&r.Device.PeakBandwidth)
	hostSide(c, &r.HostSide)
	memory(c, &r.Memory)
}

func hostSide(c *codec, h *capture.HostSide) {
	list(c, &h.Threads, func(c *codec, t *capture.Thread) {
		number(c, &t.ID)
		text(c, &t.Name)
		number(c, &t.Role)
	})
	list(c, &h.Names, text)
	hostSpans(c, &h.Spans)
	var previous time.Duration
	if n := len(h.Spans); n > 0 {
		previous = h.Spans[n-1].Start
	}
	numbers(c, &h.Omitted, &h.Launches)
	list(c, &h.Unmatched, func(c *codec, l *capture.Launch) {
		offset(c, &l.Time, previous)
		number(c, &l.Thread)
		previous = l.Time
	})
}

func memory(c *codec, m *capture.Memory) {
	var previous capture.MemorySample
	list(c, &m.Samples, func(c *codec, s *capture.MemorySample) {
		offset(c, &s.Time, previous.Time)
		offset(c, &s.Allocated, previous.Allocated)
		offset(c, &s.Reserved, previous.Reserved)
		previous = *s
	})
	list(c, &m.AtPeak, func(c *codec, a *capture.Allocation) {
		number(c, &a.Bytes)
		numbers(c, &a.Count, &a.Op, &a.Scope)
		number(c, &a.Phase)
	})
}

// parent stores the index of what lies around the item at place.
func parent(c *codec, index *int32, place int32) {
	inner := *index != capture.None
	switch {
	case !c.reading:
		if c.flags(&inner); inner {
			offset(c, index, place)
		}
	case c.next() != 0:
		*index = place + int32(c.next())
	default:
		*index = capture.None
	}
}

func span(c *codec, s *capture.Span) {
	number(c, &s.Start)
	offset(c, &s.End, s.Start)
}

func device(c *codec, d *capture.Device) {
	text(c, &d.Name)
	numbers(c, &d.Index, &d.Units, &d.Major, &d.Minor, &d.WarpSize)
	number(c, &d.MemoryBytes)
	c.float(&d.ClockMHz)
}

func group(c *codec, g *capture.Group) {
	text(c, &g.Name)
	text(c, &g.Description)
	number(c, &g.Size)
	previous := 0
	list(c, &g.Members, func(c *codec, member *int) {
		offset(c, member, previous)
		previous = *member
	})
	c.flags(&g.Truncated)
}

func dimensions(c *codec, dims *[]int64) { list(c, dims, number) }

func argument(c *codec, a *trace.Arg) {
	number(c, &a.Type)
	dimensions(c, &a.Dims)
	dimensions(c, &a.Strides)
	list(c, &a.List, dimensions)
	text(c, &a.Value)
	text(c, &a.Recorded)
	text(c, &a.Format)
}

func comm(c *codec, m *capture.Comm) {
	numbers(c, &m.In, &m.Out, &m.Seq)
	numbers(c, &m.Group, &m.Peer, &m.Label)
	number(c, &m.Collective)
	number(c, &m.Type)
	number(c, &m.Dimension)
	c.flags(&m.HasDimension, &m.Fused)
}

func detail(c *codec, d *capture.Detail) {
	number(c, &d.Bytes)
	c.float(&d.Flops)
	numbers(c, &d.Grid[0], &d.Grid[1], &d.Grid[2])
	text(c, &d.Core)
	p := &d.Pipes
	counted := *p != capture.Pipes{}
	if c.flags(&counted); counted {
		numbers(c, &p.Cube, &p.Vector, &p.CubeMatrix, &p.CubeLoad, &p.CubeMove, &p.CubeStore, &p.CubeScalar,
			&p.VectorMath, &p.VectorLoad, &p.VectorStore, &p.VectorScalar)
	}
}

// calls are most of the tables, so reading them has a loop of its own, which is three times as fast.
func calls(c *codec, all *[]capture.Call) {
	if !c.reading {
		var place int32
		list(c, all, func(c *codec, call *capture.Call) {
			number(c, &call.Op)
			parent(c, &call.Parent, place)
			place++
		})
		return
	}
	n := c.length(0)
	if n < 0 {
		return
	}
	read, buf, at := make([]capture.Call, n), c.buf, c.at
	for i := range read {
		var op, inner, back int64
		op, at = varint(buf, at)
		call := capture.Call{Op: int32(op), Parent: capture.None}
		if inner, at = varint(buf, at); inner != 0 {
			back, at = varint(buf, at)
			call.Parent = int32(i) + int32(back)
		}
		read[i] = call
	}
	if *all, c.at = read, at; at > len(buf) {
		c.fail()
	}
}

// hostSpans has a loop of its own for reading too: where the device idles, they outnumber the calls.
func hostSpans(c *codec, all *[]capture.HostSpan) {
	var previous time.Duration
	if !c.reading {
		var place int32
		list(c, all, func(c *codec, s *capture.HostSpan) {
			offset(c, &s.Start, previous)
			offset(c, &s.End, s.Start)
			number(c, &s.Name)
			parent(c, &s.Parent, place)
			number(c, &s.Thread)
			number(c, &s.Kind)
			number(c, &s.Flags)
			place, previous = place+1, s.Start
		})
		return
	}
	n := c.length(0)
	if n < 0 {
		return
	}
	read, buf, at := make([]capture.HostSpan, n), c.buf, c.at
	next := func() (v int64) {
		v, at = varint(buf, at)
		return v
	}
	for i := range read {
		previous += time.Duration(next())
		s := capture.HostSpan{Start: previous, End: previous + time.Duration(next()), Name: int32(next()), Parent: capture.None}
		if next() != 0 {
			s.Parent = int32(i) + int32(next())
		}
		s.Thread, s.Kind, s.Flags = int16(next()), capture.SpanKind(next()), capture.SpanFlags(next())
		read[i] = s
	}
	if *all, c.at = read, at; at > len(buf) {
		c.fail()
	}
}
