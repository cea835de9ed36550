package kernel

import (
	"strings"
	"sync"

	"github.com/rankbook/rankbook/kernel/internal/ipynb"
	"github.com/rankbook/rankbook/kernel/internal/link"
	"github.com/rankbook/rankbook/kernel/internal/session"
)

// recorder stores outputs in their cells, as a notebook's viewer would.
type recorder struct {
	mu       sync.Mutex
	displays map[string][]*ipynb.Output
	streams  map[*ipynb.Output]*strings.Builder
}

func newRecorder() *recorder {
	return &recorder{displays: map[string][]*ipynb.Output{}, streams: map[*ipynb.Output]*strings.Builder{}}
}

func (r *recorder) add(c *ipynb.Cell, count int, out session.Output) {
	r.mu.Lock()
	defer r.mu.Unlock()
	id := out.DisplayID()
	if strings.HasPrefix(id, link.ProgressPrefix) {
		return
	}
	stored := &ipynb.Output{Type: "display_data", Data: orEmpty(out.Data), Metadata: orEmpty(out.Metadata)}
	switch out.Kind {
	case session.Stream:
		if n := len(c.Outputs); n == 0 || c.Outputs[n-1].Name != out.Name {
			c.Outputs = append(c.Outputs, &ipynb.Output{Type: "stream", Name: out.Name})
			r.streams[c.Outputs[n]] = &strings.Builder{}
		}
		r.streams[c.Outputs[len(c.Outputs)-1]].WriteString(out.Text)
		return
	case link.Clear:
		c.Outputs = []*ipynb.Output{}
		return
	case link.Update:
		for _, earlier := range r.displays[id] {
			earlier.Data, earlier.Metadata = stored.Data, stored.Metadata
		}
		return
	case link.Result:
		stored.Type, stored.Count = "execute_result", &count
	}
	c.Outputs = append(c.Outputs, stored)
	if id != "" {
		r.displays[id] = append(r.displays[id], stored)
	}
}

func orEmpty(o ipynb.Object) ipynb.Object {
	if o == nil {
		return ipynb.Object{}
	}
	return o
}

func (r *recorder) fail(c *ipynb.Cell, failure *session.Failure) {
	r.mu.Lock()
	defer r.mu.Unlock()
	c.Outputs = append(c.Outputs, &ipynb.Output{Type: "error", ErrName: &failure.Name, ErrValue: &failure.Value, Traceback: failure.Traceback})
}

func (r *recorder) finish() {
	for out, text := range r.streams {
		out.Text = ipynb.Text(text.String())
	}
}
