package svg

import (
	"math"
	"slices"

	"github.com/rankbook/rankbook/internal/chart/model"
	"github.com/rankbook/rankbook/internal/chart/palette"
)

func lanesHeight(l *model.Lanes) float64 { return float64(len(l.Lanes))*17 + axisRoom + gap + 4 }

func drawLanes(l *model.Lanes, c Canvas, box Box) {
	scale := l.Scale()
	labels := make([]string, len(l.Lanes))
	for i, lane := range l.Lanes {
		labels[i] = lane.Label
	}
	area := axes{left: bandTicks(labels), under: scale.Ticks(), underTitle: scale.Title, underGrid: true}.draw(c, box)
	const slotWidth = 0.5
	band, slots := area.H/float64(len(l.Lanes)), max(1, int(area.W/slotWidth))
	width := area.W / float64(slots)
	for i, lane := range l.Lanes {
		top := area.Y + float64(i)*band
		if i > 0 && lane.Link != l.Lanes[i-1].Link {
			c.Line([]Point{{X: box.X, Y: top}, {X: area.Right(), Y: top}}, gridStyle())
		}
		eachRun(lane.Spans, scale, slots, len(l.Kinds), func(s model.Span) int { return s.Kind }, func(kind, from, to int) {
			Swatch(c, Box{X: area.X + float64(from)*width, Y: top + band*0.1, W: float64(to-from) * width, H: band * 0.62}, l.Kinds[kind])
		})
		critical := slices.DeleteFunc(slices.Clone(lane.Spans), func(s model.Span) bool { return !s.Critical })
		eachRun(critical, scale, slots, 1, func(model.Span) int { return 0 }, func(_, from, to int) {
			c.Rect(Box{X: area.X + float64(from)*width, Y: top + band*0.76, W: float64(to-from) * width, H: band * 0.14}, Style{Fill: palette.Critical.Color})
		})
	}
}

// eachRun divides the axis into slots and calls f for each run of slots of one
// kind. A slot goes to the kind that is owed the most time so far, idle time
// included. Each kind then covers its true share of the lane, however short its
// spans are, and the number of shapes does not grow with theirs.
func eachRun(spans []model.Span, scale model.Scale, slots, kinds int, kindOf func(model.Span) int, f func(kind, from, to int)) {
	cover := make([]float64, slots*kinds)
	for _, s := range spans {
		from, to := scale.At(float64(s.Start))*float64(slots), scale.At(float64(s.Start+s.Length))*float64(slots)
		for slot := max(0, int(from)); slot < min(slots, int(math.Ceil(to))); slot++ {
			cover[slot*kinds+kindOf(s)] += min(to, float64(slot+1)) - max(from, float64(slot))
		}
	}
	idle := kinds
	owed, current, start := make([]float64, kinds+1), idle, 0
	for slot := range slots {
		here, busy := cover[slot*kinds:(slot+1)*kinds], 0.0
		for _, v := range here {
			busy += v
		}
		best, most := idle, math.Inf(-1)
		if busy < 1-1e-9 {
			owed[idle] += 1 - busy
			most = owed[idle]
		}
		for kind, v := range here {
			if owed[kind] += v / max(1, busy); v > 0 && owed[kind] > most {
				best, most = kind, owed[kind]
			}
		}
		owed[best]--
		if best != current {
			if current != idle {
				f(current, start, slot)
			}
			current, start = best, slot
		}
	}
	if current != idle {
		f(current, start, slots)
	}
}
