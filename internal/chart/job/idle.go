package job

import (
	"time"

	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/internal/chart/model"
	"github.com/rankbook/rankbook/internal/chart/palette"
	"github.com/rankbook/rankbook/internal/measured"
	"github.com/rankbook/rankbook/internal/text"
)

// Idle draws the ranks' free time by its cause.
func (v *View) Idle(ranks []int) model.Figure {
	const title = "Why the device runs nothing"
	ranks, why := v.present(ranks)
	if why != "" {
		return model.Empty(title, why)
	}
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
	// A cause that a rank's capture cannot tell is in that rank's unexplained time.
	type cause = table.Maybe[time.Duration]
	add := func(label string, rare bool, of func(measured.Idle) cause) {
		sum, known := 0.0, false
		for _, rank := range ranks {
			if c := of(v.idle()[rank]); c.Known {
				sum, known = sum+float64(c.Value), true
			}
		}
		if known && (sum > 0 || !rare) {
			addBar(b, label, sum/float64(len(ranks)))
		}
	}
	add("Waiting for input data", false, func(i measured.Idle) cause { return i.Input })
	add("Waiting for the host", false, func(i measured.Idle) cause { return i.Host })
	add("Waiting for another rank", true, func(i measured.Idle) cause { return i.OtherRank })
	add("Waiting for another stream", false, func(i measured.Idle) cause { return i.OtherStream })
	add("Between kernels", false, func(i measured.Idle) cause { return i.BetweenKernels })
	add("Work that was not recorded", true, func(i measured.Idle) cause { return i.NotRecorded })
	add("Unexplained", false, func(i measured.Idle) cause { return i.Unexplained })
	if len(b.Labels) == 0 {
		return model.Empty(title, "The capture does not record when the host launched its work.")
	}
	return model.New(title+", "+meanOver(ranks), "Free time is "+text.Percent(free/total)+" of the capture.", b)
}
