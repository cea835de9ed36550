package job

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"maps"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/rankbook/rankbook/analysis/device"
	"github.com/rankbook/rankbook/analysis/roofline"
	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/analysis/trace"
	"github.com/rankbook/rankbook/internal/chart/model"
	"github.com/rankbook/rankbook/internal/chart/palette"
	"github.com/rankbook/rankbook/internal/text"
)

// Roofline draws the ranks' longest operators, at most limit of them, against the peaks of their device.
func (v *View) Roofline(ranks []int, limit int) model.Figure {
	if _, why := v.present(ranks); why != "" {
		return model.Empty("Roofline", why)
	}
	return rooflineOf(v.job.OperatorList(ranks...), limit)
}

func rooflineOf(operators []roofline.Operator, limit int) model.Figure {
	const title = "Roofline: each operator's speed against the device's limits"
	var computing, counted time.Duration
	var placed []roofline.Operator
	for _, o := range operators {
		computing += o.Computing
		if o.Work.Known() {
			counted += o.Computing
		}
		if o.Intensity().Value > 0 && o.FlopRate().Value > 0 && model.Finite(o.Intensity().Value+o.FlopRate().Value) && o.Work.Family != roofline.Collective {
			placed = append(placed, o)
		}
	}
	switch {
	case len(operators) == 0:
		return model.Empty(title, "No compute kernels were recorded.")
	case len(placed) == 0 && counted > 0:
		return model.Empty(title, "The operators whose work is known only move data, so none has a rate of arithmetic.")
	case len(placed) == 0 && slices.ContainsFunc(operators, func(o roofline.Operator) bool { return o.Shapes != "" }):
		return model.Empty(title, "No operator's flops and bytes could be counted from its shapes.")
	case len(placed) == 0:
		return model.Empty(title, "No operator's flops and bytes are known, because the capture has no shapes for them. Its warnings say how to record them.")
	}
	profile := commonest(placed, func(o roofline.Operator) (*device.Profile, bool) { return o.Device, true })[0]
	all := len(placed)
	placed = slices.DeleteFunc(placed, func(o roofline.Operator) bool { return o.Device != profile })
	mixed := len(placed) < all
	placed = withoutSpecks(placed)
	slices.SortStableFunc(placed, func(a, b roofline.Operator) int { return cmp.Compare(b.Computing, a.Computing) })
	placed = placed[:min(limit, len(placed))]

	p := &model.Points{
		X: model.Axis{Title: "Arithmetic intensity", Unit: table.Intensity, Log: true},
		Y: model.Axis{Title: "Achieved rate", Unit: table.FlopRate, Log: true},
	}
	var shown time.Duration
	labels := gainLabels(placed)
	for _, category := range []palette.Category{palette.MMA, palette.GP, palette.Memory, palette.Unknown} {
		for _, c := range []palette.Category{category, category.Guessed()} {
			set := model.Set{Category: c}
			for i, o := range placed {
				if operatorCategory(o) == c {
					pt := operatorPoint(o, placed[0].Computing, computing)
					pt.Label = labels[i]
					set.Points, shown = append(set.Points, pt), shown+o.Computing
				}
			}
			if len(set.Points) > 0 {
				p.Sets = append(p.Sets, set)
			}
		}
	}
	note := fmt.Sprintf("A circle is one operator with one set of shapes, and its area follows its time. Those shown take %s of computing time.",
		text.Percent(float64(shown)/float64(max(1, computing))))
	if p.Guides = roofs(profile, placed); p.Guides == nil {
		return model.New("Roofline: each operator's speed and intensity", note+" The device's peaks are not known, so there are no roofs: name it with --device.", p)
	}
	if len(labels) > 0 {
		note += " Labels give the most to gain in a step."
	}
	if mixed {
		note += " Operators on other kinds of device are left out."
	}
	if slices.ContainsFunc(placed, func(o roofline.Operator) bool { return o.Efficiency().Value > 1 }) {
		note += " One above its roof found its data in a cache, or its work is miscounted."
	}
	return model.New("Roofline: each operator's speed against the peaks of "+profile.Name, note, p)
}

// gainLabels returns, by place, labels for the few operators whose tuning would save most.
func gainLabels(operators []roofline.Operator) map[int]string {
	const most, labelWidth, worthSaying = 4, 26, 500 // one part in so many of their time
	var all time.Duration
	order := make([]int, len(operators))
	for i, o := range operators {
		order[i], all = i, all+o.PerStep
	}
	gain := func(i int) time.Duration { return operators[i].GainPerStep().Value }
	order = slices.DeleteFunc(order, func(i int) bool { return gain(i) <= all/worthSaying || operators[i].Doubt != "" })
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(gain(b), gain(a)) })
	labels := map[int]string{}
	for _, i := range order[:min(most, len(order))] {
		labels[i] = text.Short(operators[i].Name, labelWidth) + ": " + text.Duration(gain(i))
	}
	return labels
}

// OperatorLink returns what ties an operator's circle to its row in the table of operators.
func OperatorLink(name, shapes, kernel string) string {
	return "op-" + strconv.FormatUint(uint64(crc32.ChecksumIEEE([]byte(text.Clean(name+" "+shapes+" "+kernel)))), 36)
}

// withoutSpecks drops the operators that are far slower than the rest and take
// next to no time, such as those on scalars. They would stretch the axes for nothing.
func withoutSpecks(operators []roofline.Operator) []roofline.Operator {
	const slower, shareOfTime = 1e4, 50
	slices.SortStableFunc(operators, func(a, b roofline.Operator) int { return cmp.Compare(a.FlopRate().Value, b.FlopRate().Value) })
	var spare time.Duration
	for _, o := range operators {
		spare += o.Computing / shareOfTime
	}
	for floor := operators[len(operators)-1].FlopRate().Value / slower; operators[0].FlopRate().Value < floor && operators[0].Computing <= spare; {
		spare, operators = spare-operators[0].Computing, operators[1:]
	}
	return operators
}

func operatorCategory(o roofline.Operator) palette.Category {
	c, ok := palette.Lookup(o.Bound.String())
	if !ok || c == palette.Unknown || c == palette.Communication {
		return palette.Unknown
	}
	if o.Evidence == roofline.ByName {
		return c.Guessed()
	}
	return c
}

func operatorPoint(o roofline.Operator, longest, computing time.Duration) model.Point {
	const smallest, largest = 1.8, 13
	pt := model.Point{X: o.Intensity().Value, Y: o.FlopRate().Value}
	pt.Radius = max(smallest, largest*math.Sqrt(float64(o.Computing)/float64(max(1, longest))))
	pt.Tip, pt.Link = text.Short(o.Name, nameWidth), OperatorLink(o.Name, o.Shapes, o.Kernel)
	if o.Shapes != "" {
		pt.Tip += "\n" + text.Truncate(text.Clean(o.Shapes), 2*nameWidth)
	}
	pt.Tip += model.TipLine("Share of computing", text.Percent(float64(o.Computing)/float64(max(1, computing)))) +
		model.TipLine("Time per call", text.Duration(o.Time/time.Duration(max(1, o.Calls)))) +
		model.TipLine("Achieved rate", text.Metric(pt.Y, "FLOP/s")) +
		model.TipLine("Intensity", text.Number(pt.X)+" FLOP/B")
	if e := o.Efficiency(); e.Known {
		pt.Tip += model.TipLine("Efficiency", text.Percent(e.Value))
	}
	if gain := o.GainPerStep(); gain.Known {
		pt.Tip += model.TipLine("To gain in a step", text.Duration(gain.Value))
	}
	pt.Tip += model.TipLine("Bound", operatorCategory(o).Label)
	return pt
}

// commonest returns the keys under which operators spend a twentieth of their time or more, the longest first.
func commonest[K interface {
	comparable
	fmt.Stringer
}](operators []roofline.Operator, keyOf func(roofline.Operator) (K, bool)) []K {
	times, total := map[K]time.Duration{}, time.Duration(0)
	for _, o := range operators {
		if key, ok := keyOf(o); ok {
			times[key], total = times[key]+o.Time, total+o.Time
		}
	}
	keys := slices.SortedFunc(maps.Keys(times), func(a, b K) int {
		return cmp.Or(cmp.Compare(times[b], times[a]), cmp.Compare(a.String(), b.String()))
	})
	if i := slices.IndexFunc(keys, func(k K) bool { return times[k] < total/20 }); i > 0 {
		return keys[:i]
	}
	return keys
}

// roofs returns the memory's slope and a level line for each kind of arithmetic that the operators mostly do.
func roofs(profile *device.Profile, operators []roofline.Operator) []model.Guide {
	if profile == nil || !profile.Known() || profile.Bandwidth <= 0 {
		return nil
	}
	type roof struct {
		label  string
		peak   float64
		vector bool
	}
	var levels []roof
	add := func(unit string, t trace.DType, peak float64, ok bool) {
		if ok && !slices.ContainsFunc(levels, func(r roof) bool { return r.peak == peak }) {
			levels = append(levels, roof{fmt.Sprintf("%s %s: %s", unit, t, text.Metric(peak, "FLOP/s")), peak, unit == "Vector"})
		}
	}
	for _, t := range commonest(operators, func(o roofline.Operator) (trace.DType, bool) { return o.Work.Type, o.Work.MatrixFlops > 0 }) {
		peak, ok := profile.MatrixPeak(t)
		add("Matrix", t, peak, ok)
	}
	if types := commonest(operators, func(o roofline.Operator) (trace.DType, bool) { return o.Work.Type, o.Work.MatrixFlops == 0 }); len(types) > 0 {
		peak, ok := profile.VectorPeak(types[0])
		add("Vector", types[0], peak, ok)
	}
	if len(levels) == 0 {
		return nil
	}
	top := slices.MaxFunc(levels, func(a, b roof) int { return cmp.Compare(a.peak, b.peak) }).peak
	ridge := top / profile.Bandwidth
	left, right := ridge/10, ridge*10
	for _, r := range levels {
		left = min(left, r.peak/profile.Bandwidth)
	}
	for _, o := range operators {
		left, right = min(left, o.Intensity().Value), max(right, o.Intensity().Value)
	}
	// The lines run to the ends of the axis, which leave room for the circles.
	left, right = math.Pow(10, math.Floor(math.Log10(left/1.2))), math.Pow(10, math.Ceil(math.Log10(right*1.2)))
	var guides []model.Guide
	for _, r := range levels {
		guides = append(guides, model.Guide{Label: r.label, Dashed: r.vector, Points: []model.Point{{X: r.peak / profile.Bandwidth, Y: r.peak}, {X: right, Y: r.peak}}})
	}
	return append(guides, model.Guide{
		Label:  "Memory: " + text.Metric(profile.Bandwidth, "B/s"),
		Points: []model.Point{{X: left, Y: left * profile.Bandwidth}, {X: ridge, Y: top}},
	})
}
