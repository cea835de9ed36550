package synth

import (
	"context"
	"errors"
	"math"
	"slices"
)

// A channel is a series of meetings of the same ranks: a group's collectives, or the sends from one rank to another.
type channel struct {
	group      *group
	members    []int
	leavesNode bool
	slowness   float64
	meetings   []meeting

	// The meeting that is gathering.
	arrived       int
	latest        int64
	present       int // members whose event is written
	latestPresent int64
	soonestExit   int64
	longestMatmul int64
}

// A meeting is the outcome of one communication. It is all that a rank needs to
// know of the others, so once all are known any rank can be replayed alone.
type meeting struct {
	start, end int64 // of the transfer
	shortest   int64 // duration, among the members present; 0 unless there are two
}

// A schedule is a job run to its end.
type schedule struct {
	cfg        *Config
	grid       *grid
	device     *device
	untidy     Untidy
	programs   []program
	stageScale []float64 // multiplies each stage's kernels' durations
	paces      []pace
	unevenness float64
	present    []bool
	channels   []channel
	routes     [][routes]int32 // each rank's channel for each route
	end        int64           // of the last rank's last step
}

// A scenario is what differs between a job and the same job fixed.
type scenario struct {
	faults      []Fault
	programs    []program
	stageScale  []float64
	healthyStep float64
	untidy      Untidy
}

func newSchedule(ctx context.Context, m *model, sc scenario) (*schedule, error) {
	s := &schedule{cfg: m.cfg, grid: m.grid, device: m.device, programs: sc.programs, stageScale: sc.stageScale, untidy: sc.untidy}
	s.present = make([]bool, s.cfg.world())
	for _, rank := range s.cfg.written() {
		s.present[rank] = true
	}
	s.connect()
	s.plant(sc.faults, sc.healthyStep)
	return s, s.run(ctx)
}

func (c *Config) written() []int {
	if len(c.Ranks) > 0 {
		return c.Ranks
	}
	all := make([]int, c.world())
	for rank := range all {
		all[rank] = rank
	}
	return all
}

// connect makes the channels.
func (s *schedule) connect() {
	s.routes = make([][routes]int32, s.cfg.world())
	add := func(g *group, members ...int) int32 {
		ch := channel{group: g, members: members, slowness: 1}
		for _, rank := range members {
			ch.leavesNode = ch.leavesNode || s.grid.node(rank) != s.grid.node(members[0])
		}
		s.channels = append(s.channels, ch)
		return int32(len(s.channels) - 1)
	}
	pair := func(g *group, from, to int, out, in route) {
		id := add(g, from, to)
		s.routes[from][out], s.routes[to][in] = id, id
	}
	for rank, groups := range s.grid.groups {
		for kind, g := range groups {
			if g == nil || g.members[0] != rank || len(g.members) == 1 {
				continue
			}
			id := add(g, g.members...)
			for i, member := range g.members {
				s.routes[member][kind] = id
				next := g.members[(i+1)%len(g.members)]
				switch {
				case g.kind == groupCP:
					pair(g, member, next, sendRing, recvRing)
				case g.kind != groupPP || next == rank:
				case s.cfg.Coalesce:
					// One batched operation serves both directions.
					pair(g, member, next, sendNextStage, sendPreviousStage)
				default:
					pair(g, member, next, sendNextStage, recvPreviousStage)
					pair(g, next, member, sendPreviousStage, recvNextStage)
				}
			}
		}
	}
}

// run holds every meeting. Each rank goes on until it needs the outcome of a
// meeting that others have yet to reach; the last to arrive wakes the rest.
func (s *schedule) run(ctx context.Context) error {
	runners := make([]runner, s.cfg.world())
	ready, queued := make([]int, len(runners)), make([]bool, len(runners))
	wake := func(members []int) {
		for _, rank := range members {
			if !queued[rank] {
				ready, queued[rank] = append(ready, rank), true
			}
		}
	}
	for rank := range runners {
		runners[rank] = s.newRunner(rank)
		runners[rank].wake = wake
		ready[rank], queued[rank] = rank, true
	}
	for turn := 0; len(ready) > 0; turn++ {
		if turn%1024 == 0 && ctx.Err() != nil {
			return ctx.Err()
		}
		rank := ready[len(ready)-1]
		ready, queued[rank] = ready[:len(ready)-1], false
		for r := &runners[rank]; r.step < s.cfg.Steps; {
			if !r.runStep() {
				break
			}
		}
	}
	for i := range runners {
		if runners[i].step < s.cfg.Steps {
			return errors.New("the synthetic job deadlocked; please report its settings as a bug")
		}
		s.end = max(s.end, slices.Max(runners[i].streams[:]))
	}
	return nil
}

// arrive adds a rank to the channel's gathering meeting, and reports whether it was the last.
func (s *schedule) arrive(id int32, rank int, e *event) bool {
	ch := &s.channels[id]
	if ch.arrived == 0 {
		ch.latest, ch.latestPresent, ch.longestMatmul = 0, math.MinInt64, 0
		ch.present, ch.soonestExit = 0, math.MaxInt64
	}
	ch.arrived++
	ch.latest, ch.longestMatmul = max(ch.latest, e.start), max(ch.longestMatmul, e.matmul)
	if s.present[rank] && !e.dropped {
		delay := s.exitDelay(rank, e)
		ch.present, ch.latestPresent, ch.soonestExit = ch.present+1, max(ch.latestPresent, e.start-delay), min(ch.soonestExit, delay)
	}
	if ch.arrived < len(ch.members) {
		return false
	}
	noise := jitter(mix(s.cfg.Seed, drawTransfer|uint64(id)<<8, uint64(len(ch.meetings))), s.cfg.Noise)
	t := int64(s.device.transferTime(e.op.transfer, len(ch.members), ch.leavesNode) * ch.slowness * noise)
	// A fused kernel works in tiles, and hides all but one tile of its shorter half.
	const tiles = 4
	end := ch.latest + max(t, ch.longestMatmul) + min(t, ch.longestMatmul)/tiles
	m := meeting{start: ch.latest, end: end}
	switch {
	case ch.present < 2:
	case s.hidesWait(e):
		m.shortest = end - ch.latest + ch.soonestExit
	default:
		m.shortest = end - ch.latestPresent
	}
	ch.meetings = append(ch.meetings, m)
	ch.arrived = 0
	return true
}

// hidesWait reports whether e is recorded only from the start of its transfer. A fused kernel computes while it waits.
func (s *schedule) hidesWait(e *event) bool {
	return s.untidy.UnrecordedWaits && e.op.class == classComm
}

// exitDelay is how long after a communication's end one member's kernel ends.
func (s *schedule) exitDelay(rank int, e *event) int64 {
	if s.cfg.Noise == 0 {
		return 0
	}
	return int64(mix(s.cfg.Seed, drawExit|uint64(rank)<<8, uint64(e.serial)) >> 54)
}

// clock is what a rank's clock reads at the job's time zero, less what a true one reads.
func (s *schedule) clock(rank int) int64 {
	spread := (2*uniform(mix(s.cfg.Seed, drawClock, uint64(s.grid.node(rank)))) - 1) * float64(s.cfg.ClockSpread)
	return int64(spread) + int64(s.cfg.ClockOffsets[rank])
}

// replay runs one rank again and tells the observer all that it does.
func (s *schedule) replay(ctx context.Context, rank int, o observer) error {
	r := s.newRunner(rank)
	r.observer = o
	for r.step < s.cfg.Steps && ctx.Err() == nil {
		r.runStep()
	}
	return ctx.Err()
}
