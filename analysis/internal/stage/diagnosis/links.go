package diagnosis

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sort"
	"time"

	"github.com/rankbook/rankbook/analysis/diagnose"
	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/internal/match"
	"github.com/rankbook/rankbook/analysis/internal/replay"
	"github.com/rankbook/rankbook/analysis/internal/stage/account"
	"github.com/rankbook/rankbook/analysis/internal/stats"
	"github.com/rankbook/rankbook/analysis/trace"
	"github.com/rankbook/rankbook/internal/text"
)

// comms sorts operations into kinds that should take equally long.
type comms struct {
	kindOf  []int32 // by operation
	kinds   []commKind
	typical []time.Duration // by kind: the median transfer
}

type commKind struct {
	dimension  trace.Dimension
	collective trace.Collective
	role       match.Role
	size       int
	bytes      int64
	// Where bytes are unknown, an event table's name stands in for them. A
	// profiler's names tell nothing, so there it is the place within the step.
	name  string
	place int
}

func (j *job) classifyComms() *comms {
	m := j.Matched
	c := &comms{kindOf: make([]int32, len(m.Ops))}
	var kinds capture.Interner[commKind]
	var transfers [][]time.Duration
	for i := range m.Ops {
		op := &m.Ops[i]
		group := &m.Groups[op.Group]
		kind := commKind{op.Dimension, op.Collective, group.Role, group.Size, op.Bytes, "", 0}
		switch first := m.Members(op)[0]; {
		case op.Bytes != capture.None || op.Collective.PointToPoint():
		case !j.ranks[first.Rank].Format.Has(capture.Kernels):
			kind.name = j.ranks[first.Rank].Name(int(first.Event))
		default:
			kind.place = j.placeInStep(first)
		}
		k := kinds.IndexNear(kind, int32(op.Bytes>>8)+int32(kind.place), int32(op.Collective)+int32(op.Dimension)<<8)
		if int(k) == len(transfers) {
			transfers = append(transfers, nil)
		}
		c.kindOf[i], transfers[k] = k, append(transfers[k], j.graph.Ops[i].Transfer)
	}
	c.kinds = kinds.Values
	for _, t := range transfers {
		c.typical = append(c.typical, stats.MedianInPlace(t))
	}
	return c
}

// placeInStep counts the communication that a rank began before this one in the same step.
func (j *job) placeInStep(m match.Member) int {
	r, links := j.ranks[m.Rank], j.Matched.Links(int(m.Rank))
	opened := r.Windows[r.WindowOf(int(m.Event))].Start
	return sort.Search(len(links), func(n int) bool { return links[n].Event >= m.Event }) -
		sort.Search(len(links), func(n int) bool { return r.Events.Start[links[n].Event] >= opened })
}

// A channel is one group's transfers, beside the same transfers in other groups.
type channel struct {
	group            int32
	count            int
	actual, expected time.Duration // over the capture, by medians
	variance         float64       // of their difference, from how the transfers scatter
}

// beyondChance reports whether the channel's excess is more than scatter would give one of so many.
func (c channel) beyondChance(channels int) bool {
	return float64(c.actual-c.expected) > (1+largestByChance(channels))*math.Sqrt(c.variance)
}

func (c channel) ratio() float64 { return float64(c.actual) / float64(max(c.expected, 1)) }

// channels compares each group with those that move the same bytes over the same kind of path.
func (j *job) channels() []channel {
	type peers struct {
		kind  int32
		hosts int // that the group spans; 0 when unknown
		stage int // -1 unless sizes or paths may differ by stage
	}
	type series struct {
		peers int32
		group int32
	}
	m, comms := j.Matched, j.comms()
	var allPeers capture.Interner[peers]
	var allSeries capture.Interner[series]
	var transfers [][]time.Duration
	hosts := slices.Repeat([]int{-1}, len(m.Groups))
	for i := range m.Ops {
		op := &m.Ops[i]
		// Where the members are guessed, a slow group may only be a wrong guess, waiting for its real ones.
		if _, usual := j.inStep(int(m.Members(op)[0].Rank), int(m.Members(op)[0].Event)); j.doubtful(i) || op.Present() < 2 || !usual {
			continue
		}
		members := m.Members(op)
		if hosts[op.Group] < 0 {
			hosts[op.Group] = j.hostsOf(members)
		}
		p := peers{comms.kindOf[i], hosts[op.Group], -1}
		if op.Bytes == capture.None || (p.hosts == 0 && op.Dimension == trace.PP) {
			p.stage = j.stageOf(int(members[0].Rank))
		}
		s := allSeries.IndexNear(series{allPeers.IndexNear(p, p.kind, int32(p.stage)), op.Group}, p.kind, op.Group)
		if int(s) == len(transfers) {
			transfers = append(transfers, nil)
		}
		transfers[s] = append(transfers[s], j.graph.Ops[i].Transfer)
	}
	alike := make([][]int, len(allPeers.Values))
	for s, key := range allSeries.Values {
		alike[key.peers] = append(alike[key.peers], s)
	}
	channels := make([]channel, len(m.Groups))
	for _, list := range alike {
		if len(list) < 2 {
			continue
		}
		medians, errors := make([]time.Duration, len(list)), make([]float64, len(list))
		for n, s := range list {
			medians[n] = stats.MedianInPlace(transfers[s])
			errors[n] = stats.ErrorOfMedian(transfers[s], medians[n])
		}
		othersErrors := stats.OthersMedians(errors)
		for n, others := range stats.OthersMedians(medians) {
			group, count := allSeries.Values[list[n]].group, len(transfers[list[n]])
			c := &channels[group]
			c.group, c.count = group, c.count+count
			c.actual += time.Duration(count) * medians[n]
			c.expected += time.Duration(count) * others
			own, theirs := float64(count)*errors[n], float64(count)*othersErrors[n]
			c.variance += own*own + theirs*theirs/float64(len(list)-1)
		}
	}
	return channels
}

// hostsOf counts the hosts of an operation's members, or returns 0 if one is not recorded.
func (j *job) hostsOf(members []match.Member) int {
	seen := map[string]bool{}
	for _, m := range members {
		seen[j.ranks[m.Rank].Host] = true
	}
	if seen[""] {
		return 0
	}
	return len(seen)
}

// slowLinks finds groups whose transfers take longer than the same ones elsewhere.
func (j *job) slowLinks() []candidate {
	const (
		leastCount  = 2
		leastExcess = 0.002 // of a step
	)
	steps := time.Duration(len(j.graph.Steps))
	compared := slices.DeleteFunc(j.channels(), func(c channel) bool { return c.count < leastCount })
	among := len(compared)
	slow := slices.DeleteFunc(compared, func(c channel) bool {
		return c.ratio() < thresholds.slowLink || !c.beyondChance(among) || j.shareOf((c.actual-c.expected)/steps) < leastExcess
	})
	if len(slow) == 0 {
		return nil
	}
	slices.SortStableFunc(slow, func(a, b channel) int { return cmp.Compare(b.actual-b.expected, a.actual-a.expected) })
	groups := j.Matched.Groups
	factors := slices.Repeat([]float64{1}, len(groups))
	tally := map[int]int{}
	for _, s := range slow {
		factors[s.group] = 1 / s.ratio()
		for _, id := range groups[s.group].Members {
			tally[id]++
		}
	}
	// Ranks that are in every slow group are where the fault is likely to be.
	culprits := j.all(func(r int) bool { return tally[j.ranks[r].ID] == len(slow) })
	shared := len(culprits) > 0
	if !shared {
		culprits = j.all(func(r int) bool { return tally[j.ranks[r].ID] > 0 })
	}
	fix := j.scaleTransfers(func(op int) float64 { return factors[j.graph.Ops[op].Group] })
	var own []account.Line
	for _, s := range slow {
		own = append(own, account.Transfer(groups[s.group].Dimension))
	}
	c, ok := j.straggler(diagnose.SlowLink, culprits, j.saving(fix), own...)
	if !ok {
		return nil
	}
	worst := groups[slow[0].group]
	c.fix, c.Stage, c.Dimension = fix, j.commonStage(culprits), worst.Dimension.String()
	for _, s := range slow[:min(len(slow), 4)] {
		g := groups[s.group]
		c.evidencef("The %s transfers of %s take %s a step, where the same ones in other groups take %s.",
			adjective(g.Dimension), text.Ranks(g.Members), text.Duration(s.actual/steps), text.Duration(s.expected/steps))
	}
	if len(slow) > 1 && shared {
		c.evidencef("All %d slow groups include %s.", len(slow), text.Ranks(c.Ranks))
	}
	if c.Places[0].Host == "" {
		c.Caveats = append(c.Caveats, "The capture names no hosts, so the slow group may simply span more of them than the others do.")
	}
	if j.Matched.Ops[slices.IndexFunc(j.Matched.Ops, func(o match.Op) bool { return o.Group == slow[0].group })].Bytes == capture.None {
		c.doubt("Sizes were not recorded, so the slow group may simply move more data.")
	}
	c.Title = "A network connection is slow"
	c.Action = "Have the network connections of the affected machines checked, since the whole job waits for their data."
	c.Remedy = "Run a bandwidth test on these ranks, and check their links for errors, a reduced width or speed, and traffic from other jobs."
	subject := fmt.Sprintf("%s transfers among %s", adjective(worst.Dimension), c.where())
	if len(culprits) == 1 {
		subject = "transfers to and from " + c.where()
	}
	c.say(fmt.Sprintf("%s take %s as long as the same ones elsewhere", subject, times(slow[0].ratio())), "fixing the link")
	return []candidate{c}
}

// scaleTransfers multiplies each operation's transfer by its factor. It spares
// those that may be mostly waiting for a rank outside the capture: a send or
// receive without its other end, and a group's first operation, which holds the start skew.
func (j *job) scaleTransfers(factor func(op int) float64) replay.Scenario {
	return replay.Scenario{Transfer: func(op int, d time.Duration) time.Duration {
		if o := &j.graph.Ops[op]; j.holdsSkew(op) || (!o.Whole && o.Dimension == trace.PP) {
			return d
		}
		return replay.Scale(d, factor(op))
	}}
}
