package load

import (
	"fmt"
	"slices"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/internal/text"
)

const oneJobRemedy = "keep each job in a folder of its own, or name the files of one"

// checkOneJob refuses ranks that cannot be of one job.
func checkOneJob(ranks []*capture.Rank) error {
	first := ranks[0]
	var sized, declared *capture.Rank
	for _, r := range ranks {
		if sized == nil && r.World > 0 {
			sized = r
		}
		if declared == nil && r.Declared != nil {
			declared = r
		}
	}
	for _, r := range ranks {
		var other *capture.Rank
		var why string
		switch {
		case r.Format.Name != first.Format.Name:
			other, why = first, fmt.Sprintf("one is %s and the other %s", first.Format.Noun, r.Format.Noun)
		case r.World > 0 && r.World != sized.World:
			other, why = sized, fmt.Sprintf("their world sizes are %d and %d", sized.World, r.World)
		case r.World == 0 && sized != nil && r.ID >= sized.World:
			other, why = sized, fmt.Sprintf("a world of %d has no rank %d", sized.World, r.ID)
		case r.Declared != nil && contradict(r.Declared, declared.Declared):
			other, why = declared, "they record different parallel layouts"
		default:
			continue
		}
		return fmt.Errorf("%s and %s are traces of different jobs: %s; %s", other.Files[0], r.Files[0], why, oneJobRemedy)
	}
	return nil
}

func contradict(a, b *capture.Declared) bool {
	differ := func(x, y int) bool { return x != 0 && y != 0 && x != y }
	return differ(a.TP, b.TP) || differ(a.CP, b.CP) || differ(a.DP, b.DP) || differ(a.PP, b.PP) || differ(a.EP, b.EP)
}

// farApart is more than hosts' clocks differ by, where they are set at all.
const farApart = time.Hour

// doubtOneJob warns of ranks that are odd company, though one job could have them.
func doubtOneJob(ranks []*capture.Rank, warnf func(string, ...any)) {
	first := ranks[0]
	whole := extent(first)
	steps := map[int]bool{}
	for _, s := range first.Steps {
		steps[s.Number] = true
	}
	doubts := []struct {
		what  string
		holds func(r *capture.Rank) bool
	}{
		{"ran on another kind of device", func(r *capture.Rank) bool {
			return r.Device.Name != "" && first.Device.Name != "" && r.Device.Name != first.Device.Name
		}},
		{"recorded other steps", func(r *capture.Rank) bool {
			return len(steps) > 0 && len(r.Steps) > 0 && !slices.ContainsFunc(r.Steps, func(s capture.Step) bool { return steps[s.Number] })
		}},
		{"recorded more than an hour earlier or later", func(r *capture.Rank) bool {
			own := extent(r)
			return onWallClock(own) && onWallClock(whole) && (own.Start-whole.End > farApart || whole.Start-own.End > farApart)
		}},
	}
	for _, doubt := range doubts {
		var odd []int
		var example string
		for _, r := range slices.Backward(ranks) {
			if doubt.holds(r) {
				odd, example = append(odd, r.ID), r.Files[0]
			}
		}
		if len(odd) > 0 {
			warnf("%s (%s) %s than rank %d (%s); if they are of different jobs, every figure across ranks is wrong: %s",
				text.Ranks(odd), example, doubt.what, first.ID, first.Files[0], oneJobRemedy)
			return
		}
	}
}

// onWallClock tells Unix times from those counted since a host started, which say nothing across hosts.
func onWallClock(s capture.Span) bool { return s.Start > 40*365*24*time.Hour }

// doubtWindows warns of ranks that lack a profiling window, since their totals then look small beside the others'.
func doubtWindows(ranks []*capture.Rank, warnf func(string, ...any)) {
	fullest := slices.MaxFunc(ranks, func(a, b *capture.Rank) int { return len(a.Files) - len(b.Files) })
	var short []int
	for _, r := range ranks {
		if len(r.Files) < len(fullest.Files) && len(r.Steps) < max(1, len(fullest.Steps)) {
			short = append(short, r.ID)
		}
	}
	if len(short) > 0 {
		warnf("rank %d has %s, and some are lacking for %s, whose totals cover less time; add the files that are missing",
			fullest.ID, text.Plural(len(fullest.Files), "profiling window"), text.Ranks(short))
	}
}
