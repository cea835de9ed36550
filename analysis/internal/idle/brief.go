package idle

import (
	"iter"
	"slices"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/internal/timeline"
)

// gaps is a rank's free time with the brief gaps added up, since reports go through it again and again.
type gaps struct {
	brief         []time.Duration // by window
	acrossStreams time.Duration   // the part of all those in which the stream changes
	others        []timeline.Gap
	many          bool // too many to keep
}

// isBrief reports whether a gap is the moment between two queued kernels, as most gaps of a busy device are.
func (j *Judge) isBrief(g timeline.Gap) bool {
	return g.End-g.Start < thresholds.launchLatency && j.launched(g.After) && j.launch(g.After)+thresholds.launchLatency <= g.Start
}

func (j *Judge) changesStream(g timeline.Gap) bool {
	streams := j.rank.Events.Stream
	return g.Before != capture.None && g.After != capture.None && streams[g.Before] != streams[g.After]
}

func (j *Judge) sortGaps() *gaps {
	const few = 16 // times fewer than the events
	all := &gaps{brief: make([]time.Duration, len(j.rank.Windows))}
	for g := range j.rank.Gaps {
		switch {
		case j.isBrief(g):
			if all.brief[g.Window] += g.End - g.Start; j.changesStream(g) {
				all.acrossStreams += g.End - g.Start
			}
		case !all.many:
			if all.others = append(all.others, g); few*len(all.others) > j.rank.Events.Len() {
				all.others, all.many = nil, true
			}
		}
	}
	return all
}

// Brief returns a window's time in brief gaps, all of which is BetweenKernels.
func (j *Judge) Brief(window int) time.Duration { return j.gaps().brief[window] }

// NotBrief yields the rank's other gaps, in order.
func (j *Judge) NotBrief() iter.Seq[timeline.Gap] {
	if all := j.gaps(); !all.many {
		return slices.Values(all.others)
	}
	return func(yield func(timeline.Gap) bool) {
		j.rank.Gaps(func(g timeline.Gap) bool { return j.isBrief(g) || yield(g) })
	}
}

// GapsOver yields, in order, at least the gaps that are longer than least.
func (j *Judge) GapsOver(least time.Duration) iter.Seq[timeline.Gap] {
	if least < thresholds.launchLatency || j.gaps().many {
		return j.rank.GapsOver(least)
	}
	return j.NotBrief()
}
