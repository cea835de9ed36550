package layout_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/rankbook/rankbook/analysis"
	"github.com/rankbook/rankbook/analysis/internal/analyse"
	"github.com/rankbook/rankbook/analysis/internal/sketch"
	"github.com/rankbook/rankbook/analysis/ranktree"
	"github.com/rankbook/rankbook/analysis/trace"
)

func TestExpertsFollowTheirListedGroups(t *testing.T) {
	for _, groups := range [][][]int{
		{{0, 1, 2, 3}, {4, 5, 6, 7}}, // folded
		{{0, 2, 4, 6}, {1, 3, 5, 7}}, // split as the other layers are
		{{0, 1, 6, 7}, {2, 3, 4, 5}}, // in no order of axes
	} {
		ranks := grouped(sketch.All(8), ranktree.Sizes{TP: 2, DP: 4}, "", map[ranktree.Axis]string{ranktree.TP: "mesh_tp"})
		for _, members := range groups {
			for _, rank := range members {
				ranks[rank].Comm(trace.AllToAll, 200, 210).In("mesh_ep", members...)
			}
		}
		job, err := analyse.Run(t.Context(), sketch.Set(ranks), analysis.Options{})
		if err != nil {
			t.Fatal(err)
		}
		if got := job.Layout().Groups(ranktree.EP); !slices.EqualFunc(got, groups, slices.Equal) {
			t.Errorf("the ep groups of %s are %v, want %v", job.Layout(), got, groups)
		}
	}
}

func TestAnUnknownDescriptionIsNoted(t *testing.T) {
	ranks := grouped(sketch.All(4), ranktree.Sizes{TP: 2, DP: 2}, "", map[ranktree.Axis]string{ranktree.TP: "mesh_tp", ranktree.DP: "NEWFANGLED_GROUP"})
	job, err := analyse.Run(t.Context(), sketch.Set(ranks), analysis.Options{})
	if err != nil {
		t.Fatal(err)
	}
	if notes := strings.Join(job.Assumptions(), "\n"); !strings.Contains(notes, "does not know (NEWFANGLED_GROUP)") {
		t.Errorf("the assumptions are %q", notes)
	}
}
