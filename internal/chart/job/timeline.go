package job

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rankbook/rankbook/analysis/diagnose"
	"github.com/rankbook/rankbook/analysis/trace"
	"github.com/rankbook/rankbook/internal/chart/model"
	"github.com/rankbook/rankbook/internal/chart/palette"
	"github.com/rankbook/rankbook/internal/text"
)

// Timeline draws one step of some ranks on one clock, or of the few that matter
// most if none is given. Past about limit events, short ones are merged.
func (v *View) Timeline(step int, ranks []int, limit int) model.Figure {
	title := fmt.Sprintf("What ran when in step %d", step)
	line, err := v.job.Timeline(step, ranks...)
	if err != nil {
		return model.Empty(title, "There is no timeline: "+err.Error()+".")
	}
	if len(line.Slices) == 0 {
		return model.Empty(title, cmp.Or(line.Note, "No kernels were recorded in this step."))
	}
	b := laneBuilder{lanes: &model.Lanes{Time: timeAxis("Time since the step began")}, names: map[[2]string]int{}}
	var path []diagnose.Segment
	if found, err := v.job.CriticalPath(step); err == nil { // without a path, no slice is critical
		path = found.Segments
	}
	for rest := line.Slices; len(rest) > 0; {
		n := slices.IndexFunc(rest, func(s diagnose.Slice) bool { return s.Rank != rest[0].Rank })
		if n < 0 {
			n = len(rest)
		}
		b.addHost(rest[0].Rank, line.Host)
		b.addRank(append(criticalGaps(rest[:n], path), rest[:n]...), line.Length)
		rest = rest[n:]
	}
	b.orderKinds()
	note := model.Sentences(line.Note, v.guessNote(line.Ranks))
	if len(line.Host) > 0 {
		note = model.Sentences(note, "The host's lanes show what it was inside while the device idled for 50 µs or more.")
	}
	if b.spans() > limit {
		note = model.Sentences(note, b.merge(limit, line.Length))
	}
	return model.New(title, note, b.lanes)
}

// criticalGaps returns, as slices, the idle time on the critical path before one rank's events.
// On a job that waits for its host, that is most of the path.
func criticalGaps(events []diagnose.Slice, path []diagnose.Segment) []diagnose.Slice {
	var gaps []diagnose.Slice
	var idle time.Duration
	// The path's segments and the critical events come in the same order, though either may lack a few.
	const lookAhead = 8
	events = slices.DeleteFunc(slices.Clone(events), func(e diagnose.Slice) bool { return !e.Critical })
	for _, s := range path {
		if len(events) == 0 || s.Rank != events[0].Rank {
			idle = 0
			continue
		}
		if s.Bound == palette.Free.Key {
			idle += s.Duration
			continue
		}
		if i := slices.IndexFunc(events[:min(lookAhead, len(events))], func(e diagnose.Slice) bool { return e.Name == s.Name }); i >= 0 {
			if e := events[i]; min(idle, e.Start) > 0 {
				idle = min(idle, e.Start)
				gaps = append(gaps, diagnose.Slice{
					Rank: e.Rank, Start: e.Start - idle, Duration: idle, Name: "Idle", Operator: "Idle", Bound: palette.Free.Key, Critical: true,
				})
			}
			events = events[i+1:]
		}
		idle = 0
	}
	return gaps
}

type laneBuilder struct {
	lanes *model.Lanes
	names map[[2]string]int
}

// addRank gives one rank a lane each for computing, communication and copies, if it has them.
// Copies too short to be seen stay in the first lane.
func (b *laneBuilder) addRank(events []diagnose.Slice, length time.Duration) {
	rank := events[0].Rank
	var copying time.Duration
	for _, e := range events {
		if e.Kind == trace.Copy {
			copying += e.Duration
		}
	}
	lanes := [...]model.Lane{{Label: "compute"}, {Label: "comm"}, {Label: "copy"}}
	for _, e := range events {
		span := model.Span{Start: e.Start, Length: e.Duration, Name: b.name(e.Operator, e.Name), Critical: e.Critical}
		lane, category := &lanes[0], palette.Unknown
		if c, ok := palette.Lookup(e.Bound); ok {
			category = c
		}
		switch e.Kind {
		case trace.Communication:
			if lane, category = &lanes[1], palette.Transfer; e.WaitUnknown {
				category = palette.TransferOrWait
			}
			if e.Wait > 0 {
				lane.Spans = append(lane.Spans, model.Span{Start: e.Start, Length: e.Wait, Name: span.Name, Kind: b.kind(palette.Wait)})
				span.Start, span.Length = e.Start+e.Wait, e.Duration-e.Wait
			}
		case trace.Copy:
			if copying > length/100 {
				lane = &lanes[2]
			}
		}
		span.Kind = b.kind(category)
		lane.Spans = append(lane.Spans, span)
	}
	b.addLanes(rank, lanes[:]...)
}

func (b *laneBuilder) addLanes(rank int, lanes ...model.Lane) {
	for _, lane := range lanes {
		if len(lane.Spans) > 0 {
			slices.SortStableFunc(lane.Spans, byStart)
			lane.Label, lane.Link = fmt.Sprintf("rank %d %s", rank, lane.Label), model.RankLink(rank)
			b.lanes.Lanes = append(b.lanes.Lanes, lane)
		}
	}
}

// addHost gives a rank a lane for the program's own labels over its gaps, and one for the calls within them.
func (b *laneBuilder) addHost(rank int, all []diagnose.HostSlice) {
	labels, calls := model.Lane{Label: "host"}, model.Lane{Label: "host calls"}
	add := func(lane *model.Lane, s diagnose.HostSlice, spans []string, c palette.Category) {
		span := model.Span{Start: s.Start, Length: s.Duration, Kind: b.kind(c), Name: b.hostName(spans)}
		if last := len(lane.Spans) - 1; last >= 0 && lane.Spans[last].Name == span.Name && lane.Spans[last].Start+lane.Spans[last].Length == span.Start {
			lane.Spans[last].Length += span.Length
		} else {
			lane.Spans = append(lane.Spans, span)
		}
	}
	for _, s := range all {
		if s.Rank == rank && s.Labelled > 0 {
			add(&labels, s, s.Spans[:s.Labelled], palette.HostLabel)
		}
		if s.Rank == rank && s.Labelled < len(s.Spans) {
			add(&calls, s, s.Spans, palette.HostCall)
		}
	}
	b.addLanes(rank, labels, calls)
}

// hostName names the last of some nested spans, with the nearest of those around it.
func (b *laneBuilder) hostName(spans []string) int {
	const mostAround = 4
	spans = spans[max(0, len(spans)-1-mostAround):]
	key := [2]string{"\x00host", strings.Join(spans, "\x00")}
	if _, ok := b.names[key]; !ok {
		var tip string
		for i, span := range slices.Backward(spans) {
			if name := text.Span(span, nameWidth); i == len(spans)-1 {
				tip = name
			} else {
				tip += model.TipLine("Within", name)
			}
		}
		b.names[key], b.lanes.Names = len(b.lanes.Names), append(b.lanes.Names, tip)
	}
	return b.names[key]
}

func (b *laneBuilder) spans() (n int) {
	for _, lane := range b.lanes.Lanes {
		n += len(lane.Spans)
	}
	return n
}

func byStart(a, b model.Span) int { return cmp.Compare(a.Start, b.Start) }

func (b *laneBuilder) kind(c palette.Category) int {
	if i := slices.Index(b.lanes.Kinds, c); i >= 0 {
		return i
	}
	b.lanes.Kinds = append(b.lanes.Kinds, c)
	return len(b.lanes.Kinds) - 1
}

// orderKinds puts the legend in the order that other charts have.
func (b *laneBuilder) orderKinds() {
	found := b.lanes.Kinds
	b.lanes.Kinds = slices.DeleteFunc(append(palette.Bounds(), palette.Transfer, palette.Wait, palette.TransferOrWait, palette.HostLabel, palette.HostCall), func(c palette.Category) bool { return !slices.Contains(found, c) })
	for _, lane := range b.lanes.Lanes {
		for i, s := range lane.Spans {
			lane.Spans[i].Kind = b.kind(found[s.Kind])
		}
	}
}

func (b *laneBuilder) name(operator, kernel string) int {
	key := [2]string{operator, kernel}
	if _, ok := b.names[key]; !ok {
		tip := text.Short(operator, nameWidth)
		if kernel != operator {
			tip += model.TipLine("Kernel", text.Short(kernel, 2*nameWidth))
		}
		b.names[key], b.lanes.Names = len(b.lanes.Names), append(b.lanes.Names, tip)
	}
	return b.names[key]
}

// merge cuts time into equal stretches, and replaces the events that are shorter
// than one by a span for each stretch and kind, as long as they are together.
// It returns a sentence that says so.
func (b *laneBuilder) merge(limit int, length time.Duration) string {
	const spansInStretch = 4 // about
	stretch := max(1, length*spansInStretch*time.Duration(len(b.lanes.Lanes))/time.Duration(limit))
	name := b.name("Short events, merged", "Short events, merged")
	for i, lane := range b.lanes.Lanes {
		var kept, short []model.Span
		flush := func() {
			for n := 1; n < len(short); n++ {
				short[n].Start = short[n-1].Start + short[n-1].Length
			}
			kept, short = append(kept, short...), short[:0]
		}
		for _, s := range lane.Spans {
			if len(short) > 0 && (s.Length >= stretch || s.Start/stretch != short[0].Start/stretch) {
				flush()
			}
			switch n := slices.IndexFunc(short, func(o model.Span) bool { return o.Kind == s.Kind && o.Critical == s.Critical }); {
			case s.Length >= stretch:
				kept = append(kept, s)
			case n >= 0:
				short[n].Length, short[n].Name = short[n].Length+s.Length, name
			default:
				short = append(short, s)
			}
		}
		flush()
		slices.SortStableFunc(kept, byStart)
		b.lanes.Lanes[i].Spans = kept
	}
	return "Events shorter than " + text.Duration(stretch) + " are merged with their neighbours; rankbook export keeps them all."
}
