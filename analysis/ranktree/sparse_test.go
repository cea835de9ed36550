package ranktree

import "testing"

func TestAFewRanksOfAHugeWorld(t *testing.T) {
	mapping, err := Megatron(Sizes{TP: 2, DP: 65536}, "")
	if err != nil {
		t.Fatal(err)
	}
	layout, err := NewLayout(mapping, Assumed)
	if err != nil {
		t.Fatal(err)
	}
	tree := New(layout, []Sample{{Rank: 0}, {Rank: 9}})
	var labels string
	ranks := 0
	for _, n := range tree.Root.Children {
		labels, ranks = labels+n.Label()+"; ", ranks+len(n.Ranks)
	}
	if labels != "DP 0; DP 1-3; DP 4; DP 5-65535; " || ranks != layout.World || tree.Table().Len() != 11 || tree.RollUp(DP).Len() != 2 {
		t.Errorf("the replicas are %q with %d ranks, in %d rows", labels, ranks, tree.Table().Len())
	}
}
