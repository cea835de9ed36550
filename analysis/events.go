package analysis

import (
	"iter"

	"github.com/rankbook/rankbook/analysis/device"
	"github.com/rankbook/rankbook/analysis/roofline"
	"github.com/rankbook/rankbook/analysis/trace"
)

// Events yields the device events of the given ranks, or of all ranks if none
// is given, rank by rank in order of start. A rank that is not present has none.
func (j *Job) Events(ranks ...int) iter.Seq[trace.Event] {
	j.checkRanks(ranks)
	if len(ranks) == 0 {
		ranks = j.Ranks()
	}
	return func(yield func(trace.Event) bool) {
		for _, id := range ranks {
			ops := copies[trace.Op]{}
			for e := range j.answers.OnRequest.Events(id) {
				if e.Op = ops.of(e.Op, (*trace.Op).Clone); !yield(e) {
					return
				}
			}
		}
	}
}

// Verdicts yields the same events as Events, each with the verdict on its
// operator. That is nil for communication and copies. Within one loop, equal verdicts are the same pointer.
func (j *Job) Verdicts(ranks ...int) iter.Seq2[trace.Event, *roofline.Verdict] {
	j.checkRanks(ranks)
	return func(yield func(trace.Event, *roofline.Verdict) bool) {
		verdicts, profiles := copies[roofline.Verdict]{}, copies[device.Profile]{}
		copyVerdict := func(v *roofline.Verdict) *roofline.Verdict {
			c := *v
			c.Device = profiles.of(v.Device, (*device.Profile).Clone)
			return &c
		}
		ops, rank := copies[trace.Op]{}, 0
		for e, verdict := range j.answers.OnRequest.Verdicts(ranks) {
			if e.Rank != rank { // no two ranks' copies need be kept
				ops, rank = copies[trace.Op]{}, e.Rank
			}
			if e.Op = ops.of(e.Op, (*trace.Op).Clone); !yield(e, verdicts.of(verdict, copyVerdict)) {
				return
			}
		}
	}
}
