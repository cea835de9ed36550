package load

import (
	"cmp"
	"errors"
	"slices"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/load/internal/input"
)

// withoutCopies leaves out the digests of traces that are themselves among the
// units, as they are when digests are kept inside the traces' folder.
func withoutCopies(units []*unit) []*unit {
	traces := slices.DeleteFunc(slices.Clone(units), func(u *unit) bool { return u.Origin != nil })
	if len(traces) == 0 || len(traces) == len(units) {
		return units
	}
	present := map[string]bool{}
	for _, key := range sourceKeys(traces, "") {
		present[key] = true
	}
	return slices.DeleteFunc(slices.Clone(units), func(u *unit) bool {
		return u.Origin != nil && present[u.Origin.Key]
	})
}

// restore gives back what the search that led to the digests knew: its order,
// its warnings and, where no world size tells, which ranks there should be.
func (l *listing) restore(results []result) []result {
	if !slices.ContainsFunc(results, func(r result) bool { return r.Origin != nil }) {
		return results
	}
	source := func(r result) string {
		if r.Origin == nil {
			return r.Name
		}
		return cmp.Or(r.Origin.Source, r.Name)
	}
	slices.SortStableFunc(results, func(a, b result) int { return cmp.Compare(source(a), source(b)) })
	seen := map[int]bool{capture.None: true}
	for _, u := range l.units {
		seen[u.rank()] = true
	}
	for _, r := range results {
		for _, rank := range r.ranks {
			seen[rank.ID] = true
		}
	}
	var lost []result
	for _, r := range results {
		if r.Origin == nil {
			continue
		}
		if r.Origin.Lacks != "" {
			l.assumptions = []string{"Digests made by an earlier rankbook lack " + r.Origin.Lacks + "."}
		}
		for _, note := range r.Origin.Notes {
			if !slices.Contains(l.warnings, note) {
				l.warnings = append(l.warnings, note)
			}
		}
		for _, run := range r.Origin.Expected {
			for id := max(0, run.First); id <= min(run.Last, input.MaxRanks-1); id++ {
				if !seen[id] {
					seen[id] = true
					lost = append(lost, result{unit: absentUnit("its digest", id), err: errNoDigest})
				}
			}
		}
	}
	return append(results, lost...)
}

var errNoDigest = errors.New("it is not with the others; run rankbook digest again, with every shard")
