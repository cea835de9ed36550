package profiletime

import (
	"slices"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/match"
	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/analysis/trace"
)

// account gathers one rank's operations over a step or over the capture.
type account struct {
	costs [dimensionCount]costAccount

	fixedTotal, fixedWait                       tally
	matmul                                      tally
	attentionForward, attentionBackward, vector tally
	overlapReduce, overlapGather                tally
	expert, other                               groupTime
	allToAlls                                   tally
	transfers, startBubble, endBubble, ppWait   tally
}

type costAccount struct {
	operations                 int
	total, blocking            time.Duration
	wait, overlap, exposedWait tally
	lowerBound                 bool
}

// groupTime is the time on one kind of data-parallel group.
type groupTime struct{ total, gather, reduce time.Duration }

func (a *account) addBlocking(blocking byDimension) {
	for d, t := range blocking {
		a.costs[d].blocking += t
	}
}

// add counts an operation. matmul is for a fused one, and exchange says that it moves tokens between experts.
func (a *account) add(p *part, matmul Time, exchange bool) {
	c, own := &a.costs[p.Dimension], table.Known(p.duration())
	c.operations++
	c.total += own.Value
	c.wait.add(p.wait)
	c.overlap.add(p.overlap)
	c.exposedWait.add(p.exposedWait)
	c.lowerBound = c.lowerBound || p.lowerBound

	switch p.Dimension {
	case trace.TP:
		if !p.overlap.Known {
			a.fixedTotal.add(p.overlap)
			a.fixedWait.add(p.overlap)
		} else if p.overlap.Value == 0 {
			a.fixedTotal.add(own)
			a.fixedWait.add(p.wait)
		}
	case trace.MC2:
		a.matmul.add(matmul)
	case trace.DP:
		a.addDataParallel(p)
	case trace.EP:
		if exchange {
			a.allToAlls.add(own)
		}
	case trace.PP:
		if p.Collective.PointToPoint() {
			a.transfers.add(own)
		}
	default:
	}
}

func (a *account) addDataParallel(p *part) {
	group := &a.other
	if p.role == match.Expert {
		group = &a.expert
	}
	group.total += p.duration()
	switch p.Collective {
	case trace.AllGather:
		group.gather += p.duration()
		a.overlapGather.add(p.overlap)
	case trace.AllReduce, trace.ReduceScatter, trace.Reduce:
		group.reduce += p.duration()
		a.overlapReduce.add(p.overlap)
	default:
	}
}

// addBubbles counts a step's bubbles. transfers holds the pipeline's sends and receives among its parts, in order.
func (a *account) addBubbles(parts []part, transfers []*part, firstStage bool) {
	first := transfers[0]
	last := slices.MaxFunc(transfers, func(x, y *part) int { return int(x.end - y.end) })
	start := table.Known[time.Duration](0)
	if !firstStage {
		start = first.overlap
		if start.Known {
			start.Value = first.duration() - start.Value
		}
	}
	a.startBubble.add(start)
	for i := range parts {
		switch p := &parts[i]; {
		case !p.wait.Known && !p.lowerBound: // a group of one waits for nobody
		case p.start >= last.end && p != last:
			a.endBubble.add(p.wait)
		case p.Dimension == trace.PP && (p != first || firstStage):
			a.ppWait.add(p.wait)
		}
	}
}

func (a *account) profile() Profile {
	var p Profile
	for _, d := range trace.Dimensions() {
		c := &a.costs[d]
		if c.operations == 0 && c.blocking == 0 {
			continue
		}
		cost := Cost{
			Dimension: d, Total: c.total, Blocking: c.blocking, Operations: float64(c.operations),
			Wait: c.wait.atLeast(), Overlap: c.overlap.whole(), ExposedWait: c.exposedWait.atLeast(),
		}
		cost.WaitIsLowerBound = cost.Wait.Known && c.lowerBound
		cost.ExposedTransfer = cost.Total - cost.Overlap.Value - cost.ExposedWait.Value
		p.Costs = append(p.Costs, cost)
		a.fill(&p, d)
	}
	p.setHiddenShare()
	return p
}

// fill sets the figures that only dimension d has.
func (a *account) fill(p *Profile, d trace.Dimension) {
	// given returns v if the tally has any terms.
	given := func(t *tally, v Time, reason string) Time {
		if t.known+t.unknown == 0 {
			return table.Unknown[time.Duration](reason)
		}
		return v
	}
	switch d {
	case trace.TP:
		p.TP = TP{FixedTotal: a.fixedTotal.whole(), FixedWait: a.fixedWait.atLeast()}
	case trace.MC2:
		p.MC2 = MC2{MatmulCompute: a.matmul.whole(), Communication: a.matmul.whole()}
		if p.MC2.Communication.Known {
			p.MC2.Communication.Value = a.costs[d].total - a.matmul.sum
		}
	case trace.CP:
		p.CP = CP{
			AttentionForward:  given(&a.vector, a.attentionForward.atLeast(), noRing),
			AttentionBackward: given(&a.vector, a.attentionBackward.atLeast(), noRing),
			Vector:            given(&a.vector, a.vector.atLeast(), noRing),
		}
	case trace.DP:
		p.DP = DP{
			OverlapGradReduce: a.overlapReduce.whole(), OverlapParamGather: a.overlapGather.whole(),
			ExpertTotal: table.Known(a.expert.total), ExpertGather: table.Known(a.expert.gather), ExpertReduce: table.Known(a.expert.reduce),
			OtherTotal: table.Known(a.other.total), OtherGather: table.Known(a.other.gather), OtherReduce: table.Known(a.other.reduce),
		}
	case trace.EP:
		p.EP.Minimum = given(&a.allToAlls, table.Known(time.Duration(a.allToAlls.known)*a.allToAlls.least), noAllToAll)
	case trace.PP:
		p.PP = PP{
			EachTransfer: given(&a.transfers, table.Known(a.transfers.least), noTransfers),
			StartBubble:  given(&a.transfers, a.startBubble.whole(), noTransfers),
			EndBubble:    given(&a.transfers, a.endBubble.atLeast(), noTransfers),
			OtherWait:    given(&a.transfers, a.ppWait.atLeast(), noTransfers),
		}
	default:
	}
}
