package match

import (
	"slices"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/internal/commgroup"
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

// groupKey names a Group: a recorded one, a piece of one, or an assumed one.
type groupKey struct {
	recorded  int32 // index into the job's groups, or capture.None
	dimension trace.Dimension
	first     int // lowest member, where one recorded group stands for several
}

type pairKey struct {
	parent    int32
	low, high int
}

// sorter files events under their channels.
type sorter struct {
	in Input
	*assigner
	groups   []Group
	channels []*channel
	sure     []bool // beside groups

	groupIndex map[groupKey]int32
	pairIndex  map[pairKey]int32
	byKey      map[channelKey]*channel
	// batched and peerless say, beside the job's groups, that some transfer in one is so.
	batched, peerless []bool
	axisGroups        map[ranktree.Axis][][]int // for each rank, its group along the axis
}

func newSorter(in Input) *sorter {
	s := &sorter{
		in: in, assigner: newAssigner(in.Layout, in.Groups),
		groupIndex: map[groupKey]int32{}, pairIndex: map[pairKey]int32{}, byKey: map[channelKey]*channel{},
		batched: make([]bool, len(in.Groups.Groups)), peerless: make([]bool, len(in.Groups.Groups)),
		axisGroups: map[ranktree.Axis][][]int{},
	}
	for n, r := range in.Ranks {
		for _, c := range r.Comms {
			if c.Group != capture.None && c.Collective.PointToPoint() {
				g := in.Groups.Of[n][c.Group]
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
	recorded := int32(capture.None)
	if c.Group != capture.None {
		recorded = s.in.Groups.Of[n][c.Group]
	}
	dimension := s.dimension(r.Rank, i, &c, recorded)
	key, form := s.channelOf(r.ID, &c, recorded, s.groupOf(r.ID, recorded, dimension))
	ch := s.byKey[key]
	if ch == nil {
		ch = &channel{group: key.group, shape: form, sure: s.sure[key.group]}
		s.byKey[key], s.channels = ch, append(s.channels, ch)
	}
	if len(ch.lanes) == 0 || ch.lanes[len(ch.lanes)-1].rank != int32(n) {
		ch.lanes = append(ch.lanes, filedLane{rank: int32(n)})
	}
	l := &ch.lanes[len(ch.lanes)-1]
	l.events, l.dimensions = append(l.events, int32(i)), append(l.dimensions, dimension)
}

func (s *sorter) channelOf(id int, c *capture.Comm, recorded, group int32) (channelKey, shape) {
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

// groupOf returns the group that a rank's operation runs in, assuming its members where the capture does not say.
func (s *sorter) groupOf(id int, recorded int32, dimension trace.Dimension) int32 {
	key := groupKey{recorded: recorded}
	var known *commgroup.Group
	var members []int
	if recorded == capture.None {
		key.dimension, members = dimension, s.assumedMembers(id, dimension)
	} else if known = s.in.Groups.Groups[recorded]; !known.Listed && known.Size > 0 && !known.Whole() {
		// Several groups share the name, or members are missing: the layout may say who they are.
		if known.Size == s.in.Layout.World {
			members = s.along("", id)
		} else if axis := known.Purpose.Axis; axis != "" && s.in.Layout.Of(axis) == known.Size {
			members = s.along(axis, id)
		} else if known.Size == 1 {
			members = []int{id}
		}
	}
	if key.first = capture.None; members != nil {
		key.first = members[0]
	}
	if at, ok := s.groupIndex[key]; ok {
		return at
	}
	g, sure := Group{Label: "no group", Members: members, Size: len(members), Dimension: dimension, Assumed: true}, false
	switch {
	case known == nil && !s.in.WorldKnown:
		g.Size = 0
	case known != nil:
		g.Label, g.Size, g.Role, g.Assumed = known.Label(), known.Size, s.roles[recorded], false
		if members == nil && (known.Size == 0 || len(known.Members) <= known.Size || known.Listed) {
			g.Members = known.Members
		}
		if g.Size == 0 && s.in.WorldKnown && len(g.Members) == s.in.Layout.World {
			g.Size = len(g.Members)
		}
		sure = known.Listed || g.Size > 0 && len(g.Members) == g.Size
	}
	s.groupIndex[key] = s.addGroup(g, sure)
	return s.groupIndex[key]
}

// assumedMembers returns who takes part in an operation without a group, or nil if there is no telling.
func (s *sorter) assumedMembers(id int, d trace.Dimension) []int {
	if axis := commgroup.AxisOf(d); axis != "" && s.in.Layout.Of(axis) > 1 {
		return s.along(axis, id)
	}
	if !s.several {
		return s.along("", id)
	}
	return nil
}

// along returns a rank's group along an axis, or all ranks for no axis.
func (s *sorter) along(axis ranktree.Axis, id int) []int {
	if s.axisGroups[axis] == nil {
		groups := s.in.Layout.Groups(axis)
		if axis == "" {
			groups = [][]int{slices.Concat(groups...)}
		}
		s.axisGroups[axis] = make([][]int, s.in.Layout.World)
		for _, members := range groups {
			for _, rank := range members {
				s.axisGroups[axis][rank] = members
			}
		}
	}
	return s.axisGroups[axis][id]
}
