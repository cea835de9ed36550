// Package idle says why a device had nothing to run.
//
// A Judge divides each gap among causes. It asks whether the launch was late,
// and if so what the host was inside; then whether device work is missing from
// the capture. Whether a gap was a wait for another rank takes all ranks to
// tell, so package replay finds that, and WithWaits hands it back.
package idle

import "time"

// Cause is why a device stood idle.
type Cause uint8

// The causes. Those up to HostCode are the rank's own host's doing.
const (
	Input        Cause = iota // the host is in the data loader
	Allocator                 // it asks the driver for memory, or gives some back
	StartUp                   // it loads libraries, compiles or tunes
	Collection                // Python collects garbage
	Sync                      // a synchronisation let the queue run dry
	BetweenSteps              // a pause between steps, in nothing that was marked
	Launching                 // it cannot launch small kernels as fast as they run
	HostCode                  // a long stretch of its own work

	HostCollective // it is in a collective that runs no kernel
	OtherRank      // the gap ends when another rank arrives
	OtherStage     // or when one of another stage of the pipeline does
	BetweenKernels // the next kernel was queued, and took a moment to start
	Missing        // work ran that the capture does not show
	Unexplained

	Causes // their number
)

// OwnHost reports whether the rank's own host is to blame.
func (c Cause) OwnHost() bool { return c <= HostCode }

// Times holds a time for each cause.
type Times [Causes]time.Duration

// thresholds tell one cause from another.
var thresholds = struct {
	// launchLatency is how long a launch takes to reach an idle device.
	launchLatency time.Duration
	// kernelGap is more than a device needs to go from one queued kernel to the next.
	kernelGap time.Duration
	// longGap is far more than a launch takes. A host that is later than this was
	// doing something else, and a device that idles this long with work in hand
	// waits for something that the capture does not show.
	longGap time.Duration
	// pause is the shortest gap that counts as a pause between steps, or as a host
	// that is blocked on nothing. It is also the most that refilling a queue takes.
	pause time.Duration
	// staging is how many times its own duration a copy of pageable memory can block the host.
	staging time.Duration
	// firstUse is the shortest wait in an operator or the allocator, before a kernel's
	// first launch, that is taken for start-up. In a launch call, any pause is.
	firstUse time.Duration
	// promptSpread is how much the delays of launches on an idle device differ,
	// and promptLaunches how many must agree to show an offset between clocks.
	promptSpread   time.Duration
	promptLaunches int
}{
	launchLatency:  10 * time.Microsecond,
	kernelGap:      30 * time.Microsecond,
	longGap:        500 * time.Microsecond,
	pause:          time.Millisecond,
	staging:        10,
	firstUse:       20 * time.Millisecond,
	promptSpread:   30 * time.Microsecond,
	promptLaunches: 3,
}

// HostCauses lists the causes in which the host's spans explain a gap.
func HostCauses() []Cause {
	return []Cause{Input, Allocator, StartUp, Collection, Sync, BetweenSteps, Launching, HostCode, HostCollective}
}
