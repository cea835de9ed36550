package capture

import (
	"slices"
	"testing"
)

func TestAppendingKeepsEarlierDetails(t *testing.T) {
	want := []Detail{
		{Core: "AI_CORE", Pipes: Pipes{CubeMatrix: 7}}, {Bytes: 64},
		{Core: "MIX_AIV", Grid: [3]int32{40, 1, 1}}, {Flops: 1e9}, {Core: "AI_CORE"},
	}
	for cut := range len(want) + 1 {
		list := PackDetails(want[:cut])
		list.Append(want[cut:]...)
		if got := list.Unpack(); !slices.Equal(got, want) {
			t.Errorf("appending from item %d gives %+v", cut, got)
		}
	}
}
