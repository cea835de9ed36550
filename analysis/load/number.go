package load

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/load/internal/input"
	"github.com/rankbook/rankbook/internal/text"
)

// numberRanks gives each device its rank in the job. The files state at most that of
// a process, which may drive several devices, or count only within its own replica.
func numberRanks(ranks []*capture.Rank, warnf func(string, ...any)) error {
	if err := cmp.Or(numberByPlace(ranks), spreadDevices(ranks)); err != nil {
		return err
	}
	return numberBare(ranks, warnf)
}

// renumbered reports whether the job's ranks may get other numbers than their files state.
func (r result) renumbered() bool {
	if len(r.ranks) == 0 {
		return false
	}
	first := r.ranks[0]
	// A digest that does not state its rank before it is read is that of a process's second device.
	return placePattern.MatchString(placeLabel(first)) || len(r.ranks) > 1 && first.ID == r.ranks[1].ID || r.Origin != nil && r.Rank != first.ID
}

// A rankPlace is where SGLang says that a rank stands: in its file's name, as in
// "17.5-TP-1-DP-0.trace.json", or in a merged trace in its process's, as in "[TP01-DP00]".
type rankPlace struct{ tp, dp, pp int }

var placePattern = regexp.MustCompile(`(?:-TP-|^\[TP)(\d{1,4})(?:-DP-?(\d{1,4}))?(?:-PP-?(\d{1,4}))?(?:\D|$)`)

func placeLabel(r *capture.Rank) string {
	if placePattern.MatchString(r.Process.Name) {
		return r.Process.Name
	}
	return filepath.Base(r.Files[0])
}

// placesOf returns each rank's place, and the sizes that they show. ok is false unless all have one, and they differ.
func placesOf(ranks []*capture.Rank) (places []rankPlace, sizes rankPlace, ok bool) {
	for _, r := range ranks {
		m := placePattern.FindStringSubmatch(placeLabel(r))
		if m == nil {
			return nil, sizes, false
		}
		var n [3]int
		for i := range n {
			n[i], _ = strconv.Atoi(m[i+1]) // what is left out is zero
		}
		places = append(places, rankPlace{n[0], n[1], n[2]})
		sizes = rankPlace{max(sizes.tp, n[0]+1), max(sizes.dp, n[1]+1), max(sizes.pp, n[2]+1)}
		ok = ok || places[len(places)-1] != places[0]
	}
	return places, sizes, ok
}

// numberByPlace numbers ranks that are named by their place. Each replica of a
// server is a distributed job of its own, whose ranks count from 0.
func numberByPlace(ranks []*capture.Rank) error {
	places, sizes, ok := placesOf(ranks)
	if !ok {
		return nil
	}
	if world := ranks[0].World; world%sizes.pp == 0 {
		sizes.tp = max(sizes.tp, world/sizes.pp) // not all need be here
	}
	within := func(p rankPlace) int { return p.pp*sizes.tp + p.tp }
	replicaOf, replicas := map[int]int{}, 1
	for i, r := range ranks {
		if r.ID != capture.None && r.ID != within(places[i]) && !placePattern.MatchString(r.Process.Name) {
			return nil // the names mean something else
		}
		// Under data-parallel attention the replicas are parts of one tensor-parallel group, and no number repeats.
		if dp, seen := replicaOf[within(places[i])]; seen && dp != places[i].dp {
			replicas = sizes.dp
		}
		replicaOf[within(places[i])] = places[i].dp
	}
	size := sizes.tp * sizes.pp
	if size*replicas > input.MaxRanks {
		return errTooManyRanks(ranks[0])
	}
	for i, r := range ranks {
		r.ID = within(places[i])
		dropOthersGroups(r)
		if r.Declared == nil && (r.World == 0 || r.World == size) {
			r.Declared = &capture.Declared{TP: sizes.tp, CP: 1, DP: replicas, PP: sizes.pp, Order: "tp-cp-ep-pp-dp"}
		}
		if dp := places[i].dp; replicas > 1 {
			renumber(r, size*replicas, fmt.Sprintf(" of replica %d", dp), func(id int) int { return dp*size + id })
		}
	}
	return nil
}

func errTooManyRanks(r *capture.Rank) error {
	return fmt.Errorf("%s and the files with it make more than the limit of %s ranks; check that they are of one job", r.Files[0], text.Integer(input.MaxRanks))
}

// dropOthersGroups removes the groups that a rank is not in and does not use. A merged trace lists those of all its ranks together.
func dropOthersGroups(r *capture.Rank) {
	used := map[int32]bool{}
	for _, c := range r.Comms {
		used[c.Group] = true
	}
	var kept []capture.Group
	moved := map[int32]int32{capture.None: capture.None}
	for i, g := range r.Groups {
		if used[int32(i)] || g.Members == nil || g.Truncated || slices.Contains(g.Members, r.ID) {
			moved[int32(i)], kept = int32(len(kept)), append(kept, g)
		}
	}
	for i := range r.Comms {
		r.Comms[i].Group = moved[r.Comms[i].Group]
	}
	r.Groups = kept
}

// renumber moves a rank, its groups and its peers into a larger job. Other groups
// there have the same names, so those whose members are unknown get a suffix.
func renumber(r *capture.Rank, world int, suffix string, to func(id int) int) {
	if r.ID = to(r.ID); r.World > 0 {
		r.World = world
	}
	for i := range r.Groups {
		g := &r.Groups[i]
		if g.Members = slices.Clone(g.Members); g.Members == nil { // ranks share their lists
			g.Name += suffix
		}
		for k, member := range g.Members {
			g.Members[k] = to(member)
		}
	}
	for i := range r.Comms {
		if c := &r.Comms[i]; c.Peer != capture.None {
			c.Peer = int32(to(int(c.Peer)))
		}
	}
}

// compareHosts puts "worker-2" before "worker-10", as launchers number them.
func compareHosts(a, b string) int {
	if a == b {
		return 0
	}
	pad := func(number string) string { return fmt.Sprintf("%020s", number) }
	return cmp.Or(cmp.Compare(digits.ReplaceAllStringFunc(a, pad), digits.ReplaceAllStringFunc(b, pad)), cmp.Compare(a, b))
}

func deviceOrder(a, b *capture.Rank) int {
	return cmp.Or(compareHosts(a.Host, b.Host), cmp.Compare(a.Device.Index, b.Device.Index), cmp.Compare(a.Process.ID, b.Process.ID))
}

// spreadDevices makes room where a process drives several devices: with n to
// a process, the devices of the process of rank p are ranks n*p, n*p+1 and so on.
func spreadDevices(ranks []*capture.Rank) error {
	type process struct {
		file string
		id   int
	}
	processes, n := map[process][]*capture.Rank{}, 1
	for _, r := range ranks {
		if p := (process{r.Files[0], r.ID}); r.ID != capture.None {
			processes[p] = append(processes[p], r)
			if devices := processes[p]; deviceOrder(devices[0], r) != 0 {
				n = max(n, len(devices))
			}
		}
	}
	if n == 1 {
		return nil
	}
	for _, r := range ranks {
		if n*max(r.World, r.ID+1) > input.MaxRanks {
			return errTooManyRanks(r)
		}
	}
	for _, devices := range processes {
		slices.SortFunc(devices, deviceOrder)
		for k, r := range devices {
			renumber(r, r.World*n, fmt.Sprintf(" of device %d", k), func(id int) int { return n*id + k })
		}
	}
	return nil
}

// numberByDevice numbers ranks in order of host and device. Processes that had one
// device at the same time are ranks too; those that had it in turn are one rank.
func numberByDevice(ranks []*capture.Rank) {
	ranks = slices.SortedStableFunc(slices.Values(ranks), deviceOrder)
	ranks[0].ID = 0
	for i, r := range ranks[1:] {
		before := ranks[i]
		a, b := extent(before), extent(r)
		if r.ID = before.ID; r.Host != before.Host || r.Device.Index != before.Device.Index ||
			r.Process.ID != before.Process.ID && (r.Files[0] == before.Files[0] || a.Start < b.End && b.Start < a.End) {
			r.ID++
		}
	}
}

var errNoRank = errors.New("it does not say which rank it is, as the other traces do; if it is one of their job's, put its rank in its name, as in rank3.json")

// numberBare gives a rank to the traces that neither state one nor have one
// in their path, unless they lie among traces that do.
func numberBare(ranks []*capture.Rank, warnf func(string, ...any)) error {
	var bare []*capture.Rank
	var names []string
	for _, r := range ranks {
		if r.ID == capture.None {
			bare, names = append(bare, r), append(names, r.Files[0])
		}
	}
	const remedy = "open one at a time or, if they are ranks of one job, name them rank0.json, rank1.json and so on"
	if len(bare) == 0 || len(bare) < len(ranks) {
		return nil
	}
	numbers, several := countingNumbers(names), len(slices.Compact(slices.Clone(names))) < len(names)
	if several || numbers == nil && bare[0].Format.Has(capture.Unranked) {
		numberByDevice(bare)
		return nil
	}
	if len(bare) > 1 && numbers != nil && !successive(bare) {
		for i, r := range bare {
			r.ID = numbers[i]
		}
		warnf("the traces do not say which rank they are, so the number in each name is taken for it, as in %s for rank %d", names[0], numbers[0])
		return nil
	}
	if len(distinct(bare)) > 1 && !successive(bare) {
		return fmt.Errorf("%s and %s do not say which rank they are, and are not successive windows of one run; %s", names[0], names[1], remedy)
	}
	for _, r := range bare {
		r.ID = 0
	}
	return nil
}
