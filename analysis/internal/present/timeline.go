package present

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/rankbook/rankbook/analysis/diagnose"
	"github.com/rankbook/rankbook/analysis/internal/replay"
	"github.com/rankbook/rankbook/analysis/roofline"
	"github.com/rankbook/rankbook/analysis/trace"
	"github.com/rankbook/rankbook/internal/text"
)

// TypicalStep returns the number of the usual step whose length is nearest the job's step time.
func (j View) TypicalStep() int {
	g := j.Diagnosis.Graph
	step, nearest := 0, time.Duration(math.MaxInt64)
	for s, length := range g.Measured.Steps {
		// The first step holds the start skew, so it loses a tie.
		if off := (length - j.Steps.Time.Mean).Abs(); off < nearest || (s == 1 && off <= nearest+j.Steps.Time.Mean/200) {
			step, nearest = g.Steps[s], off
		}
	}
	return step
}

// CriticalPath returns the chain of events, across ranks, that decided when a step ended.
func (j View) CriticalPath(step int) (*diagnose.Path, error) {
	if err := j.checkStep(step); err != nil {
		return nil, err
	}
	path := &diagnose.Path{Step: step}
	for _, leg := range j.Diagnosis.Graph.CriticalPath(step) {
		s := diagnose.Segment{Rank: j.Steps.Ranks[leg.Rank].ID, Start: path.Length, Duration: leg.Duration, Name: "(idle)", Operator: "(idle)", Bound: "free"}
		if leg.Event >= 0 {
			s.Name = j.Steps.Ranks[leg.Rank].Name(leg.Event)
			s.Operator, s.Bound = j.label(leg.Rank, leg.Event)
		}
		path.Segments, path.Length = append(path.Segments, s), path.Length+leg.Duration
	}
	return path, nil
}

// recordedSteps returns the numbers of all steps with events, complete or not.
func (j View) recordedSteps() []int {
	steps := map[int]bool{}
	for i, r := range j.Steps.Ranks {
		for _, w := range r.Windows {
			if j.Diagnosis.Graph.Replayed(i) {
				steps[w.Number] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(steps))
}

var errNoKernels = errors.New("the capture holds only summaries of its steps; record kernels to see a timeline or a critical path")

func (j View) checkStep(step int) error {
	steps := j.recordedSteps()
	if len(steps) == 0 {
		return errNoKernels
	}
	if !slices.Contains(steps, step) {
		steps = slices.DeleteFunc(steps, func(s int) bool { return s == trace.LeadIn })
		return fmt.Errorf("the capture does not hold step %d; choose from its %s", step, text.Numbered("step", steps))
	}
	return nil
}

// label returns the operator and the bound that an event is shown under.
func (j View) label(rank, event int) (operator, bound string) {
	r := j.Steps.Ranks[rank]
	operator, kind := r.Name(event), r.Events.Kind[event]
	if kind == trace.Communication {
		if op, ok := j.Comm.Matched.OpAt(rank, event); ok {
			if o := j.Comm.Matched.Ops[op]; o.Collective.PointToPoint() {
				operator = o.Dimension.String() + " " + trace.SendRecv.String()
			} else if o.Collective != trace.UnknownCollective {
				operator = o.Dimension.String() + " " + o.Collective.String()
			}
		}
		return operator, kind.String()
	}
	if op := r.Op(event); op != nil {
		operator = op.Name
	}
	if kind == trace.Copy {
		return operator, kind.String()
	}
	if v := j.Bounds.Ranks[rank].Of(event); v != nil {
		return cmp.Or(v.Within, v.Name), v.Bound.String()
	}
	return operator, roofline.Unknown.String()
}

// Timeline returns one step of the given ranks on one clock, with the critical
// path marked. Given no ranks, it picks the few that matter most to the step.
func (j View) Timeline(step int, ranks ...int) (*diagnose.Timeline, error) {
	if err := j.checkStep(step); err != nil {
		return nil, err
	}
	legs := j.Diagnosis.Graph.CriticalPath(step)
	places, err := j.rankPlaces(ranks)
	if err != nil {
		return nil, err
	}
	if len(places) == 0 {
		places = j.tellingRanks(legs)
	}
	line := &diagnose.Timeline{Step: step, Note: j.alignmentNote(places)}
	critical, events := criticalEvents(legs), 0
	for _, rank := range places {
		for _, w := range j.Steps.Ranks[rank].Windows {
			if w.Number == step {
				events += w.Events
			}
		}
	}
	line.Slices = slices.Grow(line.Slices, events)
	for _, rank := range places {
		line.Ranks = append(line.Ranks, j.Steps.Ranks[rank].ID)
		r := j.Steps.Ranks[rank]
		for i := range r.Events.Len() {
			if r.Windows[r.WindowOf(i)].Number == step {
				line.Slices = append(line.Slices, j.slice(rank, i, critical))
			}
		}
	}
	if len(line.Slices) > 0 {
		line.Origin = slices.MinFunc(line.Slices, func(a, b diagnose.Slice) int { return cmp.Compare(a.Start, b.Start) }).Start
	}
	for i := range line.Slices {
		s := &line.Slices[i]
		s.Start -= line.Origin
		line.Length = max(line.Length, s.Start+s.Duration)
	}
	for _, rank := range places {
		line.Host = j.appendHostSlices(line.Host, rank, line)
	}
	return line, nil
}

func criticalEvents(legs []replay.Leg) map[[2]int]bool {
	critical := make(map[[2]int]bool, len(legs)/2)
	for _, leg := range legs {
		if leg.Event >= 0 {
			critical[[2]int{leg.Rank, leg.Event}] = true
		}
	}
	return critical
}

// slice describes an event, with its start on the common clock.
func (j View) slice(rank, event int, critical map[[2]int]bool) diagnose.Slice {
	r, g := j.Steps.Ranks[rank], j.Diagnosis.Graph
	s := diagnose.Slice{
		Rank: r.ID, Stream: int(r.Events.Stream[event]), Name: r.Name(event), Kind: r.Events.Kind[event],
		Start: r.Events.Start[event] - g.Clocks[rank].Offset, Duration: r.Events.Dur[event], Critical: critical[[2]int{rank, event}],
	}
	s.Operator, s.Bound = j.label(rank, event)
	if s.Kind == trace.Communication {
		// The wait is the account's. The replay's leaves out the operations that it does not tie ranks together by.
		if n, ok := j.Comm.Matched.OpAt(rank, event); ok && j.Comm.Matched.Ops[n].WaitKnown() {
			s.Wait = max(0, s.Duration-j.Comm.Matched.Ops[n].Transfer)
		} else {
			s.WaitUnknown = !ok || j.Comm.Matched.Groups[j.Comm.Matched.Ops[n].Group].Size != 1
		}
	}
	return s
}

// rankPlaces returns the places in j.Steps.Ranks of some ids, in order and each once.
func (j View) rankPlaces(ids []int) ([]int, error) {
	var places []int
	for _, id := range ids {
		place, ok := j.Steps.Index(id)
		if !ok {
			return nil, fmt.Errorf("the capture does not hold rank %d; choose from its %s", id, text.Ranks(j.Steps.IDs()))
		}
		places = append(places, place)
	}
	slices.Sort(places)
	return slices.Compact(places), nil
}

// tellingRanks picks a few ranks to show: those that findings blame, those that
// carry the critical path, and then others from across the job to set them against.
func (j View) tellingRanks(legs []replay.Leg) []int {
	const most, mostOnPath = 6, 4
	var places []int
	add := func(limit int, rank int) {
		if len(places) < limit && j.Diagnosis.Graph.Replayed(rank) && !slices.Contains(places, rank) {
			places = append(places, rank)
		}
	}
	for _, f := range j.Diagnosis.Findings {
		if rank, ok := j.Steps.Index(f.Ranks[0]); ok && f.Straggler {
			add(2, rank)
		}
	}
	onPath := map[int]time.Duration{}
	for _, leg := range legs {
		onPath[leg.Rank] += leg.Duration
	}
	byTime := func(a, b int) int { return cmp.Or(cmp.Compare(onPath[b], onPath[a]), cmp.Compare(a, b)) }
	for _, rank := range slices.SortedFunc(maps.Keys(onPath), byTime) {
		add(mostOnPath, rank)
	}
	for n := range most {
		add(most, n*len(j.Steps.Ranks)/most)
	}
	slices.Sort(places)
	return places
}

// alignmentNote says which of some ranks are not shown in full, or not on the common clock.
func (j View) alignmentNote(places []int) string {
	clocks := j.Diagnosis.Graph.Clocks
	var adrift, summarised []int
	for _, rank := range places {
		if clocks[rank].Reference != clocks[places[0]].Reference {
			adrift = append(adrift, j.Steps.Ranks[rank].ID)
		}
		if j.Steps.Ranks[rank].SummaryOnly() {
			summarised = append(summarised, j.Steps.Ranks[rank].ID)
		}
	}
	var note string
	if len(adrift) > 0 {
		note = fmt.Sprintf("No matched communication ties %s to rank %d, so clocks are as recorded and may differ.", text.Ranks(adrift), j.Steps.Ranks[places[0]].ID)
	}
	if len(summarised) > 0 {
		if note != "" {
			note += " "
		}
		note += fmt.Sprintf("No kernels were recorded on %s.", text.Ranks(summarised))
	}
	return note
}
