package diagnosis

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rankbook/rankbook/analysis/diagnose"
	"github.com/rankbook/rankbook/analysis/internal/replay"
	"github.com/rankbook/rankbook/analysis/internal/stage/account"
	"github.com/rankbook/rankbook/analysis/trace"
)

// copies explains the time in which only memory copies run.
func (j *job) copies() []candidate {
	if j.shareOf(j.lines[account.Copies]) < thresholds.shared {
		return nil
	}
	saving := j.saving(replay.Scenario{Work: func(rank, event int, d time.Duration) time.Duration {
		if j.ranks[rank].Events.Kind[event] == trace.Copy {
			return 0
		}
		return d
	}})
	c, ok := j.shared(diagnose.ExposedCopy, saving, account.Copies)
	if !ok {
		return nil
	}
	byName := map[string]time.Duration{}
	for _, rank := range j.all(j.graph.Replayed) {
		r := j.ranks[rank]
		for i, kind := range r.Events.Kind {
			if kind == trace.Copy && r.Windows[r.WindowOf(i)].Usual {
				byName[r.Name(i)] += r.Events.Dur[i]
			}
		}
	}
	longest := "a copy from another step"
	if len(byName) > 0 {
		longest = slices.MaxFunc(slices.Sorted(maps.Keys(byName)), func(a, b string) int { return cmp.Compare(byName[a], byName[b]) })
	}
	c.Operator = longest
	c.evidencef("Of all copies, %s takes longest.", quoted(longest))
	fixing, limit := "hiding them", "The saving is for copies that run wholly beside computing."
	if c.Saving > j.Step.Computing {
		fixing, limit = "doing without them", "There is too little computing to hide them under, so the saving is for not copying at all."
	}
	c.limit(limit)
	j.mindIdle(&c)
	c.Title, c.Action = "Accelerators wait for data to be copied", "Have data copied while the accelerators work on the previous piece."
	switch {
	case strings.Contains(longest, "Pageable"):
		c.Remedy = "Copy asynchronously from and to pinned memory" + settingsIf(j.uses.torch, "pin_memory=True, non_blocking=True") + ", on a stream of its own."
	case strings.Contains(longest, "DtoD"):
		c.Remedy = "Remove copies within the device: look for clone(), contiguous() and buffers that could be written in place."
	case c.Saving > j.Step.Computing:
		c.Remedy = "Keep this data on the device, or copy less of it. If the step only loads the model, record a later one."
	default:
		c.Remedy = "Copy on a stream of its own, a step ahead, and in the narrowest type that serves."
	}
	c.say(fmt.Sprintf("computing waits %s for copies, above all %s", j.onEach(account.Copies), quoted(longest)), fixing)
	return []candidate{c}
}
