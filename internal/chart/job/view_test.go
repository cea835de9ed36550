package job

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/rankbook/rankbook/analysis/diagnose"
	"github.com/rankbook/rankbook/analysis/ranktree"
	"github.com/rankbook/rankbook/internal/chart/model"
)

func TestGridGivesEveryRankACellOfItsOwn(t *testing.T) {
	for _, c := range []struct {
		sizes ranktree.Sizes
		want  string // columns x rows
	}{
		{ranktree.Sizes{}, "1x1"},
		{ranktree.Sizes{TP: 2, DP: 2, PP: 4}, "4x4"},
		{ranktree.Sizes{TP: 8, DP: 16, PP: 8}, "64x16"},
		{ranktree.Sizes{TP: 8, CP: 2, DP: 16, PP: 16}, "128x32"},
		{ranktree.Sizes{TP: 3, DP: 5, PP: 7}, "15x7"},
		{ranktree.Sizes{DP: 4096}, "128x32"},
		{ranktree.Sizes{DP: 100, PP: 2}, "32x8"},
	} {
		mapping, err := ranktree.Megatron(c.sizes, "")
		if err != nil {
			t.Fatal(err)
		}
		layout, err := ranktree.NewLayout(mapping, ranktree.FromFlags)
		if err != nil {
			t.Fatal(err)
		}
		ranks := make([]int, layout.World)
		for i := range ranks {
			ranks[i] = i
		}
		g := newGrid(layout, ranks)
		if got := fmt.Sprintf("%dx%d", g.columns.Len(), g.rows.Len()); got != c.want {
			t.Errorf("%v: the grid is %s, want %s", c.sizes, got, c.want)
		}
		taken := map[[2]int]bool{}
		for _, rank := range ranks {
			cell, shown := g.place(layout.Coord(rank))
			at := [2]int{cell.Column, cell.Row}
			if !shown || taken[at] || cell.Column >= g.columns.Len() || cell.Row >= g.rows.Len() {
				t.Fatalf("%v: rank %d is at %v, which is taken or outside", c.sizes, rank, at)
			}
			taken[at] = true
		}
	}
}

func TestPercentiles(t *testing.T) {
	places, names := percentiles(1001)
	if want := []int{0, 1, 2, 10, 100, 250, 500, 750, 900, 990, 998, 999, 1000}; !slices.Equal(places, want) {
		t.Errorf("places = %v, want %v", places, want)
	}
	if names[10] != "99th percentile" || names[500] != "median" || names[990] != "1st percentile" {
		t.Errorf("names = %v", names)
	}
}

func TestMergeKeepsEachKindsTime(t *testing.T) {
	var spans []model.Span
	for i := range time.Duration(1000) {
		spans = append(spans, model.Span{Start: 10 * i, Length: 3}, model.Span{Start: 10*i + 3, Length: 5, Kind: 1})
	}
	long := model.Span{Start: 10_000, Length: 10_000}
	b := laneBuilder{lanes: &model.Lanes{Names: []string{"kernel"}, Lanes: []model.Lane{{Spans: append(spans, long)}}}, names: map[[2]string]int{}}
	b.merge(80, 20_000)
	merged := b.lanes.Lanes[0].Spans
	var times [2]time.Duration
	for _, s := range merged {
		times[s.Kind] += s.Length
	}
	if len(merged) != 21 || times != [2]time.Duration{13_000, 5000} || merged[20] != long {
		t.Errorf("merged into %d spans of %v, the last %v", len(merged), times, merged[len(merged)-1])
	}
}

func TestCriticalGapsLieBeforeTheirEvents(t *testing.T) {
	events := []diagnose.Slice{
		{Rank: 1, Name: "a", Start: 0, Duration: 5},
		{Rank: 1, Name: "a", Start: 10, Duration: 5, Critical: true},
		{Rank: 1, Name: "b", Start: 22, Duration: 5, Critical: true},
	}
	path := []diagnose.Segment{
		{Rank: 0, Bound: "free", Duration: 2}, {Rank: 0, Name: "a", Bound: "mma", Duration: 8},
		{Rank: 1, Name: "a", Bound: "mma", Duration: 5}, {Rank: 1, Bound: "free", Duration: 7}, {Rank: 1, Name: "b", Bound: "mma", Duration: 5},
	}
	want := []diagnose.Slice{{Rank: 1, Name: "Idle", Operator: "Idle", Bound: "free", Start: 15, Duration: 7, Critical: true}}
	if diff := cmp.Diff(want, criticalGaps(events, path)); diff != "" {
		t.Error(diff)
	}
}
