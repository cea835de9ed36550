package link

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/trace"
)

// A Record is the arguments of a collective, from its operator or from its kernel.
// Numbers that were not recorded are capture.None.
type Record struct {
	Name     Name  // as the framework called it, such as "_allgather_base"
	Group    int32 // index into the rank's Groups
	In, Out  int64 // elements
	Sequence int64
	Peer     int32 // global rank
	Place    int32 // the peer's index in the group, for a send or a receive
	Type     trace.DType
}

// RecordID stands for a Record. Zero is none.
type RecordID int32

// commKey tells one operation from another, so that its kernels share a Comm.
type commKey struct {
	thread         *Thread
	operator, mark int32
}

// comm gathers what is known of the communication around a device event: first
// from its own args, then from record_param_comms, then from the annotation.
func (l *linker) comm(w *Work, o origin, mark int32) int32 {
	key := commKey{o.thread, none, none}
	if o.thread != nil {
		for p := o.place; p.index != none && key.operator == none; p.index = p.node().parent {
			if op := &p.node().is; op.record != 0 || l.roleOf(op.signature) == symmetricMemory {
				key.operator = p.index
			}
		}
		for marks := o.thread.annotations.nodes; mark != none && key.mark == none; mark = marks[mark].parent {
			if l.roleOf(marks[mark].is.signature) == ncclCall {
				key.mark = mark
			}
		}
	}
	onHost := key.operator != none || key.mark != none
	if !onHost && w.Record == 0 {
		return none
	}
	c := capture.NoComm()
	l.fromRecord(&c, w.Record)
	if key.operator != none {
		op := place{o.thread, key.operator}.node().is
		if l.fromRecord(&c, op.record); op.record == 0 {
			l.fromRange(&c, op.signature)
		}
	}
	if key.mark != none {
		l.fromRange(&c, o.thread.annotations.nodes[key.mark].is.signature)
	}
	if c.Collective == trace.UnknownCollective && o.thread != nil && c.Label != none && strings.HasSuffix(l.names.Values[c.Label], "coalesced") {
		l.fromBatch(&c, o, key)
	}
	r := l.rank
	if i, ok := l.comms[key]; ok && r.Comms[i] == c {
		return i
	}
	r.Comms = append(r.Comms, c)
	if onHost {
		l.comms[key] = int32(len(r.Comms) - 1)
	}
	return int32(len(r.Comms) - 1)
}

// fromRecord fills in what c lacks.
func (l *linker) fromRecord(c *capture.Comm, i RecordID) {
	if i == 0 {
		return
	}
	r := &l.Records[i-1]
	if r.Name != none {
		l.fromName(c, r.Name)
	}
	if c.Group == none {
		c.Group = r.Group
	}
	if c.Seq == none {
		c.Seq = r.Sequence
	}
	if c.Type == trace.NotTensor {
		c.Type = r.Type
	}
	if c.In == none {
		c.In = size(r.In, c.Type)
	}
	if c.Out == none {
		c.Out = size(r.Out, c.Type)
	}
	if c.Peer == none && (c.Collective == trace.Send || c.Collective == trace.Recv) {
		if c.Peer = r.Peer; c.Peer == none {
			c.Peer = l.member(c.Group, int(r.Place))
		}
	}
}

func (l *linker) fromName(c *capture.Comm, n Name) {
	if c.Label == none {
		c.Label = l.name(n)
	}
	if c.Collective == trace.UnknownCollective {
		c.Collective = l.hostName(n).collective
	}
}

// fromRange fills in what c lacks from the name and the first input of a host range.
func (l *linker) fromRange(c *capture.Comm, signature Signature) {
	l.fromName(c, l.signatures[signature].name)
	if c.Peer == none && (c.Collective == trace.Send || c.Collective == trace.Recv) {
		// "nccl:send 0->1" and "nccl:recv 1<-0" end in the peer's index in the group.
		name := l.nameOf(signature)
		if i, err := strconv.Atoi(name[strings.LastIndexAny(name, "->")+1:]); err == nil {
			c.Peer = l.member(c.Group, i)
		}
	}
	if c.In != none {
		return
	}
	inputs := l.rank.Ops[l.op(signature)].Inputs
	if len(inputs) == 0 || inputs[0].Type == trace.NotTensor || !(inputs[0].Bytes() < 1<<62) {
		return
	}
	c.Type, c.In = inputs[0].Type, int64(inputs[0].Bytes())
	switch c.Collective {
	case trace.AllReduce, trace.Broadcast, trace.Send, trace.Recv:
		c.Out = c.In
	}
}

// fromBatch describes a coalesced launch. Each operation in the batch was
// recorded as it was queued, launching nothing, and the kernel that runs them
// all comes at the end with no arguments of its own.
func (l *linker) fromBatch(c *capture.Comm, o origin, key commKey) {
	nodes := o.thread.operators.nodes
	since := l.previousLaunch(o)
	batch, n := capture.NoComm(), 0
	last := o.thread.operators.before(o.start)
	for i := last; i > max(none, last-4*deepest) && nodes[i].start > since; i-- {
		one := capture.NoComm()
		if l.fromRecord(&one, nodes[i].is.record); i == key.operator || one.Collective == trace.UnknownCollective {
			continue
		}
		if n++; n == 1 {
			batch = one
			continue
		}
		transfers := one.Collective.PointToPoint() && batch.Collective.PointToPoint()
		if one.Group != batch.Group || one.Collective != batch.Collective && !transfers {
			return
		}
		if transfers && (one.Collective != batch.Collective || one.Peer != batch.Peer) {
			batch.Collective = trace.SendRecv
		}
		if one.Peer != batch.Peer {
			batch.Peer = none
		}
		batch.In, batch.Out = sum(batch.In, one.In), sum(batch.Out, one.Out)
	}
	if n > 0 && (c.Group == none || c.Group == batch.Group) {
		batch.Label, batch.Seq = c.Label, c.Seq
		*c = batch
	}
}

// previousLaunch returns when the thread last launched device work before o.
func (l *linker) previousLaunch(o origin) time.Duration {
	if l.launched == nil {
		l.launched = map[*Thread][]time.Duration{}
		for i := range l.events {
			if c := l.launchOf(&l.events[i]); c != nil {
				t := l.threads[c.thread]
				l.launched[t] = append(l.launched[t], c.start)
			}
		}
		for _, times := range l.launched {
			slices.Sort(times)
		}
	}
	times := l.launched[o.thread]
	if i, _ := slices.BinarySearch(times, o.start); i > 0 {
		return times[i-1]
	}
	return -Latest
}

// member returns the global rank at that place in a group, or none.
func (l *linker) member(group int32, place int) int32 {
	if group == none {
		return none
	}
	g := &l.rank.Groups[group]
	if place < 0 || place >= len(g.Members) || g.Truncated && place == len(g.Members)-1 {
		return none
	}
	return int32(g.Members[place])
}

// size returns the bytes in so many elements, or none.
func size(elements int64, t trace.DType) int64 {
	if elements == none || elements > 1<<56 || !(t.Size() > 0) {
		return none
	}
	return elements * int64(t.Size())
}

func sum(a, b int64) int64 {
	if a == none || b == none || a+b < 0 {
		return none
	}
	return a + b
}
