package analysis

import (
	"iter"
	"strings"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/internal/timeline"
	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/analysis/trace"
)

// Events yields the device events of the given ranks, or of all ranks if none
// is given, rank by rank in order of start. A rank that is not present has none.
func (j *Job) Events(ranks ...int) iter.Seq[trace.Event] {
	if len(ranks) == 0 {
		ranks = j.Ranks()
	}
	return func(yield func(trace.Event) bool) {
		for _, id := range ranks {
			n, ok := j.rankIndex(id)
			if !ok {
				continue
			}
			for i := range j.ranks[n].Events.Len() {
				if !yield(eventAt(j.ranks[n], i)) {
					return
				}
			}
		}
	}
}

func eventAt(r *timeline.Rank, i int) trace.Event {
	c := &r.Events
	e := trace.Event{
		Rank: r.ID, Name: r.Name(i), Kind: c.Kind[i], Start: c.Start[i], Duration: c.Dur[i],
		Stream: int(c.Stream[i]), Step: r.Windows[r.WindowOf(i)].Number, Phase: c.Phase[i], Op: r.Op(i),
		Launched: c.Flags[i]&capture.Launched != 0, Launch: c.Launch[i],
	}
	if s := c.Scope[i]; s != capture.None {
		e.Annotation = r.Scopes[s].Name
	}
	if s := c.Source[i]; s != capture.None {
		e.Source = r.Names[s]
	}
	if comm := r.Comm(i); comm != nil && e.Kind == trace.Communication {
		e.Collective = comm.Collective
	}
	return e
}

// Inputs returns where each rank's figures came from.
func (j *Job) Inputs() *table.Table {
	t := table.New("Inputs",
		table.Column{Name: "rank", Unit: table.Index},
		table.Column{Name: "host"},
		table.Column{Name: "format", Help: "The kind of file that the profiler wrote."},
		table.Column{Name: "steps", Unit: table.Count, NoSum: true, Help: "Complete steps."},
		table.Column{Name: "events", Unit: table.Count, Help: "Device events read."},
		table.Column{Name: "files"},
	)
	for _, r := range j.ranks {
		host := table.Maybe[string]{Value: r.Host, Known: r.Host != "", Reason: "the capture names no host"}
		t.Add(r.ID, host, r.Format.Name, r.CompleteSteps(), r.Events.Len(), strings.Join(r.Files, "; "))
	}
	return t
}
