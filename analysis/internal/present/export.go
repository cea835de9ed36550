package present

import (
	"context"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/rankbook/rankbook/analysis/diagnose"
	"github.com/rankbook/rankbook/analysis/internal/perfetto"
	"github.com/rankbook/rankbook/analysis/internal/replay"
	"github.com/rankbook/rankbook/analysis/trace"
	"github.com/rankbook/rankbook/internal/progress"
	"github.com/rankbook/rankbook/internal/text"
)

// Export writes ranks and steps as one clock-aligned trace for Perfetto, in
// Chrome's JSON format. The critical path of each complete step, which is found
// over all ranks of the job, has a track of its own, and its events are in the category "critical".
func (j View) Export(ctx context.Context, w io.Writer, ids, steps []int) error {
	if len(ids) == 0 {
		ids = j.Steps.IDs()
	}
	places, err := j.rankPlaces(ids)
	if err != nil {
		return err
	}
	for _, step := range steps {
		if err := j.checkStep(step); err != nil {
			return err
		}
	}
	if len(steps) == 0 {
		if steps = j.recordedSteps(); len(steps) == 0 {
			return errNoKernels
		}
	}
	g := j.Diagnosis.Graph
	chosen, critical := map[int]bool{}, map[[2]int]bool{}
	var path []replay.Leg
	for _, step := range steps {
		if !chosen[step] && slices.Contains(g.Steps, step) {
			legs := g.CriticalPath(step)
			path = append(path, legs...)
			maps.Copy(critical, criticalEvents(legs))
		}
		chosen[step] = true
	}
	// Perfetto holds times as floating-point microseconds, which cannot carry nanoseconds since the epoch.
	origin := time.Duration(math.MaxInt64)
	for _, leg := range path {
		origin = min(origin, leg.Start)
	}
	for _, rank := range places {
		r := j.Steps.Ranks[rank]
		for i := range r.Events.Len() {
			if chosen[r.Windows[r.WindowOf(i)].Number] {
				origin = min(origin, r.Events.Start[i]-g.Clocks[rank].Offset)
				break
			}
		}
	}

	out := perfetto.NewWriter(w, origin)
	out.Process(0, "Critical path")
	for _, leg := range path {
		s := perfetto.Slice{Track: "path", Name: "(idle)", Category: "free", Start: leg.Start, Duration: leg.Duration}
		s.Args.Rank = j.Steps.Ranks[leg.Rank].ID
		if leg.Event >= 0 {
			s.Name, s.Category = j.label(leg.Rank, leg.Event)
		}
		out.Slice(s)
	}
	for n, rank := range places {
		if err := ctx.Err(); err != nil {
			return err
		}
		progress.Report(ctx, "writing", int64(n), int64(len(places)))
		j.exportRank(out, rank, chosen, critical)
	}
	progress.Report(ctx, "writing", int64(len(places)), int64(len(places)))
	return out.Close(perfetto.Metadata{Synthetic: j.Steps.Synthetic(), Note: j.alignmentNote(places)})
}

func (j View) exportRank(out *perfetto.Writer, rank int, steps map[int]bool, critical map[[2]int]bool) {
	r := j.Steps.Ranks[rank]
	name := fmt.Sprint("Rank ", r.ID)
	if j.Layout.Layout.PP > 1 {
		name += fmt.Sprint(", stage ", j.Layout.Layout.Coord(r.ID).PP)
	}
	if r.Host != "" {
		name += ", " + text.Truncate(text.Clean(r.Host), 60)
	}
	if r.Synthetic {
		name += " (synthetic)"
	}
	out.Process(r.ID+1, name)
	for _, w := range r.Windows {
		if steps[w.Number] && w.Number != trace.LeadIn && !r.SummaryOnly() {
			out.Slice(perfetto.Slice{
				Track: "steps", Name: fmt.Sprint("step ", w.Number), Category: "step", Args: perfetto.Args{Rank: r.ID},
				Start: w.Start - j.Diagnosis.Graph.Clocks[rank].Offset, Duration: w.End - w.Start,
			})
		}
	}
	for i := range r.Events.Len() {
		if steps[r.Windows[r.WindowOf(i)].Number] {
			out.Slice(exportedSlice(j.slice(rank, i, critical)))
		}
	}
}

func exportedSlice(s diagnose.Slice) perfetto.Slice {
	out := perfetto.Slice{
		Track: fmt.Sprint("stream ", s.Stream), Name: s.Name, Category: s.Bound, Start: s.Start, Duration: s.Duration,
		Args: perfetto.Args{Rank: s.Rank, Operator: s.Operator, Wait: s.Wait, Critical: s.Critical},
	}
	if s.Critical {
		out.Category += ",critical"
	}
	return out
}
