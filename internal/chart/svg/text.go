package svg

import (
	"sort"
	"strings"

	"github.com/rankbook/rankbook/internal/chart/palette"
)

// Fit returns s, cut and ended with an ellipsis if it is wider than width.
func Fit(c Canvas, s string, font Font, width float64) string {
	if c.Width(s, font) <= width {
		return s
	}
	runes := []rune(s)
	tooLong := sort.Search(len(runes), func(n int) bool { return c.Width(string(runes[:n])+"…", font) > width })
	if tooLong <= 1 {
		return ""
	}
	return string(runes[:tooLong-1]) + "…"
}

// Wrap breaks s between words into at most limit lines of that width. What does not fit is cut.
func Wrap(c Canvas, s string, font Font, width float64, limit int) []string {
	var lines []string
	for _, word := range strings.Fields(s) {
		last := len(lines) - 1
		if last >= 0 && (len(lines) == limit || c.Width(lines[last]+" "+word, font) <= width) {
			lines[last] += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	for i, line := range lines {
		lines[i] = Fit(c, line, font, width)
	}
	return lines
}

// Swatch fills a box with a category's colour, and hatches it if the category is a guess.
func Swatch(c Canvas, box Box, category palette.Category) {
	c.Rect(box, Style{Fill: category.Color})
	if !category.Hatched {
		return
	}
	// Each line is x + y = k, with k on one grid for the whole page so that neighbours line up.
	const spacing = 6.0
	for k := float64(int((box.X+box.Y)/spacing)+1) * spacing; k < box.Right()+box.Bottom(); k += spacing {
		from, to := max(box.X, k-box.Bottom()), min(box.Right(), k-box.Y)
		c.Line([]Point{{from, k - from}, {to, k - to}}, Style{Stroke: category.Color.Mix(palette.Paper, 0.7), Width: 0.7})
	}
}
