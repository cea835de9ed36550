package idle

import (
	"slices"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/internal/stats"
)

// Queue says how far a host runs ahead of its device.
type Queue struct {
	// MedianDelay and LongestDelay are times from a launch to the start of its event.
	MedianDelay, LongestDelay time.Duration
	// MeanDepth and Deepest count the events launched and not yet started, as each launch finds them.
	MeanDepth float64
	Deepest   int
}

// measureQueue covers the whole capture. It is zero without launches.
func measureQueue(j *Judge) (q Queue) {
	if !j.Launches {
		return q
	}
	e := &j.rank.Events
	launches, delays := make([]time.Duration, 0, e.Len()), make([]time.Duration, 0, e.Len())
	for i, flags := range e.Flags {
		if flags&capture.Launched != 0 {
			launches = append(launches, j.launch(i))
			delays = append(delays, max(0, e.Start[i]-j.launch(i)))
		}
	}
	slices.Sort(launches)
	q.MedianDelay, q.LongestDelay = stats.MedianInPlace(delays), slices.Max(delays)
	next, started, sum := 0, 0, 0
	for launched, at := range launches {
		for ; started < launched && e.Start[next] <= at; next++ {
			if e.Flags[next]&capture.Launched != 0 {
				started++
			}
		}
		sum, q.Deepest = sum+launched-started, max(q.Deepest, launched-started)
	}
	q.MeanDepth = float64(sum) / float64(len(launches))
	return q
}
