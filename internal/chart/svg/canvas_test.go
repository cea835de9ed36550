package svg

import (
	"encoding/xml"
	"slices"
	"testing"
)

// monospace makes every character as wide as the font's size.
type monospace struct{ Image }

func (*monospace) Width(s string, f Font) float64 { return float64(len([]rune(s))) * f.Size }

func TestFitAndWrap(t *testing.T) {
	c, font := &monospace{}, Font{Size: 1}
	for width, want := range map[float64]string{7: "ab cdef", 6: "ab cd…", 2: "a…", 1: "", 0: ""} {
		if got := Fit(c, "ab cdef", font, width); got != want {
			t.Errorf("Fit in %v = %q, want %q", width, got, want)
		}
	}
	if got, want := Wrap(c, "one two three four five", font, 8, 2), []string{"one two", "three f…"}; !slices.Equal(got, want) {
		t.Errorf("Wrap = %q, want %q", got, want)
	}
}

func TestSVGKeepsNamesAsText(t *testing.T) {
	svg := NewImage(100, 50, `"><script>`)
	svg.Text(Point{1, 2}, "</text><b>&\x00\uffff😀", Font{Size: 8, Rotate: 90})
	var got struct {
		Label string `xml:"aria-label,attr"`
		Text  string `xml:"text"`
	}
	if err := xml.Unmarshal([]byte(svg.String()), &got); err != nil {
		t.Fatal(err)
	}
	if got.Label != `"><script>` || got.Text != "</text><b>&\\x00\uFFFD😀" {
		t.Errorf("read back %+v", got)
	}
}
