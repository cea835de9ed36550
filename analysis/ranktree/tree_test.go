package ranktree_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rankbook/rankbook/analysis/ranktree"
	"github.com/rankbook/rankbook/analysis/trace"
)

// treeOf makes a tree in which rank r computes for 10+r ms of 100 and is free for the rest.
func treeOf(sizes ranktree.Sizes, present ...int) *ranktree.Tree {
	mapping, _ := ranktree.Megatron(sizes, "")
	layout, _ := ranktree.NewLayout(mapping, ranktree.FromFlags)
	var samples []ranktree.Sample
	for _, rank := range present {
		total, computing := 100*time.Millisecond, time.Duration(10+rank)*time.Millisecond
		samples = append(samples, ranktree.Sample{
			Rank: rank, Host: fmt.Sprint("node", rank/4), Time: trace.Split{Total: total, Computing: computing, Free: total - computing},
		})
	}
	return ranktree.New(layout, samples)
}

func TestTreeMetrics(t *testing.T) {
	tree := treeOf(ranktree.Sizes{TP: 2, DP: 2, PP: 2}, 0, 1, 2, 4, 5)
	replica := tree.Root.Children[0]
	want := ranktree.Stat{Mean: 12500 * time.Microsecond, Min: 10 * time.Millisecond, Max: 15 * time.Millisecond, MinRank: 0, MaxRank: 5}
	if !slices.Equal(replica.Ranks, []int{0, 1, 4, 5}) || replica.Metrics.Computing != want || replica.Metrics.Free.MaxRank != 0 {
		t.Errorf("DP 0 has ranks %v and %+v", replica.Ranks, replica.Metrics)
	}
	if got := tree.Root.Missing(); !slices.Equal(got, []int{3, 6, 7}) {
		t.Errorf("missing %v", got)
	}
	empty := tree.Root.Children[1].Children[1]
	if empty.Path != "DP 1 / PP 1" || empty.Metrics != nil || len(empty.Children) != 2 || empty.Children[1].Category != ranktree.TPLevel {
		t.Errorf("a stage that is not in the capture is %+v", empty)
	}
	if rows := tree.Table(); rows.Len() != 15 || rows.Where("node", empty.Path).Row(0).Value("computing").Known() {
		t.Errorf("table:\n%s", rows)
	}
}

func TestContextLevelExistsOnlyAboveOne(t *testing.T) {
	for cp, want := range map[int]string{1: "DP 0 / PP 0 / TP 0", 2: "DP 0 / PP 0 / CP 1 / TP 0"} {
		var last string
		for _, n := range treeOf(ranktree.Sizes{CP: cp}, 0).Nodes() {
			last = n.Path
		}
		if last != want {
			t.Errorf("with cp %d the last leaf is %q, want %q", cp, last, want)
		}
	}
}

func TestRollUp(t *testing.T) {
	tree := treeOf(ranktree.Sizes{TP: 2, DP: 2, PP: 2}, 0, 1, 2, 4, 5)
	for axis, want := range map[ranktree.Axis]string{
		"pp": "0-3 11ms, 4-7 14.5ms", "Stage": "0-3 11ms, 4-7 14.5ms", "replica": "0, 1, 4, 5 12.5ms, 2, 3, 6, 7 12ms",
		"tp": "0, 2, 4, 6 12ms, 1, 3, 5, 7 13ms", "host": "0-2 11ms, 4, 5 14.5ms", "colour": "",
	} {
		var got []string
		for row := range tree.RollUp(axis).Rows() {
			got = append(got, row.Text("ranks")+" "+row.Duration("computing").String())
		}
		if strings.Join(got, ", ") != want {
			t.Errorf("by %s: %q, want %q", axis, got, want)
		}
	}
	if note := tree.RollUp("colour").Note; !strings.Contains(note, "choose dp, pp") {
		t.Errorf("an unknown axis has the note %q", note)
	}
}

func TestLargeTreesStayShort(t *testing.T) {
	all := make([]int, 1024)
	for i := range all {
		all[i] = i
	}
	tree := treeOf(ranktree.Sizes{TP: 8, DP: 16, PP: 8}, all...)
	if s := tree.String(); strings.Count(s, "\n") != 19 || !strings.Contains(s, "Lower levels are not shown") {
		t.Errorf("text:\n%s", s)
	}
	// The root is open; every replica and stage below it folds.
	if page := tree.HTML(); strings.Count(page, "<details open>") != 1 || strings.Count(page, "<details>") != 16+16*8 {
		t.Errorf("%d nodes are open and %d folded", strings.Count(page, "<details open>"), strings.Count(page, "<details>"))
	}
}

func ExampleTree() {
	fmt.Println(treeOf(ranktree.Sizes{DP: 128}, 0, 1))
	// Output:
	// Rank tree: dp 128 (as given)
	// Node        Ranks                Computing  Communication  Copy     Free  Computing range
	// ROOT        0-127 (126 missing)    10.5 ms              0     0  89.5 ms  10.0 ms (rank 0) to 11.0 ms (rank 1)
	// ├ DP 0      0                      10.0 ms              0     0  90.0 ms
	// ├ DP 1      1                      11.0 ms              0     0  89.0 ms
	// └ DP 2-127  2-127 (missing)              –              –     –        –
	// Times cover the whole capture, as the mean over the ranks present.
}
