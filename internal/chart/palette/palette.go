// Package palette gives every category of time one colour and one label, for
// charts and all three reports.
//
// Categories that are drawn side by side differ in lightness as well as in hue,
// so they stay apart in grey and for colour-blind readers: computing is blue or
// green, communication is orange, and what is idle or unknown has no hue.
package palette

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// Color is a colour as "#rrggbb". The empty Color is no paint.
type Color string

// RGB returns the colour's parts, each from 0 to 255.
func (c Color) RGB() (r, g, b int) {
	if len(c) != len("#rrggbb") {
		return 0, 0, 0
	}
	n, _ := strconv.ParseUint(string(c[1:]), 16, 32)
	return int(n >> 16), int(n >> 8 & 0xff), int(n & 0xff)
}

// Mix returns the colour that lies the given share of the way from c to o.
func (c Color) Mix(o Color, share float64) Color {
	r0, g0, b0 := c.RGB()
	r1, g1, b1 := o.RGB()
	mix := func(a, b int) int { return int(math.Round(float64(a) + float64(b-a)*share)) }
	return Color(fmt.Sprintf("#%02x%02x%02x", mix(r0, r1), mix(g0, g1), mix(b0, b1)))
}

// Lightness returns the colour's CIE L*: 0 for black and 100 for white.
func (c Color) Lightness() float64 {
	linear := func(v int) float64 {
		s := float64(v) / 255
		if s <= 0.04045 {
			return s / 12.92
		}
		return math.Pow((s+0.055)/1.055, 2.4)
	}
	r, g, b := c.RGB()
	return max(0, 116*math.Cbrt(0.2126*linear(r)+0.7152*linear(g)+0.0722*linear(b))-16)
}

// Ink returns the colour in which text on c can be read.
func (c Color) Ink() Color {
	if c.Lightness() < 56 {
		return Paper
	}
	return Ink
}

// The colours of a page.
const (
	Paper  Color = "#ffffff"
	Ink    Color = "#1b2230"
	Muted  Color = "#5b6575" // secondary text
	Rule   Color = "#dfe3e9" // grid lines and borders
	Accent Color = "#1f62ad"
	Chosen Color = "#10a37f" // a frame that shows on both ends of the ramp
)

// Category is a kind of time.
type Category struct {
	Key   string // the name of its table column and JSON field
	Label string
	Color Color
	// Hatched marks a guess. It is drawn with diagonal lines across its colour.
	Hatched bool
}

// The categories.
var (
	Computing     = Category{Key: "computing", Label: "Computing", Color: "#2a68ad"}
	MMA           = Category{Key: "mma", Label: "Matrix-bound", Color: "#174a85"}
	GP            = Category{Key: "gp", Label: "Vector-bound", Color: "#3f83c9"}
	Memory        = Category{Key: "memory", Label: "Memory-bound", Color: "#62c4b2"}
	Unknown       = Category{Key: "unknown", Label: "Bound unknown", Color: "#62666e"}
	Communication = Category{Key: "communication", Label: "Exposed communication", Color: "#e07b1a"}
	Copy          = Category{Key: "copy", Label: "Copies", Color: "#f0c74c"}
	Free          = Category{Key: "free", Label: "Free (idle)", Color: "#e0e3e8"}

	Hidden   = Category{Key: "hidden", Label: "Hidden under computing", Color: "#f7d5ae"}
	Transfer = Category{Key: "transfer", Label: "Transfer", Color: "#ea8f3c"}
	Wait     = Category{Key: "wait", Label: "Waiting for other ranks", Color: "#962f1c"}
	// TransferOrWait is communication whose other members were not recorded.
	TransferOrWait = Category{Key: "transfer_or_wait", Label: "Transfer or waiting", Color: "#bf6a3a"}

	// HostLabel and HostCall are what a host was inside while its device idled.
	HostLabel = Category{Key: "host_label", Label: "Host: label, module or line", Color: "#cfc3ea"}
	HostCall  = Category{Key: "host_call", Label: "Host: operator or call", Color: "#8670bd"}

	// Faster and Slower are the two directions of a change in time.
	Faster = Category{Key: "faster", Label: "Less time after", Color: "#8fcf9b"}
	Slower = Category{Key: "slower", Label: "More time after", Color: "#a8324a"}

	// Critical marks the critical path.
	Critical = Category{Key: "critical", Label: "Critical path", Color: "#c2187a"}
	// ByName is the legend's entry for every hatched category.
	ByName = Category{Key: "name", Label: "Judged by kernel name only", Color: "#8d96a3", Hatched: true}
)

// Bounds lists the parts of a rank's time, in the order in which they are stacked.
func Bounds() []Category { return []Category{MMA, GP, Memory, Unknown, Communication, Copy, Free} }

// Guessed returns the category for that part of c which was judged only by kernels' names.
func (c Category) Guessed() Category {
	return Category{Key: c.Key + guessedKey, Label: c.Label + guessedLabel, Color: c.Color, Hatched: true}
}

// Plain undoes Guessed.
func (c Category) Plain() Category {
	return Category{Key: strings.TrimSuffix(c.Key, guessedKey), Label: strings.TrimSuffix(c.Label, guessedLabel), Color: c.Color}
}

const guessedKey, guessedLabel = "_by_name", ", by name only"

var categories = append(Bounds(), Computing, Hidden, Transfer, Wait)

// Lookup returns the category with that key.
func Lookup(key string) (Category, bool) {
	for _, c := range categories {
		if c.Key == key {
			return c, true
		}
	}
	return Category{}, false
}

// Series returns the colour of the i-th of several series that are not categories of time.
func Series(i int) Color {
	colors := [...]Color{"#4b5fa8", "#d98fb5", "#2f7d54", "#b5c95a", "#7a3b78", "#8fc7e8", "#8a6a3a", "#a7adb7"}
	return colors[i%len(colors)]
}

// Ramp returns a heat map's colour, from light at 0 to dark at 1.
func Ramp(share float64) Color {
	stops := RampStops()
	at := max(0, min(1, share)) * float64(len(stops)-1)
	i := min(int(at), len(stops)-2)
	return stops[i].Mix(stops[i+1], at-float64(i))
}

// RampStops lists the evenly spaced colours between which Ramp blends.
func RampStops() []Color { return []Color{"#f1eef8", "#c9c0e4", "#9985c8", "#6a4aa3", "#3a1a6b"} }

// OnDark maps the colours that would vanish or glare on a dark page to those that stand in for them.
func OnDark() map[Color]Color {
	dark := map[Color]Color{
		Paper: "#171c24", Ink: "#e6e9ef", Muted: "#a0a9b8", Rule: "#2e3643", Accent: "#7db4f2",
		MMA.Color: "#2a62a8", GP.Color: "#5b9be0", Computing.Color: "#3d7ec6", Unknown.Color: "#7d828c",
		Free.Color: "#353c48", Wait.Color: "#b8432c", Critical.Color: "#ff6cb8", Slower.Color: "#c9485f",
	}
	for i, c := range []Color{"#292640", "#43386f", "#6c57ab", "#a28fda", "#ded5f8"} {
		dark[RampStops()[i]] = c
	}
	return dark
}
