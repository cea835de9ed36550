package job

import (
	"github.com/rankbook/rankbook/internal/chart/model"
	"github.com/rankbook/rankbook/internal/chart/palette"
	"github.com/rankbook/rankbook/internal/text"
)

// Idle draws the ranks' free time by its cause.
func (v *View) Idle(ranks []int) model.Figure {
	const title = "Why the device runs nothing"
	ranks, why := v.present(ranks)
	if why != "" {
		return model.Empty(title, why)
	}
	rows, note := v.idle()
	var free, total float64
	for _, rank := range ranks {
		free, total = free+float64(v.bounds()[rank].all.Free), total+float64(v.bounds()[rank].all.Total())
	}
	if free == 0 {
		return model.Empty(title, "It is never idle.")
	}
	// The colour of free time is too pale for a bar that stands alone.
	b := &model.Bars{Value: timeAxis("Free time over the whole capture"), Series: []model.Series{
		{Category: palette.Category{Label: "Free time", Color: palette.Free.Color.Mix(palette.Muted, 0.35)}},
	}}
	for _, cause := range []struct{ column, label string }{
		{"input", "Waiting for input data"}, {"host", "Waiting for the host"}, {"other_stream", "Waiting for another stream"},
		{"between_kernels", "Between kernels"}, {"unexplained", "Unexplained"},
	} {
		// A cause that a rank's capture cannot tell is in that rank's unexplained time.
		sum, known := 0.0, false
		for _, rank := range ranks {
			if time := rows[rank].Value(cause.column); time.Known() {
				sum, known = sum+time.Float(), true
			}
		}
		if known {
			addBar(b, cause.label, sum/float64(len(ranks)))
		}
	}
	if len(b.Labels) == 0 {
		return model.Empty(title, "The capture does not record when the host launched its work.")
	}
	return model.New(title+", "+meanOver(ranks), model.Sentences("Free time is "+text.Percent(free/total)+" of the capture.", note), b)
}
