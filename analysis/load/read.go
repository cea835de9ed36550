package load

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"unicode/utf8"

	"golang.org/x/sync/semaphore"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/load/internal/input"
	"github.com/rankbook/rankbook/analysis/load/internal/reader"
	"github.com/rankbook/rankbook/analysis/load/internal/screen"
	"github.com/rankbook/rankbook/internal/progress"
	"github.com/rankbook/rankbook/internal/text"
)

const defaultMemory = 2 << 30

// result is what came of reading a unit.
type result struct {
	*unit
	ranks []*capture.Rank
	err   error
}

func (o Options) readSet(ctx context.Context, found *listing) (*capture.Set, error) {
	all := withoutCopies(found.units)
	units := o.chosen(all)
	if len(units) == 0 && len(all) > 0 {
		units = all[:1] // to see whether the files' ranks are the job's
	}
	results, err := o.readUnits(ctx, units)
	if err == nil && len(units) < len(all) && slices.ContainsFunc(results, result.renumbered) {
		results, err = o.readUnits(ctx, all)
	}
	if err != nil {
		return nil, err
	}
	return o.assemble(found, found.restore(results))
}

func (o Options) readUnits(ctx context.Context, units []*unit) ([]result, error) {
	results := make([]result, len(units))
	var shared sharing
	fits := o.newForecast(ctx, units)
	if err := fits.check(); err != nil {
		return nil, err
	}
	o.Memory = cmp.Or(fits.reading(fits.Limit), o.Memory)
	return results, o.eachUnit(ctx, units, func(ctx context.Context, i int) error {
		ranks, err := units[i].load(ctx, reader.Options{AllHostSpans: o.AllHostSpans})
		for _, r := range ranks {
			if len(units) > 1 || len(ranks) > 1 {
				shared.share(ctx, r)
			}
			spillColumns(ctx, r)
		}
		results[i] = result{units[i], ranks, err}
		return fits.add(units[i], ranks)
	})
}

// chosen leaves out the units that state a rank which was not asked for.
func (o Options) chosen(units []*unit) []*unit {
	if len(o.Ranks) == 0 {
		return units
	}
	wanted := o.wanted()
	return slices.DeleteFunc(slices.Clone(units), func(u *unit) bool { return u.Rank != capture.None && !wanted(u.Rank) })
}

func (o Options) wanted() func(id int) bool {
	ids := slices.Sorted(slices.Values(o.Ranks))
	return func(id int) bool {
		_, found := slices.BinarySearch(ids, id)
		return found || len(ids) == 0
	}
}

// eachUnit calls work for every unit, as many at once as the cores and the
// memory budget allow, and reports progress. It stops at the first error.
func (o Options) eachUnit(ctx context.Context, units []*unit, work func(ctx context.Context, i int) error) error {
	if o.Jobs < 0 || o.Memory < 0 {
		return errors.New("the number of jobs and the memory budget cannot be negative; give 0 for the default")
	}
	var total int64
	for _, u := range units {
		total += u.size()
	}
	var done atomic.Int64
	progress.Report(ctx, "reading", 0, total)
	running, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	budget := cmp.Or(o.Memory, defaultMemory)
	memory, cores := semaphore.NewWeighted(budget), semaphore.NewWeighted(int64(cmp.Or(o.Jobs, runtime.GOMAXPROCS(0))))
	var wg sync.WaitGroup
	for i, u := range units {
		need := min(budget, u.workingMemory())
		if cores.Acquire(running, 1) != nil || memory.Acquire(running, need) != nil {
			break
		}
		wg.Go(func() {
			defer cores.Release(1)
			defer memory.Release(need)
			var left atomic.Int64 // a unit counts for its size, though a file may be read twice or not at all
			left.Store(u.size())
			advance := func(n int) {
				step := min(int64(n), left.Load())
				left.Add(-step)
				const every = 1 << 20
				if now := done.Add(step); now/every != (now-step)/every {
					progress.Report(ctx, "reading", now, total)
				}
			}
			if err := work(input.WithCounter(running, advance), i); err != nil {
				stop(err)
			}
			progress.Report(ctx, "reading", done.Add(left.Swap(0)), total)
		})
	}
	wg.Wait()
	if err := ctx.Err(); err != nil {
		return err
	}
	return context.Cause(running)
}

// workingMemory guesses, generously, what reading the unit takes at its peak.
func (u *unit) workingMemory() int64 {
	const floor, packing = 16 << 20, 16
	n := int64(floor)
	for _, f := range u.Files {
		size := min(f.Size, 1<<40)
		if !strings.HasSuffix(strings.ToLower(f.Path), f.Base()) {
			size *= packing
		}
		n += size / 4
	}
	return n
}

// load reads the unit. A rank that the files do not state is taken from their path, and may stay None.
func (u *unit) load(ctx context.Context, o reader.Options) (ranks []*capture.Rank, err error) {
	defer func() {
		if p := recover(); p != nil {
			ranks, err = nil, fmt.Errorf("its reader failed (%v); please report this as a fault in rankbook, with the file if you can share it", p)
		}
	}()
	switch ranks, err = u.Read(ctx, o); {
	case errors.Is(err, reader.ErrNotTrace):
		return nil, errNotTrace()
	case err != nil:
		if u.Origin != nil && u.Origin.Source != "" { // it is the original that could not be read
			u.Name, u.Rank = u.Origin.Source, u.Origin.Rank
		}
		return nil, err
	}
	var tally screen.Tally
	notUTF8 := false
	for _, r := range ranks {
		// Only what is kept is checked, which is a tiny part of a file.
		r.Texts(func(s *string) {
			if !utf8.ValidString(*s) {
				*s, notUTF8 = strings.ToValidUTF8(*s, "\uFFFD"), true
			}
		})
		if tally.Rank(r); r.ID == capture.None {
			r.ID = u.hinted
		}
		if len(r.Files) == 0 {
			r.Files = []string{u.Name}
		}
		if r.ID >= input.MaxRanks || r.World > input.MaxRanks {
			return nil, fmt.Errorf("its rank or world size is over the limit of %s ranks; check that the file is not damaged", text.Integer(input.MaxRanks))
		}
	}
	if notUTF8 {
		ranks[0].Warnings = append(ranks[0].Warnings, u.Name+": some names are not UTF-8 and show a replacement character; if it was edited, save it as UTF-8")
	}
	if len(ranks) > 0 {
		ranks[0].Warnings = append(ranks[0].Warnings, tally.Warnings(u.Name)...)
	}
	return ranks, nil
}
