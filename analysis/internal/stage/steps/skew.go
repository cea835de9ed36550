package steps

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/internal/interval"
	"github.com/rankbook/rankbook/analysis/internal/replay"
	"github.com/rankbook/rankbook/analysis/internal/timeline"
	"github.com/rankbook/rankbook/analysis/trace"
)

// setAsideSkew takes out the time in which ranks waited for others to begin
// recording. A replay in which the early ranks begin as late as the last shows how much that is.
func (s *Result) setAsideSkew(g *replay.Graph) {
	delays := s.headStarts(g)
	if len(delays) == 0 {
		return
	}
	together := g.Run(replay.Scenario{Delay: func(rank, window int) time.Duration { return delays[[2]int{rank, window}] }})
	byStep := map[int][]Place{}
	for i, r := range s.Ranks {
		for w, window := range r.Windows {
			if waited := g.Baseline.Windows[i][w] - together.Windows[i][w]; window.Usual && r.OpensRecording(w) && waited > 0 {
				byStep[window.Number] = append(byStep[window.Number], Place{i, w, waited})
			}
		}
	}
	for _, step := range slices.Sorted(maps.Keys(byStep)) {
		places := byStep[step]
		worst := slices.MaxFunc(places, func(a, b Place) int { return cmp.Compare(a.Excess, b.Excess) })
		least := replay.Scale(together.Windows[worst.Rank][worst.Window], thresholds.material)
		if worst.Excess <= least {
			continue
		}
		// With steps to spare, the whole step goes: the late ranks' part of it is unlike the rest too.
		if s.Ranks[worst.Rank].UsualSteps() > 2 {
			for _, r := range s.Ranks {
				if w := slices.IndexFunc(r.Windows, func(w timeline.Window) bool { return w.Number == step }); w >= 0 && r.UsualSteps() > 1 {
					r.Windows[w].Usual = false
				}
			}
		} else {
			for _, p := range places {
				trim(s.Ranks[p.Rank], p, g)
			}
		}
		s.Aside = append(s.Aside, Aside{Step: step, Skew: true, Windows: slices.DeleteFunc(places, func(p Place) bool { return p.Excess <= least })})
	}
}

// headStarts returns, by rank and window, how much sooner a rank began a
// recording's first step than the last of the ranks that it is tied to. Where hosts marked the
// step they must show it too: a device that merely began late is slow, not early.
func (s *Result) headStarts(g *replay.Graph) map[[2]int]time.Duration {
	if !g.Joined() || g.HandsOver {
		return nil
	}
	type opening struct {
		rank, window int
		device, host time.Duration
	}
	type start struct{ step, reference int }
	openings := map[start][]opening{}
	for i, r := range s.Ranks {
		for w, window := range r.Windows {
			if !g.Replayed(i) || !window.Complete || window.Lacking || !r.OpensRecording(w) {
				continue
			}
			o := opening{i, w, window.Start - g.Clocks[i].Offset, window.Start - g.Clocks[i].Offset}
			if mark := r.HostMark(w); mark.End != 0 {
				o.host = mark.Start - g.Clocks[i].Offset
			} else if w == 0 && len(r.Loading) > 0 {
				o.host = min(o.host, r.Loading[0].Start-g.Clocks[i].Offset)
			}
			key := start{window.Number, g.Clocks[i].Reference}
			if g.Clocks[i].Samples == 0 {
				key.reference = -1 // all the clocks that stand as recorded
			}
			openings[key] = append(openings[key], o)
		}
	}
	delays := map[[2]int]time.Duration{}
	for _, list := range openings {
		last := list[0]
		for _, o := range list {
			last.device, last.host = max(last.device, o.device), max(last.host, o.host)
		}
		for _, o := range list {
			if d := min(last.device-o.device, last.host-o.host); d > 0 && !communicatesBefore(s.Ranks[o.rank], o.window) {
				delays[[2]int{o.rank, o.window}] = d
			}
		}
	}
	return delays
}

// communicatesBefore reports whether a lead-in's communication has brought the rank into step with others already.
func communicatesBefore(r *timeline.Rank, w int) bool {
	return w > 0 && r.Windows[w-1].End == r.Windows[w].Start && r.Windows[w-1].Split.Communication+r.Windows[w-1].Split.Overlapped > 0
}

// trim adds a window's earliest waiting, up to its excess, to the rank's skew.
func trim(r *timeline.Rank, p Place, g *replay.Graph) {
	w, left := &r.Windows[p.Window], p.Excess
	var waits []capture.Span
	unrecorded, _ := g.UnrecordedWaits(p.Rank)
	for start, end := range unrecorded.All {
		waits = append(waits, capture.Span{Start: start, End: end})
	}
	for i, kind := range r.Events.Kind {
		if kind == trace.Communication {
			waits = append(waits, capture.Span{Start: r.Events.Start[i], End: r.Events.Start[i] + g.Wait(p.Rank, i)})
		}
	}
	slices.SortFunc(waits, func(a, b capture.Span) int { return cmp.Compare(a.Start, b.Start) })
	var waiting, skew interval.Set
	for _, wait := range waits {
		waiting.Add(max(wait.Start, w.Start), min(wait.End, w.End))
	}
	for start, end := range r.Skew.All {
		skew.Add(start, end)
	}
	computing, communicating := r.Union(trace.Kind.Computing), r.Union(func(k trace.Kind) bool { return k == trace.Communication })
	for start, end := range waiting.All {
		computing.Cut(start, end, func(start, end time.Duration, hidden bool) {
			if end = min(end, start+left); !hidden {
				exposed := communicating.Within(start, end)
				w.Skew = w.Skew.Add(trace.Split{Total: end - start, Communication: exposed, Free: end - start - exposed})
				skew.Add(start, end)
				left -= end - start
			}
		})
	}
	r.Skew = &skew
}
