package project

import (
	"fmt"

	"github.com/rankbook/rankbook/analysis/internal/stage/plan/model"
	"github.com/rankbook/rankbook/analysis/profiletime"
	"github.com/rankbook/rankbook/analysis/ranktree"
	"github.com/rankbook/rankbook/analysis/trace"
	"github.com/rankbook/rankbook/internal/text"
)

// flow is a rank's transfers along one dimension in one step, without waiting.
type flow struct {
	dimension     trace.Dimension
	perMicrobatch bool
	time          estimate
	hidden        estimate // the share that runs under computing
	// leastCover is how much was seen to be hidden, over one microbatch's computing.
	leastCover float64
}

// exchanges is how often a step moves a rank's parameters or their gradients among the replicas.
func (s setup) exchanges() float64 {
	switch s.zero {
	case 3: // gathered for each pass, and scattered
		return 3 * s.microbatches
	case 2:
		return 1 + s.microbatches
	}
	return 2
}

// ranksAlong returns the size of a dimension's groups, and their axes.
func (s setup) ranksAlong(d trace.Dimension) (int, []ranktree.Axis) {
	switch d {
	case trace.TP:
		return s.TP, []ranktree.Axis{ranktree.TP}
	case trace.CP:
		return s.CP, []ranktree.Axis{ranktree.CP}
	case trace.DP:
		return s.DP * s.CP, []ranktree.Axis{ranktree.DP, ranktree.CP}
	case trace.EP:
		return s.EP, []ranktree.Axis{ranktree.EP}
	case trace.PP:
		return s.PP, []ranktree.Axis{ranktree.PP}
	}
	return s.World(), []ranktree.Axis{ranktree.TP, ranktree.CP, ranktree.DP, ranktree.PP}
}

// scatters reports whether a dimension mostly gathers and scatters, as sharding and sequence parallelism do.
func (m *Measured) scatters(d trace.Dimension) bool {
	var gathered, all float64
	for _, c := range m.classes[d] {
		if all += c.weight; c.kind == trace.AllGather || c.kind == trace.ReduceScatter {
			gathered += c.weight
		}
	}
	// Some sharded optimizers still all-reduce the gradients, and then gather weights of half the size.
	return gathered > all/8
}

// zero returns the stage of sharding over the replicas.
func (m *Measured) zero() int {
	switch {
	case m.Work.GathersEachMicrobatch:
		return 3
	case m.scatters(trace.DP):
		return 1
	}
	return 0
}

// traffic returns the transfers of every dimension in a setup.
func (p *projector) traffic(s setup) ([]flow, error) {
	var flows []flow
	for _, d := range trace.Dimensions() {
		before, _ := p.from.ranksAlong(d)
		after, _ := s.ranksAlong(d)
		cost, seen := p.Communication.PerStep.Cost(d)
		switch {
		case d == trace.MC2: // its transfers are inside kernels that count as computing
			if seen && s.TP != p.from.TP {
				p.cautionf("Kernels that fuse a multiplication with its tp transfer are scaled as computing, so the change in their traffic is left out.")
			}
		case after == 1 && before > 1:
		case before == 1 && after > 1 && d != trace.Other:
			f, err := p.newFlow(s, d)
			if err != nil {
				return nil, err
			}
			flows = append(flows, f)
		case seen:
			flows = append(flows, p.scaleFlows(s, cost)...)
		case after != before && d != trace.Other:
			p.cautionf("The capture shows no %s traffic, so none is projected.", d)
		}
	}
	return flows, nil
}

// scaleFlows scales a dimension's measured transfers: those made for each
// microbatch, and those made once a step.
func (p *projector) scaleFlows(s setup, cost profiletime.Cost) []flow {
	d := cost.Dimension
	transfer := (cost.Total - cost.Wait.Value).Seconds()
	if transfer <= 0 {
		return nil
	}
	hidden := max(0, 1-min(cost.ExposedTransfer, cost.Blocking).Seconds()/transfer)
	changed := p.wiring(s, d)
	classes := p.classes[d]
	fit := fitWire(classes, changed.before.Latency.Seconds())
	// Only a trace that was faster than one network card shows that they are shared. Otherwise that widens the range.
	if changed.before.Devices == 0 && fit.perByte > 0 && 1/fit.perByte > changed.before.Bandwidth {
		changed.speed, changed.shared = changed.speed*changed.shared, 1
	}

	var measured float64
	var projected [2]float64 // once a step, and for each microbatch
	for _, c := range classes {
		measured += c.weight
		next, count, each := p.reshape(c, s)
		ratio := count / changed.speed
		if c.bytes > 0 && fit.time(c) > 0 {
			ratio = count * fit.over(changed).time(next) / fit.time(c)
		} else if _, volume := c.shape(1); volume > 0 {
			// With no size recorded, take it that the bandwidth sets the time.
			_, nextVolume := next.shape(next.scale)
			ratio *= nextVolume / volume
		}
		if d == trace.PP && (c.kind == trace.Send || c.kind == trace.Recv) {
			ratio /= 2 // a stage sends and receives at the same time
		}
		if each {
			projected[1] += c.weight * ratio
		} else {
			projected[0] += c.weight * ratio
		}
	}
	if measured == 0 {
		return nil
	}
	if s != p.from && d != trace.Other && transfer > p.Step.Total.Seconds()/200 {
		p.describeFlow(cost, fit, changed, hidden)
	}
	flows := make([]flow, 2)
	for i := range flows {
		t := transfer * projected[i] / measured
		flows[i] = flow{
			dimension: d, perMicrobatch: i == 1, time: estimate{t / changed.doubt / max(1, changed.shared), t, t * changed.doubt / min(1, changed.shared)},
			hidden:     exactly(hidden),
			leastCover: hidden * transfer * p.from.microbatches / p.Step.Computing.Seconds(),
		}
	}
	return flows
}

func (p *projector) describeFlow(cost profiletime.Cost, fit wire, changed wiring, hidden float64) {
	d, how := cost.Dimension, "take their measured time, as no sizes were recorded"
	if fit.perByte > 0 {
		how = fmt.Sprintf("fit %s and %s µs a hop", text.Metric(1/fit.perByte, "B/s"), text.Number(fit.latency*1e6))
	}
	if changed.speed != 1 {
		how += fmt.Sprintf("; the link that they then use is %s times as fast", text.Number(changed.speed))
	}
	p.assumef("Measured %s transfers %s. The %s of them that computing hides carries over, as far as there is computing to hide under.",
		d, how, text.Percent(hidden))
	if !cost.Wait.Known || cost.WaitIsLowerBound {
		p.cautionf("Waiting cannot be told from transfer in some %s communication, so a change of link or size counts for too much.", d)
	}
}

// reshape returns what a class of transfers becomes in a setup, how many there
// then are for each one measured, and whether they come with every microbatch.
func (p *projector) reshape(c class, s setup) (next class, count float64, perMicrobatch bool) {
	from := p.from
	before, _ := from.ranksAlong(c.dimension)
	after, _ := s.ranksAlong(c.dimension)
	next, count, perMicrobatch = c, s.launches()/from.launches(), true
	next.members = max(min(2, c.members), c.members*float64(after)/float64(before))
	next.scale = s.tokens() / from.tokens()
	switch c.dimension {
	case trace.TP: // the whole activation, whatever its shards
		next.scale *= float64(s.TP) / float64(from.TP)
	case trace.CP:
		if c.kind.PointToPoint() && before > 1 { // once round the ring
			count *= float64(after-1) / float64(before-1)
		} else if c.kind != trace.AllToAll {
			next.scale *= float64(s.CP) / float64(from.CP)
		}
	case trace.EP:
	case trace.PP:
		if count = s.microbatches / from.microbatches; c.kind.PointToPoint() && before > 1 {
			// The stages at the ends have one neighbour, and the others two.
			count *= (1 - 1/float64(after)) / (1 - 1/float64(before))
			break
		}
		// Only the two ends reduce a tied embedding.
		next.members, next.scale, count, perMicrobatch = c.members, float64(from.TP)/float64(s.TP), float64(from.PP)/float64(s.PP), false
	case trace.DP:
		next.scale = float64(from.TP) / float64(s.TP)
		count, perMicrobatch = float64(from.PP)/float64(s.PP)*s.exchanges()/from.exchanges(), s.zero >= 2
	default:
		next.scale, count, perMicrobatch = 1, 1, false
	}
	next.bytes = c.bytes * next.scale
	return next, count, perMicrobatch
}

// slowerThanSheet returns the time of the measured transfers over that by the measured device's links, or 0.
func (p *projector) slowerThanSheet() float64 {
	var measured, sheet float64
	for _, d := range trace.Dimensions() {
		_, axes := p.from.ranksAlong(d)
		link, _ := p.from.link(p.order, axes...)
		for _, c := range p.classes[d] {
			if hops, volume := c.shape(c.bytes); volume > 0 && link.Bandwidth > 0 && d != trace.Other {
				each := hops*link.Latency.Seconds() + volume/link.Effective(int(c.members)) + p.from.device.Fixed.Communication.Seconds()
				measured, sheet = measured+c.weight, sheet+each*c.weight/c.each
			}
		}
	}
	if sheet == 0 {
		return 0
	}
	return measured / sheet
}

// newFlow estimates the transfers of a dimension that the capture lacks, from
// the size of the model's tensors and the target's data sheet.
func (p *projector) newFlow(s setup, d trace.Dimension) (flow, error) {
	w, from := p.Work, p.from
	n, axes := s.ranksAlong(d)
	link, linked := s.link(p.order, axes...)
	layers := float64(p.layers()) * s.launches()
	shard := s.tokens() / from.tokens()
	f := flow{dimension: d, perMicrobatch: true}
	kind := trace.AllReduce
	var count, bytes float64
	switch d {
	case trace.TP: // two all-reduces in each layer, each way
		count, bytes, f.hidden = 4*layers, w.ActivationBytes*shard*float64(s.TP), estimate{0.5, 0, 0}
	case trace.CP: // keys and values go round the ring, and back with their gradients
		kind, count, bytes, f.hidden = trace.Send, 3*layers*float64(n-1), w.KeyValueBytes*shard, estimate{1, 0.75, 0}
	case trace.PP:
		kind, count, bytes = trace.Send, 2*s.microbatches*(1-1/float64(n)), w.ActivationBytes*shard
		if linked {
			link.Bandwidth *= s.hopSpeed(p.order) / link.Effective(2)
		}
	default:
		count, bytes = s.exchanges()/2, w.WeightBytes*float64(from.TP*from.PP)/float64(s.TP*s.PP)
		f.perMicrobatch, f.hidden = s.zero >= 2, estimate{1, 0.5, 0}
	}
	if count*bytes == 0 {
		return f, fmt.Errorf("the capture has no %s traffic, and no shapes of a transformer's training step to estimate it from; record a run that has %s above 1", d, d)
	}
	link.Bandwidth *= s.network
	each, ok := link.Time(kind, n, bytes)
	if !ok || !linked {
		return f, fmt.Errorf("the capture has no %s traffic, and the profile of %s lacks the link for it; give its links in a device file", d, s.device.Name)
	}
	if link.Name == model.AssumedNetwork {
		p.cautionAssumed(s, link)
	}
	t := count * (each + s.device.Fixed.Communication).Seconds()
	f.time = estimate{t / unmeasuredLink / s.cards(d, link), t, 2 * t}
	if slower := p.slowerThanSheet(); slower > thresholds.slowLinks {
		t, f.time[expected], f.time[high] = t*slower, t*slower, 2*t*slower
		p.cautionf("The measured transfers take %s times as long as the data sheet allows, and new ones are taken to as well.", text.Number(slower))
	}
	p.cautionf("The capture has no %s traffic. It is estimated from tensor sizes and the data sheet: %s a step, of which %s is taken to be hidden.",
		d, exactly(t).toRange(), text.Percent(f.hidden[expected]))
	return f, nil
}
