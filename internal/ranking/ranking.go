// Package ranking says which findings a reader with little time should meet first.
package ranking

import (
	"cmp"
	"slices"
	"time"

	"github.com/rankbook/rankbook/analysis/diagnose"
)

// ByImportance returns the places of the findings: firm stragglers first, since
// they have a culprit and the other losses often follow from them, and then the largest losses.
// The list itself is in order of saving, which puts a large loss of unknown cause last.
func ByImportance(findings []diagnose.Finding) []int {
	weight := func(f *diagnose.Finding) (first int, loss time.Duration) {
		if f.Straggler && !f.Tentative && f.Share >= 0.05 {
			first = 1
		}
		return first, max(f.Loss, f.Saving)
	}
	order := make([]int, len(findings))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int {
		firstA, lossA := weight(&findings[a])
		firstB, lossB := weight(&findings[b])
		return cmp.Or(firstB-firstA, cmp.Compare(lossB, lossA))
	})
	return order
}
