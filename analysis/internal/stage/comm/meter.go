package comm

import (
	"slices"
	"strings"
	"time"

	"github.com/rankbook/rankbook/analysis/device"
	"github.com/rankbook/rankbook/analysis/internal/interval"
	"github.com/rankbook/rankbook/analysis/internal/match"
	"github.com/rankbook/rankbook/analysis/internal/stats"
	"github.com/rankbook/rankbook/analysis/internal/tally"
	"github.com/rankbook/rankbook/analysis/internal/timeline"
	"github.com/rankbook/rankbook/analysis/profiletime"
	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/analysis/trace"
	"github.com/rankbook/rankbook/internal/scratch"
)

// Why a figure is unknown.
const (
	noPartner   = "the other members' parts of the operations were not found"
	noMembers   = "the trace does not say who takes part"
	noKernels   = "the rank's kernels were not recorded"
	noTransfers = "there are no sends or receives"
	noRing      = "context parallelism runs no ring of sends and receives here"
	noAttention = "no attention kernel was found beside the ring's transfers"
	noAllToAll  = "there are no all-to-alls"
)

const dimensionCount = trace.MC2 + 1

// meter measures one rank.
type meter struct {
	*timeline.Rank
	index      int
	matched    *match.Result
	firstStage bool
	device     *device.Profile
	matmuls    *matmulTimes
	hiding     *interval.Walk
	kernels    []kernelClass // beside Names, filled in as needed
	sources    matmulSources
}

func newMeter(in input, n int, matmuls *matmulTimes) *meter {
	r := in.Matched.Ranks[n]
	return &meter{
		Rank: r, index: n, matched: in.Matched, firstStage: in.Tree.Layout.Coord(r.ID).PP == 0,
		device: in.Devices[n], matmuls: matmuls,
	}
}

// part is the rank's part in one operation.
type part struct {
	*match.Op
	event                      int
	start, end                 time.Duration
	role                       match.Role
	wait, overlap, exposedWait profiletime.Time
	// lowerBound says that the true wait may be longer.
	lowerBound bool
}

var spareParts scratch.Pool[part]

func (p *part) duration() time.Duration { return p.end - p.start }

// measure returns the rank's figures, and those of its usual steps.
func (m *meter) measure() (out profiletime.Rank, usual []profiletime.Profile) {
	windows := make([][]part, len(m.Windows))
	links, fused := m.matched.Links(m.index), m.matched.Fused.Links(m.index)
	hiding, room := m.Hiding(), spareParts.Get(len(links))
	defer hiding.Release()
	defer spareParts.Put(room)
	m.hiding = hiding.Walk()
	counts := make([]int, len(windows))
	for _, l := range links {
		counts[m.WindowOf(int(l.Event))]++
	}
	for w, n := range counts {
		windows[w], room = room[:0:n], room[n:n]
	}
	for _, l := range links {
		// A fused kernel stands for the communication that runs beside it.
		if m.matched.Ops[l.Op].Dimension != trace.MC2 || len(fused) == 0 {
			w := m.WindowOf(int(l.Event))
			windows[w] = append(windows[w], m.partIn(m.matched, l, w))
		}
	}
	for _, l := range fused {
		w := m.WindowOf(int(l.Event))
		windows[w] = append(windows[w], m.partIn(m.matched.Fused, l, w))
	}

	out = profiletime.Rank{ID: m.ID, Steps: make([]profiletime.Step, len(m.Windows))}
	blocking := m.blocking(windows, new(interval.Set))
	var settled []byDimension
	if m.Skew.Length() > 0 {
		settled = m.blocking(windows, m.Skew)
	}
	var whole sums
	for w, window := range m.Windows {
		var step sums
		for _, a := range []*sums{&step, &whole} {
			a.addBlocking(blocking[w])
		}
		m.addStep(windows[w], &step, &whole)
		out.Steps[w] = profiletime.Step{Number: window.Number, Complete: window.Complete, Profile: step.profile()}
		switch {
		case !window.Usual:
		case window.Skew.Total == 0:
			usual = append(usual, out.Steps[w].Profile)
		default:
			var trimmed sums
			trimmed.addBlocking(settled[w])
			m.addStep(m.withoutSkew(windows[w]), &trimmed)
			usual = append(usual, trimmed.profile())
		}
	}
	out.Capture = whole.profile()
	return out, usual
}

// withoutSkew returns a step's parts as if none had waited for a rank to begin recording.
func (m *meter) withoutSkew(parts []part) []part {
	parts = slices.Clone(parts)
	for i := range parts {
		p := &parts[i]
		skew := min(m.Skew.Within(p.start, p.end), p.exposedWait.Value)
		p.start, p.wait.Value, p.exposedWait.Value = p.start+skew, p.wait.Value-skew, p.exposedWait.Value-skew
	}
	return parts
}

func (m *meter) partIn(matched *match.Result, l match.Link, window int) part {
	op, i := &matched.Ops[l.Op], int(l.Event)
	group := &matched.Groups[op.Group]
	p := part{Op: op, event: i, start: m.Events.Start[i], end: m.Events.End(i), role: group.Role, lowerBound: !op.Is(match.Complete)}
	if p.wait = table.Unknown[time.Duration](whyNoWait(group)); op.WaitKnown() {
		p.wait = table.Known(p.duration() - op.Transfer)
	}
	// A summary tells how much is hidden in all, which settles each operation's share only if that is none or all.
	switch split := m.Windows[window].Split; {
	case !m.SummaryOnly() && m.Events.Kind[i].Computing(): // a fused kernel hides its own transfer
		p.overlap, p.exposedWait = table.Known(p.duration()), p.wait
		p.exposedWait.Value = 0
	case !m.SummaryOnly():
		p.overlap, p.exposedWait = table.Known(m.hiding.Within(p.start, p.end)), p.wait
		// The waiting comes first: the transfer begins when the last member arrives.
		p.exposedWait.Value -= m.hiding.Within(p.start, p.start+p.wait.Value)
	case split.Overlapped == 0:
		p.overlap, p.exposedWait = table.Known[time.Duration](0), p.wait
	case split.Communication == 0:
		p.overlap, p.exposedWait = table.Known(p.duration()), table.Known[time.Duration](0)
	default:
		p.overlap, p.exposedWait = table.Unknown[time.Duration](noKernels), table.Unknown[time.Duration](noKernels)
	}
	return p
}

// whyNoWait says why an operation of the group has one member.
func whyNoWait(g *match.Group) string {
	switch {
	case g.Size == 1:
		return tally.AloneInGroup
	case g.Members == nil:
		return noMembers
	}
	return noPartner
}

// addStep adds one step's operations to each sums.
func (m *meter) addStep(parts []part, totals ...*sums) {
	var pipeline, ring []*part
	for i := range parts {
		p := &parts[i]
		var matmul profiletime.Time
		switch {
		case p.Dimension == trace.MC2:
			matmul = m.matmulTime(p)
		case p.Dimension == trace.PP && p.Collective.PointToPoint():
			pipeline = append(pipeline, p)
		case p.Dimension == trace.CP && (p.Collective.PointToPoint() || m.rotates(p)):
			ring = append(ring, p)
		}
		// Expert kernels that only tell the peers what is coming carry no tokens.
		exchange := p.Dimension == trace.EP && p.Collective == trace.AllToAll && !strings.Contains(m.Name(p.event), "notify")
		for _, a := range totals {
			a.add(p, matmul, exchange)
		}
	}
	if len(pipeline) > 0 {
		for _, a := range totals {
			a.addBubbles(parts, pipeline, m.firstStage)
		}
	}
	if len(ring) > 0 {
		forward, backward, vector := m.ringWork(ring)
		for _, a := range totals {
			a.attentionForward.Add(forward)
			a.attentionBackward.Add(backward)
			a.vector.Add(vector)
		}
	}
}

type byDimension = [dimensionCount]time.Duration

// blocking divides each window's exposed communication among the dimensions, less the time left out.
func (m *meter) blocking(parts [][]part, leftOut *interval.Set) []byDimension {
	out := make([]byDimension, len(m.Windows))
	if !m.SummaryOnly() {
		m.shareExposed(m.matched.Links(m.index), leftOut, func(w int) (time.Duration, time.Duration) { return m.Windows[w].Start, m.Windows[w].End }, out)
		return out
	}
	for w, window := range m.Windows {
		links := make([]match.Link, len(parts[w]))
		for i, p := range parts[w] {
			op, _ := m.matched.OpAt(m.index, p.event)
			links[i] = match.Link{Event: int32(p.event), Op: int32(op)}
		}
		m.shareExposed(links, leftOut, func(int) (time.Duration, time.Duration) { return -1 << 61, 1 << 62 }, out[w:w+1])
		// With no kernels to look at, every dimension is taken to be as exposed as the others.
		var sum time.Duration
		for _, d := range out[w] {
			sum += d
		}
		left := window.Split.Communication
		for d, share := range out[w] {
			if share > 0 {
				out[w][d] = time.Duration(float64(left) * (float64(share) / float64(sum)))
				left, sum = left-out[w][d], sum-share
			}
		}
	}
	return out
}

// shareExposed gives each stretch in which operations run and nothing computes
// to their dimensions in equal parts, in the window that holds it.
func (m *meter) shareExposed(links []match.Link, leftOut *interval.Set, window func(int) (start, end time.Duration), out []byDimension) {
	edges := spareEdges.Get(2 * len(links))
	defer spareEdges.Put(edges)
	for _, l := range links {
		d := m.matched.Ops[l.Op].Dimension
		edges = append(edges, edge{m.Events.Start[l.Event], d, 1}, edge{m.Events.End(int(l.Event)), d, -1})
	}
	stats.SortNearly(edges, func(e edge) time.Duration { return e.at })
	var running byDimension
	var all time.Duration
	w := 0
	for i, e := range edges {
		running[e.dimension] += time.Duration(e.change)
		if all += time.Duration(e.change); all == 0 {
			continue
		}
		for from, to := e.at, edges[i+1].at; w < len(out); w++ {
			start, end := window(w)
			a, b := max(from, start), min(to, end)
			left, sharers := max(0, b-a)-m.hiding.Within(a, b)-leftOut.Within(a, b), all
			for d, n := range running {
				if n > 0 {
					share := left * n / sharers
					out[w][d] += share
					left, sharers = left-share, sharers-n
				}
			}
			if to <= end {
				break
			}
		}
	}
}

// An edge is where a communication begins or ends.
type edge struct {
	at        time.Duration
	dimension trace.Dimension
	change    int8
}

var spareEdges scratch.Pool[edge]
