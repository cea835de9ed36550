package device

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/rankbook/rankbook/analysis/trace"
	"github.com/rankbook/rankbook/internal/text"
)

// Properties is what a capture says of its accelerator. Zero values were not recorded.
type Properties struct {
	Name         string
	MemoryBytes  int64
	Units        int // multiprocessors, compute units or cube cores
	Major, Minor int // compute capability
	WarpSize     int
	ClockMHz     float64
	// PeakFlops, for 16-bit matrix products, and PeakBandwidth, in bytes, are the rates a second that the capture states.
	PeakFlops, PeakBandwidth float64
}

// signature is how a built-in part shows in a trace.
type signature struct {
	names      []string
	units      int
	capability string
	mhz        int
}

// standIns are what drivers call a part that they have no name for, folded.
var standIns = []string{"", "graphicsdevice", "radeongraphics"}

// Detect recognises a device. The note is a sentence on anything that had to
// be assumed. For a part that is not recognised, the profile has no peaks and
// the note is a clause that says why.
func Detect(props Properties) (profile *Profile, note string) {
	props.Name = text.Truncate(text.Clean(strings.TrimSpace(props.Name)), 80)
	name := fold(props.Name)
	if props.PeakFlops > 0 && props.PeakBandwidth > 0 {
		return detectStated(props)
	}
	if strings.HasPrefix(name, "ascend") {
		return detectAscend(props)
	}
	unnamed := slices.Contains(standIns, name)
	var named, fitting []*Profile
	for _, p := range catalogue() {
		called := slices.ContainsFunc(p.signature.names, func(n string) bool { return fold(n) == name })
		if called {
			named = append(named, p)
		}
		if (called || unnamed && p.looksLike(props)) && p.sizeFits(props) {
			fitting = append(fitting, p)
		}
	}
	switch {
	case len(fitting) == 0 && len(named) > 0:
		return Unrecognised(props.Name), fmt.Sprintf("%q has %s, so it is not a whole %s", props.Name, props.size(), named[0].Name)
	case len(fitting) == 0 && name == "" && props.Units == 0:
		return Unrecognised(""), "the capture does not name the device"
	case len(fitting) == 0 && unnamed:
		return Unrecognised(props.Name), fmt.Sprintf("the device has no name of its own, and no known part has %s", props.size())
	case len(fitting) == 0:
		return Unrecognised(props.Name), fmt.Sprintf("the device %q is not a known part", props.Name)
	}
	if exact := slices.DeleteFunc(slices.Clone(fitting), func(p *Profile) bool { return p.signature.units != props.Units }); len(exact) > 0 {
		fitting = exact
	}
	p := fitting[0]
	if unnamed {
		note = fmt.Sprintf("The capture does not name the part; with %s it is taken to be %s.", props.size(), p.Name)
	} else if len(fitting) > 1 {
		note = fmt.Sprintf("The device %q is taken to be %s.", props.Name, p.Name)
	}
	if len(fitting) > 1 {
		var twins []string
		for _, twin := range fitting[1:] {
			twins = append(twins, twin.Name)
		}
		note += fmt.Sprintf(" It could also be %s; --device chooses.", strings.Join(twins, " or "))
	}
	return p.Clone(), note
}

func (props Properties) size() string {
	var parts []string
	if props.Units > 0 {
		parts = append(parts, text.Plural(props.Units, "compute unit"))
	}
	if props.MemoryBytes > 0 {
		parts = append(parts, text.Bytes(float64(props.MemoryBytes)))
	}
	if len(parts) == 0 {
		return "no recorded size"
	}
	return strings.Join(parts, " and ")
}

// looksLike compares all but the name. Capability 9.0 is both an NVIDIA and an AMD generation.
func (p *Profile) looksLike(props Properties) bool {
	amd := p.Vendor == "AMD"
	return props.MemoryBytes > 0 && props.Units == p.signature.units &&
		fmt.Sprintf("%d.%d", props.Major, props.Minor) == p.signature.capability &&
		(props.WarpSize == 0 || amd == (props.WarpSize == 64))
}

// sizeFits tells twins apart by memory, and a whole part from a partition of
// it. A trace shows a little less memory than the nominal size.
func (p *Profile) sizeFits(props Properties) bool {
	memory := float64(props.MemoryBytes) / p.MemoryBytes
	return (props.MemoryBytes == 0 || memory > 0.88 && memory < 1.06) &&
		(props.Units == 0 || float64(props.Units) > 0.9*float64(p.signature.units))
}

// cubeFlopsPerCycle is one Ascend cube core's rate in fp16 and bf16.
const cubeFlopsPerCycle = 8192

// detectAscend goes by cube cores and clock, since a capture names at most the family.
func detectAscend(props Properties) (*Profile, string) {
	family := fold(props.Name)
	if p, err := find(catalogue(), props.Name); err == nil && props.ClockMHz == 0 {
		return p.Clone(), ""
	}
	if family != "ascend" && !strings.HasPrefix(family, "ascend910b") && !strings.HasPrefix(family, "ascend91093") && family != "ascend910" {
		return Unrecognised(props.Name), fmt.Sprintf("the device %q is not a known part", props.Name)
	}
	mhz := int(math.Round(props.ClockMHz/25)) * 25
	var best *Profile
	twins := 0
	for _, p := range catalogue() {
		if p.signature.mhz == 0 || p.signature.units != props.Units {
			continue
		}
		twins++
		// Of two parts equally near, take the later and slower: parts run above their listed clock.
		if best == nil || math.Abs(float64(p.signature.mhz-mhz)) <= math.Abs(float64(best.signature.mhz-mhz)) {
			best = p
		}
	}
	switch {
	case props.Units == 0:
		return Unrecognised(props.Name), "the capture does not show the chip's cube cores and clock (profiler Level1 records them)"
	case best == nil:
		return Unrecognised(props.Name), fmt.Sprintf("no known Ascend part has %s", text.Plural(props.Units, "cube core"))
	case mhz <= 0 && twins > 1:
		return Unrecognised(props.Name), fmt.Sprintf("several Ascend parts have %d cube cores, and the capture does not show the clock", props.Units)
	case mhz <= 0:
		return best.Clone(), fmt.Sprintf("With %d cube cores and no recorded clock, the device is taken to be %s.", props.Units, best.Name)
	}
	p := best.Clone()
	note := fmt.Sprintf("With %d cube cores at %d MHz the device is taken to be %s", props.Units, mhz, p.Name)
	if mhz == p.signature.mhz {
		return p, note + "."
	}
	peak := float64(props.Units) * float64(mhz) * 1e6 * cubeFlopsPerCycle
	p.Name, p.Aliases = fmt.Sprintf("%s at %d MHz", p.Name, mhz), append(p.Aliases, p.Name)
	p.Matrix[trace.BF16], p.Matrix[trace.FP16], p.Matrix[trace.TF32] = peak, peak, peak/2
	p.Derived = append(p.Derived, "matrix_tflops.bf16", "matrix_tflops.fp16")
	return p, fmt.Sprintf("%s, with its 16-bit matrix peak worked out from that clock (%s).", note, text.Metric(peak, "FLOP/s"))
}
