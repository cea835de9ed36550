package match

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/internal/commgroup"
	"github.com/rankbook/rankbook/analysis/internal/timeline"
	"github.com/rankbook/rankbook/analysis/ranktree"
	"github.com/rankbook/rankbook/analysis/trace"
	"github.com/rankbook/rankbook/internal/spill"
)

// Input is what Match works on.
type Input struct {
	Ranks  []*timeline.Rank // in order of id, and within the layout
	Groups *commgroup.Set
	Layout *ranktree.Layout
	// WorldKnown is false when the job may have more ranks than the layout.
	WorldKnown bool
}

// Match matches the ranks' communication.
func Match(ctx context.Context, in Input) (*Result, error) {
	grid := commgroup.NewGrid(in.Layout)
	in.Groups = in.Groups.Refine(in.Ranks, grid, in.WorldKnown && len(in.Ranks) == in.Layout.World)
	m, err := run(ctx, in, grid, nil, false)
	if err != nil {
		return nil, err
	}
	stepLeads := m.stepLeads()
	if stepLeads != nil {
		if m, err = run(ctx, in, grid, stepLeads, false); err != nil {
			return nil, err
		}
	}
	fused, err := run(ctx, in, grid, stepLeads, true)
	if err != nil {
		return nil, err
	}
	m.res.Fused = fused.res
	return m.res, nil
}

type matcher struct {
	Input
	*sorter
	res    *Result
	clocks leads[time.Duration]
	// numbering is what this run sees of the ranks' step numbers, and ahead, by
	// rank, the leads that an earlier one saw and this one takes out.
	numbering leads[int]
	ahead     []int
	// completeSteps holds, for each rank, the numbers of the steps that it recorded in full.
	completeSteps []map[int]bool
	disputes      []dispute
	abandoned     []int32 // groups whose assumed members turned out not to communicate together
	adrift        []int   // ranks with operations of which it is unknown who takes part
	// strangers lists, for a rank, those that hold the same operations but cannot have run them with it.
	strangers map[int][]int
}

// run matches the communication events, or else the kernels that fuse a multiplication with its transfer.
func run(ctx context.Context, in Input, grid *commgroup.Grid, ahead []int, fused bool) (*matcher, error) {
	res := &Result{Ranks: in.Ranks, links: make([][]Link, len(in.Ranks))}
	m := &matcher{
		Input: in, res: res, sorter: newSorter(in, grid), strangers: map[int][]int{},
		clocks: newLeads[time.Duration](len(in.Ranks)), numbering: newLeads[int](len(in.Ranks)), ahead: make([]int, len(in.Ranks)),
	}
	copy(m.ahead, ahead)
	events := 0
	for n, r := range in.Ranks {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		count := 0
		kinds := r.Events.Kind
		if fused && !slices.ContainsFunc(r.Comms, func(c capture.Comm) bool { return c.Fused }) {
			kinds = nil
		}
		for i, kind := range kinds {
			if !fused && kind == trace.Communication || fused && kind == trace.Compute && r.Comm(i) != nil && r.Comm(i).Fused {
				m.file(n, i)
				count++
			}
		}
		res.links[n], events = spill.Make[Link](ctx, count)[:0], events+count
		complete := map[int]bool{}
		for _, w := range r.Windows {
			complete[renumbered(w.Number, m.ahead[n])] = w.Complete
		}
		m.completeSteps = append(m.completeSteps, complete)
	}
	res.members = spill.Make[Member](ctx, events)[:0]
	// A channel has at least the operations of its longest lane, and seldom more.
	operations := 0
	for _, ch := range m.channels {
		operations += len(slices.MaxFunc(ch.lanes, func(a, b filedLane) int { return cmp.Compare(len(a.events), len(b.events)) }).events)
	}
	res.Ops = spill.Make[Op](ctx, operations+operations/8)[:0]
	// Sure channels go first, since they tell how the clocks of the others stand.
	for _, sure := range []bool{true, false} {
		for _, ch := range m.channels {
			if err := ctx.Err(); err != nil {
				return nil, err
			}
			if (ch.sure && ch.shape != chain) == sure {
				m.matchChannel(ch)
				ch.lanes = nil
			}
		}
	}
	res.Groups = m.groups
	for _, links := range res.links {
		slices.SortStableFunc(links, func(a, b Link) int { return cmp.Compare(a.Event, b.Event) })
		if first := slices.IndexFunc(links, func(l Link) bool { return res.Ops[l.Op].count > 1 }); first >= 0 {
			res.Ops[links[first].Op].Flags |= First
		}
	}
	m.report()
	return m, nil
}

func (m *matcher) matchChannel(ch *channel) {
	lanes := make([]*lane, len(ch.lanes))
	for i, l := range ch.lanes {
		lanes[i] = newLane(m.Ranks[l.rank], l)
		lanes[i].renumber(m.ahead[l.rank])
	}
	switch ch.shape {
	case apart:
		for _, l := range lanes {
			if len(lanes) > 1 && slices.ContainsFunc(l.items, func(it item) bool { return it.step != noStep || !l.Marked }) {
				m.adrift = append(m.adrift, l.ID)
			}
		}
		m.emitAlone(ch, lanes)
	case chain:
		m.matchChain(ch, lanes)
	default:
		for _, apart := range byStream(lanes) {
			m.matchTogether(ch, apart)
		}
	}
}

// mostRounds bounds the work spent on operations that the first reference lacks.
const mostRounds = 3

// matchTogether matches a channel in which all members take part in every
// operation. Each lane is aligned with one reference, so the cost is linear.
func (m *matcher) matchTogether(ch *channel, lanes []*lane) {
	expected := m.presentMembers(ch.group)
	for round := 0; round < mostRounds && len(lanes) > 1; round++ {
		reference := slices.MaxFunc(lanes, func(a, b *lane) int { return cmp.Compare(len(a.items), len(b.items)) })
		partners := make([][]int32, len(lanes))
		for i, l := range lanes {
			if l == reference {
				partners[i] = identity(len(l.items))
			} else {
				partners[i] = m.align(reference, l, ch.sure && round == 0)
			}
		}
		if round == 0 && m.groups[ch.group].Assumed && !mostlyShared(reference, partners) {
			m.abandoned = append(m.abandoned, ch.group)
			m.emitAlone(ch, lanes)
			return
		}
		var parts []part
		for k := range reference.items {
			parts = parts[:0]
			for i, l := range lanes {
				if at := partners[i][k]; at != capture.None {
					parts = append(parts, part{l, &l.items[at]})
				}
			}
			m.emit(ch, parts, expected)
		}
		lanes = unmatched(lanes)
	}
	for _, l := range lanes {
		for k := range l.items {
			m.emit(ch, []part{{l, &l.items[k]}}, expected)
		}
	}
}

// mostlyShared reports whether enough of the reference's operations were found
// on most other ranks to believe that those ranks form one group.
func mostlyShared(reference *lane, partners [][]int32) bool {
	shared, counted := 0, 0
	for k := range reference.items {
		found := 0
		for _, p := range partners {
			if p[k] != capture.None {
				found++
			}
		}
		if 4*found >= 3*len(partners) {
			shared++
		} else if reference.items[k].step == noStep && reference.Marked {
			continue // left over from before the recording
		}
		counted++
	}
	return 5*shared >= 2*counted
}

// unmatched returns the lanes with only the items that are in no operation yet.
func unmatched(lanes []*lane) []*lane {
	var rest []*lane
	for _, l := range lanes {
		if left := l.only(func(_ int, it *item) bool { return !it.done }); len(left.items) > 0 {
			rest = append(rest, left)
		}
	}
	return rest
}

func identity(n int) []int32 {
	out := make([]int32, n)
	for i := range out {
		out[i] = int32(i)
	}
	return out
}

// presentMembers returns the indexes of a group's ranks that are in the capture.
func (m *matcher) presentMembers(group int32) []int32 {
	var present []int32
	for _, id := range m.groups[group].Members {
		if n, ok := slices.BinarySearchFunc(m.Ranks, id, func(r *timeline.Rank, id int) int { return r.ID - id }); ok {
			present = append(present, int32(n))
		}
	}
	return present
}

// part is one lane's item in an operation.
type part struct {
	lane *lane
	item *item
}

func (m *matcher) emitAlone(ch *channel, lanes []*lane) {
	for _, l := range lanes {
		for k := range l.items {
			m.emit(ch, []part{{l, &l.items[k]}}, nil)
		}
	}
}

// emit adds an operation. expected lists the ranks that should be among its members.
func (m *matcher) emit(ch *channel, parts []part, expected []int32) {
	res, first := m.res, parts[0].item
	op := Op{
		Transfer: first.end - first.start, Bytes: capture.None, Group: ch.group, Dimension: first.dimension,
		first: int32(len(res.members)), count: int32(len(parts)),
	}
	for _, p := range parts {
		it := p.item
		it.done = true
		op.Transfer, op.Bytes = min(op.Transfer, it.end-it.start), max(op.Bytes, it.bytes)
		if op.Collective == trace.UnknownCollective || it.collective == trace.SendRecv {
			op.Collective = it.collective
		}
		res.members = append(res.members, Member{p.lane.index, it.event})
		res.links[p.lane.index] = append(res.links[p.lane.index], Link{it.event, int32(len(res.Ops))})
	}
	if op.Collective == trace.Recv {
		op.Collective = trace.Send
	}
	if len(parts) == m.groups[ch.group].Size && !ch.open {
		op.Flags |= Complete
	}
	if len(parts) < len(expected) && m.noteAbsent(ch.group, parts, expected) {
		op.Flags |= Disputed
	}
	if (len(parts) < len(expected) || ch.shape != together && len(parts) == 1) && first.step == noStep && parts[0].lane.Marked {
		op.Flags |= Early
	}
	res.Ops = append(res.Ops, op)
}
