package device

import (
	"math"
	"slices"
	"time"

	"github.com/rankbook/rankbook/analysis/trace"
)

// Link is one level of the interconnect.
type Link struct {
	Name string // such as "node", "rack" or "network"
	// Devices is how many devices the level joins. The outermost may have 0, for any number.
	Devices int
	// Bandwidth is the peak in bytes a second, for one device in one direction.
	Bandwidth  float64
	Latency    time.Duration
	Efficiency float64
	// Mesh says that each pair has a wire of its own and there is no switch, so
	// that a device reaches Bandwidth only when it talks to all the others.
	Mesh bool
}

// LinkFor returns the slowest level that a group of global ranks spans, taking
// ranks to fill the nodes in order. It returns false if the group reaches past
// the levels that the profile knows.
func (p *Profile) LinkFor(members []int) (Link, bool) {
	if p == nil || len(members) == 0 {
		return Link{}, false
	}
	first, last := slices.Min(members), slices.Max(members)
	var slowest Link
	for i, l := range p.Links {
		// A mesh is passed over once the group leaves it: the wires in use are not known.
		if i == 0 || l.Bandwidth*l.Efficiency <= slowest.Bandwidth*slowest.Efficiency || slowest.Mesh {
			slowest = l
		}
		if l.Devices == 0 || first/l.Devices == last/l.Devices {
			return slowest, true
		}
	}
	return Link{}, false
}

// Effective returns the bytes a second that each of n members attains.
func (l Link) Effective(n int) float64 {
	b := l.Bandwidth * l.Efficiency
	if l.Mesh && n > 1 && n < l.Devices {
		b *= float64(n-1) / float64(l.Devices-1)
	}
	return b
}

// Time returns how long a collective takes among n members that each put in
// the given number of bytes, without the profile's fixed cost. An all-to-all
// is taken to be even; AllToAll handles one that is not. It returns false for
// an unknown kind of collective or a link without bandwidth.
func (l Link) Time(c trace.Collective, n int, bytes float64) (time.Duration, bool) {
	if c.PointToPoint() {
		n = 2
	}
	b := l.Effective(n)
	if b <= 0 || n < 1 || !(bytes >= 0) || c == trace.UnknownCollective {
		return 0, false
	}
	if n == 1 {
		return 0, true
	}
	a, members, whole := l.Latency.Seconds(), float64(n), bytes/b
	others, hops := members-1, math.Min(members-1, math.Log2(members))
	var seconds float64
	switch c {
	case trace.AllReduce: // the better of a ring and a tree
		seconds = math.Min(2*others*a+2*others*whole/members, 2*a*math.Log2(members)+2*whole)
	case trace.AllGather, trace.Gather:
		seconds = hops*a + others*whole
	case trace.ReduceScatter, trace.AllToAll, trace.Scatter:
		seconds = hops*a + others*whole/members
	case trace.Broadcast, trace.Reduce:
		seconds = hops*a + whole
	case trace.Barrier:
		seconds = 2 * hops * a
	default:
		seconds = a + whole
	}
	return duration(seconds)
}

// AllToAll returns how long an all-to-all among n members takes one that sends
// and receives the given bytes, not counting what it keeps for itself.
func (l Link) AllToAll(n int, sent, received float64) (time.Duration, bool) {
	if n <= 1 {
		return l.Time(trace.AllToAll, n, 0)
	}
	return l.Time(trace.AllToAll, n, math.Max(sent, received)*float64(n)/float64(n-1))
}

func duration(seconds float64) (time.Duration, bool) {
	if ns := math.Round(seconds * 1e9); ns < 1<<62 {
		return time.Duration(ns), true
	}
	return 0, false
}
