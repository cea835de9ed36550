package kineto

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/trace"
)

// A record is the arguments of a collective, from record_param_comms or from its kernel.
type record struct {
	name     int32 // index into hostNames, or none
	mention  int32 // index into the groups used, or none
	in, out  int64 // elements, or none
	sequence int64
	peer     int32 // global rank, or none
	place    int32 // the peer's index in the group, for a send or a receive
	typ      trace.DType
}

func (c *collector) record(e *event) int32 {
	if e.have>>fCollective == 0 { // the collective's fields come last
		return none
	}
	name := e.get(fCollective)
	if word := string(name.bare()); word == "wait" || word == "init" || name == nil && !e.has(fGroupName) && !e.has(fGroupRanks) && !e.has(fIn) {
		return none
	}
	r := record{
		name: none, mention: c.mention(e), typ: elementType(string(e.get(fElementType).bare())),
		in: max(none, e.get(fIn).or(none)), out: max(none, e.get(fOut).or(none)), sequence: max(none, e.get(fCommSequence).or(none)),
		place: int32(e.get(fGroupRank).small(math.MaxInt32, none)),
	}
	if len(name.bare()) > 0 {
		r.name = c.hostName(name)
	}
	peer := fDestination
	if !e.has(peer) || e.has(fSource) && strings.HasPrefix(string(name.bare()), "recv") {
		peer = fSource
	}
	r.peer = int32(e.get(peer).small(math.MaxInt32, none))
	c.records = append(c.records, r)
	return int32(len(c.records) - 1)
}

// commKey tells one operation from another, so that its kernels share a Comm.
type commKey struct {
	thread         *thread
	operator, mark int32
}

// comm gathers what is known of the communication around a device event: first
// from its own args, then from record_param_comms, then from the annotation.
func (l *linker) comm(w *work, o origin, mark int32) int32 {
	key := commKey{o.thread, none, none}
	if o.thread != nil {
		for p := o.place; p.index != none && key.operator == none; p.index = p.node().parent {
			if op := &p.node().is; op.record != none || l.roleOf(op.signature) == symmetricMemory {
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
	if !onHost && w.record == none {
		return none
	}
	c := capture.NoComm()
	l.fromRecord(&c, w.record)
	if key.operator != none {
		op := place{o.thread, key.operator}.node().is
		if l.fromRecord(&c, op.record); op.record == none {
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
func (l *linker) fromRecord(c *capture.Comm, i int32) {
	if i == none {
		return
	}
	r := &l.records[i]
	if r.name != none {
		l.fromName(c, r.name)
	}
	if c.Group == none && r.mention != none {
		c.Group = l.groups.index[r.mention]
	}
	if c.Seq == none {
		c.Seq = r.sequence
	}
	if c.Type == trace.NotTensor {
		c.Type = r.typ
	}
	if c.In == none {
		c.In = size(r.in, c.Type)
	}
	if c.Out == none {
		c.Out = size(r.out, c.Type)
	}
	if c.Peer == none && (c.Collective == trace.Send || c.Collective == trace.Recv) {
		if c.Peer = r.peer; c.Peer == none {
			c.Peer = l.member(c.Group, int(r.place))
		}
	}
}

func (l *linker) fromName(c *capture.Comm, name int32) {
	n := &l.hostNames.values[name]
	if c.Label == none {
		c.Label = l.names.Index(n.text)
	}
	if c.Collective == trace.UnknownCollective {
		c.Collective = n.collective
	}
}

// fromRange fills in what c lacks from the name and the first input of a host range.
func (l *linker) fromRange(c *capture.Comm, signature int32) {
	l.fromName(c, l.signatures.values[signature].name)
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
		l.launched = map[*thread][]time.Duration{}
		for i := range l.events {
			if c := l.launchOf(&l.events[i]); c != nil {
				t := l.threads.values[c.thread]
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
	return -latest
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
