package nvtx

import (
	"cmp"
	"fmt"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/load/internal/link"
	"github.com/rankbook/rankbook/analysis/trace"
)

// IsNCCL reports whether a range is a call of NCCL's or RCCL's own, such as ncclAllReduce.
func IsNCCL(name string) bool {
	return len(name) > 4 && strings.HasPrefix(name, "nccl") && name[4] >= 'A' && name[4] <= 'Z' && !strings.Contains(name, " ")
}

// A Call is one of NCCL's or RCCL's.
type Call struct {
	Start, End int64
	Name       string
	Arguments

	collective trace.Collective
	in, out    int64
}

// Arguments are a call's, where they were recorded. Start from NoArguments.
type Arguments struct {
	Communicator uint64 // the same on all its members, or 0
	Bytes        int64  // one member's part: what it puts in or, for a reduce-scatter, gets out
	Peer         int64  // the other end's place in the communicator
	Members      int64  // given by the call that makes the communicator
}

// NoArguments are those of a call of which only the name is known.
func NoArguments() Arguments {
	return Arguments{Bytes: capture.None, Peer: capture.None, Members: capture.None}
}

// NCCL adds a call.
func (t *Thread) NCCL(c Call) {
	if !t.recording.admit(c.Start, c.End) {
		return
	}
	t.Thread.Call(time.Duration(c.Start), time.Duration(c.End), t.recording.Name(c.Name), 0)
	if c.in, c.out = c.Bytes, c.Bytes; !strings.HasPrefix(c.Name, "ncclComm") && !strings.HasPrefix(c.Name, "ncclRedOp") {
		c.collective = link.CollectiveOf(c.Name)
	}
	switch c.collective {
	case trace.AllGather:
		c.out = capture.None
	case trace.ReduceScatter:
		c.in = capture.None
	case trace.AllToAll, trace.Gather, trace.Scatter: // the size is that for each peer
		c.in, c.out = capture.None, capture.None
	}
	if c.collective != trace.UnknownCollective || c.Members > 0 || c.Name == "ncclGroupStart" || c.Name == "ncclGroupEnd" {
		t.nccl = append(t.nccl, c)
	}
}

// launching returns, in order, the calls that can launch a kernel. Between
// ncclGroupStart and ncclGroupEnd calls are only queued, and the last launches them all.
func launching(calls []Call) (all []Call) {
	slices.SortStableFunc(calls, func(a, b Call) int { return cmp.Compare(a.Start, b.Start) })
	var queued []Call
	depth := 0
	for _, c := range calls {
		switch {
		case c.Name == "ncclGroupStart":
			depth++
		case c.Name == "ncclGroupEnd":
			if depth = max(0, depth-1); depth == 0 && len(queued) > 0 {
				all, queued = append(all, merge(c, queued)), nil
			}
		case c.collective == trace.UnknownCollective:
		case depth > 0:
			queued = append(queued, c)
		default:
			all = append(all, c)
		}
	}
	return all
}

// merge describes the end of a group by what its calls have in common.
func merge(end Call, queued []Call) Call {
	all := queued[0]
	all.Start, all.End, all.in, all.out = end.Start, end.End, 0, 0
	add := func(total *int64, n int64) {
		if known := *total >= 0 && n >= 0 && *total+n >= 0; known {
			*total += n
		} else {
			*total = capture.None
		}
	}
	transfers := !slices.ContainsFunc(queued, func(c Call) bool { return !c.collective.PointToPoint() })
	for _, c := range queued {
		if c.Communicator != all.Communicator {
			all.Communicator = 0
		}
		if c.Peer != all.Peer {
			all.Peer = capture.None
		}
		if c.collective != all.collective {
			if all.Name, all.collective = end.Name, trace.UnknownCollective; transfers {
				all.collective = trace.SendRecv
			}
		}
		if c.collective != trace.Recv {
			add(&all.in, c.in)
		}
		if c.collective != trace.Send {
			add(&all.out, c.out)
		}
	}
	switch all.collective { // a transfer one way has one size
	case trace.Send:
		all.out = all.in
	case trace.Recv:
		all.in = all.out
	}
	return all
}

// describeCollectives adds to each event what the NCCL call that launched it says.
// A peer stays a place in its communicator until Reconcile knows the members.
func (p *Process) describeCollectives(r *capture.Rank) {
	calls, sizes := map[int16][]Call{}, map[uint64]int{}
	for _, t := range p.threads {
		for _, c := range t.nccl {
			if c.Members > 0 && c.Members < 1<<24 {
				sizes[c.Communicator] = int(c.Members)
			}
		}
		if own := launching(t.nccl); len(own) > 0 {
			calls[t.Index()] = own
		}
	}
	if len(calls) == 0 {
		return
	}
	var groups capture.Interner[uint64]
	labels, described := map[string]int32{}, map[*Call]int32{}
	e := &r.Events
	for i, flags := range e.Flags {
		if flags&capture.Launched == 0 {
			continue
		}
		own, at := calls[e.Thread[i]], int64(e.Launch[i]-p.Base)
		n := sort.Search(len(own), func(n int) bool { return own[n].Start > at }) - 1
		if n < 0 || at > own[n].End {
			continue
		}
		c := &own[n]
		if index, ok := described[c]; ok {
			e.Comm[i] = index
			continue
		}
		if e.Comm[i] == capture.None {
			e.Comm[i], r.Comms = int32(len(r.Comms)), append(r.Comms, capture.NoComm())
		}
		comm := &r.Comms[e.Comm[i]]
		described[c] = e.Comm[i]
		// The framework's name outranks NCCL's: its all-to-all is a group of sends and receives.
		comm.Collective = cmp.Or(comm.Collective, c.collective)
		if comm.Label == capture.None {
			if _, ok := labels[c.Name]; !ok {
				labels[c.Name], r.Names = int32(len(r.Names)), append(r.Names, c.Name)
			}
			comm.Label = labels[c.Name]
		}
		if c.in >= 0 || c.out >= 0 {
			comm.In, comm.Out = c.in, c.out
		}
		if c.Communicator != 0 {
			if comm.Group = groups.Index(c.Communicator); comm.Collective.PointToPoint() && c.Peer < 1<<24 {
				comm.Peer = int32(max(capture.None, c.Peer))
			}
		}
	}
	for _, id := range groups.Values {
		r.Groups = append(r.Groups, capture.Group{Name: fmt.Sprintf("communicator %016x", id), Size: sizes[id]})
	}
}

// Reconcile lists each communicator's members, which are the ranks that use it,
// where none can be missing. Their places in it are taken to follow their ranks, as in PyTorch.
func Reconcile(ranks []*capture.Rank) {
	users, present := map[string][]int{}, map[int]bool{}
	for _, r := range slices.SortedStableFunc(slices.Values(ranks), func(a, b *capture.Rank) int { return a.ID - b.ID }) {
		present[r.ID] = true
		for _, g := range r.Groups {
			if list := users[g.Name]; len(list) == 0 || list[len(list)-1] != r.ID {
				users[g.Name] = append(list, r.ID)
			}
		}
	}
	for _, r := range ranks {
		open := make([]bool, len(r.Groups))
		for i := range r.Groups {
			g := &r.Groups[i]
			members := slices.Clip(users[g.Name])
			if open[i] = g.Members == nil; open[i] && (g.Size == len(members) || g.Size == 0 && r.World == len(present)) {
				g.Size, g.Members = len(members), members
			}
		}
		for i := range r.Comms {
			if c := &r.Comms[i]; c.Group != capture.None && open[c.Group] {
				complete(c, &r.Groups[c.Group])
			}
		}
	}
}

// complete fills in what follows from an operation's group.
func complete(c *capture.Comm, g *capture.Group) {
	place := int(c.Peer)
	if c.Peer = capture.None; place >= 0 && place < len(g.Members) {
		c.Peer = int32(g.Members[place])
	}
	const mostBytes = 1 << 38 // so that the product cannot overflow
	switch {
	case g.Size == 0:
	case c.Collective == trace.AllGather && c.Out < 0 && c.In >= 0 && c.In < mostBytes:
		c.Out = c.In * int64(g.Size)
	case c.Collective == trace.ReduceScatter && c.In < 0 && c.Out >= 0 && c.Out < mostBytes:
		c.In = c.Out * int64(g.Size)
	}
}
