package xplane

import (
	"fmt"
	"slices"
	"strings"
)

// deviceGroups says which devices take part in a collective together, in one of three forms.
type deviceGroups struct {
	lists [][]int64
	// In the compact form, the devices are laid out in order as an array of these
	// dimensions, which is transposed and then cut into groups of the given size.
	dims, transpose []int64
	size            int64
	pairs           [][]int64 // a permute's senders and receivers
}

// pairsPrefix begins the text of a permute's pairs.
const pairsPrefix = "pairs"

// String gives the text that parseGroups reads, or "" if no groups are given.
func (g *deviceGroups) String() string {
	spell := func(v any, opening, closing string) string {
		return strings.NewReplacer(" ", ",", "[", opening, "]", closing).Replace(fmt.Sprint(v))
	}
	switch world := int64(g.world()); {
	case world == 0:
		return ""
	case len(g.dims) > 0 && g.size > 0:
		return fmt.Sprintf("[%d,%d]<=%sT%s", world/g.size, g.size, spell(g.dims, "[", "]"), spell(g.transpose, "(", ")"))
	case len(g.pairs) > 0:
		return pairsPrefix + spell(g.pairs, "{", "}")
	}
	return spell(g.lists, "{", "}")
}

// world returns the number of devices that the groups speak of, or 0.
func (g *deviceGroups) world() int {
	n := int64(0)
	if len(g.dims) > 0 {
		n = 1
	}
	for _, d := range g.dims {
		if d <= 0 || d > MaxDevices/n {
			return 0
		}
		n *= d
	}
	for _, list := range slices.Concat(g.lists, g.pairs) {
		for _, id := range list {
			if id < 0 || id >= MaxDevices {
				return 0
			}
			n = max(n, id+1)
		}
	}
	return int(n)
}

// of returns the members of a device's group, or nil if they are not known.
func (g *deviceGroups) of(device int) []int {
	world := g.world()
	if device < 0 || device >= world {
		return nil
	}
	var members []int
	switch {
	case len(g.dims) > 0:
		return g.compact(device, world)
	case len(g.pairs) > 0:
		return g.chain(device)
	}
	for _, list := range g.lists {
		if slices.Contains(list, int64(device)) {
			for _, id := range list {
				members = append(members, int(id))
			}
			break
		}
	}
	return members
}

func (g *deviceGroups) compact(device, world int) []int {
	order := g.transpose
	if len(order) == 0 {
		for axis := range g.dims {
			order = append(order, int64(axis))
		}
	}
	for i, axis := range slices.Sorted(slices.Values(order)) {
		if axis != int64(i) {
			return nil
		}
	}
	if len(order) != len(g.dims) || g.size <= 0 || int64(world)%g.size != 0 {
		return nil
	}
	strides := make([]int, len(g.dims))
	for axis, stride := len(g.dims)-1, 1; axis >= 0; axis-- {
		strides[axis], stride = stride, stride*int(g.dims[axis])
	}
	place := 0 // the device's, in the transposed array
	for _, axis := range order {
		place = place*int(g.dims[axis]) + device/strides[axis]%int(g.dims[axis])
	}
	members := make([]int, g.size)
	for i := range members {
		at := place - place%len(members) + i
		for _, axis := range slices.Backward(order) {
			members[i] += at % int(g.dims[axis]) * strides[axis]
			at /= int(g.dims[axis])
		}
	}
	return members
}

// chain returns the ring or the pipeline of a permute that the device is part of.
func (g *deviceGroups) chain(device int) []int {
	next, previous := map[int]int{}, map[int]int{}
	for _, pair := range g.pairs {
		if len(pair) == 2 {
			next[int(pair[0])], previous[int(pair[1])] = int(pair[1]), int(pair[0])
		}
	}
	members, seen := []int{device}, map[int]bool{device: true}
	for _, links := range []map[int]int{next, previous} {
		for at, ok := links[device]; ok && !seen[at]; at, ok = links[at] {
			members, seen[at] = append(members, at), true
		}
	}
	slices.Sort(members)
	return members
}
