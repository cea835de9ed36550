package match

import (
	"slices"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/trace"
)

// matchChain matches the transfers of a pipeline of more than two stages that
// name no peer. Position alone would pair the wrong ones, since a middle stage
// talks to two neighbours and the stages at the ends to one.
func (m *matcher) matchChain(ch *channel, lanes []*lane) {
	stages := m.groups[ch.group].Members
	stageOf := func(l *lane) int {
		at, _ := slices.BinarySearch(stages, l.ID)
		return at
	}
	for i, a := range lanes[:len(lanes)-1] {
		b := lanes[i+1]
		if stageOf(b) != stageOf(a)+1 {
			continue
		}
		ours, theirs := facing(a, stageOf(a), len(stages), true), facing(b, stageOf(b), len(stages), false)
		p := byPosition(ours, theirs, false)
		offset, steady := offsetOf(ours, theirs, p)
		if steady = steady && 2*p.count() > len(ours.items); steady {
			byTime(ours, theirs, p, offset)
		} else { // another schedule: only time can tell
			waiting := func(_ int, it *item) bool { return !it.done }
			ours, theirs = a.only(waiting), b.only(waiting)
			p = noPairs(len(ours.items))
			if offset, ok := m.findOffset(ours, theirs); ok {
				byTime(ours, theirs, p, offset)
			}
		}
		// A batch found by time may involve a third stage as well.
		hop := &channel{group: m.pairGroup(ch.group, a.ID, b.ID), open: !steady}
		done := map[Member]bool{}
		for k, at := range p {
			if at == capture.None {
				continue
			}
			if x, y := &ours.items[k], &theirs.items[at]; x.collective != y.collective || x.collective == trace.SendRecv {
				m.emit(hop, []part{{ours, x}, {theirs, y}}, nil)
				done[Member{a.index, x.event}], done[Member{b.index, y.event}] = true, true
			}
		}
		for _, l := range []*lane{a, b} {
			for k := range l.items {
				l.items[k].done = l.items[k].done || done[Member{l.index, l.items[k].event}]
			}
		}
	}
	m.emitAlone(ch, unmatched(lanes))
}

// facing returns the batches that a stage exchanges with the next stage, or
// with the one before, if it runs the one-forward-one-backward schedule. A
// middle stage then turns to each in turn, the one before first. If it never
// leaves the warm-up, the turns change places half way.
func facing(l *lane, stage, stages int, next bool) *lane {
	if stage == 0 || stage == stages-1 {
		return l.only(func(_ int, it *item) bool { return !it.done })
	}
	toNext := make([]bool, len(l.items))
	for _, step := range l.bySteps() {
		for at, k := range step {
			swapped := len(step)%2 == 0 && at >= len(step)/2
			toNext[k] = (at%2 == 1) != swapped
		}
	}
	return l.only(func(k int, it *item) bool { return toNext[k] == next && !it.done })
}
