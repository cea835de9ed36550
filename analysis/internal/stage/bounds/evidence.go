package bounds

import (
	"strings"
	"sync"
	"time"

	"github.com/rankbook/rankbook/analysis/device"
	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/roofline"
)

var knownParts = sync.OnceValue(device.All)

var fastestMemory = sync.OnceValue(func() (fastest float64) {
	for _, p := range knownParts() {
		fastest = max(fastest, p.Bandwidth)
	}
	return fastest
})

// boundByWork returns the bound that the work shows, or Unknown. A device
// without peaks is given none: the verdict stands only if it would be the same
// on every known part, as it is for an addition or a very large product. A TPU,
// whose ratios are far from the others', counts only for compiled work: it runs no other.
func boundByWork(w roofline.Work, p *device.Profile, compiled bool) roofline.Bound {
	if p.Known() {
		t, _ := w.On(p)
		return t.Bound()
	}
	bound := roofline.Unknown
	for _, part := range knownParts() {
		if t, ok := w.On(part); ok && (compiled || part.Vendor != "Google") {
			if bound != roofline.Unknown && bound != t.Bound() {
				return roofline.Unknown
			}
			bound = t.Bound()
		}
	}
	return bound
}

// cubeMargin is the share of the busiest pipe's time at which the matrix pipe
// counts as the limit. Loads are issued ahead and wait for buffers, so a product
// near its peak still shows its load pipe as the busier, at 0.86 against 0.78.
const cubeMargin = 0.85

// boundByCounters returns the bound that an Ascend kernel's busiest pipe shows, or Unknown.
func boundByCounters(p *capture.Pipes) roofline.Bound {
	moving := max(p.CubeLoad, p.CubeMove, p.CubeStore, p.VectorLoad, p.VectorStore)
	vector := max(p.VectorMath, p.VectorScalar, p.CubeScalar)
	switch busiest := max(moving, vector, p.CubeMatrix); {
	case busiest <= 0:
		return roofline.Unknown
	case p.CubeMatrix >= p.VectorMath && p.CubeMatrix >= time.Duration(cubeMargin*float64(busiest)):
		return roofline.MMA
	case moving >= vector:
		return roofline.Memory
	}
	return roofline.GP
}

// core is the kind of Ascend core that ran a kernel.
type core uint8

const (
	anyCore core = iota
	cubeCore
	vectorCore
	hostCore // the on-chip CPU or the random-number engine, which no roofline describes
)

func coreOf(name string) core {
	switch {
	case name == "":
		return anyCore
	case name == "AI_CORE" || name == "MIX_AIC":
		return cubeCore
	case name == "AI_VECTOR_CORE" || name == "MIX_AIV":
		return vectorCore
	case name == "AI_CPU" || strings.HasPrefix(name, "DSA"):
		return hostCore
	}
	return anyCore
}

// onCore corrects or supplies a guess from the kind of core.
func (g guess) onCore(c core) guess {
	switch {
	case c == hostCore:
		g.bound = roofline.GP
	case c == cubeCore && g.bound == roofline.Unknown:
		g.bound = roofline.MMA
	case c == vectorCore && (g.bound == roofline.Unknown || g.bound == roofline.MMA):
		g.bound = roofline.Memory
	}
	return g
}
