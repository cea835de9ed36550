package comm

import (
	"slices"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/match"
	"github.com/rankbook/rankbook/analysis/internal/tally"
	"github.com/rankbook/rankbook/analysis/profiletime"
	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/analysis/trace"
)

// sums gathers one rank's operations over a step or over the capture.
type sums struct {
	costs [dimensionCount]costSums

	fixedTotal, fixedWait                       tally.Time
	matmul                                      tally.Time
	attentionForward, attentionBackward, vector tally.Time
	overlapReduce, overlapGather                tally.Time
	expert, other                               groupTime
	allToAlls                                   tally.Time
	transfers, startBubble, endBubble, ppWait   tally.Time
}

type costSums struct {
	operations                 int
	total, blocking            time.Duration
	wait, overlap, exposedWait tally.Time
	lowerBound                 bool
}

// groupTime is the time on one kind of data-parallel group.
type groupTime struct{ total, gather, reduce time.Duration }

func (a *sums) addBlocking(blocking byDimension) {
	for d, t := range blocking {
		a.costs[d].blocking += t
	}
}

// add counts an operation. matmul is for a fused one, and exchange says that it moves tokens between experts.
func (a *sums) add(p *part, matmul profiletime.Time, exchange bool) {
	c, own := &a.costs[p.Dimension], table.Known(p.duration())
	c.operations++
	c.total += own.Value
	c.wait.Add(p.wait)
	c.overlap.Add(p.overlap)
	c.exposedWait.Add(p.exposedWait)
	c.lowerBound = c.lowerBound || p.lowerBound

	switch p.Dimension {
	case trace.TP:
		if !p.overlap.Known {
			a.fixedTotal.Add(p.overlap)
			a.fixedWait.Add(p.overlap)
		} else if p.overlap.Value == 0 {
			a.fixedTotal.Add(own)
			a.fixedWait.Add(p.wait)
		}
	case trace.MC2:
		a.matmul.Add(matmul)
	case trace.DP:
		a.addDataParallel(p)
	case trace.EP:
		if exchange {
			a.allToAlls.Add(own)
		}
	case trace.PP:
		if p.Collective.PointToPoint() {
			a.transfers.Add(own)
		}
	default:
	}
}

func (a *sums) addDataParallel(p *part) {
	group := &a.other
	if p.role == match.Expert {
		group = &a.expert
	}
	group.total += p.duration()
	switch p.Collective {
	case trace.AllGather:
		group.gather += p.duration()
		a.overlapGather.Add(p.overlap)
	case trace.AllReduce, trace.ReduceScatter, trace.Reduce:
		group.reduce += p.duration()
		a.overlapReduce.Add(p.overlap)
	default:
	}
}

// addBubbles counts a step's bubbles. transfers holds the pipeline's sends and receives among its parts, in order.
func (a *sums) addBubbles(parts []part, transfers []*part, firstStage bool) {
	first := transfers[0]
	last := slices.MaxFunc(transfers, func(x, y *part) int { return int(x.end - y.end) })
	start := table.Known[time.Duration](0)
	if !firstStage {
		start = first.overlap
		if start.Known {
			start.Value = first.duration() - start.Value
		}
	}
	a.startBubble.Add(start)
	for i := range parts {
		switch p := &parts[i]; {
		case !p.wait.Known && !p.lowerBound: // a group of one waits for nobody
		case p.start >= last.end && p != last:
			a.endBubble.Add(p.wait)
		case p.Dimension == trace.PP && (p != first || firstStage):
			a.ppWait.Add(p.wait)
		}
	}
}

func (a *sums) profile() profiletime.Profile {
	var p profiletime.Profile
	for _, d := range trace.Dimensions() {
		c := &a.costs[d]
		if c.operations == 0 && c.blocking == 0 {
			continue
		}
		cost := profiletime.Cost{
			Dimension: d, Total: c.total, Blocking: c.blocking, Operations: float64(c.operations),
			Wait: c.wait.AtLeast(), Overlap: c.overlap.Whole(), ExposedWait: c.exposedWait.AtLeast(),
		}
		cost.WaitIsLowerBound = cost.Wait.Known && c.lowerBound
		cost.ExposedTransfer = cost.Total - cost.Overlap.Value - cost.ExposedWait.Value
		p.Costs = append(p.Costs, cost)
		a.fill(&p, d)
	}
	return p
}

// fill sets the figures that only dimension d has.
func (a *sums) fill(p *profiletime.Profile, d trace.Dimension) {
	// given returns v if the tally.Time has any terms.
	given := func(t *tally.Time, v profiletime.Time, reason string) profiletime.Time {
		if t.Known+t.Unknown == 0 {
			return table.Unknown[time.Duration](reason)
		}
		return v
	}
	switch d {
	case trace.TP:
		p.TP = profiletime.TP{FixedTotal: a.fixedTotal.Whole(), FixedWait: a.fixedWait.AtLeast()}
	case trace.MC2:
		p.MC2 = profiletime.MC2{MatmulCompute: a.matmul.Whole(), Communication: a.matmul.Whole()}
		if p.MC2.Communication.Known {
			p.MC2.Communication.Value = a.costs[d].total - a.matmul.Sum
		}
	case trace.CP:
		p.CP = profiletime.CP{
			AttentionForward:  given(&a.vector, a.attentionForward.AtLeast(), noRing),
			AttentionBackward: given(&a.vector, a.attentionBackward.AtLeast(), noRing),
			Vector:            given(&a.vector, a.vector.AtLeast(), noRing),
		}
	case trace.DP:
		p.DP = profiletime.DP{
			OverlapGradReduce: a.overlapReduce.Whole(), OverlapParamGather: a.overlapGather.Whole(),
			ExpertTotal: table.Known(a.expert.total), ExpertGather: table.Known(a.expert.gather), ExpertReduce: table.Known(a.expert.reduce),
			OtherTotal: table.Known(a.other.total), OtherGather: table.Known(a.other.gather), OtherReduce: table.Known(a.other.reduce),
		}
	case trace.EP:
		p.EP.Minimum = given(&a.allToAlls, table.Known(time.Duration(a.allToAlls.Known)*a.allToAlls.Least), noAllToAll)
	case trace.PP:
		p.PP = profiletime.PP{
			EachTransfer: given(&a.transfers, table.Known(a.transfers.Least), noTransfers),
			StartBubble:  given(&a.transfers, a.startBubble.Whole(), noTransfers),
			EndBubble:    given(&a.transfers, a.endBubble.AtLeast(), noTransfers),
			OtherWait:    given(&a.transfers, a.ppWait.AtLeast(), noTransfers),
		}
	default:
	}
}
