package synth

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/rankbook/rankbook/internal/testenv"
)

func groupsOf(t *testing.T, cfg Config, kind groupKind) (g *grid, members [][]int) {
	t.Helper()
	cfg, err := cfg.complete()
	if err != nil {
		t.Fatal(err)
	}
	g = newGrid(&cfg)
	for rank, groups := range g.groups {
		if groups[kind] != nil && groups[kind].members[0] == rank {
			members = append(members, groups[kind].members)
		}
	}
	return g, members
}

func TestGridMatchesMegatron(t *testing.T) {
	data, err := os.ReadFile(testenv.Shared(t, "expected/layouts.json"))
	if err != nil {
		t.Fatal(err)
	}
	var layouts []struct {
		TP, CP, DP, PP, EP int
		Order              string
		Coords             [][4]int `json:"rank_dp_pp_cp_tp"`
		Groups             map[string][][]int
	}
	if err := json.Unmarshal(data, &layouts); err != nil || len(layouts) == 0 {
		t.Fatal(len(layouts), err)
	}
	kinds := map[string]groupKind{
		"tp": groupTP, "cp": groupCP, "dp": groupDP, "dp_cp": groupShard, "pp": groupPP,
		"model": groupModel, "ep": groupEP, "expert_dp": groupExpertShard,
	}
	for _, l := range layouts {
		cfg := Config{TP: l.TP, CP: l.CP, DP: l.DP, PP: l.PP, EP: l.EP, Order: l.Order}
		for name, want := range l.Groups {
			if _, got := groupsOf(t, cfg, kinds[name]); !cmp.Equal(got, want) {
				t.Errorf("%+v: %s groups are %v, want %v", cfg, name, got, want)
			}
		}
		g, _ := groupsOf(t, cfg, groupWorld)
		for rank, want := range l.Coords {
			if at := g.at(rank); [4]int{at.dp, at.pp, at.cp, at.tp} != want {
				t.Errorf("%+v: rank %d is at %+v, want %v", cfg, rank, at, want)
			}
		}
	}
}

func TestMeshGroups(t *testing.T) {
	hsdp := Config{FSDP: true, TP: 2, DP: 4, Replicate: 2}
	for _, c := range []struct {
		kind        groupKind
		description string
		want        [][]int
	}{
		{groupTP, "mesh_tp", [][]int{{0, 1}, {2, 3}, {4, 5}, {6, 7}}},
		{groupShard, "mesh_dp_shard", [][]int{{0, 2}, {1, 3}, {4, 6}, {5, 7}}},
		{groupReplicate, "mesh_dp_replicate", [][]int{{0, 4}, {1, 5}, {2, 6}, {3, 7}}},
		{groupPP, "mesh_pp", nil},
	} {
		g, got := groupsOf(t, hsdp, c.kind)
		if !cmp.Equal(got, c.want) || g.description(c.kind) != c.description {
			t.Errorf("%s: got %s %v, want %v", c.description, g.description(c.kind), got, c.want)
		}
	}
}

func TestHCCLHash(t *testing.T) {
	if got := hcclHash("group_name_19"); got != 3985310405473756128 {
		t.Errorf("got %d", got)
	}
}

func TestTransferTime(t *testing.T) {
	d := &device{link: 100 / linkEfficiency, net: 10 / netEfficiency}
	for _, c := range []struct {
		kind       transferKind
		n          int
		leavesNode bool
		want       float64
	}{
		// A million bytes go in, at 100 or 10 a nanosecond.
		{allReduce, 4, false, 6000 + 4*1500 + 15000},
		{allGather, 4, false, 6000 + 2*1500 + 30000},
		{reduceScatter, 4, false, 6000 + 2*1500 + 7500},
		{allToAll, 4, true, 12000 + 2*4000 + 75000},
		{send, 2, true, 12000 + 4000 + 100000},
	} {
		got := d.transferTime(&transfer{kind: c.kind, dtype: bf16, in: 500_000}, c.n, c.leavesNode)
		if got < c.want-0.01 || got > c.want+0.01 {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}
