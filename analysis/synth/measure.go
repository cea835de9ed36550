package synth

import (
	"cmp"
	"context"
	"slices"
	"sort"
	"time"
)

// firstStep is the number of the first step in the files. Profilers skip the warm-up.
const firstStep = 10

type interval struct{ start, end int64 }

func (i interval) length() time.Duration { return time.Duration(i.end - i.start) }

// A commRecord is what the truth needs of one communication.
type commRecord struct {
	interval
	op     *op
	wait   time.Duration
	known  bool // whether wait is
	matmul time.Duration
}

// A meter works out one rank's truth. The host waits for the device at the end
// of each step, so steps never overlap and each can be measured by itself.
type meter struct {
	deviceOnly
	grid  *grid
	truth RankTruth
	whole tally

	// The step under way. Kernels and copies share one stream, so they come in order and apart.
	kernels, copies []interval
	comms           []commRecord
	ring            [3]time.Duration // forward attention, backward attention, merging
	flops, repeated int64
	missing         Missing

	window interval // of the step before
}

// A tally adds up figures over a step or a capture.
type tally struct {
	Figures
	allToAlls        int
	shortestAllToAll time.Duration
}

func (t *tally) dimension(name string) *Dimension {
	if t.Comm[name] == nil {
		t.Comm[name] = new(Dimension)
	}
	return t.Comm[name]
}

func newTally() tally { return tally{Figures: Figures{Comm: map[string]*Dimension{}}} }

func (s *schedule) measure(ctx context.Context, rank int) (RankTruth, error) {
	at := s.grid.at(rank)
	m := &meter{grid: s.grid, whole: newTally(), truth: RankTruth{
		Rank: rank, DP: at.dp, PP: at.pp, CP: at.cp, TP: at.tp, EP: at.ep,
		Host: s.grid.host(rank), ClockOffset: time.Duration(s.clock(rank)), HostClockOffset: s.untidy.hostClock(rank),
	}}
	err := s.replay(ctx, rank, m)
	m.truth.Figures = m.whole.Figures
	return m.truth, err
}

func (m *meter) memory(_, bytes int64) { m.truth.PeakMemory = max(m.truth.PeakMemory, bytes) }

func (m *meter) device(e *event) {
	i := interval{e.start, e.end}
	if e.dropped {
		m.missing.Events++
		m.missing.Time += i.length()
		return
	}
	m.missing.Wait += time.Duration(e.unrecorded)
	if e.channel != nil {
		c := commRecord{interval: i, op: e.op, known: e.shortest > 0, matmul: time.Duration(e.matmul)}
		if c.known {
			c.wait = i.length() - time.Duration(e.shortest)
		}
		m.comms = append(m.comms, c)
	}
	switch e.op.class {
	case classComm:
		return
	case classCopy:
		m.copies = append(m.copies, i)
		return
	}
	m.kernels = append(m.kernels, i)
	m.flops += e.op.flops
	if e.role&roleRecomputed != 0 {
		m.repeated += e.op.flops
	}
	for n, r := range [...]role{roleRingForward, roleRingBackward, roleRingMerge} {
		if e.role&r != 0 {
			m.ring[n] += i.length()
		}
	}
}

func (m *meter) stepEnded(step int, _, _ int64) {
	slices.SortStableFunc(m.comms, func(a, b commRecord) int { return cmp.Compare(a.start, b.start) })
	split, window := m.split()
	if step > 0 {
		// The pause between two steps belongs to the earlier one.
		pause := time.Duration(window.start - m.window.end)
		for _, s := range []*Split{&m.truth.Steps[step-1].Time, &m.whole.Time} {
			s.Total, s.Free = s.Total+pause, s.Free+pause
		}
	}
	own := newTally()
	m.addTo(&own, split)
	m.addTo(&m.whole, split)
	m.truth.Steps = append(m.truth.Steps, StepTruth{Step: firstStep + step, Figures: own.Figures})
	m.kernels, m.copies, m.comms = m.kernels[:0], m.copies[:0], m.comms[:0]
	m.ring, m.flops, m.repeated, m.missing, m.window = [3]time.Duration{}, 0, 0, Missing{}, window
}

// split divides the time from the step's first event to its last.
func (m *meter) split() (Split, interval) {
	var busy []interval // the union of the communications
	for _, c := range m.comms {
		if n := len(busy); n > 0 && c.start <= busy[n-1].end {
			busy[n-1].end = max(busy[n-1].end, c.end)
		} else {
			busy = append(busy, c.interval)
		}
	}
	window := m.kernels[0]
	for _, list := range [][]interval{m.kernels, m.copies, busy} {
		if len(list) > 0 {
			window = interval{min(window.start, list[0].start), max(window.end, list[len(list)-1].end)}
		}
	}
	s := Split{Total: window.length()}
	for _, i := range m.kernels {
		s.Computing += i.length()
	}
	for _, i := range busy {
		hidden := covered(i, m.kernels)
		s.Overlapped += hidden
		s.Communication += i.length() - hidden
	}
	for _, i := range m.copies {
		s.Copy += i.length() - covered(i, busy)
	}
	s.Free = s.Total - s.Computing - s.Communication - s.Copy
	return s, window
}

// covered is how much of i lies under the given intervals, which are in order and apart.
func covered(i interval, by []interval) (t time.Duration) {
	for _, j := range by[sort.Search(len(by), func(n int) bool { return by[n].end > i.start }):] {
		if j.start >= i.end {
			break
		}
		t += interval{max(i.start, j.start), min(i.end, j.end)}.length()
	}
	return t
}

func (m *meter) addTo(t *tally, s Split) {
	t.Time = Split{
		t.Time.Total + s.Total, t.Time.Computing + s.Computing, t.Time.Communication + s.Communication,
		t.Time.Copy + s.Copy, t.Time.Free + s.Free, t.Time.Overlapped + s.Overlapped,
	}
	t.MatrixFlops += m.flops
	t.RecomputedFlops += m.repeated
	t.Missing = Missing{t.Missing.Wait + m.missing.Wait, t.Missing.Events + m.missing.Events, t.Missing.Time + m.missing.Time}
	var firstHop, lastHop *commRecord
	for i := range m.comms {
		c := &m.comms[i]
		if m.addComm(t, c) == "pp" && c.op.transfer.pointToPoint() {
			firstHop = cmp.Or(firstHop, c)
			if lastHop == nil || c.end > lastHop.end {
				lastHop = c
			}
		}
	}
	if cp := t.Comm["cp"]; cp != nil {
		cp.AttentionForward += m.ring[0]
		cp.AttentionBackward += m.ring[1]
		cp.Vector += m.ring[2]
	}
	if firstHop == nil {
		return
	}
	pp := t.Comm["pp"]
	if m.truth.PP > 0 {
		pp.StartBubble += firstHop.length() - covered(firstHop.interval, m.kernels)
	}
	for _, c := range m.comms {
		if c.start >= lastHop.end {
			pp.EndBubble += c.wait
		}
	}
}

// addComm adds a communication to its dimension's figures, and returns the dimension.
func (m *meter) addComm(t *tally, c *commRecord) string {
	transfer := c.op.transfer
	name := m.grid.dimension(transfer.route.group())
	if c.op.class == classFused {
		name = "mc2"
	}
	d, length, hidden := t.dimension(name), c.length(), covered(c.interval, m.kernels)
	d.Count++
	d.Total += length
	d.Overlap += hidden
	if c.known {
		if d.Wait == nil {
			d.Wait = new(time.Duration)
		}
		*d.Wait += c.wait
	}
	switch name {
	case "tp":
		if hidden == 0 {
			d.FixedTotal += length
			d.FixedWait += c.wait
		}
	case "mc2":
		d.MatmulCompute += c.matmul
	case "dp":
		total, gather, reduce := &d.OtherTotal, &d.OtherGather, &d.OtherReduce
		if transfer.route.group() == groupExpertShard {
			total, gather, reduce = &d.ExpertTotal, &d.ExpertGather, &d.ExpertReduce
		}
		*total += length
		if transfer.kind == allGather {
			*gather += length
			d.OverlapParamGather += hidden
		} else {
			*reduce += length
			d.OverlapGradReduce += hidden
		}
		d.HiddenShare = float64(d.Overlap) / float64(d.Total)
	case "ep":
		t.allToAlls++
		t.shortestAllToAll = min(cmp.Or(t.shortestAllToAll, length), length)
		d.Minimum = time.Duration(t.allToAlls) * t.shortestAllToAll
	case "pp":
		if transfer.pointToPoint() {
			d.EachTransfer = min(cmp.Or(d.EachTransfer, length), length)
		}
	}
	return name
}

func stepTime(ranks []RankTruth) StepTime {
	var all []time.Duration
	for _, r := range ranks {
		for _, s := range r.Steps {
			all = append(all, s.Time.Total)
		}
	}
	slices.Sort(all)
	n := len(all)
	return StepTime{Median: (all[(n-1)/2] + all[n/2]) / 2, Min: all[0], Max: all[n-1], Count: len(ranks[0].Steps)}
}
