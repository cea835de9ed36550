package layout

import (
	"cmp"
	"maps"
	"slices"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/internal/commgroup"
	"github.com/rankbook/rankbook/analysis/internal/timeline"
	"github.com/rankbook/rankbook/analysis/trace"
)

// traffic is who communicates with whom.
type traffic struct {
	groups      []usage // beside the job's groups
	ungrouped   usage   // the operations with no group
	phased      bool    // some kernels are known to belong to a backward pass
	exchanges   bool    // some group runs all-to-alls
	hops        []hop
	chains      []chains
	highestPeer int
}

// chains are the runs of ranks, a fixed distance apart, that send to their neighbours.
type chains struct {
	stride int
	runs   [][]int
	ring   bool // they pass keys round for attention, and are no pipeline
}

// hop is a pair of ranks that exchange point-to-point.
type hop struct{ low, high int }

// hopEvidence counts the ranks at the ends of the hops of one length that behave as in a ring, and that do not.
type hopEvidence struct{ ring, pipeline int }

// opening is a rank's first send and first receive over the hops of one length.
type opening struct {
	send, receive int
	stated        trace.Dimension
}

func survey(ranks []*timeline.Rank, groups *commgroup.Set) *traffic {
	t := &traffic{groups: make([]usage, len(groups.Groups))}
	hops := map[hop]bool{}
	evidence := map[int]hopEvidence{}
	for n, r := range ranks {
		t.noteUsage(r, groups.Of[n])
		openings := map[int]*opening{}
		seen := make([]bool, len(r.Comms))
		for i, kind := range r.Events.Kind {
			at := r.Events.Comm[i]
			if kind != trace.Communication || at == capture.None || seen[at] {
				continue
			}
			seen[at] = true
			c := &r.Comms[at]
			var g *commgroup.Group
			if c.Group != capture.None {
				g = groups.Groups[groups.Of[n][c.Group]]
			}
			for _, peer := range peersOf(r, c, g) {
				t.highestPeer = max(t.highestPeer, peer)
				h := hop{min(r.ID, peer), max(r.ID, peer)}
				hops[h] = true
				if openings[h.high-h.low] == nil {
					openings[h.high-h.low] = &opening{send: capture.None, receive: capture.None}
				}
				openings[h.high-h.low].note(i, c, g)
			}
		}
		for stride, o := range openings {
			e := evidence[stride]
			if ring, telling := o.likeRing(r); ring {
				e.ring++
			} else if telling {
				e.pipeline++
			}
			evidence[stride] = e
		}
	}
	t.exchanges = slices.ContainsFunc(t.groups, func(u usage) bool { return u.allToAll })
	t.hops = slices.Collect(maps.Keys(hops))
	t.findChains(t.hops, evidence)
	return t
}

// peersOf returns the ranks that an operation may exchange with point-to-point.
func peersOf(r *timeline.Rank, c *capture.Comm, g *commgroup.Group) []int {
	switch {
	case !c.Collective.PointToPoint() || int(c.Peer) == r.ID:
		return nil
	case c.Peer != capture.None:
		return []int{int(c.Peer)}
	case g == nil || g.Purpose.Mixed || g.Size > 0 && !g.Whole():
		return nil
	case c.Collective == trace.SendRecv && c.Label == capture.None && !r.Format.Has(capture.MarkedCommunication):
		return nil // only the kernel's name says so, and all-to-all runs under that name too
	}
	at, _ := slices.BinarySearch(g.Members, r.ID)
	return slices.Concat(g.Members[max(0, at-1):at], g.Members[at+1:min(at+2, len(g.Members))])
}

func (o *opening) note(i int, c *capture.Comm, g *commgroup.Group) {
	if c.Collective != trace.Recv && o.send == capture.None {
		o.send = i
	}
	if c.Collective != trace.Send && o.receive == capture.None {
		o.receive = i
	}
	if c.HasDimension {
		o.stated = c.Dimension
	} else if g != nil {
		o.stated = cmp.Or(o.stated, g.Purpose.Dimension())
	}
}

// likeRing tells a ring from a pipeline. In a ring a rank sends and receives at
// once, and computes meanwhile. A stage has nothing to send or compute until it
// has received.
func (o *opening) likeRing(r *timeline.Rank) (ring, telling bool) {
	e := &r.Events
	switch {
	case o.stated != trace.Other:
		return o.stated != trace.PP, true
	case o.send == capture.None || o.receive == capture.None:
		return false, false
	case o.send != o.receive:
		return e.Start[o.send] < e.End(o.receive) && e.Start[o.receive] < e.End(o.send), true
	}
	for i := max(0, o.send-1); i < e.Len() && e.Start[i] < e.End(o.send); i++ {
		if e.Kind[i] == trace.Compute && e.End(i) > e.Start[o.send] {
			return true, true
		}
	}
	return false, !r.SummaryOnly()
}

// findChains joins hops of equal length, the shortest first, leaving out those that only close a chain into a loop.
func (t *traffic) findChains(hops []hop, evidence map[int]hopEvidence) {
	slices.SortFunc(hops, func(a, b hop) int { return cmp.Or(cmp.Compare(a.high-a.low, b.high-b.low), cmp.Compare(a.low, b.low)) })
	closing := map[hop]bool{}
	for len(hops) > 0 {
		c := chains{stride: hops[0].high - hops[0].low}
		endsAt := map[int]int{}
		for ; len(hops) > 0 && hops[0].high-hops[0].low == c.stride; hops = hops[1:] {
			h := hops[0]
			if closing[h] {
				continue
			}
			run, ok := endsAt[h.low]
			if !ok {
				run, c.runs = len(c.runs), append(c.runs, []int{h.low})
			}
			c.runs[run], endsAt[h.high] = append(c.runs[run], h.high), run
		}
		for _, run := range c.runs {
			closing[hop{run[0], run[len(run)-1]}] = true
		}
		if e := evidence[c.stride]; len(c.runs) > 0 {
			c.ring = e.ring > 3*e.pipeline
			t.chains = append(t.chains, c)
		}
	}
}
