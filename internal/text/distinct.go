package text

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// ShortAll returns the short form of each name, no two of them the same. Where
// Short gives several names one form, each gets the words in which it differs
// from the others, as in "gemm_kernel [128]", or failing that a number.
func ShortAll(names []string, limit int) map[string]string {
	shorts, alike := make(map[string]string, len(names)), map[string][]string{}
	for _, name := range names {
		if _, seen := shorts[name]; !seen {
			shorts[name] = Short(name, limit)
			alike[shorts[name]] = append(alike[shorts[name]], name)
		}
	}
	taken := make(map[string]bool, len(shorts))
	for short := range alike {
		taken[short] = true
	}
	for _, short := range slices.Sorted(maps.Keys(alike)) {
		group := alike[short]
		if len(group) == 1 {
			continue
		}
		slices.Sort(group)
		with := func(mark string) string { return Truncate(short, max(1, limit-Width(mark))) + mark }
		number := 0
		for i, words := range differences(group) {
			if group[i] == short {
				continue
			}
			mark := " [" + strings.Join(words, " ") + "]"
			label := with(mark)
			for unfit := len(words) == 0 || Width(mark) > limit/2; unfit || taken[label]; unfit = false {
				number++
				label = with(" #" + strconv.Itoa(number))
			}
			shorts[group[i]], taken[label] = label, true
		}
	}
	return shorts
}

// mostDifferences is how many words a short name has room for.
const mostDifferences = 3

// differences returns, for each name, the first words that tell it from the
// others: one where they all part ways, then one where those still alike do.
func differences(names []string) [][]string {
	words, found, all := make([][]string, len(names)), make([][]string, len(names)), make([]int, len(names))
	for i, name := range names {
		words[i], all[i] = strings.FieldsFunc(name, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }), i
	}
	var split func(group []int, at, depth int)
	split = func(group []int, at, depth int) {
		word := func(i int) string {
			if at < len(words[i]) {
				return words[i][at]
			}
			return ""
		}
		for !slices.ContainsFunc(group, func(i int) bool { return word(i) != word(group[0]) }) {
			if word(group[0]) == "" {
				return
			}
			at++
		}
		parts := map[string][]int{}
		for _, i := range group {
			if parts[word(i)] = append(parts[word(i)], i); word(i) != "" {
				found[i] = append(found[i], word(i))
			}
		}
		for _, part := range parts {
			if len(part) > 1 && depth < mostDifferences {
				split(part, at+1, depth+1)
			}
		}
	}
	split(all, 0, 1)
	return found
}
