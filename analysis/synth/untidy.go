package synth

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"
)

// Untidy is what real captures show besides their faults. None of it changes the usual step.
type Untidy struct {
	// UnrecordedWaits starts each communication event when the last member
	// arrives, so that it holds only the transfer and the wait is an idle gap.
	UnrecordedWaits bool    `json:"unrecorded_waits,omitempty"`
	Pauses          []Pause `json:"pauses,omitempty"`
	// EarlyStarts makes single ranks begin their first step that long before the others.
	EarlyStarts map[int]time.Duration `json:"early_starts_ns,omitempty"`
	// HostClockOffsets puts a host's clock ahead of its device's, by rank or for AllRanks. Kineto only.
	HostClockOffsets map[int]time.Duration `json:"host_clock_offsets_ns,omitempty"`
	Drops            []Drop                `json:"drops,omitempty"`
}

// A Pause holds a host up once, at the end of a step, as saving a checkpoint does.
type Pause struct {
	Rank int           `json:"rank"` // or AllRanks
	Step int           `json:"step"` // its number in the files, from 10; not the last
	Time time.Duration `json:"ns"`
}

// A Drop loses a run of device events from the middle of a step, as a profiler
// does whose buffer is full. The work is still done, and its launches are recorded.
type Drop struct {
	Rank  int     `json:"rank"`  // or AllRanks
	Step  int     `json:"step"`  // its number in the files, from 10
	Share float64 `json:"share"` // of the step's events; at most 0.5
}

// pauseScope is the annotation around a pause.
var pauseScope = &scope{name: "save_checkpoint", annotation: true}

func (u Untidy) clone() Untidy {
	u.Pauses, u.Drops = slices.Clone(u.Pauses), slices.Clone(u.Drops)
	u.EarlyStarts, u.HostClockOffsets = maps.Clone(u.EarlyStarts), maps.Clone(u.HostClockOffsets)
	return u
}

func (c *Config) checkUntidy() error {
	const longest = time.Hour
	u, last := c.Untidy, firstStep+c.Steps-1
	var errs []error
	checkRankOrAll := func(rank int) {
		if rank != AllRanks {
			errs = append(errs, c.checkRank(rank))
		}
	}
	for _, p := range u.Pauses {
		checkRankOrAll(p.Rank)
		switch {
		case p.Step < firstStep || p.Step >= last:
			return fmt.Errorf("a pause needs a step after it, and the steps are %d to %d; choose another step than %d, or record more", firstStep, last, p.Step)
		case p.Time <= 0 || p.Time > longest:
			return errors.New("a pause must last between 0 and 1h")
		}
	}
	for _, d := range u.Drops {
		checkRankOrAll(d.Rank)
		switch {
		case d.Step < firstStep || d.Step > last:
			return fmt.Errorf("there is no step %d to drop kernels from; choose from %d to %d", d.Step, firstStep, last)
		case !(d.Share > 0 && d.Share <= 0.5):
			return fmt.Errorf("the share of kernels to drop is %v; give one above 0 and at most 0.5", d.Share)
		}
	}
	for _, rank := range slices.Sorted(maps.Keys(u.EarlyStarts)) {
		errs = append(errs, c.checkRank(rank))
		if t := u.EarlyStarts[rank]; t <= 0 || t > longest {
			return fmt.Errorf("the early start of rank %d must lie between 0 and 1h", rank)
		}
	}
	for _, rank := range slices.Sorted(maps.Keys(u.HostClockOffsets)) {
		checkRankOrAll(rank)
		switch {
		case c.Format != Kineto:
			return errors.New("only Kineto files have the host's times; choose that format, or leave out the host clock offset")
		case u.HostClockOffsets[rank].Abs() > longest:
			return errors.New("a host clock offset is over 1h; give a smaller one")
		}
	}
	return cmp.Or(errs...)
}

func (u *Untidy) hasOneOffs() bool { return len(u.Pauses)+len(u.EarlyStarts) > 0 }

// lateness is how long after the earliest rank this one begins.
func (u *Untidy) lateness(rank int) int64 {
	var earliest time.Duration
	for _, t := range u.EarlyStarts {
		earliest = max(earliest, t)
	}
	return int64(earliest - u.EarlyStarts[rank])
}

func (u *Untidy) hostClock(rank int) time.Duration {
	return u.HostClockOffsets[rank] + u.HostClockOffsets[AllRanks]
}

// pause holds the host up if a pause ends this step.
func (r *runner) pause() {
	for _, p := range r.untidy.Pauses {
		if p.Step != firstStep+r.step || p.Rank != r.rank && p.Rank != AllRanks {
			continue
		}
		r.host += hostUnit
		if r.observer != nil {
			r.observer.span(&span{scope: pauseScope, step: r.step, start: r.host, end: r.host + int64(p.Time)})
		}
		r.host += int64(p.Time)
	}
}

// dropped returns the serial numbers, from and up to, of the events that this step loses.
func (r *runner) dropped() (from, to int64) {
	var share float64
	for _, d := range r.untidy.Drops {
		if d.Step == firstStep+r.step && (d.Rank == r.rank || d.Rank == AllRanks) {
			share = max(share, d.Share)
		}
	}
	if share == 0 {
		return 0, 0
	}
	var launches int64
	for i := range r.program {
		if r.program[i].verb == doLaunch {
			launches++
		}
	}
	n := max(int64(share*float64(launches)), 1)
	from = r.serial + 1 + (launches-n)/2
	return from, from + n
}

// oneOffs lists the early starts and the pauses.
func (g *grid) oneOffs(u Untidy) []OneOffTruth {
	var all []OneOffTruth
	for _, rank := range slices.Sorted(maps.Keys(u.EarlyStarts)) {
		all = append(all, OneOffTruth{Cause: "early_start", Step: firstStep, Ranks: []int{rank}, Time: u.EarlyStarts[rank]})
	}
	for _, p := range u.Pauses {
		all = append(all, OneOffTruth{Cause: "pause", Step: p.Step, Ranks: g.place(Fault{Rank: p.Rank}), Time: p.Time})
	}
	return all
}
