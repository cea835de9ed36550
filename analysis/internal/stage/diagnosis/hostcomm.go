package diagnosis

import (
	"slices"
	"time"

	"github.com/rankbook/rankbook/analysis/diagnose"
	"github.com/rankbook/rankbook/analysis/internal/replay"
	"github.com/rankbook/rankbook/analysis/internal/stats"
	"github.com/rankbook/rankbook/analysis/trace"
	"github.com/rankbook/rankbook/internal/text"
)

// hostCollectives prices collectives that run no kernel, and so show only as gaps.
func (j *job) hostCollectives(all []stalls) []candidate {
	replayed := j.all(j.graph.Replayed)
	var waits []time.Duration
	for _, rank := range replayed {
		waits = append(waits, fullSteps(all[rank].exchange))
	}
	if j.shareOf(slices.Max(waits)) < leastShared {
		return nil
	}
	saving := j.saving(replay.Scenario{Stall: func(rank, event int, d time.Duration) time.Duration {
		return d - all[rank].Exchange(event, d)
	}})
	c, ok := j.newCandidate(diagnose.ExposedCommunication, false, replayed, saving)
	if !ok {
		return nil
	}
	c.Dimension, c.Title = trace.Other.String(), "Data is exchanged through the machines' main processors"
	c.Action = "Have the accelerators exchange this data directly with each other."
	c.Remedy = "Create these process groups with the nccl backend, which moves tensors from device to device."
	c.limit("The saving is for transfers that cost nothing, which they never quite do.")
	c.doubt("Collectives on the host are not matched across ranks, so some of this may be waiting for a slow one.")
	c.evidencef("For %s a step nothing runs until a Gloo collective copies its result to the device.", text.Duration(stats.Mean(waits)))
	c.say(c.either("the device waits", "the devices wait")+" for collectives that run on the host, over Gloo", "running them on the devices")
	return []candidate{c}
}
