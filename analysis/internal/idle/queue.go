package idle

import (
	"time"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/internal/stats"
	"github.com/rankbook/rankbook/internal/scratch"
)

// Queue says how far a host runs ahead of its device.
type Queue struct {
	// MedianDelay and LongestDelay are times from a launch to the start of its event.
	MedianDelay, LongestDelay time.Duration
	// MeanDepth and Deepest count the events launched and not yet started, as each launch finds them.
	MeanDepth float64
	Deepest   int
}

var spare scratch.Pool[time.Duration]

// measureQueue covers the whole capture. It is zero without launches.
func measureQueue(j *Judge) (q Queue) {
	if !j.Launches {
		return q
	}
	e := &j.rank.Events
	delays := spare.Get(e.Len())
	defer spare.Put(delays)
	for i, flags := range e.Flags {
		if flags&capture.Launched != 0 {
			delay := max(0, e.Start[i]-e.Launch[i]-j.Offset)
			delays, q.LongestDelay = append(delays, delay), max(q.LongestDelay, delay)
		}
	}
	q.MedianDelay = stats.MedianInPlace(delays)
	launches := delays[:0]
	for i, flags := range e.Flags {
		if flags&capture.Launched != 0 {
			launches = append(launches, e.Launch[i]+j.Offset)
		}
	}
	stats.SortNearly(launches, func(t time.Duration) time.Duration { return t })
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
