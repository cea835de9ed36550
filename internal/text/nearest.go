package text

import (
	"slices"
	"strconv"
	"strings"
)

// Nearest returns at most n of the candidates, those most like name first.
// Letter case counts for nothing, and a candidate that holds the name, or that
// the name holds, comes before those that need other edits.
func Nearest(name string, candidates []string, n int) []string {
	const compared = 200 // kernels' names run to thousands of bytes
	fold := func(s string) string { return strings.ToLower(s[:min(len(s), compared)]) }
	key, score := fold(name), make(map[string]int, len(candidates))
	for _, c := range candidates {
		folded := fold(c)
		score[c] = EditDistance(key, folded)
		if min(len(key), len(folded)) > 2 && (strings.Contains(folded, key) || strings.Contains(key, folded)) {
			score[c] -= compared
		}
	}
	sorted := slices.Compact(slices.Sorted(slices.Values(candidates)))
	slices.SortStableFunc(sorted, func(a, b string) int { return score[a] - score[b] })
	return sorted[:min(n, len(sorted))]
}

// Quoted lists names from a trace, each short and in quotes.
func Quoted(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = strconv.Quote(Truncate(name, 60))
	}
	return strings.Join(quoted, ", ")
}

// EditDistance counts the bytes to add, remove or replace to turn a into b.
func EditDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
