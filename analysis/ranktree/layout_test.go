package ranktree_test

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/rankbook/rankbook/analysis/ranktree"
)

func layoutOf(t *testing.T, m ranktree.Mapping, err error) *ranktree.Layout {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	l, err := ranktree.NewLayout(m, ranktree.FromFlags)
	if err != nil {
		t.Fatal(err)
	}
	return l
}

// testdata/layouts.json holds layouts as Megatron-LM computes them.
func TestMegatronLayouts(t *testing.T) {
	data, err := os.ReadFile("testdata/layouts.json")
	if err != nil {
		t.Fatal(err)
	}
	var cases []struct {
		ranktree.Sizes
		Ranks  int `json:"world"`
		Order  string
		Coords [][4]int `json:"rank_dp_pp_cp_tp"`
		Groups map[ranktree.Axis][][]int
	}
	if err := json.Unmarshal(data, &cases); err != nil || len(cases) != 12 {
		t.Fatalf("%d layouts, %v", len(cases), err)
	}
	for _, c := range cases {
		t.Run(c.String()+" "+c.Order, func(t *testing.T) {
			m, err := ranktree.Megatron(c.Sizes, c.Order)
			l := layoutOf(t, m, err)
			if l.World != c.Ranks {
				t.Fatalf("world %d, want %d", l.World, c.Ranks)
			}
			for rank, want := range c.Coords {
				if at := l.Coord(rank); [4]int{at.DP, at.PP, at.CP, at.TP} != want {
					t.Errorf("rank %d is at %+v, want %v", rank, at, want)
				}
			}
			for axis, want := range c.Groups {
				if diff := cmp.Diff(want, l.Groups(axis)); diff != "" {
					t.Errorf("%s groups (-want +got):\n%s", axis, diff)
				}
				if last := want[len(want)-1]; !cmp.Equal(last, l.Group(axis, last[0])) {
					t.Errorf("%s group of rank %d is %v, want %v", axis, last[0], l.Group(axis, last[0]), last)
				}
			}
		})
	}
}

func TestMesh(t *testing.T) {
	for _, c := range []struct {
		spec, sizes string
		rank        int
		want        ranktree.Coord
	}{
		{"dp_replicate=2,dp_shard=4,tp=2", "tp 2 x dp 8", 11, ranktree.Coord{DP: 5, TP: 1, ExpertDP: 5}},
		{"dp_replicate=2, pp=2, dp_shard=2", "dp 4 x pp 2", 6, ranktree.Coord{DP: 2, PP: 1, ExpertDP: 2}},
		{"tp=2,mesh_dp=3", "tp 2 x dp 3", 4, ranktree.Coord{DP: 1, TP: 1, ExpertDP: 1}},
		{"efsdp=2,ep=4", "dp 8, ep 4", 6, ranktree.Coord{DP: 6, EP: 2, ExpertDP: 1}},
	} {
		m, err := ranktree.ParseMesh(c.spec)
		if l := layoutOf(t, m, err); l.Sizes.String() != c.sizes || l.Coord(c.rank) != c.want {
			t.Errorf("%s is %s with rank %d at %+v, want %s and %+v", c.spec, l.Sizes, c.rank, l.Coord(c.rank), c.sizes, c.want)
		}
	}
}

type crowded struct{}

func (crowded) Name() string             { return "crowded" }
func (crowded) Sizes() ranktree.Sizes    { return ranktree.Sizes{DP: 2} }
func (crowded) Coord(int) ranktree.Coord { return ranktree.Coord{} }

type outside struct{ crowded }

func (outside) Coord(rank int) ranktree.Coord { return ranktree.Coord{PP: rank} }

func TestImpossibleLayouts(t *testing.T) {
	second := func(_ any, err error) error { return err }
	for want, err := range map[string]error{
		"ep 3 does not divide dp 4 x cp 1 = 4": second(ranktree.Megatron(ranktree.Sizes{DP: 4, EP: 3}, "")),
		"tp -1 x cp 1":                         second(ranktree.Megatron(ranktree.Sizes{TP: -1}, "")),
		"multiply to at most":                  second(ranktree.Megatron(ranktree.Sizes{TP: 1 << 40, DP: 1 << 40}, "")),
		`unknown or repeated axis "xp"`:        second(ranktree.Megatron(ranktree.Sizes{}, "tp-xp")),
		`unknown or repeated axis "tp"`:        second(ranktree.Megatron(ranktree.Sizes{}, "tp-tp")),
		"leaves out pp, which has size 2":      second(ranktree.Megatron(ranktree.Sizes{PP: 2}, "tp-dp")),
		`"zz" is unknown`:                      second(ranktree.ParseMesh("zz=2")),
		"cannot be read":                       second(ranktree.ParseMesh("tp")),
		"has size 0":                           second(ranktree.ParseMesh("tp=0")),
		"names tp twice":                       second(ranktree.ParseMesh("tp=2,tp=2")),
		"puts rank 1 where it has put another": second(ranktree.NewLayout(crowded{}, "")),
		"puts rank 1 at pp 1, outside dp 2":    second(ranktree.NewLayout(outside{}, "")),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func ExampleMegatron() {
	mapping, _ := ranktree.Megatron(ranktree.Sizes{TP: 2, DP: 2, PP: 2}, ranktree.DefaultOrder)
	layout, _ := ranktree.NewLayout(mapping, ranktree.FromFlags)
	fmt.Println(layout)
	fmt.Println("rank 5 is on stage", layout.Coord(5).PP, "of the pipeline", layout.Group(ranktree.PP, 5))
	// Output:
	// tp 2 x dp 2 x pp 2 (as given)
	// rank 5 is on stage 1 of the pipeline [1 5]
}
