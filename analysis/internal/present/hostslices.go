package present

import (
	"slices"
	"strings"
	"time"

	"github.com/rankbook/rankbook/analysis/diagnose"
	"github.com/rankbook/rankbook/analysis/internal/capture"
)

// appendHostSlices lays a rank's idle gaps in the timeline's step over its host's spans.
func (j View) appendHostSlices(all []diagnose.HostSlice, rank int, line *diagnose.Timeline) []diagnose.HostSlice {
	const shortest = 50 * time.Microsecond // readers may not keep the spans beside a shorter gap
	r, judge := j.Steps.Ranks[rank], j.Waits.Judges[rank]
	if len(r.HostSide.Spans) == 0 || len(line.Slices) == 0 {
		return all
	}
	origin := line.Origin + j.Diagnosis.Graph.Clocks[rank].Offset
	described := map[int32]diagnose.HostSlice{}
	describe := func(span int32) diagnose.HostSlice {
		s, ok := described[span]
		if !ok {
			s.Rank = r.ID
			for i, f := range judge.Stack(span) {
				builtIn := f.Kind == capture.PythonSpan && strings.HasPrefix(f.Name, "<built-in")
				if s.Spans = append(s.Spans, f.Name); f.Kind != capture.OperatorSpan && f.Kind != capture.RuntimeSpan && !builtIn {
					s.Labelled = i + 1
				}
			}
			described[span] = s
		}
		return s
	}
	for g := range judge.GapsOver(shortest - 1) {
		start := max(g.Start, origin)
		if r.Windows[g.Window].Number != line.Step || g.End-start < shortest {
			continue
		}
		// The innermost span changes only where one begins or ends.
		edges := []time.Duration{start, g.End}
		judge.Spans(g, start, g.End, func(span int32, _ time.Duration) {
			for ; span != capture.None; span = r.HostSide.Spans[span].Parent {
				s := r.HostSide.Spans[span]
				edges = append(edges, max(start, min(g.End, s.Start+judge.Offset)), max(start, min(g.End, s.End+judge.Offset)))
			}
		})
		slices.Sort(edges)
		edges = slices.Compact(edges)
		for i, end := range edges[1:] {
			innermost, longest := int32(capture.None), time.Duration(0)
			judge.Spans(g, edges[i], end, func(span int32, d time.Duration) {
				if d > longest {
					innermost, longest = span, d
				}
			})
			s := describe(innermost)
			s.Start, s.Duration = edges[i]-origin, end-edges[i]
			if last := len(all) - 1; last >= 0 && all[last].Rank == s.Rank && all[last].Start+all[last].Duration == s.Start && slices.Equal(all[last].Spans, s.Spans) {
				all[last].Duration += s.Duration
			} else if len(s.Spans) > 0 {
				all = append(all, s)
			}
		}
	}
	return all
}
