package diagnosis

import (
	"math"
	"time"
)

// thresholds decide what is worth a finding. Shares are of the step time.
var thresholds = struct {
	// straggler and shared are what a finding must save: one that blames some ranks,
	// and one about a loss that all share. Runs of one job differ by about as much.
	straggler, shared float64
	// roughStraggler takes the place of straggler where much of the waiting is for unseen ranks.
	roughStraggler float64
	// large is the share from which a line outside computing has a finding, whatever
	// can be saved. It is a little under a tenth, so that rounding never hides one.
	large float64
	// largeComputing is the same for computing, most of which is the job's purpose.
	largeComputing float64
	// slowdown is the straggler slowdown that must be explained.
	slowdown float64
	// jitter is how much the times of healthy devices vary, as a standard deviation.
	jitter float64
	// lateHost is how many times its peers' stalls a rank's must be, and lateHostOnce
	// the same in a single step: hosts vary far more than devices do.
	lateHost, lateHostOnce float64
	// slowLink is how many times as long a group's transfers must take as the same ones elsewhere.
	slowLink float64
	// farBelowPeak and nearPeak are shares of a link's peak: one that no sound link
	// explains for a large message, and one at which only a faster link helps.
	farBelowPeak, nearPeak float64
	// latency is more than a small message takes on any sound link.
	latency time.Duration
	// muchIdle is the share from which faster kernels may only make a device wait longer.
	muchIdle float64
	// goodFit is the most by which a replay may miss the measured step without a caveat.
	goodFit float64
}{
	straggler: 0.02, shared: 0.03, roughStraggler: 0.05, large: 0.095, largeComputing: 0.25, slowdown: 1.095, jitter: 0.02,
	lateHost: 1.5, lateHostOnce: 2, slowLink: 1.2, farBelowPeak: 0.15, nearPeak: 0.5, latency: 200 * time.Microsecond,
	muchIdle: 0.2, goodFit: 0.05,
}

// largestByChance is about how many standard deviations the largest of n draws may reach.
func largestByChance(n int) float64 { return math.Sqrt(2 * math.Log(float64(max(n, 1)))) }
