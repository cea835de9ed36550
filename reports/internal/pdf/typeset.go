package pdf

import (
	"embed"
	"fmt"
	"strings"
	"unicode"

	"github.com/jung-kurt/gofpdf"

	"github.com/rankbook/rankbook/internal/text"
)

// fonts holds Open Sans, with its licence and notice so that a release carries them.
//
//go:embed fonts
var fonts embed.FS

func ownFace(family, file string) (*face, error) {
	data, err := fonts.ReadFile("fonts/" + file)
	if err != nil {
		return nil, err
	}
	return newFace(family, data)
}

// typesetter measures and prints text. gofpdf has no fallback between fonts,
// so text is cut into runs that one face can print.
type typesetter struct {
	pdf           *gofpdf.Fpdf
	regular, bold *face
	extra         *face // for scripts that Open Sans lacks
	searched      map[rune]bool
	added         map[*face]bool
	unprintable   rune // the first letter that no face had
}

func newTypesetter(pdf *gofpdf.Fpdf, fontPath string) (*typesetter, error) {
	t := &typesetter{pdf: pdf, searched: map[rune]bool{}, added: map[*face]bool{}}
	var err error
	if t.regular, err = ownFace("regular", "OpenSans-Regular.ttf"); err != nil {
		return nil, err
	}
	if t.bold, err = ownFace("bold", "OpenSans-Semibold.ttf"); err != nil {
		return nil, err
	}
	if fontPath != "" {
		t.extra, err = readFace(fontPath)
	}
	return t, err
}

type run struct {
	face *face
	text string
}

func (t *typesetter) runs(s string, bold bool) []run {
	main := t.regular
	if bold {
		main = t.bold
	}
	var runs []run
	for _, r := range text.Clean(s) {
		f, printed := main, string(r)
		if r > unicode.MaxASCII && !main.has(r) {
			if f = t.extraFor(r); f == nil {
				f, printed = main, fmt.Sprintf("[%U]", r)
			}
		}
		if last := len(runs) - 1; last >= 0 && runs[last].face == f {
			runs[last].text += printed
		} else {
			runs = append(runs, run{f, printed})
		}
	}
	return runs
}

func (t *typesetter) extraFor(r rune) *face {
	// Reading the system's fonts is slow, so look once for each block of characters.
	if block := r >> 12; t.extra == nil && unicode.IsLetter(r) && !t.searched[block] {
		t.searched[block] = true
		t.extra = systemFace(r)
	}
	if t.extra.has(r) {
		return t.extra
	}
	if t.unprintable == 0 && unicode.IsLetter(r) && r < 0xFFFF {
		t.unprintable = r
	}
	return nil
}

func (t *typesetter) use(f *face, size float64) {
	if !t.added[f] {
		t.added[f] = true
		t.pdf.AddUTF8FontFromBytes(f.family, "", f.data)
	}
	t.pdf.SetFont(f.family, "", size)
}

func (t *typesetter) width(s string, size float64, bold bool) float64 {
	width := 0.0
	for _, r := range t.runs(s, bold) {
		width += r.width(size)
	}
	return width
}

// width comes from the face itself, since asking gofpdf writes to the page.
func (r run) width(size float64) float64 {
	const em = 1000 << 6
	total := 0
	for _, c := range r.text {
		glyph, _ := r.face.font.GlyphIndex(nil, c) // runs hold only what the face has
		advance, _ := r.face.font.GlyphAdvance(nil, glyph, em, 0)
		total += int(advance)
	}
	return float64(total) / em * size
}

// print sets s with its baseline starting at x, y.
func (t *typesetter) print(x, y float64, s string, size float64, bold bool) {
	for _, r := range t.runs(s, bold) {
		t.use(r.face, size)
		t.pdf.Text(x, y, r.text)
		x += r.width(size)
	}
}

// fit returns s, cut short with an ellipsis if it is wider than width.
func (t *typesetter) fit(s string, width, size float64, bold bool) string {
	return t.wrap(s, width, size, bold, 1)[0]
}

// wrap breaks s into at most limit lines, between words where it can, and ends
// the last with an ellipsis if text is left over. There is always one line.
func (t *typesetter) wrap(s string, width, size float64, bold bool, limit int) []string {
	rest := []rune(text.Clean(s))
	// reach returns how many characters fit in the room, and at least one.
	reach := func(room float64) int {
		for i, r := range rest {
			if room -= t.width(string(r), size, bold); room < -0.01 {
				return max(i, 1)
			}
		}
		return len(rest)
	}
	var lines []string
	for {
		n := reach(width)
		if n == len(rest) {
			return append(lines, string(rest))
		}
		if len(lines)+1 >= limit {
			n = reach(width - t.width("…", size, bold))
			return append(lines, strings.TrimRight(string(rest[:n]), " ")+"…")
		}
		for i := n; i > 0; i-- {
			if breaksBefore(rest, i) {
				n = i
				break
			}
		}
		lines = append(lines, strings.TrimRight(string(rest[:n]), " "))
		for rest = rest[n:]; len(rest) > 0 && rest[0] == ' '; {
			rest = rest[1:]
		}
		if len(rest) == 0 {
			return lines
		}
	}
}

func breaksBefore(s []rune, i int) bool {
	if s[i] == ' ' {
		// A figure stays with its unit.
		word, _, _ := strings.Cut(string(s[i+1:min(len(s), i+8)]), " ")
		switch strings.TrimRight(word, ".,;:)") {
		case "s", "ms", "µs", "ns":
			return !unicode.IsDigit(s[i-1])
		}
		return true
	}
	return unicode.Is(unicode.Han, s[i])
}

// basicPlane replaces the characters on which gofpdf panics.
func basicPlane(s string) string {
	return strings.Map(func(r rune) rune {
		if r >= 0xFFFF {
			return unicode.ReplacementChar
		}
		return r
	}, s)
}
