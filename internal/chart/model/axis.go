package model

import (
	"math"
	"strconv"

	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/internal/text"
)

// Axis says what a chart's values measure.
type Axis struct {
	Title string // without the unit
	Unit  table.Unit
	Log   bool
	// Labels makes it an axis of names, side by side. A value is then a place among them.
	Labels []string
}

// Slant returns the length of the longest label, in characters, if the labels
// must be written aslant to fit across a page, and otherwise 0.
func (a Axis) Slant() int {
	const across = 90
	longest := 0
	for _, label := range a.Labels {
		longest = max(longest, text.Width(label))
	}
	if (longest+1)*len(a.Labels) <= across {
		return 0
	}
	return longest
}

// Format returns one value as people read it, with its unit.
func (a Axis) Format(v float64) string {
	t := table.New("", table.Column{})
	t.Add(v)
	return a.Unit.Format(t.Row(0).At(0))
}

// Scale is an axis fitted to its data. Min, Max and Step are in the unit that Title names.
type Scale struct {
	Title    string  // with the unit
	Divisor  float64 // base units in one of the unit shown
	Min, Max float64
	Step     float64 // between ticks; unused when Log is set
	Log      bool
	Labels   []string // as in Axis
}

// fit returns a scale with round ends that holds lo and hi, given in base units.
func (a Axis) fit(lo, hi float64) Scale {
	if a.Labels != nil {
		return Scale{Title: a.Title, Divisor: 1, Min: -0.5, Max: float64(len(a.Labels)) - 0.5, Labels: a.Labels}
	}
	if lo > hi {
		lo, hi = 1, 1
	}
	size := max(math.Abs(lo), math.Abs(hi))
	if a.Log { // a unit that suits the middle keeps the labels at both ends short
		size = math.Sqrt(lo) * math.Sqrt(hi)
	}
	divisor, unit := multiple(a.Unit, size)
	if a.Log && a.Unit == table.FlopRate {
		divisor, unit = 1e12, "TFLOP/s" // the unit that data sheets use
	}
	s := Scale{Title: titleWith(a.Title, unit), Divisor: divisor, Log: a.Log}
	lo, hi = lo/divisor, hi/divisor
	if a.Log {
		first := math.Floor(math.Log10(lo) + 1e-9)
		s.Min, s.Max = math.Pow(10, first), math.Pow(10, max(first+1, math.Ceil(math.Log10(hi)-1e-9)))
		return s
	}
	whole := a.Unit == table.Index || a.Unit == table.Count
	if hi-lo <= 1e-9*math.Abs(hi) {
		hi = lo + max(1, math.Abs(lo)*1e-3)
		if lo != 0 {
			lo -= hi - lo
		}
	}
	s.Step = roundStep((hi - lo) / 8)
	if whole {
		s.Step = max(1, s.Step)
	}
	s.Min, s.Max = math.Floor(lo/s.Step+1e-6)*s.Step, math.Ceil(hi/s.Step-1e-6)*s.Step
	return s
}

func titleWith(title, unit string) string {
	if unit == "" {
		return title
	}
	return title + " (" + unit + ")"
}

// roundStep returns the least of 1, 2 and 5 times a power of ten that is at least v.
func roundStep(v float64) float64 {
	power := math.Pow(10, math.Floor(math.Log10(v)))
	for _, m := range []float64{1, 2, 5} {
		if m*power >= v*(1-1e-9) {
			return m * power
		}
	}
	return 10 * power
}

// multiple picks the multiple of a unit in which a value of that size is a short number.
func multiple(unit table.Unit, size float64) (divisor float64, name string) {
	pick := func(step float64, names ...string) (float64, string) {
		divisor := 1.0
		for len(names) > 1 && size/divisor >= 2*step {
			divisor, names = divisor*step, names[1:]
		}
		return divisor, names[0]
	}
	metric := func(u string) (float64, string) { return pick(1000, u, "k"+u, "M"+u, "G"+u, "T"+u, "P"+u, "E"+u) }
	switch unit {
	case table.Duration:
		return pick(1000, "ns", "µs", "ms", "s")
	case table.Share:
		return 0.01, "%"
	case table.Bytes:
		return pick(1024, "B", "KiB", "MiB", "GiB", "TiB")
	case table.Flops:
		return metric("FLOP")
	case table.FlopRate:
		return metric("FLOP/s")
	case table.ByteRate:
		return metric("B/s")
	case table.Intensity:
		return 1, "FLOP per byte"
	}
	return 1, ""
}

// At returns how far along the axis a value in base units lies, from 0 to 1.
func (s Scale) At(v float64) float64 {
	if v /= s.Divisor; s.Log {
		return (math.Log(v) - math.Log(s.Min)) / (math.Log(s.Max) - math.Log(s.Min))
	}
	return (v - s.Min) / (s.Max - s.Min)
}

// Tick is a labelled place on an axis.
type Tick struct {
	At    float64 // from 0 to 1
	Label string
}

// Ticks returns the round values on the axis.
func (s Scale) Ticks() []Tick {
	var ticks []Tick
	if s.Labels != nil {
		for i, label := range s.Labels {
			ticks = append(ticks, Tick{s.At(float64(i)), label})
		}
		return ticks
	}
	add := func(v float64) {
		if at := s.At(v * s.Divisor); at <= 1+1e-6 {
			ticks = append(ticks, Tick{at, tickLabel(v)})
		}
	}
	if s.Log {
		for e := math.Round(math.Log10(s.Min)); e <= math.Round(math.Log10(s.Max)); e++ {
			add(math.Pow(10, e))
		}
		return ticks
	}
	for i := range int(math.Round((s.Max-s.Min)/s.Step)) + 1 {
		add((math.Round(s.Min/s.Step) + float64(i)) * s.Step)
	}
	return ticks
}

func tickLabel(v float64) string {
	v, _ = strconv.ParseFloat(strconv.FormatFloat(v, 'g', 12, 64), 64)
	switch size := math.Abs(v); {
	case size >= 1e12 || size > 0 && size < 1e-4:
		return strconv.FormatFloat(v, 'g', -1, 64)
	case v == math.Trunc(v):
		return text.Integer(int64(v))
	}
	return strconv.FormatFloat(v, 'f', -1, 64)
}
