package diagnosis

import (
	"fmt"
	"strings"
	"time"

	"github.com/rankbook/rankbook/analysis/diagnose"
	"github.com/rankbook/rankbook/analysis/internal/match"
	"github.com/rankbook/rankbook/analysis/internal/replay"
	"github.com/rankbook/rankbook/analysis/internal/stage/account"
	"github.com/rankbook/rankbook/analysis/profiletime"
	"github.com/rankbook/rankbook/analysis/trace"
	"github.com/rankbook/rankbook/internal/text"
)

// wording is what a finding says of each dimension.
var wording = map[trace.Dimension]struct{ adjective, title string }{
	trace.TP:    {"tensor-parallel", "Exchanging partial results holds up the work"},
	trace.CP:    {"context-parallel", "Passing long inputs around holds up the work"},
	trace.DP:    {"data-parallel", "Keeping copies of the model in step holds up the work"},
	trace.EP:    {"expert-parallel", "Sending data between parts of the model holds up the work"},
	trace.PP:    {"pipeline", "Handing work from one group to the next holds up the work"},
	trace.MC2:   {"fused tensor-parallel", "Exchanging partial results holds up the work"},
	trace.Other: {"unassigned", "Exchanging data holds up the work"},
}

func adjective(d trace.Dimension) string { return wording[d].adjective }

// communication finds slow links, and then explains each dimension's exposed transfers with those links fixed.
func (j *job) communication() verdict {
	if len(j.graph.Ops) == 0 {
		return nil
	}
	found := j.slowLinks()
	base, links := func() replay.Result { return j.graph.Baseline }, replay.Scenario{}
	if len(found) > 0 {
		links = found[0].fix
		base = j.replays.Add(links)
	}
	linesOf := func(d trace.Dimension) []account.Line {
		return []account.Line{account.Transfer(d), account.UnknownWait(d)}
	}
	var costs []profiletime.Cost
	var hidden []func() replay.Result
	for _, cost := range j.Communication.PerStep.Costs {
		if j.shareOf(j.lines.Sum(linesOf(cost.Dimension)...)) < thresholds.shared {
			continue
		}
		costs, hidden = append(costs, cost), append(hidden, j.replays.Add(links.And(j.scaleTransfers(func(op int) float64 {
			if j.graph.Ops[op].Dimension == cost.Dimension {
				return 0
			}
			return 1
		}))))
	}
	return func() []candidate {
		for n, cost := range costs {
			if c, ok := j.shared(diagnose.ExposedCommunication, base().Mean-hidden[n]().Mean, linesOf(cost.Dimension)...); ok {
				j.describeExposed(&c, cost)
				found = append(found, c)
			}
		}
		return found
	}
}

// cover returns the computing in a step that hides no communication yet.
func (j *job) cover() time.Duration { return j.Step.Computing - j.Step.Overlapped }

func (j *job) describeExposed(c *candidate, cost profiletime.Cost) {
	d := cost.Dimension
	c.Dimension, c.Title = d.String(), wording[d].title
	c.limit("The saving is for transfers that cost nothing, which they never quite do.")
	if cost.Overlap.Known {
		c.evidencef("Computing hides %s of this dimension's communication.", text.Percent(float64(cost.Overlap.Value)/float64(max(cost.Total, 1))))
	}
	subject := adjective(d) + " transfers"
	if d == trace.Other {
		subject = "transfers that belong to no one kind of parallelism"
	}
	if unknown := j.lines[account.UnknownWait(d)]; 2*unknown > c.Loss {
		subject = strings.Replace(subject, "transfers", "operations", 1)
		c.doubt("Some members may not be in the capture, so what looks like transfer may be waiting for a slow one of them.")
	}
	skew := j.mindStartSkew(c, d)
	j.mindUnknownGroups(c, d)

	costliest := j.costliest(d)
	c.Remedy = j.uses.overlapRemedy(costliest, cost, j.spreadOf(d))
	c.Action = "Have the accelerators keep computing while they exchange this data."
	wrong, fixing := "computing waits "+j.onEach(c.lines...)+" for "+subject, "hiding them"
	if c.Saving > j.cover() {
		fixing = "shrinking them"
		c.evidencef("There is only %s of computing a step to hide them under, so overlap alone cannot save more than that.", text.Duration(j.cover()))
		c.Action = "Have the accelerators exchange less data, or compute more for each exchange."
	}
	if costliest.Count > 0 {
		c.evidencef("The costliest is %s.", describeCollective(costliest))
		if costliest.Kind == trace.AllToAll && d == trace.DP {
			c.Title = wording[trace.EP].title
		}
		switch peak, each := costliest.PeakShare, costliest.Transfer/time.Duration(costliest.Count); {
		case !peak.Known:
		case peak.Value < thresholds.farBelowPeak && each > thresholds.latency:
			crawls := fmt.Sprintf("runs at only %s of its link's peak", text.Percent(peak.Value))
			if peak.Value < 0.001 && costliest.Bytes.Known {
				crawls = fmt.Sprintf("takes %s for %s", text.Duration(each), text.Bytes(float64(costliest.Bytes.Value)))
			}
			if share := j.shareOfKind(costliest); share < 0.8 {
				wrong += fmt.Sprintf(", %s of it for the %s, which %s, so suspect a late rank or the transport there", text.Percent(share), costliest.Kind, crawls)
				fixing = strings.Replace(fixing, "them", "them all", 1)
			} else {
				wrong += fmt.Sprintf(", and the %s %s, so suspect a late rank or the transport", costliest.Kind, crawls)
				fixing = "finding that"
			}
			c.Action = "Find out why this exchange uses so little of the connection that it already has."
			c.Remedy = j.slowTransferRemedy(costliest)
		case peak.Value < thresholds.farBelowPeak:
			c.Remedy += " These messages are too small to fill the link, so send fewer and larger ones."
		case peak.Value >= thresholds.nearPeak && fixing != "hiding them":
			c.Action = "Give the accelerators a faster network, or more to compute for each exchange of data."
		}
	}
	c.say(wrong, fixing)
	if skew > 0 && 2*skew > c.Loss-c.Saving {
		c.Text = strings.TrimSuffix(c.Text, ".") + " beyond the first operation, which may only be waiting for a rank that began to record late."
	}
}

// costliest returns the dimension's collective with the most transfer time. Its Count is 0 if there is none.
func (j *job) costliest(d trace.Dimension) profiletime.Collective {
	largest := profiletime.Collective{Dimension: d}
	for _, o := range j.Communication.Collectives {
		if o.Dimension == d && o.Transfer > largest.Transfer {
			largest = o
		}
	}
	return largest
}

// A spread is how a dimension's groups lie on hosts.
type spread int

const (
	unknownSpread spread = iota
	oneHost              // every group that shows it
	manyHosts            // some group
)

func (j *job) spreadOf(d trace.Dimension) spread {
	found, seen := unknownSpread, make([]bool, len(j.Matched.Groups))
	for i := range j.Matched.Ops {
		op := &j.Matched.Ops[i]
		if op.Dimension != d || seen[op.Group] {
			continue
		}
		seen[op.Group] = true
		switch hosts := j.hostsOf(j.Matched.Members(op)); {
		case hosts > 1:
			return manyHosts
		case hosts == 1 && op.Is(match.Complete):
			found = oneHost
		}
	}
	return found
}

// shareOfKind returns the share of a dimension's transfer time that is in operations of this one's kind.
func (j *job) shareOfKind(of profiletime.Collective) float64 {
	var all, alike time.Duration
	for _, o := range j.Communication.Collectives {
		if o.Dimension == of.Dimension {
			if all += o.Transfer; o.Kind == of.Kind {
				alike += o.Transfer
			}
		}
	}
	return float64(alike) / float64(max(all, 1))
}

func describeCollective(o profiletime.Collective) string {
	line := o.Kind.String()
	if o.Kind == trace.UnknownCollective {
		line = "an operation of unknown kind"
	}
	if o.Bytes.Known {
		line += " of " + text.Bytes(float64(o.Bytes.Value))
	}
	if len(o.Members) > 0 {
		line += " among " + text.Ranks(o.Members)
	}
	if o.PeakShare.Known {
		line += ", at " + text.Percent(o.PeakShare.Value) + " of the link's peak"
	}
	return line
}

func (j *job) slowTransferRemedy(o profiletime.Collective) string {
	shown := ""
	if j.uses.nccl {
		shown = "NCCL_DEBUG=INFO shows it; "
	}
	remedy := "Check which transport the library chose (" + shown + "sockets or shared memory in place of the fast link are the usual fault), and that the ranks do not share a device."
	switch {
	case o.Partial && len(j.ranks) < j.Layout.World:
		return "Record all ranks: this is most likely waiting for a late one that is not in the capture. " + remedy
	case o.Partial:
		return "Some of these operations could not be matched between ranks, so most of their time may be waiting for the other side. If not: " + strings.ToLower(remedy[:1]) + remedy[1:]
	}
	return remedy + " A bandwidth test on the same ranks tells the link from the job."
}

// mindStartSkew notes a long first operation whose wait for a rank outside the capture cannot be told from its
// transfer, and returns its share of a usual step.
func (j *job) mindStartSkew(c *candidate, d trace.Dimension) time.Duration {
	for op, o := range j.graph.Ops {
		m := j.graph.Members(op)[0]
		if _, usual := j.inStep(int(m.Rank), int(m.Event)); usual && o.Dimension == d && j.holdsSkew(op) && j.shareOf(o.Transfer) >= thresholds.shared {
			c.Caveats = append(c.Caveats, "The saving leaves out the first operation, which may be waiting for a rank that began to record late.")
			return o.Transfer / time.Duration(max(1, j.ranks[m.Rank].UsualSteps()))
		}
	}
	return 0
}

// mindUnknownGroups doubts a finding whose transfers are mostly in groups that were given their dimension by a guess.
func (j *job) mindUnknownGroups(c *candidate, d trace.Dimension) {
	var all, guessed time.Duration
	var label string
	for _, o := range j.graph.Ops {
		if o.Dimension != d {
			continue
		}
		all += o.Transfer
		if g := &j.Matched.Groups[o.Group]; g.Unrecognised {
			guessed, label = guessed+o.Transfer, g.Label
		}
	}
	if d != trace.Other && 2*guessed > all {
		c.doubt(fmt.Sprintf("The process group %q is not one that rankbook knows, so its transfers are only assumed to be %s.", text.Truncate(text.Clean(label), 60), adjective(d)))
	}
}
