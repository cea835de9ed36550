package diagnosis

import (
	"fmt"
	"strings"
	"time"

	"github.com/rankbook/rankbook/analysis/diagnose"
	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/internal/replay"
	"github.com/rankbook/rankbook/analysis/internal/stage/account"
	"github.com/rankbook/rankbook/analysis/trace"
	"github.com/rankbook/rankbook/internal/text"
)

// recomputation explains forward passes that run again, and says whether memory needs them.
func (j *job) recomputation() []candidate {
	if j.shareOf(j.lines[account.Recomputation]) < thresholds.shared {
		return nil
	}
	saving := j.saving(replay.Scenario{Work: func(rank, event int, d time.Duration) time.Duration {
		if e := &j.ranks[rank].Events; e.Phase[event] == trace.Recompute && e.Kind[event].Computing() {
			return 0
		}
		return d
	}})
	c, ok := j.shared(diagnose.Recomputation, saving, account.Recomputation)
	if !ok {
		return nil
	}
	wrong := "recomputing activations takes " + j.onEach(account.Recomputation)
	setting := "Turn activation checkpointing off"
	if j.uses.megatron {
		setting = "Leave out --recompute-granularity, or set it to selective"
	}
	c.Title, c.Action = "Work is done twice to save memory", "Have the job keep more of its intermediate results, as far as memory allows."
	c.evidencef("The line “%s” holds the forward kernels that run again in the backward pass.", account.Recomputation)
	free, capacity, kept := j.roomToKeepActivations()
	if capacity > 0 {
		c.evidencef("The fullest device has %s of its %s free, and the recomputed operators write about %s a step.", text.Bytes(free), text.Bytes(capacity), text.Bytes(kept))
	}
	const reserve = 0.1 // of the device, for the driver, communication buffers and fragmentation
	switch share := free / capacity; {
	case capacity == 0:
		c.limit("Memory was not recorded, so the job may need its recomputation.")
		c.Remedy = setting + ", if memory allows. To see whether it does" + strings.Replace(withHowTo("", j.ranks[0].Format.HowTo.Memory), ":", ",", 1) + "."
		if j.ranks[0].Format.HowTo.Memory == "" {
			c.Remedy = setting + ", if memory allows."
		}
		c.say(wrong, "keeping them, if memory allows,")
	case kept > 0 && kept < free-reserve*capacity:
		c.Title, c.Action = "Work is done twice to save memory that is not needed", "Have the job keep its intermediate results, since there is room for them."
		c.Remedy = setting + "."
		c.say(fmt.Sprintf("%s, though %s of the device's memory is free", wrong, text.Percent(share)), "keeping them")
	case share > 2*reserve:
		c.limit("Not all activations may fit, so only part of the saving may be had.")
		c.Remedy = "Checkpoint fewer layers, until memory is about nine tenths full."
		c.say(fmt.Sprintf("%s, with %s of the device's memory free", wrong, text.Percent(share)), "keeping more of them")
	default:
		c.save(0)
		c.Loss, c.Remedy = 0, "Make room first, with a smaller microbatch or more sharding, and then recompute only the cheap operators."
		c.tell(fmt.Sprintf("%s, which the job needs with only %s of the device's memory free", wrong, text.Percent(share)))
	}
	return []candidate{c}
}

// roomToKeepActivations returns, for the fullest rank, its free memory, its device's, and a generous estimate
// of what keeping its activations would take: half of all that the recomputed operators move. All are 0 if unknown.
func (j *job) roomToKeepActivations() (free, capacity, kept float64) {
	fullest := -1
	for _, rank := range j.all(j.graph.Replayed) {
		if m := j.Memory.Ranks[rank]; m.Headroom.Known && (fullest < 0 || float64(m.Headroom.Value) < free) {
			fullest, free, capacity = rank, float64(max(0, m.Headroom.Value)), float64(m.Capacity.Value)
		}
	}
	if fullest < 0 {
		return 0, 0, 0
	}
	r, last := j.ranks[fullest], int32(capture.None)
	for i, phase := range r.Events.Phase {
		if _, usual := j.inStep(fullest, i); usual && phase == trace.Recompute && r.Events.Call[i] != last && j.OperatorOf(fullest, i) >= 0 {
			kept, last = kept+j.Operators[j.OperatorOf(fullest, i)].Work.Bytes/2, r.Events.Call[i]
		}
	}
	kept /= float64(max(r.UsualSteps(), 1))
	// A pipeline holds no more microbatches at once than it has stages.
	if m := j.Communication.Pipeline.Microbatches.Value; m > j.Layout.PP {
		kept *= float64(j.Layout.PP) / float64(m)
	}
	return free, capacity, kept
}
