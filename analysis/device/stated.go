package device

import (
	"fmt"
	"math"

	"github.com/rankbook/rankbook/analysis/trace"
	"github.com/rankbook/rankbook/internal/text"
)

const (
	// statedSlack covers rounding and units. A greater difference means that the
	// capture counts something else, such as one core of a chip that has two.
	statedSlack = 0.1
	// vectorShare stands in for a vector peak that no one states. On known TPUs it is between 1/30 and 1/130 of the matrix peak.
	vectorShare = 1.0 / 64
)

// detectStated takes the peaks that a capture states, as those of TPUs do. They
// refine a known part's, and are enough for the roofline of any other.
func detectStated(props Properties) (*Profile, string) {
	flops, bandwidth := props.PeakFlops, props.PeakBandwidth
	props.PeakFlops, props.PeakBandwidth = 0, 0
	p, note := Detect(props)
	stated := fmt.Sprintf("%s and %s", text.Metric(flops, "FLOP/s"), text.Metric(bandwidth, "B/s"))
	switch {
	case !p.Known():
		p.Vector[trace.FP32], p.Unverified = flops*vectorShare, []string{"vector_tflops"}
		note = fmt.Sprintf("The device %q is not a known part, so it has only the peaks that the capture states, %s.", p.Name, stated)
	case math.Abs(flops/p.Matrix[trace.BF16]-1) > statedSlack || math.Abs(bandwidth/p.Bandwidth-1) > statedSlack:
		return p, fmt.Sprintf("The capture states %s, which are not the peaks of a whole %s; those are used, and a device file can give others.", stated, p.Name)
	}
	p.Matrix[trace.BF16], p.Bandwidth = flops, bandwidth
	return p, note
}
