package synth

import "math"

// A device is the generator's own model of an accelerator and its links. Rates
// are per nanosecond, so the figures read as GFLOP/s and GB/s.
type device struct {
	name         string
	ascend       bool
	memory       int64
	cores, major int
	matrix       float64 // dense bf16 peak
	bandwidth    float64
	link, net    float64 // one direction, within a node and between nodes
}

var devices = map[string]device{
	"H100": {name: "NVIDIA H100 80GB HBM3", memory: 85018279936, cores: 132, major: 9, matrix: 989.4e3, bandwidth: 3350, link: 450, net: 50},
	"H200": {name: "NVIDIA H200", memory: 150109880320, cores: 132, major: 9, matrix: 989.4e3, bandwidth: 4800, link: 450, net: 50},
	"A100": {name: "NVIDIA A100-SXM4-80GB", memory: 84990623744, cores: 108, major: 8, matrix: 312e3, bandwidth: 2039, link: 300, net: 25},
	"910B": {name: "Ascend910B2", ascend: true, memory: 64 << 30, cores: 24, matrix: 353.9e3, bandwidth: 1759, link: 196, net: 25},
}

// The shares of the peak rates that large, well-shaped work reaches.
const (
	matmulEfficiency    = 0.74
	attentionEfficiency = 0.52
	memoryEfficiency    = 0.82
	linkEfficiency      = 0.78
	netEfficiency       = 0.88
)

// Fixed costs, in nanoseconds.
const (
	matrixOverhead = 6000  // to fill and drain the matrix units
	vectorOverhead = 2000  // the shortest kernel
	kernelGap      = 1200  // between two kernels of a stream
	launchLatency  = 3000  // from the return of a launch to the earliest start
	hostUnit       = 2000  // to enter or leave one operator on the host
	loaderTime     = 250e3 // to fetch a batch that is ready
	stepPause      = 40e3  // between two steps on the host
)

const (
	pcieBandwidth = 48
	ascendMHz     = 1800
)

// matrixTime and memoryTime are how long a kernel keeps the matrix units and the memory busy.
func (d *device) matrixTime(o *op) float64 {
	if o.class == classAttention {
		return float64(o.flops) / (d.matrix * attentionEfficiency)
	}
	return float64(o.flops) / (d.matrix * matmulEfficiency)
}

func (d *device) memoryTime(o *op) float64 {
	return float64(o.bytes) / (d.bandwidth * memoryEfficiency)
}

// kernelTime is the duration of a kernel or copy with no noise and no fault.
func (d *device) kernelTime(o *op) float64 {
	switch {
	case o.class == classCopy:
		return vectorOverhead + float64(o.bytes)/pcieBandwidth
	case o.flops > 0:
		return matrixOverhead + max(d.matrixTime(o), d.memoryTime(o))
	}
	return vectorOverhead + d.memoryTime(o)
}

// transferTime is the duration of a collective or send once all n members have
// arrived. Every byte crosses the slowest link that the group spans.
func (d *device) transferTime(t *transfer, n int, leavesNode bool) float64 {
	setup, hop, rate := 6000.0, 1500.0, d.link*linkEfficiency
	if leavesNode {
		setup, hop, rate = 12000, 4000, d.net*netEfficiency
	}
	hops := math.Log2(float64(n))
	if t.kind == allReduce {
		hops *= 2
	} else if t.pointToPoint() {
		hops = 1
	}
	return setup + hops*hop + t.bytesMoved(n)/rate
}

// bytesMoved is what each of n members sends.
func (t *transfer) bytesMoved(n int) float64 {
	bytes, others := float64(t.bytesIn()), float64(n-1)/float64(n)
	switch t.kind {
	case allReduce:
		return 2 * others * bytes
	case allGather:
		return float64(n-1) * bytes
	case reduceScatter, allToAll:
		return others * bytes
	}
	return bytes
}

// What a random number is drawn for.
const (
	drawKernel uint64 = iota + 1
	drawHost
	drawStep
	drawTransfer
	drawExit
	drawStart
	drawClock
	drawBatch
)

// mix returns random bits that depend on its arguments alone. With no state to
// carry, any rank can be replayed by itself, and a job run again without a
// fault keeps the same noise.
func mix(seed, a, b uint64) uint64 {
	x := seed*0x9e3779b97f4a7c15 + a*0xd1b54a32d192ed03 + b*0x8cb92ba72f3d8dd7
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// uniform turns random bits into a number in [0, 1).
func uniform(bits uint64) float64 { return float64(bits>>11) / (1 << 53) }

// jitter turns random bits into a factor with mean 1 and the given standard
// deviation. It is a sum of four uniform numbers: bell-shaped, and bounded.
func jitter(bits uint64, deviation float64) float64 {
	sum := float64(bits&0xffff + bits>>16&0xffff + bits>>32&0xffff + bits>>48)
	return 1 + deviation*(sum/0xffff-2)*1.7320508075688772
}
