package timeline

import (
	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/trace"
)

// Event returns event i in the public vocabulary. Its Op is the rank's own.
func (r *Rank) Event(i int) trace.Event {
	c := &r.Events
	e := trace.Event{
		Rank: r.ID, Name: r.Name(i), Kind: c.Kind[i], Start: c.Start[i], Duration: c.Dur[i],
		Stream: int(c.Stream[i]), Step: r.Windows[r.WindowOf(i)].Number, Phase: c.Phase[i], Op: r.Op(i),
		Launched: c.Flags[i]&capture.Launched != 0, Launch: c.Launch[i],
	}
	if s := r.Innermost(c.Scope[i], capture.AnnotationSpan); s != capture.None {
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
