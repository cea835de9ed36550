package palette

import (
	"math"
	"testing"
)

// Lightness is what is left in grey print, and what every kind of colour blindness keeps.
func TestCategoriesOfOneChartDifferInLightness(t *testing.T) {
	const least = 7 // in L*
	for _, chart := range [][]Category{Bounds(), {Computing, Communication, Copy, Free}, {Hidden, Transfer, Wait}, {Faster, Slower}} {
		for i, a := range chart {
			for _, b := range chart[:i] {
				if d := math.Abs(a.Color.Lightness() - b.Color.Lightness()); d < least {
					t.Errorf("%s and %s differ by %.1f in lightness, want %d", a.Key, b.Key, d, least)
				}
			}
		}
	}
}

func TestRampDarkensThroughout(t *testing.T) {
	for i := range 20 {
		if a, b := Ramp(float64(i)/20), Ramp(float64(i+1)/20); b.Lightness() >= a.Lightness() {
			t.Errorf("step %d of the ramp goes from %s to %s", i, a, b)
		}
	}
	if stops := RampStops(); Ramp(-1) != stops[0] || Ramp(2) != stops[len(stops)-1] {
		t.Error("the ramp does not stop at its ends")
	}
}

func TestColor(t *testing.T) {
	if r, g, b := Color("#1080ff").RGB(); r != 16 || g != 128 || b != 255 {
		t.Errorf("RGB = %d, %d, %d", r, g, b)
	}
	if got := Color("#000000").Mix("#2040ff", 0.5); got != "#102080" {
		t.Errorf("Mix = %s", got)
	}
	if MMA.Color.Ink() != Paper || Copy.Color.Ink() != Ink {
		t.Error("text is light on light, or dark on dark")
	}
	if MMA.Guessed().Plain() != MMA {
		t.Error("Plain does not undo Guessed")
	}
}
