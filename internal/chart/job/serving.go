package job

import (
	"github.com/rankbook/rankbook/internal/chart/model"
	"github.com/rankbook/rankbook/internal/chart/palette"
	"github.com/rankbook/rankbook/internal/text"
)

// Serving draws an inference server's mean step of each kind, by what limits it.
func (v *View) Serving() model.Figure {
	const title = "Prefill against decode: what limits a step of each kind"
	t := v.job.Serving()
	if t.Len() == 0 {
		return model.Empty(title, model.Sentences(t.Note, "To see a server's, record it under load with its own profiler: POST to /start_profile."))
	}
	b := stack(palette.Bounds()...)
	b.Value.Title = "Time in the mean step"
	for row := range t.Rows() {
		var times []float64
		for _, c := range palette.Bounds() {
			times = append(times, row.Float(c.Key))
		}
		addBar(b, row.Text("kind")+" ("+text.Plural(row.Int("steps"), "step")+")", times...)
	}
	note := ""
	if t.Len() == 1 {
		note = "The capture has steps of one kind only. Record some tens of steps under load to have both."
	}
	return model.New(title, note, withoutEmptySeries(b))
}
