// Package commgroup joins what each rank recorded of its process groups into
// one list for the job, and reads what their descriptions say they are for.
package commgroup

import (
	"cmp"
	"slices"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/internal/timeline"
)

// Group is one communicator of the job.
type Group struct {
	Name, Description string
	Purpose           Purpose
	Size              int // 0 when unknown
	// Members holds the global ranks known to belong, in order: those listed, and those that have the group.
	Members []int
	// Listed says that the capture lists members, so that this is surely one
	// group and not several of one name.
	Listed bool
	// Truncated says that every list of the members was cut short.
	Truncated bool
}

// Whole reports whether every member is known.
func (g *Group) Whole() bool { return g.Size > 0 && len(g.Members) == g.Size }

// Label names the group for people.
func (g *Group) Label() string {
	if g.Description != "" && g.Description != "undefined" {
		return g.Description
	}
	return cmp.Or(g.Name, "unnamed")
}

// Unrecognised reports whether the group has a description that says nothing known.
func (g *Group) Unrecognised() bool {
	return g.Purpose == Purpose{} && g.Description != "" && g.Description != "undefined"
}

// Set is a job's groups.
type Set struct {
	Groups []*Group
	// Of maps a rank's index, and an index into that rank's Groups, to an index into Groups.
	Of [][]int32
}

// identity tells apart groups that share a name by their lowest members.
type identity struct {
	name                string
	size, first, second int
	description         string // only of a group with no name
}

// Resolve finds which of the ranks' groups are the same.
func Resolve(ranks []*timeline.Rank) *Set {
	s := &Set{Of: make([][]int32, len(ranks))}
	index := map[identity]int32{}
	listedByName := map[string][]int32{}
	holders := map[int32][]int{}
	add := func(n, i int, id identity, recorded capture.Group) {
		at, ok := index[id]
		if !ok {
			at, index[id] = int32(len(s.Groups)), int32(len(s.Groups))
			s.Groups = append(s.Groups, &Group{Name: id.name, Size: id.size, Listed: id.first >= 0, Truncated: id.first >= 0})
			if id.first >= 0 {
				listedByName[id.name] = append(listedByName[id.name], at)
			}
		}
		g := s.Groups[at]
		g.Description = cmp.Or(g.Description, recorded.Description)
		if g.Truncated && (!recorded.Truncated || len(recorded.Members) > len(g.Members)) {
			g.Members, g.Truncated = slices.Sorted(slices.Values(recorded.Members)), recorded.Truncated
		}
		s.Of[n][i], holders[at] = at, append(holders[at], ranks[n].ID)
	}
	for n, r := range ranks {
		s.Of[n] = make([]int32, len(r.Groups))
		for i, g := range r.Groups {
			if len(g.Members) > 0 {
				add(n, i, identify(g), g)
			}
		}
	}
	// A rank that lists no members belongs to the group of that name in which others list it.
	for n, r := range ranks {
		for i, g := range r.Groups {
			if len(g.Members) > 0 {
				continue
			}
			named := listedByName[g.Name]
			if at := slices.IndexFunc(named, func(at int32) bool {
				_, listed := slices.BinarySearch(s.Groups[at].Members, r.ID)
				return listed
			}); at >= 0 {
				s.Of[n][i] = named[at]
			} else if r.Format.Has(capture.LinkTraffic) {
				// Its names are unique, and its sizes only as many ranks as this one was seen to reach.
				add(n, i, identity{g.Name, 0, capture.None, capture.None, ""}, g)
				if joined := s.Groups[s.Of[n][i]]; g.Size > 0 {
					joined.Size = max(joined.Size, g.Size, len(holders[s.Of[n][i]]))
				}
			} else {
				add(n, i, identity{g.Name, g.Size, capture.None, capture.None, ""}, g)
			}
		}
	}
	for at, g := range s.Groups {
		g.Members = append(g.Members, holders[int32(at)]...)
		slices.Sort(g.Members)
		g.Members = slices.Clip(slices.Compact(g.Members))
		g.Purpose = Describe(g.Description)
		g.Truncated = g.Truncated && !g.Whole()
	}
	return s
}

func identify(g capture.Group) identity {
	id := identity{name: g.Name, size: g.Size, first: slices.Min(g.Members), second: capture.None}
	if g.Name == "" {
		id.description = g.Description
	}
	if !g.Truncated {
		id.size = len(g.Members)
	}
	for _, m := range g.Members {
		if m > id.first && (id.second == capture.None || m < id.second) {
			id.second = m
		}
	}
	return id
}
