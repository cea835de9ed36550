package project

import (
	"math"

	"github.com/rankbook/rankbook/analysis/profiletime"
	"github.com/rankbook/rankbook/analysis/trace"
)

// class is transfers of one kind and size.
type class struct {
	dimension trace.Dimension
	kind      trace.Collective
	members   float64
	// bytes is the whole tensor, gathered or before it is scattered, or 0 when
	// not recorded. scale is its size over the measured one.
	bytes, scale float64
	// each is the measured time of one, and weight that of all.
	each, weight float64
}

func classOf(c profiletime.Collective, s setup) class {
	members, _ := s.ranksAlong(c.Dimension)
	if c.GroupSize.Known {
		members = c.GroupSize.Value
	}
	k := class{
		dimension: c.Dimension, kind: c.Kind, members: float64(members), bytes: float64(c.Bytes.Value), scale: 1,
		each: c.Transfer.Seconds() / float64(c.Count), weight: c.Transfer.Seconds(),
	}
	if c.Kind == trace.AllGather {
		k.bytes *= k.members
	}
	return k
}

// classify sorts a job's transfers into classes. Sizes within a tenth of each
// other share one, so that a job whose every transfer differs still has few.
func classify(collectives []profiletime.Collective, s setup) map[trace.Dimension][]class {
	type likeness struct {
		dimension trace.Dimension
		kind      trace.Collective
		members   float64
		size      int64
	}
	whole := map[likeness]bool{}
	for _, c := range collectives {
		if !c.Partial {
			whole[likeness{c.Dimension, c.Kind, 0, c.Bytes.Value}] = true
		}
	}
	classes, places := map[trace.Dimension][]class{}, map[likeness]int{}
	for _, c := range collectives {
		// A transfer with members missing may be mostly waiting, so it counts only for want of a whole one like it.
		if c.Count == 0 || c.Transfer <= 0 || c.Partial && whole[likeness{c.Dimension, c.Kind, 0, c.Bytes.Value}] {
			continue
		}
		next := classOf(c, s)
		key := likeness{c.Dimension, c.Kind, next.members, int64(8 * math.Log2(1+next.bytes))}
		at, ok := places[key]
		if !ok {
			places[key], classes[c.Dimension] = len(classes[c.Dimension]), append(classes[c.Dimension], next)
			continue
		}
		k := &classes[c.Dimension][at]
		before, added := k.weight/k.each, float64(c.Count)
		k.bytes, k.weight = (before*k.bytes+added*next.bytes)/(before+added), k.weight+next.weight
		k.each = k.weight / (before + added)
	}
	return classes
}

// shape returns the hops that a transfer of so many bytes makes, and the bytes that a member sends.
func (c class) shape(bytes float64) (hops, volume float64) {
	if c.kind.PointToPoint() {
		return 1, bytes
	}
	others := c.members - 1
	hops, volume = min(others, math.Log2(c.members)), bytes*others/c.members
	switch c.kind {
	case trace.AllReduce:
		return 2 * hops, 2 * volume
	case trace.Broadcast, trace.Reduce:
		return hops, bytes
	}
	return hops, volume
}

// wire is a link as a dimension's transfers found it.
type wire struct{ latency, perByte float64 }

func (w wire) time(c class) float64 {
	hops, volume := c.shape(c.bytes)
	return hops*w.latency + volume*w.perByte
}

func (w wire) over(changed wiring) wire {
	return wire{w.latency * changed.latency, w.perByte / changed.speed}
}

// fitWire fits latency and bandwidth by least squares on the relative error.
// Transfers too alike to tell the two apart keep the data sheet's latency.
func fitWire(classes []class, sheetLatency float64) wire {
	var hh, hv, vv, h1, v1 float64
	var time, allHops, allVolume float64
	for _, c := range classes {
		hops, volume := c.shape(c.bytes)
		if volume <= 0 {
			continue
		}
		count := c.weight / c.each
		time, allHops, allVolume = time+c.weight, allHops+count*hops, allVolume+count*volume
		// Classes count by their time, so that a few stray small ones do not decide the fit.
		h, v := hops/c.each, volume/c.each
		hh, hv, vv, h1, v1 = hh+c.weight*h*h, hv+c.weight*h*v, vv+c.weight*v*v, h1+c.weight*h, v1+c.weight*v
	}
	if allVolume == 0 {
		return wire{}
	}
	if det := hh*vv - hv*hv; det > 0.05*hh*vv {
		if w := (wire{(h1*vv - v1*hv) / det, (v1*hh - h1*hv) / det}); w.latency >= 0 && w.perByte > 0 {
			return w
		}
	}
	latency := min(sheetLatency, time/allHops/2)
	return wire{latency, (time - latency*allHops) / allVolume}
}
