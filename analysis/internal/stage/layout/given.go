package layout

import (
	"fmt"
	"math/bits"
	"slices"

	"github.com/rankbook/rankbook/analysis/ranktree"
	"github.com/rankbook/rankbook/internal/text"
)

// fields lists the sizes in a fixed order, the three that only evidence can give first.
func fields(s *ranktree.Sizes) []*int { return []*int{&s.TP, &s.CP, &s.PP, &s.DP, &s.EP} }

// filled returns s with 1 for each size left open.
func filled(s ranktree.Sizes) ranktree.Sizes {
	for _, size := range fields(&s) {
		if *size == 0 {
			*size = 1
		}
	}
	return s
}

// completeGiven fills in the sizes that the user left open, keeping as many of
// those that the capture shows as still fit its number of ranks.
func (f *finder) completeGiven(seen observation) (ranktree.Sizes, error) {
	given := f.Given.Sizes
	dense := filled(given)
	dense.EP, dense.ETP = min(dense.EP, 1), min(dense.ETP, 0)
	if _, err := ranktree.Megatron(dense, ""); err != nil { // sizes that are negative or absurd
		return given, err
	}
	borrowings := []uint{0, 1, 2, 3, 4, 5, 6, 7} // a bit each for tp, cp and pp
	slices.SortStableFunc(borrowings, func(a, b uint) int { return bits.OnesCount(b) - bits.OnesCount(a) })
	world := seen.sizes.World()
	for _, borrowed := range borrowings {
		s := given
		for i, size := range fields(&s)[:3] {
			if *size == 0 && borrowed&(1<<i) != 0 {
				*size = *fields(&seen.sizes)[i]
			}
		}
		if s = filled(s); given.DP == 0 {
			s.DP = max(1, world/s.World())
		}
		if s.World() == world {
			return expertsOf(s, given, seen), nil
		}
	}
	s := filled(given)
	if given.DP == 0 && s.World() < world {
		return s, fmt.Errorf("tp %d x cp %d x pp %d = %d does not divide the job's %s; give sizes that multiply to %d",
			s.TP, s.CP, s.PP, s.World(), text.Plural(world, "rank"), world)
	}
	return expertsOf(s, given, seen), f.checkWorld(s)
}

func (f *finder) checkWorld(s ranktree.Sizes) error {
	product := fmt.Sprintf("tp %d x cp %d x dp %d x pp %d = %d", s.TP, s.CP, s.DP, s.PP, s.World())
	switch {
	case f.recorded > 0 && s.World() != f.recorded:
		return fmt.Errorf("%s, but the trace records a world size of %d; give sizes that multiply to %[2]d, or none to have them found", product, f.recorded)
	case s.World() <= f.highest:
		return fmt.Errorf("%s, but the capture names rank %d; give sizes that multiply to at least %d, or none to have them found", product, f.highest, f.highest+1)
	}
	return nil
}

// checkAgainst warns if the layout that the user gave is not the one that the capture shows.
func (f *finder) checkAgainst(seen observation) {
	l := f.Layout
	for i, stated := range fields(&seen.stated) {
		if *stated != 0 && *stated != *fields(&l.Sizes)[i] {
			shown := ranktree.Layout{World: seen.sizes.World(), Sizes: seen.sizes, Source: seen.source}
			f.warnf("the layout given is %s, but the trace shows %s; the one given is used, so leave the layout flags out if it is wrong", l.Sizes, &shown)
			return
		}
	}
	if a := misfit(l, f.aligned); a != nil {
		f.warnf("the layout given, %s in the order %s, puts rank %d in one %s group with %s, but the trace has %s in one; the one given is used, so leave the layout flags out if it is wrong",
			l.Sizes, l.Order, a.ranks[0], a.axis, text.Ranks(l.Group(a.axis, a.ranks[0])), text.Ranks(a.ranks))
	}
}
