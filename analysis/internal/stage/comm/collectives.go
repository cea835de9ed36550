package comm

import (
	"cmp"
	"math/bits"
	"slices"
	"time"

	"github.com/rankbook/rankbook/analysis/device"
	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/internal/match"
	"github.com/rankbook/rankbook/analysis/internal/tally"
	"github.com/rankbook/rankbook/analysis/profiletime"
	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/analysis/trace"
)

// mostSizes is how many sizes of one kind in one group get rows of their own.
// Beyond it, as with all-to-alls that follow the tokens, sizes within a factor of two share a row.
const mostSizes = 32

type series struct {
	group     int32
	dimension trace.Dimension
	kind      trace.Collective
}

type rowKey struct {
	series
	size int64
	// early keeps apart what only some members recorded, so that its waiting does not lower the bandwidth of the rest.
	early bool
}

// row gathers the operations of one Collective.
type row struct {
	rowKey
	count, waited      int
	bytes, moved       float64 // going in; and the larger of in and out, or negative if unknown
	total, transfer    time.Duration
	partial, manyHosts bool
	first              match.Member
}

func listCollectives(in input) []profiletime.Collective {
	matched := in.Matched
	var exact capture.Interner[rowKey]
	keyOf := func(op *match.Op) int32 {
		return exact.IndexNear(rowKey{series{op.Group, op.Dimension, op.Collective}, op.Bytes, op.Is(match.Early)}, op.Group, int32(op.Bytes>>8)+int32(op.Collective))
	}
	for i := range matched.Ops {
		keyOf(&matched.Ops[i])
	}
	sizes := map[series]map[int64]bool{}
	for _, key := range exact.Values {
		if sizes[key.series] == nil {
			sizes[key.series] = map[int64]bool{}
		}
		sizes[key.series][key.size] = true
	}
	var keys capture.Interner[rowKey]
	rowOf := make([]int32, len(exact.Values))
	for n, key := range exact.Values {
		if key.size > 0 && len(sizes[key.series]) > mostSizes {
			key.size = int64(bits.Len64(uint64(key.size)))
		}
		rowOf[n] = keys.Index(key)
	}
	rows := make([]*row, len(keys.Values))
	for i := range matched.Ops {
		op := &matched.Ops[i]
		n := rowOf[keyOf(op)]
		if rows[n] == nil {
			rows[n] = &row{rowKey: keys.Values[n], first: matched.Members(op)[0], manyHosts: spansHosts(matched, op)}
		}
		rows[n].add(matched, op)
	}
	out := make([]profiletime.Collective, len(rows))
	for i, r := range rows {
		out[i] = r.collective(&matched.Groups[r.group], in.Devices[r.first.Rank])
	}
	slices.SortStableFunc(out, func(a, b profiletime.Collective) int { return cmp.Compare(b.Total, a.Total) })
	return out
}

func spansHosts(matched *match.Result, op *match.Op) bool {
	members := matched.Members(op)
	first := matched.Ranks[members[0].Rank].Host
	return first != "" && slices.ContainsFunc(members, func(m match.Member) bool {
		host := matched.Ranks[m.Rank].Host
		return host != "" && host != first
	})
}

func (r *row) add(matched *match.Result, op *match.Op) {
	members := matched.Members(op)
	var sum time.Duration
	for _, m := range members {
		sum += matched.Ranks[m.Rank].Events.Dur[m.Event]
	}
	r.count++
	r.total += sum / time.Duration(len(members))
	r.transfer += op.Transfer
	r.partial = r.partial || !op.Is(match.Complete)
	if op.WaitKnown() {
		r.waited++
	}
	r.bytes += float64(op.Bytes)
	moved := op.Bytes
	if op.Collective == trace.AllGather || op.Collective == trace.Gather {
		moved *= int64(matched.Groups[op.Group].Size)
		if c := matched.Ranks[members[0].Rank].Comm(int(members[0].Event)); moved <= 0 && c != nil {
			moved = c.Out
		}
	}
	if r.moved += float64(moved); moved <= 0 || r.moved < float64(moved) {
		r.moved = capture.None
	}
}

func (r *row) collective(g *match.Group, profile *device.Profile) profiletime.Collective {
	c := profiletime.Collective{
		Group: g.Label, Members: g.Members, Dimension: r.dimension, Kind: r.kind,
		Count: r.count, Total: r.total, Transfer: r.transfer, Partial: r.partial,
		GroupSize: table.Unknown[int]("the group's size was not recorded"),
		Bytes:     table.Unknown[int64]("the size was not recorded"),
		Wait:      table.Unknown[time.Duration](whyNoWait(g)),
	}
	if g.Size > 0 {
		c.GroupSize = table.Known(g.Size)
	}
	if r.size >= 0 {
		c.Bytes = table.Known(int64(r.bytes / float64(r.count)))
	}
	if r.waited > 0 {
		c.Wait = table.Known(r.total - r.transfer)
	}
	link, linkReason := r.link(g, profile)
	c.Link = table.Maybe[string]{Value: link.Name, Known: linkReason == "", Reason: linkReason}

	factor, hasFactor := busFactor(r.kind, g.Size)
	rate := r.moved / r.transfer.Seconds()
	// Each figure is unknown for its own reason or for that of the one before.
	var reason string
	figure := func(v float64, unless bool, why string) table.Maybe[float64] {
		if unless {
			reason = cmp.Or(reason, why)
		}
		if reason != "" {
			return table.Unknown[float64](reason)
		}
		return table.Known(v)
	}
	figure(0, g.Size == 1, tally.AloneInGroup)
	figure(0, r.transfer == 0, "the operations took no time")
	c.AlgorithmBandwidth = figure(rate, r.moved <= 0, "the size was not recorded")
	c.BusBandwidth = figure(rate*factor, !hasFactor, "the kind of operation or the group's size is not known")
	peers := g.Size
	if r.kind.PointToPoint() {
		peers = 2
	}
	link.Efficiency = 1
	c.PeakShare = figure(rate*factor/link.Effective(peers), linkReason != "", linkReason)
	return c
}

// link returns the slowest level that the group spans, or why that is not known.
func (r *row) link(g *match.Group, profile *device.Profile) (device.Link, string) {
	switch {
	case g.Size == 1:
		return device.Link{}, tally.AloneInGroup
	case len(profile.Links) == 0:
		return device.Link{}, "the device's links are not known"
	case len(g.Members) == 0 || g.Size == 0:
		return device.Link{}, "the group's members are not known"
	}
	// Members that are not listed reach at least as far as if they followed the first in a row.
	reach := []int{g.Members[0], max(g.Members[len(g.Members)-1], g.Members[0]+g.Size-1)}
	if r.manyHosts { // hosts may hold fewer devices than is usual
		node := profile.DevicesPerNode()
		reach[1] = max(reach[1], reach[0]+node)
	}
	link, ok := profile.LinkFor(reach)
	if !ok || link.Bandwidth <= 0 {
		return device.Link{}, "the device's profile has no link that reaches all members"
	}
	return link, ""
}

// busFactor turns algorithm bandwidth into the rate on each member's link, as nccl-tests does.
func busFactor(kind trace.Collective, members int) (float64, bool) {
	n := float64(members)
	switch kind {
	case trace.AllReduce:
		return 2 * (n - 1) / n, members > 0
	case trace.AllGather, trace.ReduceScatter, trace.AllToAll, trace.Gather, trace.Scatter:
		return (n - 1) / n, members > 0
	case trace.UnknownCollective, trace.Barrier:
		return 0, false
	}
	return 1, true
}
