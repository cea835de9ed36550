package model

import (
	"fmt"
	"math"

	"github.com/rankbook/rankbook/analysis/device"
	"github.com/rankbook/rankbook/analysis/plan"
	"github.com/rankbook/rankbook/analysis/trace"
)

// Device estimates layouts on one type of device. It remembers what it has worked out, so each goroutine needs its own.
type Device struct {
	*Estimator
	Profile *device.Profile
	compute trace.DType
	// unknown names an operator that no estimator could time.
	unknown string

	blocks  map[blockKey]*blocks
	shapes  map[shapeKey]*shape
	updates map[float64]float64
}

// On returns the estimator for one type of device.
func (e *Estimator) On(profile *device.Profile) (*Device, error) {
	d := &Device{
		Estimator: e, Profile: WithNetwork(profile, nil), compute: e.bytes.compute,
		blocks: map[blockKey]*blocks{}, shapes: map[shapeKey]*shape{}, updates: map[float64]float64{},
	}
	if _, ok := profile.MatrixPeak(d.compute); !ok && d.compute == trace.BF16 {
		d.compute = trace.FP16
	}
	if _, ok := profile.MatrixPeak(d.compute); !ok || !profile.Known() {
		return nil, fmt.Errorf("%s has no %s matrix rate; choose another device, or give it one in a device file", profile.Name, e.bytes.compute)
	}
	if profile.MemoryBytes <= 0 {
		return nil, fmt.Errorf("the memory of %s is not known; give memory_gib in a device file", profile.Name)
	}
	return d, nil
}

// Err reports whether an estimate so far has lacked the time of an operator.
func (d *Device) Err() error {
	if d.unknown == "" {
		return nil
	}
	return fmt.Errorf("%s cannot be timed on %s at these sizes; check the sequence length and the microbatch, the device's rates, and any estimator registered for it", d.unknown, d.Profile.Name)
}

// Peak returns the device's peak flops a second in the type that the model computes in.
func (d *Device) Peak() float64 {
	peak, _ := d.Profile.MatrixPeak(d.compute)
	return peak
}

// The factors on a step's time. See timePriors.
const (
	matrixFactor = iota
	attentionFactor
	vectorFactor
	nodeFactor
	networkFactor
	crowding
	lockstep
	launchTime
	callTime
	stepTime
	hopFactor
	reduceExposed
	gatherFactor
	contextExposed
	jitter
	timeNoise
)

// timePriors gives each factor's usual value, and how far frameworks and clusters stray from it.
func timePriors() []prior {
	return []prior{
		// The profile's attainable rates are those of large products.
		matrixFactor: around(1, 0.15),
		// Flash kernels reach some 35% to 70% of the peak, by their generation and the head size.
		attentionFactor: around(1.4, 0.4),
		// Fused kernels move fewer bytes than the operators listed, and eager ones more.
		vectorFactor: around(1, 0.45),
		nodeFactor:   around(1, 0.45),
		// A shared fabric is seldom as good as its network cards, and gets worse as a group spans more switches.
		networkFactor: around(1.4, 0.6),
		crowding:      around(0.15, 0.9),
		// Ranks that meet in every layer wait for the slowest of them: the share of computing that this adds.
		lockstep: around(0.03, 0.7),
		// The host's seconds for each operator listed, which stands for several of a real framework, and for each collective.
		launchTime: around(40e-6, 0.7),
		callTime:   around(150e-6, 0.8),
		// Seconds a step for loading data, clipping gradients and logging.
		stepTime: around(0.01, 1),
		// Stages wait for each other at every exchange, which costs more than the transfer.
		hopFactor: around(1.5, 0.8),
		// The share of gradient reduction that is not overlapped even where there is computing to cover it.
		reduceExposed: shareAround(0.5, 0.7),
		// Gathering sharded weights, over its time on the links: some frameworks overlap it, and some go tensor by tensor.
		gatherFactor:   around(1, 0.9),
		contextExposed: shareAround(0.3, 0.6),
		// Every step waits for its slowest rank: the share lost for each doubling of the devices.
		jitter: around(0.005, 0.9),
		// What no term explains, as a share of the step.
		timeNoise: around(0.04, 0.6),
	}
}

// timeTerms is a layout's step before any factor is applied.
type timeTerms struct {
	shape                *shape
	microbatches, chunks float64
	layers, doublings    float64
	// layer, blocking and ring are one layer's computing and transfers for one microbatch, both ways.
	layer, embedding, output cost
	blocking, ring           transfer
	// streamed is what sharding moves for each microbatch, on the fullest stage.
	streamed, hop transfer
	// These come once a step.
	reduce, gather, tied transfer
	update               float64
}

func (d *Device) timeTerms(l *plan.Layout) timeTerms {
	b, s, again := d.blocksOf(l), d.shapeOf(l), Recomputed(l.Recompute)
	t := timeTerms{
		shape: s, microbatches: float64(l.Microbatches()), chunks: float64(l.VirtualStages),
		layers: float64(d.Model.Layers), doublings: math.Log2(float64(l.Devices)),
		layer: b.backward.plus(1+again, b.forward), embedding: b.embedding, output: b.output,
		blocking: b.tensor.plus(b.expert).times(2 + again),
		// Keys and values go round once forward, and backward again with their gradients.
		ring: b.context.times(3 + again),
	}
	if l.SequenceParallel {
		// Each all-reduce becomes two calls, and the weights' gradients need the input gathered once more.
		t.blocking = t.blocking.plus(b.tensor.times(0.5))
		t.blocking.calls += b.tensor.calls * (2.5 + again)
	}
	_, between := tokensOf(l)
	t.hop = d.send(l.Devices/l.PP, l.PP, between*float64(d.Model.Hidden)*d.bytes.activation).times(2 * t.chunks)

	common, experts := s.most.common+s.most.embedding, s.most.experts/float64(l.EP)
	replicas := l.DP * l.CP
	// scatter moves one byte of each parameter. An all-gather takes as long, and an all-reduce is both.
	scatter := func(bytes float64) transfer {
		return d.collective(trace.ReduceScatter, l.TP, replicas, common*bytes).plus(d.collective(trace.ReduceScatter, l.TP*l.EP, replicas/l.EP, experts*bytes))
	}
	gradients, weights := scatter(d.bytes.gradient), scatter(d.bytes.weight)
	switch l.ZeRO {
	case 0:
		t.reduce = gradients.times(2)
	case 1:
		t.reduce, t.gather = gradients, weights
	case 2:
		t.streamed, t.gather = gradients, weights
	default:
		t.streamed = gradients.plus(weights.times(2))
	}
	if l.ZeRO > 0 {
		common, experts = common/float64(replicas), experts*float64(l.EP)/float64(replicas)
	}
	t.update = d.update(common + experts)
	if d.Model.Tied && l.PP > 1 {
		t.tied = d.send(l.Devices/l.PP, l.PP, s.layer.embedding*d.bytes.gradient)
	}
	return t
}

// update times Adam on so many parameters.
func (d *Device) update(parameters float64) float64 {
	t, ok := d.updates[parameters]
	if !ok {
		p, list := passes{Device: d}, trace.Arg{List: [][]int64{{int64(max(1, parameters))}}}
		p.run(&p.forward, "aten::_fused_adamw_", list, list, list, list)
		t = p.forward.vector + p.forward.matrix
		d.updates[parameters] = t
	}
	return t
}

// slower is the larger of two times, and a little more where they are close, since each varies.
func slower(a, b float64) float64 {
	a, b = a*a*a*a, b*b*b*b
	return math.Sqrt(math.Sqrt(math.Sqrt(a*a + b*b)))
}

func (t *timeTerms) seconds(f []float64) float64 {
	compute := func(c cost) float64 {
		return c.matrix*f[matrixFactor] + c.attention*f[attentionFactor] + c.vector*f[vectorFactor]
	}
	move := func(x transfer) float64 {
		return x.node*f[nodeFactor] + x.network*f[networkFactor] + x.crowded*f[crowding]
	}

	computing := compute(t.layer)
	if t.blocking.calls > 0 {
		computing *= 1 + f[lockstep]
	}
	layer := computing + move(t.blocking) + Exposed(move(t.ring), 1-f[contextExposed], t.layer.attention*f[attentionFactor])
	// A layer whose kernels are shorter than their launches takes as long as the host does.
	layer = slower(layer, t.layer.launches*f[launchTime]+(t.blocking.calls+t.ring.calls)*f[callTime])
	embedding, output := compute(t.embedding), compute(t.output)
	hop := move(t.hop)*f[hopFactor] + t.hop.calls*f[callTime]

	var heaviest float64
	for _, s := range t.shape.stages {
		time := s.layers * layer
		if s.first {
			time += embedding
		}
		if s.last {
			time += output
		}
		heaviest = max(heaviest, time)
	}
	// Sharded weights are fetched a layer ahead, so most of that traffic runs under computing.
	const prefetched = 0.9
	each := hop + Exposed(move(t.streamed), prefetched, prefetched*heaviest)
	// Gradients are final, and can be reduced, only in the last microbatch's backward pass.
	const backward = 2.0 / 3
	step := Step{
		Microbatches: t.microbatches, Chunks: t.chunks,
		Heaviest: heaviest + each, AllStages: t.layers*layer + embedding + output + t.shape.pp*each,
		Once: Exposed(move(t.reduce), 1-f[reduceExposed], backward*heaviest) + move(t.gather)*f[gatherFactor] +
			move(t.tied) + t.update*f[vectorFactor] + f[stepTime],
	}
	return step.Time() * (1 + f[jitter]*t.doublings)
}
