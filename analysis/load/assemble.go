package load

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/load/internal/input"
	"github.com/rankbook/rankbook/analysis/load/internal/reader"
	"github.com/rankbook/rankbook/internal/text"
)

// assemble makes one job of what was read.
func (o Options) assemble(found *listing, results []result) (*capture.Set, error) {
	set := &capture.Set{Sources: found.sources, Partial: len(o.Ranks) > 0, Warnings: found.warnings, Assumptions: found.assumptions}
	warnf := func(format string, args ...any) { set.Warnings = append(set.Warnings, fmt.Sprintf(format, args...)) }
	wanted := o.wanted()
	var ranks []*capture.Rank
	var failed []result
	for _, r := range results {
		switch {
		case r.err == nil:
			ranks = append(ranks, r.ranks...)
		case errors.Is(r.err, reader.ErrNotTrace) && !r.named:
		case r.rank() == capture.None || wanted(r.rank()):
			failed = append(failed, r)
		}
	}
	if err := numberRanks(ranks, warnf); err != nil {
		return nil, err
	}
	world := input.MaxRanks
	ranks = slices.DeleteFunc(ranks, func(r *capture.Rank) bool {
		if r.ID == capture.None {
			failed = append(failed, result{unit: absentUnit(r.Files[0], r.ID), err: errNoRank})
		} else if r.World > 0 {
			world = r.World
		}
		return r.ID == capture.None
	})
	var others []int
	for _, u := range found.units {
		others = append(others, u.Rank)
	}
	ranks = slices.DeleteFunc(ranks, func(r *capture.Rank) bool {
		others = append(others, r.ID)
		return !wanted(r.ID)
	})
	others = slices.DeleteFunc(others, func(id int) bool { return id == capture.None })
	switch sources := strings.Join(found.sources[:min(3, len(found.sources))], ", "); {
	case len(ranks) > 0:
	case len(failed) == 1:
		return nil, failed[0].failure()
	case len(failed) > 1:
		return nil, fmt.Errorf("none of the %d traces could be read; the first is %w", len(failed), failed[0].failure())
	case len(others) > 0:
		return nil, fmt.Errorf("%s has %s, not %s; ask for ranks that it has", sources, text.Ranks(others), text.Ranks(o.Ranks))
	default:
		return nil, fmt.Errorf("%s has no traces; %s", sources, whatIsRead())
	}

	slices.SortStableFunc(ranks, func(a, b *capture.Rank) int { return cmp.Compare(a.ID, b.ID) })
	if err := checkOneJob(ranks); err != nil {
		return nil, err
	}
	for _, r := range readers {
		if reconciler, ok := r.(reader.Reconciler); ok && r.Format().Name == ranks[0].Format.Name {
			reconciler.Reconcile(ranks)
		}
	}
	present := map[int]bool{}
	for len(ranks) > 0 {
		n := 1
		for n < len(ranks) && ranks[n].ID == ranks[0].ID {
			n++
		}
		r, err := joinWindows(ranks[:n], warnf)
		if err != nil {
			return nil, err
		}
		clear(ranks[:n]) // so that the windows are freed one rank at a time
		set.Ranks, ranks, present[r.ID] = append(set.Ranks, r), ranks[n:], true
	}
	doubtOneJob(set.Ranks, warnf)
	doubtWindows(set.Ranks, warnf)

	unreadable := map[int]bool{}
	for _, f := range failed {
		id := f.rank()
		if id == capture.None || id >= world || present[id] || unreadable[id] {
			id = capture.None
			warnf("%s is left out: %s", f.Name, f.reason())
		} else {
			unreadable[id] = true
			warnf("rank %d is missing, because %s could not be read: %s", id, f.Name, f.reason())
		}
		set.Unreadable = append(set.Unreadable, capture.Unreadable{ID: id, File: f.Name, Reason: text.Clean(f.reason())})
	}
	if absent := slices.DeleteFunc(slices.Clone(o.Ranks), func(id int) bool { return present[id] || unreadable[id] }); len(absent) > 0 {
		warnf("no trace was found for %s, which you asked for", text.Ranks(absent))
	}
	cleanAll(set.Warnings)
	for _, r := range set.Ranks {
		cleanAll(r.Warnings)
	}
	return set, nil
}

func cleanAll(lines []string) {
	for i, line := range lines {
		lines[i] = text.Clean(line)
	}
}

// rank returns the unit's rank as far as it is known without reading it.
func (u *unit) rank() int {
	if u.Rank != capture.None {
		return u.Rank
	}
	return u.hinted
}

// reason says why the unit could not be read, without naming it.
func (r result) reason() string { return strings.TrimPrefix(r.err.Error(), r.Name+": ") }

func (r result) failure() error {
	if strings.HasPrefix(r.err.Error(), r.Name) {
		return r.err
	}
	return fmt.Errorf("%s: %w", r.Name, r.err)
}
