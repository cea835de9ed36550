// Package text makes names from a trace safe and short to show, and spells out
// figures the same way everywhere.
package text

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/width"
)

// Clean returns s as one line that cannot steer a terminal: control and
// direction characters are spelt out, and bytes that are not UTF-8 replaced.
func Clean(s string) string {
	s = strings.ToValidUTF8(s, "\uFFFD")
	if !strings.ContainsFunc(s, steers) {
		return s
	}
	var b strings.Builder
	for _, r := range s {
		if steers(r) {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

func steers(r rune) bool {
	if r >= ' ' && r <= '~' {
		return false
	}
	return unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) || r == '\u2028' || r == '\u2029'
}

// Width returns the number of terminal cells that s takes.
func Width(s string) int {
	n := 0
	for _, r := range s {
		n += runeWidth(r)
	}
	return n
}

func runeWidth(r rune) int {
	if r < 0x300 {
		return 1
	}
	if unicode.Is(unicode.Mn, r) {
		return 0
	}
	if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
		return 2
	}
	return 1
}

// Truncate cuts s to at most limit cells, ending it with an ellipsis if it was longer.
func Truncate(s string, limit int) string {
	if len(s) <= limit || Width(s) <= limit {
		return s
	}
	used := 0
	for i, r := range s {
		if used += runeWidth(r); used >= limit {
			return s[:i] + "…"
		}
	}
	return s
}

// Wrap breaks s between words into lines of at most limit cells. The first
// starts with lead, and the others are indented as far. A word longer than a line is cut.
func Wrap(lead, s string, limit int) []string {
	indent := strings.Repeat(" ", Width(lead))
	lines, empty := []string{lead}, true
	for word := range strings.FieldsSeq(Clean(s)) {
		word = Truncate(word, limit-len(indent))
		switch last := &lines[len(lines)-1]; {
		case empty:
			*last, empty = *last+word, false
		case Width(*last)+1+Width(word) <= limit:
			*last += " " + word
		default:
			lines = append(lines, indent+word)
		}
	}
	return lines
}

// Plural returns "1 rank" or "1,024 ranks".
func Plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return Integer(int64(n)) + " " + noun
}

// Ranks returns "rank 3" or "ranks 0-3, 8", naming at most a few runs.
func Ranks(ids []int) string { return Numbered("rank", ids) }

// Numbered returns "step 3" or "steps 0-3, 8", naming at most a few runs.
func Numbered(noun string, ids []int) string {
	ids = slices.Clone(ids)
	slices.Sort(ids)
	switch ids = slices.Compact(ids); len(ids) {
	case 0:
		return "no " + noun + "s"
	case 1:
		return noun + " " + strconv.Itoa(ids[0])
	}
	const mostRuns = 8
	var runs []string
	for i := 0; i < len(ids); {
		if len(runs) == mostRuns {
			return fmt.Sprintf("%ss %s and %s more", noun, strings.Join(runs, ", "), Integer(int64(len(ids)-i)))
		}
		j := i
		for j+1 < len(ids) && ids[j+1] == ids[j]+1 {
			j++
		}
		if j-i < 2 {
			j = i
			runs = append(runs, strconv.Itoa(ids[i]))
		} else {
			runs = append(runs, fmt.Sprintf("%d-%d", ids[i], ids[j]))
		}
		i = j + 1
	}
	return noun + "s " + strings.Join(runs, ", ")
}
