package project

import (
	"math"
	"slices"
	"strings"

	"github.com/rankbook/rankbook/analysis/device"
	"github.com/rankbook/rankbook/analysis/internal/stage/plan/model"
	"github.com/rankbook/rankbook/analysis/ranktree"
	"github.com/rankbook/rankbook/analysis/trace"
	"github.com/rankbook/rankbook/internal/text"
)

// link returns the slowest level that any group along the axes spans, with ranks numbered in the given order.
func (s setup) link(order string, axes ...ranktree.Axis) (device.Link, bool) {
	stride, reach, block := 1, 0, 1
	for name := range strings.SplitSeq(order, "-") {
		axis := ranktree.Axis(name)
		if axis == ranktree.EP {
			if slices.Contains(axes, axis) { // experts lie on a grid of their own, next to tp
				reach, block = s.Of(ranktree.ETP)*(s.EP-1), s.Of(ranktree.ETP)*s.EP
			}
			continue
		}
		if size := s.Of(axis); slices.Contains(axes, axis) && size > 1 {
			reach, block = reach+stride*(size-1), stride*size
		}
		stride *= s.Of(axis)
	}
	// The first group may fit a node while a later one lies across two.
	if node := s.device.DevicesPerNode(); node > 0 && s.World() > node && node%block != 0 {
		reach = max(reach, node)
	}
	return s.device.LinkFor([]int{0, reach})
}

// cards returns how many times as fast as its slowest link a ring runs if, as in
// package model, its members on one node share the data out over their network cards.
func (s setup) cards(d trace.Dimension, link device.Link) float64 {
	stride, node := map[trace.Dimension]int{trace.TP: 1, trace.DP: s.TP}[d], s.device.DevicesPerNode()
	members, _ := s.ranksAlong(d)
	inside, ok := s.device.LinkFor([]int{0, node - 1})
	if stride == 0 || node == 0 || !ok || link.Devices != 0 {
		return 1
	}
	cards := min(members, node/stride)
	return max(1, min(float64(cards), inside.Effective(cards)/link.Effective(members)))
}

// hopSpeed returns the bytes a second of a pipeline's mean hop. Unlike a
// collective, it uses the slower link only between stages on different nodes.
func (s setup) hopSpeed(order string) float64 {
	stride, secondsPerByte := 1, 0.0
	inner, _, _ := strings.Cut(order, "pp")
	for name := range strings.SplitSeq(inner, "-") {
		if axis := ranktree.Axis(name); axis != ranktree.EP {
			stride *= max(1, s.Of(axis))
		}
	}
	hops := max(1, s.PP-1)
	for stage := range hops {
		link, _ := s.device.LinkFor([]int{stage * stride, (stage + 1) * stride})
		secondsPerByte += 1 / link.Effective(2)
	}
	return float64(hops) / secondsPerByte
}

// orderOf returns the measured numbering of ranks if it is one of Megatron's, and else the usual one.
func orderOf(layout *ranktree.Layout) string {
	names := strings.Split(layout.Order, "-")
	for _, axis := range []string{"tp", "cp", "ep", "dp", "pp"} {
		if len(names) != 5 || !slices.Contains(names, axis) {
			return ranktree.DefaultOrder
		}
	}
	return layout.Order
}

// wiring is how a dimension's link changes.
type wiring struct {
	before, after device.Link
	speed         float64 // after over before
	latency       float64 // likewise
	doubt         float64 // the factor by which transfers may be slower or faster
	shared        float64 // a further factor on the speed, if network cards are shared
}

func (p *projector) wiring(s setup, d trace.Dimension) wiring {
	n, axes := p.from.ranksAlong(d)
	m, _ := s.ranksAlong(d)
	before, knownBefore := p.from.link(p.order, axes...)
	after, knownAfter := s.link(p.order, axes...)
	w := wiring{before: before, after: after, speed: s.network, latency: 1, doubt: 1, shared: 1}
	switch {
	case knownBefore && knownAfter:
		if d == trace.PP && n > 1 {
			w.speed *= s.hopSpeed(p.order) / p.from.hopSpeed(p.order)
		} else {
			w.speed *= after.Effective(m) / before.Effective(n)
		}
		w.shared = s.cards(d, after) / p.from.cards(d, before)
		if before.Latency > 0 {
			w.latency = float64(after.Latency) / float64(before.Latency)
		}
		if after.Name == model.AssumedNetwork && before != after {
			w.doubt = unknownLink
			p.cautionAssumed(s, after)
		} else if before != after || math.Abs(w.speed/s.network-1) > 0.01 {
			w.doubt = unmeasuredLink
			if before.Name != after.Name && d != trace.Other {
				p.assumef("The %s groups move from the %s link to the %s link, which the capture does not measure for them.", d, before.Name, after.Name)
			}
		}
	case s.Sizes != p.from.Sizes || s.device.Name != p.from.device.Name:
		w.doubt = unknownLink
		p.cautionf("A device's profile lacks a link that the job uses, so transfers keep their measured speed. A group that newly leaves its node will be slower: give the links in a device file.")
	}
	if s.network != 1 {
		w.doubt = max(w.doubt, 1.15)
		p.assumef("Every link, inside a node and between nodes, moves data %s times as fast; latency is unchanged.", text.Number(s.network))
	}
	return w
}

func (p *projector) cautionAssumed(s setup, link device.Link) {
	p.cautionf("The profile of %s gives no link between nodes, so %s a device is assumed. Give the real one in a device file.",
		s.device.Name, text.Metric(link.Bandwidth, "B/s"))
}

// The factors by which a link may disappoint when it is known only from its data sheet, and when not even from that.
const unmeasuredLink, unknownLink = 1.4, 2
