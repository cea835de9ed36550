package kineto

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/load/internal/link"
)

// A mention is what one place in the trace says of a process group.
type mention struct {
	name, id, description string
	size                  int
	ranks                 rankList
	start, stride         int // none when not recorded
}

// rankList is a list of members, which the profiler cuts short past 30.
type rankList struct {
	first []int
	cut   bool
	last  int // the one after the cut, or none
}

// readRanks reads an array, or a string such as "[0, 8, 16, ..., 1016]".
func readRanks(v raw) rankList {
	list := rankList{last: none}
	inner := bytes.Trim(v.bare(), "[] \t\r\n")
	if len(inner) == 0 {
		return list
	}
	for part := range bytes.SplitSeq(inner, []byte(",")) {
		part = bytes.TrimSpace(part)
		rank := raw(part).small(math.MaxInt32, none)
		switch {
		case string(part) == "...":
			list.cut = true
		case rank == none || len(list.first) == maxRanks:
			return rankList{last: none}
		case list.cut:
			list.last = rank
		default:
			list.first = append(list.first, rank)
		}
	}
	return list
}

// groups gathers the mentions, since no single one need be complete.
type groups struct {
	configured []mention
	used       table[mention]
	index      []int32 // after finish: for each of used, its place in the rank's Groups
}

func (g *groups) configure(config raw) {
	add := func(name string, v raw) {
		m := mention{name: name, ranks: rankList{last: none}, start: none, stride: none}
		for key, value := range v.members() {
			switch key {
			case "pg_name":
				m.name = value.text()
			case "uid", "pg_id":
				m.id = value.text()
			case "pg_desc":
				m.description = value.text()
			case "pg_size":
				m.size = value.small(math.MaxInt32, 0)
			case "ranks":
				m.ranks = readRanks(value)
			}
		}
		if m.name != "" {
			g.configured = append(g.configured, m)
		}
	}
	for item := range config.elements() {
		add("", item)
	}
	for name, item := range config.members() {
		add(name, item)
	}
}

var groupFields = [...]field{fGroupName, fGroupID, fGroupDescription, fGroupSize, fGroupRanks, fRankStart, fRankStride}

// mention notes what the event says of its group, and returns an index into used, or none.
func (c *collector) mention(e *event) int32 {
	if !e.has(fGroupName) && !e.has(fGroupID) && !e.has(fGroupRanks) && !e.has(fGroupSize) {
		return none
	}
	c.key = c.key[:0]
	for _, f := range groupFields {
		c.key = appendCounted(c.key, e.get(f))
	}
	if i, ok := c.groups.used.find(c.key); ok {
		return i
	}
	return c.groups.used.add(string(c.key), mention{
		name: c.decode(e.get(fGroupName)), id: e.get(fGroupID).text(), description: c.decode(e.get(fGroupDescription)),
		size: e.get(fGroupSize).small(math.MaxInt32, 0), ranks: readRanks(e.get(fGroupRanks)),
		start: e.get(fRankStart).small(math.MaxInt32, none), stride: e.get(fRankStride).small(math.MaxInt32, none),
	})
}

func (g *groups) finish(world int) []capture.Group {
	var merged []mention
	places, names := map[string]int32{}, map[string]string{}
	add := func(m mention) int32 {
		if m.name == "" && m.id != "" {
			if m.name = names[m.id]; m.name == "" {
				m.name = m.id
			}
		}
		key := m.name
		if key == "" {
			if key = m.anonymous(world); key == "" {
				return none
			}
			key += m.description // the same ranks can form several groups
		}
		i, ok := places[key]
		if !ok {
			i = int32(len(merged))
			places[key], merged = i, append(merged, m)
		}
		merged[i].complete(m)
		return i
	}
	for _, m := range g.configured {
		names[m.id] = m.name
		add(m)
	}
	for _, m := range g.used.values {
		g.index = append(g.index, add(m))
	}
	var all []capture.Group
	room := 8 * maxRanks // so that a small file cannot ask for much memory
	for _, m := range merged {
		group := m.group(world, min(room, maxRanks))
		all, room = append(all, group), room-len(group.Members)
	}
	return all
}

// anonymous tells a group with no name by its members. It is empty if they are unknown too.
func (m *mention) anonymous(world int) string {
	switch {
	case m.size > 0 && m.size == world:
		return "\x00all"
	case len(m.ranks.first) > 0:
		return fmt.Sprint("\x00", m.ranks.first)
	case m.start != none && m.stride > 0:
		return fmt.Sprint("\x00", m.start, m.stride, m.size)
	}
	return ""
}

// complete fills in what m lacks from another mention of the same group.
func (m *mention) complete(o mention) {
	if m.description == "" {
		m.description = o.description
	}
	if m.size == 0 {
		m.size = o.size
	}
	if len(o.ranks.first) > 0 && (len(m.ranks.first) == 0 || m.ranks.cut && !o.ranks.cut) {
		m.ranks = o.ranks
	}
	if m.start == none || m.stride <= 0 {
		m.start, m.stride = o.start, o.stride
	}
}

// group works out the members that were not listed, where the trace leaves no doubt.
func (m *mention) group(world, room int) capture.Group {
	listed := m.ranks
	g := capture.Group{Name: m.name, Description: m.description, Size: m.size, Members: listed.first}
	if len(listed.first) > 0 && !listed.cut {
		g.Size = len(listed.first)
		return g
	}
	start, stride := m.start, m.stride
	switch {
	case start != none && (stride > 0 || m.size == 1):
	case m.size == world:
		start, stride = 0, 1
	case len(listed.first) > 1 && listed.last != none:
		start, stride = listed.first[0], listed.first[1]-listed.first[0]
	default:
		start = none
	}
	if n := m.size; start != none && n > 0 && n <= room && n >= len(listed.first) {
		members := make([]int, n)
		for i := range members {
			members[i] = start + i*stride
		}
		last := members[n-1]
		if slices.Equal(members[:len(listed.first)], listed.first) && (listed.last == none || listed.last == last) &&
			last >= 0 && last <= math.MaxInt32 && (world == 0 || last < world) {
			g.Members = members
			return g
		}
	}
	if g.Truncated = len(listed.first) > 0; g.Truncated && listed.last != none {
		g.Members = append(slices.Clone(listed.first), listed.last)
	}
	return g
}

// record notes the arguments of a collective. Its Group is a mention until the groups are finished.
func (c *collector) record(e *event) link.RecordID {
	if e.have>>fCollective == 0 { // the collective's fields come last
		return 0
	}
	name := e.get(fCollective)
	if word := string(name.bare()); word == "wait" || word == "init" || name == nil && !e.has(fGroupName) && !e.has(fGroupRanks) && !e.has(fIn) {
		return 0
	}
	r := link.Record{
		Name: none, Group: c.mention(e), Type: elementType(string(e.get(fElementType).bare())),
		In: max(none, e.get(fIn).or(none)), Out: max(none, e.get(fOut).or(none)), Sequence: max(none, e.get(fCommSequence).or(none)),
		Place: int32(e.get(fGroupRank).small(math.MaxInt32, none)),
	}
	if len(name.bare()) > 0 {
		r.Name = c.name(name)
	}
	peer := fDestination
	if !e.has(peer) || e.has(fSource) && strings.HasPrefix(string(name.bare()), "recv") {
		peer = fSource
	}
	r.Peer = int32(e.get(peer).small(math.MaxInt32, none))
	return c.symbols.Record(r)
}
