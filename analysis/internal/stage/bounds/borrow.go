package bounds

import (
	"cmp"
	"hash/maphash"
	"maps"
	"slices"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/roofline"
	"github.com/rankbook/rankbook/analysis/trace"
)

// A kernel without an operator, an orphan, is compared with the kernels that
// have one by the sequence that it begins and the sequence that it ends, on its
// stream. Sequences double in length until the kernels that still match agree
// on one verdict, or none matches any more. Each round costs one pass over the
// kernels that matched in the round before.
const (
	convincing   = 4    // kernels in a match, where the run of orphans is long enough for that
	longestMatch = 1024 // beyond this a sequence stays ambiguous
	// The same kernel with other shapes often has the same name and grid, so
	// the duration must be close as well. Communication beside a kernel slows it.
	muchFaster = 1.5
	muchSlower = 2.0
	jitter     = 2 * time.Microsecond
)

// place is a kernel in the sequence of its stream.
type place struct {
	event      int32
	lent       bool  // it is of the other capture
	first, end int32 // of its stream among the places
}

// orphan is a kernel that looks for a verdict.
type orphan struct {
	place int32
	need  int32 // the least length of a match
}

// match sums up the kernels that share a sequence with an orphan.
type match struct {
	mark              mark // 0 until there is one
	ambiguous         bool
	shortest, longest time.Duration
}

func (m *match) add(o match) {
	switch {
	case o.mark == 0:
	case m.mark == 0:
		*m = o
	default:
		m.ambiguous = m.ambiguous || o.ambiguous || m.mark != o.mark
		m.shortest, m.longest = min(m.shortest, o.shortest), max(m.longest, o.longest)
	}
}

// loan is a rank of another capture, whose kernels lend as the rank's own do.
type loan struct {
	*Rank
	rows []int32 // for each of its rows, the borrower's with the same verdict
}

// loanOf gives r a row for each of the lender's verdicts, on r's device. It returns nil for no lender.
func (c *Analyzer) loanOf(r, lender *Rank) *loan {
	if lender == nil {
		return nil
	}
	l, own := &loan{Rank: lender}, map[*roofline.Verdict]int32{}
	for n, row := range r.Rows {
		own[row.Verdict] = int32(n)
	}
	for _, row := range lender.Rows {
		v := *row.Verdict
		if v.Device = r.Device; v.Evidence == roofline.ByShapes {
			v.Bound = cmp.Or(boundByWork(v.Work, r.Device, false), v.Bound)
		}
		shared := c.intern(v)
		if _, ok := own[shared]; !ok {
			own[shared], r.Rows = int32(len(r.Rows)), append(r.Rows, Row{Verdict: shared, Kernel: capture.None})
		}
		l.rows = append(l.rows, own[shared])
	}
	r.lent = true
	return l
}

// isOrphan reports whether an event has no operator or, with another capture to ask, none with shapes.
func (r *Rank) isOrphan(event int32) bool {
	t := r.Timeline
	return t.Events.Call[event] == capture.None || t.Events.Flags[event]&capture.FromGraph != 0 || r.lent && t.Op(int(event)).Inputs == nil
}

func (r *Rank) mayBorrow() bool {
	lends := func(row Row) bool { return row.Verdict.Shapes != "" && row.Verdict.Work.Known() }
	if slices.ContainsFunc(r.Rows, lends) {
		for i, m := range r.marks {
			if m != 0 && r.isOrphan(int32(i)) {
				return true
			}
		}
	}
	return false
}

func (r *Rank) borrow(l *loan) {
	if !r.mayBorrow() {
		return
	}
	s := r.sequences(l)
	orphans, lenders := r.orphansAndLenders(s)
	for length := int32(1); len(orphans) > 0; length *= 2 {
		var matches map[uint64]*match
		matches, lenders = r.matchAll(s, orphans, lenders, length)
		orphans = slices.DeleteFunc(orphans, func(o *orphan) bool {
			var m match
			for _, key := range s.keys(o.place, length) {
				if key != 0 {
					m.add(*matches[key])
				}
			}
			if m.mark != 0 && !m.ambiguous && length >= o.need {
				r.take(s.places[o.place].event, m)
				return true
			}
			return m.mark == 0 || length >= longestMatch
		})
	}
}

// matchAll returns what the lenders say of each sequence that an orphan has, and those that said anything.
func (r *Rank) matchAll(s *sequences, orphans []*orphan, lenders []int32, length int32) (map[uint64]*match, []int32) {
	matches := map[uint64]*match{}
	for _, o := range orphans {
		for _, key := range s.keys(o.place, length) {
			if key != 0 && matches[key] == nil {
				matches[key] = new(match)
			}
		}
	}
	return matches, slices.DeleteFunc(lenders, func(p int32) bool {
		from, event, unwanted := r, s.places[p].event, true
		if s.places[p].lent {
			from = s.loan.Rank
		}
		d, verdict := from.Timeline.Events.Dur[event], from.marks[event]
		if s.places[p].lent {
			verdict = markOf(s.loan.rows[verdict.row()]) | verdict&carries
		}
		for _, key := range s.keys(p, length) {
			if m := matches[key]; m != nil {
				m.add(match{mark: verdict, shortest: d, longest: d})
				unwanted = false
			}
		}
		return unwanted
	})
}

func (r *Rank) take(event int32, m match) {
	v, d := r.Rows[m.mark.row()].Verdict, float64(r.Timeline.Events.Dur[event])
	if !v.Work.Known() || d < float64(m.shortest-jitter)/muchFaster || d > float64(m.longest+jitter)*muchSlower {
		return
	}
	if r.marks[event] = m.mark; v.Evidence == roofline.ByShapes {
		r.marks[event] |= borrowed
	}
}

func (r *Rank) orphansAndLenders(s *sequences) (orphans []*orphan, lenders []int32) {
	events := &r.Timeline.Events
	for p := int32(0); int(p) < len(s.places); {
		first := s.places[p].event
		if lent := s.places[p].lent; lent || !r.isOrphan(first) {
			if !lent || !s.loan.isOrphan(first) {
				lenders = append(lenders, p)
			}
			p++
			continue
		}
		// A run is the orphans of one graph launch, or of none.
		end := p + 1
		for end < s.places[p].end && r.isOrphan(s.places[end].event) && events.Launch[s.places[end].event] == events.Launch[first] {
			end++
		}
		need := int32(convincing)
		if end-p < 2*convincing-1 && events.Flags[first]&(capture.Launched|capture.FromGraph) != capture.Launched {
			need = min(end-p, 2)
		}
		for ; p < end; p++ {
			orphans = append(orphans, &orphan{place: p, need: need})
		}
	}
	return orphans, lenders
}

// sequences holds the computing kernels stream by stream, with a running
// polynomial hash of their names and grids, from which that of any stretch follows.
type sequences struct {
	loan   *loan
	places []place
	hashes []uint64 // of the places before each
	powers [longestMatch + 1]uint64
}

func (r *Rank) sequences(l *loan) *sequences {
	t := r.Timeline
	useGrids := true // ROCm records the grid with the launch, so an orphan may have none
	for i, d := range t.Events.Detail {
		if t.Events.Kind[i] == trace.Compute && r.isOrphan(int32(i)) {
			useGrids = useGrids && d != capture.None && t.Details.At(d).Grid != [3]int32{}
		}
	}
	s := &sequences{loan: l, places: make([]place, 0, len(r.marks)), hashes: make([]uint64, 1, len(r.marks)+1)}
	seed := maphash.MakeSeed()
	s.add(r, false, useGrids, seed)
	if l != nil {
		s.add(l.Rank, true, useGrids, seed)
	}
	s.powers[0] = 1
	for i := range longestMatch {
		s.powers[i+1] = s.powers[i] * hashBase
	}
	return s
}

// add appends a rank's streams.
func (s *sequences) add(r *Rank, lent, useGrids bool, seed maphash.Seed) {
	t := r.Timeline
	byStream, names := map[int32][]int32{}, make([]uint64, len(t.Names))
	for i, m := range r.marks {
		if m != 0 {
			byStream[t.Events.Stream[i]] = append(byStream[t.Events.Stream[i]], int32(i))
		}
	}
	for i, name := range t.Names {
		names[i] = maphash.String(seed, name)
	}
	for _, stream := range slices.Sorted(maps.Keys(byStream)) {
		first := int32(len(s.places))
		for _, event := range byStream[stream] {
			token := names[t.Events.Name[event]]
			var grid [3]int32
			if d := t.Events.Detail[event]; d != capture.None && useGrids {
				grid = t.Details.At(d).Grid
			}
			for _, n := range grid {
				token = mix(token + uint64(n))
			}
			s.hashes = append(s.hashes, s.hashes[len(s.places)]*hashBase+token)
			s.places = append(s.places, place{event, lent, first, first + int32(len(byStream[stream]))})
		}
	}
}

const hashBase = 0x9e3779b97f4a7c15

func mix(x uint64) uint64 {
	x = (x ^ x>>31) * 0xbf58476d1ce4e5b9
	return x ^ x>>29
}

// keys identifies the sequences of that length that begin and end at a place.
// A key is 0 where the stream is too short.
func (s *sequences) keys(p, length int32) (keys [2]uint64) {
	for side, from := range [2]int32{p, p + 1 - length} {
		if at := s.places[p]; from >= at.first && from+length <= at.end {
			keys[side] = (s.hashes[from+length]-s.hashes[from]*s.powers[length])<<2 | uint64(side+1)
		}
	}
	return keys
}
