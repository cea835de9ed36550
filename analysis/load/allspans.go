package load

import (
	"context"
	"slices"
	"sync"

	"github.com/rankbook/rankbook/analysis/internal/capture"
)

// offerAllSpans lets a job read the host spans that it left out, should a query
// ask for them. Keeping them all from the start would cost every job their memory.
func (o Options) offerAllSpans(set *capture.Set, find func(context.Context) (*listing, error)) {
	if o.AllHostSpans || !slices.ContainsFunc(set.Ranks, func(r *capture.Rank) bool { return r.HostSide.Omitted > 0 }) {
		return
	}
	o.AllHostSpans, o.Ranks = true, slices.Clone(o.Ranks)
	var mu sync.Mutex
	var sides map[int]capture.HostSide
	set.AllSpans = func(ctx context.Context) (map[int]capture.HostSide, error) {
		mu.Lock()
		defer mu.Unlock()
		if sides != nil {
			return sides, nil
		}
		found, err := find(ctx)
		if err != nil {
			return nil, oneLine(err)
		}
		defer found.close()
		again, err := o.readSet(ctx, found)
		if err != nil {
			return nil, oneLine(err)
		}
		sides = map[int]capture.HostSide{}
		for _, r := range again.Ranks {
			sides[r.ID] = r.HostSide
		}
		return sides, nil
	}
}
