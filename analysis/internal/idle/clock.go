package idle

import (
	"slices"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/internal/timeline"
)

// clockOffset returns how far the device's clock is ahead of the host's.
//
// An idle device starts a kernel microseconds after its launch, and no kernel
// starts sooner. So where kernels that end gaps share the least delay of all,
// what is over those microseconds lies between the clocks. A device that always
// has a queue shows no such floor, unless its kernels precede their launches.
func clockOffset(r *timeline.Rank) time.Duration {
	e, n := &r.Events, thresholds.promptLaunches
	least := make([]time.Duration, 0, n+1) // a few, so that one mistimed launch decides nothing
	for i, flags := range e.Flags {
		if delay := e.Start[i] - e.Launch[i]; flags&capture.Launched != 0 && (len(least) < n || delay < least[n-1]) {
			at, _ := slices.BinarySearch(least, delay)
			least = slices.Insert(least, at, delay)
			least = least[:min(n, len(least))]
		}
	}
	if len(least) < n {
		return 0
	}
	floor := least[n-1]
	if floor >= 0 && floor <= 2*thresholds.promptSpread {
		return 0
	}
	prompt := 0
	for g := range r.Gaps {
		if i := g.After; i != capture.None && e.Flags[i]&capture.Launched != 0 && g.End-g.Start >= thresholds.kernelGap &&
			(e.Start[i]-e.Launch[i]-floor).Abs() <= thresholds.promptSpread {
			prompt++
		}
	}
	// The first event of a capture ends a gap that is not recorded.
	if e.Flags[0]&capture.Launched != 0 && (e.Start[0]-e.Launch[0]-floor).Abs() <= thresholds.promptSpread {
		prompt++
	}
	if floor > 0 && prompt < n {
		return 0
	}
	return floor - thresholds.launchLatency/2
}
