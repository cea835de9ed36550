package match

import (
	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/internal/commgroup"
	"github.com/rankbook/rankbook/analysis/internal/leftover"
	"github.com/rankbook/rankbook/analysis/ranktree"
	"github.com/rankbook/rankbook/analysis/trace"
)

// channel is a series of operations that the same ranks issue in the same order.
type channel struct {
	group int32
	shape shape
	// sure says that the capture names the ranks, so that positions can be trusted.
	sure bool
	// open says that further ranks may take part in an operation.
	open  bool
	lanes []filedLane // in order of rank
}

type shape uint8

const (
	together shape = iota // all members take part in every operation
	chain                 // each operation joins two neighbours, and does not say which
	apart                 // who takes part is unknown
)

// filedLane is a rank's events on a channel, in order of start.
type filedLane struct {
	rank       int32
	events     []int32
	dimensions []trace.Dimension
}

type channelKey struct {
	group int32
	// kind parts a group's sends, receives and batches from each other and from its collectives.
	kind   trace.Collective
	sender int // for a send with its receive
}

// groupKey names a Group: a recorded one, or one assumed for a dimension.
type groupKey struct {
	recorded  int32 // index into the job's groups, or capture.None
	dimension trace.Dimension
	first     int // the lowest member of an assumed one
}

type pairKey struct {
	parent    int32
	low, high int
}

// An address is all that decides an operation's channel.
type address struct {
	rank        int
	group, peer int32
	collective  trace.Collective
	dimension   trace.Dimension
	guess       bool
}

// A route is an address and its channel.
type route struct {
	address
	to *channel
}

// sorter files events under their channels.
type sorter struct {
	in   Input
	grid *commgroup.Grid
	*assigner
	operators []*commgroup.Operators // by rank, as they are needed
	groups    []Group
	channels  []*channel
	sure      []bool // beside groups

	groupIndex map[groupKey]int32
	pairIndex  map[pairKey]int32
	byKey      map[channelKey]*channel
	recent     [16]route
	// batched and peerless say, beside the job's groups, that some transfer in one is so.
	batched, peerless []bool
	// subgroups says that some operation names a group of fewer than all ranks.
	subgroups bool
}

func newSorter(in Input, grid *commgroup.Grid) *sorter {
	s := &sorter{
		in: in, grid: grid, assigner: newAssigner(in.Layout, in.Groups), operators: make([]*commgroup.Operators, len(in.Ranks)),
		groupIndex: map[groupKey]int32{}, pairIndex: map[pairKey]int32{}, byKey: map[channelKey]*channel{},
		batched: make([]bool, len(in.Groups.Groups)), peerless: make([]bool, len(in.Groups.Groups)),
	}
	for n, r := range in.Ranks {
		for _, c := range r.Comms {
			if c.Group == capture.None {
				continue
			}
			g := in.Groups.Of[n][c.Group]
			if size := in.Groups.Groups[g].Size; size > 1 && size < in.Layout.World {
				s.subgroups = true
			}
			if c.Collective.PointToPoint() {
				s.batched[g] = s.batched[g] || c.Collective == trace.SendRecv
				s.peerless[g] = s.peerless[g] || c.Peer == capture.None
			}
		}
	}
	return s
}

// file adds event i of rank n to its channel. Calls come in order of rank.
func (s *sorter) file(n, i int) {
	r := s.in.Ranks[n]
	c := capture.NoComm()
	if recorded := r.Comm(i); recorded != nil {
		c = *recorded
	}
	if s.operators[n] == nil {
		s.operators[n] = commgroup.NewOperators(r.Rank)
	}
	recorded := int32(capture.None)
	if c.Group != capture.None {
		recorded = s.in.Groups.Of[n][c.Group]
	}
	dimension := s.dimension(r.Rank, s.operators[n], i, &c, recorded)
	// Where the job has several groups, a leftover may have run in any of them.
	guess := !s.subgroups || c.HasDimension || !leftover.Is(r.Rank, i)
	// A rank uses a few channels over and over.
	known := &s.recent[(uint(recorded)*5+uint(c.Collective)+uint(c.Peer))%uint(len(s.recent))]
	if where := (address{n, recorded, c.Peer, c.Collective, dimension, guess}); known.to == nil || where != known.address {
		key, form := s.channelOf(r.ID, &c, recorded, s.groupOf(r.ID, recorded, dimension, guess), dimension)
		if *known = (route{where, s.byKey[key]}); known.to == nil {
			known.to = &channel{group: key.group, shape: form, sure: s.sure[key.group]}
			s.byKey[key], s.channels = known.to, append(s.channels, known.to)
		}
	}
	ch := known.to
	if len(ch.lanes) == 0 || ch.lanes[len(ch.lanes)-1].rank != int32(n) {
		ch.lanes = append(ch.lanes, filedLane{rank: int32(n)})
	}
	l := &ch.lanes[len(ch.lanes)-1]
	l.events, l.dimensions = append(l.events, int32(i)), append(l.dimensions, dimension)
}

func (s *sorter) channelOf(id int, c *capture.Comm, recorded, group int32, dimension trace.Dimension) (channelKey, shape) {
	g := &s.groups[group]
	peer, batched := int(c.Peer), c.Collective == trace.SendRecv
	if recorded != capture.None {
		if batched = s.batched[recorded]; s.peerless[recorded] {
			peer = capture.None
		}
	}
	// Without a group, a batch may as well be an all-to-all or any other collective.
	transfer := c.Collective.PointToPoint() && (recorded != capture.None || !batched || g.Dimension == trace.PP || peer != capture.None)
	if transfer && peer == capture.None && len(g.Members) == 2 && g.Size <= 2 {
		peer = g.Members[0] + g.Members[1] - id
	}
	switch {
	case transfer && peer != capture.None && peer != id:
		key := channelKey{group: s.pairGroup(group, id, peer), kind: trace.SendRecv}
		if key.group != group {
			s.groups[key.group].Dimension = dimension // on the default group, a pair's may differ from the group's
		}
		s.sure[key.group] = s.sure[key.group] || c.Peer != capture.None
		if !batched {
			if key.kind, key.sender = trace.Send, id; c.Collective == trace.Recv {
				key.sender = peer
			}
		}
		return key, together
	case g.Members == nil:
		return channelKey{group: group}, apart
	case transfer && g.Dimension != trace.CP && g.Dimension != trace.TP && (g.Dimension == trace.PP || !batched):
		return channelKey{group: group, kind: trace.SendRecv, sender: capture.None}, chain
	case transfer:
		return channelKey{group: group, kind: c.Collective}, together
	}
	return channelKey{group: group}, together
}

func (s *sorter) addGroup(g Group, sure bool) int32 {
	s.groups, s.sure = append(s.groups, g), append(s.sure, sure)
	return int32(len(s.groups) - 1)
}

// pairGroup returns the group of the two ends of a transfer within a larger group.
func (s *sorter) pairGroup(parent int32, a, b int) int32 {
	g := s.groups[parent]
	if g.Size == 2 && len(g.Members) == 2 {
		return parent
	}
	key := pairKey{parent, min(a, b), max(a, b)}
	at, ok := s.pairIndex[key]
	if !ok {
		g.Members, g.Size, g.Assumed = []int{key.low, key.high}, 2, false
		at = s.addGroup(g, s.sure[parent])
		s.pairIndex[key] = at
	}
	return at
}

// groupOf returns the group that a rank's operation runs in. Where the capture
// names none, its members are assumed if guess allows.
func (s *sorter) groupOf(id int, recorded int32, dimension trace.Dimension, guess bool) int32 {
	key := groupKey{recorded: recorded, first: capture.None}
	var assumed []int
	if recorded == capture.None {
		if key.dimension = dimension; guess {
			assumed = s.assumedMembers(id, dimension)
		}
		if assumed != nil {
			key.first = assumed[0]
		}
	}
	if at, ok := s.groupIndex[key]; ok {
		return at
	}
	g, sure := Group{Label: "no group", Members: assumed, Dimension: dimension, Assumed: true}, false
	if recorded != capture.None {
		known := s.in.Groups.Groups[recorded]
		g = Group{Label: known.Label(), Size: known.Size, Dimension: dimension, Role: s.roles[recorded], Unrecognised: known.Unrecognised()}
		if s.verdicts[recorded].mixed {
			g.Dimension = trace.Other
		}
		// More ranks than its size have it when several groups share the name.
		if known.Listed || known.Size == 0 || len(known.Members) <= known.Size {
			g.Members = known.Members
		}
		sure = known.Listed || known.Whole()
	} else if s.in.WorldKnown && !s.mayBeExperts(dimension) {
		g.Size = len(assumed)
	}
	s.groupIndex[key] = s.addGroup(g, sure)
	return s.groupIndex[key]
}

// assumedMembers returns who takes part in an operation without a group, or nil if there is no telling.
func (s *sorter) assumedMembers(id int, d trace.Dimension) []int {
	if s.mayBeExperts(d) {
		return s.grid.Along(ranktree.ExpertDP, id) // they take part either way
	}
	if axis := commgroup.AxisOf(d); s.grid.Of(axis) > 1 {
		return s.grid.Along(axis, id)
	}
	// A table that states a dimension which the layout lacks shows that the layout is not the whole truth.
	stated := s.in.Ranks[0].Format.Has(capture.Stated) && (d == trace.TP || d == trace.CP || d == trace.PP)
	if !s.several && !stated {
		return s.grid.Along(commgroup.Everyone, id)
	}
	return nil
}

// mayBeExperts reports whether an operation of the dimension may run on the experts' smaller data-parallel group.
func (s *sorter) mayBeExperts(d trace.Dimension) bool {
	return d == trace.DP && s.grid.EP > 1 && s.grid.Of(ranktree.ExpertDP) > 1
}
