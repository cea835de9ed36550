package model

import (
	"math"
	"slices"
	"time"

	"github.com/rankbook/rankbook/analysis/device"
	"github.com/rankbook/rankbook/analysis/trace"
)

// AssumedNetwork names the link that WithNetwork adds.
const AssumedNetwork = "assumed network"

// WithNetwork completes a profile that says nothing of the links past its last
// level. Without one, a group would keep its speed on leaving the node. The
// link is that of like, which may be nil, or else 200 Gb/s for each device.
func WithNetwork(profile, like *device.Profile) *device.Profile {
	if n := len(profile.Links); n > 0 && profile.Links[n-1].Devices == 0 {
		return profile
	}
	network := device.Link{Bandwidth: 25e9, Latency: 1500 * time.Nanosecond, Efficiency: 0.7}
	if like != nil && len(like.Links) > 0 && like.Links[len(like.Links)-1].Devices == 0 {
		network = like.Links[len(like.Links)-1]
	}
	network.Name = AssumedNetwork
	whole := *profile
	whole.Links = append(slices.Clip(profile.Links), network)
	return &whole
}

// transfer is the time that data spends on the links inside a node, and on the network.
type transfer struct {
	node, network float64
	// crowded is the time on the network again, once for each doubling of the nodes past two.
	crowded, calls float64
}

func (t transfer) times(n float64) transfer {
	return transfer{n * t.node, n * t.network, n * t.crowded, n * t.calls}
}

func (t transfer) plus(o transfer) transfer {
	return transfer{t.node + o.node, t.network + o.network, t.crowded + o.crowded, t.calls + o.calls}
}

// near returns how many of a group's members, stride ranks apart, reach each other without the network.
func (d *Device) near(stride, members int) int {
	links := d.Profile.Links
	if len(links) == 1 {
		return members
	}
	return max(1, min(members, links[len(links)-2].Devices/stride))
}

func (d *Device) inside(kind trace.Collective, stride, members int, bytes float64) float64 {
	link, _ := d.Profile.LinkFor([]int{0, stride * (members - 1)}) // the last link joins any number
	t, _ := link.Time(kind, members, bytes)
	return t.Seconds()
}

func (d *Device) across(kind trace.Collective, nodes int, bytes float64) float64 {
	t, _ := d.Profile.Links[len(d.Profile.Links)-1].Time(kind, nodes, bytes)
	return t.Seconds()
}

// collective times one collective over a tensor of so many bytes. It runs inside
// each node and then between nodes, where the members of one node share the
// data out over their network cards. An all-to-all has nothing to share out.
func (d *Device) collective(kind trace.Collective, stride, members int, bytes float64) transfer {
	if members <= 1 || bytes == 0 {
		return transfer{}
	}
	near := d.near(stride, members)
	nodes := int(share(members, near))
	t := transfer{node: d.Profile.Fixed.Communication.Seconds(), calls: 1}
	switch {
	case kind == trace.AllToAll:
		t.node, t.network = t.node+d.inside(kind, stride, near, bytes/float64(nodes)), d.across(kind, nodes, bytes)
	case d.oneCard && nodes > 1:
		t.network = d.across(kind, members, bytes)
	default:
		t.node, t.network = t.node+d.inside(kind, stride, near, bytes), d.across(kind, nodes, bytes/float64(near))
	}
	// Pieces pass through both levels at once, so the network hides as much of the time inside the node.
	t.node = max(d.Profile.Fixed.Communication.Seconds(), t.node-t.network)
	t.crowded = t.network * max(0, math.Log2(float64(nodes))-1)
	return t
}

// send times a transfer to the next member of a group, over the slowest hop that the group has.
func (d *Device) send(stride, members int, bytes float64) transfer {
	t := transfer{node: d.Profile.Fixed.Communication.Seconds(), calls: 1}
	switch {
	case members <= 1:
		return transfer{}
	case d.near(stride, members) < members:
		t.network = d.across(trace.Send, 2, bytes)
	default:
		t.node += d.inside(trace.Send, stride, 2, bytes)
	}
	return t
}
