package ascend

import (
	"slices"
	"strings"

	"github.com/rankbook/rankbook/analysis/internal/capture"
)

// Reconcile makes the ranks of a job name their groups alike. A rank that
// lacks some of its files knows a group only by its hash, or by the last three
// digits of that, and learns the rest from the other members.
func (Reader) Reconcile(ranks []*capture.Rank) {
	best := map[string]capture.Group{} // by hash
	for _, r := range ranks {
		if r.Format.Name != Format.Name {
			continue
		}
		for _, g := range r.Groups {
			hash, bare := strings.CutPrefix(g.Name, unnamed)
			if !bare {
				hash = hashOf(g.Name)
			}
			known, ok := best[hash]
			if !ok || known.Members == nil && (g.Members != nil || !bare) {
				g.Size, known = max(g.Size, known.Size), g
				if g.Members == nil {
					known.Size = g.Size
				}
			} else if known.Members == nil {
				known.Size = max(known.Size, g.Size)
			}
			best[hash] = known
		}
	}
	byDigits := map[string][]capture.Group{}
	for hash, g := range best {
		if len(hash) > 3 {
			byDigits[lastDigits(hash)] = append(byDigits[lastDigits(hash)], g)
		}
	}
	for _, r := range ranks {
		if r.Format.Name != Format.Name {
			continue
		}
		for i, g := range r.Groups {
			if g.Members != nil {
				continue
			}
			hash, bare := strings.CutPrefix(g.Name, unnamed)
			if !bare {
				hash = hashOf(g.Name)
			}
			candidates := []capture.Group{best[hash]}
			if len(hash) == 3 {
				candidates = byDigits[hash]
			}
			candidates = slices.DeleteFunc(slices.Clone(candidates), func(c capture.Group) bool {
				return c.Members != nil && !slices.Contains(c.Members, r.ID)
			})
			if len(candidates) == 1 {
				r.Groups[i] = candidates[0]
			}
		}
	}
}
