package diagnosis

import (
	"fmt"
	"time"

	"github.com/rankbook/rankbook/analysis/diagnose"
	"github.com/rankbook/rankbook/analysis/internal/match"
	"github.com/rankbook/rankbook/analysis/internal/replay"
	"github.com/rankbook/rankbook/analysis/profiletime"
	"github.com/rankbook/rankbook/analysis/trace"
	"github.com/rankbook/rankbook/internal/text"
)

// wording is what a finding says of each dimension.
var wording = map[trace.Dimension]struct{ adjective, title, remedy string }{
	trace.TP: {
		"tensor-parallel", "Exchanging partial results holds up the work",
		"Overlap these collectives with their matrix multiplications, keep each group within one host, or lower tp.",
	},
	trace.CP: {
		"context-parallel", "Passing long inputs around holds up the work",
		"Give each rank a longer slice so that attention hides the transfers, keep each group within one host, or lower cp.",
	},
	trace.DP: {
		"data-parallel", "Keeping copies of the model in step holds up the work",
		"Overlap gradient reduction and parameter gathering with computing, tune the bucket size, reduce in 16 bits, or accumulate more microbatches a step.",
	},
	trace.EP: {
		"expert-parallel", "Sending data between parts of the model holds up the work",
		"Overlap dispatch and combine with another microbatch's computing, keep each group within one host, or lower ep.",
	},
	trace.PP: {
		"pipeline", "Handing work from one group to the next holds up the work",
		"Overlap sends and receives with computing. If the time goes to an all-reduce, the first and last stage share an embedding: untie it, or link those two well.",
	},
	trace.Other: {
		"unassigned", "Exchanging data holds up the work",
		"Look these operations up in the table of collectives, then run them less often, in larger pieces, or beside computing.",
	},
}

func adjective(d trace.Dimension) string {
	if w, ok := wording[d]; ok {
		return w.adjective
	}
	return d.String()
}

// communication finds slow links, and then each dimension's exposed transfers with those links mended.
func (j *job) communication() []candidate {
	if len(j.graph.Ops) == 0 {
		return nil
	}
	found := j.slowLinks()
	base, links := j.graph.Baseline, replay.Scenario{}
	if len(found) > 0 {
		links = found[0].mend
		base = j.graph.Run(links)
	}
	for _, cost := range j.Communication.PerStep.Costs {
		words, ok := wording[cost.Dimension]
		// A transfer on one rank can keep every stage waiting, but no more.
		if !ok || j.shareOf(j.Step.Communication) < leastShared || j.shareOf(cost.Total)*float64(j.Layout.PP) < leastShared {
			continue
		}
		hide := j.scaleTransfers(func(op int) float64 {
			if j.graph.Ops[op].Dimension == cost.Dimension {
				return 0
			}
			return 1
		})
		saving := j.savingOver(base, links.And(hide))
		if !j.together {
			saving = min(saving, j.Step.Communication)
		}
		c, ok := j.newCandidate(diagnose.ExposedCommunication, false, j.all(j.graph.Replayed), saving)
		if !ok {
			continue
		}
		c.Dimension, c.Title, c.Remedy = cost.Dimension.String(), words.title, words.remedy
		c.Action = "Have the accelerators keep computing while they exchange this data, or give them a faster network."
		c.limit("The saving is for transfers that cost nothing, which they never quite do.")
		j.describeExposed(&c, cost)
		subject := words.adjective + " transfers"
		if cost.Dimension == trace.Other {
			subject = "transfers that belong to no one kind of parallelism"
		}
		mending := "hiding them"
		if cover := j.cover(); saving > cover {
			mending = "shrinking them"
			c.evidencef("There is only %s of computing a step to hide them under, so overlap alone cannot save more than that.", text.Duration(cover))
			c.Action = "Give the accelerators a faster network, or more to compute for each exchange of data."
		}
		c.say("computing waits for "+subject, mending)
		found = append(found, c)
	}
	return found
}

// cover returns the computing in a step that hides no communication yet.
func (j *job) cover() time.Duration { return j.Step.Computing - j.Step.Overlapped }

func (j *job) describeExposed(c *candidate, cost profiletime.Cost) {
	parts := fmt.Sprintf("In a step the mean rank spends %s in this communication", text.Duration(cost.Total))
	if cost.Overlap.Known {
		parts += fmt.Sprintf("; %s of that is hidden under computing", text.Percent(float64(cost.Overlap.Value)/float64(max(cost.Total, 1))))
	}
	if cost.ExposedWait.Known && cost.ExposedWait.Value > 0 {
		parts += fmt.Sprintf("; %s is exposed waiting for other ranks, which a faster transfer does not mend", text.Percent(float64(cost.ExposedWait.Value)/float64(max(cost.Total, 1))))
	}
	c.evidencef("%s.", parts)

	var largest *profiletime.Collective
	for i := range j.Communication.Collectives {
		if o := &j.Communication.Collectives[i]; o.Dimension == cost.Dimension && (largest == nil || o.Transfer > largest.Transfer) {
			largest = o
		}
	}
	if largest != nil {
		if largest.Kind == trace.AllToAll && cost.Dimension == trace.DP {
			c.Title = wording[trace.EP].title
			c.Remedy = "All-to-alls move activations, as for sharded embeddings or experts: overlap them with computing, send fewer bits, or shard over fewer hosts."
		}
		line := fmt.Sprintf("The costliest is %s", largest.Kind)
		if largest.Kind == trace.UnknownCollective {
			line = "The costliest is an operation of unknown kind"
		}
		if largest.Bytes.Known {
			line += " of " + text.Bytes(float64(largest.Bytes.Value))
		}
		if len(largest.Members) > 0 {
			line += " among " + text.Ranks(largest.Members)
		}
		line += ", " + text.Duration(largest.Transfer/time.Duration(max(largest.Count, 1))) + " each"
		if largest.PeakShare.Known && !largest.Partial {
			line += fmt.Sprintf(" (%s of the link's peak)", text.Percent(largest.PeakShare.Value))
		}
		c.evidencef("%s.", line)
	}

	var whole, all, skew time.Duration
	for op, o := range j.graph.Ops {
		switch {
		case o.Dimension != cost.Dimension || j.Matched.Ops[op].Is(match.Early):
		case j.holdsSkew(op):
			skew = max(skew, o.Transfer)
		case j.whole(op):
			whole, all = whole+o.Transfer, all+o.Transfer
		default:
			all += o.Transfer
		}
	}
	if j.shareOf(skew) >= leastShared {
		c.Caveats = append(c.Caveats, fmt.Sprintf("The first operation, of %s, is left out: it may be waiting for a rank that began to record late.", text.Duration(skew)))
	}
	if whole < all/2 {
		c.doubt("Some members may not be in the capture, so what looks like transfer may be waiting for a slow one of them.")
	}
}
